"""Moving rows along links: look-ups, pooling and message passing are all this operation."""

from typing import Any

import numpy as np
import torch
from numba import njit, prange
from numpy import ndarray
from torch import Tensor

from zoo.kernels.launch import kernel, runs_compiled, share
from zoo.kernels.simd import LANES, accumulate, load


def gather_add(x: Tensor, source: Tensor, target: Tensor, rows: int) -> Tensor:
    """out[target[e]] += x[source[e]] for each link e, as [rows, width] in at least float32."""
    if runs_compiled(x):
        check_links((source, len(x)), (target, rows))
        return _GatherAdd.apply(x, source, target, rows)
    return plain_gather_add(x, source, target, rows)


def plain_gather_add(x: Tensor, source: Tensor, target: Tensor, rows: int) -> Tensor:
    x = x.to(torch.promote_types(x.dtype, torch.float32))
    return x.new_zeros(rows, x.shape[1]).index_add(0, target, x.index_select(0, source))


def take(table: Tensor, index: Tensor) -> Tensor:
    """table[index], with a gradient that is fast on the CPU."""
    if runs_compiled(table) and table.dim() == 2:
        return _Take.apply(table, index)
    return table.index_select(0, index)


def add_up(x: Tensor, owner: Tensor, owners: int) -> Tensor:
    """[owners, width]: the sum of each owner's rows."""
    return gather_add(x, torch.arange(len(x), device=x.device), owner, owners)


def check_links(*ends: tuple[Tensor, int]) -> None:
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


class _Take(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, table: Tensor, index: Tensor) -> Tensor:
        ctx.owners = index, len(table)
        return table.index_select(0, index)

    @staticmethod
    def backward(ctx: Any, d_out: Tensor) -> Any:
        return add_up(d_out, *ctx.owners), None


@kernel
def _gather_add(parts: int, x: ndarray, source: ndarray, target: ndarray, out: ndarray) -> None:
    """Each thread owns rows of `out`, so sums need no atomics and come out the same every time."""
    for part in prange(parts):
        mine = share(len(out), np.int64(part), parts)
        for e in range(len(source)):
            i, j = target[e], source[e]
            if mine.start <= i < mine.stop:
                for c in range(0, x.shape[1], LANES):
                    accumulate(out, i, c, load(x, j, c))
