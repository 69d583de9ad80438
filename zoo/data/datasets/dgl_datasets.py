"""Datasets that DGL reads: ZINC, and any class in `dgl.data`."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import dgl
import numpy as np
import torch

from zoo.data.cache import cache_root
from zoo.data.dataset import Dataset, Kind
from zoo.data.download import Archive
from zoo.data.splits import PARTS
from zoo.errors import ZooError, unknown
from zoo.graph import Features
from zoo.registry import register

ZINC = Archive(
    "https://data.dgl.ai/dataset/ZINC12k.zip", "zinc", tuple(f"ZincDGL_{p}.bin" for p in PARTS)
)


@register("dataset", "zinc")
def zinc(root: str | None = None, url: str | None = None) -> Dataset:
    """ZINC-12k's penalised logP, with the official graphs and split."""
    folder = ZINC.locate(root, url)

    class InPlace(dgl.data.ZINCDataset):
        raw_path = save_path = str(folder)

    try:
        parts = [InPlace(part, str(folder)) for part in PARTS]
    except dgl.DGLError as error:
        raise ZooError(f"The files in {folder} are damaged. Fetch them again.") from error
    graphs, labels = _unzip(item for part in parts for item in part)
    rows = np.split(np.arange(len(graphs)), np.cumsum([len(part) for part in parts[:2]]))
    features = Features((parts[0].num_atom_types,), (parts[0].num_bond_types,))
    splits = dict(zip(PARTS, rows, strict=True))
    return Dataset.from_graphs(graphs, labels, splits, features, targets=["penalised_logp"])


@register("dataset", "dgl")
def any_dgl(
    dataset: str,
    arguments: dict[str, Any] | None = None,
    root: str | None = None,
    kind: Kind | None = None,
) -> Dataset:
    """A class in dgl.data whose items are (graph, label), split 80/10/10 at random."""
    classes = {name: value for name, value in vars(dgl.data).items() if name.endswith("Dataset")}
    if dataset not in classes:
        raise unknown("DGL dataset", dataset, classes)
    if dataset.endswith("TUDataset"):
        raise ZooError("For the TU collection, set data.name=tu and data.dataset=ENZYMES, say.")
    folder = str(Path(root).expanduser() if root else cache_root() / "datasets")

    class Uncached(classes[dataset]):  # type: ignore[misc,valid-type]
        """DGL's caches are pickles, so we neither write nor read them."""

        raw_dir = save_dir = folder

        def has_cache(self) -> bool:
            return False

        def save(self) -> None:
            pass

    try:
        source = Uncached(**arguments or {})
    except TypeError as error:
        raise ZooError(f"{dataset} with data.arguments={arguments}: {error}") from error
    return from_fields(*_unzip(source[row] for row in range(len(source))), kind)


def _unzip(items: Iterable[Any]) -> tuple[list[dgl.DGLGraph], np.ndarray]:
    pairs = list(items)
    if not all(isinstance(item, tuple) and len(item) == 2 for item in pairs):
        raise ZooError("The dataset's items are not pairs of a graph and its label.")
    return [graph for graph, _ in pairs], np.stack([np.asarray(y).ravel() for _, y in pairs])


def from_fields(
    graphs: list[dgl.DGLGraph], labels: np.ndarray, kind: Kind | None = None
) -> Dataset:
    """Graphs whose features have any names. Integer labels are classes."""
    _join_fields([graph.ndata for graph in graphs])
    _join_fields([graph.edata for graph in graphs if graph.num_edges()])
    if kind is None:
        kind = "binary" if labels.max() <= 1 else "multiclass"
        kind = "regression" if labels.dtype.kind == "f" else kind
    return Dataset.from_graphs(graphs, labels, kind=kind)


def _join_fields(tables: list[Any]) -> None:
    """As "feat". Beside float fields, categories become one-hot."""
    names = sorted(tables[0].keys() - {dgl.NID}) if tables else []
    if not names or "feat" in names:
        return
    fields = [torch.cat([t[name].reshape(len(t[name]), -1) for t in tables]) for name in names]
    if any(field.is_floating_point() for field in fields):
        one_hot = torch.nn.functional.one_hot
        fields = [(f if f.is_floating_point() else one_hot(f).flatten(1)).float() for f in fields]
    counts = [len(table[names[0]]) for table in tables]
    for table, feat in zip(tables, torch.cat(fields, 1).split(counts), strict=True):
        table["feat"] = feat
