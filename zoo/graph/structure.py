"""Degrees, edge types and distances: functions of `Arrays`, for `Batch.structure`."""

from typing import NamedTuple

import numpy as np
from numba import njit
from numpy import ndarray

from zoo.graph.arrays import Arrays

UNREACHABLE = -1


class Adjacency(NamedTuple):
    """The edges that leave node i are edges[starts[i]:starts[i + 1]]."""

    starts: ndarray
    edges: ndarray
    targets: ndarray


class EdgeTypes(NamedTuple):
    rows: ndarray  # [types, columns]: the distinct feature rows, in lexicographic order
    of_edge: ndarray  # [edges]


def adjacency(arrays: Arrays) -> Adjacency:
    edges = np.argsort(arrays.src, kind="stable")
    counts = np.bincount(arrays.src, minlength=arrays.nodes)
    return Adjacency(np.concatenate([[0], counts.cumsum()]), edges, arrays.dst[edges])


def edges_by_graph(arrays: Arrays) -> tuple[ndarray, ndarray, ndarray]:
    """Each graph's edge count; then, graph by graph, the edges' own ends and their features."""
    owner = arrays.graph_of_node[arrays.src]
    order = np.argsort(owner, kind="stable")
    ends = np.stack([arrays.src, arrays.dst], axis=1) - arrays.starts[owner, None]
    return np.bincount(owner, minlength=len(arrays.sizes)), ends[order], arrays.edge_feat[order]


def degrees(arrays: Arrays) -> ndarray:
    """[2, nodes]: the numbers of distinct in- and out-neighbours."""
    return _degrees(arrays.derive(adjacency))


def incoming(arrays: Arrays) -> ndarray:
    """[nodes, 1], float: the number of edges that arrive."""
    return np.bincount(arrays.dst, minlength=arrays.nodes).astype(np.float32)[:, None]


def edge_types(arrays: Arrays) -> EdgeTypes:
    rows = arrays.edge_feat
    order = np.lexsort(rows.T[::-1]) if len(rows) else np.zeros(0, np.int64)
    return EdgeTypes(*_number_runs(rows, order))


def distances(arrays: Arrays) -> ndarray:
    """[pairs]: the number of edges from i to j, or UNREACHABLE."""
    return _distances(arrays.derive(adjacency), arrays.starts, arrays.pair_starts)


def pair_nodes(arrays: Arrays) -> ndarray:
    """[2, pairs]: the nodes i and j of each pair."""
    row_lengths = arrays.sizes[arrays.graph_of_node]
    i = np.repeat(np.arange(arrays.nodes), row_lengths)
    shift = arrays.starts[arrays.graph_of_node] - (row_lengths.cumsum() - row_lengths)
    return np.stack([i, np.arange(arrays.pairs) + shift[i]])


def pairs_at(arrays: Arrays, distance: int) -> ndarray:
    """[2, links]: the nodes i and j of each pair that is exactly this far apart."""
    return arrays.derive(pair_nodes)[:, arrays.derive(distances) == distance].copy()


@njit(cache=True, nogil=True)
def _degrees(out: Adjacency) -> ndarray:
    nodes = len(out.starts) - 1
    counts, last_seen_from = np.zeros((2, nodes), np.int64), np.full(nodes, -1)
    for i in range(nodes):
        for e in range(out.starts[i], out.starts[i + 1]):
            j = out.targets[e]
            if last_seen_from[j] != i:
                last_seen_from[j] = i
                counts[0, j] += 1
                counts[1, i] += 1
    return counts


@njit(cache=True, nogil=True)
def _number_runs(rows: ndarray, order: ndarray) -> tuple[ndarray, ndarray]:
    distinct, numbers, count = np.empty_like(rows), np.empty(len(rows), np.int64), 0
    for e in order:
        for c in range(rows.shape[1]):
            if count == 0 or rows[e, c] != distinct[count - 1, c]:
                for column in range(rows.shape[1]):
                    distinct[count, column] = rows[e, column]
                count += 1
                break
        numbers[e] = count - 1
    return distinct[:count], numbers


@njit(cache=True, nogil=True)
def _distances(out: Adjacency, starts: ndarray, pair_starts: ndarray) -> ndarray:
    distance = np.full(pair_starts[-1], UNREACHABLE, np.int64)
    queue = np.empty(starts[-1], np.int64)
    for g in range(len(starts) - 1):
        first, n = starts[g], starts[g + 1] - starts[g]
        for source in range(first, first + n):
            row = pair_starts[g] + (source - first) * n - first  # pair (source, j) is row + j
            distance[row + source], queue[0], head, tail = 0, source, 0, 1
            while head < tail:
                i = queue[head]
                head += 1
                for e in range(out.starts[i], out.starts[i + 1]):
                    j = out.targets[e]
                    if distance[row + j] == UNREACHABLE:
                        distance[row + j], queue[tail] = distance[row + i] + 1, j
                        tail += 1
    return distance
