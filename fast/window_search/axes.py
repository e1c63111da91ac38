"""The three axes that search works on: the grid's, from the shortest to the longest.

Inner loops run along the last axis, so it had better be long. Cells are not moved for that.
"""

from typing import NamedTuple

import numpy as np

from ...reference.types import Ints
from ..jit import kernel, kernel_input


class Axes(NamedTuple):
    order: Ints  # (3,) which of the padded grid's axes each one is
    shape: tuple[int, int, int]
    strides: tuple[int, int, int]  # in cells


def three_axes(grid: tuple[int, ...]) -> tuple[int, int, int]:
    first, second, third = (1, 1, *grid)[-3:]
    return first, second, third


def axes_of(grid: tuple[int, ...]) -> Axes:
    shape = np.array(three_axes(grid))
    order, strides = np.argsort(shape, kind="stable"), np.array([shape[1] * shape[2], shape[2], 1])
    return Axes(order, three_axes(shape[order].tolist()), three_axes(strides[order].tolist()))


def onto(axes: Axes, ends: Ints, fill: int) -> Ints:
    """(…, D) -> (…, 3), with `fill` on the axes that the grid lacks."""
    padded = np.full((*ends.shape[:-1], 3), fill, np.int64)
    padded[..., 3 - ends.shape[-1] :] = ends
    return np.ascontiguousarray(padded[..., axes.order])


def in_running_order(axes: Axes, start: Ints, stop: Ints) -> tuple[Ints, Ints]:
    """Windows as boxes (W, 6), sorted so that they share running sums, and where each came from."""
    columns = axes.order - 3 + start.shape[1]  # negative for an axis that the grid lacks
    key: Ints = np.zeros(len(start), np.int64)
    for column, cells in zip(columns, axes.shape, strict=True):
        if column >= 0:
            key = (key * cells + start[:, column]) * cells + stop[:, column] - 1
    order = np.argsort(key, kind="stable")
    return _boxes(
        kernel_input(start, np.int64), kernel_input(stop, np.int64), columns, order
    ), order


@kernel
def _boxes(start: Ints, stop: Ints, columns: Ints, order: Ints) -> Ints:
    boxes = np.empty((len(order), 6), np.int64)
    for n, row in enumerate(order):
        for axis, column in enumerate(columns):
            boxes[n, axis] = start[row, column] if column >= 0 else 0
            boxes[n, 3 + axis] = stop[row, column] if column >= 0 else 1
    return boxes
