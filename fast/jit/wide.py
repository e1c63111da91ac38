"""Vectors as wide as the processor's registers, for kernels that serve float32 and float64 alike.

As in `simd`, each function says in numpy what it does.
"""

import math
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils, codegen, config
from numpy.typing import DTypeLike, NDArray

from .simd import Lanes, Vector, address, aligned_zeros, as_vector, compiles, vector_of

_FEATURES = codegen.get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
# Two registers at a time keep both of a core's multipliers busy.
WIDE_BYTES = 128 if "+avx512bw" in _FEATURES else 64
SINGLES = WIDE_BYTES // 4


def padded(values: NDArray[Any], dtype: DTypeLike = np.float64) -> NDArray[Any]:
    """Return an aligned copy whose last axis is padded with zeros. Call it from Python."""
    *others, length = values.shape
    copy = aligned_zeros((*others, length + -length % SINGLES), dtype)
    copy[..., :length] = values
    return copy


def width(array: NDArray[Any]) -> int:
    """Return how many of the array's entries fit in a vector. It compiles to a constant."""
    return WIDE_BYTES // array.itemsize


def load_clipped(array: NDArray[Any], at: tuple[Any, ...], count: int) -> Lanes:
    """Load as `load` does, with zeros in the lanes past the end of the last axis."""
    present = array[at[:-1]][at[-1] : at[-1] + count]
    return np.pad(present, (0, count - len(present)))


def store_clipped(array: NDArray[Any], at: tuple[Any, ...], lanes: Lanes) -> None:
    room = array[at[:-1]][at[-1] : at[-1] + len(lanes)]
    room[:] = lanes[: len(room)]


def transpose(rows: NDArray[Any], row: int, column: int, out: NDArray[Any], lane: int) -> None:
    """Transpose the square at rows[row, column], half a `width` a side, to out[column, lane]."""
    side = width(rows) // 2
    square = rows[row : row + side, column : column + side]
    out[column : column + side, lane : lane + side] = square.T


def first_lanes(lanes: Lanes, count: int) -> Lanes:
    """Keep the first `count` lanes, and set the others to 0."""
    return np.where(np.arange(len(lanes)) < count, lanes, 0)


def zero_below(lanes: Lanes, limit: Any) -> Lanes:
    """Set the lanes below `limit` to 0. A NaN stays as it is."""
    return np.where(lanes < limit, 0, lanes)


def nonzero(lanes: Lanes) -> np.uint64:
    """Return a mask with one bit for each lane, set where it is not 0, as for a NaN."""
    return np.uint64(sum(1 << int(index) for index in np.flatnonzero(lanes)))


def smaller(candidate: Lanes, best: Lanes) -> Lanes:
    """Return the smaller value in each lane. A NaN candidate loses."""
    return np.where(candidate < best, candidate, best)


def converted(lanes: Lanes, like: NDArray[Any]) -> Lanes:
    """Convert lanes of floats to the type of the array `like`."""
    return lanes.astype(like.dtype)


def as_shorts(lanes: Lanes) -> Lanes:
    """Round each lane to the nearest int16. It must be within that type's range."""
    return np.rint(lanes).astype(np.int16)


def two_to_the(lanes: Lanes) -> Lanes:
    """Return 2^x for x ≤ 0. Very small results become 0, since subnormal numbers are slow."""
    return np.where(lanes < 0.8 * np.finfo(lanes.dtype).minexp, 0, np.exp2(lanes))


def _width(array: Any) -> int:
    return int(8 * WIDE_BYTES // array.dtype.bitwidth)


@compiles(width, lambda array: types.literal(_width(array)))
def _emit_width(context: Any, _: Any, signature: Any, __: Any) -> Any:
    return context.get_constant(types.intp, signature.return_type.literal_value)


def _leading(context: Any, builder: Any, count: Any, lanes: int) -> Any:
    """Return a mask of the first `count` lanes."""
    kind = Vector(types.int32, lanes)
    numbers = context.get_value_type(kind)(list(range(lanes)))
    return builder.icmp_signed("<", numbers, as_vector(context, builder, count, types.intp, kind))


def _clipped(context: Any, builder: Any, kinds: Any, array: Any, at: Any, lanes: Vector) -> Any:
    """Return the lanes' address, whether all fit, and a function that masks those that do."""
    shape = cgutils.unpack_tuple(
        builder, context.make_array(kinds[0])(context, builder, array).shape
    )
    first = context.cast(builder, cgutils.unpack_tuple(builder, at)[-1], kinds[1][-1], types.intp)
    room = builder.sub(shape[-1], first)
    place = address(context, builder, kinds, array, at, Vector(lanes.dtype, 1))
    place = builder.bitcast(place, context.get_value_type(lanes).as_pointer())
    fits = builder.icmp_signed(">=", room, room.type(lanes.count))
    return place, fits, lambda: _leading(context, builder, room, lanes.count)


def _intrinsic(builder: Any, name: str, lanes: Vector, result: Any, *values: Any) -> Any:
    name = name.format(f"v{lanes.count}f{lanes.dtype.bitwidth}")
    kind = ir.FunctionType(result, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), values)


@compiles(load_clipped, lambda array, at, count: vector_of(array.dtype, count))
def _load_clipped(context: Any, builder: Any, signature: Any, array: Any, at: Any, _: Any) -> Any:
    lanes = signature.return_type
    place, fits, mask = _clipped(context, builder, signature.args, array, at, lanes)
    kind = context.get_value_type(lanes)
    result = cgutils.alloca_once(builder, kind)
    with builder.if_else(fits) as (whole, part):
        with whole:
            builder.store(builder.load(place, align=1, typ=kind), result)
        with part:
            given = place, cgutils.int32_t(1), mask(), kind(None)
            builder.store(
                _intrinsic(builder, "llvm.masked.load.{}.p0", lanes, kind, *given), result
            )
    return builder.load(result)


