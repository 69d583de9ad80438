"""Telling the user what is happening, on standard error: a bar on a terminal, else plain lines."""

import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn

SECONDS_BETWEEN_LINES = 15

# Of several processes, only the first speaks.
IS_FIRST_PROCESS = os.environ.get("RANK", os.environ.get("SLURM_PROCID", "0")) == "0"

console = Console(
    stderr=True,
    markup=False,
    highlight=False,
    emoji=False,
    soft_wrap=True,
    quiet=not IS_FIRST_PROCESS,
)


def say(text: str) -> None:
    console.print(text)


class Bar:
    """Counts towards `total`. The rate is of items, such as graphs, which need not be the count."""

    def __init__(self, label: str, total: int | None, unit: str, done: int, live: Progress) -> None:
        self.label, self.total, self.unit, self.live = label, total, unit, live
        self.done, self.note = 0, ""
        self.skip(done)
        self.task = live.add_task(label, total=total, completed=done, status="")

    def skip(self, count: int) -> None:
        """Count work that says nothing of the pace, and measure the pace from here."""
        self.done = self.began_at = self.done + count
        self.items = 0
        self.began = self.last_line = time.monotonic()

    def advance(self, count: int, items: int | None = None) -> None:
        self.done += count
        self.items += count if items is None else items
        if not self.live.disable:
            self.live.update(self.task, completed=self.done, status=self.status())
        elif time.monotonic() - self.last_line > SECONDS_BETWEEN_LINES:
            self.last_line = time.monotonic()
            say(f"{self.label} {self.status()}")

    def status(self) -> str:
        elapsed = max(time.monotonic() - self.began, 1e-9)
        rate = f"{self.items / elapsed:,.0f} {self.unit}/s"
        if self.total is None:
            return f"{self.done:,}  {rate}"
        left = elapsed * (self.total - self.done) / max(self.done - self.began_at, 1)
        count = f"{self.done:,}/{self.total:,}"
        return f"{count}  {rate}  {timedelta(seconds=round(left))} left{self.note}"


@contextmanager
def progress(label: str, total: int | None, unit: str, done: int = 0) -> Iterator[Bar]:
    columns = label, BarColumn(20), TextColumn("{task.fields[status]}", markup=False)
    plain = not sys.stderr.isatty()
    live = Progress(*columns, console=console, transient=True, disable=plain, refresh_per_second=4)
    if plain:
        yield Bar(label, total, unit, done, live)
    else:
        with live:
            yield Bar(label, total, unit, done, live)
