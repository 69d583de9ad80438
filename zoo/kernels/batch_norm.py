"""Batch norm in training, fused with the ReLU that often follows it."""

from typing import Any

import numpy as np
import torch
from numba import prange
from numpy import ndarray
from torch import Tensor, nn

from zoo.kernels.launch import kernel, runs_compiled, share, thread_count
from zoo.kernels.simd import LANES, accumulate, helper, load, maximum, splat, store, where_positive

LEAST_ELEMENTS = 2**18  # below this, torch's own has less overhead
ROWS = 8  # summed in registers at a time


class BatchNorm(nn.BatchNorm1d):
    """Of [rows, width]. A batch of one row has no statistics, so it uses the running ones."""

    def __init__(self, width: int, relu: bool = False) -> None:
        super().__init__(width)
        self.relu = relu

    def forward(self, input: Tensor) -> Tensor:
        large = input.numel() >= LEAST_ELEMENTS and input.shape[1:] == self.weight.shape
        if self.training and large and runs_compiled(input, self.weight):
            return _BatchNorm.apply(input, self.weight, self.bias, self)
        return self.plain(input)

    def plain(self, x: Tensor) -> Tensor:
        state = self.running_mean, self.running_var, self.weight, self.bias
        x = nn.functional.batch_norm(x, *state, self.training and len(x) > 1, 0.1, self.eps)
        return x.relu_() if self.relu else x


class _BatchNorm(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor, module: Any) -> Tensor:
        rows, sums = len(x), weight.new_zeros(2 * thread_count(), len(weight))
        centre = x[:ROWS].float().mean(0)  # near the mean, so the squares lose no precision
        _moments(x, centre[None], sums)
        offset, squares = sums.view(-1, 2, len(weight)).sum(0) / rows
        mean, variance = centre + offset, (squares - offset**2).clamp_(min=0)
        module.running_mean.lerp_(mean, 0.1)
        module.running_var.lerp_(variance * (rows / (rows - 1)), 0.1)
        precision = (variance + module.eps).rsqrt_()
        line, out = torch.stack([mean, weight * precision, bias]), x.new_empty(x.shape)
        _normalise(x, line, 0.0 if module.relu else -np.inf, out)
        ctx.save_for_backward(x, line, precision)
        ctx.relu = module.relu
        return out

    @staticmethod
    def backward(ctx: Any, d_out: Tensor) -> Any:
        x, line, precision = ctx.saved_tensors
        sums, d_x = line.new_zeros(2 * thread_count(), x.shape[1]), x.new_empty(x.shape)
        _gradient_sums(x, line, ctx.relu, d_out, sums)
        d_bias, along = sums.view(-1, 2, x.shape[1]).sum(0)
        means = torch.stack([d_bias, along * precision**2]) / len(x)
        _input_gradient(x, line, ctx.relu, d_out, means, d_x)
        return d_x, along * precision, d_bias, None


@helper
def _add_sums(sums: ndarray, part: int, c: int, first: Any, second: Any) -> None:
    accumulate(sums, 2 * part, c, first)
    accumulate(sums, 2 * part + 1, c, second)


@helper
def _centred_and_gradient(
    x: ndarray, line: ndarray, relu: bool, d_out: ndarray, i: int, c: int
) -> Any:
    centred, d = load(x, i, c) - load(line, 0, c), load(d_out, i, c)
    if relu:
        d = where_positive(centred * load(line, 1, c) + load(line, 2, c), d)
    return centred, d


@kernel
def _moments(parts: int, x: ndarray, centre: ndarray, sums: ndarray) -> None:
    for part in prange(parts):
        mine = share(len(x), np.int64(part), parts)
        for top in range(mine.start, mine.stop, ROWS):
            for c in range(0, x.shape[1], LANES):
                first, second = splat(0.0), splat(0.0)
                for i in range(top, min(top + ROWS, mine.stop)):
                    value = load(x, i, c) - load(centre, 0, c)
                    first, second = first + value, second + value * value
                _add_sums(sums, np.int64(part), c, first, second)


@kernel
def _normalise(parts: int, x: ndarray, line: ndarray, floor: float, out: ndarray) -> None:
    for part in prange(parts):
        for i in share(len(x), np.int64(part), parts):
            for c in range(0, x.shape[1], LANES):
                value = (load(x, i, c) - load(line, 0, c)) * load(line, 1, c) + load(line, 2, c)
                store(out, i, c, maximum(value, floor))


@kernel
def _gradient_sums(
    parts: int, x: ndarray, line: ndarray, relu: bool, d_out: ndarray, sums: ndarray
) -> None:
    for part in prange(parts):
        mine = share(len(x), np.int64(part), parts)
        for top in range(mine.start, mine.stop, ROWS):
            for c in range(0, x.shape[1], LANES):
                first, second = splat(0.0), splat(0.0)
                for i in range(top, min(top + ROWS, mine.stop)):
                    centred, d = _centred_and_gradient(x, line, relu, d_out, i, c)
                    first, second = first + d, second + d * centred
                _add_sums(sums, np.int64(part), c, first, second)


@kernel
def _input_gradient(
    parts: int, x: ndarray, line: ndarray, relu: bool, d_out: ndarray, means: ndarray, d_x: ndarray
) -> None:
    for part in prange(parts):
        for i in share(len(x), np.int64(part), parts):
            for c in range(0, x.shape[1], LANES):
                centred, d = _centred_and_gradient(x, line, relu, d_out, i, c)
                d = d - load(means, 0, c) - centred * load(means, 1, c)
                store(d_x, i, c, d * load(line, 1, c))
