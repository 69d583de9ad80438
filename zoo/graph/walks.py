"""Random walks along the edges."""

import numpy as np
from numba import njit
from numpy import ndarray

from zoo.graph.arrays import Arrays
from zoo.graph.structure import Adjacency, adjacency


def return_probabilities(arrays: Arrays, steps: int) -> ndarray:
    """[nodes, steps]: the chance that a random walk is back at its start after 1, 2... steps."""
    return _return_probabilities(arrays.derive(adjacency), arrays.starts, steps)


@njit(cache=True, nogil=True)
def _return_probabilities(out: Adjacency, starts: ndarray, steps: int) -> ndarray:
    chances = np.empty((starts[-1], steps), np.float32)
    for g in range(len(starts) - 1):
        first, n = starts[g], starts[g + 1] - starts[g]
        walks, longer = np.eye(n), np.empty((n, n))  # [from, to]
        for step in range(steps):
            for i in range(n):
                begin, end = out.starts[first + i], out.starts[first + i + 1]
                row = longer[i]
                row[:] = 0
                for e in range(begin, end):
                    onward, share = walks[out.targets[e] - first], 1 / (end - begin)
                    for j in range(n):
                        row[j] += share * onward[j]
                chances[first + i, step] = row[i]
            walks, longer = longer, walks
    return chances
