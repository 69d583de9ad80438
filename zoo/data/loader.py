"""From rows of a store to batches on a model's device."""

from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, Protocol

import numpy as np
import torch
from dgl import DGLGraph

from zoo.data.store import Store
from zoo.graph import Batch

MAX_PAIRS = 2_000_000

Piece = tuple[np.ndarray, Batch]  # rows of the store, and their graphs


class Consumer(Protocol):
    """What the loader needs of a model."""

    @property
    def attends_to_all_pairs(self) -> bool: ...

    @property
    def device(self) -> torch.device: ...

    def prepare(self, graphs: DGLGraph) -> Batch: ...


class Loader:
    """Yields each batch in pieces: at least `pieces`, and each within `max_pairs` pairs of nodes.

    With `workers`, threads build batches ahead, along with whatever structure the model asked
    of the last one. They share the store, and the graph algorithms release the GIL.
    """

    def __init__(
        self,
        store: Store,
        model: Consumer,
        max_pairs: int | None = None,
        pieces: int = 1,
        workers: int | None = None,
    ) -> None:
        self.store, self.model, self.pieces = store, model, pieces
        # Splitting would change batch norm, and such models have no cost in n² to bound.
        self.max_pairs = max_pairs or (MAX_PAIRS if model.attends_to_all_pairs else None)
        # On a CPU the model already keeps every core busy.
        self.workers = (0 if model.device.type == "cpu" else 4) if workers is None else workers
        self._requests: list[tuple[Any, ...]] = []

    def __call__(self, batches: Iterable[np.ndarray]) -> Iterator[list[Piece]]:
        if not self.workers:
            yield from map(self.build, batches)
            return
        with ThreadPoolExecutor(self.workers) as pool:
            ahead: deque[Future[list[Piece]]] = deque()
            for rows in batches:
                ahead.append(pool.submit(self.build, rows))
                if len(ahead) > self.workers:
                    yield (pieces := ahead.popleft().result())
                    self._requests = list(pieces[-1][1].computed)
            yield from (future.result() for future in ahead)

    def build(self, rows: np.ndarray) -> list[Piece]:
        pieces = []
        for part in self._split(rows):
            batch = self.model.prepare(self.store.batch(part))
            for request in self._requests:
                batch.structure(*request)
            pieces.append((part, batch))
        return pieces

    def _split(self, rows: np.ndarray) -> Iterator[np.ndarray]:
        for part in np.array_split(rows, min(self.pieces, len(rows))):
            pairs, start = (self.store.sizes[part] ** 2).cumsum(), 0
            while start < len(part):
                budget = (pairs[start - 1] if start else 0) + (self.max_pairs or np.inf)
                end = max(int(np.searchsorted(pairs, budget, side="right")), start + 1)
                yield part[start:end]
                start = end


def shuffled_batches(
    rows: np.ndarray, batch_size: int, seed: int, steps: range
) -> Iterator[np.ndarray]:
    """The rows of these steps. Each epoch's order derives from (seed, epoch) alone."""
    per_epoch, order = -(-len(rows) // batch_size), None
    for step in steps:
        epoch, position = divmod(step, per_epoch)
        if order is None or position == 0:
            order = np.random.default_rng([seed, epoch]).permutation(rows)
        yield order[position * batch_size : (position + 1) * batch_size]


def ordered_batches(rows: np.ndarray, batch_size: int) -> Iterator[np.ndarray]:
    return (rows[start : start + batch_size] for start in range(0, len(rows), batch_size))
