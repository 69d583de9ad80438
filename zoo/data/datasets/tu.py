"""The TU collection's text format. DGL's reader of it fails with current NumPy."""

from pathlib import Path

import dgl
import numpy as np
import torch

from zoo.data.dataset import Dataset
from zoo.data.datasets.dgl_datasets import from_fields
from zoo.data.download import Archive
from zoo.errors import ZooError
from zoo.registry import register

HOST = "https://www.chrsmrrs.com/graphkerneldatasets"


@register("dataset", "tu")
def tu(dataset: str, root: str | None = None, url: str | None = None) -> Dataset:
    """A set of the TU collection, such as dataset=ENZYMES, split 80/10/10 at random."""
    files = (f"{dataset}_A.txt", f"{dataset}_graph_indicator.txt")
    folder = Archive(f"{HOST}/{dataset}.zip", dataset, files).locate(root, url)
    try:
        tables = {
            path.stem.removeprefix(f"{dataset}_"): _read(path)
            for path in folder.iterdir()
            if path.name.startswith(f"{dataset}_") and path.suffix == ".txt"
        }
        labels = tables["graph_labels" if "graph_labels" in tables else "graph_attributes"]
        return from_fields(_graphs(tables), labels.numpy())
    except (KeyError, ValueError, dgl.DGLError) as error:
        raise ZooError(f"The files in {folder} are damaged or incomplete: {error}") from error


def _read(path: Path) -> torch.Tensor:
    values = np.loadtxt(path, float if "attributes" in path.name else int, delimiter=",", ndmin=2)
    if path.stem.endswith("labels"):  # any integers, which we number from 0
        values = np.stack([np.unique(column, return_inverse=True)[1] for column in values.T], 1)
    return torch.from_numpy(values)


def _graphs(tables: dict[str, torch.Tensor]) -> list[dgl.DGLGraph]:
    owner = tables["graph_indicator"][:, 0]
    whole = dgl.graph(tuple(tables["A"].T - 1), num_nodes=len(owner))
    for name, values in tables.items():
        if name.startswith(("node_", "edge_")):
            (whole.ndata if name.startswith("node_") else whole.edata)[name] = values
    members = owner.argsort(stable=True).split(owner.unique(return_counts=True)[1].tolist())
    return [whole.subgraph(nodes, store_ids=False) for nodes in members]
