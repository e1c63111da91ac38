"""Scored windows, and the suppression of those that repeat a better one."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..fast.window_search import list_suppression
from ..fast.window_search.label_scores import best_of
from ..reference.types import Floats, Ints
from .grid import Numbers


class Overlap(NamedTuple):
    """The most that two windows may overlap, as IoU and as a share of the smaller one."""

    iou: float
    covered: float


class Candidates(NamedTuple):
    windows: Numbers  # (n, 2D) in cells
    labels: Ints  # (n,)
    scores: Floats  # (n,)

    @classmethod
    def join(cls, parts: list["Candidates"], axes: int) -> "Candidates":
        none = cls(np.empty((0, 2 * axes), np.int64), np.empty(0, np.int64), np.empty(0))
        return cls._make(map(np.concatenate, zip(none, *parts, strict=True)))

    def take(self, rows: Ints | NDArray[np.bool_]) -> "Candidates":
        return Candidates(self.windows[rows], self.labels[rows], self.scores[rows])

    def above(self, floor: float, always: int) -> NDArray[np.bool_]:
        """Return whether each candidate reaches `floor`, or is among its label's `always` best."""
        order = np.lexsort([-self.scores, self.labels])
        rank, labels = np.empty_like(order), self.labels[order]
        rank[order] = np.arange(len(order)) - np.searchsorted(labels, labels)
        return (self.scores >= floor) | (rank < always)


def shortlist(windows: Ints, scores: Floats, floor: Floats | float, always: int) -> Candidates:
    """Return the windows whose scores (W, C) reach the floor, and each label's `always` best."""
    row, label, score = best_of(scores, floor, always)
    return Candidates(windows[row], label, score)


def thin(found: Candidates, iou: Floats | float) -> Candidates:
    """Sort best first, and drop each window that overlaps a better one of its label above `iou`."""
    return found.take(list_suppression.thin(*found, iou))


def deficits(found: Candidates, most: Overlap) -> Floats:
    """Return how far each window scores below the best overlapping one of its label."""
    return list_suppression.deficits(*found, *most)


def peaks(found: Candidates, most: Overlap) -> tuple[Candidates, Ints]:
    """Return the best window of each place, best first, and their rows in `found`.

    Each window's ends are averaged with those of its close rivals, so they may be fractional.
    """
    rows, averaged = list_suppression.peaks(*found, *most)
    return found.take(rows)._replace(windows=averaged), rows


def apart(found: Candidates) -> Candidates:
    """Shorten intervals, which come best first, until none overlaps a better one of its label."""
    order = np.lexsort([found.windows[:, 0], found.labels])
    earlier, later, windows = order[:-1], order[1:], found.windows.copy()
    meet = (found.labels[earlier] == found.labels[later]) & (
        windows[earlier, 1] > windows[later, 0]
    )
    earlier, later = earlier[meet], later[meet]
    edge = np.where(earlier < later, windows[earlier, 1], windows[later, 0])
    windows[earlier, 1] = windows[later, 0] = edge
    return found._replace(windows=windows)
