"""The exact score: power and l2 normalization of each window's whole vector.

The signed root magnifies the residue that a difference of integral sums leaves, so windows are
summed by addition alone, one block of features at a time. A window that extends the one before it
costs only its new cells, and nothing in a block where those are zero.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ...reference import checks
from ...reference.types import Floats, Ints, Windows
from ..jit import is_single, kernel, kernel_input, subkernel, summing_kernel, summing_subkernel
from ..jit.powers import power
from ..threads import parallel_for, plain_interrupts
from .search import WindowSearch
from .window_sets import NOTHING, START, Axes, rescaled, score_in_parts, sharing

_BLOCK = 128  # features
_ENTRIES_PER_TASK = 2**22


class _Vectors(NamedTuple):
    cells: Floats  # (cells, F), kept in float32 if they came so, because they are large
    rows: Ints  # (n₀, n₁, n₂) the row of each cell
    used: Floats  # (blocks, cells) the sum of each block's magnitudes
    w: Floats
    rho: float

    def score(self, boxes: Ints) -> Floats:
        """Return f of boxes in running order, or −∞ for one whose vector is zero."""
        return score_in_parts(lambda part: _score_boxes(self, part), boxes, len(self.w))


@plain_interrupts()
def exact_window_scores(
    cell_vectors: ArrayLike,
    w: ArrayLike,
    start: ArrayLike,
    stop: ArrayLike,
    *,
    rho: float = 0.5,
    bias: float = 0.0,
    size_power: float = 0.0,
) -> Floats:
    """Return the exact score of each window [start, stop), both (W, D): (W,) float64."""
    scoring = checks.scoring(rho, bias, size_power)
    axes, vectors = _checked(cell_vectors, w, scoring.rho)
    boxes, rows = axes.running_boxes(*checks.windows(start, stop, axes.grid))
    f, scores = vectors.score(boxes), np.empty(len(boxes))
    f[f == -np.inf] = 0
    scores[rows] = rescaled(f, boxes, scoring.bias, scoring.size_power)
    return scores


def exact_search(
    cell_vectors: ArrayLike,
    w: ArrayLike,
    *,
    min_size: ArrayLike = 1,
    max_size: ArrayLike | None = None,
    top: int | None = 1,
    rho: float = 0.5,
    bias: float = 0.0,
    size_power: float = 0.0,
    max_overlap: float = 0.0,
) -> Windows:
    """Return the `top` best windows by exact score. See `unburst.reference.exact_search`."""
    scoring = checks.scoring(rho, bias, size_power)
    axes, vectors = _checked(cell_vectors, w, scoring.rho)
    query = checks.query(axes.grid, min_size, max_size, top, max_overlap)
    return WindowSearch(axes, query, scoring, vectors.score).scan()


def _checked(cell_vectors: ArrayLike, w: ArrayLike, rho: float) -> tuple[Axes, _Vectors]:
    given = checks.cell_vectors(cell_vectors)
    axes, length = Axes(given.shape[:-1]), given.shape[-1]
    weights = kernel_input(checks.classifier(w, length))
    cells = kernel_input(given, np.float32 if is_single(given) else np.float64).reshape(-1, length)
    used = np.empty((math.ceil(length / _BLOCK), len(cells)))
    parallel_for(
        lambda rows: _measure(cells, rows.start, rows.stop, used),
        len(cells),
        _ENTRIES_PER_TASK // length,
    )
    rows = axes.arranged(np.arange(len(cells)))[..., 0].copy()
    return axes, _Vectors(cells, rows, used, weights, rho)


@summing_kernel
def _measure(cells: Floats, first: int, last: int, used: Floats) -> None:
    for row in range(first, last):
        for block in range(len(used)):
            total, features = 0.0, cells[row, block * _BLOCK : (block + 1) * _BLOCK]
            for j in range(len(features)):
                total += abs(np.float64(features[j]))
            used[block, row] = total


@kernel
def _score_boxes(vectors: _Vectors, boxes: Ints) -> Floats:
    """Return f of boxes in running order, or −∞ for one whose vector is zero.

    A slice is the sum of a cross-section at one place on axis 0. A ring buffer keeps the latest.
    """
    dots, sqnorms, shared = np.zeros(len(boxes)), np.zeros(len(boxes)), sharing(boxes)[0]
    ring = 1
    for n in range(len(boxes)):
        while ring < boxes[n, 3] - boxes[n, 0]:
            ring *= 2
    slices, total = np.empty((ring, _BLOCK)), np.empty(_BLOCK)
    places, filled = np.empty(ring, np.int64), np.empty(ring, np.bool_)
    for block in range(len(vectors.used)):
        w = vectors.w[block * _BLOCK : (block + 1) * _BLOCK]
        dot = sqnorm = 0.0
        for n in range(len(boxes)):
            if shared[n] == NOTHING:
                places.fill(-1)
            if shared[n] != START:
                total.fill(0.0)
                dot = sqnorm = 0.0
            changed = False
            for place in range(boxes[n - 1, 3] if shared[n] == START else boxes[n, 0], boxes[n, 3]):
                slot = place & (ring - 1)
                if places[slot] != place:
                    places[slot] = place
                    filled[slot] = _sum_slice(vectors, block, place, boxes[n], slices[slot])
                if filled[slot]:
                    changed = True
                    for j in range(len(w)):
                        total[j] += slices[slot, j]
            if changed:
                dot, sqnorm = _powered_dot(total, w, vectors.rho)
            dots[n] += dot
            sqnorms[n] += sqnorm
    for n in range(len(boxes)):
        dots[n] = dots[n] / math.sqrt(sqnorms[n]) if sqnorms[n] > 0 else -math.inf
    return dots


@subkernel
def _sum_slice(vectors: _Vectors, block: int, place: int, box: Ints, out: Floats) -> bool:
    """Write one block of a slice to `out`. Returns False, and writes nothing, if it is empty."""
    filled = False
    for j in range(box[1], box[4]):
        for k in range(box[2], box[5]):
            row = vectors.rows[place, j, k]
            if vectors.used[block, row] > 0:
                features = vectors.cells[row, block * _BLOCK : (block + 1) * _BLOCK]
                for i in range(len(features)):
                    out[i] = (out[i] if filled else 0.0) + np.float64(features[i])
                filled = True
    return filled


@summing_subkernel
def _powered_dot(g: Floats, w: Floats, rho: float) -> tuple[float, float]:
    """Return ⟨w, z⟩ and ‖z‖² for z = sign(g) |g|^ρ."""
    dot = sqnorm = 0.0
    if rho == 0.5:
        for j in range(len(w)):
            dot += w[j] * math.copysign(math.sqrt(abs(g[j])), g[j])
            sqnorm += abs(g[j])
    else:
        for j in range(len(w)):
            z = math.copysign(power(abs(g[j]), rho), g[j])
            dot += w[j] * z
            sqnorm += z * z
    return dot, sqnorm
