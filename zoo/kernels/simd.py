"""A vector of float32 lanes for numba, because LLVM does not vectorise our loops by itself.

Kernels see bfloat16 tensors as int16 arrays: `load` widens them and `store` rounds them.
Nothing here checks a row index. LLVM gets no licence to fuse or reorder arithmetic, because
freshly compiled and cached code would then round differently, and a resumed run must not.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import njit, types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

CPU_FEATURES = binding.get_host_cpu_features()
LANES = 16 if CPU_FEATURES.get("avx512f") else 8

FLOATS = ir.VectorType(ir.FloatType(), LANES)
_INTS = ir.VectorType(ir.IntType(32), LANES)
_LANE_NUMBERS = ir.Constant(_INTS, list(range(LANES)))

helper = njit(forceinline=True, error_model="numpy")


class BFloat(ir.Type):
    """llvmlite has no name for this type."""

    def __str__(self) -> str:
        return "bfloat"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, BFloat)


class VectorType(types.Type):
    """LANES floats that take part in arithmetic, with each other and with scalars."""


vector = VectorType("vector")


@register_model(VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, FLOATS)


def _ints(value: int) -> ir.Constant:
    return ir.Constant(_INTS, [value] * LANES)


def broadcast(builder: Any, scalar: Any) -> Any:
    lanes = ir.Constant(ir.VectorType(scalar.type, LANES), None)
    first = builder.insert_element(lanes, scalar, ir.IntType(32)(0))
    return builder.shuffle_vector(first, lanes, _ints(0))


def call(builder: Any, name: str, result: Any, *args: Any) -> Any:
    signature = ir.FunctionType(result, [arg.type for arg in args])
    function = cgutils.get_or_insert_function(builder.module, signature, name)
    return builder.call(function, args)


def _lanewise(emit: Callable[..., Any]) -> Any:
    """Make a function of two vectors or scalars from `emit(builder, a, b)`."""

    @intrinsic
    def function(_: Any, a: Any, b: Any) -> Any:
        def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            operands = [
                value
                if kind == vector
                else broadcast(builder, context.cast(builder, value, kind, types.float32))
                for value, kind in zip(args, signature.args, strict=True)
            ]
            return emit(builder, *operands)

        return vector(a, b), codegen

    return function


def _define_operator(operators: list[Any], instruction: str) -> None:
    function = _lanewise(lambda ir_, a, b: getattr(ir_, instruction)(a, b))
    for each in operators:
        overload(each, jit_options={"forceinline": True})(
            lambda a, b: (lambda a, b: function(a, b)) if vector in (a, b) else None
        )


_define_operator([operator.add, operator.iadd], "fadd")
_define_operator([operator.sub, operator.isub], "fsub")
_define_operator([operator.mul, operator.imul], "fmul")
_define_operator([operator.truediv], "fdiv")

_first = _lanewise(lambda _, a, b: a)
# Both keep a NaN in `a`, so that divergence shows in the loss.
maximum = _lanewise(lambda ir_, a, b: ir_.select(ir_.fcmp_ordered("<", a, b), b, a))
where_positive = _lanewise(
    lambda ir_, a, b: ir_.select(ir_.fcmp_unordered(">", a, FLOATS(None)), b, FLOATS(None))
)
# Adds the integer in b's low bits to a's exponent.
_shift_exponent = _lanewise(
    lambda ir_, a, b: ir_.bitcast(
        ir_.add(ir_.bitcast(a, _INTS), ir_.shl(ir_.bitcast(b, _INTS), _ints(23))), FLOATS
    )
)


@intrinsic
def fma(_: Any, a: Any, b: Any, c: Any) -> Any:
    """a * b + c, of three vectors, rounded once."""

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return call(builder, f"llvm.fma.v{LANES}f32", FLOATS, *args)

    return vector(vector, vector, vector), codegen


@helper
def splat(value: float) -> Any:
    return _first(value, value)


@helper
def exp(x: Any) -> Any:
    """e**x for x <= 0, to float32 precision; exactly 0 below -60, which avoids denormals."""
    clamped = maximum(x, -60.0)
    rounder = 1.5 * 2**23  # adding it leaves the nearest integer in the low bits
    shifted = fma(clamped, splat(math.log2(math.e)), splat(rounder))
    power = shifted - rounder
    r = fma(power, splat(2.12194440e-4), fma(power, splat(-0.693359375), clamped))  # ln 2, in two
    series = splat(1 / 720)
    for coefficient in (1 / 120, 1 / 24, 1 / 6, 1 / 2, 1.0, 1.0):
        series = fma(series, r, splat(coefficient))
    return where_positive(x + 60.0, series * _shift_exponent(1.0, shifted))


@intrinsic
def total(_: Any, x: Any) -> Any:
    """The sum of the lanes."""

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        sums = args[0]
        for stride in (8, 4, 2, 1)[LANES < 16 :]:
            partners = ir.Constant(_INTS, [lane ^ stride for lane in range(LANES)])
            sums = builder.fadd(sums, builder.shuffle_vector(sums, sums, partners))
        return builder.extract_element(sums, ir.IntType(32)(0))

    return types.float32(x), codegen


@intrinsic
def lanes_below(_: Any, count: Any) -> Any:
    """1 in the first `count` lanes and 0 in the rest."""

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.uitofp(_mask(builder, args[0]), FLOATS)

    return vector(types.int64), codegen


def _mask(builder: Any, count: Any) -> Any:
    limit = broadcast(builder, builder.trunc(count, ir.IntType(32)))
    return builder.icmp_signed("<", _LANE_NUMBERS, limit)


def _locate(context: Any, builder: Any, kind: Any, args: Any) -> tuple[Any, Any, str]:
    """The address of matrix[row, column], the columns left in that row, and LLVM's type suffix."""
    matrix, row, column = context.make_array(kind)(context, builder, args[0]), args[1], args[2]
    width = builder.extract_value(matrix.shape, 1)
    address = builder.gep(matrix.data, [builder.add(builder.mul(row, width), column)])
    suffix = f"v{LANES}{'f32' if kind.dtype == types.float32 else 'i16'}.p0"
    return address, builder.sub(width, column), suffix


