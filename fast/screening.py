"""A float32 matrix product that screens candidates, which are then measured in float64.

It is a kernel and no BLAS call because BLAS starts threads of its own, which fight the pool's.
Its innermost tile is written as vector instructions, since numba's loops do not keep a tile in
registers and run several times slower.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, overload

from ..reference.types import Floats
from .jit import kernel, kernel_input

TILE_ROWS, TILE_COLUMNS = 6, 16  # 12 of AVX2's 16 registers
BLOCK = 8 * TILE_ROWS  # rows screened at a time
SAFE_IN_FLOAT32 = 1e30


def panels(matrix: Floats) -> Floats:
    """(m, K) -> float32 (⌈K / 16⌉, m, 16): the right-hand side of `multiply`."""
    clipped = np.clip(matrix, -SAFE_IN_FLOAT32, SAFE_IN_FLOAT32)
    padded = np.pad(clipped, ((0, 0), (0, -matrix.shape[1] % TILE_COLUMNS)))
    return kernel_input(padded.reshape(len(matrix), -1, TILE_COLUMNS).swapaxes(0, 1), np.float32)


@kernel
def block_buffers(b: Floats) -> tuple[Floats, Floats]:
    """The left-hand side and the result of `multiply`, for BLOCK rows."""
    left = np.zeros((BLOCK, b.shape[1]), np.float32)
    return left, np.empty((BLOCK, len(b) * TILE_COLUMNS), np.float32)


@kernel
def multiply(a: Floats, b: Floats, out: Floats) -> None:
    """out = a @ b, for `panels` b and its `block_buffers`."""
    for panel in range(len(b)):
        for row in range(0, BLOCK, TILE_ROWS):
            _tile(a, b, out, row, panel)


def product_error(terms: int) -> float:
    """How far an entry of the product may be off, as a share of its terms' summed magnitudes."""
    return (terms + 8) * 2.0**-23


def _tile(a: Floats, b: Floats, out: Floats, row: int, panel: int) -> None:
    """One tile of the product. Compiled code runs `_vector_tile` in its place."""
    rows, column = slice(row, row + TILE_ROWS), panel * TILE_COLUMNS
    out[rows, column : column + TILE_COLUMNS] = a[rows] @ b[panel]


def _emit_tile(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
    typed = list(zip(signature.args, arguments, strict=True))
    a, b, out = ((kind, context.make_array(kind)(context, builder, x)) for kind, x in typed[:3])
    row, panel = arguments[3:]
    vector, index = cgutils.ir.VectorType(cgutils.ir.FloatType(), TILE_COLUMNS), cgutils.intp_t
    first_lane = cgutils.ir.VectorType(cgutils.int32_t, TILE_COLUMNS)(None)

    def address(array: Any, *position: Any) -> Any:
        return cgutils.get_item_pointer(context, builder, *array, position)

    def vector_address(array: Any, *position: Any) -> Any:
        return builder.bitcast(address(array, *position), vector.as_pointer())

    rows = [builder.add(row, index(i)) for i in range(TILE_ROWS)]
    sums = [cgutils.alloca_once_value(builder, vector(None)) for _ in rows]
    with cgutils.for_range(builder, builder.extract_value(a[1].shape, 1)) as loop:
        columns = builder.load(vector_address(b, panel, loop.index, index(0)), align=4)
        for i, total in zip(rows, sums, strict=True):
            scalar = builder.load(address(a, i, loop.index))
            lane = builder.insert_element(vector(None), scalar, cgutils.int32_t(0))
            spread = builder.shuffle_vector(lane, lane, first_lane)
            product = builder.fmul(spread, columns, flags=["contract"])
            builder.store(builder.fadd(builder.load(total), product, flags=["contract"]), total)
    column = builder.mul(panel, index(TILE_COLUMNS))
    for i, total in zip(rows, sums, strict=True):
        builder.store(builder.load(total), vector_address(out, i, column), align=4)


def _type_tile(_: Any, a: Any, b: Any, out: Any, row: Any, panel: Any) -> Any:
    return types.void(a, b, out, types.intp, types.intp), _emit_tile


_vector_tile = intrinsic(_type_tile)


def _compiled_tile(a: Any, b: Any, out: Any, row: Any, panel: Any) -> Callable[..., None]:
    return lambda a, b, out, row, panel: _vector_tile(a, b, out, row, panel)


overload(_tile, strict=False)(_compiled_tile)
