"""Graphormer's transformer, on packed rows: each graph's token, then its nodes, and no padding."""

from functools import reduce
from operator import add
from typing import NamedTuple

import numpy as np
import torch
from pydantic import PositiveInt
from torch import Tensor, nn

from zoo.errors import ZooError
from zoo.graph import Batch, Features
from zoo.kernels import (
    DropoutLayer,
    Linear,
    Segments,
    add_norm,
    add_up,
    attention,
    attention_weights,
    relu_messages,
    take,
    weighted_values,
)
from zoo.kernels.launch import compute_dtype
from zoo.models.encoders.token_layout import edge_pairs, row_links, token_layout
from zoo.models.layers import EdgeEmbedding, Rate, channels_per_head, table
from zoo.models.model import State
from zoo.registry import register


class Scope(NamedTuple):
    """What one layer attends over."""

    segments: Segments
    bias: Tensor  # [pairs, heads]
    queries: Tensor | None = None  # the rows to compute, if not all


@register("encoder", "transformer")
class Transformer(nn.Module):
    """Attention over all pairs of a graph's nodes and a virtual node, the token."""

    takes_bias = True
    has_graph_vector = True

    def __init__(
        self,
        features: Features,
        graph_vector_only: bool,
        width: PositiveInt,
        layers: PositiveInt,
        heads: PositiveInt,
        ffn_width: PositiveInt | None = None,
        dropout: Rate = 0.1,
        attention_dropout: Rate = 0.1,
        embedding_dropout: Rate = 0.0,
        edge_values: bool = False,
        local_messages: bool = False,
        gated_messages: bool = False,
        attention_every: PositiveInt = 1,
        post_norm: bool = False,
        embedding_norm: bool = False,
        final_norm: bool = True,
    ) -> None:
        super().__init__()
        channels_per_head(width, heads)
        if (gated_messages or attention_every > 1) and not local_messages:
            raise ZooError("gated_messages and attention_every need local_messages=true.")
        self.graph_vector_only = graph_vector_only
        self.token, self.token_bias = table(1, width), table(1, heads)
        self.embedding_norm = nn.LayerNorm(width) if embedding_norm else nn.Identity()
        self.embedding_dropout = DropoutLayer(embedding_dropout)
        self.input_norm = nn.Identity() if post_norm else nn.LayerNorm(width)
        self.final_norm = final_norm
        self.layers = nn.ModuleList(
            Layer(
                None
                if layers_above % attention_every
                else Attention(width, attention_dropout, features if edge_values else None),
                LocalMessages(features, width, gated_messages) if local_messages else None,
                *(width, ffn_width or width, dropout, post_norm),
            )
            for layers_above in reversed(range(layers))
        )
        for module in self.modules():
            if isinstance(module, nn.Linear):
                nn.init.normal_(module.weight, std=0.02 / layers**0.5)
                nn.init.zeros_(module.bias)

    def forward(self, nodes: Tensor, batch: Batch, bias: Tensor | None) -> State:
        layout = batch.structure(token_layout)
        x = take(torch.cat([self.token, nodes]), layout.row_source)
        x = self.embedding_dropout(self.embedding_norm(x))
        every_row = self._scope(batch, bias)
        normed = self.input_norm(x)
        for layer in self.layers[:-1]:
            x, normed = layer(x, normed, batch, every_row, compute_dtype(x))
        scope = self._tokens_scope(batch) if self.graph_vector_only else every_row
        x, normed = self.layers[-1](x, normed, batch, scope, x.dtype)
        out = normed if self.final_norm else x
        if self.graph_vector_only:
            return State(out[:0], out)
        return State(take(out, layout.node_rows), take(out, layout.token_rows))

    def _scope(self, batch: Batch, bias: Tensor | None) -> Scope:
        rows = batch.arrays.sizes + 1
        segments = Segments(rows, rows, batch.put)
        if bias is None:
            bias = self.token_bias.new_zeros(batch.pairs, self.token_bias.shape[1])
        pair_source = batch.structure(token_layout).pair_source
        return Scope(segments, take(torch.cat([self.token_bias, bias]), pair_source))

    def _tokens_scope(self, batch: Batch) -> Scope:
        """If only the tokens are read, the last layer need not compute the other rows."""
        rows = batch.arrays.sizes + 1
        segments = Segments(np.ones_like(rows), rows, batch.put)
        bias = self.token_bias.expand(segments.pairs, -1).contiguous()
        return Scope(segments, bias, batch.structure(token_layout).token_rows)


