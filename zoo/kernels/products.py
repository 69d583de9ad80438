"""The three matrix products of a linear map, for AVX-512.

Packed batches have a new number of rows each step, and oneDNN generates code for every new
shape, while MKL runs at half speed on AMD. These take any shape, round to bfloat16 as they
copy, and accumulate in float32.

Operands are copied to panels of 32-bit words. A word is one float32, or two bfloat16 that are
neighbours along the summed axis.
"""

from typing import Any

import numpy as np
import torch
from llvmlite import ir
from numba import prange, types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy import ndarray
from torch import Tensor

from zoo.kernels.launch import kernel, routine, share, thread_count
from zoo.kernels.simd import (
    CPU_FEATURES,
    FLOATS,
    LANES,
    BFloat,
    broadcast,
    call,
    get,
    helper,
    load,
    paired,
    paired_along,
    prefetch,
    put,
    scratch,
    splat,
    store,
)

# AMX, where there is one, multiplies bfloat16 far faster, and oneDNN uses it.
_HAS_BF16 = bool(CPU_FEATURES.get("avx512bf16") and not CPU_FEATURES.get("amx-bf16"))
DTYPES = (torch.float32, torch.bfloat16)[: (LANES == 16) * (1 + _HAS_BF16)]

ROWS, VECTORS = 6, 4  # a tile of the result, which fills 24 of the 32 registers
COLUMNS = VECTORS * LANES
BLOCK = 96  # rows that meet one panel while it is in cache
DEPTH = 256  # words of the batch's rows that are summed at a time


