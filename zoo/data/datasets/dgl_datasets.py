"""Datasets that DGL reads: ZINC, the TU collection, and any class in `dgl.data`."""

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
TU_HOST = "https://www.chrsmrrs.com/graphkerneldatasets"


@register("dataset", "zinc")
def zinc(root: str | None = None, url: str | None = None) -> Dataset:
    """ZINC-12k's penalised logP, with the official graphs and split."""
    folder = ZINC.locate(root, url)
    parts = [_read_in_place(dgl.data.ZINCDataset, folder, mode=part) for part in PARTS]
    graphs, labels = _unzip(item for part in parts for item in part)
    rows = np.split(np.arange(len(graphs)), np.cumsum([len(part) for part in parts[:2]]))
    features = Features((parts[0].num_atom_types,), (parts[0].num_bond_types,))
    splits = dict(zip(PARTS, rows, strict=True))
    return Dataset.from_graphs(graphs, labels, splits, features, targets=["penalised_logp"])


@register("dataset", "tu")
def tu(dataset: str, root: str | None = None, url: str | None = None) -> Dataset:
    """A set of the TU collection, such as dataset=ENZYMES, split 80/10/10 at random."""
    files = (f"{dataset}_A.txt", f"{dataset}_graph_indicator.txt")
    folder = Archive(f"{TU_HOST}/{dataset}.zip", dataset, files).locate(root, url)
    return _from_dgl(_read_in_place(dgl.data.TUDataset, folder, name=dataset), None)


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
    folder = str(Path(root).expanduser() if root else cache_root() / "datasets")

    class Uncached(_NoCache, classes[dataset]):  # type: ignore[misc,valid-type]
        raw_dir = save_dir = folder

    try:
        return _from_dgl(Uncached(**arguments or {}), kind)
    except TypeError as error:
        raise ZooError(f"{dataset} with data.arguments={arguments}: {error}") from error


class _NoCache:
    """DGL's caches are pickles, so we neither write nor read them."""

    def has_cache(self) -> bool:
        return False

    def save(self) -> None:
        pass


def _read_in_place(dataset_class: Any, folder: Path, **arguments: Any) -> Any:
    class InPlace(_NoCache, dataset_class):
        raw_path = save_path = str(folder)

        def _file_path(self, category: str) -> Path:
            return folder / f"{self.name}_{category}.txt"

    try:
        return InPlace(raw_dir=str(folder), **arguments)
    except (dgl.DGLError, ValueError) as error:
        raise ZooError(
            f"The files in {folder} are damaged: {str(error).splitlines()[0]}"
        ) from error


def _unzip(items: Iterable[Any]) -> tuple[list[dgl.DGLGraph], np.ndarray]:
    pairs = list(items)
    if not all(isinstance(item, tuple) and len(item) == 2 for item in pairs):
        raise ZooError("The dataset's items are not pairs of a graph and its label.")
    return [graph for graph, _ in pairs], np.stack([np.asarray(y).ravel() for _, y in pairs])


def _from_dgl(source: Any, kind: Kind | None) -> Dataset:
    graphs, labels = _unzip(source[row] for row in range(len(source)))
    _gather_features([graph.ndata for graph in graphs])
    _gather_features([graph.edata for graph in graphs if graph.num_edges()])
    if kind is None:
        kind = "binary" if labels.max() <= 1 else "multiclass"
        kind = "regression" if labels.dtype.kind == "f" else kind
    return Dataset.from_graphs(graphs, labels, kind=kind)


def _gather_features(tables: list[Any]) -> None:
    """Join DGL's fields as "feat". Beside float attributes, categories become one-hot."""
    if not tables or "feat" in tables[0]:
        return
    fields = []
    for name in sorted(tables[0].keys() - {dgl.NID}):
        field = torch.cat([table[name].reshape(len(table[name]), -1) for table in tables])
        # DGL reads TU's categories as floats, and files edge attributes under "node_labels".
        is_category = "label" in name and bool((field == field.round()).all() & (field.min() >= 0))
        fields.append(field.long() if is_category else field.float())
    if any(field.is_floating_point() for field in fields):
        one_hot = torch.nn.functional.one_hot
        fields = [f if f.is_floating_point() else one_hot(f).flatten(1).float() for f in fields]
    if fields:
        counts = [len(next(iter(table.values()))) for table in tables]
        for table, feat in zip(tables, torch.cat(fields, 1).split(counts), strict=True):
            table["feat"] = feat
