"""The exact score: power and l2 normalization of each window's whole vector.

The signed root blows up the residue that a difference of integral sums leaves, so windows are
summed by addition alone. A window that extends the one before it costs only its new cells.
"""

import math

import numpy as np
from numpy.typing import ArrayLike

from ..reference import checks
from ..reference.types import Floats, Ints, Windows
from .integral import as_boxes, three_axes
from .jit import kernel, kernel_input, summing_kernel
from .searching import Scorer, find_windows, rescaled
from .threads import parallel_for

# Features summed at a time, so that the running sum stays in the L1 cache.
_BLOCK = 512
_ENTRIES_PER_TASK = 2**23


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
    """The exact score of each window [start, stop), both (W, D): (W,) float64."""
    vectors = checks.cell_vectors(cell_vectors)
    scoring = checks.scoring(rho, bias, size_power)
    boxes = as_boxes(*checks.windows(start, stop, vectors.shape[:-1]))
    order = np.lexsort(boxes.T[[5, 2, 4, 1, 3, 0]])
    f = np.empty(len(boxes))
    f[order] = _scorer(vectors, w, scoring.rho)(boxes[order])
    return rescaled(f, boxes, scoring)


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
    """The `top` best windows by exact score. See `unburst.reference.exact_search`."""
    vectors = checks.cell_vectors(cell_vectors)
    scoring = checks.scoring(rho, bias, size_power)
    query = checks.query(vectors.shape[:-1], min_size, max_size, top, max_overlap)
    return find_windows(query, scoring, "exhaustive", _scorer(vectors, w, scoring.rho), None)


def _scorer(vectors: Floats, w: ArrayLike, rho: float) -> Scorer:
    length = vectors.shape[-1]
    weights = kernel_input(checks.classifier(w, length))
    # Cell vectors are large, so float32 is read as it is. Sums are float64 either way.
    dtype = np.float32 if vectors.dtype == np.float32 else np.float64
    cells = kernel_input(vectors, dtype).reshape(*three_axes(vectors.shape[:-1]), length)

    def score(boxes: Ints) -> Floats:
        f = np.empty(len(boxes))
        parallel_for(
            lambda rows: _score_boxes(cells, weights, boxes[rows], rho, f[rows]),
            len(f),
            _ENTRIES_PER_TASK // length,
        )
        return f

    return score


@kernel
def _score_boxes(cells: Floats, w: Floats, boxes: Ints, rho: float, f: Floats) -> None:
    """The exact f of each window, and −∞ for one whose vector is zero."""
    dot, sqnorm = np.zeros(len(boxes)), np.zeros(len(boxes))
    longest = 1
    for box in boxes:
        longest = max(longest, box[5] - box[2])
    # A ring of the latest slices across the first two axes, and the place that each belongs to.
    slices, place = np.empty((longest, min(_BLOCK, len(w)))), np.empty(longest, np.int64)
    for first in range(0, len(w), _BLOCK):
        block = w[first : first + _BLOCK]
        total, reached = np.empty(len(block)), 0
        for n in range(len(boxes)):
            box, previous = boxes[n], boxes[n - 1]
            new_section = n == 0 or _differ_across(box, previous)
            if new_section:
                place[:] = -1
            if new_section or box[2] != previous[2] or box[5] < reached:
                total[:], reached = 0, box[2]
            for k in range(reached, box[5]):
                part = slices[k % longest, : len(block)]
                if place[k % longest] != k:
                    place[k % longest] = k
                    _sum_slice(cells, box, k, first, part)
                for j in range(len(total)):
                    total[j] += part[j]
            reached = box[5]
            block_dot, block_sqnorm = _powered_dot(total, block, rho)
            dot[n] += block_dot
            sqnorm[n] += block_sqnorm
    for n in range(len(boxes)):
        f[n] = dot[n] / math.sqrt(sqnorm[n]) if sqnorm[n] > 0 else -math.inf


@kernel
def _differ_across(a: Ints, b: Ints) -> bool:
    return bool(a[0] != b[0] or a[1] != b[1] or a[3] != b[3] or a[4] != b[4])


@kernel
def _sum_slice(cells: Floats, box: Ints, k: int, first: int, out: Floats) -> None:
    out[:] = 0
    for i in range(box[0], box[3]):
        for j in range(box[1], box[4]):
            features = cells[i, j, k, first:]
            for feature in range(len(out)):
                out[feature] += features[feature]


@summing_kernel
def _powered_dot(g: Floats, w: Floats, rho: float) -> tuple[float, float]:
    """⟨w, z⟩ and ‖z‖² for z = sign(g) |g|^ρ."""
    dot = sqnorm = 0.0
    if rho == 0.5:
        for j in range(len(g)):
            dot += w[j] * math.copysign(math.sqrt(abs(g[j])), g[j])
            sqnorm += abs(g[j])
    else:
        for j in range(len(g)):
            z = math.copysign(abs(g[j]) ** rho, g[j])
            dot += w[j] * z
            sqnorm += z * z
    return dot, sqnorm
