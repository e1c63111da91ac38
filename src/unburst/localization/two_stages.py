"""The detector that `train` builds: the approximate score proposes, and the exact one decides."""

import math
from dataclasses import dataclass

from ..reference.types import Floats, Ints
from .candidates import Candidates, Overlap, apart, peaks
from .encoder import Reach
from .limits import Limits
from .proposals import Proposer
from .rescoring import Climber, Rescorer
from .tables import Table

# By the number of axes: how much two detections of a label may overlap.
APART = {1: Overlap(1.0, 0.3), 2: Overlap(0.3, 0.95), 3: Overlap(0.1, 0.5)}
_CLIMB_FROM = {1: -0.5, 2: -0.8, 3: -0.5}  # a proposal that is rescored lower stays where it is


def reach_of(largest: Ints, shares: Floats) -> Reach:
    """For windows up to this size (D,) with these parts, whose ends may yet move."""
    longest, slack = int(largest[0]), _slack(largest)
    before, after = -shares[:, 0].min() * longest, shares[:, len(largest)].max() * longest
    return Reach(math.ceil(before) + slack, math.ceil(after) + slack, largest)


@dataclass(frozen=True)
class TwoStages:
    limits: Limits
    proposer: Proposer
    rescorer: Rescorer

    def reach(self, largest: Ints) -> Reach:
        return reach_of(largest, self.rescorer.shares)

    def search(self, table: Table) -> Candidates:
        windows, labels, _ = self.proposer.propose(table, self.limits)
        climber, slack = (
            Climber(self.rescorer, table, self.limits),
            _slack(self.limits.largest.max(axis=0)),
        )
        found = Candidates(windows, labels, climber.scores(windows, labels))
        axes = len(table.shape)
        promising = found.above(_CLIMB_FROM[axes], 1)
        rows = range(table.core.start - slack, table.core.stop + slack)
        met = climber.climb(found.take(promising), rows)
        return peaks(Candidates.join([met, found.take(~promising)], axes), APART[axes])[0]

    def finish(self, by_table: list[Candidates], shape: tuple[int, ...]) -> Candidates:
        """One file's candidates, best first. Intervals of one label do not overlap."""
        found = Candidates.join(by_table, len(shape))
        found = found.take(peaks(found, APART[len(shape)])[1])
        return apart(found) if len(shape) == 1 else found

    def score(self, table: Table, windows: Ints) -> Floats:
        return self.rescorer.scores(table, windows, self.limits)


def _slack(largest: Ints) -> int:
    return int(largest[0]) // 2
