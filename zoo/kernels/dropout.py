"""Dropout masks as a hash of (seed, position), so kernels recompute them and store none."""

from typing import Any, NamedTuple

import numpy as np
import torch
from numba import prange
from numpy import ndarray
from torch import Tensor, nn

from zoo.kernels.launch import kernel, runs_compiled, share
from zoo.kernels.simd import HASH_MULTIPLIERS, LANES, helper, load, splat, store, survives


class Dropout(NamedTuple):
    """One draw of a mask."""

    seed: int = 0
    threshold: int = 0  # an element is kept if its 24-bit hash is at least this
    scale: float = 1.0

    @classmethod
    def draw(cls, rate: float) -> "Dropout":
        """Take the seed from torch's CPU generator, so that `torch.manual_seed` governs it."""
        if not rate:
            return cls()
        seed = int(torch.randint(2**31, (), device="cpu"))
        return cls(seed, round(rate * 2**24), 1 / (1 - rate))

    def mask(self, like: Tensor) -> Tensor:
        bits = (torch.arange(like.numel(), device=like.device) + self.seed) & 0xFFFFFFFF
        for multiplier in HASH_MULTIPLIERS:
            bits = (bits * multiplier) & 0xFFFFFFFF
            bits = bits ^ (bits >> 15) ^ self.seed
        return (bits >> 8 >= self.threshold).view(like.shape)

    def apply(self, x: Tensor) -> Tensor:
        if not self.threshold:
            return x
        if x.is_cuda:  # torch's own is one launch there, and the hash is twenty
            return torch.dropout(x, 1 - 1 / self.scale, train=True)
        return x * self.mask(x) * self.scale


@helper
def dropout_factor(dropout: Dropout, index: int) -> Any:
    """Inside a kernel: what `apply` multiplies the elements from `index` on by."""
    if dropout.threshold == 0:
        return splat(1.0)
    return survives(index, dropout.seed, dropout.threshold) * dropout.scale


class DropoutLayer(nn.Dropout):
    """Of [rows, width]. On a CPU, torch's own would take a quarter of GCN's step."""

    def forward(self, input: Tensor) -> Tensor:
        dropout = Dropout.draw(self.p * self.training)
        if dropout.threshold and input.ndim == 2 and runs_compiled(input):
            return _Drop.apply(input, dropout)
        return dropout.apply(input)


class _Drop(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, dropout: Dropout) -> Tensor:
        ctx.dropout, out = dropout, x.new_empty(x.shape)
        _drop(x, dropout, out)
        return out

    @staticmethod
    def backward(ctx: Any, d_out: Tensor) -> Any:
        return _Drop.apply(d_out, ctx.dropout), None


@kernel
def _drop(parts: int, x: ndarray, dropout: Dropout, out: ndarray) -> None:
    width = x.shape[1]
    for part in prange(parts):
        for i in share(len(x), np.int64(part), parts):
            for c in range(0, width, LANES):
                store(out, i, c, load(x, i, c) * dropout_factor(dropout, i * width + c))