@compiles(store_clipped, lambda array, at, new: types.none if array.dtype == new.dtype else None)
def _store_clipped(
    context: Any, builder: Any, signature: Any, array: Any, at: Any, new: Any
) -> Any:
    lanes = signature.args[2]
    place, fits, mask = _clipped(context, builder, signature.args, array, at, lanes)
    with builder.if_else(fits) as (whole, part):  # some processors are slow at masked stores
        with whole:
            builder.store(new, place, align=1)
        with part:
            given = new, place, cgutils.int32_t(1), mask()
            _intrinsic(builder, "llvm.masked.store.{}.p0", lanes, ir.VoidType(), *given)
    return context.get_dummy_value()


@compiles(transpose, lambda rows, row, column, out, lane: types.none)
def _transpose(context: Any, builder: Any, signature: Any, *values: Any) -> Any:
    """Transpose a square by interleaving its upper and lower rows, log₂(side) times."""
    lanes = Vector(signature.args[0].dtype, _width(signature.args[0]) // 2)
    side, pair = lanes.count, types.UniTuple(types.intp, 2)
    row, column, lane = (
        context.cast(builder, values[i], signature.args[i], types.intp) for i in (1, 2, 4)
    )

    def line(array: int, first: Any, i: int, second: Any) -> Any:
        at = context.make_tuple(builder, pair, [builder.add(first, first.type(i)), second])
        return address(context, builder, (signature.args[array], pair), values[array], at, lanes)

    kind, mask = context.get_value_type(lanes), ir.VectorType(cgutils.int32_t, side)
    lines = [builder.load(line(0, row, i, column), align=1, typ=kind) for i in range(side)]
    woven = [lane + offset for lane in range(side) for offset in (0, side)]
    for _ in range(side.bit_length() - 1):
        lines = [
            builder.shuffle_vector(lines[i], lines[i + side // 2], mask(half))
            for i in range(side // 2)
            for half in (woven[:side], woven[side:])
        ]
    for i in range(side):
        builder.store(lines[i], line(3, column, i, lane), align=1)
    return context.get_dummy_value()


@compiles(first_lanes, lambda lanes, count: lanes if count == types.intp else None)
def _first_lanes(context: Any, builder: Any, _: Any, lanes: Any, count: Any) -> Any:
    mask = _leading(context, builder, count, lanes.type.count)
    return builder.select(mask, lanes, lanes.type(None))


@compiles(zero_below, lambda lanes, limit: lanes)
def _zero_below(context: Any, builder: Any, signature: Any, lanes: Any, limit: Any) -> Any:
    limits = as_vector(context, builder, limit, signature.args[1], signature.args[0])
    return builder.select(builder.fcmp_ordered("<", lanes, limits), lanes.type(None), lanes)


@compiles(nonzero, lambda lanes: types.uint64)
def _nonzero(_: Any, builder: Any, __: Any, lanes: Any) -> Any:
    mask = builder.fcmp_unordered("!=", lanes, lanes.type(None))
    return builder.zext(builder.bitcast(mask, ir.IntType(lanes.type.count)), ir.IntType(64))


@compiles(smaller, lambda candidate, best: best)
def _smaller(_: Any, builder: Any, __: Any, candidate: Any, best: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", candidate, best), candidate, best)


@compiles(converted, lambda lanes, like: Vector(like.dtype, lanes.count))
def _converted(context: Any, builder: Any, signature: Any, lanes: Any, _: Any) -> Any:
    before, after = signature.args[0].dtype.bitwidth, signature.return_type.dtype.bitwidth
    convert = builder.fpext if before < after else builder.fptrunc
    return convert(lanes, context.get_value_type(signature.return_type))


@compiles(as_shorts, lambda lanes: Vector(types.int16, lanes.count))
def _as_shorts(context: Any, builder: Any, signature: Any, lanes: Any) -> Any:
    whole = _intrinsic(builder, "llvm.rint.{}", signature.args[0], lanes.type, lanes)
    return builder.fptosi(whole, context.get_value_type(signature.return_type))


@compiles(two_to_the, lambda lanes: lanes)
def _two_to_the(_: Any, builder: Any, signature: Any, lanes: Any) -> Any:
    """Build 2ⁿ from its bits, and multiply it by Taylor's series for the remaining fraction."""
    number, kind = np.finfo(str(signature.return_type.dtype)), lanes.type
    integers = ir.VectorType(ir.IntType(number.bits), kind.count)
    # Adding this rounds to a whole number, and leaves 2ⁿ's exponent in the lowest bits.
    shift = kind(1.5 * 2.0**number.nmant + number.maxexp - 1)
    shifted = builder.fadd(lanes, shift)
    rest = builder.fsub(lanes, builder.fsub(shifted, shift))
    terms = [math.log(2) ** n / math.factorial(n) for n in range(7 if number.bits == 32 else 13)]
    series = kind(terms.pop())
    for term in reversed(terms):
        product = builder.fmul(series, rest, flags=["contract"])
        series = builder.fadd(product, kind(term), flags=["contract"])
    bits = builder.shl(builder.bitcast(shifted, integers), integers(number.nmant))
    power = builder.fmul(series, builder.bitcast(bits, kind))
    faint = builder.fcmp_ordered("<", lanes, kind(0.8 * number.minexp))
    return builder.select(faint, kind(None), power)
