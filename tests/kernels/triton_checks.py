"""Run by test_triton.py in a process of its own, since Triton picks its mode on import."""

import sys

import numpy as np
import torch
import triton
from triton.backends.compiler import GPUTarget

from benchmarks.gpu import triton_error
from zoo.kernels import attention_triton

if sys.argv[1] == "interpret":
    sizes = np.array([1, 2, 5, 9])
    for queries, heads, channels, dropout in [
        (sizes, 3, 5, 0.3),
        (sizes, 32, 40, 0),
        (sizes * 0 + 1, 8, 1, 0.1),
    ]:
        assert triton_error(queries, sizes, heads, channels, dropout, torch.float32, "cpu") < 2e-5
else:
    constants = {"channels": 24, "heads": 32, **attention_triton.block_sizes(24, 32)}
    types = {"tiles": "*i64", "seed": "i32", "threshold": "i32", "boost": "fp32", "scale": "fp32"}
    types |= dict.fromkeys(["BIAS", "D_BIAS", "LOG_SUMS"], "*fp32") | dict.fromkeys(
        constants, "constexpr"
    )
    for name in ("forward_kernel", "query_kernel", "key_kernel"):
        kernel = getattr(attention_triton, name)
        signature = {argument: types.get(argument, "*bf16") for argument in kernel.arg_names}
        source = triton.compiler.ASTSource(kernel, signature, constants)
        assert triton.compile(source, GPUTarget("cuda", int(sys.argv[1]), 32)).asm["cubin"]
