"""A user's own file of molecules and labels."""

from typing import Annotated, Literal

import numpy as np
from pydantic import Field, NonNegativeInt

from zoo.data.dataset import Dataset, Kind, molecule_store
from zoo.data.labels import Column, read_labels
from zoo.data.molecule_file import MoleculeFile, Row
from zoo.data.splits import PARTS, Splits, fold_split, random_split, scaffold_split
from zoo.errors import ZooError
from zoo.progress import say
from zoo.registry import register

PART_NAMES = dict.fromkeys(["train", "training"], "train") | dict.fromkeys(
    ["test", "testing"], "test"
)
PART_NAMES |= dict.fromkeys(["valid", "val", "validation", "dev"], "valid")


@register("dataset", "file")
def own_file(
    file: str,
    targets: Annotated[list[str], Field(min_length=1)],
    smiles_column: str | None = None,
    delimiter: str | None = None,
    task: Kind | None = None,
    split: Literal["scaffold", "random", "kfold"] = "scaffold",
    split_column: str | None = None,
    split_seed: NonNegativeInt = 0,
    folds: Annotated[int, Field(ge=3)] = 5,
    fold: NonNegativeInt = 0,
    strict: bool = False,
) -> Dataset:
    """Your own CSV, TSV, Parquet, xlsx, SDF or .smi file."""
    source = MoleculeFile(file, smiles_column, delimiter)
    rows, positions = list(source), [source.column(name) for name in targets]
    if len({source.structure, *positions}) <= len(positions):
        raise ZooError("A target is named twice, or is the structure column.")
    if not rows:
        raise ZooError(f"{file} has a header but no rows.")
    smiles = [source.smiles(row) for row in rows]
    store, smiles_digest = molecule_store(smiles)
    store.failures = {index: rows[index].error or why for index, why in store.failures.items()}
    if strict or len(store.failures) == len(rows):
        for index, why in store.failures.items():
            count = f"{len(store.failures):,} of {len(rows):,} rows of {file}"
            raise ZooError(f"{count} cannot be read. The first is row {rows[index].number}: {why}.")

    def column(position: int) -> Column:
        """An unreadable row's cells may be in the wrong columns, so they are ignored."""
        cells = [
            "" if index in store.failures else row.cells[position] for index, row in enumerate(rows)
        ]
        return Column(source.columns[position], cells, [row.number for row in rows])

    labels, kind, classes = read_labels([column(position) for position in positions], task)
    usable = np.flatnonzero(~np.isnan(labels).all(axis=1))
    identities = store.identities()
    if split_column:
        splits = _given_split(column(source.column(split_column)), usable, identities)
    else:
        groups = [identities[index] for index in usable]
        if split == "scaffold":
            within = scaffold_split([smiles[index] for index in usable], groups)
        elif split == "random":
            within = random_split(groups, seed=split_seed)
        else:
            within = fold_split(groups, fold, folds, split_seed)
        splits = _nonempty({part: usable[chosen] for part, chosen in within.items()}, split)
    names = [source.columns[position] for position in positions]
    origins = [_origin(source, row) for row in rows]
    return Dataset(
        store,
        labels,
        splits,
        smiles_digest,
        kind=kind,
        targets=names,
        classes=classes,
        origins=origins,
    )


def _origin(source: MoleculeFile, row: Row) -> tuple[int, str]:
    return row.number, row.cells[source.structure]


def _nonempty(splits: Splits, method: str) -> Splits:
    for part, rows in splits.items():
        if not len(rows):
            other = "--split random, " * (method == "scaffold")
            raise ZooError(
                f"The {method} split leaves no {part} rows. "
                f"Use {other}--split-column, or more molecules."
            )
    return splits


def _given_split(column: Column, usable: np.ndarray, identities: list[str]) -> Splits:
    parts = np.array([PART_NAMES.get(word, "") for word in column.words()])
    for index in usable[parts[usable] == ""][:1]:
        raise column.error(index, "is not train, valid or test.")
    splits = {part: usable[parts[usable] == part] for part in PARTS}
    for part in ("train", "valid"):
        if not len(splits[part]):
            raise ZooError(f"The column {column.name!r} has no {part} rows. Mark some rows {part}.")
    trained = {identities[index] for index in splits["train"]}
    if seen := sum(identities[i] in trained for part in PARTS[1:] for i in splits[part]):
        say(f"{seen:,} validation or test rows repeat a training molecule.")
    return splits
