"""Exact scores of windows, from cell vectors, one block of features at a time.

The signed root blows up the residue that a difference of integral sums leaves, so windows are
summed by addition alone. A window that extends the one before it costs only its new cells, and
nothing in a block where those are zero.
"""

import itertools
import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ...reference import checks
from ...reference.types import Floats, Ints
from ..jit import kernel, kernel_input, summing_kernel
from ..jit.subkernels import estimating_subkernel, summing_subkernel
from ..threads import parallel_for, stop_if_unwanted
from .axes import Axes, axes_of
from .checked_cells import checks_can_wait
from .float32_estimates import ROUNDOFF
from .powers import POWER_ERROR, power, rough_power

# Short blocks are more often zero, and long ones cost less for each feature.
_SHORT_BLOCK, _LONG_BLOCK = 128, 512
_ENTRIES_PER_TASK = 2**22
_ADDITIONS_PER_CALL = 2**29  # of features: a task of large windows needs several calls
# In units of the largest block: what is added before a float32 power, and the least trusted ‖z‖².
_SLIGHT, _LEAST_NORM = np.float32(2.0**-100), 2.0**-40


class Vectors(NamedTuple):
    cells: Floats  # (cells, F), kept in float32 if they came so: they are large
    axes: Axes
    block: int
    used: Floats  # (blocks, cells) the sum of each block's magnitudes
    largest: float  # a power of two above all of those
    w: Floats
    rho: float


