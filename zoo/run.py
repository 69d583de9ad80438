"""Run a recipe: `python -m zoo.run RECIPE [key=value ...]`."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from zoo import recipe_files
from zoo.recipe import EnsembleRecipe, Job, parse_run
from zoo.tables.table import Table

Source = str | Path | Mapping[str, Any]
Overrides = Iterable[str] | Mapping[str, Any]


def run_recipe(recipe: Source, overrides: Overrides = (), **keys: Any) -> dict[str, Any]:
    """Run a file, a bundled recipe or a dictionary, and return what result.json holds.

    >>> zoo.run_recipe("quickstart", ["train.steps=100"], out="runs/short")
    >>> zoo.run_recipe("table1_qm9", {"train.steps": 100, "seeds": [0]})
    """
    return run_job(read_job(recipe, overrides, **keys))


def read_job(recipe: Source, overrides: Overrides = (), **keys: Any) -> Job:
    """Read and check a recipe of any kind. This does not import torch."""
    return job_of(recipe, recipe_files.merge(*map(recipe_files.parse_overrides, (overrides, keys))))


def job_of(recipe: Source, changes: recipe_files.Tree) -> Job:
    tree = recipe_files.read(recipe, changes)
    if "rows" in tree:
        return Table.of(tree, changes)
    return EnsembleRecipe.parse(tree) if "ensemble" in tree else parse_run(tree)


def run_job(job: Job) -> dict[str, Any]:
    from zoo.infer.ensembles import run_ensemble
    from zoo.tables.running import run_table
    from zoo.train.experiment import run_any
    from zoo.train.inputs import loaded_dataset

    loaded_dataset.cache_clear()
    runners: dict[type, Any] = {Table: run_table, EnsembleRecipe: run_ensemble}
    return runners.get(type(job), run_any)(job)


if __name__ == "__main__":
    import sys

    from zoo.cli import main

    main(["run", *sys.argv[1:]])
