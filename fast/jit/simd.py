"""Vectors of a few lanes that kernels keep in registers.

numba vectorizes a plain loop, but holds no sums in registers across an outer one, and pays for
alias checks at every start. Each function here says in numpy what it does, and runs so with the JIT
off. Compiled, it is portable LLVM vector code. Lanes also take +, −, × and /, with each other or
with a number, and a product may be fused with a sum.
"""

import math
import operator
from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable
from numpy.typing import DTypeLike, NDArray

Lanes: TypeAlias = NDArray[Any]
Emitter = TypeVar("Emitter", bound=Callable[..., Any])

_CACHE_LINE = 64


def aligned_zeros(shape: tuple[int, ...], dtype: DTypeLike = np.float64) -> NDArray[Any]:
    """Return zeros that start on a cache line, which numpy's own do not. Call it from Python."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    memory = np.zeros(size + _CACHE_LINE, np.uint8)
    first = -memory.ctypes.data % _CACHE_LINE
    return memory[first : first + size].view(dtype).reshape(shape)


def load(array: NDArray[Any], at: tuple[Any, ...], count: int) -> Lanes:
    """Load a constant `count` of entries along a C-ordered array's last axis, at indices ≥ 0."""
    return np.array(array[(*at[:-1], at[-1] + np.arange(count))])


def store(array: NDArray[Any], at: tuple[Any, ...], lanes: Lanes) -> None:
    array[(*at[:-1], at[-1] + np.arange(len(lanes)))] = lanes


def spread(value: Any, count: int) -> Lanes:
    return np.full(count, value)


def lane(lanes: Lanes, index: int) -> Any:
    return lanes[index]


def total(lanes: Lanes) -> Any:
    """Add up lanes of floats. Their number must be a power of two."""
    return lanes.sum()


def larger(candidate: Lanes, best: Lanes) -> Lanes:
    """Return the larger value in each lane. A NaN candidate loses."""
    return np.where(candidate > best, candidate, best)


def root(lanes: Lanes) -> Lanes:
    return np.asarray(np.sqrt(lanes))


def not_below(lanes: Lanes, limit: Lanes) -> np.uint64:
    """Return a mask with one bit for each lane, set where it is at least `limit` or NaN."""
    return np.uint64(sum(1 << int(index) for index in np.flatnonzero(~(lanes < limit))))


def lowest_bit(bits: np.uint64) -> int:
    """Return the position of the lowest set bit, or 64 if there is none."""
    return (int(bits) & -int(bits)).bit_length() - 1 if bits else 64


def pair_products(pairs: Lanes, pair: np.int32) -> Lanes:
    """Return each lane's dot product with `pair`. Each int32 holds two int16."""
    halves = pairs.view(np.int16).reshape(-1, 2).astype(np.int32)
    return halves @ np.array([pair], np.int32).view(np.int16)


def as_singles(integers: Lanes) -> Lanes:
    return integers.astype(np.float32)


class Vector(types.Type):  # type: ignore[misc]
    def __init__(self, dtype: Any, count: int) -> None:
        self.dtype, self.count = dtype, count
        super().__init__(f"{count} × {dtype}")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: Vector) -> None:
        element = manager.lookup(kind.dtype).get_value_type()
        super().__init__(manager, kind, ir.VectorType(element, kind.count))


def compiles(
    function: Callable[..., Any], result_type: Callable[..., Any], *forms: tuple[Any, ...]
) -> Callable[[Emitter], Emitter]:
    """Compile calls of `function` to emit(context, builder, signature, *values)."""

    def register(emit: Emitter) -> Emitter:
        type_callable(function)(lambda _: result_type)
        for form in forms or [(types.VarArg(types.Any),)]:
            lower_builtin(function, *form)(lambda *call: emit(*call[:3], *call[3]))
        return emit

    return register


def vector_of(dtype: Any, count: Any) -> Vector | None:
    known = isinstance(count, types.IntegerLiteral)
    return Vector(types.unliteral(dtype), count.literal_value) if known else None


def _pick(builder: Any, vector: Any, lanes: Any) -> Any:
    chosen = ir.VectorType(cgutils.int32_t, len(lanes))(list(lanes))
    return builder.shuffle_vector(vector, vector, chosen)


def as_vector(context: Any, builder: Any, value: Any, kind: Any, wanted: Vector) -> Any:
    if kind == wanted:
        return value
    number, empty = context.cast(builder, value, kind, wanted.dtype), context.get_value_type(wanted)
    first = builder.insert_element(empty(None), number, cgutils.int32_t(0))
    return _pick(builder, first, [0] * wanted.count)


def address(context: Any, builder: Any, kinds: Any, array: Any, at: Any, lanes: Vector) -> Any:
    given = zip(cgutils.unpack_tuple(builder, at), kinds[1], strict=True)
    first = [context.cast(builder, index, kind, types.intp) for index, kind in given]
    last = [*first[:-1], builder.add(first[-1], cgutils.intp_t(lanes.count - 1))]
    place = context, builder, kinds[0], context.make_array(kinds[0])(context, builder, array)
    cgutils.get_item_pointer(*place, last, boundscheck=context.enable_boundscheck)
    pointer = cgutils.get_item_pointer(*place, first, boundscheck=context.enable_boundscheck)
    return builder.bitcast(pointer, context.get_value_type(lanes).as_pointer())