class Layer(nn.Module):
    """x += Drop(Attention(LN(x))); x += Drop(FFN(LN(x))).

    Each norm is fused with the sum before it, so a layer takes x with LN(x) and returns both.
    The last layer's `output_norm` is the model's final norm. With `post_norm`, x becomes LN(x).
    """

    def __init__(
        self,
        attention: nn.Module | None,
        local: nn.Module | None,
        width: int,
        ffn_width: int,
        dropout: float,
        post_norm: bool,
    ) -> None:
        super().__init__()
        self.attention, self.local = attention, local
        self.ffn_norm = AddNorm(width, dropout, post_norm)
        self.ffn = nn.Sequential(Linear(width, ffn_width), nn.GELU(), Linear(ffn_width, width))
        self.output_norm = AddNorm(width, dropout, post_norm)

    def forward(
        self, x: Tensor, normed: Tensor, batch: Batch, scope: Scope, dtype: torch.dtype
    ) -> tuple[Tensor, Tensor]:
        updates = [self.attention(normed, batch, scope)] if self.attention else []
        if scope.queries is not None:
            x = take(x, scope.queries)
        elif self.local:
            updates.append(self.local(normed, batch))
        x, normed = self.ffn_norm(x, reduce(add, updates), compute_dtype(x))
        return self.output_norm(x, self.ffn(normed), dtype)


class AddNorm(nn.Module):
    def __init__(self, width: int, dropout: float, post_norm: bool) -> None:
        super().__init__()
        self.weight, self.bias = nn.Parameter(torch.ones(width)), nn.Parameter(torch.zeros(width))
        self.dropout, self.post_norm = dropout, post_norm

    def forward(self, x: Tensor, update: Tensor, dtype: torch.dtype) -> tuple[Tensor, Tensor]:
        dropout, dtype = self.dropout * self.training, x.dtype if self.post_norm else dtype
        x, normed = add_norm(x, update, self.weight, self.bias, dropout, dtype)
        return normed if self.post_norm else x, normed


class LocalMessages(nn.Module):
    """A branch beside attention: Linear(Σ ReLU(Linear(x_j) + e_ji)) over bonded neighbours.

    If `gated`, the node that receives the sum first multiplies it by 1 + Linear(x_i).
    """

    def __init__(self, features: Features, width: int, gated: bool) -> None:
        super().__init__()
        self.message, self.output = Linear(width, width), Linear(width, width)
        self.edges = EdgeEmbedding(features.edges, width, std=0.1)
        self.gate = Linear(width, width) if gated else None

    def forward(self, x: Tensor, batch: Batch) -> Tensor:
        edges, links = self.edges.by_type(batch)[0], batch.structure(row_links)
        summed = relu_messages(self.message(x), edges.new_zeros(1), edges, links)
        return self.output(summed.addcmul(summed, self.gate(x)) if self.gate else summed)


class Attention(nn.Module):
    """With `features`, a neighbour's value includes the edge to it: Table 5's edges via Aggr."""

    def __init__(self, width: int, dropout: float, features: Features | None) -> None:
        super().__init__()
        self.query, self.key_value = Linear(width, width), Linear(width, 2 * width)
        self.output = Linear(width, width)
        self.edges = EdgeEmbedding(features.edges, width, std=0.02) if features else None
        self.dropout = dropout

    def forward(self, x: Tensor, batch: Batch, scope: Scope) -> Tensor:
        queries = self.query(x if scope.queries is None else take(x, scope.queries))
        keys_values, dropout = self.key_value(x), self.dropout * self.training
        if self.edges is None or scope.queries is not None:  # a token has no edges
            return self.output(attention(queries, keys_values, scope.bias, scope.segments, dropout))
        keys, values = keys_values.chunk(2, dim=1)
        weights = attention_weights(queries, keys, scope.bias, scope.segments, dropout)
        pairs, rows = batch.structure(edge_pairs)
        edges = self.edges.by_edge(batch).unflatten(1, (-1, weights.shape[1]))
        from_edges = add_up((edges * take(weights, pairs)[:, None]).flatten(1), rows, len(x))
        return self.output(weighted_values(weights, values, scope.segments) + from_edges)
