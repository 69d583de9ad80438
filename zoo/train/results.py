"""The start and the end of a run, for networks, trees and ensembles alike."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from zoo.data.dataset import Dataset
from zoo.files import write_csv, write_json
from zoo.models import saving
from zoo.progress import say
from zoo.recipe import Job
from zoo.train.evaluation import calibrate, summarise, write_submissions
from zoo.train.folder import RunFolder, locked
from zoo.train.tasks import Task

Result = dict[str, Any]


@contextmanager
def claimed(recipe: Job, data: Dataset, inputs: dict[str, str]) -> Iterator[Result | None]:
    """Hold the run's folder. Yields the result if the run is already finished.

    `inputs` are digests of what it reads besides the data.
    """
    folder = RunFolder(recipe.out)
    with locked(recipe.out):
        folder.claim(recipe, {"data": data.fingerprint(), **inputs})
        if result := folder.read_result():
            say(f"{recipe.out} is already finished.")
        else:
            _describe(data, recipe.out)
        yield result


def _describe(data: Dataset, out: Path) -> None:
    classes = f" ({', '.join(data.classes[:10])})" if data.classes else ""
    targets = ", ".join(data.targets) if len(data.targets) < 5 else f"{len(data.targets)} targets"
    sizes = ", ".join(f"{len(data.rows(split)):,} {split}" for split in data.splits)
    say(f"Task: {data.kind}{classes}, for {targets}. Rows: {sizes}.")
    if data.store.failures:
        _report_unreadable(data, out / "unreadable.csv")


def _report_unreadable(data: Dataset, path: Path) -> None:
    failures = data.store.failures
    split_of = {
        row: split
        for split, rows in data.splits.items()
        for row in rows[data.store.sizes[rows] == 0].tolist()
    }
    lines = ((*data.origin(row), split_of.get(row, ""), why) for row, why in failures.items())
    write_csv(path, [("row", "smiles", "split", "reason"), *lines])
    row, why = next(iter(failures.items()))
    first = f"row {data.origin(row)[0]}: {why}"
    say(
        f"{len(failures):,} of {len(data.store):,} rows could not be read ({first}). They are left "
        f"out of training and scores, no other row moves, and {path} lists them."
    )


def finish(
    folder: RunFolder, data: Dataset, task: Task, predictions: Any, facts: dict[str, Any]
) -> Result:
    write_submissions(folder.path, data, predictions)
    result = summarise(data, task, predictions) | facts
    if task.kind == "regression":
        result["interval"] = calibrate(data, predictions)
        interval = {key: result["interval"][key] for key in ("level", "half_widths")}
        saving.write(folder.model, saving.read_config(folder.model) | {"interval": interval})
    write_json(folder.result, result)  # last, since it marks the run as finished
    return result
