"""`predict` and `embed`: from a file to a file, a chunk at a time, with every row in its place."""

from collections import deque
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from zoo.data.molecule_file import MoleculeFile, Row
from zoo.data.store import Store
from zoo.errors import ZooError
from zoo.files import refuse_to_overwrite, write_csv
from zoo.infer.predictor import Ensemble, Predictor, as_predictor
from zoo.progress import progress, say

Columns = Callable[[Store, np.ndarray], list[list[Any]]]  # the new cells of these rows
DELIMITERS = {".csv": ",", ".tsv": "\t", ".txt": "\t"}


def predict(
    model: str | Path | Predictor, file: str | Path, out: str | Path, **options: Any
) -> int:
    """Write the file's columns, then the predictions and `error`. Returns the count of errors.

    The options are `smiles_column`, `delimiter` and `strict`.
    """
    predictor = as_predictor(model)
    return _stream(predictor, file, out, *_prediction_columns(predictor), **options)


def embed(model: str | Path | Predictor, file: str | Path, out: str | Path, **options: Any) -> int:
    """As `predict`, with the vector that the model's head reads in place of the predictions."""
    predictor = as_predictor(model)
    names = [f"embedding_{n}" for n in range(predictor.embed(["C"]).shape[1])]
    return _stream(
        predictor, file, out, names, lambda *rows: _cells(predictor.vectors(*rows)), **options
    )


def _cells(values: np.ndarray) -> list[list[Any]]:
    return [[f"{value:.7g}" for value in row] for row in values.tolist()]


def _prediction_columns(predictor: Predictor) -> tuple[list[str], Columns]:
    task, interval = predictor.task, predictor.interval
    scored = [f"{t}_{name}" for t in task.targets for name in task.classes] or task.targets
    names = [f"pred_{target}" for target in task.targets]
    names += [f"prob_{name}" for name in scored if task.classes]
    names += [f"{side}_{t}" for side in ("lower", "upper") for t in task.targets if interval]
    names += [f"uncertainty_{name}" for name in scored if isinstance(predictor, Ensemble)]

    def compute(store: Store, rows: np.ndarray) -> list[list[Any]]:
        spread: list[np.ndarray] = []
        if isinstance(predictor, Ensemble):
            values, *spread = predictor.mean_and_spread(store, rows)
        else:
            values = predictor.values(store, rows)
        half = np.array(interval["half_widths"], float) if interval else None
        bounds = [] if half is None else [values - half, values + half]
        cells = _cells(np.hstack([x.reshape(len(rows), -1) for x in (values, *bounds, *spread)]))
        if not task.classes:
            return cells
        chosen = np.array(task.classes, object)[values.argmax(axis=2)].tolist()
        return [[*classes, *numbers] for classes, numbers in zip(chosen, cells, strict=True)]

    return names, compute


def _stream(
    predictor: Predictor,
    file: str | Path,
    out: str | Path,
    names: list[str],
    compute: Columns,
    smiles_column: str | None = None,
    delimiter: str | None = None,
    strict: bool = False,
) -> int:
    source, out = MoleculeFile(file, smiles_column, delimiter), Path(out).expanduser()
    refuse_to_overwrite(out, source.path)
    if (suffix := Path(out.name.lower().removesuffix(".gz")).suffix) not in DELIMITERS:
        raise ZooError(
            f"The output is a .csv or a .tsv, with or without .gz; {out.name} is neither."
        )
    waiting: deque[Row] = deque()  # read, and with the featurizer
    rows = errors = 0

    def smiles() -> Iterator[str]:
        for row in source:
            waiting.append(row)
            yield source.smiles(row)

    def lines() -> Iterator[list[Any]]:
        nonlocal rows, errors
        ours = [*names, "error"]
        yield [*(_apart_from(name, ours, source.columns) for name in source.columns), *ours]
        with progress("molecules", None, "molecules") as bar:
            for store in predictor.molecule_stores(smiles()):
                readable = np.flatnonzero(store.sizes)
                results = iter(compute(store, readable) if len(readable) else ())
                for index in range(len(store)):
                    row = waiting.popleft()
                    error = row.error or store.failures.get(index, "")
                    if error and strict:
                        raise ZooError(
                            f"Row {row.number} of {source.path} cannot be read: {error}."
                        )
                    yield [*row.cells, *([""] * len(names) if error else next(results)), error]
                rows, errors = rows + len(store), errors + len(store.failures)
                bar.advance(len(store))

    write_csv(out, lines(), DELIMITERS[suffix])
    unread = f"; {errors:,} could not be read, and `error` says why" if errors else ""
    say(f"Wrote {rows:,} rows to {out}{unread}.")
    return errors


def _apart_from(name: str, ours: list[str], theirs: list[str]) -> str:
    """An input column with one of our names is kept, under another."""
    if name in ours:
        while name in ours or name in theirs:
            name = f"input_{name}"
    return name
