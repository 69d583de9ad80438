"""The aggregation of GIN, GCN and GINE, without a tensor of messages."""

from typing import Any, NamedTuple

import numpy as np
import torch
from numba import prange
from numpy import ndarray
from torch import Tensor

from zoo.kernels.gather import check_links, plain_gather_add
from zoo.kernels.launch import compute_dtype, kernel, routine, runs_compiled, share, thread_count
from zoo.kernels.simd import LANES, accumulate, load, maximum, store, where_positive


class Links(NamedTuple):
    """Each is [links], as tensors; inside a kernel, as arrays."""

    source: Any
    target: Any
    type: Any
    weight: Any  # float32, and constant


def relu_messages(x: Tensor, own: Tensor, table: Tensor, links: Links) -> Tensor:
    """out_i = own ⊙ x_i + Σ weight · ReLU(x_source + table[type]), over the links into i."""
    if table.shape[1] != x.shape[1] or links.weight.shape != links.source.shape:
        raise ValueError("relu_messages's inputs differ in shape")
    if runs_compiled(x, table) and compute_dtype(x) != torch.float16:
        check_links((links.source, len(x)), (links.target, len(x)), (links.type, len(table)))
        return _ReluMessages.apply(x, own.expand(1, x.shape[1]), table, links)
    return plain_relu_messages(x, own, table, links)


def plain_relu_messages(x: Tensor, own: Tensor, table: Tensor, links: Links) -> Tensor:
    messages = (x.index_select(0, links.source) + table.index_select(0, links.type)).relu()
    each = torch.arange(len(messages), device=x.device)
    return own * x + plain_gather_add(messages * links.weight[:, None], each, links.target, len(x))


class _ReluMessages(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, own: Tensor, table: Tensor, links: Links) -> Tensor:
        ctx.save_for_backward(x, own, table, *links)
        out = x.new_empty(x.shape, dtype=compute_dtype(x))
        _forward(x, own, table, *links, out)
        return out

    @staticmethod
    def backward(ctx: Any, d_out: Tensor) -> Any:
        x, _, table, *_ = ctx.saved_tensors
        d_x = x.new_empty(x.shape)
        # For each thread: the table's gradient, and then own's
        sums = x.new_zeros(thread_count(), len(table) + 1, x.shape[1], dtype=torch.float32)
        _backward(*ctx.saved_tensors, d_out, d_x, sums)
        d_table, d_own = sums.sum(0).split([len(table), 1])
        return d_x, d_own, d_table, None


@routine
def _grouped(ends: ndarray, nodes: int) -> tuple[ndarray, ndarray]:
    """Node i's links are order[starts[i]:starts[i + 1]]."""
    starts, order = np.zeros(nodes + 2, np.int64), np.empty(len(ends), np.int64)
    for e in range(len(ends)):
        starts[ends[e] + 2] += 1
    for i in range(nodes):
        starts[i + 2] += starts[i + 1]
    for e in range(len(ends)):
        order[starts[ends[e] + 1]] = e
        starts[ends[e] + 1] += 1
    return starts, order


@kernel
def _forward(
    parts: int, x: ndarray, own: ndarray, table: ndarray,
    source: ndarray, target: ndarray, types: ndarray, weight: ndarray, out: ndarray,
) -> None:  # fmt: skip
    starts, order = _grouped(target, len(x))
    for part in prange(parts):
        for i in share(len(x), np.int64(part), parts):
            for c in range(0, x.shape[1], LANES):
                summed = load(own, 0, c) * load(x, i, c)
                for at in range(starts[i], starts[i + 1]):
                    e = order[at]
                    message = maximum(load(x, source[e], c) + load(table, types[e], c), 0.0)
                    summed = summed + message * weight[e]
                store(out, i, c, summed)


@kernel
def _backward(
    parts: int, x: ndarray, own: ndarray, table: ndarray,
    source: ndarray, target: ndarray, types: ndarray, weight: ndarray,
    d_out: ndarray, d_x: ndarray, sums: ndarray,
) -> None:  # fmt: skip
    starts, order = _grouped(source, len(x))
    for part in prange(parts):
        mine = sums[part]
        for j in share(len(x), np.int64(part), parts):
            for c in range(0, x.shape[1], LANES):
                value, d_self = load(x, j, c), load(d_out, j, c)
                accumulate(mine, len(table), c, d_self * value)
                summed = d_self * load(own, 0, c)
                for at in range(starts[j], starts[j + 1]):
                    e = order[at]
                    d = load(d_out, target[e], c) * weight[e]
                    d = where_positive(value + load(table, types[e], c), d)
                    accumulate(mine, types[e], c, d)
                    summed = summed + d
                store(d_x, j, c, summed)