def _needs_no_mask(builder: Any, left: Any) -> Any:
    """Masks are free in AVX-512. In AVX2, a masked store takes AMD's processors many cycles."""
    return builder.icmp_signed(">=", left, left.type(LANES)) if LANES < 16 else cgutils.false_bit


@intrinsic
def load(_: Any, matrix: Any, row: Any, column: Any) -> Any:
    """matrix[row, column:column + LANES], with zeros past the row's end."""

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address, left, suffix = _locate(context, builder, matrix, args)
        stored = ir.VectorType(context.get_data_type(matrix.dtype), LANES)
        operands = address, ir.IntType(32)(2), _mask(builder, left), stored(None)
        value = call(builder, f"llvm.masked.load.{suffix}", stored, *operands)
        if matrix.dtype == types.float32:
            return value
        return builder.bitcast(builder.shl(builder.zext(value, _INTS), _ints(16)), FLOATS)

    return vector(matrix, types.int64, types.int64), codegen


def _bfloat16_bits(builder: Any, value: Any) -> Any:
    """Rounded to nearest even, in the low half of each lane."""
    bits = builder.bitcast(value, _INTS)
    odd = builder.and_(builder.lshr(bits, _ints(16)), _ints(1))
    nearest_even = builder.lshr(builder.add(bits, builder.add(odd, _ints(0x7FFF))), _ints(16))
    return builder.select(builder.fcmp_unordered("uno", value, value), _ints(0x7FC0), nearest_even)


def _round_to_bfloat16(builder: Any, value: Any) -> Any:
    halves = ir.VectorType(ir.IntType(16), LANES)
    if LANES == 16 and CPU_FEATURES.get("avx512bf16"):
        name = "llvm.x86.avx512bf16.cvtneps2bf16.512"
        return builder.bitcast(call(builder, name, ir.VectorType(BFloat(), LANES), value), halves)
    return builder.trunc(_bfloat16_bits(builder, value), halves)


