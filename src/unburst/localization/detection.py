"""What every detector does with a file's tables, and its results in the file's own units."""

import math
from typing import NamedTuple, Protocol

import numpy as np

from ..datasets.annotations import Axes, Found, found_at
from .calibration import Calibration
from .candidates import Candidates
from .grid import Grid
from .joining import Joining
from .limits import Limits
from .rivalry import RUNNER_UP, compete
from .tables import CellTable


class Searcher(Protocol):
    @property
    def limits(self) -> Limits: ...

    def search(self, table: CellTable) -> Candidates:
        """Windows that start in its core, or have moved from there by `limits.slack` at most."""

    def separate(self, found: Candidates) -> Candidates:
        """Best first, without those of neighbouring tables that repeat each other."""


class Searched(NamedTuple):
    """What one table has given."""

    found: Candidates
    probes: Candidates  # for `Joining`
    stop: int  # the row at which its core stops


class Pending:
    """A detector's candidates, until no later table can change them or come before them.

    If labels are `exclusive`, those in one place compete.
    """

    def __init__(
        self,
        detector: Searcher,
        calibration: Calibration | None = None,
        joining: Joining | None = None,
        exclusive: bool = False,
    ) -> None:
        self._detector, self._calibration, self._exclusive = detector, calibration, exclusive
        labels, self._axes = detector.limits.largest.shape
        self._joining = joining or Joining.never(labels)
        self._found = self._probes = self._winners = Candidates.join([], self._axes)

    def add(self, table: CellTable) -> Candidates:
        """Search it, and return those that have become final."""
        found = self._detector.search(table)
        return self.merge(Searched(found, Candidates.join([], self._axes), table.core.stop))

    def merge(self, new: Searched) -> Candidates:
        self._found = self._detector.separate(Candidates.join([self._found, new.found], self._axes))
        self._probes = Candidates.join([self._probes, new.probes], self._axes)
        return self._release(new.stop - self._detector.limits.slack)

    def rest(self) -> Candidates:
        return self._release(math.inf)

    def _release(self, horizon: float) -> Candidates:
        """No later candidate starts before the horizon."""
        found, into, open_until = self._joining.join(self._found, self._probes)
        if self._calibration:
            found = found._replace(scores=self._calibration.apply(found.scores, found.labels))
        if self._exclusive:
            settled = len(self._winners.labels)
            found = compete(Candidates.join([self._winners, found], self._axes), settled)
            found = found.take(np.arange(settled, len(found.labels)))
        starts = found.windows[:, 0]
        is_final = starts < np.min(starts[open_until > horizon], initial=horizon)
        final, self._found = found.take(is_final), self._found.take(~is_final[into])
        earliest = np.append(self._found.windows[:, 0], horizon).min()
        winners = Candidates.join([self._winners, final.take(final.scores > RUNNER_UP)], self._axes)
        self._winners = winners.take(winners.windows[:, self._axes] > earliest)
        self._probes = self._probes.take(self._probes.windows[:, self._axes] > earliest)
        return final


def detections(
    found: Candidates, grid: Grid, axes: Axes, name: str, labels: tuple[str, ...]
) -> list[Found]:
    """To a microsecond and a tenth of a pixel."""
    placed = grid.from_cells(found.windows)
    for column, axis in enumerate(2 * axes):
        placed[:, column] = placed[:, column].round(6 if axis == "t" else 1)
    rows = zip(found.labels.tolist(), placed.tolist(), found.scores.tolist(), strict=True)
    return [found_at(axes, name, labels[c], window, rounded(score)) for c, window, score in rows]


def rounded(score: float) -> float:
    """To significant digits, so that small probabilities keep their order."""
    return float(f"{score:.7g}")
