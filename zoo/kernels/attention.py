"""Biased multi-head attention within each graph of a packed batch.

Heads are the fastest axis: channel c of head h is column c * heads + h.

    queries      [queries, width]
    keys_values  [keys, 2 * width], keys first
    bias         [pairs, heads], float32
"""

import os

import torch
from torch import Tensor
from torch.nn.functional import pad

from zoo.kernels.attention_cpu import CpuAttention
from zoo.kernels.dropout import Dropout
from zoo.kernels.launch import runs_compiled
from zoo.kernels.segments import Segments


def attention(
    queries: Tensor, keys_values: Tensor, bias: Tensor, segments: Segments, dropout: float = 0.0
) -> Tensor:
    """dropout(softmax(q·k / √channels + bias)) · v, as [queries, width]."""
    width = queries.shape[1]
    expected = (segments.queries, (segments.keys, 2 * width), segments.pairs, 0)
    if (len(queries), keys_values.shape, len(bias), width % bias.shape[1]) != expected:
        raise ValueError("attention's inputs do not match its segments")
    if runs_compiled(queries, keys_values, bias):
        return CpuAttention.apply(queries, keys_values, bias, segments, Dropout.draw(dropout))
    # Not yet the default: benchmarks/gpu.py has to pass on a real GPU first.
    if queries.is_cuda and os.environ.get("ZOO_TRITON") == "1":
        from zoo.kernels.attention_triton import TritonAttention

        return TritonAttention.apply(queries, keys_values, bias, segments, Dropout.draw(dropout))
    return plain_attention(queries, keys_values, bias, segments, dropout)


def plain_attention(
    queries: Tensor, keys_values: Tensor, bias: Tensor, segments: Segments, dropout: float = 0.0
) -> Tensor:
    keys, values = keys_values.chunk(2, dim=1)
    weights = attention_weights(queries, keys, bias, segments, dropout)
    return weighted_values(weights, values, segments)


def attention_weights(
    queries: Tensor, keys: Tensor, bias: Tensor, segments: Segments, dropout: float = 0.0
) -> Tensor:
    """The attention probabilities after dropout, as [pairs, heads]."""
    heads = bias.shape[1]
    queries, keys = _by_head(queries, heads), _by_head(keys, heads)
    # Finite, so that a padded query's softmax holds no NaN.
    padded_bias = pad(bias, (0, 0, 0, 1), value=torch.finfo(bias.dtype).min / 2)
    weights = torch.zeros_like(padded_bias)
    for bucket in segments.buckets:
        q, k = _rows(queries, bucket.queries), _rows(keys, bucket.keys)
        scores = torch.einsum("gqch,gkch->gqkh", q, k) * q.shape[2] ** -0.5
        scores = scores + _rows(padded_bias, bucket.pairs)
        weights = weights.index_add(0, bucket.pairs.flatten(), scores.softmax(2).flatten(0, 2))
    return Dropout.draw(dropout).apply(weights[:-1])


def weighted_values(weights: Tensor, values: Tensor, segments: Segments) -> Tensor:
    """Each query's sum of its graph's values, weighted per head."""
    padded_weights = pad(weights.to(values.dtype), (0, 0, 0, 1))
    out = values.new_zeros(segments.queries + 1, values.shape[1])
    values = _by_head(values, weights.shape[1])
    for bucket in segments.buckets:
        w, v = _rows(padded_weights, bucket.pairs), _rows(values, bucket.keys)
        mixed = torch.einsum("gqkh,gkch->gqch", w, v).reshape(-1, out.shape[1])
        out = out.index_add(0, bucket.queries.flatten(), mixed.to(out.dtype))
    return out[:-1]


def _by_head(x: Tensor, heads: int) -> Tensor:
    return pad(x, (0, 0, 0, 1)).unflatten(1, (-1, heads))


def _rows(x: Tensor, index: Tensor) -> Tensor:
    return x.index_select(0, index.flatten()).unflatten(0, index.shape)