def _fits(array: Any, at: Any) -> bool:
    return bool(array.layout == "C" and array.ndim == len(at))


@compiles(load, lambda array, at, n: vector_of(array.dtype, n) if _fits(array, at) else None)
def _load(context: Any, builder: Any, signature: Any, array: Any, at: Any, _: Any) -> Any:
    lanes = signature.return_type
    place = address(context, builder, signature.args, array, at, lanes)
    return builder.load(place, align=1, typ=context.get_value_type(lanes))


@compiles(
    store,
    lambda array, at, new: types.none if _fits(array, at) and array.dtype == new.dtype else None,
)
def _store(context: Any, builder: Any, signature: Any, array: Any, at: Any, lanes: Any) -> Any:
    place = address(context, builder, signature.args, array, at, signature.args[2])
    builder.store(lanes, place, align=1)
    return context.get_dummy_value()


@compiles(spread, vector_of)
def _spread(context: Any, builder: Any, signature: Any, value: Any, _: Any) -> Any:
    return as_vector(context, builder, value, signature.args[0], signature.return_type)


@compiles(lane, lambda lanes, index: lanes.dtype)
def _lane(_: Any, builder: Any, __: Any, lanes: Any, index: Any) -> Any:
    return builder.extract_element(lanes, index)


@compiles(total, lambda lanes: lanes.dtype)
def _total(_: Any, builder: Any, __: Any, lanes: Any) -> Any:
    while half := lanes.type.count // 2:
        lanes = builder.fadd(*(_pick(builder, lanes, range(i, i + half)) for i in (0, half)))
    return builder.extract_element(lanes, cgutils.int32_t(0))


@compiles(larger, lambda candidate, best: best)
def _larger(_: Any, builder: Any, __: Any, candidate: Any, best: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", candidate, best), candidate, best)


@compiles(root, lambda lanes: lanes)
def _root(_: Any, builder: Any, signature: Any, lanes: Any) -> Any:
    name = f"llvm.sqrt.v{lanes.type.count}f{signature.return_type.dtype.bitwidth}"
    kind = ir.FunctionType(lanes.type, [lanes.type])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), [lanes])


@compiles(not_below, lambda lanes, limit: types.uint64)
def _not_below(_: Any, builder: Any, __: Any, lanes: Any, limit: Any) -> Any:
    bits = builder.bitcast(builder.fcmp_unordered(">=", lanes, limit), ir.IntType(lanes.type.count))
    return builder.zext(bits, ir.IntType(64))


@compiles(lowest_bit, lambda bits: types.int64 if bits == types.uint64 else None)
def _lowest_bit(_: Any, builder: Any, __: Any, bits: Any) -> Any:
    return builder.cttz(bits, cgutils.false_bit)


@compiles(pair_products, lambda pairs, pair: pairs)
def _pair_products(context: Any, builder: Any, signature: Any, pairs: Any, pair: Any) -> Any:
    """Emit the pattern that LLVM compiles to a single pmaddwd instruction on x86."""
    count = 2 * pairs.type.count
    short, wide = (ir.VectorType(ir.IntType(bits), count) for bits in (16, 32))
    factors = pairs, as_vector(context, builder, pair, signature.args[1], signature.args[0])
    products = builder.mul(*(builder.sext(builder.bitcast(each, short), wide) for each in factors))
    return builder.add(*(_pick(builder, products, range(i, count, 2)) for i in (0, 1)))


@compiles(as_singles, lambda integers: Vector(types.float32, integers.count))
def _as_singles(context: Any, builder: Any, signature: Any, integers: Any) -> Any:
    return builder.sitofp(integers, context.get_value_type(signature.return_type))


def _common_vector(left: Any, right: Any) -> Any:
    vectors = {kind for kind in (left, right) if isinstance(kind, Vector)}
    return vectors.pop() if len(vectors) == 1 else None


def _compile_operator(name: str, instruction: str) -> None:
    def emit(context: Any, builder: Any, signature: Any, *values: Any) -> Any:
        result, typed = signature.return_type, zip(values, signature.args, strict=True)
        vectors = [as_vector(context, builder, *each, result) for each in typed]
        if isinstance(result.dtype, types.Integer):
            return getattr(builder, instruction)(*vectors)
        return getattr(builder, f"f{instruction}")(*vectors, flags=["contract"])

    forms = (Vector, Vector), (Vector, types.Number), (types.Number, Vector)
    for function in (name, f"i{name}"):
        compiles(getattr(operator, function), _common_vector, *forms)(emit)


for _names in (("add", "add"), ("sub", "sub"), ("mul", "mul"), ("truediv", "div")):
    _compile_operator(*_names)
