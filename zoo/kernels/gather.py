"""Moving rows along links: look-ups, pooling and message passing are all this operation."""

from typing import Any

import numpy as np
import torch
from numba import njit, prange
from numpy import ndarray
from torch import Tensor

from zoo.kernels.launch import kernel, runs_compiled, share
from zoo.kernels.simd import LANES, load, maximum, store, where_positive


def gather_add(x: Tensor, source: Tensor, target: Tensor, rows: int) -> Tensor:
    """out[target[e]] += x[source[e]] for each link e, as [rows, width] in at least float32."""
    if runs_compiled(x):
        _check_links((source, len(x)), (target, rows))
        return _GatherAdd.apply(x, source, target, rows)
    return plain_gather_add(x, source, target, rows)


def plain_gather_add(x: Tensor, source: Tensor, target: Tensor, rows: int) -> Tensor:
    return _sum_into(x.index_select(0, source), target, rows)


def relu_messages(
    x: Tensor, table: Tensor, types: Tensor, source: Tensor, target: Tensor, weight: Tensor
) -> Tensor:
    """out[target[e]] += weight[e] * ReLU(x[source[e]] + table[types[e]]); `weight` is constant."""
    if table.shape[1] != x.shape[1] or weight.shape != source.shape:
        raise ValueError("relu_messages's inputs differ in shape")
    if runs_compiled(x, table, weight):
        _check_links((source, len(x)), (target, len(x)), (types, len(table)))
        return _ReluMessages.apply(x, table, types, source, target, weight.float())
    return plain_relu_messages(x, table, types, source, target, weight)


def plain_relu_messages(
    x: Tensor, table: Tensor, types: Tensor, source: Tensor, target: Tensor, weight: Tensor
) -> Tensor:
    messages = (x.index_select(0, source) + table.index_select(0, types)).relu()
    return _sum_into(messages * weight[:, None], target, len(x))


def _sum_into(x: Tensor, target: Tensor, rows: int) -> Tensor:
    x = x.to(torch.promote_types(x.dtype, torch.float32))
    return x.new_zeros(rows, x.shape[1]).index_add(0, target, x)


def _check_links(*ends: tuple[Tensor, int]) -> None:
    """The kernels do not check bounds, and users' parts call them."""
    for index, limit in ends:
        if len(index) != len(ends[0][0]) or not _within(index.numpy(), limit):
            raise IndexError(f"a link points outside its {limit} rows, or lacks an end")


@njit(cache=True, nogil=True)
def _within(index: ndarray, limit: int) -> bool:
    outside = False
    for e in range(len(index)):
        outside |= (index[e] < 0) | (index[e] >= limit)
    return not outside


class _GatherAdd(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, source: Tensor, target: Tensor, rows: int) -> Tensor:
        ctx.reverse = target, source, len(x)
        out = x.new_zeros(rows, x.shape[1], dtype=torch.float32)
        _gather_add(x, source, target, out)
        return out

    @staticmethod
    def backward(ctx: Any, d_out: Tensor) -> Any:
        return _GatherAdd.apply(d_out, *ctx.reverse), None, None, None


class _ReluMessages(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, table: Tensor, *links: Tensor) -> Tensor:
        ctx.save_for_backward(x, table, *links)
        out = x.new_zeros(x.shape, dtype=torch.float32)
        _messages(x, table, *links, out)
        return out

    @staticmethod
    def backward(ctx: Any, d_out: Tensor) -> Any:
        d_x, d_table = (d_out.new_zeros(x.shape) for x in ctx.saved_tensors[:2])
        _messages_backward(*ctx.saved_tensors, d_out, d_x, d_table)
        return d_x, d_table, None, None, None, None


# No two threads write one element, so sums need no atomics and come out the same every time.


@kernel
def _gather_add(parts: int, x: ndarray, source: ndarray, target: ndarray, out: ndarray) -> None:
    for part in prange(parts):
        mine = share(len(out), np.int64(part), parts)
        for e in range(len(source)):
            i, j = target[e], source[e]
            if mine.start <= i < mine.stop:
                for c in range(0, x.shape[1], LANES):
                    store(out, i, c, load(out, i, c) + load(x, j, c))


@kernel
def _messages(
    parts: int, x: ndarray, table: ndarray,
    types: ndarray, source: ndarray, target: ndarray, weight: ndarray, out: ndarray,
) -> None:  # fmt: skip
    for part in prange(parts):
        mine = share(len(out), np.int64(part), parts)
        for e in range(len(source)):
            i, j, t = target[e], source[e], types[e]
            if mine.start <= i < mine.stop:
                for c in range(0, x.shape[1], LANES):
                    message = maximum(load(x, j, c) + load(table, t, c), 0.0)
                    store(out, i, c, load(out, i, c) + message * weight[e])


@kernel
def _messages_backward(
    parts: int, x: ndarray, table: ndarray,
    types: ndarray, source: ndarray, target: ndarray, weight: ndarray,
    d_out: ndarray, d_x: ndarray, d_table: ndarray,
) -> None:  # fmt: skip
    for part in prange(parts):
        blocks = share(-(-x.shape[1] // LANES), np.int64(part), parts)
        for e in range(len(source)):
            i, j, t = target[e], source[e], types[e]
            for c in range(blocks.start * LANES, blocks.stop * LANES, LANES):
                d = where_positive(load(x, j, c) + load(table, t, c), load(d_out, i, c) * weight[e])
                store(d_x, j, c, load(d_x, j, c) + d)
                store(d_table, t, c, load(d_table, t, c) + d)
