"""Integral sums whose differences do not cancel.

Each non-negative value is split into a coarse and a fine limb, both multiples of a power of two
chosen so that every partial sum is exact in float64. Inclusion and exclusion then leave no
residue: an empty window sums to 0, and empty cells do not change a bit. The fine limb is rounded
up, some 26 digits below the column's total. A sum faint enough to feel that can be repaired from
its cells.

Kernels see three grid axes; shorter grids get leading axes of length 1.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ...reference import checks
from ...reference.types import Floats, Ints
from ..jit import kernel, kernel_input
from ..jit.subkernels import subkernel
from ..threads import parallel_for

# A sum that is not faint is off by at most this share for each of its cells.
ERROR_PER_CELL = 2.0**-30


class IntegralTable(NamedTuple):
    """Integral sums of C non-negative columns. Rows are the grid's cells in C order."""

    grid: tuple[int, int, int]
    cells: Floats  # (rows, C)
    limbs: Floats  # (rows, 2, C) sums from the origin up to and including the cell
    faint: Floats  # (C,) each cell adds up to ERROR_PER_CELL · faint too much


def build_table(values: Floats) -> IntegralTable:
    """From non-negative values (*grid, C)."""
    grid = three_axes(values.shape[:-1])
    cells = kernel_input(values.reshape(-1, values.shape[-1]))
    # 50 of the 53 bits: the rest is room for rounding up and for partial sums of corners.
    coarse = np.ldexp(1.0, np.maximum(np.frexp(cells.sum(axis=0))[1] - 50, -900))
    fine = np.ldexp(coarse, len(cells).bit_length() - 50)
    limbs = np.empty((len(cells), 2, cells.shape[1]))
    _integrate(cells, coarse, fine, grid, limbs)
    return IntegralTable(grid, cells, limbs, fine / ERROR_PER_CELL)


def three_axes(grid: tuple[int, ...]) -> tuple[int, int, int]:
    first, second, third = (1, 1, *grid)[-3:]
    return first, second, third


def pad_axes(ends: Ints, fill: int) -> Ints:
    """(…, D) -> (…, 3) int64, with `fill` on the leading axes."""
    padded = np.full((*ends.shape[:-1], 3), fill, np.int64)
    padded[..., 3 - ends.shape[-1] :] = ends
    return padded


def as_boxes(start: Ints, stop: Ints) -> Ints:
    """(W, D) twice -> (W, 6): the start and the stop on three axes, as kernels take windows."""
    return np.hstack([pad_axes(start, 0), pad_axes(stop, 1)])


def integral_sums(values: ArrayLike) -> Floats:
    """I[p] = the sum of the window [0, p): (*grid, K) -> (*(grid + 1), K) float64."""
    values = checks.on_grid("values", values)
    table = np.zeros(np.add(values.shape, [1] * (values.ndim - 1) + [0]))
    sums = np.array(values, dtype=np.float64, order="C")
    _cumulate(sums.reshape(-1, values.shape[-1]), three_axes(values.shape[:-1]))
    table[(slice(1, None),) * (values.ndim - 1)] = sums
    return table


def window_sums(values: ArrayLike, start: ArrayLike, stop: ArrayLike) -> Floats:
    """The sum of each window's cells, in constant time: (*grid, K) -> (W, K) float64."""
    values = np.asarray(checks.on_grid("values", values), dtype=np.float64)
    boxes = as_boxes(*checks.windows(start, stop, values.shape[:-1]))
    table = build_table(np.concatenate([values.clip(0), (-values).clip(0)], axis=-1))
    sums = sum_boxes(table, boxes)
    return sums[:, : values.shape[-1]] - sums[:, values.shape[-1] :]


def sum_boxes(table: IntegralTable, boxes: Ints) -> Floats:
    """The sums (W, C) of non-empty windows (W, 6), with the faint ones repaired."""
    sums = np.empty((len(boxes), len(table.faint)))
    parallel_for(lambda rows: _sum_boxes(table, boxes[rows], sums[rows]), len(boxes), 4096)
    return sums


@kernel
def _integrate(
    cells: Floats, coarse: Floats, fine: Floats, grid: tuple[int, int, int], limbs: Floats
) -> None:
    per_coarse, per_fine = 1 / coarse, 1 / fine
    for row in range(len(cells)):
        for c in range(cells.shape[1]):
            high = np.floor(cells[row, c] * per_coarse[c]) * coarse[c]
            rest = cells[row, c] - high
            limbs[row, 0, c] = high
            limbs[row, 1, c] = max(np.ceil(rest * per_fine[c]), 1.0) * fine[c] if rest > 0 else 0.0
    _cumulate(limbs.reshape(len(cells), -1), grid)


@kernel
def _cumulate(rows: Floats, grid: tuple[int, int, int]) -> None:
    """Running sums along each grid axis, in place."""
    for stride, length in ((1, grid[2]), (grid[2], grid[1]), (grid[1] * grid[2], grid[0])):
        for row in range(len(rows)):
            if row // stride % length > 0:
                this, before = rows[row], rows[row - stride]
                for c in range(len(this)):
                    this[c] += before[c]


@kernel
def _sum_boxes(table: IntegralTable, boxes: Ints, sums: Floats) -> None:
    scratch = np.empty(sums.shape[1])
    for n in range(len(boxes)):
        sum_box(table, boxes[n], scratch, sums[n])
        repair_faint(table, boxes[n], sums[n])


@subkernel
def sum_box(table: IntegralTable, box: Ints, fine: Floats, out: Floats) -> None:
    """Write the rounded-up sums (C,) of a non-empty window to `out`. `fine` is scratch space."""
    limbs, (_, height, width) = table.limbs, table.grid
    if height * width == len(limbs) and box[1] == 0 and box[2] > 0:  # two corners, as on one axis
        last, before = (box[4] - 1) * width + box[5] - 1, (box[4] - 1) * width + box[2] - 1
        for c in range(len(out)):
            coarse = limbs[last, 0, c] - limbs[before, 0, c]
            out[c] = coarse + (limbs[last, 1, c] - limbs[before, 1, c])
        return
    for c in range(len(out)):
        out[c] = fine[c] = 0.0
    for corner in range(8):
        i, j, k = (
            box[3 - 3 * (corner & 1)],
            box[4 - 3 * (corner >> 1 & 1)],
            box[5 - 3 * (corner >> 2)],
        )
        if i > 0 and j > 0 and k > 0:
            row = ((i - 1) * height + j - 1) * width + k - 1
            sign = -1.0 if (corner ^ corner >> 1 ^ corner >> 2) & 1 else 1.0
            for c in range(len(out)):
                out[c] += sign * limbs[row, 0, c]
            for c in range(len(out)):
                fine[c] += sign * limbs[row, 1, c]
    for c in range(len(out)):
        out[c] += fine[c]


@subkernel
def repair_faint(table: IntegralTable, box: Ints, sums: Floats) -> None:
    """Add up the window's faint sums again, cell by cell."""
    cells, faint, (_, height, width) = table.cells, table.faint, table.grid
    for c in range(len(sums)):
        if 0 < sums[c] < faint[c]:
            sums[c] = 0.0
            for i in range(box[0], box[3]):
                for j in range(box[1], box[4]):
                    for k in range(box[2], box[5]):
                        sums[c] += cells[(i * height + j) * width + k, c]
