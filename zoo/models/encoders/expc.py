"""ExpandingConv (Yang et al. 2020), in the form that joined Graphormer in the KDD Cup ensemble."""

import torch
from pydantic import PositiveInt
from torch import Tensor, nn

from zoo.graph import Batch, Features
from zoo.kernels import BatchNorm, Linear, add_up, take
from zoo.models.encoders.messages import aggregate
from zoo.models.layers import EdgeEmbedding, mlp
from zoo.models.model import State
from zoo.registry import register


@register("encoder", "expc")
class ExpC(nn.Module):
    """Expanding convolutions. The graph vector is the sum of the virtual node's states."""

    has_graph_vector = True

    def __init__(self, features: Features, width: PositiveInt, layers: PositiveInt) -> None:
        super().__init__()
        self.initial = nn.Parameter(torch.zeros(1, width))
        self.convolutions = nn.ModuleList(Expanding(features, width) for _ in range(layers))
        self.senders, self.receivers = (
            nn.ModuleList(mlp(2 * width, outputs, activate_last=True) for _ in range(layers))
            for outputs in (2 * width, width)
        )

    def forward(self, x: Tensor, batch: Batch, bias: None) -> State:
        states = [self.initial.expand(batch.graphs, -1)]
        for convolution, send, receive in zip(
            self.convolutions, self.senders, self.receivers, strict=True
        ):
            virtual = take(states[-1], batch.graph_of_node)
            x = convolution(x + virtual, batch)
            sent = send(torch.cat([virtual, x], 1))
            states.append(receive(add_up(sent, batch.graph_of_node, batch.graphs)))
        return State(x, torch.stack(states[1:]).sum(0))


class Expanding(nn.Module):
    """MLP(f(h_i) + Σ p(e_ji) f(h_j)), where f and p double the width."""

    def __init__(self, features: Features, width: int) -> None:
        super().__init__()
        self.edges = EdgeEmbedding(features.edges, width)
        self.expand_node, self.expand_edge = (
            nn.Sequential(Linear(width, 2 * width), nn.GELU()) for _ in range(2)
        )
        self.update = nn.Sequential(
            BatchNorm(2 * width),
            mlp(2 * width, 2 * width, width, norm=False, activate_last=True),
            BatchNorm(width),
        )

    def forward(self, x: Tensor, batch: Batch) -> Tensor:
        expanded, (edges, types) = self.expand_node(x), self.edges.by_type(batch)
        messages = take(self.expand_edge(edges), types) * take(expanded, batch.src)
        return self.update(expanded + aggregate(messages, batch))
