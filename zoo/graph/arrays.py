"""A batch of graphs on the host, checked, so that compiled code can trust it."""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
import torch
from dgl import DGLGraph

from zoo.errors import ZooError
from zoo.graph.features import Features, checked_columns
from zoo.limits import MAX_NODES

T = TypeVar("T")


class Arrays:
    """NumPy arrays. Nodes are numbered through the batch; pairs go graph by graph, row-major."""

    def __init__(self, graph: DGLGraph, features: Features) -> None:
        if not isinstance(graph, DGLGraph) or not graph.is_homogeneous:
            raise ZooError(
                f"Expected a DGLGraph with one node and edge type, not {type(graph).__name__}. "
                "Join several with dgl.batch."
            )
        self.sizes = _numpy(graph.batch_num_nodes().long())
        check_sizes(self.sizes)
        self.starts = np.concatenate([[0], self.sizes.cumsum()])
        self.pair_starts = np.concatenate([[0], (self.sizes**2).cumsum()])
        self.graph_of_node = np.repeat(np.arange(len(self.sizes)), self.sizes)
        self.nodes, self.pairs = graph.num_nodes(), int(self.pair_starts[-1])
        self.src, self.dst = (_numpy(end.long()) for end in graph.edges())
        owner = self.graph_of_node
        if len(owner) != self.nodes or (owner[self.src] != owner[self.dst]).any():
            raise ZooError("The batch's node counts do not match its nodes and edges.")
        self.node_feat = checked_columns(
            _feat(graph.ndata), self.nodes, features.nodes, "ndata['feat']"
        )
        self.edge_feat = checked_columns(
            _feat(graph.edata), len(self.src), features.edges, "edata['feat']"
        )
        self._derived: dict[Any, Any] = {}

    def derive(self, function: Callable[..., T], *args: Any) -> T:
        """`function(self, *args)`, computed once."""
        if (function, args) not in self._derived:
            self._derived[function, args] = function(self, *args)
        return self._derived[function, args]


def check_sizes(sizes: np.ndarray) -> None:
    if len(sizes) == 0 or sizes.min() < 1:
        raise ZooError("A graph has no nodes.")
    if sizes.max() > MAX_NODES:
        raise ZooError(f"A graph has {sizes.max():,} nodes; the limit is {MAX_NODES:,}.")


def _feat(data: Any) -> np.ndarray | None:
    if "feat" not in data:
        return None
    return _numpy(data["feat"].float() if data["feat"].is_floating_point() else data["feat"])


def _numpy(tensor: torch.Tensor) -> np.ndarray:
    return np.ascontiguousarray(tensor.numpy(force=True))
