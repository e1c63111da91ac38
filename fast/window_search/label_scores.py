"""The approximate score of listed windows for many labels, which share their masses and norms."""

import math

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ...reference import detection_checks
from ...reference.types import Floats, Ints, Proposals
from ..jit import kernel, kernel_input, summing_subkernel
from ..normalization import times_squared
from .sums import boxes_in, integrate, sum_box, sum_boxes
from .vector_table import VectorTable, table_of

MASS, SQNORM, SCORES = range(3)  # rows of a window's sums (2 + C, K)


class LabelScores:
    """Scores the windows within some rows of a table, at ρ = ½ and without the bias.

    Masses are whole numbers, so a component that a window lacks leaves no residue. A window needs
    mass in one of the first `telling` components.
    """

    def __init__(self, table: VectorTable, rows: range, w: Floats, telling: int) -> None:
        cells, self._first, self._telling = table.cell_sums(rows, w), rows.start, telling
        self._sums, self._shape = cells.reshape(*cells.shape[:3], -1), cells.shape[3:]
        integrate(self._sums, 1)

    def __call__(self, windows: Ints, allowed: NDArray[np.bool_]) -> Floats:
        """Return scores (W, C) float32, with −∞ where a window is not allowed or has no mass."""
        scores = np.full(allowed.shape, -np.inf, np.float32)
        boxes = boxes_in(self._sums, windows, self._first)
        _score_all(self._sums, boxes, kernel_input(allowed, np.bool_), self._telling, scores)
        return scores

    def mass_and_sqnorm(self, windows: Ints) -> tuple[Floats, Floats]:
        totals = sum_boxes(self._sums, boxes_in(self._sums, windows, self._first))
        totals = totals.reshape(-1, *self._shape)
        return totals[:, MASS], totals[:, SQNORM].clip(0) * (totals[:, MASS] > 0)


def propose_windows(
    mass: ArrayLike,
    cell_vectors: ArrayLike,
    w: ArrayLike,
    bias: ArrayLike,
    start: ArrayLike,
    stop: ArrayLike,
    *,
    floor: float = 0.0,
    always: int = 0,
) -> Proposals:
    """Return the windows and labels that reach the floor. See `reference.propose_windows`."""
    mass, vectors, w, bias, ends = detection_checks.proposing(
        mass, cell_vectors, w, bias, start, stop, floor, always
    )
    components, windows = mass.shape[-1], np.hstack(ends)
    blocks = np.pad(w.reshape(len(w), components, -1), [(0, 0), (0, 0), (0, 1)])
    score = LabelScores(table_of(vectors, mass), range(len(mass)), blocks, components)
    return best_of(score(windows, np.ones((len(windows), len(w)), bool)) + bias, floor, always)


def best_of(scores: Floats, floor: Floats | float, always: int) -> Proposals:
    """Return the finite scores (W, C) that reach their label's floor or are its `always` best."""
    kept, by_label = min(always, len(scores)), scores.T.copy()
    least = np.full(len(by_label), floor, scores.dtype)
    for label, its in enumerate(by_label):
        if np.count_nonzero(its >= least[label]) < kept:
            least[label] = np.partition(its, -kept)[-kept]
    least = least.clip(np.finfo(scores.dtype).min)
    rows, labels = np.divmod(np.flatnonzero(scores >= least), scores.shape[1])
    return Proposals(rows, labels, scores[rows, labels])


@summing_subkernel
def _discount(totals: Floats, factor: Floats) -> float:
    """Write each component's 1 / √Q, or 0, from a window's sums. Returns L of Eq. 14."""
    for k in range(len(factor)):
        factor[k] = 1 / math.sqrt(totals[MASS, k] if totals[MASS, k] > 0 else math.inf)
    sqnorm = 0.0
    for k in range(len(factor)):
        sqnorm += times_squared(factor[k], totals[SQNORM, k])
    return sqnorm


@summing_subkernel
def _discounted_sum(factor: Floats, values: Floats) -> float:
    """Return the numerator of the score (Eq. 5)."""
    total = 0.0
    for k in range(len(factor)):
        total += factor[k] * values[k]
    return total


@kernel
def _score_all(
    sums: Floats, boxes: Ints, allowed: NDArray[np.bool_], telling: int, scores: Floats
) -> None:
    flat = np.empty(sums.shape[3])
    totals = flat.reshape(SCORES + scores.shape[1], -1)
    factor = np.empty(totals.shape[1])
    for n in range(len(boxes)):
        sum_box(sums, boxes[n], flat)
        sqnorm, k = _discount(totals, factor), 0
        while k < telling and factor[k] == 0:
            k += 1
        per_norm = 1 / math.sqrt(sqnorm) if sqnorm > 0 else 0.0
        for label in range(scores.shape[1] if k < telling else 0):
            if allowed[n, label]:
                scores[n, label] = per_norm * _discounted_sum(factor, totals[SCORES + label])
