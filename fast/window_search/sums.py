"""Integral sums: making them, and reading a window's sum from their corners.

A table has the shape (1 + n₀, n₁, n₂, C), and shorter grids get trailing axes of length 1. Entry
[i, j, k] is the sum before row i, and through j and k. Row 0 need not be zero, so a table can move
along a recording, and whole numbers may wrap around.

Differences of sums of floats would cancel. So for an `IntegralTable`, each non-negative value is
split into a coarse and a fine limb, both multiples of a power of two chosen so that every partial
sum is exact in float64. Inclusion and exclusion then leave no residue: an empty window sums to 0,
and empty cells do not change a bit. The fine limb is rounded up, some 26 digits below the column's
total. A sum faint enough to feel that can be repaired from its cells.
"""

from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ...reference import checks
from ...reference.types import Floats, Ints
from ..jit import kernel, kernel_input, subkernel
from ..threads import parallel_for

Table: TypeAlias = NDArray[Any]


def extent(grid: tuple[int, ...]) -> tuple[int, int, int]:
    first, second, third = (*grid, 1, 1)[:3]
    return first, second, third


def empty_table(grid: tuple[int, ...], columns: int, dtype: type = np.float64) -> Table:
    """Return a table of zeros, whose cells are to be written from row 1 on."""
    rows, *section = extent(grid)
    return np.zeros((1 + rows, *section, columns), dtype)


def boxes_in(sums: Table, windows: Ints, first: int = 0) -> Ints:
    """Turn windows (W, 2D) into boxes (W, 6), clipped to a table that begins at row `first`."""
    shape = (len(sums) - 1, *sums.shape[1:3])
    return _boxes(kernel_input(windows, np.int64), int(first), shape)


@kernel
def _boxes(windows: Ints, first: int, shape: tuple[int, ...]) -> Ints:
    boxes, axes = np.empty((len(windows), 6), np.int64), windows.shape[1] // 2
    for n in range(len(windows)):
        for side in range(2):
            for a in range(3):
                end = windows[n, side * axes + a] - first * (a == 0) if a < axes else side
                boxes[n, 3 * side + a] = min(max(end, 0), shape[a])
    return boxes


@kernel
def integrate(sums: Table, done: int) -> None:
    """Turn the cells from row `done` on into integral sums, which go on from the row before."""
    for i in range(done, len(sums)):
        for j in range(sums.shape[1]):
            for k in range(1, sums.shape[2]):
                _add(sums[i, j, k], sums[i, j, k - 1])
            for k in range(sums.shape[2] if j > 0 else 0):
                _add(sums[i, j, k], sums[i, j - 1, k])
        for j in range(sums.shape[1] if i > 0 else 0):
            for k in range(sums.shape[2]):
                _add(sums[i, j, k], sums[i - 1, j, k])


@subkernel
def _add(total: Table, part: Table) -> None:
    for c in range(len(total)):
        total[c] += part[c]


@subkernel
def sum_box(sums: Table, box: Ints, out: Table) -> None:
    """Write a box's sum to `out`, by inclusion and exclusion of corners. The box may be empty."""
    start, stop, low, high = box[0], box[3], box[1] - 1, box[4] - 1
    if start >= stop or low >= high or box[2] >= box[5]:
        for c in range(len(out)):
            out[c] = 0
        return
    # If the box starts at 0 on axis 1, the same corner is read twice, so that it cancels.
    inner, k = start if low >= 0 else stop, box[5] - 1
    p, q, r, s = sums[stop, high, k], sums[start, high, k], sums[stop, low, k], sums[inner, low, k]
    if low < 0:
        for c in range(len(out)):
            out[c] = p[c] - q[c]
    else:
        for c in range(len(out)):
            out[c] = (p[c] - q[c]) - (r[c] - s[c])
    if box[2] > 0:
        k = box[2] - 1
        p, q = sums[stop, high, k], sums[start, high, k]
        r, s = sums[stop, low, k], sums[inner, low, k]
        for c in range(len(out)):
            out[c] -= (p[c] - q[c]) - (r[c] - s[c])


@kernel
def sum_boxes(sums: Table, boxes: Ints) -> Table:
    out = np.empty((len(boxes), sums.shape[3]), sums.dtype)
    for n in range(len(boxes)):
        sum_box(sums, boxes[n], out[n])
    return out


