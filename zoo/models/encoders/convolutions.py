"""Convolutions: from [nodes, width] to [nodes, width]. Below, j runs over i's neighbours."""

from typing import Literal

import numpy as np
import torch
from pydantic import NonNegativeInt, PositiveFloat, PositiveInt
from torch import Tensor, nn
from torch.nn.functional import leaky_relu, normalize

from zoo.graph import Arrays, Batch, Features
from zoo.graph.structure import edge_types, incoming
from zoo.kernels import BatchNorm, Linear, Links, relu_messages, take
from zoo.models.encoders.messages import (
    Reduction,
    aggregate,
    edge_softmax,
    sum_neighbours,
    sum_relu_messages,
)
from zoo.models.encoders.stack import convolution
from zoo.models.layers import EdgeEmbedding, channels_per_head, mlp, table


@convolution("gin")
class GIN(nn.Module):
    """MLP((1 + ε) h_i + Σ ReLU(h_j + e_ji)), as in OGB; without `use_edges`, Σ h_j."""

    def __init__(self, features: Features, width: int, expansion: int, use_edges: bool = True):
        super().__init__()
        self.edges = EdgeEmbedding(features.edges, width) if use_edges else None
        self.epsilon = nn.Parameter(torch.zeros(1))
        self.mlp = mlp(width, expansion * width, width)

    def forward(self, x: Tensor, batch: Batch) -> Tensor:
        if self.edges:
            return self.mlp(sum_relu_messages(x, 1 + self.epsilon, self.edges, batch))
        return self.mlp((1 + self.epsilon) * x + sum_neighbours(x, batch))


@convolution("gcn")
class GCN(nn.Module):
    """OGB's form: Σ ReLU(z_j + e_ji) / √(n_i n_j) + ReLU(z_i + r) / n_i, with n = degree + 1."""

    def __init__(self, features: Features, width: int) -> None:
        super().__init__()
        self.linear, self.root = Linear(width, width), table(1, width, std=1)
        self.edges = EdgeEmbedding(features.edges, width)

    def forward(self, x: Tensor, batch: Batch) -> Tensor:
        edges = torch.cat([self.edges.by_type(batch)[0], self.root])
        return relu_messages(
            self.linear(x), edges.new_zeros(1), edges, batch.structure(_with_loops)
        )


def _with_loops(arrays: Arrays) -> Links:
    """GCN's links. Its own term is a loop, of a type of its own."""
    types, nodes = arrays.derive(edge_types), np.arange(arrays.nodes)
    source, target = np.append(arrays.src, nodes), np.append(arrays.dst, nodes)
    scale = (arrays.derive(incoming)[:, 0] + 1) ** -0.5
    of_link = np.append(types.of_edge, np.full(arrays.nodes, len(types.rows)))
    return Links(source, target, of_link, scale[source] * scale[target])


@convolution("kipf_gcn")
class KipfGCN(nn.Module):
    """Linear(Σ h_j / √(d_i d_j)), with no edge features and no self-loops."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.linear = Linear(width, width)
        nn.init.xavier_uniform_(self.linear.weight)
        nn.init.zeros_(self.linear.bias)

    def forward(self, x: Tensor, batch: Batch) -> Tensor:
        scale = batch.structure(incoming).clamp(min=1).rsqrt()
        return self.linear(sum_neighbours(x * scale, batch) * scale)


@convolution("sage")
class GraphSAGE(nn.Module):
    """ReLU(unit(Linear(h_i ‖ max ReLU(Linear h_j))))."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.pool, self.combine = Linear(width, width), Linear(2 * width, width)

    def forward(self, x: Tensor, batch: Batch) -> Tensor:
        pooled = aggregate(take(self.pool(x).relu(), batch.src), batch, "max")
        return normalize(self.combine(torch.cat([x, pooled], 1))).relu()


@convolution("gat")
class GAT(nn.Module):
    """Σ softmax_j(LeakyReLU(a·z_j + b·z_i)) z_j for each head; the last layer has one head."""

    def __init__(self, width: int, last: bool, heads: PositiveInt = 8) -> None:
        super().__init__()
        heads = 1 if last else heads
        self.linear = Linear(width, width, bias=False)
        self.source, self.target = (
            nn.Parameter(torch.empty(1, heads, channels_per_head(width, heads))) for _ in range(2)
        )
        for weight in self.parameters():
            nn.init.xavier_normal_(weight, gain=2**0.5)

    def forward(self, x: Tensor, batch: Batch) -> Tensor:
        z = self.linear(x)
        by_head = z.unflatten(1, self.source.shape[1:])  # [nodes, heads, channels]
        source, target = (by_head * self.source).sum(2), (by_head * self.target).sum(2)
        scores = leaky_relu(take(source, batch.src) + take(target, batch.dst), 0.2)
        values = take(z, batch.src).unflatten(1, self.source.shape[1:])
        return aggregate(values * edge_softmax(scores, batch)[..., None], batch).flatten(1)


