"""Rings: for each edge, the shortest cycles through it, whatever the edges' directions.

A basis of cycles, such as RDKit's smallest set of smallest rings, depends on how the nodes are
numbered. This does not, and it takes one search a link.
"""

from typing import NamedTuple

import numpy as np
from numba import njit
from numpy import ndarray

from zoo.graph.arrays import Arrays


class Rings(NamedTuple):
    """Sizes of rings, with 0 for none."""

    of_link: ndarray  # [links]: a link is a node and a distinct neighbour
    node_of_link: ndarray  # [links]
    of_pair: ndarray  # [pairs]: the smallest ring that holds both nodes


def rings(arrays: Arrays) -> Rings:
    i, j = np.concatenate([[arrays.src, arrays.dst], [arrays.dst, arrays.src]], axis=1)
    i, j = np.divmod(np.unique((i * arrays.nodes + j)[i != j]), arrays.nodes)
    first_link = np.searchsorted(i, np.arange(arrays.nodes + 1))
    of_link, of_pair = _find_rings(first_link, j, arrays.starts, arrays.pair_starts)
    return Rings(of_link, i, of_pair)


@njit(cache=True, nogil=True)
def _find_rings(
    first_link: ndarray, neighbours: ndarray, starts: ndarray, pair_starts: ndarray
) -> tuple[ndarray, ndarray]:
    of_link, of_pair = np.zeros(len(neighbours), np.int64), np.zeros(pair_starts[-1], np.int64)
    depth = np.full(starts[-1], -1)
    queue, ring = np.empty(starts[-1], np.int64), np.empty(starts[-1], np.int64)
    for g in range(len(starts) - 1):
        first, n = starts[g], starts[g + 1] - starts[g]
        for u in range(first, first + n):
            for link in range(first_link[u], first_link[u + 1]):
                v = neighbours[link]
                if first_link[u + 1] - first_link[u] < 2 or first_link[v + 1] - first_link[v] < 2:
                    continue
                seen = _search_around(first_link, neighbours, u, v, depth, queue)
                size = of_link[link] = depth[v] + 1
                members = _trace_back(first_link, neighbours, v, depth, ring) if size else 0
                for a in ring[:members]:
                    for b in ring[:members]:
                        pair = pair_starts[g] + (a - first) * n + b - first
                        of_pair[pair] = min(of_pair[pair], size) if of_pair[pair] else size
                for node in queue[:seen]:
                    depth[node] = -1
    return of_link, of_pair


@njit(cache=True, nogil=True)
def _search_around(
    first_link: ndarray, neighbours: ndarray, u: int, v: int, depth: ndarray, queue: ndarray
) -> int:
    """Breadth first from u until v, avoiding their own link. Returns how many nodes it queued."""
    depth[u], queue[0], head, tail = 0, u, 0, 1
    while head < tail and depth[v] < 0:
        i = queue[head]
        head += 1
        for link in range(first_link[i], first_link[i + 1]):
            j = neighbours[link]
            if depth[j] < 0 and (i != u or j != v):
                depth[j], queue[tail] = depth[i] + 1, j
                tail += 1
    return tail


@njit(cache=True, nogil=True)
def _trace_back(
    first_link: ndarray, neighbours: ndarray, v: int, depth: ndarray, ring: ndarray
) -> int:
    """List the nodes on any shortest way from v to depth 0, and return how many. Spoils `depth`."""
    ring[0], head, tail = v, 0, 1
    for level in range(depth[v] - 1, -1, -1):
        level_end = tail
        for i in ring[head:level_end]:
            for link in range(first_link[i], first_link[i + 1]):
                if depth[neighbours[link]] == level:
                    depth[neighbours[link]], ring[tail] = -1, neighbours[link]
                    tail += 1
        head = level_end
    return tail
