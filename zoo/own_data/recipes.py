"""The recipes that `fit` and `compare` write."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from zoo import recipe_files
from zoo.errors import ZooError
from zoo.recipe_files import Tree, merge

COMPARED = ("trees", "gcn_fit", "gin_vn_fit", "graphormer_tiny", "graphormer_fit")


def data_section(
    file: str | Path, target: str | Sequence[str], folds: int | None, **options: Any
) -> Tree:
    if sum(map(bool, (folds, options["split"], options["split_column"]))) > 1:
        raise ZooError("Give only one of --split, --split-column and --folds.")
    section = {"name": "file", "file": str(Path(file).expanduser().resolve())}
    options |= {"split": "kfold", "folds": folds} if folds else {}
    options["targets"] = [target] if isinstance(target, str) else list(target)
    return section | {key: value for key, value in options.items() if value}


def run_keys(model: str | None, init: str | Path | None = None) -> Tree:
    """How to train this model on a small dataset."""
    if init and model:
        raise ZooError("Give --model or --init, since a saved model brings its own architecture.")
    if model == "trees":
        return {"trees": {}}
    keys = recipe_files.read("fine_tune" if init else "fit", {})
    keys = {"model": keys["model"], "train": keys["train"]}
    if init:
        from zoo.models import saving
        from zoo.models.building import as_options

        return keys | {
            "init": str(init),
            "model": as_options(saving.read_spec(saving.model_folder(init))),
        }
    return keys | {"model": {"name": model}} if model else keys


def fit_recipe(data: Tree, keys: Tree, ensemble: int, changes: Tree) -> Tree:
    """One run, an ensemble of runs that differ in their seeds, or a table of folds."""
    if ensemble < 1 or (ensemble > 1 and "folds" in data):
        raise ZooError("--ensemble should be at least 1, and does not go with --folds.")
    if "folds" in data:
        return compare_recipe(
            data, {keys.get("model", {"name": "trees"})["name"]: keys}, 1, changes
        )
    run = merge({"data": data, **keys}, changes)
    if ensemble == 1:
        return run
    shared = {key: run[key] for key in ("data", "out", "plugins") if key in run}
    seed = run.get("seed", 0)
    if not isinstance(seed, int):
        raise ZooError(f"seed={seed!r} should be an integer.")
    members = [
        run | {"seed": seed + n, "out": f"{run['out']}/members/{n}"} for n in range(ensemble)
    ]
    return shared | {"ensemble": [{"recipe": member} for member in members]}


def compare_recipe(data: Tree, rows: dict[str, Tree], seeds: int, changes: Tree) -> Tree:
    table = {"title": f"{', '.join(data['targets'])} in {Path(data['file']).name}"}
    layout = {"seeds": list(range(data.get("folds", seeds))), "seed_is_fold": "folds" in data}
    return merge(table | layout | {"base": {"data": data}, "rows": rows}, changes)