Scaler = Literal["identity", "amplification", "attenuation"]


class ScaledAggregation(nn.Module):
    """PNA's aggregators times its scalers, from [edges, ..., c] to [nodes, ..., count * c]."""

    def __init__(
        self,
        aggregators: tuple[Reduction, ...] = ("mean", "max", "min", "std"),
        scalers: tuple[Scaler, ...] = ("identity", "amplification", "attenuation"),
        mean_log_degree: float = 1.0,
    ) -> None:
        super().__init__()
        self.aggregators, self.scalers, self.mean_log_degree = aggregators, scalers, mean_log_degree
        self.count = len(aggregators) * len(scalers)

    def forward(self, messages: Tensor, batch: Batch) -> Tensor:
        x = torch.cat([aggregate(messages, batch, how) for how in self.aggregators], -1)
        ratio = batch.structure(incoming).clamp(min=1).log1p() / self.mean_log_degree
        ratio = ratio.view(-1, *[1] * (x.dim() - 1))
        powers = {"identity": 0, "amplification": 1, "attenuation": -1}
        return torch.cat([x * ratio ** powers[scaler] for scaler in self.scalers], -1)


@convolution("pna_simple")
class SimplePNA(nn.Module):
    """Linear of the neighbours under four aggregators and three degree scalers."""

    def __init__(self, width: int, mean_log_degree: PositiveFloat = 1.12) -> None:
        super().__init__()
        self.aggregate = ScaledAggregation(mean_log_degree=mean_log_degree)
        self.linear = Linear(self.aggregate.count * width, width)

    def forward(self, x: Tensor, batch: Batch) -> Tensor:
        return self.linear(self.aggregate(take(x, batch.src), batch))


@convolution("pna")
class PNA(nn.Module):
    """Towers of Linear(h_i ‖ scaled aggregates of Linear(h_j ‖ h_i ‖ e_ji)), then mixed."""

    def __init__(
        self,
        features: Features,
        width: int,
        towers: PositiveInt = 5,
        edge_width: NonNegativeInt = 40,
        aggregators: tuple[Reduction, ...] = ("mean", "max", "min", "std"),
        scalers: tuple[Scaler, ...] = ("identity", "amplification", "attenuation"),
        mean_log_degree: PositiveFloat = 1.12,
    ) -> None:
        super().__init__()
        channels = channels_per_head(width, towers)
        self.shape = towers, channels
        self.aggregate = ScaledAggregation(aggregators, scalers, mean_log_degree)
        self.edges = EdgeEmbedding(features.edges, edge_width, std=1)
        self.message = TowerLinear(towers, 2 * channels + edge_width, channels)
        self.combine = TowerLinear(towers, (1 + self.aggregate.count) * channels, channels)
        self.norm, self.mix = BatchNorm(width), Linear(width, width)

    def forward(self, x: Tensor, batch: Batch) -> Tensor:
        ends = [take(x, end).unflatten(1, self.shape) for end in (batch.src, batch.dst)]
        edges = self.edges.by_edge(batch)[:, None].expand(-1, self.shape[0], -1)
        arrived = self.aggregate(self.message(torch.cat([*ends, edges], 2)), batch)
        out = self.combine(torch.cat([x.unflatten(1, self.shape), arrived], 2)).flatten(1)
        out = out * batch.sizes[batch.graph_of_node, None] ** -0.5
        return leaky_relu(self.mix(self.norm(out)))


class TowerLinear(nn.Module):
    """A linear map for each tower, from [rows, towers, inputs] to [rows, towers, outputs]."""

    def __init__(self, towers: int, inputs: int, outputs: int) -> None:
        super().__init__()
        bound = inputs**-0.5
        self.weight = nn.Parameter(torch.empty(towers, inputs, outputs).uniform_(-bound, bound))
        self.bias = nn.Parameter(torch.zeros(towers, outputs))

    def forward(self, x: Tensor) -> Tensor:
        return torch.einsum("rti,tio->rto", x, self.weight) + self.bias
