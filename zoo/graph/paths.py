"""The edge types along shortest paths.

Among tied paths we take the one whose sequence of types is lexicographically least, which does
not depend on how the nodes are numbered. Few sequences occur in a batch, so each pair gets only
the number of its pattern: the first `hops` types of its path. Pattern 0 is the empty one.
"""

from typing import NamedTuple

import numpy as np
from numba import njit
from numpy import ndarray

from zoo.graph.arrays import Arrays
from zoo.graph.structure import Adjacency, adjacency, edge_types


class Paths(NamedTuple):
    pattern_of_pair: ndarray  # [pairs]
    lengths: ndarray  # [patterns]
    steps: ndarray  # [links]: hop * types + type, for each step of each pattern
    pattern_of_step: ndarray  # [links]


def shortest_paths(arrays: Arrays, hops: int) -> Paths:
    out, types = arrays.derive(adjacency), arrays.derive(edge_types)
    type_count = max(len(types.rows), 1)
    pattern_of_pair, keys = _search(
        out, types.of_edge[out.edges], type_count, arrays.starts, arrays.pair_starts, hops
    )
    return Paths(pattern_of_pair, *_spell_out(keys, type_count))


@njit(cache=True, nogil=True)
def _search(
    out: Adjacency,
    types: ndarray,
    type_count: int,
    starts: ndarray,
    pair_starts: ndarray,
    hops: int,
) -> tuple[ndarray, ndarray]:
    """Breadth first from every node. A pattern's key is its prefix * type_count + its last type."""
    nodes, pairs = starts[-1], pair_starts[-1]
    pattern = np.zeros(pairs, np.int64)
    keys, count = np.zeros(pairs + 1, np.int64), 1
    slots = np.zeros(1 << int(np.log2(pairs) + 2), np.int32)  # a hash table from key to pattern
    queue, parent, level = np.empty(nodes, np.int64), np.empty(nodes, np.int64), np.full(nodes, -1)
    # order[j] = the parent's rank in its level * type_count + the edge's type: it sorts the paths
    order, clock = np.zeros(nodes, np.int64), 0
    for g in range(len(starts) - 1):
        first, n = starts[g], starts[g + 1] - starts[g]
        for source in range(first, first + n):
            row = pair_starts[g] + (source - first) * n - first
            clock += 1  # levels are numbered through all searches, which saves clearing them
            began, level[source], queue[0], head, tail = clock, clock, source, 0, 1
            while head < tail:
                clock += 1
                level_end, rank, previous = tail, 0, -1
                for position in range(head, level_end):
                    i = queue[position]
                    rank, previous = rank + (order[i] != previous), order[i]
                    for e in range(out.starts[i], out.starts[i + 1]):
                        j, candidate = out.targets[e], rank * type_count + types[e]
                        if level[j] < began:
                            level[j], order[j], parent[j], queue[tail] = clock, candidate, i, j
                            tail += 1
                        elif level[j] == clock and candidate < order[j]:
                            order[j], parent[j] = candidate, i
                head = level_end
                for position in range(head, tail):
                    j = queue[position]
                    pattern[row + j] = pattern[row + parent[j]]
                    if clock - began > hops:
                        continue  # the queue is in the order of the patterns, which are complete
                    key = pattern[row + j] * type_count + order[j] % type_count
                    slot = (key * 0x9E3779B1 >> 8) & (len(slots) - 1)
                    while slots[slot] and keys[slots[slot]] != key:
                        slot = (slot + 1) & (len(slots) - 1)
                    if not slots[slot]:
                        slots[slot], keys[count] = count, key
                        count += 1
                    pattern[row + j] = slots[slot]
                    while position > head and order[queue[position - 1]] > order[j]:
                        queue[position] = queue[position - 1]
                        position -= 1
                    queue[position] = j
    return pattern, keys[:count]


@njit(cache=True, nogil=True)
def _spell_out(keys: ndarray, type_count: int) -> tuple[ndarray, ndarray, ndarray]:
    lengths, prefixes = np.zeros(len(keys), np.int64), keys // type_count
    for pattern in range(1, len(keys)):
        lengths[pattern] = lengths[prefixes[pattern]] + 1
    steps, owners, link = np.empty(lengths.sum(), np.int64), np.empty(lengths.sum(), np.int64), 0
    for pattern in range(1, len(keys)):
        at = pattern
        while at:
            edge_type = keys[at] - prefixes[at] * type_count
            steps[link], owners[link] = (lengths[at] - 1) * type_count + edge_type, pattern
            at, link = prefixes[at], link + 1
    return lengths, steps, owners
