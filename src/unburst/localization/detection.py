"""What every detector does with a file's tables, and its results in the file's own units."""

from typing import Protocol

import numpy as np

from ..datasets.annotations import Axes, Found, found_at
from .candidates import Candidates
from .grid import Grid
from .limits import Limits
from .tables import CellTable


class Searcher(Protocol):
    @property
    def limits(self) -> Limits: ...

    def search(self, table: CellTable) -> Candidates:
        """Windows that start in its core, or have moved from there by `limits.slack` at most."""

    def separate(self, found: Candidates) -> Candidates:
        """Best first, without those of neighbouring tables that repeat each other."""


class Pending:
    """A detector's candidates, until no later table can change them or come before them."""

    def __init__(self, detector: Searcher) -> None:
        self._detector, self._axes = detector, detector.limits.largest.shape[1]
        self._found = Candidates.join([], self._axes)

    def add(self, table: CellTable) -> Candidates:
        """Search it, and return those that have become final."""
        return self.merge(self._detector.search(table), table.core.stop)

    def merge(self, new: Candidates, stop: int) -> Candidates:
        """The same, with what was found in a table whose core stops at this row."""
        found = self._detector.separate(Candidates.join([self._found, new], self._axes))
        starts, stops = found.windows[:, 0], found.windows[:, self._axes]
        horizon = stop - self._detector.limits.slack
        is_final = starts < np.min(starts[stops > horizon], initial=horizon)
        self._found = found.take(~is_final)
        return found.take(is_final)

    def rest(self) -> Candidates:
        return self._found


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
