"""Signals and worker processes."""

import os
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import islice
from typing import Any

from zoo.errors import Interrupted


@contextmanager
def deferred_signals() -> Iterator[list[int]]:
    """Collect SIGINT and SIGTERM in a list, to stop at a safe point. A second Ctrl-C stops now."""
    received: list[int] = []

    def note(number: int, _: Any) -> None:
        if received and number == signal.SIGINT:
            raise Interrupted(number)
        received.append(number)

    numbers = [n for n in (signal.SIGINT, signal.SIGTERM) if signal.getsignal(n) != signal.SIG_IGN]
    in_main_thread = threading.current_thread() is threading.main_thread()
    previous = {number: signal.signal(number, note) for number in numbers if in_main_thread}
    try:
        yield received
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)


@contextmanager
def uninterrupted() -> Iterator[None]:
    """SIGINT and SIGTERM take effect after the block."""
    received: list[int] = []
    try:
        with deferred_signals() as received:
            yield
    finally:
        for number in received[:1]:
            signal.raise_signal(number)


def map_on_every_core(function: Callable[[Any], Any], chunks: Iterator[Any]) -> Iterator[Any]:
    """Like `map`, in worker processes."""
    from joblib import Parallel, cpu_count, delayed  # its workers need no `__main__` guard

    with Parallel(-1, initializer=exit_with_parent, initargs=(os.getpid(),)) as workers:
        # In rounds, or the workers would run ahead of a slow reader and fill the memory.
        while round_of_chunks := list(islice(chunks, 6 * cpu_count())):
            with uninterrupted():  # joblib's own thread fails if it is stopped while dispatching
                done = workers(map(delayed(function), round_of_chunks))
            yield from done


def exit_with_parent(parent: int) -> None:
    """Called in a worker, so that it does not outlive a parent that was killed."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
