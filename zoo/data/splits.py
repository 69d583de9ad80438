"""The splits that we make. Rows of one group, such as one molecule, stay together."""

from collections import defaultdict
from collections.abc import Hashable, Sequence

import numpy as np

from zoo.data.molecules import canonical_molecule
from zoo.errors import ZooError

PARTS = ("train", "valid", "test")
FRACTIONS = (0.8, 0.1, 0.1)

Splits = dict[str, np.ndarray]


def random_split(
    groups: Sequence[Hashable], fractions: Sequence[float] = FRACTIONS, seed: int = 0
) -> Splits:
    part_of_row = _deal(groups, fractions, seed)
    return {part: np.flatnonzero(part_of_row == number) for number, part in enumerate(PARTS)}


def fold_split(groups: Sequence[Hashable], fold: int, folds: int, seed: int = 0) -> Splits:
    """Fold `fold` is for testing and the next for validation."""
    if fold >= folds:
        raise ZooError(f"There is no fold {fold} of {folds}; they are numbered from 0.")
    offset = (_deal(groups, [1 / folds] * folds, seed) - fold) % folds
    masks = offset > 1, offset == 1, offset == 0
    return dict(zip(PARTS, map(np.flatnonzero, masks), strict=True))


def scaffold_split(smiles: Sequence[str], groups: Sequence[Hashable]) -> Splits:
    """dgllife's split, which is OGB's: the commonest Murcko scaffolds train, the rarest test."""
    from dgllife.utils import ScaffoldSplitter
    from rdkit import rdBase

    with rdBase.BlockLogs():
        first: dict[Hashable, str] = {}  # one spelling for each group, so that it has one scaffold
        molecules = [
            canonical_molecule(first.setdefault(*row)) for row in zip(groups, smiles, strict=True)
        ]
        parts = ScaffoldSplitter.train_val_test_split(smiles, molecules, True, *FRACTIONS, None)
    valid, test = (np.sort(np.array(part.indices, int)) for part in parts[1:])
    # It drops a molecule whose scaffold fails; we train on those.
    train = np.setdiff1d(np.arange(len(smiles)), np.concatenate([valid, test]))
    return dict(zip(PARTS, (train, valid, test), strict=True))


def _deal(groups: Sequence[Hashable], fractions: Sequence[float], seed: int) -> np.ndarray:
    """Each row's part, with the groups taken in random order."""
    rows_of = defaultdict(list)
    for row, group in enumerate(groups):
        rows_of[group].append(row)
    members = list(rows_of.values())
    ends = np.round(np.cumsum(fractions) * len(groups))
    part_of_row, placed = np.zeros(len(groups), int), 0
    for index in np.random.RandomState(seed).permutation(len(members)):
        part_of_row[members[index]] = np.searchsorted(ends, placed, side="right")
        placed += len(members[index])
    return part_of_row
