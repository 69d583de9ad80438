"""Which packed rows attend to which."""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor


class Bucket(NamedTuple):
    """Graphs of like size, padded. Padding points one past the last packed row."""

    queries: Tensor  # [graphs, queries]
    keys: Tensor  # [graphs, keys]
    pairs: Tensor  # [graphs, queries, keys]


class Segments:
    """Graph g has queries[g] query rows, keys[g] key rows and their pairs, query-major."""

    def __init__(
        self, queries: np.ndarray, keys: np.ndarray, put: Callable[[np.ndarray], Tensor]
    ) -> None:
        self.put = put  # moves an array to the device
        self._tiles: dict[tuple[int, int], Tensor] = {}
        self.counts = np.stack([queries, keys, queries * keys], axis=1).astype(np.int64)
        # [graphs + 1, 3]: each graph's first query, key and pair
        self.starts = np.concatenate([np.zeros((1, 3), np.int64), self.counts.cumsum(axis=0)])
        self.queries, self.keys, self.pairs = map(int, self.starts[-1])

    def tiles(self, axis: int, size: int) -> Tensor:
        """For each run of `size` queries (axis 0) or keys (1): its offset, starts and counts."""
        if (axis, size) not in self._tiles:
            counts = -(-self.counts[:, axis] // size)
            graph = np.repeat(np.arange(len(counts)), counts)
            offset = (np.arange(len(graph)) - (counts.cumsum() - counts)[graph]) * size
            columns = offset, self.starts[graph], self.counts[graph, :2]
            self._tiles[axis, size] = self.put(np.column_stack(columns))
        return self._tiles[axis, size]

    @cached_property
    def buckets(self) -> list[Bucket]:
        """One bucket per power of two, so a large graph does not pad the small ones."""
        levels = np.ceil(np.log2(np.maximum(self.counts[:, 1], 16)))
        return [self._bucket(np.flatnonzero(levels == level)) for level in np.unique(levels)]

    def _bucket(self, graphs: np.ndarray) -> Bucket:
        most_queries, most_keys, _ = self.counts[graphs].max(axis=0)
        query, key = self.put(np.arange(most_queries)), self.put(np.arange(most_keys))
        query_count, key_count, _ = self.put(self.counts[graphs]).T[..., None]
        first_query, first_key, first_pair = self.put(self.starts[graphs]).T[..., None]
        real_query, real_key = query < query_count, key < key_count
        pairs = (first_pair + query * key_count)[..., None] + key
        return Bucket(
            torch.where(real_query, first_query + query, self.queries),
            torch.where(real_key, first_key + key, self.keys),
            torch.where(real_query[..., None] & real_key[:, None], pairs, self.pairs),
        )
