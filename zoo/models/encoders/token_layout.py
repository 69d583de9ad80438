"""Where nodes and pairs go once each graph has a token in front of its nodes."""

from typing import NamedTuple

import numpy as np
from numba import njit
from numpy import ndarray

from zoo.graph import Arrays
from zoo.graph.structure import edge_types
from zoo.kernels import Links


class TokenLayout(NamedTuple):
    token_rows: ndarray  # [graphs]
    node_rows: ndarray  # [nodes]
    row_source: ndarray  # [rows]: 0 for a token, else 1 + the node
    pair_source: ndarray  # [pairs of rows]: 0 with a token at either end, else 1 + the nodes' pair


def token_layout(arrays: Arrays) -> TokenLayout:
    graphs, nodes = np.arange(len(arrays.sizes)), np.arange(arrays.nodes)
    node_rows = nodes + arrays.graph_of_node + 1
    row_source = np.zeros(len(graphs) + len(nodes), np.int64)
    row_source[node_rows] = nodes + 1
    return TokenLayout(
        arrays.starts[:-1] + graphs, node_rows, row_source, _pair_source(arrays.sizes)
    )


def row_links(arrays: Arrays) -> Links:
    """The edges, between rows."""
    rows, weight = arrays.derive(token_layout).node_rows, np.ones(len(arrays.src), np.float32)
    return Links(rows[arrays.src], rows[arrays.dst], arrays.derive(edge_types).of_edge, weight)


def edge_pairs(arrays: Arrays) -> tuple[ndarray, ndarray]:
    """For each edge, the pair of rows in which its target attends to its source, and that row."""
    graph = arrays.graph_of_node[arrays.dst]
    rows = arrays.sizes + 1
    first_pair = ((rows**2).cumsum() - rows**2)[graph]
    query, key = (end - arrays.starts[graph] + 1 for end in (arrays.dst, arrays.src))
    return first_pair + query * rows[graph] + key, arrays.dst + graph + 1


@njit(cache=True, nogil=True)
def _pair_source(sizes: ndarray) -> ndarray:
    source, at, pair = np.zeros(((sizes + 1) ** 2).sum(), np.int64), 0, 1
    for n in sizes:
        at += n + 1
        for _ in range(n):
            for j in range(n):
                source[at + 1 + j] = pair + j
            at, pair = at + n + 1, pair + n
    return source
