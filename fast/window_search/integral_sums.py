"""Integral sums of floats whose differences do not cancel.

Each non-negative value is split into a coarse and a fine limb, both multiples of a power of two
chosen so that every partial sum is exact in float64. Inclusion and exclusion then leave no
residue: an empty window sums to 0, and empty cells do not change a bit. The fine limb is rounded
up, some 26 digits below the column's total. A sum faint enough to feel that can be repaired from
its cells.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ...reference import checks
from ...reference.types import Floats, Ints
from ..jit import kernel, kernel_input
from ..jit.subkernels import subkernel
from ..threads import parallel_for
from .corner_sums import boxes_in, empty_table, extent, integrate, sum_box

# A sum that is not faint is off by at most this share for each of its cells.
ERROR_PER_CELL = 2.0**-30


class IntegralTable(NamedTuple):
    """Integral sums of C non-negative columns."""

    cells: Floats  # (cells, C) in C order
    limbs: Floats  # a table of `corner_sums`, with C coarse and then C fine columns
    faint: Floats  # (C,) each cell adds up to ERROR_PER_CELL · faint too much


def build_table(values: Floats) -> IntegralTable:
    """From non-negative values (*grid, C)."""
    cells = kernel_input(values.reshape(-1, values.shape[-1]))
    # 50 of the 53 bits: the rest is room for rounding up and for partial sums of corners.
    coarse = np.ldexp(1.0, np.maximum(np.frexp(cells.sum(axis=0))[1] - 50, -900))
    fine = np.ldexp(coarse, len(cells).bit_length() - 50)
    limbs = empty_table(values.shape[:-1], 2 * cells.shape[1])
    _split(cells, coarse, fine, limbs[1:].reshape(len(cells), 2, -1))
    integrate(limbs, 1)
    return IntegralTable(cells, limbs, fine / ERROR_PER_CELL)


def integral_sums(values: ArrayLike) -> Floats:
    """I[p] = the sum of the window [0, p): (*grid, K) -> (*(grid + 1), K) float64."""
    values = checks.on_grid("values", values)
    table = np.pad(np.asarray(values, np.float64, "C"), [(1, 0)] * (values.ndim - 1) + [(0, 0)])
    integrate(table.reshape(*extent(table.shape[:-1]), -1), 1)
    return table


def window_sums(values: ArrayLike, start: ArrayLike, stop: ArrayLike) -> Floats:
    """The sum of each window's cells, in constant time: (*grid, K) -> (W, K) float64."""
    values = np.asarray(checks.on_grid("values", values), dtype=np.float64)
    windows = np.hstack(checks.windows(start, stop, values.shape[:-1]))
    table = build_table(np.concatenate([values.clip(0), (-values).clip(0)], axis=-1))
    sums = sum_windows(table, windows)
    return sums[:, : values.shape[-1]] - sums[:, values.shape[-1] :]


def sum_windows(table: IntegralTable, windows: Ints) -> Floats:
    """The sums (W, C) of windows (W, 2D), with the faint ones repaired."""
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
