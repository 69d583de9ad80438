"""Dropout masks as a hash of (seed, position), so kernels recompute them and store none."""

from typing import Any, NamedTuple

import torch
from torch import Tensor

from zoo.kernels.simd import HASH_MULTIPLIERS, helper, splat, survives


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