def _pairing(order: list[int]) -> Any:
    def emit(builder: Any, a: Any, b: Any) -> Any:
        mask = ir.Constant(ir.VectorType(ir.IntType(32), 2 * LANES), order)
        halves = (_round_to_bfloat16(builder, x) for x in (a, b))
        return builder.bitcast(builder.shuffle_vector(*halves, mask), FLOATS)

    return _lanewise(emit)


# Two vectors as one of bfloat16 pairs: (a0, b0), (a1, b1)..., or (a0, a1), (a2, a3)..., (b0, b1)...
paired = _pairing([lane + side for lane in range(LANES) for side in (0, LANES)])
paired_along = _pairing(list(range(2 * LANES)))


@intrinsic
def store(_: Any, matrix: Any, row: Any, column: Any, value: Any) -> Any:
    """Write matrix[row, column:column + LANES], stopping at the row's end."""

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address, left, suffix = _locate(context, builder, matrix, args)
        lanes = args[3] if matrix.dtype == types.float32 else _round_to_bfloat16(builder, args[3])
        with builder.if_else(_needs_no_mask(builder, left), likely=True) as (whole, partial):
            with whole:
                builder.store(lanes, builder.bitcast(address, lanes.type.as_pointer()), align=2)
            with partial:
                operands = lanes, address, ir.IntType(32)(2), _mask(builder, left)
                call(builder, f"llvm.masked.store.{suffix}", ir.VoidType(), *operands)

    return types.none(matrix, types.int64, types.int64, value), codegen


@helper
def accumulate(matrix: np.ndarray, row: int, column: int, value: Any) -> None:
    store(matrix, row, column, load(matrix, row, column) + value)


@intrinsic
def prefetch(_: Any, matrix: Any, row: Any, column: Any) -> Any:
    """Start fetching a cache line. Any address is safe."""

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address = builder.bitcast(_locate(context, builder, matrix, args)[0], cgutils.voidptr_t)
        call(builder, "llvm.prefetch.p0", ir.VoidType(), address, *map(ir.IntType(32), (0, 2, 1)))

    return types.none(matrix, types.int64, types.int64), codegen


@helper
def scratch(vectors: int) -> np.ndarray:
    """Room for that many vectors, zeroed and aligned to a cache line, for `get` and `put`."""
    room = np.zeros(vectors * LANES + 16, np.float32)
    return room[(64 - np.int64(room.ctypes.data) % 64) % 64 // 4 :]


def _slot(context: Any, builder: Any, kind: Any, args: Any) -> Any:
    data = context.make_array(kind)(context, builder, args[0]).data
    return builder.gep(builder.bitcast(data, FLOATS.as_pointer()), [args[1]])


@intrinsic
def get(_: Any, room: Any, index: Any) -> Any:
    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_slot(context, builder, room, args), align=4)

    return vector(room, types.int64), codegen


@intrinsic
def put(_: Any, room: Any, index: Any, value: Any) -> Any:
    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        builder.store(args[2], _slot(context, builder, room, args), align=4)

    return types.none(room, types.int64, value), codegen


HASH_MULTIPLIERS = (0x2C1B3C6D, 0x297A2D39, 0x7FEB352D)


@intrinsic
def survives(_: Any, index: Any, seed: Any, threshold: Any) -> Any:
    """1 or 0 for the elements from `index` on: the vector form of `Dropout.mask`."""

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        first, key, limit = (broadcast(builder, builder.trunc(a, ir.IntType(32))) for a in args)
        bits = builder.add(builder.add(first, _LANE_NUMBERS), key)
        for multiplier in HASH_MULTIPLIERS:
            bits = builder.mul(bits, _ints(multiplier))
            bits = builder.xor(builder.xor(bits, builder.lshr(bits, _ints(15))), key)
        kept = builder.icmp_signed(">=", builder.lshr(bits, _ints(8)), limit)
        return builder.uitofp(kept, FLOATS)

    return vector(types.int64, types.int64, types.int64), codegen
