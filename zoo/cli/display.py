"""What the commands print."""

import inspect
from collections.abc import Mapping, Sequence
from datetime import timedelta
from pathlib import Path
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table as Grid

from zoo import recipe_files, registry
from zoo.errors import ZooError, unknown
from zoo.progress import IS_FIRST_PROCESS
from zoo.recipe import Job, Recipe
from zoo.tables.formats import grid, score_grid, score_notes
from zoo.tables.table import Table

out = Console(
    markup=False, highlight=False, emoji=False, soft_wrap=True, quiet=not IS_FIRST_PROCESS
)

HEADINGS = {"bias": "biases"}


def table(lines: Sequence[Sequence[str]]) -> None:
    shown = Grid(box=box.SIMPLE_HEAD, pad_edge=False)
    for number, title in enumerate(lines[0]):
        shown.add_column(title, justify="right" if number else "left", overflow="fold")
    for line in lines[1:]:
        shown.add_row(*line)
    if not out.is_terminal:
        out.width = 200
    out.print(shown)


def result(found: dict[str, Any], folder: Path) -> None:
    if "rows" in found:
        return _table_result(found, folder)
    table(score_grid(found))
    for note in score_notes(found):
        out.print(note)
    out.print(f"{found['parameters']:,} parameters, {found['seconds']:,.0f} s. Saved in {folder}")


def _table_result(summary: dict[str, Any], folder: Path) -> None:
    out.print(f"\n{summary['title']}")
    table(grid(summary))
    for note in summary["notes"]:
        out.print(note)
    out.print(f"Saved in {folder}: table.md, table.csv, table.tex and report.html")
    if summary["failed"]:
        raise ZooError(
            f"{summary['failed']} of the table's runs failed. The same command retries them."
        )


def plan(job: Job) -> None:
    from zoo.train.experiment import estimate_seconds
    from zoo.train.folder import RunFolder

    if not isinstance(job, Table | Recipe):
        raise ZooError("Only the training of networks has a dry run.")
    every = job.cells() if isinstance(job, Table) else {job.model.name: [job]}
    cells: dict[str, Any] = {name: s for name, s in every.items() if isinstance(s[0], Recipe)}
    stages = {f"{name} (pretrain)": [s[0].pretrain] for name, s in cells.items() if s[0].pretrain}
    lines, total = [["Row", "Seed", "Steps", "Estimated time"]], 0.0
    for name, recipes in (stages | cells).items():
        steps, seconds = estimate_seconds(recipes[0])
        for recipe in recipes:
            finished = RunFolder(recipe.out).result.exists()
            total += 0 if finished else seconds
            time = "finished" if finished else str(timedelta(seconds=round(seconds)))
            lines.append([name, str(recipe.seed), f"{steps:,}", time])
    table(lines)
    out.print(f"About {timedelta(seconds=round(total))} on one device, plus validation.")


def entries(only: str | None) -> None:
    kinds = {
        HEADINGS.get(k, k + "s"): k for k in ("model", *registry.PART_KINDS, "dataset", "recipe")
    }
    if only and only not in (*kinds, *kinds.values()):
        raise unknown("kind", only, kinds.values())
    for heading, kind in kinds.items():
        if only in (None, heading, kind):
            found = recipe_files.bundled_recipes() if kind == "recipe" else registry.entries(kind)
            out.print(heading.title(), style="bold")
            for name in sorted(found):
                out.print(f"  {name:<26}{_describe(found[name])}")


def _describe(entry: Any) -> str:
    if isinstance(entry, Path):
        return entry.read_text(encoding="utf-8").splitlines()[0].removeprefix("# ")
    if isinstance(entry, Mapping):
        return ", ".join(
            f"{key} {entry[key]}" for key in ("encoder", "layers", "width") if key in entry
        )
    return inspect.cleandoc(entry.__doc__ or "").partition("\n")[0]
