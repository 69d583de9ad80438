"""Packed attention in Triton: one launch forward and two backward, whatever the graphs' sizes.

A program takes ROWS rows of one graph and a block of heads, and walks along the graph's other
axis. Blocks are [rows, channels, heads], so that neighbouring threads read neighbouring heads.
"""

# Triton reads parameters' annotations as its own types.
# mypy: disable-error-code="no-untyped-def"
# ruff: noqa: ANN001, ANN201, ANN202

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

from zoo.kernels.dropout import Dropout
from zoo.kernels.segments import Segments
from zoo.kernels.simd import HASH_MULTIPLIERS

ROWS = 4
FIRST, SECOND, THIRD = map(tl.constexpr, HASH_MULTIPLIERS)


def block_sizes(channels: int, heads: int) -> dict[str, int]:
    padded = triton.next_power_of_2(channels)
    return {"R": ROWS, "C": padded, "H": min(triton.next_power_of_2(heads), max(1024 // padded, 1))}


class TritonAttention(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, q: Tensor, kv: Tensor, bias: Tensor, segments: Segments, dropout: Dropout
    ) -> Tensor:
        q, kv, bias = q.contiguous(), kv.contiguous(), bias.contiguous()
        out, log_sums = torch.empty_like(q), bias.new_empty(len(q), bias.shape[1])
        ctx.save_for_backward(q, kv, bias, out, log_sums)
        ctx.segments, ctx.dropout = segments, dropout
        _launch(forward_kernel, ctx, 0, q, kv, bias, out, log_sums)
        return out

    @staticmethod
    def backward(ctx: Any, d_out: Tensor) -> Any:
        q, kv, bias, out, log_sums = ctx.saved_tensors
        d_q, d_kv, d_bias = map(torch.empty_like, (q, kv, bias))
        d_out = d_out.contiguous()
        _launch(query_kernel, ctx, 0, q, kv, bias, out, log_sums, d_out, d_q, d_bias)
        _launch(key_kernel, ctx, 1, q, kv, bias, log_sums, d_out, d_bias, d_kv)
        return d_q, d_kv, d_bias, None, None


def _launch(kernel: Any, ctx: Any, axis: int, *tensors: Tensor) -> None:
    heads = tensors[2].shape[1]
    channels, tiles = tensors[0].shape[1] // heads, ctx.segments.tiles(axis, ROWS)
    sizes = block_sizes(channels, heads)
    grid = len(tiles), triton.cdiv(heads, sizes["H"])
    kernel[grid](*tensors, tiles, *ctx.dropout, channels**-0.5, channels, heads, **sizes)


@triton.jit
def _tile(tiles, R: tl.constexpr):
    """The rows within their graph; the graph's first query, key and pair; its two counts."""
    at = tiles + tl.program_id(0) * 6
    rows = tl.load(at) + tl.arange(0, R)[:, None, None]
    return rows, tl.load(at + 1), tl.load(at + 2), tl.load(at + 3), tl.load(at + 4), tl.load(at + 5)


@triton.jit
def _columns(channels: tl.constexpr, heads: tl.constexpr, C: tl.constexpr, H: tl.constexpr):
    head = tl.program_id(1) * H + tl.arange(0, H)[None, None, :]
    channel = tl.arange(0, C)[None, :, None]
    return head, channel * heads + head, (channel < channels) & (head < heads)


@triton.jit
def _read(pointers, mask):
    return tl.load(pointers, mask, 0.0).to(tl.float32)


@triton.jit
def _dot(a, b):
    return tl.sum(a * b, 1, keep_dims=True)


@triton.jit
def _keep(index, seed, threshold, boost):
    """The same hash as `Dropout.mask`."""
    key = seed.to(tl.uint32)
    bits = (index.to(tl.uint32) + key) * FIRST
    bits = (bits ^ (bits >> 15) ^ key) * SECOND
    bits = (bits ^ (bits >> 15) ^ key) * THIRD
    bits = bits ^ (bits >> 15) ^ key
    return tl.where((bits >> 8).to(tl.int32) >= threshold, boost, 0.0)


@triton.jit(do_not_specialize=["seed", "threshold"])
def forward_kernel(
    Q, KV, BIAS, OUT, LOG_SUMS, tiles, seed, threshold, boost, scale,
    channels: tl.constexpr, heads: tl.constexpr, R: tl.constexpr, C: tl.constexpr, H: tl.constexpr,
):  # fmt: skip
    i, first_query, first_key, first_pair, queries, keys = _tile(tiles, R)
    head, column, real = _columns(channels, heads, C, H)
    width, row, live = channels * heads, first_query + i, (i < queries) & (head < heads)
    q = _read(Q + row * width + column, live & real) * scale
    peak = tl.full((R, 1, H), -1e30, tl.float32)  # finite, so that a bias of -inf gives 0
    total, mixed = tl.zeros((R, 1, H), tl.float32), tl.zeros((R, C, H), tl.float32)
    for j in range(keys):
        key, pair = (
            KV + (first_key + j) * 2 * width + column,
            (first_pair + i * keys + j) * heads + head,
        )
        score = _dot(q, _read(key, real)) + _read(BIAS + pair, live)
        higher = tl.maximum(peak, score)
        shrink, weight = tl.exp(peak - higher), tl.exp(score - higher)
        peak, total = higher, total * shrink + weight
        mixed = mixed * shrink + weight * _keep(pair, seed, threshold, boost) * _read(
            key + width, real
        )
    tl.store(OUT + row * width + column, mixed / total, live & real)
    tl.store(LOG_SUMS + row * heads + head, peak + tl.log(total), live)


@triton.jit(do_not_specialize=["seed", "threshold"])
def query_kernel(
    Q, KV, BIAS, OUT, LOG_SUMS, D_OUT, D_Q, D_BIAS, tiles, seed, threshold, boost, scale,
    channels: tl.constexpr, heads: tl.constexpr, R: tl.constexpr, C: tl.constexpr, H: tl.constexpr,
):  # fmt: skip
    """The gradients of the queries and of the bias, which is that of the scores."""
    i, first_query, first_key, first_pair, queries, keys = _tile(tiles, R)
    head, column, real = _columns(channels, heads, C, H)
    width, row, live = channels * heads, first_query + i, (i < queries) & (head < heads)
    at, mask = row * width + column, live & real
    q, d_out = _read(Q + at, mask) * scale, _read(D_OUT + at, mask)
    mean, log_sum = _dot(d_out, _read(OUT + at, mask)), _read(LOG_SUMS + row * heads + head, live)
    d_q = tl.zeros((R, C, H), tl.float32)
    for j in range(keys):
        key, pair = (
            KV + (first_key + j) * 2 * width + column,
            (first_pair + i * keys + j) * heads + head,
        )
        k = _read(key, real)
        probability = tl.exp(_dot(q, k) + _read(BIAS + pair, live) - log_sum)
        d_weight = _dot(d_out, _read(key + width, real)) * _keep(pair, seed, threshold, boost)
        d_score = probability * (d_weight - mean)
        tl.store(D_BIAS + pair, d_score, live)
        d_q += d_score * k
    tl.store(D_Q + at, d_q * scale, mask)


@triton.jit(do_not_specialize=["seed", "threshold"])
def key_kernel(
    Q, KV, BIAS, LOG_SUMS, D_OUT, D_BIAS, D_KV, tiles, seed, threshold, boost, scale,
    channels: tl.constexpr, heads: tl.constexpr, R: tl.constexpr, C: tl.constexpr, H: tl.constexpr,
):  # fmt: skip
    """The gradients of the keys and values."""
    j, first_query, first_key, first_pair, queries, keys = _tile(tiles, R)
    head, column, real = _columns(channels, heads, C, H)
    width, live = channels * heads, (j < keys) & (head < heads)
    at = (first_key + j) * 2 * width + column
    k = _read(KV + at, live & real)
    d_k, d_v = tl.zeros((R, C, H), tl.float32), tl.zeros((R, C, H), tl.float32)
    for i in range(queries):
        row, pair = first_query + i, (first_pair + i * keys + j) * heads + head
        q = _read(Q + row * width + column, real) * scale
        log_sum = _read(LOG_SUMS + row * heads + head, head < heads)
        probability = tl.exp(_dot(q, k) + _read(BIAS + pair, live) - log_sum)
        weight = probability * _keep(pair, seed, threshold, boost)
        d_v += weight * _read(D_OUT + row * width + column, real)
        d_k += _read(D_BIAS + pair, live) * q
    tl.store(D_KV + at, d_k, live & real)
    tl.store(D_KV + at + width, d_v, live & real)
