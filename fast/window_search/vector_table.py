"""What a window holds, read from integral sums: its normalized vector, and its thumbnail.

The sums of vectors are 32-bit integers that wrap around. Their differences are exact, however long
the recording, so an empty window is 0 and the signed root has no rounding error to magnify.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ...reference import checks, detection_checks
from ...reference.types import Floats, Ints
from ..jit import kernel, kernel_input, subkernel, summing_kernel, summing_subkernel
from ..jit.simd import lane, load, spread
from .sums import boxes_in, empty_table, integrate, sum_box

_STEPS = 2**30  # integer steps in the largest total of any column
_LABELS = 8  # how many labels are scored together, each in a lane


class VectorTable(NamedTuple):
    """Integral sums of vectors. Each of a vector's K blocks ends with its component's mass."""

    sums: Ints  # int32, a table as in sums.py
    first: int  # the grid's row at which it begins
    scale: Floats  # (K, block) float32: turns `sums` into a vector's entries

    def normalized(self, windows: Ints, *, power: bool = True, l2: bool = True) -> Floats:
        """Return the windows' vectors (W, F) float32 after the signed root and l2, or zeros."""
        out = np.empty((len(windows), self.sums.shape[-1]), np.float32)
        boxes = boxes_in(self.sums, windows, self.first)
        _normalize_all(self.sums, boxes, self.scale.ravel(), power, l2, out)
        return out

    def cell_sums(self, rows: range, w: Floats) -> Floats:
        """Return each cell's mass in units, sqnorm and scores for w (C, K, block).

        The shape is (1 + rows, n₁, n₂, 2 + C, K), and the first row is zero.
        """
        out = np.zeros((len(rows) + 1, *self.sums.shape[1:3], len(w) + 2, len(self.scale)))
        padded = np.zeros((self.scale.size, len(w) + -len(w) % _LABELS), np.float32)
        padded[:, : len(w)] = w.reshape(len(w), self.scale.size).T
        _project(self.sums, rows.start - self.first, self.scale.ravel(), padded, out[1:])
        return out


def window_vectors(cell_vectors: ArrayLike, start: ArrayLike, stop: ArrayLike) -> Floats:
    """Return each window's vector after the signed root and l2: (W, F) float64."""
    vectors = checks.cell_vectors(cell_vectors)
    windows = np.hstack(checks.windows(start, stop, vectors.shape[:-1]))
    return table_of(vectors).normalized(windows)[:, :-1].astype(np.float64)


def table_of(vectors: Floats, mass: Floats | None = None) -> VectorTable:
    """Build the table of cell vectors (*grid, F), up to a common factor.

    The mass (*grid, K) is stored with a scale of 0, so that it adds nothing to a vector.
    """
    grid, count = vectors.shape[:-1], math.prod(vectors.shape[:-1])
    mass = _in_steps(np.ones((count, 1)) if mass is None else mass.reshape(count, -1))
    blocks = _in_steps(vectors.reshape(count, -1)).reshape(*mass.shape, -1)
    scale = np.ones((mass.shape[1], blocks.shape[2] + 1), np.float32)
    scale[:, -1] = 0
    sums = empty_table(grid, scale.size, np.int32)
    write_cells(sums[1:].reshape(count, -1), np.arange(count), mass, blocks, 1.0, float(_STEPS))
    integrate(sums, 1)
    return VectorTable(sums, 0, scale)


def _in_steps(columns: Floats) -> Floats:
    values = np.asarray(columns, np.float64, "C")
    exponent = math.frexp(np.abs(values).sum(axis=0).max())[1]
    return np.ldexp(values, -exponent) * _STEPS


@kernel
def write_cells(
    out: Ints, cells: Ints, mass: Floats, gradients: Floats, per_unit: float, most: float
) -> None:
    """Write these cells' gradients (n, K, block − 1) and masses (n, K) in units, up to `most`."""
    components, length = gradients.shape[1:]
    for n in range(len(cells)):
        for k in range(components):
            if mass[n, k] * per_unit >= 0.5:
                block, values = out[cells[n], k * (length + 1) :], gradients[n, k]
                for j in range(length):
                    block[j] = np.int32(np.rint(min(max(values[j] * per_unit, -most), most)))
                block[length] = np.int32(np.rint(min(mass[n, k] * per_unit, most)))


