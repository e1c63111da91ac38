"""Integral sums of cell vectors over a stretch of the first axis, and the kernels that read them.

The sums are 32-bit integers that wrap around. Their differences are exact, however long the
recording: an empty window is 0, and the signed root meets no residue.

Kernels see three axes. Shorter grids get trailing axes of length 1.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..fast.jit import kernel, kernel_input, summing_kernel
from ..reference.types import Floats, Ints
from .grid import Numbers, ends


class CellTable(NamedTuple):
    """Answers for the windows that start in `core` on the first axis, and for their surroundings.

    A vector has K + 1 components of 2d + 1 entries: see `Encoder`.
    """

    sums: NDArray[np.int32]  # (rows + 1, n₁, n₂, F): [i, j, k] is up to row i, and through j and k
    first: int  # the grid's row at which `sums` begins
    core: range
    shape: tuple[int, ...]  # of the whole grid
    unit: float  # what 1 in `sums` stands for
    scale: Floats  # (K + 1, 2d + 1) float32: turns `sums` into a vector's entries

    def holds(self, windows: Ints) -> NDArray[np.bool_]:
        """Whether each window starts in the core."""
        return (self.core.start <= windows[:, 0]) & (windows[:, 0] < self.core.stop)

    def rows_under(self, largest: Ints) -> range:
        """Those that the core's windows cover, if none is larger than any of these (C, D)."""
        return range(self.core.start, min(self.core.stop + largest[:, 0].max(), self.shape[0]))

    def clip(self, windows: Ints) -> Ints:
        """To the grid."""
        return windows.clip(0, 2 * self.shape)

    def keys(self, windows: Ints) -> Ints:
        """A number for each window of the table, in the order of their starts."""
        start, stop = (
            end - self.first * np.eye(len(self.shape), dtype=int)[0] for end in ends(windows)
        )
        extent = np.add((len(self.sums), *self.shape[1:]), 1).tolist()
        return np.asarray(np.ravel_multi_index((*start.T, *stop.T), 2 * extent))

    def exact_vectors(self, windows: Ints, *, power: bool = True, l2: bool = True) -> Floats:
        """With the signed root, and with l2: (W, F) float32. An empty window gives zeros."""
        out = np.empty((len(windows), self.sums.shape[-1]), np.float32)
        _normalize_all(self.sums, self._boxes(windows), self.scale.ravel(), power, l2, out)
        return out

    def exact_scores(self, windows: Ints, w: Floats, rows: Ints) -> Floats:
        """exact_vectors(windows)[n] @ w[rows[n]]. Equal windows in a row share their vector."""
        out = np.empty(len(windows))
        weights, rows = kernel_input(w, np.float32), kernel_input(rows, np.int64)
        _score_all(self.sums, self._boxes(windows), self.scale.ravel(), weights, rows, out)
        return out

    def is_described(self, windows: Ints) -> NDArray[np.bool_]:
        """Whether each window holds any descriptor."""
        length = self.scale.shape[1]
        masses = np.ascontiguousarray(self.sums[..., length - 1 : -1 : length])
        return np.asarray(sum_boxes(masses, self._boxes(windows)).any(axis=1))

    def cell_columns(self, rows: range, w: Floats) -> Floats:
        """Each cell's mass, sqnorm and scores for w (C, K + 1, 2d + 1), after a row of zeros.

        Returns (1 + rows, n₁, n₂, 2 + C, K + 1).
        """
        columns = np.zeros((len(rows) + 1, *self.sums.shape[1:3], len(w) + 2, len(self.scale)))
        by_component = kernel_input(np.swapaxes(w, 0, 1), np.float32)
        _project(self.sums, rows.start - self.first, self.scale.ravel(), by_component, columns[1:])
        columns[..., 0, :] *= self.unit
        return columns

    def _boxes(self, windows: Ints) -> Ints:
        return as_boxes(windows, self.first, (len(self.sums) - 1, *self.sums.shape[1:3]))


def as_boxes(windows: Ints, first: int, shape: tuple[int, ...]) -> Ints:
    """(W, 6) from row `first` on, and clipped to these three axes."""
    return _as_boxes(kernel_input(windows, np.int64), int(first), shape)


@kernel
def _as_boxes(windows: Ints, first: int, shape: tuple[int, ...]) -> Ints:
    boxes, axes = np.empty((len(windows), 6), np.int64), windows.shape[1] // 2
    for n, side, a in np.ndindex(len(windows), 2, 3):
        end = windows[n, side * axes + a] - first * (a == 0) if a < axes else side
        boxes[n, 3 * side + a] = min(max(end, 0), shape[a])
    return boxes


@kernel
def add_cells(
    sums: Numbers, cells: Ints, mass: Floats, gradients: Floats, per_unit: float, most: float
) -> None:
    """Write the occupied cells' gradients (n, K, 2d) and masses (n, K) in units, up to `most`."""
    components, length = gradients.shape[1:]
    for n in range(len(cells)):
        for k in range(components):
            if mass[n, k] * per_unit >= 0.5:
                out, values = sums[cells[n], k * (length + 1) :], gradients[n, k]
                for j in range(length):
                    out[j] = np.int32(np.rint(min(max(values[j] * per_unit, -most), most)))
                out[length] = np.int32(np.rint(min(mass[n, k] * per_unit, most)))


