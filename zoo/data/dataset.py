"""Graphs with their labels and split: what a registered dataset returns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, get_args

import dgl
import numpy as np
from numpy.typing import ArrayLike

from zoo.data.cache import digest
from zoo.data.splits import Splits, random_split
from zoo.data.store import Store, cached_molecules, molecule_chunks
from zoo.errors import ZooError, unknown
from zoo.graph import OGB_FEATURES, Columns, Features

Kind = Literal["regression", "binary", "multiclass"]


@dataclass
class Dataset:
    store: Store
    labels: np.ndarray  # [rows, targets], float; NaN where missing
    splits: Splits  # row numbers under "train", "valid" and any other names
    source: str  # a digest of where the graphs came from
    features: Features = OGB_FEATURES
    kind: Kind = "regression"
    targets: Sequence[str] = ()
    classes: Sequence[str] = ()  # of a multiclass task
    metric: str | None = None
    submissions: Mapping[str, str] = field(default_factory=dict)  # split -> OGB's file name
    origins: Sequence[tuple[int, str]] = ()  # each row's number and SMILES in a user's file

    def __post_init__(self) -> None:
        if self.kind not in get_args(Kind):
            raise unknown("kind of task", self.kind, get_args(Kind))
        labels = np.asarray(self.labels, np.float64)
        if len(labels) != len(self.store):
            raise ZooError(f"There are {len(self.store):,} graphs but {len(labels):,} labels.")
        self.labels = labels.reshape(len(labels), -1)
        count = self.labels.shape[1]
        self.targets = list(self.targets) or [f"y{i}" if count > 1 else "y" for i in range(count)]
        if len(self.targets) != count:
            raise ZooError(f"There are {len(self.targets)} target names for {count} label columns.")
        if self.kind == "multiclass" and not self.classes:
            self.classes = [str(number) for number in range(int(np.nanmax(self.labels)) + 1)]
        self.splits = {name: np.asarray(rows, np.int64) for name, rows in self.splits.items()}
        self._check_splits()

    def _check_splits(self) -> None:
        for name, rows in self.splits.items():
            if len(rows) and not 0 <= rows.min() <= rows.max() < len(self.store):
                raise ZooError(
                    f"The split {name!r} names rows beyond the {len(self.store):,} rows."
                )
        for name in ("train", "valid"):
            if name not in self.splits or not len(self.rows(name)):
                raise ZooError(f"The {name} split is empty. Give more rows, or another split.")
        in_train = np.zeros(len(self.store), bool)
        in_train[self.splits["train"]] = True
        for name, rows in self.splits.items():
            if name != "train" and in_train[rows].any():
                raise ZooError(f"Row {rows[in_train[rows]][0]} is in both train and {name}.")

    def rows(self, split: str) -> np.ndarray:
        """The split's rows, less those that could not be read."""
        rows = self.splits[split]
        return rows[self.store.sizes[rows] > 0]

    def origin(self, row: int) -> tuple[int, str]:
        return self.origins[row] if self.origins else (int(row), "")

    def fingerprint(self) -> str:
        return digest(self.source, self.labels, *self.splits, *self.splits.values())

    @classmethod
    def from_smiles(
        cls, smiles: Sequence[str], labels: ArrayLike, splits: Splits | None = None, **task: Any
    ) -> "Dataset":
        """Molecules, featurized once and cached. Without `splits`, 80/10/10 at random."""
        smiles = list(smiles)
        if not smiles:
            raise ZooError("There are no molecules.")
        store, source = molecule_store(smiles)
        splits = splits or random_split(store.identities())
        return cls(store, np.asarray(labels), splits, source, **task)

    @classmethod
    def from_graphs(
        cls,
        graphs: Sequence[dgl.DGLGraph],
        labels: ArrayLike,
        splits: Splits | None = None,
        features: Features | Mapping[str, Any] | None = None,
        **task: Any,
    ) -> "Dataset":
        """DGLGraphs whose "feat" is integer categories, floats or absent."""
        if not len(graphs):
            raise ZooError("There are no graphs.")
        features = Features.of(features or _features_of(graphs))
        store = Store.from_graphs(graphs, features)
        splits = splits or random_split(store.identities())
        return cls(store, np.asarray(labels), splits, digest(*store.flat), features, **task)


def molecule_store(smiles: list[str]) -> tuple[Store, str]:
    """The molecules' cached store, and their digest."""
    source = digest(repr(smiles))
    arrays = cached_molecules(source, lambda: molecule_chunks(smiles, len(smiles)))
    return Store.from_cache(arrays), source


def _features_of(graphs: Sequence[dgl.DGLGraph]) -> Features:
    def columns(side: str) -> Columns:
        found = [getattr(graph, side).get("feat") for graph in graphs]
        values = [feat.reshape(len(feat), -1) for feat in found if feat is not None and len(feat)]
        if not values:
            return ()
        if len({feat.shape[1] for feat in values}) > 1:
            raise ZooError(f"The graphs differ in the number of columns of {side}['feat'].")
        if values[0].is_floating_point():
            return values[0].shape[1]
        return tuple(int(top) + 1 for top in np.concatenate(values).max(axis=0))

    return Features(columns("ndata"), columns("edata"))
