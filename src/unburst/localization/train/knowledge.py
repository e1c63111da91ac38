"""What a file's annotations say about any window in it. All windows here are in cells."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ...datasets.annotations import Annotation, Recording, is_ambiguous, is_difficult
from ...datasets.overlap import overlaps
from ...fast.threads import pieces
from ...reference.types import Floats, Ints
from ..detect.suppress import covered
from ..grid import Grid, Numbers

Measure: TypeAlias = Callable[[Numbers, Numbers], Floats]  # windows (n, 2D), (m, 2D) -> (n, m)

# By the number of axes: a window is a label's positive or negative by its IoU with that label's
# events. Between the two it is neither.
POSITIVE = {1: 0.7, 2: 0.7, 3: 0.55}
NEGATIVE = {1: 0.5, 2: 0.6, 3: 0.3}
EVERY_LABEL = -1
_SLIP = 0.1  # of the smaller event: annotations that only meet may overlap by so much
_AT_A_TIME = 512


class Windows(NamedTuple):
    windows: Numbers  # (n, 2D)
    labels: Ints  # (n,), perhaps EVERY_LABEL

    def take(self, rows: Ints | NDArray[np.bool_]) -> "Windows":
        return Windows(self.windows[rows], self.labels[rows])

    def joined(self, other: "Windows") -> "Windows":
        return Windows._make(map(np.concatenate, zip(self, other, strict=True)))

    def by_label(self, windows: Numbers, count: int, measure: Measure = overlaps) -> Floats:
        """(W, count): how much each window overlaps those of each label, at the most."""
        most, axes = np.zeros((count + 1, len(windows))), windows.shape[1] // 2
        # Neighbours go together, so that they meet only a few of a long recording's events.
        order = np.argsort(windows[:, 0], kind="stable")
        for rows in (
            order[piece] for piece in pieces(len(order) * bool(len(self.labels)), _AT_A_TIME)
        ):
            low, high = windows[rows[0], 0], windows[rows, axes].max()
            near = self.take((self.windows[:, 0] < high) & (self.windows[:, axes] > low))
            table = measure(near.windows, windows[rows])
            for label in np.unique(near.labels):
                most[label, rows] = table[near.labels == label].max(axis=0)
        return np.asarray(np.maximum(most[:-1], most[EVERY_LABEL]).T)

    def overlap(self, windows: Numbers, labels: Ints, measure: Measure = overlaps) -> Floats:
        """(W,): as `by_label`, for each window's own label."""
        count = int(np.append(self.labels, labels).max(initial=0)) + 1
        return self.by_label(windows, count, measure)[np.arange(len(labels)), labels]


class Knowledge(NamedTuple):
    events: Windows
    unsure: Windows  # neither events nor background, as a difficult box is
    rejected: Windows

    @classmethod
    def of(cls, recording: Recording, grid: Grid, labels: Sequence[str]) -> "Knowledge":
        difficult = list(filter(is_difficult, recording.events))
        sure = [event for event in recording.events if not is_difficult(event)]
        listed = sure, [*difficult, *recording.unsure], recording.rejected
        return cls(*(in_cells(each, grid, labels) for each in listed))

    def overlaps(self, windows: Ints, grid: Grid, count: int) -> Floats:
        """(W, C): each window's IoU with each label's events, and 1 for an event's own cells."""
        own_cells = self.events._replace(windows=grid.snap(self.events.windows))
        by_label = self.events.by_label(windows, count)
        by_label[own_cells.by_label(windows, count) == 1] = 1
        unsure = self.unsure.by_label(windows, count).clip(max=NEGATIVE[len(grid.shape)])
        return np.asarray(np.maximum(by_label, unsure))


def never_overlap(events: Sequence[Windows], labels: int) -> bool:
    """Whether no file has two events of different labels in one place."""
    for its in events:
        shares = its.by_label(its.windows, labels, covered)
        shares[np.arange(len(shares)), its.labels] = 0
        if (shares > _SLIP).any():
            return False
    return labels > 1


def in_cells(annotations: Sequence[Annotation], grid: Grid, labels: Sequence[str]) -> Windows:
    """Without those of labels that are not learned."""
    numbers = {label: n for n, label in enumerate(labels)} | {"": EVERY_LABEL}
    named = [(each, "" if is_ambiguous(each) else each.label) for each in annotations]
    kept = [(each.window, numbers[label]) for each, label in named if label in numbers]
    windows = np.reshape([window for window, _ in kept], (-1, len(grid.whole)))
    return Windows(grid.to_cells(windows), np.array([label for _, label in kept], np.int64))
