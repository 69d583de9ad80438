"""Many graphs as five flat arrays: the form in which they are made and stored."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy import ndarray

if TYPE_CHECKING:
    from dgl import DGLGraph


class Flat(NamedTuple):
    """A graph with no nodes holds the place of a row that could not be read."""

    node_counts: ndarray  # [graphs]
    edge_counts: ndarray  # [graphs]
    node_feat: ndarray  # [nodes, columns]
    edges: ndarray  # [edges, 2]: source and target, numbered within their graph
    edge_feat: ndarray  # [edges, columns]

    @classmethod
    def join(cls, parts: Iterable["Flat"]) -> "Flat":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def to_dgl(self) -> "DGLGraph":
        """One batched DGLGraph."""
        import dgl  # not at the top, since featurizing workers do without it
        import torch

        def widened(array: ndarray) -> torch.Tensor:
            return torch.from_numpy(array.astype("float32" if array.dtype.kind == "f" else "int64"))

        first_node = np.repeat(self.node_counts.cumsum() - self.node_counts, self.edge_counts)
        ends = tuple(widened(end + first_node) for end in self.edges.T)
        graph = dgl.graph(ends, num_nodes=len(self.node_feat))
        graph.set_batch_num_nodes(widened(self.node_counts))
        graph.set_batch_num_edges(widened(self.edge_counts))
        graph.ndata["feat"], graph.edata["feat"] = widened(self.node_feat), widened(self.edge_feat)
        return graph


def both_directions(bonds: ndarray, feat: ndarray) -> tuple[ndarray, ndarray]:
    """Edges and their features, each bond followed by its reverse, as in OGB."""
    edges = np.concatenate([bonds, bonds[:, ::-1]], axis=1).reshape(-1, 2)
    return edges.astype(np.uint16), np.repeat(feat.astype(np.uint8), 2, axis=0)
