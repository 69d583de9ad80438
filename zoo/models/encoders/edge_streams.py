"""Encoders that update the edges as well as the nodes: GT and GatedGCN."""

from collections.abc import Iterable

from pydantic import PositiveFloat, PositiveInt
from torch import Tensor, nn

from zoo.graph import Batch, Features
from zoo.kernels import BatchNorm, DropoutLayer, Linear, neighbour_attention, take
from zoo.kernels.launch import compute_dtype
from zoo.models.encoders.messages import aggregate
from zoo.models.encoders.stack import finish
from zoo.models.layers import EdgeEmbedding, Rate, channels_per_head, mlp
from zoo.models.model import State
from zoo.registry import register


class EdgeStream(nn.Module):
    """Layers from (nodes, edges) to (nodes, edges).

    Nothing reads the last layer's edges, so they are not computed. Their weights are kept,
    since the published parameter counts include them.
    """

    def __init__(self, edges: EdgeEmbedding, layers: Iterable[nn.Module]) -> None:
        super().__init__()
        self.edges, self.layers = edges, nn.ModuleList(layers)

    def forward(self, x: Tensor, batch: Batch, bias: None) -> State:
        x, edges = x.to(compute_dtype(x)), self.edges.by_edge(batch).to(compute_dtype(x))
        for layer in self.layers:
            x, edges = layer(x, edges, batch, last=layer is self.layers[-1])
        return State(x)


@register("encoder", "gt")
def graph_transformer(
    features: Features,
    width: PositiveInt,
    layers: PositiveInt,
    heads: PositiveInt = 8,
    dropout: Rate = 0.0,
    table_std: PositiveFloat | None = None,
) -> EdgeStream:
    """The Graph Transformer of Dwivedi and Bresson: attention over bonded neighbours only."""
    edges = EdgeEmbedding(features.edges, width, std=table_std)
    return EdgeStream(edges, (GTLayer(width, heads, dropout) for _ in range(layers)))


@register("encoder", "gatedgcn")
def gated_gcn(
    features: Features,
    width: PositiveInt,
    layers: PositiveInt,
    dropout: Rate = 0.0,
    table_std: PositiveFloat | None = None,
) -> EdgeStream:
    """GatedGCN of Bresson and Laurent: each edge gates its message, channel by channel."""
    edges = EdgeEmbedding(features.edges, width, std=table_std)
    return EdgeStream(edges, (GatedLayer(width, dropout) for _ in range(layers)))


class GTLayer(nn.Module):
    def __init__(self, width: int, heads: int, dropout: float) -> None:
        super().__init__()
        channels_per_head(width, heads)
        self.heads = heads
        self.query_key_value = Linear(width, 3 * width, bias=False)
        self.edge = Linear(width, width, bias=False)
        self.node_update, self.edge_update = GTUpdate(width, dropout), GTUpdate(width, dropout)

    def forward(self, x: Tensor, edges: Tensor, batch: Batch, last: bool) -> tuple[Tensor, Tensor]:
        inputs = self.query_key_value(x), self.edge(edges)
        mixed, scores = neighbour_attention(*inputs, batch.src, batch.dst, self.heads)
        x = self.node_update(x, mixed)
        return x, edges if last else self.edge_update(edges, scores)


class GTUpdate(nn.Module):
    def __init__(self, width: int, dropout: float) -> None:
        super().__init__()
        self.dropout, self.output = DropoutLayer(dropout), Linear(width, width)
        self.ffn = mlp(width, 2 * width, width, norm=False).insert(2, DropoutLayer(dropout))
        self.attention_norm, self.ffn_norm = BatchNorm(width), BatchNorm(width)

    def forward(self, x: Tensor, message: Tensor) -> Tensor:
        x = self.attention_norm(x + self.output(self.dropout(message)))
        return self.ffn_norm(x + self.ffn(x))


class GatedLayer(nn.Module):
    def __init__(self, width: int, dropout: float) -> None:
        super().__init__()
        self.own, self.value, self.edge, self.source, self.target = (
            Linear(width, width) for _ in range(5)
        )
        self.node_update, self.edge_update = (finish(width, dropout, "relu") for _ in range(2))

    def forward(self, x: Tensor, edges: Tensor, batch: Batch, last: bool) -> tuple[Tensor, Tensor]:
        ends = take(self.source(x), batch.src) + take(self.target(x), batch.dst)
        scores = self.edge(edges) + ends
        gates = scores.sigmoid()
        gated = aggregate(gates * take(self.value(x), batch.src), batch)
        x = x + self.node_update(self.own(x) + gated / (aggregate(gates, batch) + 1e-6))
        return x, edges if last else edges + self.edge_update(scores)
