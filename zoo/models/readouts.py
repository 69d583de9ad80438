"""Readouts: from an encoder's state to one vector a graph.

`needs` names what the encoder must have, and `width` the vector's width if not the model's.
"""

import torch
from pydantic import PositiveInt
from torch import Tensor, nn

from zoo.graph import Batch
from zoo.kernels import add_up
from zoo.models.model import State
from zoo.registry import register


@register("readout", "token")
class Token(nn.Module):
    """The encoder's own graph vector: Graphormer's virtual node."""

    needs = "has_graph_vector"

    def forward(self, state: State, batch: Batch) -> Tensor | None:
        return state.graphs


@register("readout", "transformed_token")
class TransformedToken(Token):
    """The token through a linear map, GELU and layer norm, as in the published weights."""

    def __init__(self, width: PositiveInt) -> None:
        super().__init__()
        self.transform = nn.Sequential(nn.Linear(width, width), nn.GELU(), nn.LayerNorm(width))

    def forward(self, state: State, batch: Batch) -> Tensor:
        return self.transform(state.graphs)


@register("readout", "sum")
class Sum(nn.Module):
    """The sum of the nodes."""

    def forward(self, state: State, batch: Batch) -> Tensor:
        return add_up(state.nodes, batch.graph_of_node, batch.graphs)


@register("readout", "mean")
class Mean(Sum):
    """The mean of the nodes."""

    def forward(self, state: State, batch: Batch) -> Tensor:
        return super().forward(state, batch) / batch.sizes[:, None]


@register("readout", "pooled")
class Pooled(Sum):
    """The nodes' mean, scaled sum and maximum, side by side."""

    TYPICAL_SIZE = 25

    def __init__(self, width: PositiveInt) -> None:
        super().__init__()
        self.width = 3 * width

    def forward(self, state: State, batch: Batch) -> Tensor:
        summed = super().forward(state, batch)
        owner, nodes = (
            batch.graph_of_node[:, None].expand_as(state.nodes),
            state.nodes.to(summed.dtype),
        )
        most = torch.zeros_like(summed).scatter_reduce(0, owner, nodes, "amax", include_self=False)
        return torch.cat([summed / batch.sizes[:, None], summed / self.TYPICAL_SIZE, most], 1)


@register("readout", "layer_sums")
class LayerSums(nn.Module):
    """The sum of the nodes at every depth, side by side, as in the GIN paper."""

    needs = "keeps_layers"

    def __init__(self, width: PositiveInt, layers: PositiveInt) -> None:
        super().__init__()
        self.width = (layers + 1) * width

    def forward(self, state: State, batch: Batch) -> Tensor:
        return torch.cat([add_up(x, batch.graph_of_node, batch.graphs) for x in state.layers], 1)
