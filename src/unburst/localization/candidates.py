"""Scored windows, and the suppression of those that repeat a better one."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..fast.jit import kernel
from ..reference.types import Floats, Ints
from .grid import Numbers, sizes

# A window pulls the ends of a better one that it overlaps by this much towards its own, with a
# weight that falls by 1/e for each _PULL_RANGE of score.
_PULL_OVERLAP, _PULL_RANGE = 0.5, 0.2


class Overlap(NamedTuple):
    """The most that two windows may share: of their union, and of the smaller one."""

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
        """Which reach the floor, or are among the `always` best of their label."""
        order = np.lexsort([-self.scores, self.labels])
        rank, labels = np.empty_like(order), self.labels[order]
        rank[order] = np.arange(len(order)) - np.searchsorted(labels, labels)
        return (self.scores >= floor) | (rank < always)


def best_of(scores: Floats, floor: float, always: int) -> tuple[Ints, ...]:
    """Rows and labels of the finite scores (W, C) that reach the floor, or are a label's best."""
    kept = min(always, len(scores))
    least = np.partition(scores.T.copy(), -kept)[:, -kept].clip(max=floor) if kept else floor
    return np.nonzero((scores >= least) & (scores > -np.inf))


def thin(found: Candidates, iou: float) -> Candidates:
    """Best first, without any that overlaps a better one of its label by more than `iou`."""
    return found.take(_greedy(found, iou, 1.0)[0])


def peaks(found: Candidates, most: Overlap) -> tuple[Candidates, Ints]:
    """Best first, and their rows. Each is averaged with its close rivals, so ends are floats."""
    rows, averaged = _greedy(found, *most)
    return found.take(rows)._replace(windows=averaged), rows


def _greedy(found: Candidates, iou: float, covered: float) -> tuple[Ints, Floats]:
    windows, labels, scores = found
    # Of equal scores the smallest wins: an event must not stretch over a gap in the data.
    volumes = sizes(windows).prod(axis=1)
    by_place = np.lexsort([windows[:, 0], labels])
    order = np.lexsort([volumes[by_place], -scores[by_place]])
    table = np.column_stack([labels, scores, volumes, windows])[by_place].astype(np.float64)
    rows, averaged = _suppress(table, order, iou, covered)
    return by_place[rows], averaged


@kernel
def _suppress(table: Floats, order: Ints, iou: float, covered: float) -> tuple[Ints, Floats]:
    """The rows are sorted by label and start, so that only neighbours need be looked at."""
    labels, scores, volumes, windows = table[:, 0], table[:, 1], table[:, 2], table[:, 3:]
    axes, longest, count = windows.shape[1] // 2, 0.0, 0
    for window in windows:
        longest = max(longest, window[axes] - window[0])
    gone, kept = np.zeros(len(order), np.bool_), np.empty_like(order)
    averaged = np.zeros(windows.shape)
    for i in order:
        if gone[i]:
            continue
        j, total = i, 0.0
        while j and labels[j - 1] == labels[i] and windows[j - 1, 0] > windows[i, 0] - longest:
            j -= 1
        while j < len(order) and labels[j] == labels[i] and windows[j, 0] < windows[i, axes]:
            shared = 0.0 if gone[j] else 1.0
            for a in range(axes):
                start = max(windows[i, a], windows[j, a])
                shared *= max(min(windows[i, axes + a], windows[j, axes + a]) - start, 0.0)
            overlap = shared / (volumes[i] + volumes[j] - shared)
            if overlap >= _PULL_OVERLAP:
                weight = np.exp((scores[j] - scores[i]) / _PULL_RANGE)
                total += weight
                for end in range(2 * axes):
                    averaged[count, end] += weight * windows[j, end]
            gone[j] |= overlap > iou or shared > covered * min(volumes[i], volumes[j])
            j += 1
        for end in range(2 * axes):
            averaged[count, end] /= total
        gone[i], kept[count] = True, i
        count += 1
    return kept[:count], averaged[:count]


def apart(found: Candidates) -> Candidates:
    """Intervals (n, 2), best first, each shortened to leave its label's better neighbours whole."""
    order = np.lexsort([found.windows[:, 0], found.labels])
    earlier, later, windows = order[:-1], order[1:], found.windows.copy()
    meet = (found.labels[earlier] == found.labels[later]) & (
        windows[earlier, 1] > windows[later, 0]
    )
    earlier, later = earlier[meet], later[meet]
    edge = np.where(earlier < later, windows[earlier, 1], windows[later, 0])
    windows[earlier, 1] = windows[later, 0] = edge
    return found._replace(windows=windows)
