"""The join between a transformer's blocks: dropout, residual sum and layer norm in one pass."""

from typing import Any

import numpy as np
import torch
from numba import prange
from numpy import ndarray
from torch import Tensor
from torch.nn.functional import layer_norm

from zoo.kernels.dropout import Dropout, dropout_factor
from zoo.kernels.launch import kernel, runs_compiled, share, thread_count
from zoo.kernels.simd import LANES, accumulate, lanes_below, load, splat, store, total

EPSILON = 1e-5


def add_norm(
    x: Tensor, update: Tensor, weight: Tensor, bias: Tensor, dropout: float, dtype: torch.dtype
) -> tuple[Tensor, Tensor]:
    """y = x + dropout(update), and LayerNorm(y) as `dtype`. Both are [rows, width]."""
    if update.shape != x.shape or not weight.shape == bias.shape == x.shape[1:]:
        raise ValueError("add_norm's inputs differ in shape")
    if runs_compiled(x, update, weight) and dtype != torch.float16:
        return _AddNorm.apply(x, update, weight, bias, Dropout.draw(dropout), dtype)
    return plain_add_norm(x, update, weight, bias, dropout, dtype)


def plain_add_norm(
    x: Tensor, update: Tensor, weight: Tensor, bias: Tensor, dropout: float, dtype: torch.dtype
) -> tuple[Tensor, Tensor]:
    y = x + Dropout.draw(dropout).apply(update)
    return y, layer_norm(y, weight.shape, weight, bias, EPSILON).to(dtype)


class _AddNorm(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, x: Tensor, update: Tensor, weight: Tensor, bias: Tensor,
        dropout: Dropout, dtype: torch.dtype,
    ) -> tuple[Tensor, Tensor]:  # fmt: skip
        y, normed = x.new_empty(x.shape), x.new_empty(x.shape, dtype=dtype)
        moments = torch.empty(len(x), 2, dtype=torch.float32)
        _forward(x, update, weight[None], bias[None], dropout, y, normed, moments)
        ctx.save_for_backward(y, weight, moments)
        ctx.dropout, ctx.update_dtype = dropout, update.dtype
        return y, normed

    @staticmethod
    def backward(ctx: Any, d_y: Tensor, d_normed: Tensor) -> Any:
        y, weight, moments = ctx.saved_tensors
        d_x, d_update = torch.empty_like(y), torch.empty_like(y, dtype=ctx.update_dtype)
        # Each thread sums into a row of its own.
        d_weight, d_bias = moments.new_zeros(2, thread_count(), len(weight))
        _backward(
            y, weight[None], moments, ctx.dropout, d_y, d_normed, d_x, d_update, d_weight, d_bias
        )
        return d_x, d_update, d_weight.sum(0), d_bias.sum(0), None, None


@kernel
def _forward(
    parts: int, x: ndarray, update: ndarray, weight: ndarray, bias: ndarray, dropout: Dropout,
    y: ndarray, normed: ndarray, moments: ndarray,
) -> None:  # fmt: skip
    rows, width = x.shape
    for part in prange(parts):
        for i in share(rows, np.int64(part), parts):
            summed, squares = splat(0.0), splat(0.0)
            for c in range(0, width, LANES):
                value = load(x, i, c) + load(update, i, c) * dropout_factor(dropout, i * width + c)
                store(y, i, c, value)
                summed = summed + value
            mean = total(summed) / width
            for c in range(0, width, LANES):
                centred = (load(y, i, c) - mean) * lanes_below(width - c)
                squares = squares + centred * centred
            scale = 1 / np.sqrt(total(squares) / width + EPSILON)
            moments[i, 0], moments[i, 1] = mean, scale
            for c in range(0, width, LANES):
                unit = (load(y, i, c) - mean) * scale
                store(normed, i, c, unit * load(weight, 0, c) + load(bias, 0, c))


@kernel
def _backward(
    parts: int, y: ndarray, weight: ndarray, moments: ndarray, dropout: Dropout,
    d_y: ndarray, d_normed: ndarray,
    d_x: ndarray, d_update: ndarray, d_weight: ndarray, d_bias: ndarray,
) -> None:  # fmt: skip
    rows, width = y.shape
    for part in prange(parts):
        for i in share(rows, np.int64(part), parts):
            mean, scale = moments[i, 0], moments[i, 1]
            summed, along = splat(0.0), splat(0.0)
            for c in range(0, width, LANES):
                unit, d = (load(y, i, c) - mean) * scale, load(d_normed, i, c)
                accumulate(d_weight, part, c, d * unit)
                accumulate(d_bias, part, c, d)
                d_unit = d * load(weight, 0, c)
                summed, along = summed + d_unit, along + d_unit * unit
            mean_d, mean_along = total(summed) / width, total(along) / width
            for c in range(0, width, LANES):
                unit = (load(y, i, c) - mean) * scale
                d_unit = load(d_normed, i, c) * load(weight, 0, c)
                d = load(d_y, i, c) + (d_unit - mean_d - unit * mean_along) * scale
                store(d_x, i, c, d)
                store(d_update, i, c, d * dropout_factor(dropout, i * width + c))