@kernel
def integrate(before: Numbers, rows: Numbers) -> None:
    """Turn cells (rows, n₁, n₂, F) into integral sums that go on from `before` (n₁, n₂, F)."""
    for i in range(len(rows)):
        for j in range(rows.shape[1]):
            for k in range(1, rows.shape[2]):
                _add(rows[i, j, k], rows[i, j, k - 1])
            if j > 0:
                _add(rows[i, j].ravel(), rows[i, j - 1].ravel())
        _add(rows[i].ravel(), rows[i - 1].ravel() if i else before.ravel())


@kernel
def _add(total: Numbers, part: Numbers) -> None:
    for c in range(len(total)):
        total[c] += part[c]


@kernel
def sum_box(sums: Numbers, box: Ints, out: Numbers) -> None:
    """By inclusion and exclusion, in the type of `sums`."""
    if box[0] >= box[3] or box[1] >= box[4] or box[2] >= box[5]:
        out[:] = 0
        return
    for corner in range(4):
        j, k = box[4 - 3 * (corner & 1)] - 1, box[5 - 3 * (corner >> 1)] - 1
        if j >= 0 and k >= 0:
            plus, minus = (box[3], box[0]) if corner % 3 == 0 else (box[0], box[3])
            added, removed = sums[plus, j, k], sums[minus, j, k]
            if corner == 0:
                for c in range(len(out)):
                    out[c] = added[c] - removed[c]
            else:
                for c in range(len(out)):
                    out[c] += added[c] - removed[c]


@kernel
def sum_boxes(sums: Numbers, boxes: Ints) -> Numbers:
    out = np.empty((len(boxes), sums.shape[3]), sums.dtype)
    for n in range(len(boxes)):
        sum_box(sums, boxes[n], out[n])
    return out


@summing_kernel
def _signed_roots(total: Numbers, scale: Floats, roots: Floats) -> float:
    """Returns 1 over their norm, whose square is Σ|g|, or 0."""
    sqnorm = np.float32(0)
    for c in range(len(total)):
        g = np.float32(total[c]) * scale[c]
        roots[c] = math.copysign(np.sqrt(abs(g)), g)
        sqnorm += abs(g)
    return 1 / math.sqrt(sqnorm) if sqnorm > 0 else 0.0


@kernel
def _normalize_all(
    sums: Numbers, boxes: Ints, scale: Floats, power: bool, l2: bool, out: Floats
) -> None:
    total = np.empty(len(scale), np.int32)
    for n in range(len(boxes)):
        sum_box(sums, boxes[n], total)
        vector = out[n]
        if power:
            factor = _signed_roots(total, scale, vector)
        else:
            for c in range(len(vector)):
                vector[c] = np.float32(total[c]) * scale[c]
            factor = 1 / math.sqrt(_dot(vector, vector) or math.inf) if l2 else 1.0
        for c in range(len(vector) if l2 else 0):
            vector[c] *= np.float32(factor)


@kernel
def _score_all(
    sums: Numbers, boxes: Ints, scale: Floats, w: Floats, rows: Ints, out: Floats
) -> None:
    total, roots, factor = np.empty(len(scale), np.int32), np.empty_like(scale), 0.0
    for n in range(len(boxes)):
        is_new = n == 0
        for end in range(6):
            is_new |= boxes[n, end] != boxes[n - 1, end]
        if is_new:
            sum_box(sums, boxes[n], total)
            factor = _signed_roots(total, scale, roots)
        out[n] = factor * _dot(roots, w[rows[n]])


@summing_kernel
def _dot(a: Floats, b: Floats) -> float:
    total = np.float32(0)
    for c in range(len(a)):
        total += a[c] * b[c]
    return float(total)


@summing_kernel
def _project(sums: Numbers, first: int, scale: Floats, w: Floats, columns: Floats) -> None:
    """For each cell and component: its mass in units, its sqnorm, and a score for each of w[k]."""
    total, box = np.empty(len(scale), np.int32), np.empty(6, np.int64)
    components, labels, length = w.shape
    g = np.empty(length, np.float32)
    for i, j, k in np.ndindex(columns.shape[:3]):
        box[0], box[1], box[2] = first + i, j, k
        box[3], box[4], box[5] = first + i + 1, j + 1, k + 1
        sum_box(sums, box, total)
        out = columns[i, j, k]
        for c in range(components):
            entries, scales = total[c * length :], scale[c * length :]
            if entries[length - 1] > 0:
                for e in range(length):
                    g[e] = np.float32(entries[e]) * scales[e]
                out[0, c], out[1, c] = entries[length - 1], _dot(g, g)
                for label in range(labels):
                    out[2 + label, c] = _dot(g, w[c, label])
