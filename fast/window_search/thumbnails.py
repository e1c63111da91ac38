"""Windows of a picture at one small size, from the picture's integral sums."""

import numpy as np
from numpy.typing import ArrayLike

from ...reference import detection_checks
from ...reference.types import Floats, Ints
from ..jit import kernel, kernel_input
from ..jit.subkernels import subkernel


class PictureSums:
    """Of a picture (*grid, B) on one or two axes, whose first row is the grid's row `first`."""

    def __init__(self, picture: Floats, first: int = 0) -> None:
        self._axes, self._first = picture.ndim - 1, first
        sums = picture
        for axis in range(self._axes):
            sums = np.insert(sums.cumsum(axis, np.float64), 0, 0, axis)
        self._sums = kernel_input(sums.reshape(len(sums), -1, picture.shape[-1]))

    def thumbnails(
        self, windows: Ints, size: int, context: float, dtype: type = np.float32
    ) -> Floats:
        """Of windows (W, 2D): (W, size, …, B)."""
        columns = self._sums.shape[2]
        out: Floats = np.empty((len(windows), size, size ** (self._axes - 1), columns), dtype)
        _shrink(self._sums, kernel_input(windows), float(self._first), float(context), out)
        return out.reshape(len(windows), *[size] * self._axes, columns)


def window_thumbnails(
    picture: ArrayLike, start: ArrayLike, stop: ArrayLike, *, size: int = 8, context: float = 0.0
) -> Floats:
    """Each window at `size` samples on each axis. See `unburst.reference.window_thumbnails`."""
    values, ends = detection_checks.thumbnails(picture, start, stop, size, context)
    return PictureSums(values).thumbnails(np.hstack(ends), int(size), context, np.float64)


@kernel
def _shrink(sums: Floats, windows: Floats, first: float, context: float, out: Floats) -> None:
    """Between the corners of cells, integral sums are linear on each axis."""
    axes, (_, rows, across, columns) = windows.shape[1] // 2, out.shape
    corners = np.zeros((rows + 1, across + 1, columns))
    for n in range(len(windows)):
        length = windows[n, axes] - windows[n, 0]
        top, down = windows[n, 0] - first - context * length, (1 + 2 * context) * length / rows
        left, right = 0.0, 1.0
        if axes == 2:
            width = windows[n, 3] - windows[n, 1]
            left, right = windows[n, 1] - context * width, (1 + 2 * context) * width / across
        for i in range(rows + 1):
            for j in range(2 - axes, across + 1):  # on one axis, the first column stays 0
                _interpolate(sums, top + i * down, left + j * right, corners[i, j])
        per_area = 1 / (down * right)
        for i in range(rows):
            for j in range(across):
                for c in range(columns):
                    after = corners[i + 1, j + 1, c] - corners[i + 1, j, c]
                    out[n, i, j, c] = (after - corners[i, j + 1, c] + corners[i, j, c]) * per_area


@subkernel
def _interpolate(sums: Floats, row: float, column: float, out: Floats) -> None:
    last_row, last_column = sums.shape[0] - 1, sums.shape[1] - 1
    row, column = min(max(row, 0.0), last_row), min(max(column, 0.0), last_column)
    i, j = int(row), int(column)
    below, beside, u, v = min(i + 1, last_row), min(j + 1, last_column), row - i, column - j
    for c in range(len(out)):
        upper = sums[i, j, c] + v * (sums[i, beside, c] - sums[i, j, c])
        lower = sums[below, j, c] + v * (sums[below, beside, c] - sums[below, j, c])
        out[c] = upper + u * (lower - upper)
