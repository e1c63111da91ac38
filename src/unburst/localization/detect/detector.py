"""The detector that `train` builds: the approximate score proposes, and exact ones decide."""

import math
from dataclasses import dataclass

import numpy as np

from ...fast.window_search.label_scores import LabelScores
from ...reference.types import Floats, Ints
from ..candidates import Candidates, Overlap, apart, deficits, peaks, shortlist, thin
from ..encoder import CellTable, Reach
from ..grid import distinct, first_of_each, sizes
from ..limits import Limits
from .propose import Proposer
from .refine import Refiner
from .rescore import Rescorer
from .templates import Templates

# Two detections of a label may overlap this much, depending on the number of axes.
APART = {1: Overlap(1.0, 0.3), 2: Overlap(0.3, 0.95), 3: Overlap(0.1, 0.5)}
# Refined boxes have moved onto their objects, which may overlap, or lie in a box around several.
_REFINED_APART = Overlap(0.5, 1.0)
_CLIMB_FROM = {1: -0.3, 2: -0.8, 3: -0.5}  # a proposal that is rescored lower is not moved
_SAME_HILL = {1: 0.6, 2: 0.5, 3: 0.3}  # nor is one that overlaps a better one by this IoU
_SHORTLIST = 10  # a label keeps so many of a table's windows, even below its floor


def reach_of(largest: Ints, shares: Floats) -> Reach:
    """Return the rows that a table needs around its core, for these sizes (D,) and parts."""
    longest, slack = int(largest[0]), int(largest[0]) // 2
    before, after = -shares[:, 0].min() * longest, shares[:, len(largest)].max() * longest
    return Reach(math.ceil(before) + slack, math.ceil(after) + slack, largest)


@dataclass(frozen=True)
class TwoStages:
    limits: Limits
    proposer: Proposer
    rescorer: Rescorer
    refiner: Refiner | None = None
    templates: Templates | None = None

    def reach(self, largest: Ints) -> Reach:
        return reach_of(largest, self.rescorer.shares)

    def search(self, table: CellTable, score: LabelScores | None = None) -> Candidates:
        """Return a table's candidates. `score` is the proposer's `scorer`, if it exists yet."""
        axes, score = len(table.shape), score or self.proposer.scorer(table, self.limits)
        proposed, _ = distinct(self.proposer.propose(table, self.limits, score).windows)
        found = self._rescored(table, proposed)
        starts = thin(found.take(found.above(_CLIMB_FROM[axes], 1)), _SAME_HILL[axes])
        found = Candidates.join([self.rescorer.climb(table, starts, self.limits), found], axes)
        met = found.take(first_of_each(np.column_stack([found.windows, found.labels]))[0])
        met = self._with_templates(table, met)
        found = peaks(met, APART[axes])[0]
        if self.refiner:
            return self.refiner.refine(table, found, met, self.rescorer, self.limits)
        return found

    def _rescored(self, table: CellTable, windows: Ints) -> Candidates:
        """Score each proposal for all labels, since the first stage confuses similar ones."""
        allowed = self.limits.within(table.shape).allow(sizes(windows)[:, None])
        scores = self.rescorer.scores(table, windows, self.limits, allowed)
        return shortlist(windows, scores, self.rescorer.floors, _SHORTLIST)

    def _with_templates(self, table: CellTable, found: Candidates) -> Candidates:
        """Mix in the templates' scores, after dropping intervals too far behind to win."""
        if not self.templates:
            return found
        if len(table.shape) == 1:  # among boxes, templates often overturn a clear lead
            found = found.take(deficits(found, APART[1]) <= self.templates.leeway[found.labels])
        return found._replace(scores=self.templates.mix(table, *found))

    def separate(self, found: Candidates) -> Candidates:
        """Keep the best window of each place and label, and trim intervals that overlap."""
        axes = self.limits.largest.shape[1]
        most = _REFINED_APART if self.refiner and axes == 2 else APART[axes]
        found = found.take(peaks(found, most)[1])
        return apart(found) if axes == 1 else found

    def score(self, table: CellTable, windows: Ints) -> Floats:
        scores = self.rescorer.scores(table, windows, self.limits)
        if self.templates:
            rows, labels = np.indices(scores.shape).reshape(2, -1)
            mixed = self.templates.mix(table, windows[rows], labels, scores.ravel())
            return mixed.reshape(scores.shape)
        return scores