def checked_vectors(
    cell_vectors: ArrayLike, w: ArrayLike, rho: float
) -> tuple[tuple[int, ...], Vectors]:
    """The grid and its vectors. The reference's checks run only on input that looks wrong."""
    given = cell_vectors if checks_can_wait(cell_vectors) else checks.cell_vectors(cell_vectors)
    grid, length = given.shape[:-1], given.shape[-1]
    cells = kernel_input(given, np.float32 if given.dtype == np.float32 else np.float64).reshape(
        -1, length
    )
    block, used = _SHORT_BLOCK, np.empty((-(-length // _SHORT_BLOCK), len(cells)))
    parallel_for(
        lambda rows: _measure(cells, rows.start, rows.stop, used),
        len(cells),
        _ENTRIES_PER_TASK // length,
    )
    most = used.max(axis=0)
    if not np.all(
        (most < checks.LARGEST_SUM) & ((most == 0) | (most > block / checks.LARGEST_SUM))
    ):
        checks.cell_vectors(cell_vectors)
    if np.count_nonzero(used) > used.size / 2:
        block, used = _LONG_BLOCK, np.add.reduceat(used, range(0, len(used), _LONG_BLOCK // block))
    largest, weights = 2.0 ** math.frexp(used.max())[1], kernel_input(checks.classifier(w, length))
    return grid, Vectors(cells, axes_of(grid), block, used, largest, weights, rho)


def exact_scores(vectors: Vectors, boxes: Ints) -> Floats:
    """f of boxes in running order, and −∞ for one whose vector is zero."""
    f: Floats = _score_in_parts(vectors, boxes, 1.0, np.empty(0, np.float32))[0]
    return f


def score_ranges(vectors: Vectors, boxes: Ints) -> tuple[Floats, Floats]:
    """The least and the most that each f may be, by float32 powers of float64 sums."""
    heaviest = float(np.abs(vectors.w).max()) or 1.0
    w = vectors.w / heaviest
    f, sqnorm = _score_in_parts(vectors, boxes, 1 / vectors.largest, w.astype(np.float32))
    rounding = (2 * vectors.block + 64) * ROUNDOFF + 2 * POWER_ERROR * (vectors.rho != 0.5)
    shift = 2 * float(_SLIGHT) ** vectors.rho * np.sqrt(len(w) / sqnorm.clip(_LEAST_NORM))
    error, trusted = (rounding + shift) * math.sqrt(np.sum(w**2)), sqnorm > _LEAST_NORM
    f, errors = heaviest * np.where(trusted, f, 0), heaviest * np.where(trusted, error, np.inf)
    return f - errors, f + errors


def _score_in_parts(vectors: Vectors, boxes: Ints, scale: float, rough_w: Floats) -> Floats:
    """`_score_boxes` as (2, W), in calls short enough for Ctrl-C."""
    results, ends = np.empty((2, len(boxes))), _parts(boxes, _ADDITIONS_PER_CALL // len(vectors.w))
    for first, last in itertools.pairwise(ends):
        stop_if_unwanted()
        results[:, first:last] = _score_boxes(vectors, boxes[first:last], scale, rough_w)
    return results


@kernel
def _parts(boxes: Ints, most: int) -> Ints:
    """Cut the boxes wherever `_score_boxes` has added more than `most` cells and slices."""
    (resume, begins, _), ends = _runs(boxes), np.zeros(len(boxes) + 1, np.int64)
    count = added = reached = 0
    for n, box in enumerate(boxes):
        reached = max(reached if begins[n] < 2 else 0, box[2])
        area = (box[3] - box[0]) * (box[4] - box[1])
        added += box[5] - resume[n] + area * max(box[5] - reached, 0)
        reached = max(reached, box[5])
        if added > most or n == len(boxes) - 1:
            count, added = count + 1, 0
            ends[count] = n + 1
    return ends[: count + 1]


@summing_kernel
def _measure(cells: Floats, first: int, last: int, used: Floats) -> None:
    for row in range(first, last):
        for block in range(len(used)):
            total, features = 0.0, cells[row, block * _SHORT_BLOCK : (block + 1) * _SHORT_BLOCK]
            for j in range(len(features)):
                total += abs(np.float64(features[j]))
            used[block, row] = total


@kernel
def _score_boxes(
    vectors: Vectors, boxes: Ints, scale: float, rough_w: Floats
) -> tuple[Floats, Floats]:
    """f and ‖z‖² for the cells times `scale`. With `rough_w`, they are estimates."""
    cells, used, w, (step0, step1, step2) = (
        vectors.cells,
        vectors.used,
        vectors.w,
        vectors.axes.strides,
    )
    dot, sqnorm = np.zeros(len(boxes)), np.zeros(len(boxes))
    resume, begins, ring = _runs(boxes)
    # A ring of the latest slices across the first two axes, their places, and which are not zero.
    slices, place, filled = (
        np.empty((ring, vectors.block)),
        np.empty(ring, np.int64),
        np.empty(ring, np.bool_),
    )
    scratch, singles = np.empty(vectors.block), np.empty(vectors.block, np.float32)
    for block in range(len(used)):
        features = slice(block * vectors.block, (block + 1) * vectors.block)
        weights, rough_weights, part_dot, part_sqnorm = w[features], rough_w[features], 0.0, 0.0
        total, first = scratch[: len(weights)], np.uint64(features.start)
        for n in range(len(boxes)):
            if begins[n] > 0:
                part_dot = part_sqnorm = 0.0
                for j in range(len(total)):
                    total[j] = 0.0
                for slot in range(ring if begins[n] > 1 else 0):
                    place[slot] = -1
            latest = -1  # the last slice is added while the roots are taken
            for k in range(resume[n], boxes[n, 5]):
                slot = k & (ring - 1)
                if place[slot] != k:
                    place[slot], filled[slot] = k, False
                    for i0 in range(boxes[n, 0], boxes[n, 3]):
                        for i1 in range(boxes[n, 1], boxes[n, 4]):
                            row, held = i0 * step0 + i1 * step1 + k * step2, filled[slot]
                            for j in range(len(total) if used[block, row] > 0 else 0):
                                before = slices[slot, j] if held else 0.0
                                slices[slot, j] = before + scale * cells[row, first + np.uint64(j)]
                            filled[slot] |= used[block, row] > 0
                if filled[slot]:
                    for j in range(len(total) if latest >= 0 else 0):
                        total[j] += slices[latest, j]
                    latest = slot
            if latest >= 0 and len(rough_w) > 0:
                part_dot, part_sqnorm = _rough_dot(
                    total, slices, latest, rough_weights, vectors.rho, singles
                )
            elif latest >= 0:
                part_dot, part_sqnorm = _powered_dot(total, slices, latest, weights, vectors.rho)
            dot[n] += part_dot
            sqnorm[n] += part_sqnorm
    for n in range(len(boxes)):
        dot[n] = dot[n] / math.sqrt(sqnorm[n]) if sqnorm[n] > 0 else -math.inf
    return dot, sqnorm


@kernel
def _runs(boxes: Ints) -> tuple[Ints, Ints, int]:
    """Where each window's sum resumes, and whether it begins a sum (1) or also a cross-section (2).

    Then a power of two that no window is longer than.
    """
    resume, begins, ring = np.empty(len(boxes), np.int64), np.empty(len(boxes), np.int64), 1
    for n in range(len(boxes)):
        across = n == 0
        for end in (0, 1, 3, 4):
            across |= boxes[n, end] != boxes[n - 1, end]
        along = across or boxes[n, 2] != boxes[n - 1, 2] or boxes[n, 5] < boxes[n - 1, 5]
        resume[n], begins[n] = boxes[n, 2] if along else boxes[n - 1, 5], int(along) + int(across)
        while ring < boxes[n, 5] - boxes[n, 2]:
            ring *= 2
    return resume, begins, ring


@summing_subkernel
def _powered_dot(
    g: Floats, slices: Floats, slot: int, w: Floats, rho: float
) -> tuple[float, float]:
    """Add a slice to g. Returns ⟨w, z⟩ and ‖z‖² for z = sign(g) |g|^ρ."""
    dot = sqnorm = 0.0
    if rho == 0.5:
        for j in range(len(g)):
            g[j] = value = g[j] + slices[slot, j]
            dot += w[j] * math.copysign(math.sqrt(abs(value)), value)
            sqnorm += abs(value)
    else:
        for j in range(len(g)):
            g[j] = value = g[j] + slices[slot, j]
            z = math.copysign(power(abs(value), rho), value)
            dot += w[j] * z
            sqnorm += z * z
    return dot, sqnorm


@estimating_subkernel
def _rough_dot(
    g: Floats, slices: Floats, slot: int, w: Floats, rho: float, singles: Floats
) -> tuple[float, float]:
    """The same in float32. Two loops let the second take twice as many features at a time."""
    for j in range(len(g)):
        g[j] = singles[j] = g[j] + slices[slot, j]
    dot = sqnorm = np.float32(0)
    if rho == 0.5:
        for j in range(len(g)):
            dot += w[j] * singles[j] / np.sqrt(abs(singles[j]) + _SLIGHT)
            sqnorm += abs(singles[j])
    else:
        for j in range(len(g)):
            z = singles[j] * rough_power(abs(singles[j]) + _SLIGHT, np.float32(rho - 1))
            dot += w[j] * z
            sqnorm += z * z
    return np.float64(dot), np.float64(sqnorm)
