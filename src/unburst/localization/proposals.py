"""The first stage: the approximate score of many labels, on one set of masses and norms."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from .. import fast
from ..fast.jit import kernel_input, summing_kernel
from ..reference.types import Floats, Ints
from .candidates import Candidates, best_of, thin
from .limits import Limits, all_windows
from .tables import CellTable, as_boxes, integrate, sum_box, sum_boxes

# By the number of axes: how far apart the lattice's windows lie, as a share of their size, and the
# IoU above which a proposal repeats a better one.
SPACING = {1: 0.15, 2: 0.15, 3: 0.5}
_REPEAT = {1: 0.8, 2: 0.5, 3: 0.3}
# A window that scores nearer to the SVM's negatives, at −1, is not worth rescoring. On three axes
# there are so many that an event's best one scores higher.
_FLOOR = {1: -0.9, 2: -0.85, 3: -0.75}
# Each label gets this many proposals in a table, from this many windows, however low they score.
_ALWAYS, _SHORTLIST = {1: 10, 2: 3, 3: 3}, 100
_LEAST_MASS = 1e-6  # less is what the sums' rounding leaves in an empty window


class ApproximateScores:
    """For the windows that lie within these rows of a table. Scores lack the bias."""

    def __init__(self, table: CellTable, rows: range, w: Floats) -> None:
        self._first, self._labels, columns = rows.start, len(w), table.cell_columns(rows, w)
        self._sums = columns.reshape(*columns.shape[:3], -1)
        integrate(self._sums[0], self._sums[1:])

    def __call__(self, windows: Ints, allowed: NDArray[np.bool_]) -> Floats:
        """(W, C), and −∞ where a label does not allow a window or it has no descriptors."""
        scores = np.full(allowed.shape, -np.inf, np.float32)
        _score(self._sums, self._boxes(windows), kernel_input(allowed, np.bool_), scores)
        return scores

    def mass_and_sqnorm(self, windows: Ints) -> tuple[Floats, Floats]:
        totals = sum_boxes(self._sums, self._boxes(windows))
        mass, sqnorm = np.hsplit(totals, self._labels + 2)[:2]
        return mass * (mass > _LEAST_MASS), sqnorm.clip(0) * (mass > _LEAST_MASS)

    def _boxes(self, windows: Ints) -> Ints:
        return as_boxes(windows, self._first, (len(self._sums) - 1, *self._sums.shape[1:3]))


def approximate_vectors(table: CellTable, windows: Ints) -> Floats:
    """The vectors (W, F) whose product with w is the approximate score, for ρ = ½."""
    rows = range(windows[:, 0].min(), windows[:, len(table.shape)].max())
    no_labels = np.empty((0, *table.scale.shape))
    mass, sqnorm = ApproximateScores(table, rows, no_labels).mass_and_sqnorm(windows)
    return fast.approximate_normalize(
        mass, table.exact_vectors(windows, power=False, l2=False), sqnorm
    )


@dataclass(frozen=True)
class Proposer:
    w: Floats  # (C, K + 1, 2d + 1)
    bias: Floats  # (C,)

    def propose(self, table: CellTable, limits: Limits) -> Candidates:
        axes, rows = len(table.shape), table.rows_under(limits.largest)
        score, parts = ApproximateScores(table, rows, self.w), []
        for windows, allowed in all_windows(limits, table.shape, table.core, SPACING[axes]):
            scores = score(windows, allowed) + self.bias.astype(np.float32)
            row, label = best_of(scores, _FLOOR[axes], _SHORTLIST)
            parts.append(Candidates(windows[row], label, scores[row, label]))
        found = thin(Candidates.join(parts, axes), _REPEAT[axes])
        return found.take(found.above(_FLOOR[axes], _ALWAYS[axes]))


@summing_kernel
def _score(sums: Floats, boxes: Ints, allowed: NDArray[np.bool_], scores: Floats) -> None:
    flat = np.empty(sums.shape[3])
    totals = flat.reshape(scores.shape[1] + 2, -1)
    mass, sqnorm, factor = totals[0], totals[1], np.empty(totals.shape[1])
    for n in range(len(boxes)):
        sum_box(sums, boxes[n], flat)
        norm = described = 0.0
        for k in range(len(factor)):
            factor[k] = 1 / math.sqrt(mass[k] if mass[k] > _LEAST_MASS else math.inf)
            norm += factor[k] * factor[k] * sqnorm[k]
        for k in range(len(factor) - 1):  # the last component is that of still cells
            described += factor[k]
        for label in range(scores.shape[1] if described > 0 else 0):
            if allowed[n, label]:
                dot = 0.0
                for k in range(len(factor)):
                    dot += factor[k] * totals[2 + label, k]
                scores[n, label] = dot / math.sqrt(norm) if norm > 0 else 0.0
