"""Packed attention in numba, with one head in each vector lane.

A task is one graph and LANES heads. It copies its rows to float32 scratch, where every
product of attention is a small matrix product whose scalars are vectors. The backward pass
recomputes the probabilities, so nothing of size n² is kept between the passes.
"""

from typing import Any

import numpy as np
import torch
from numba import prange
from numpy import ndarray
from torch import Tensor

from zoo.kernels.dropout import Dropout, dropout_factor
from zoo.kernels.launch import kernel, routine
from zoo.kernels.segments import Segments
from zoo.kernels.simd import LANES, exp, fma, get, helper, load, maximum, put, scratch, splat, store

TILE = 32  # queries at a time, so that the scores stay in cache


class CpuAttention(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, q: Tensor, kv: Tensor, bias: Tensor, segments: Segments, dropout: Dropout
    ) -> Tensor:
        ctx.save_for_backward(q, kv, bias)
        ctx.settings = segments.starts, q.shape[1] // bias.shape[1], dropout
        out = q.new_empty(q.shape)
        _forward(*_head_columns(bias, q, kv, out), bias, *ctx.settings)
        return out

    @staticmethod
    def backward(ctx: Any, d_out: Tensor) -> Any:
        q, kv, bias = ctx.saved_tensors
        d_q, d_kv, d_bias = (x.new_empty(x.shape) for x in (q, kv, bias))
        _backward(*_head_columns(bias, q, kv, d_out, d_q, d_kv), bias, d_bias, *ctx.settings)
        return d_q, d_kv, d_bias, None, None


def _head_columns(bias: Tensor, *tensors: Tensor) -> list[Tensor]:
    return [x.reshape(-1, bias.shape[1]) for x in tensors]  # [rows * channels, heads]


@kernel
def _forward(
    parts: int, q: ndarray, kv: ndarray, out: ndarray, bias: ndarray,
    starts: ndarray, channels: int, dropout: Dropout,
) -> None:  # fmt: skip
    for part in prange(parts):
        _forward_tasks(np.int64(part), parts, q, kv, out, bias, starts, channels, dropout)


@kernel
def _backward(
    parts: int, q: ndarray, kv: ndarray, d_out: ndarray, d_q: ndarray, d_kv: ndarray,
    bias: ndarray, d_bias: ndarray, starts: ndarray, channels: int, dropout: Dropout,
) -> None:  # fmt: skip
    for part in prange(parts):
        _backward_tasks(
            np.int64(part), parts, q, kv, d_out, d_q, d_kv, bias, d_bias, starts, channels, dropout
        )


@routine
def _forward_tasks(
    part: int, parts: int, q: ndarray, kv: ndarray, out: ndarray, bias: ndarray,
    starts: ndarray, channels: int, dropout: Dropout,
) -> None:  # fmt: skip
    heads, scale = bias.shape[1], channels**-0.5
    tasks, most_keys = _tasks(part, parts, starts, heads)
    c = _padded(channels)  # a scratch row's length
    keys, values = scratch(most_keys * c), scratch(most_keys * c)
    tile, weights = scratch(TILE * c), scratch(TILE * most_keys)
    for head, first_query, query_count, first_key, n, first_pair in tasks:
        s = _padded(n)
        _read(keys, kv, first_key * 2, 2, n, channels, head)
        _read(values, kv, first_key * 2 + 1, 2, n, channels, head)
        for done in range(0, query_count, TILE):
            m = min(TILE, query_count - done)
            _read(tile, q, first_query + done, 1, m, channels, head)
            _product(weights, m, n, channels, tile, c, 1, keys, 1, c, False)
            for i in range(m):
                pair = first_pair + (done + i) * n
                norm = _exponentiate(weights, i * s, n, scale, bias, pair, head)
                for j in range(n):
                    keep = dropout_factor(dropout, (pair + j) * heads + head)
                    put(weights, i * s + j, get(weights, i * s + j) * norm * keep)
            _product(tile, m, channels, n, weights, s, 1, values, c, 1, False)
            _write(tile, out, first_query + done, 1, m, channels, head)


