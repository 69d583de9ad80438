"""Attention biases: from a batch to [pairs, heads], computed once for all layers."""

from typing import Annotated

import torch
from pydantic import Field, NonNegativeInt, PositiveInt
from torch import Tensor, nn

from zoo.graph import Batch, Features
from zoo.graph.paths import shortest_paths
from zoo.graph.rings import rings
from zoo.graph.structure import distances
from zoo.kernels import gather_add, take
from zoo.models.layers import EdgeEmbedding, table
from zoo.registry import register


@register("bias", "spatial")
class Spatial(nn.Module):
    """A learned value for each distance, and one of its own (row 0) for unreachable pairs."""

    def __init__(self, heads: PositiveInt, distance_rows: Annotated[int, Field(ge=2)] = 512):
        super().__init__()
        self.weight = table(distance_rows, heads)

    def forward(self, batch: Batch) -> Tensor:
        rows = batch.structure(distances) + 1
        return take(self.weight, rows.clamp_(max=len(self.weight) - 1))


@register("bias", "shared_ring")
class SharedRing(nn.Module):
    """A learned value for the size of the smallest ring that holds both nodes (row 0 for none)."""

    def __init__(self, heads: PositiveInt, ring_rows: PositiveInt = 16) -> None:
        super().__init__()
        self.weight = table(ring_rows, heads)

    def forward(self, batch: Batch) -> Tensor:
        return take(self.weight, batch.structure(rings).of_pair.clamp(max=len(self.weight) - 1))


@register("bias", "path_edges")
class PathEdges(nn.Module):
    """The mean, over a shortest path's first edges, of their features times their hops' matrices."""

    def __init__(
        self,
        features: Features,
        heads: PositiveInt,
        hops: PositiveInt = 5,
        edge_rows: NonNegativeInt = 0,
        hop_rows: NonNegativeInt = 0,
    ) -> None:
        super().__init__()
        self.hops = hops
        self.edges = EdgeEmbedding(features.edges, heads, edge_rows, std=0.02)
        self.hop_matrices = nn.Parameter(0.02 * torch.randn(max(hops, hop_rows), heads, heads))

    def forward(self, batch: Batch) -> Tensor:
        paths = batch.structure(shortest_paths, self.hops)
        edges = self.edges.by_type(batch)[0] / len(self.edges.offsets)  # the columns' mean
        steps = (edges @ self.hop_matrices[: self.hops]).flatten(0, 1)  # [hops * types, heads]
        sums = gather_add(steps, paths.steps, paths.pattern_of_step, len(paths.lengths))
        return take(sums / paths.lengths.clamp(min=1)[:, None], paths.pattern_of_pair)
