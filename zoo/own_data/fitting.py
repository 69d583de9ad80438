"""`fit` and `compare`: write a recipe for a user's file, and run it."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from zoo.own_data.recipes import COMPARED, compare_recipe, data_section, fit_recipe, run_keys
from zoo.recipe_files import Tree, parse_overrides
from zoo.run import Overrides, job_of, run_job
from zoo.tables.table import Table


def fit(
    file: str | Path,
    target: str | Sequence[str],
    out: str | Path,
    overrides: Overrides = (),
    *,
    model: str | None = None,
    init: str | Path | None = None,
    ensemble: int = 1,
    task: str | None = None,
    split: str | None = None,
    split_column: str | None = None,
    folds: int | None = None,
    smiles_column: str | None = None,
    delimiter: str | None = None,
    strict: bool = False,
    plugins: Sequence[str | Path] = (),
) -> dict[str, Any]:
    """Train on a file of molecules, write `report.html`, and return what result.json holds.

    >>> zoo.fit("assay.csv", "pIC50", "runs/assay", ["train.epochs=50"], ensemble=3)
    """
    reading = dict(smiles_column=smiles_column, delimiter=delimiter, strict=strict, task=task)
    data = data_section(file, target, folds, split=split, split_column=split_column, **reading)
    changes = _changes(overrides, out, plugins)
    job = job_of(fit_recipe(data, run_keys(model, init), ensemble, changes), {})
    result = run_job(job)
    if not isinstance(job, Table):
        from zoo.own_data.report import write_report

        write_report(job, result)
    return result


def compare(
    file: str | Path,
    target: str | Sequence[str],
    out: str | Path,
    overrides: Overrides = (),
    *,
    models: Sequence[str] = COMPARED,
    seeds: int = 1,
    task: str | None = None,
    split: str | None = None,
    split_column: str | None = None,
    folds: int | None = None,
    smiles_column: str | None = None,
    delimiter: str | None = None,
    strict: bool = False,
    plugins: Sequence[str | Path] = (),
) -> dict[str, Any]:
    """Train several models on one split with one budget, and return the table."""
    reading = dict(smiles_column=smiles_column, delimiter=delimiter, strict=strict, task=task)
    data = data_section(file, target, folds, split=split, split_column=split_column, **reading)
    rows = {name: run_keys(name) for name in models}
    return run_job(job_of(compare_recipe(data, rows, seeds, _changes(overrides, out, plugins)), {}))


def _changes(overrides: Overrides, out: str | Path, plugins: Sequence[str | Path]) -> Tree:
    return {"out": str(out), "plugins": [str(path) for path in plugins]} | parse_overrides(
        overrides
    )