@routine
def _backward_tasks(
    part: int, parts: int, q: ndarray, kv: ndarray, d_out: ndarray, d_q: ndarray, d_kv: ndarray,
    bias: ndarray, d_bias: ndarray, starts: ndarray, channels: int, dropout: Dropout,
) -> None:  # fmt: skip
    heads, scale = bias.shape[1], channels**-0.5
    tasks, most_keys = _tasks(part, parts, starts, heads)
    c = _padded(channels)
    keys, values = scratch(most_keys * c), scratch(most_keys * c)
    d_keys, d_values = scratch(most_keys * c), scratch(most_keys * c)
    tile, d_tile = scratch(TILE * c), scratch(TILE * c)
    weights, d_scores = scratch(TILE * most_keys), scratch(TILE * most_keys)
    for head, first_query, query_count, first_key, n, first_pair in tasks:
        s = _padded(n)
        _read(keys, kv, first_key * 2, 2, n, channels, head)
        _read(values, kv, first_key * 2 + 1, 2, n, channels, head)
        for done in range(0, query_count, TILE):
            m = min(TILE, query_count - done)
            _read(tile, q, first_query + done, 1, m, channels, head)
            _read(d_tile, d_out, first_query + done, 1, m, channels, head)
            _product(weights, m, n, channels, tile, c, 1, keys, 1, c, False)
            _product(d_scores, m, n, channels, d_tile, c, 1, values, 1, c, False)
            for i in range(m):
                pair = first_pair + (done + i) * n
                norm = _exponentiate(weights, i * s, n, scale, bias, pair, head)
                mean = splat(0.0)
                for j in range(n):
                    keep = dropout_factor(dropout, (pair + j) * heads + head)
                    mean += get(weights, i * s + j) * keep * get(d_scores, i * s + j)
                mean *= norm
                for j in range(n):
                    keep = dropout_factor(dropout, (pair + j) * heads + head)
                    probability = get(weights, i * s + j) * norm
                    d_score = probability * (get(d_scores, i * s + j) * keep - mean)
                    store(d_bias, pair + j, head, d_score)
                    put(d_scores, i * s + j, d_score * scale)
                    put(weights, i * s + j, probability * keep)
            _product(d_values, n, channels, m, weights, 1, s, d_tile, c, 1, done > 0)
            _product(d_keys, n, channels, m, d_scores, 1, s, tile, c, 1, done > 0)
            _product(d_tile, m, channels, n, d_scores, s, 1, keys, c, 1, False)
            _write(d_tile, d_q, first_query + done, 1, m, channels, head)
        _write(d_keys, d_kv, first_key * 2, 2, n, channels, head)
        _write(d_values, d_kv, first_key * 2 + 1, 2, n, channels, head)


@routine
def _tasks(part: int, parts: int, starts: ndarray, heads: int) -> tuple[list[Any], int]:
    """This thread's tasks, about an equal share of the pairs, and their padded key count."""
    blocks = -(-heads // LANES)
    tasks, most_keys = [], 0
    for g in range(len(starts) - 1):
        query, key, pair = starts[g, 0], starts[g, 1], starts[g, 2]
        queries, keys = starts[g + 1, 0] - query, starts[g + 1, 1] - key
        for block in range(blocks):
            middle = pair * blocks + block * queries * keys + queries * keys // 2
            if middle * parts // (starts[-1, 2] * blocks) == part:
                tasks.append((block * LANES, query, queries, key, keys, pair))
                most_keys = max(most_keys, _padded(keys))
    return tasks, most_keys


@helper
def _padded(count: int) -> int:
    return (count + 3) // 4 * 4


@helper
def _read(
    room: ndarray, x: ndarray, first: int, step: int, rows: int, channels: int, head: int
) -> None:
    for i in range(rows):
        for c in range(channels):
            put(room, i * _padded(channels) + c, load(x, (first + i * step) * channels + c, head))


@helper
def _write(
    room: ndarray, x: ndarray, first: int, step: int, rows: int, channels: int, head: int
) -> None:
    for i in range(rows):
        for c in range(channels):
            store(x, (first + i * step) * channels + c, head, get(room, i * _padded(channels) + c))


@helper
def _exponentiate(
    scores: ndarray, at: int, n: int, scale: float, bias: ndarray, pair: int, head: int
) -> Any:
    """Replace a row of q·k by its softmax's numerators; return one over their sum."""
    peak = splat(-np.inf)
    for j in range(n):
        score = get(scores, at + j) * scale + load(bias, pair + j, head)
        put(scores, at + j, score)
        peak = maximum(score, peak)
    summed = splat(0.0)
    for j in range(n):
        numerator = exp(get(scores, at + j) - peak)
        put(scores, at + j, numerator)
        summed += numerator
    return 1.0 / summed


@routine
def _product(
    out: ndarray, m: int, n: int, depth: int,
    a: ndarray, a_i: int, a_k: int, b: ndarray, b_k: int, b_j: int, add: bool,
) -> None:  # fmt: skip
    """out[i, j] = Σ_k a[i·a_i + k·a_k] · b[k·b_k + j·b_j], in 4 x 4 blocks of registers."""
    row, zero = _padded(n), splat(0.0)
    for i in range(0, m, 4):
        for j in range(0, n, 4):
            r0 = r1 = r2 = r3 = (zero, zero, zero, zero)
            at = i * row + j
            if add:
                r0, r1 = _four(out, at, 1), _four(out, at + row, 1)
                r2, r3 = _four(out, at + 2 * row, 1), _four(out, at + 3 * row, 1)
            for k in range(depth):
                x, y = _four(a, i * a_i + k * a_k, a_i), _four(b, k * b_k + j * b_j, b_j)
                r0, r1 = _add_scaled(r0, x[0], y), _add_scaled(r1, x[1], y)
                r2, r3 = _add_scaled(r2, x[2], y), _add_scaled(r3, x[3], y)
            _put_four(out, at, r0)
            _put_four(out, at + row, r1)
            _put_four(out, at + 2 * row, r2)
            _put_four(out, at + 3 * row, r3)


@helper
def _four(x: ndarray, at: int, step: int) -> Any:
    return get(x, at), get(x, at + step), get(x, at + 2 * step), get(x, at + 3 * step)


@helper
def _add_scaled(r: Any, x: Any, y: Any) -> Any:
    return fma(x, y[0], r[0]), fma(x, y[1], r[1]), fma(x, y[2], r[2]), fma(x, y[3], r[3])


@helper
def _put_four(x: ndarray, at: int, r: Any) -> None:
    put(x, at, r[0])
    put(x, at + 1, r[1])
    put(x, at + 2, r[2])
    put(x, at + 3, r[3])
