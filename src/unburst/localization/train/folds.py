"""Which validation fold each place of the training files belongs to."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ...datasets.annotations import Event, Recording
from ...learning.folds import EVENT_FOLDS, assign_event_folds
from ...reference.types import Ints
from ..grid import Grid, Numbers, sizes
from .knowledge import Windows

_LEAST_STRETCH = 8  # lengths of the longest event


@dataclass(frozen=True)
class Folds:
    """Files are cut into stretches on their first axis. A window lies where it starts."""

    cuts: Sequence[Ints]  # for each file, the rows at which a new stretch begins
    numbers: list[Ints]  # for each file, the folds of its stretches

    @classmethod
    def of(
        cls, recordings: Sequence[Recording], grids: Sequence[Grid], events: Sequence[Windows]
    ) -> "Folds":
        """Files stay whole, unless one of them holds all events: it is cut between those.

        A long file with a few examples is also cut evenly. Each fold must see its share of the
        unlabelled time, or it would take all that is new to it for events.
        """
        is_lonely = sum(len(its.labels) > 0 for its in events) < 2
        longest = max(sizes(its.windows)[:, 0].max(initial=0) for its in events)
        even_share = sum(grid.shape[0] for grid in grids) / (2 * EVENT_FOLDS)
        length, by_file, stretches = max(even_share, _LEAST_STRETCH * longest), [], []
        for recording, grid, (windows, labels) in zip(recordings, grids, events, strict=True):
            starts, rows = windows[:, 0], grid.shape[0]
            cuts = _between(starts) if is_lonely else []
            for cut in np.linspace(0, rows, round(rows / length) + 1)[1:-1]:
                is_free = (abs(starts - cut) > longest).all()
                if recording.partial and is_free and all(abs(cut - c) > length / 2 for c in cuts):
                    cuts.append(round(cut))
            by_file.append(np.unique(np.array(cuts, np.int64)))
            places = np.searchsorted(by_file[-1], starts, "right")
            for place in range(len(by_file[-1]) + 1):
                inside = [Event(str(label), 0, 0) for label in labels[places == place]]
                stretches.append(replace(recording, events=list(inside)))
        firsts = np.cumsum([len(cuts) + 1 for cuts in by_file])[:-1]
        return cls(by_file, np.split(assign_event_folds(stretches), firsts))

    @property
    def count(self) -> int:
        return int(np.concatenate(self.numbers).max()) + 1

    def at(self, source: int, windows: Numbers) -> Ints:
        return self.numbers[source][np.searchsorted(self.cuts[source], windows[:, 0], "right")]

    def within(self, source: int, rows: range) -> Iterator[tuple[int, range]]:
        """These rows of a file, in order, as runs of one fold each."""
        edges = [rows.start, *self.cuts[source].clip(rows.start, rows.stop).tolist(), rows.stop]
        for fold, (start, stop) in zip(
            self.numbers[source], itertools.pairwise(edges), strict=True
        ):
            if start < stop:
                yield int(fold), range(start, stop)


def _between(starts: Numbers) -> list[int]:
    """Cuts that leave about as many events in each fold, each in the widest gap nearby."""
    starts, cuts = np.sort(starts), []
    gaps = np.diff(starts)
    fold_ends = np.rint(np.arange(1, len(starts)) * EVENT_FOLDS / len(starts))
    for fold in range(1, EVENT_FOLDS):
        if len(near := np.flatnonzero(fold_ends == fold)):
            widest = near[gaps[near].argmax()]
            cuts.append(round(starts[widest] + gaps[widest] / 2))
    return cuts
