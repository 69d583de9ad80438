"""GINE+ (Brossard et al. 2020), which the paper's tables call GINE."""

import torch
from pydantic import PositiveInt
from torch import Tensor, nn

from zoo.graph import Batch, Features
from zoo.graph.structure import pairs_at
from zoo.kernels import gather_add
from zoo.models.encoders.messages import sum_relu_messages
from zoo.models.encoders.stack import VirtualNode, finish
from zoo.models.layers import EdgeEmbedding, Rate, mlp
from zoo.models.model import State
from zoo.registry import register


@register("encoder", "gine")
class GINE(nn.Module):
    """GIN with a virtual node, in which nodes k hops away send their state from k layers back."""

    def __init__(
        self,
        features: Features,
        width: PositiveInt,
        layers: PositiveInt,
        radius: PositiveInt = 3,
        dropout: Rate = 0.0,
    ) -> None:
        super().__init__()
        depths = range(1, layers + 1)
        self.convolutions = nn.ModuleList(MultiHop(features, width, min(d, radius)) for d in depths)
        self.finishes = nn.ModuleList(
            finish(width, dropout, "relu" if d < layers else "none") for d in depths
        )
        self.virtual = VirtualNode(width, layers - 1, expansion=2, dropout=dropout)

    def forward(self, x: Tensor, batch: Batch, bias: None) -> State:
        state, history = self.virtual.start(batch), []
        for depth, convolution in enumerate(self.convolutions):
            history.append(self.virtual.broadcast(state, x, batch))
            x = self.finishes[depth](convolution(history, batch))
            state = self.virtual.update(depth, state, x, batch)
        return State(x)


class MultiHop(nn.Module):
    def __init__(self, features: Features, width: int, radius: int) -> None:
        super().__init__()
        self.edges = EdgeEmbedding(features.edges, width)
        self.epsilon = nn.Parameter(torch.zeros(radius + 1, width))
        self.mlp = mlp(width, 2 * width, width)

    def forward(self, history: list[Tensor], batch: Batch) -> Tensor:
        x, scales = history[-1], 1 + self.epsilon
        summed = scales[0] * x + scales[1] * sum_relu_messages(x, x.new_zeros(1), self.edges, batch)
        for hops in range(2, len(scales)):
            source, target = batch.structure(pairs_at, hops)
            far = gather_add(history[-hops].relu(), source, target, batch.nodes)
            summed = summed + scales[hops] * far
        return self.mlp(summed)
