"""Linear maps. On AVX-512 processors, large ones run in `products`."""

from typing import Any

import torch
from torch import Tensor, nn

from zoo.kernels import products
from zoo.kernels.launch import compute_dtype, runs_compiled, thread_count

LEAST_ROWS = 128  # for each thread; with fewer, packing the weights costs too much
LEAST_WIDTH = 16


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """The same as `torch.nn.functional.linear`, under autocast too."""
    if (
        x.shape[1:] == weight.shape[1:]
        and len(x) >= LEAST_ROWS * thread_count()
        and min(weight.shape) >= LEAST_WIDTH
        and runs_compiled(x, weight)
        and weight.dtype == torch.float32
        and (dtype := compute_dtype(x)) in products.DTYPES
    ):
        return _Linear.apply(x, weight, bias, dtype)
    return nn.functional.linear(x, weight, bias)


class Linear(nn.Linear):
    def forward(self, input: Tensor) -> Tensor:
        return linear(input, self.weight, self.bias)


class _Linear(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, x: Tensor, weight: Tensor, bias: Tensor | None, dtype: torch.dtype
    ) -> Tensor:
        ctx.save_for_backward(x, weight)
        ctx.in_bf16 = dtype == torch.bfloat16
        return products.multiply(x, weight, True, bias, ctx.in_bf16, dtype)

    @staticmethod
    def backward(ctx: Any, d_out: Tensor) -> Any:
        (x, weight), (for_x, _, for_bias, _) = ctx.saved_tensors, ctx.needs_input_grad
        d_x = products.multiply(d_out, weight, False, None, ctx.in_bf16, x.dtype) if for_x else None
        d_weight, d_bias = products.sum_outer_products(d_out, x, ctx.in_bf16)
        return d_x, d_weight, d_bias if for_bias else None, None