@summing_subkernel
def signed_roots(total: Ints, scale: Floats, roots: Floats) -> float:
    """Write the signed roots of the scaled sums. Return 1 / their norm, or 0 if all are 0."""
    sqnorm = np.float32(0)
    for c in range(len(total)):
        g = np.float32(total[c]) * scale[c]
        roots[c] = math.copysign(np.sqrt(abs(g)), g)
        sqnorm += abs(g)
    return 1 / math.sqrt(sqnorm) if sqnorm > 0 else 0.0


@summing_kernel
def dot(a: Floats, b: Floats) -> float:
    total = np.float32(0)
    for c in range(len(a)):
        total += a[c] * b[c]
    return float(total)


@kernel
def _normalize_all(
    sums: Ints, boxes: Ints, scale: Floats, power: bool, l2: bool, out: Floats
) -> None:
    total = np.empty(len(scale), np.int32)
    for n in range(len(boxes)):
        sum_box(sums, boxes[n], total)
        vector = out[n]
        if power:
            factor = signed_roots(total, scale, vector)
        else:
            for c in range(len(vector)):
                vector[c] = np.float32(total[c]) * scale[c]
            factor = 1 / math.sqrt(dot(vector, vector) or math.inf) if l2 else 1.0
        for c in range(len(vector) if l2 else 0):
            vector[c] *= np.float32(factor)


@kernel
def _project(sums: Ints, first: int, scale: Floats, w: Floats, out: Floats) -> None:
    total, box = np.empty(len(scale), np.int32), np.empty(6, np.int64)
    g = np.empty(len(scale), np.float32)
    for i, j, k in np.ndindex(out.shape[:3]):
        box[0], box[1], box[2] = first + i, j, k
        box[3], box[4], box[5] = first + i + 1, j + 1, k + 1
        sum_box(sums, box, total)
        _project_cell(total, scale, w, g, out[i, j, k])


@summing_subkernel
def _project_cell(total: Ints, scale: Floats, w: Floats, g: Floats, out: Floats) -> None:
    """Write one cell's mass, sqnorm and scores.

    w has a column for each label. Even and odd entries are summed apart, so that their additions
    overlap in time.
    """
    labels, components = len(out) - 2, out.shape[1]
    length = len(g) // components
    for e in range(len(g)):
        g[e] = np.float32(total[e]) * scale[e]
    for c in range(components):
        start, last = c * length, (c + 1) * length - 1
        if total[last] <= 0:
            continue
        out[0, c], out[1, c] = total[last], dot(g[start : last + 1], g[start : last + 1])
        for first in range(0, labels, _LABELS):
            even, odd = spread(np.float32(0), _LABELS), spread(np.float32(0), _LABELS)
            for e in range(start, last, 2):
                even = even + load(w, (e, first), _LABELS) * g[np.uint64(e)]
                odd = odd + load(w, (e + 1, first), _LABELS) * g[np.uint64(e + 1)]
            if length % 2:
                even = even + load(w, (last, first), _LABELS) * g[last]
            scores = even + odd
            for label in range(min(_LABELS, labels - first)):
                out[2 + first + label, c] = lane(scores, label)


class PictureSums:
    """Integral sums of a picture (*grid, B) on one or two axes, from the grid's row `first`."""

    def __init__(self, picture: Floats, first: int = 0) -> None:
        self._axes, self._first = picture.ndim - 1, first
        sums = picture
        for axis in range(self._axes):
            sums = np.insert(sums.cumsum(axis, np.float64), 0, 0, axis)
        self._sums = kernel_input(sums.reshape(len(sums), -1, picture.shape[-1]))

    def thumbnails(
        self, windows: Ints, size: int, context: float, dtype: type = np.float32
    ) -> Floats:
        """Return the thumbnails (W, size, …, B) of windows (W, 2D)."""
        columns = self._sums.shape[2]
        out: Floats = np.empty((len(windows), size, size ** (self._axes - 1), columns), dtype)
        _shrink(self._sums, kernel_input(windows), float(self._first), float(context), out)
        return out.reshape(len(windows), *[size] * self._axes, columns)


def window_thumbnails(
    picture: ArrayLike, start: ArrayLike, stop: ArrayLike, *, size: int = 8, context: float = 0.0
) -> Floats:
    """Shrink each window to `size` samples on each axis. See `reference.window_thumbnails`."""
    values, ends = detection_checks.thumbnails(picture, start, stop, size, context)
    return PictureSums(values).thumbnails(np.hstack(ends), int(size), context, np.float64)


@kernel
def _shrink(sums: Floats, windows: Floats, first: float, context: float, out: Floats) -> None:
    """Write the thumbnails, by linear interpolation of the integral sums between cell corners."""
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
