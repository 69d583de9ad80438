"""The graphs of a dataset."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import dgl
import numpy as np
from dgl.data import DGLDataset

from zoo.data.cache import Chunk, cached, digest
from zoo.data.flat import Flat
from zoo.data.molecules import FEATURIZER, Failures, featurize_stream
from zoo.graph import Arrays, Features
from zoo.graph.structure import edges_by_graph
from zoo.progress import progress


class Store(DGLDataset):
    """A DGLDataset over flat arrays, which may be memory-mapped."""

    def __init__(self, flat: Flat, failures: Failures | None = None) -> None:
        self.flat, self.failures = flat, failures or {}
        self.sizes = flat.node_counts
        super().__init__("zoo", raw_dir=".")

    @classmethod
    def from_cache(cls, arrays: Chunk) -> "Store":
        flat = Flat(*(arrays[name] for name in Flat._fields))
        lines = arrays["failures"].tobytes().splitlines() if "failures" in arrays else []
        return cls(flat, dict(map(json.loads, lines)))

    @classmethod
    def from_graphs(cls, graphs: Sequence[dgl.DGLGraph], features: Features) -> "Store":
        return cls(Flat.join(_flatten(Arrays(graph, features)) for graph in graphs))

    def process(self) -> None:
        self._first_node = self.flat.node_counts.cumsum() - self.flat.node_counts
        self._first_edge = self.flat.edge_counts.cumsum() - self.flat.edge_counts

    def __len__(self) -> int:
        return len(self.sizes)

    def __getitem__(self, row: int) -> dgl.DGLGraph:
        return self.batch(np.array([row]))

    def batch(self, rows: np.ndarray) -> dgl.DGLGraph:
        return self.select(rows).to_dgl()

    def select(self, rows: np.ndarray) -> Flat:
        node_counts, edge_counts, node_feat, edges, edge_feat = self.flat
        node_rows = _ranges(self._first_node[rows], node_counts[rows])
        edge_rows = _ranges(self._first_edge[rows], edge_counts[rows])
        return Flat(
            node_counts[rows],
            edge_counts[rows],
            node_feat.take(node_rows, axis=0),
            edges.take(edge_rows, axis=0),
            edge_feat.take(edge_rows, axis=0),
        )

    def identities(self) -> list[str]:
        """Equal for equal graphs, and so for any two spellings of one molecule."""
        return [digest(*self.select(row)[2:]) for row in np.arange(len(self))[:, None]]


def cached_molecules(source: str, make: Callable[[], Iterable[Chunk]]) -> dict[str, np.ndarray]:
    """The featurizer keys the cache but is no part of `source`, so that runs outlive upgrades."""
    return cached(digest(FEATURIZER, source), make)


def molecule_chunks(smiles: Iterable[Any], total: int | None = None) -> Iterator[Chunk]:
    """What `Store.from_cache` reads."""
    done = 0
    with progress("featurizing", total, "molecules") as bar:
        for flat, failures in featurize_stream(smiles):
            lines = "".join(json.dumps([done + row, why]) + "\n" for row, why in failures.items())
            yield flat._asdict() | {"failures": np.frombuffer(lines.encode(), np.uint8)}
            done += len(flat.node_counts)
            bar.advance(len(flat.node_counts))


def _ranges(starts: np.ndarray, counts: np.ndarray) -> np.ndarray:
    return np.repeat(starts - (counts.cumsum() - counts), counts) + np.arange(counts.sum())


def _flatten(batch: Arrays) -> Flat:
    edge_counts, edges, edge_feat = edges_by_graph(batch)
    return Flat(batch.sizes, edge_counts, batch.node_feat, edges, edge_feat)
