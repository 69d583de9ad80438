"""DeeperGCN (Li et al. 2020)."""

import torch
from pydantic import NonNegativeInt, PositiveInt
from torch import Tensor, nn

from zoo.graph import Batch, Features
from zoo.kernels import take
from zoo.models.encoders.messages import aggregate, edge_softmax
from zoo.models.encoders.stack import VirtualNode, finish
from zoo.models.layers import EdgeEmbedding, Rate, mlp
from zoo.models.model import State
from zoo.registry import register


@register("encoder", "deepergcn")
class DeeperGCN(nn.Module):
    """Softmax aggregation in pre-activation residual layers. `expansion=0` is a linear update."""

    def __init__(
        self,
        features: Features,
        width: PositiveInt,
        layers: PositiveInt,
        dropout: Rate = 0.0,
        virtual_node: bool = False,
        expansion: NonNegativeInt = 2,
        temperature: float = 0.1,
        learn_temperature: bool = False,
    ) -> None:
        super().__init__()
        self.convolutions = nn.ModuleList(
            SoftmaxConvolution(features, width, expansion, temperature, learn_temperature)
            for _ in range(layers)
        )
        self.finishes = nn.ModuleList(
            finish(width, dropout, "relu" if d < layers - 1 else "none") for d in range(layers)
        )
        self.virtual = VirtualNode(width, layers - 1, 1, dropout) if virtual_node else None

    def forward(self, y: Tensor, batch: Batch, bias: None) -> State:
        x: Tensor | float = 0.0
        state = self.virtual.start(batch) if self.virtual else None
        for depth, convolution in enumerate(self.convolutions):
            x = x + convolution(
                self.virtual.broadcast(state, y, batch) if self.virtual else y, batch
            )
            y = self.finishes[depth](x)
            if self.virtual:
                state = self.virtual.update(depth, state, y, batch)
        return State(y)


class SoftmaxConvolution(nn.Module):
    """MLP(h_i + Σ softmax_j(t m_ji) m_ji), channel by channel, with m_ji = ReLU(h_j + e_ji)."""

    def __init__(self, features: Features, width: int, expansion: int, t: float, learn: bool):
        super().__init__()
        self.edges = EdgeEmbedding(features.edges, width)
        self.temperature = nn.Parameter(torch.tensor([t])) if learn else t
        self.mlp = mlp(width, expansion * width, width) if expansion else mlp(width, width)

    def forward(self, x: Tensor, batch: Batch) -> Tensor:
        messages = (take(x, batch.src) + self.edges.by_edge(batch)).relu() + 1e-7
        learned = isinstance(self.temperature, Tensor)  # a fixed one passes no gradient
        scores = self.temperature * (messages if learned else messages.detach())
        return self.mlp(x + aggregate(messages * edge_softmax(scores, batch), batch))
