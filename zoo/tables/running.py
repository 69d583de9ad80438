"""Running every cell of a table."""

from contextlib import nullcontext
from typing import Any

from zoo.errors import ZooError
from zoo.files import write_json
from zoo.progress import IS_FIRST_PROCESS, say
from zoo.recipe import Recipe, TreeRecipe
from zoo.tables.formats import write_formats
from zoo.tables.summary import Cell, summarise
from zoo.tables.table import Table
from zoo.train.experiment import run_any
from zoo.train.folder import RunFolder, locked, refuse_other_files
from zoo.train.inputs import load_dataset, load_plugins


def run_table(table: Table) -> dict[str, Any]:
    """Finished cells are read, not run. A cell that fails is recorded, and the rest go on."""
    recipes = table.cells()
    if not (table.out / "table.json").exists():
        refuse_other_files(
            table.out, ["table.md", "table.csv", "table.tex", "report.html", "run.json"]
        )
    for seeds in list(recipes.values())[:1]:  # a fault in the data is not each cell's to report
        load_plugins(seeds[0])
        load_dataset(seeds[0].data)
    with locked(table.out) if IS_FIRST_PROCESS else nullcontext():
        cells = {name: [_run_cell(name, each) for each in seeds] for name, seeds in recipes.items()}
        summary = summarise(table, cells)
        outcomes = [cell for seeds in cells.values() for cell in seeds]
        if IS_FIRST_PROCESS:
            from zoo.tables.report import write_report  # matplotlib

            _refuse_to_replace_a_table(table, outcomes)
            write_json(table.out / "table.json", summary)  # first: it marks the rest as ours
            write_formats(table.out, summary)
            write_report(table, summary, cells)
    return summary


def _run_cell(row: str, recipe: Recipe | TreeRecipe) -> Cell:
    say(f"\n{row}, seed {recipe.seed}")
    try:
        return Cell(recipe, result=run_any(recipe))
    except Exception as error:
        cause = str(error) if isinstance(error, ZooError) else f"{type(error).__name__}: {error}"
        say(f"Failed: {cause}")
        return Cell(recipe, error=cause)


def _refuse_to_replace_a_table(table: Table, cells: list[Cell]) -> None:
    """A finished run that now fails was asked for with other settings; its table stays."""
    for cell in cells:
        if cell.error and RunFolder(cell.recipe.out).result.exists():
            raise ZooError(f"The table in {table.out} is left as it was. {cell.error}")
