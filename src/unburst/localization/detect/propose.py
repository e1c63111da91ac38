"""The first stage of detection: it proposes windows by their approximate score."""

from dataclasses import dataclass

import numpy as np

from ... import fast
from ...fast.window_search.label_scores import LabelScores
from ...reference.types import Floats, Ints
from ..candidates import Candidates, shortlist, thin
from ..encoder import CellTable
from ..limits import Limits, all_windows

# Both depend on the number of axes. SPACING is the distance between the lattice's windows, as a
# share of their size. REPEAT is the upper limit of a proposer's `repeats`.
SPACING = {1: 0.15, 2: 0.15, 3: 0.5}
REPEAT = {1: 0.8, 2: 0.5, 3: 0.3}
# A window that scores nearer to the SVM's negatives, at −1, is not worth rescoring. On three axes
# there are so many that an event's best one scores higher.
FLOOR = {1: -0.9, 2: -0.85, 3: -0.75}
# Each label gets this many proposals in a table, from this many windows, however low they score.
_ALWAYS, _SHORTLIST = {1: 10, 2: 3, 3: 3}, 100


def approximate_vectors(table: CellTable, windows: Ints) -> Floats:
    """Return the vectors (W, F) whose product with w is the approximate score, for ρ = ½."""
    rows = range(windows[:, 0].min(), windows[:, len(table.shape)].max())
    no_labels = np.empty((0, *table.vectors.scale.shape))
    mass, sqnorm = table.approximate_scores(rows, no_labels).mass_and_sqnorm(windows)
    return fast.approximate_normalize(
        mass, table.exact_vectors(windows, power=False, l2=False), sqnorm
    )


@dataclass(frozen=True)
class Proposer:
    w: Floats  # (C, K + 1, 2d + 1)
    bias: Floats  # (C,)
    repeats: Floats  # (C,) the IoU above which a proposal repeats a better one

    def scorer(self, table: CellTable, limits: Limits) -> LabelScores:
        """Return a scorer of the windows that start in the core. It leaves out the bias."""
        return table.approximate_scores(table.rows_under(limits.largest), self.w)

    def propose(self, table: CellTable, limits: Limits, score: LabelScores) -> Candidates:
        axes, parts = len(table.shape), []
        for windows, allowed in all_windows(limits, table.shape, table.core, SPACING[axes]):
            scores = score(windows, allowed) + self.bias.astype(np.float32)
            parts.append(shortlist(windows, scores, FLOOR[axes], _SHORTLIST))
        found = Candidates.join(parts, axes)
        found = thin(found, self.repeats[found.labels])
        return found.take(found.above(FLOOR[axes], _ALWAYS[axes]))
