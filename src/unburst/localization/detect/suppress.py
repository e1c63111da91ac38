"""Turns the candidates of a file's tables into detections, with one in each place.

Labels that never overlap in the training data compete for each place.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from ...datasets.annotations import Axes, Band, Found, found_at
from ...datasets.overlap import intersections, volumes
from ...fast.jit import kernel, kernel_input
from ...fast.window_search.list_suppression import sizes_of_pair
from ...reference.types import Floats, Ints
from ..candidates import Candidates, apart
from ..encoder import CellTable
from ..grid import Grid, Numbers, ends, sizes
from ..limits import Limits
from .calibrate import Calibration, sigmoid
from .join import Joining

# A beaten window keeps this share of its probability, which is less than any default threshold.
# It still ranks, since the second choice of a label is often the right one.
RUNNER_UP = 0.2
SAME_PLACE = 0.3  # of the smaller window: two that share more cannot be neighbours
_NEARLY_SURE, _LEAST_DOUBT = 1 - 1e-5, 1e-15  # no detection is certain


def covered(a: Numbers, b: Numbers) -> Floats:
    """Return (n, m): for each pair, the share of the smaller window that lies in the other."""
    smaller = np.minimum.outer(volumes(a), volumes(b))
    return np.asarray(intersections(a, b) / smaller.clip(1e-12))


def _beaten(found: Candidates, strong: NDArray[np.bool_], rank: Floats) -> NDArray[np.bool_]:
    """Return whether each candidate loses to a `strong`, higher-ranked one of another label."""
    windows, by_start = kernel_input(found.windows), np.argsort(found.windows[:, 0])
    starts, longest = windows[by_start, 0], sizes(windows)[:, 0].max(initial=0)
    near = starts.searchsorted(np.column_stack([windows[:, 0] - longest, ends(windows)[1][:, 0]]))
    in_turn = np.flatnonzero(strong)[np.argsort(-rank[strong], kind="stable")]
    return _take_turns(windows, kernel_input(found.labels, np.int64), in_turn, by_start, near)


@kernel
def _take_turns(
    windows: Floats, labels: Ints, in_turn: Ints, by_start: Ints, near: Ints
) -> NDArray[np.bool_]:
    """Return which windows lose, when each unbeaten one in turn beats its overlapping rivals.

    A window's possible rivals are its `near` range of `by_start`.
    """
    has_lost, has_won = np.zeros(len(labels), np.bool_), np.zeros(len(labels), np.bool_)
    for n in in_turn:
        if has_lost[n]:
            continue
        has_won[n] = True
        for rival in by_start[near[n, 0] : near[n, 1]]:
            if labels[rival] != labels[n] and not has_won[rival]:
                shared, size, other = sizes_of_pair(windows, n, windows, rival)
                has_lost[rival] |= shared > SAME_PLACE * min(size, other)
    return has_lost


def compete(found: Candidates, rank: Floats) -> Candidates:
    """Let labels compete. Of the likely candidates in one place, the highest `rank` wins.

    The losers' probabilities are lowered, and winning intervals are shortened until none overlap.
    """
    strong = found.scores > RUNNER_UP
    has_lost, windows = _beaten(found, strong, rank), found.windows.astype(np.float64)
    if windows.shape[1] == 2:
        rows = np.flatnonzero(strong & ~has_lost)
        rows = rows[np.argsort(-rank[rows], kind="stable")]
        windows[rows] = apart(Candidates(windows[rows], np.zeros_like(rows), rank[rows])).windows
    return Candidates(windows, found.labels, found.scores * np.where(has_lost, RUNNER_UP, 1))


class Searcher(Protocol):
    @property
    def limits(self) -> Limits: ...

    def search(self, table: CellTable) -> Candidates:
        """Return windows that start in the table's core, or within `limits.slack` rows of it."""

    def separate(self, found: Candidates) -> Candidates:
        """Sort best first, and drop windows that neighbouring tables have both found."""


class TableResult(NamedTuple):
    """What was found in one table."""

    found: Candidates
    probes: Candidates  # for `Joining`
    stop: int  # the row at which its core stops


class Pending:
    """Holds candidates back until no later table can change them or come before them.

    If labels are `exclusive`, those in one place compete: `by_score`, or else by probability.
    """

    def __init__(
        self,
        detector: Searcher,
        calibration: Calibration | None = None,
        joining: Joining | None = None,
        exclusive: bool = False,
        by_score: bool = True,
    ) -> None:
        self._detector, self._calibration, self._exclusive = detector, calibration, exclusive
        self._by_score = by_score
        labels, self._axes = detector.limits.largest.shape
        self._joining = joining or Joining.never(labels)
        self._found = self._probes = self._winners = Candidates.join([], self._axes)
        self.reached = -math.inf  # the row before which every candidate has been returned

    def merge(self, new: TableResult) -> Candidates:
        """Add the next table's candidates, and return those that have become final."""
        self._found = self._detector.separate(Candidates.join([self._found, new.found], self._axes))
        self._probes = Candidates.join([self._probes, new.probes], self._axes)
        return self._release(new.stop - self._detector.limits.slack)

    def rest(self) -> Candidates:
        return self._release(math.inf)

    def _release(self, horizon: float) -> Candidates:
        """Return the final candidates, given that no later one starts before the row `horizon`."""
        found, into, open_until = self._joining.join(self._found, self._probes)
        scores = found.scores
        if self._calibration:
            found = found._replace(scores=self._calibration.apply(scores, found.labels))
        if self._exclusive:
            settled = len(self._winners.labels)  # they have won already, and outrank all others
            rank = sigmoid(scores) if self._by_score else found.scores
            rank = np.append(self._winners.scores + 1, rank)
            found = compete(Candidates.join([self._winners, found], self._axes), rank)
            found = found.take(np.arange(settled, len(found.labels)))
        starts = found.windows[:, 0]
        is_final = starts < np.min(starts[open_until > horizon], initial=horizon)
        final, self._found = found.take(is_final), self._found.take(~is_final[into])
        self.reached = earliest = np.append(self._found.windows[:, 0], horizon).min()
        winners = Candidates.join([self._winners, final.take(final.scores > RUNNER_UP)], self._axes)
        self._winners = winners.take(winners.windows[:, self._axes] > earliest)
        self._probes = self._probes.take(self._probes.windows[:, self._axes] > earliest)
        return final


def detections(
    found: Candidates,
    grid: Grid,
    axes: Axes,
    name: str,
    labels: tuple[str, ...],
    bands: Sequence[Band] = (),
) -> list[Found]:
    """Convert cells to the file's units, rounded to a microsecond or a tenth of a pixel."""
    placed = grid.from_cells(found.windows)
    for column, axis in enumerate(2 * axes):
        placed[:, column] = placed[:, column].round(6 if axis == "t" else 1)
    rows = zip(found.labels.tolist(), placed.tolist(), found.scores.tolist(), strict=True)
    return [
        found_at(axes, name, labels[c], window, rounded(score), bands[c] if bands else None)
        for c, window, score in rows
    ]


def rounded(score: float) -> float:
    """Round to significant digits, so that probabilities near 0 and near 1 keep their order."""
    if _NEARLY_SURE < score <= 1:
        doubt = max(1 - score, _LEAST_DOUBT)
        return round(1 - doubt, min(2 - math.floor(math.log10(doubt)), 15))
    return float(f"{score:.7g}")