def multiply(
    x: Tensor, weight: Tensor, transpose: bool, bias: Tensor | None, bf16: bool, dtype: torch.dtype
) -> Tensor:
    """x @ weight (or weight.T) + bias."""
    depth, width = weight.shape[::-1] if transpose else weight.shape
    panels = weight.new_empty(-(-width // COLUMNS), -(-depth // (1 + bf16)) * COLUMNS)
    bias = weight.new_zeros(1, width) if bias is None else bias.float().view(1, width)
    out = x.new_empty(len(x), width, dtype=dtype)
    _multiply(x, weight, transpose, bias, bf16, panels, out)
    return out


def sum_outer_products(a: Tensor, b: Tensor, bf16: bool) -> tuple[Tensor, Tensor]:
    """a.T @ b and a.sum(0), in float32."""
    sums = a.new_empty(thread_count(), a.shape[1] * (b.shape[1] + 1), dtype=torch.float32)
    _sum_outer_products(a, b, bf16, sums)
    summed = sums.sum(0)
    return summed[: -a.shape[1]].view(a.shape[1], -1), summed[-a.shape[1] :]


@kernel
def _multiply(
    parts: int, x: ndarray, weight: ndarray, transpose: bool, bias: ndarray, bf16: bool,
    panels: ndarray, out: ndarray,
) -> None:  # fmt: skip
    for part in prange(parts):
        _pack_weight(np.int64(part), parts, weight, transpose, bf16, panels)
    for part in prange(parts):
        mine = share(len(x), np.int64(part), parts)
        _multiply_rows(x[mine.start : mine.stop], panels, bias, bf16, out[mine.start : mine.stop])


@routine
def _pack_weight(
    part: int, parts: int, weight: ndarray, transpose: bool, bf16: bool, panels: ndarray
) -> None:
    for p in share(len(panels), part, parts):
        source = _transposed(weight[p * COLUMNS : (p + 1) * COLUMNS]) if transpose else weight
        _pack(panels[p], source, 0, len(source), 0 if transpose else p * COLUMNS, VECTORS, bf16)


@routine
def _transposed(x: ndarray) -> ndarray:
    out = np.empty((x.shape[1], len(x)), np.float32)
    for first in range(0, len(x), 8):
        for k in range(x.shape[1]):
            for i in range(first, min(first + 8, len(x))):
                out[k, np.uint64(i)] = x[np.uint64(i), k]
    return out


@routine
def _multiply_rows(x: ndarray, panels: ndarray, bias: ndarray, bf16: bool, out: ndarray) -> None:
    words = panels.shape[1] // COLUMNS
    filled = -(-words // LANES)
    stride = filled | 1  # odd, so that the rows fall in different cache sets
    block, tile = scratch(BLOCK * stride), scratch(ROWS * VECTORS)
    for first in range(0, len(x), BLOCK):
        rows = min(BLOCK, len(x) - first)
        for i in range(rows):
            for v in range(filled):
                if bf16:
                    c = 2 * v * LANES
                    word = paired_along(load(x, first + i, c), load(x, first + i, c + LANES))
                else:
                    word = load(x, first + i, v * LANES)
                put(block, i * stride + v, word)
        for p in range(len(panels)):
            panel, column = panels[p], p * COLUMNS
            vectors = min(VECTORS, -((column - out.shape[1]) // LANES))
            for top in range(0, rows, ROWS):
                at = top * stride * LANES
                _prefetch_tile(out, first + top, column, vectors)
                _tile(tile, block, at, stride * LANES, 1, panel, 0, words, vectors, bf16)
                for v in range(vectors):
                    shift = load(bias, 0, column + v * LANES)
                    for i in range(min(ROWS, rows - top)):
                        value = get(tile, i * VECTORS + v) + shift
                        store(out, first + top + i, column + v * LANES, value)


@kernel
def _sum_outer_products(parts: int, a: ndarray, b: ndarray, bf16: bool, sums: ndarray) -> None:
    for part in prange(parts):
        mine = share(len(a), np.int64(part), parts)
        both = sums[part].reshape(b.shape[1] + 1, a.shape[1])
        out = both[:-1].reshape(a.shape[1], b.shape[1])
        _sum_rows(a[mine.start : mine.stop], b[mine.start : mine.stop], bf16, out, both[-1:])


@routine
def _sum_rows(a: ndarray, b: ndarray, bf16: bool, out: ndarray, a_sum: ndarray) -> None:
    panel_count, span = -(-b.shape[1] // COLUMNS), 3 * LANES  # the span is a multiple of ROWS
    panels, left = scratch(panel_count * DEPTH * VECTORS), scratch(DEPTH * 3)
    tile, step = scratch(ROWS * VECTORS), DEPTH * (1 + bf16)
    for first in range(0, len(a), step):
        last = min(first + step, len(a))
        words = -((first - last) // (1 + bf16))
        for top in range(first, last, 8):  # a few rows at a time, to read memory in order
            bottom, word = min(top + 8, last), (top - first) // (1 + bf16)
            for p in range(panel_count):
                panel = panels[(p * DEPTH + word) * COLUMNS :]
                _pack(panel, b, top, bottom, p * COLUMNS, VECTORS, bf16)
            for c in range(0, a.shape[1], LANES):
                summed = load(a_sum, 0, c) if top else splat(0.0)
                for row in range(top, bottom):
                    summed = summed + load(a, row, c)
                store(a_sum, 0, c, summed)
        for row in range(0, len(out), span):
            _pack(left, a, first, last, row, 3, bf16)
            for p in range(panel_count):
                column = p * COLUMNS
                vectors = min(VECTORS, -((column - out.shape[1]) // LANES))
                for top in range(row, min(row + span, len(out)), ROWS):
                    at = p * DEPTH * COLUMNS
                    _prefetch_tile(out, top, column, vectors)
                    _tile(tile, left, top - row, 1, span, panels, at, words, vectors, bf16)
                    for i in range(min(ROWS, len(out) - top)):
                        for v in range(vectors):
                            c = column + v * LANES
                            before = load(out, top + i, c) if first else splat(0.0)
                            store(out, top + i, c, before + get(tile, i * VECTORS + v))


@helper
def _prefetch_tile(out: ndarray, row: int, column: int, vectors: int) -> None:
    for i in range(ROWS):
        for v in range(vectors):
            prefetch(out, row + i, column + v * LANES)


@helper
def _pack(
    panel: ndarray, x: ndarray, first: int, last: int, column: int, vectors: int, bf16: bool
) -> None:
    """Copy x[first:last] from `column` on, as [words, vectors], with zeros past its edges."""
    for word, row in enumerate(range(first, last, 1 + bf16)):
        for v in range(vectors):
            value = load(x, row, column + v * LANES)
            if bf16:
                below = load(x, row + 1, column + v * LANES) if row + 1 < last else splat(0.0)
                value = paired(value, below)
            put(panel, word * vectors + v, value)


@intrinsic
def _tile(
    _: Any, tile: Any, a: Any, a_at: Any, a_row: Any, a_step: Any,
    b: Any, b_at: Any, words: Any, vectors: Any, bf16: Any,
) -> Any:  # fmt: skip
    """tile[i, v] = Σ_k a[a_at + i·a_row + k·a_step] · (vector v of row k at b[b_at])."""

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        out, left, right = (
            context.make_array(signature.args[n])(context, builder, args[n]).data for n in (0, 1, 5)
        )
        operands = (
            out,
            builder.gep(left, [args[2]]),
            args[3],
            args[4],
            builder.gep(right, [args[6]]),
        )
        for in_bf16 in (False, True)[: 1 + _HAS_BF16]:
            for count in range(1, VECTORS + 1):
                same_count = builder.icmp_signed("==", args[8], args[8].type(count))
                same_type = builder.icmp_unsigned("==", args[9], args[9].type(in_bf16))
                with builder.if_then(builder.and_(same_count, same_type)):
                    _emit_tile(builder, *operands, args[7], count, in_bf16)

    count = types.int64
    return types.none(tile, a, count, count, count, b, count, count, count, types.boolean), codegen


def _emit_tile(
    builder: Any, out: Any, a: Any, a_row: Any, a_step: Any, b: Any,
    words: Any, vectors: int, bf16: bool,
) -> None:  # fmt: skip
    number = words.type
    out, b = (builder.bitcast(pointer, FLOATS.as_pointer()) for pointer in (out, b))
    cells = [(i, v) for i in range(ROWS) for v in range(vectors)]
    sums = {cell: cgutils.alloca_once_value(builder, FLOATS(None)) for cell in cells}
    with cgutils.for_range(builder, words) as loop:
        a_k = builder.gep(a, [builder.mul(loop.index, a_step)])
        b_k = builder.gep(b, [builder.mul(loop.index, number(VECTORS))])
        right = [builder.load(builder.gep(b_k, [number(v)]), align=4) for v in range(vectors)]
        for i in range(ROWS):
            left = broadcast(
                builder, builder.load(builder.gep(a_k, [builder.mul(number(i), a_row)]))
            )
            for v in range(vectors):
                before = builder.load(sums[i, v])
                builder.store(_multiply_add(builder, before, left, right[v], bf16), sums[i, v])
    for (i, v), cell in sums.items():
        builder.store(builder.load(cell), builder.gep(out, [number(i * VECTORS + v)]), align=4)


def _multiply_add(builder: Any, total: Any, a: Any, b: Any, bf16: bool) -> Any:
    if not bf16:
        return call(builder, f"llvm.fma.v{LANES}f32", FLOATS, a, b, total)
    halves = (builder.bitcast(x, ir.VectorType(BFloat(), 2 * LANES)) for x in (a, b))
    return call(builder, "llvm.x86.avx512bf16.dpbf16ps.512", FLOATS, total, *halves)
