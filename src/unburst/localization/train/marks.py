"""A file's labelled windows, and how other windows overlap them. All windows are in cells."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ...datasets.annotations import Annotation, Recording, is_ambiguous, is_difficult
from ...datasets.overlap import overlaps
from ...fast.threads import pieces
from ...reference.types import Floats, Ints
from ..detect.suppress import covered
from ..grid import Grid, Numbers, ends

Measure: TypeAlias = Callable[[Numbers, Numbers], Floats]  # windows (n, 2D), (m, 2D) -> (n, m)

# A window is a label's positive example if its IoU with one of that label's events reaches
# POSITIVE, and a negative one if it stays below NEGATIVE. Both depend on the number of axes.
POSITIVE = {1: 0.7, 2: 0.7, 3: 0.55}
NEGATIVE = {1: 0.5, 2: 0.6, 3: 0.3}
EVERY_LABEL = -1
_SLIP = 0.1  # events that were meant only to touch may share this much of the smaller one
_AT_A_TIME = 256


class LabelledWindows(NamedTuple):
    windows: Numbers  # (n, 2D)
    labels: Ints  # (n,), each a label's number or EVERY_LABEL

    @classmethod
    def of(cls, rows: Sequence[Annotation], grid: Grid, labels: Sequence[str]) -> "LabelledWindows":
        """Place annotations on the grid, leaving out those of other labels than these."""
        numbers = {label: n for n, label in enumerate(labels)} | {"": EVERY_LABEL}
        named = [(row, "" if is_ambiguous(row) else row.label) for row in rows]
        kept = [(row.window, numbers[label]) for row, label in named if label in numbers]
        windows = np.reshape([window for window, _ in kept], (-1, len(grid.whole)))
        return cls(grid.to_cells(windows), np.array([label for _, label in kept], np.int64))

    def take(self, rows: Ints | NDArray[np.bool_]) -> "LabelledWindows":
        return LabelledWindows(self.windows[rows], self.labels[rows])

    def joined(self, windows: Numbers, labels: Ints) -> "LabelledWindows":
        return LabelledWindows(np.vstack([self.windows, windows]), np.append(self.labels, labels))

    def overlap_by_label(self, windows: Numbers, count: int, measure: Measure = overlaps) -> Floats:
        """Return (W, count): each window's largest overlap with each label's stored windows."""
        most = np.zeros((count + 1, len(windows)))  # the last row is EVERY_LABEL's
        for rows, is_near in neighbourhoods(windows, self.windows):
            near = self.take(is_near)
            table = measure(near.windows, windows[rows])
            for label in np.unique(near.labels):
                most[label, rows] = table[near.labels == label].max(axis=0)
        return np.asarray(np.maximum(most[:-1], most[EVERY_LABEL]).T)

    def overlap(self, windows: Numbers, labels: Ints) -> Floats:
        """Return (W,): each window's largest IoU with a stored window of the same label."""
        count = int(np.append(self.labels, labels).max(initial=0)) + 1
        return self.overlap_by_label(windows, count)[np.arange(len(labels)), labels]


def neighbourhoods(windows: Numbers, others: Numbers) -> Iterator[tuple[Ints, NDArray[np.bool_]]]:
    """Yield the rows of a few neighbouring windows at a time, and which others may overlap them.

    That spares comparing every window of a long recording with every other.
    """
    if not len(others):
        return
    (starts, stops), (other_starts, other_stops) = ends(windows), ends(others)
    order = np.argsort(starts[:, 0], kind="stable")
    for piece in pieces(len(order), _AT_A_TIME):
        rows = order[piece]
        low, high = starts[rows[0], 0], stops[rows, 0].max()
        yield rows, (other_starts[:, 0] < high) & (other_stops[:, 0] > low)


class Marks(NamedTuple):
    """One file's labelled windows. Self-training adds its guesses to `events` and `unsure`."""

    events: LabelledWindows
    unsure: LabelledWindows  # neither events nor background, such as difficult boxes
    rejected: LabelledWindows

    @classmethod
    def of(cls, recording: Recording, grid: Grid, labels: Sequence[str]) -> "Marks":
        sure = [event for event in recording.events if not is_difficult(event)]
        unsure = [*filter(is_difficult, recording.events), *recording.unsure]
        listed = sure, unsure, recording.rejected
        return cls(*(LabelledWindows.of(rows, grid, labels) for rows in listed))

    def overlaps(self, windows: Ints, grid: Grid, count: int) -> Floats:
        """Return (W, count): each window's IoU with each label's events, to judge it as an example.

        An event that is rounded to whole cells counts as 1. A window on an unsure mark counts as
        neither positive nor negative.
        """
        rounded = self.events._replace(windows=grid.snap(self.events.windows))
        iou = self.events.overlap_by_label(windows, count)
        iou[rounded.overlap_by_label(windows, count) == 1] = 1
        unsure = self.unsure.overlap_by_label(windows, count).clip(max=NEGATIVE[len(grid.shape)])
        return np.asarray(np.maximum(iou, unsure))


def never_overlap(events_by_file: Sequence[LabelledWindows], labels: int) -> bool:
    """Return whether there are several labels, and no two of them ever share a place."""
    for events in events_by_file:
        shares = events.overlap_by_label(events.windows, labels, covered)
        shares[np.arange(len(shares)), events.labels] = 0
        if (shares > _SLIP).any():
            return False
    return labels > 1
