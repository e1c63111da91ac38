"""Integral sums of any type: making them, and reading a window's sum from their corners.

A table has the shape (1 + n₀, n₁, n₂, C), and shorter grids get trailing axes of length 1. Entry
[i, j, k] is the sum before row i, and through j and k. Row 0 need not be zero, so a table can move
along a recording, and whole numbers may wrap around.
"""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ...reference.types import Ints
from ..jit import kernel, kernel_input
from ..jit.subkernels import subkernel

Table: TypeAlias = NDArray[Any]


def extent(grid: tuple[int, ...]) -> tuple[int, int, int]:
    first, second, third = (*grid, 1, 1)[:3]
    return first, second, third


def empty_table(grid: tuple[int, ...], columns: int, dtype: type = np.float64) -> Table:
    """Zeros, for cells to be written from row 1 on."""
    rows, *section = extent(grid)
    return np.zeros((1 + rows, *section, columns), dtype)


def boxes_in(sums: Table, windows: Ints, first: int = 0) -> Ints:
    """Starts, then stops (W, 2D) -> (W, 6), clipped to a table that begins at row `first`."""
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
    """By inclusion and exclusion, four corners at a time. The box may be empty."""
    start, stop, low, high = box[0], box[3], box[1] - 1, box[4] - 1
    if start >= stop or low >= high or box[2] >= box[5]:
        for c in range(len(out)):
            out[c] = 0
        return
    # Nothing lies before an axis begins: there, two corners that cancel are read.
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