# A sum that is not faint is off by at most this share for each of its cells.
ERROR_PER_CELL = 2.0**-30


class IntegralTable(NamedTuple):
    """Integral sums of C non-negative columns."""

    cells: Floats  # (cells, C) in C order
    limbs: Floats  # a table with C coarse and then C fine columns
    faint: Floats  # (C,) each cell adds up to ERROR_PER_CELL · faint too much


def build_table(values: Floats) -> IntegralTable:
    """Build the exact integral sums of non-negative values (*grid, C)."""
    cells = kernel_input(values.reshape(-1, values.shape[-1]))
    # 50 of the 53 bits: the rest is room for rounding up and for partial sums of corners.
    coarse = np.ldexp(1.0, np.maximum(np.frexp(cells.sum(axis=0))[1] - 50, -900))
    fine = np.ldexp(coarse, len(cells).bit_length() - 50)
    limbs = empty_table(values.shape[:-1], 2 * cells.shape[1])
    _split(cells, coarse, fine, limbs[1:].reshape(len(cells), 2, -1))
    integrate(limbs, 1)
    return IntegralTable(cells, limbs, fine / ERROR_PER_CELL)


def integral_sums(values: ArrayLike) -> Floats:
    """Return I[p], the sum of the window [0, p): (*grid, K) -> (*(grid + 1), K) float64."""
    values = checks.on_grid("values", values)
    table = np.pad(np.asarray(values, np.float64, "C"), [(1, 0)] * (values.ndim - 1) + [(0, 0)])
    integrate(table.reshape(*extent(table.shape[:-1]), -1), 1)
    return table


def window_sums(values: ArrayLike, start: ArrayLike, stop: ArrayLike) -> Floats:
    """Return the sum of each window's cells, in constant time: (*grid, K) -> (W, K) float64."""
    values = np.asarray(checks.on_grid("values", values), dtype=np.float64)
    windows = np.hstack(checks.windows(start, stop, values.shape[:-1]))
    table = build_table(np.concatenate([values.clip(0), (-values).clip(0)], axis=-1))
    sums = sum_windows(table, windows)
    return sums[:, : values.shape[-1]] - sums[:, values.shape[-1] :]


def sum_windows(table: IntegralTable, windows: Ints) -> Floats:
    """Return the sums (W, C) of windows (W, 2D). Very small sums are redone cell by cell."""
    boxes, sums = boxes_in(table.limbs, windows), np.empty((len(windows), len(table.faint)))
    parallel_for(lambda rows: _sum_boxes(table, boxes[rows], sums[rows]), len(boxes), 4096)
    return sums


@kernel
def _split(cells: Floats, coarse: Floats, fine: Floats, limbs: Floats) -> None:
    per_coarse, per_fine = 1 / coarse, 1 / fine
    for row in range(len(cells)):
        for c in range(cells.shape[1]):
            high = np.floor(cells[row, c] * per_coarse[c]) * coarse[c]
            rest = cells[row, c] - high
            limbs[row, 0, c] = high
            limbs[row, 1, c] = max(np.ceil(rest * per_fine[c]), 1.0) * fine[c] if rest > 0 else 0.0


@kernel
def _sum_boxes(table: IntegralTable, boxes: Ints, sums: Floats) -> None:
    scratch = np.empty(2 * sums.shape[1])
    for n in range(len(boxes)):
        sum_limbs(table, boxes[n], scratch, sums[n])
        repair_faint(table, boxes[n], sums[n])


@subkernel
def sum_limbs(table: IntegralTable, box: Ints, scratch: Floats, out: Floats) -> None:
    """Write a window's rounded-up sums (C,) to `out`. `scratch` is twice as long."""
    sum_box(table.limbs, box, scratch)
    fine = scratch[len(out) :]
    for c in range(len(out)):
        out[c] = scratch[c] + fine[c]


@subkernel
def repair_faint(table: IntegralTable, box: Ints, sums: Floats) -> None:
    """Add up the window's faint sums again, cell by cell."""
    cells, faint, (_, height, width, _) = table.cells, table.faint, table.limbs.shape
    for c in range(len(sums)):
        if 0 < sums[c] < faint[c]:
            sums[c] = 0.0
            for i in range(box[0], box[3]):
                for j in range(box[1], box[4]):
                    for k in range(box[2], box[5]):
                        sums[c] += cells[(i * height + j) * width + k, c]
