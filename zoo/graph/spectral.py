"""Structure that comes from each graph's dense adjacency matrix."""

from collections.abc import Iterator

import numpy as np
import torch
from numpy import ndarray

from zoo.graph.arrays import Arrays


def laplacian_vectors(arrays: Arrays, count: int) -> ndarray:
    """[nodes, count]: eigenvectors 2 to count + 1 of I - D^-½ A D^-½, zero-padded if too few."""
    out = np.zeros((arrays.nodes, count), np.float32)
    for nodes, adjacent in _dense_by_size(arrays):
        adjacent = np.maximum(adjacent, adjacent.mT)
        scale = np.maximum(adjacent.sum(axis=2, keepdims=True), 1) ** -0.5
        # Tied eigenvalues and signs would be left to rounding, and so differ between machines.
        tie_break = np.sqrt(np.arange(1, nodes.shape[1] + 1))
        laplacian = np.diag(1 + 1e-6 * tie_break) - scale * adjacent * scale.mT
        # NumPy's would wake a second pool of threads, which then spins beside torch's.
        vectors = torch.linalg.eigh(torch.from_numpy(laplacian))[1].numpy()[:, :, 1 : count + 1]
        signs = np.where((np.cos(tie_break)[:, None] * vectors).sum(axis=1) < 0, -1, 1)
        out[nodes, : vectors.shape[2]] = vectors * signs[:, None]
    return out


def _dense_by_size(arrays: Arrays) -> Iterator[tuple[ndarray, ndarray]]:
    """For each size n: the nodes [graphs, n] and adjacency [graphs, n, n] of graphs that large."""
    graph = arrays.graph_of_node[arrays.src]
    first = arrays.starts[graph]
    flat = np.zeros(arrays.pairs)
    row = arrays.pair_starts[graph] + (arrays.src - first) * arrays.sizes[graph]
    flat[row + arrays.dst - first] = 1
    for n in np.unique(arrays.sizes):
        graphs = np.flatnonzero(arrays.sizes == n)[:, None]
        pairs = arrays.pair_starts[graphs] + np.arange(n * n)
        yield arrays.starts[graphs] + np.arange(n), flat[pairs].reshape(-1, n, n)
