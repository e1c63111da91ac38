"""The training files, and their split into validation folds."""

import copy
import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from ..datasets.annotations import Box, Found, Recording
from ..learning.folds import assign_event_folds
from ..media.base import Media
from ..reference.types import Floats, Ints
from ..runtime.workers import spread
from .candidates import Candidates
from .detection import Pending, Searcher, detections
from .encoder import Encoder, Reach
from .grid import sizes
from .limits import Limits
from .planning import FILLS
from .rows import Rows
from .stored_descriptors import StoredDescriptors
from .tables import CellTable

Result = TypeVar("Result")

FOLDS = 3
_LEAST_PAUSE = 4  # cells
_AMPLE_EVENTS = 1000  # for one search of the training files


class Labelled(NamedTuple):
    """A training file, or a stretch of one, with its descriptors."""

    recording: Recording
    media: Media
    descriptors: StoredDescriptors


class Corpus:
    """Labelled files as the encoder sees them. `folder` takes temporary files."""

    def __init__(
        self, files: list[Labelled], encoder: Encoder, labels: tuple[str, ...], folder: Path
    ) -> None:
        self.files, self.encoder, self.labels, self.folder = files, encoder, labels, folder
        self.axes = len(encoder.cells.axes)
        self.grids = [encoder.cells.grid(file.media) for file in files]
        self.recordings = [file.recording for file in files]
        # For each file, its events' windows in cells, and their labels' numbers.
        self.truth: list[tuple[Floats, Ints]] = [
            (
                grid.to_cells(np.reshape([e.window for e in its.events], (-1, 2 * self.axes))),
                np.array([labels.index(e.label) for e in its.events], np.int64),
            )
            for its, grid in zip(self.recordings, self.grids, strict=True)
        ]

    @property
    def numbers(self) -> Ints:
        return np.arange(len(self.files))

    @property
    def is_cut_out(self) -> NDArray[np.bool_]:
        """For each label, whether a good part of its events are clips or crops."""
        labels = np.concatenate([its for _, its in self.truth])
        return np.bincount(labels, np.concatenate(self._filling())) >= np.bincount(labels) / 4

    @property
    def has_background(self) -> bool:
        if self.axes > 1:
            return not all(filling.any() for filling in self._filling())
        for (events, _), grid in zip(self.truth, self.grids, strict=True):
            start, stop = events[np.argsort(events[:, 0])].T
            pauses = np.append(start, grid.shape) - np.maximum.accumulate(np.append(0, stop))
            if pauses.max() > _LEAST_PAUSE:
                return True
        return False

    def largest_example(self, limits: Limits) -> Ints:
        """(D,) in cells: any event with its jitter, unless it is far beyond the limits."""
        allowed = limits.largest.max(axis=0)
        largest = np.vstack([sizes(events) for events, _ in self.truth]).max(axis=0)
        return np.asarray(np.ceil(1.3 * largest + 1).clip(allowed, 8 * allowed), np.int64)

    def _filling(self) -> list[NDArray[np.bool_]]:
        return [
            np.prod(sizes(events) / sizes(grid.to_cells(grid.whole)), axis=1) >= FILLS
            for (events, _), grid in zip(self.truth, self.grids, strict=True)
        ]

    def tables(self, source: int, reach: Reach) -> Iterator[CellTable]:
        return self.encoder.tables(Rows(self.files[source].descriptors, self.grids[source]), reach)

    def each(self, work: Callable[[int], Result]) -> Iterator[Result]:
        """`work` on each file's number."""
        names = [recording.name for recording in self.recordings]
        return (result for _, result in spread(work, range(len(names)), names))

    def ample_part(self, rng: np.random.Generator) -> Ints:
        """All files or, if they hold very many events, enough of them to show every label."""
        counts = np.array([np.bincount(its, minlength=len(self.labels)) for _, its in self.truth])
        totals = counts.sum(axis=0)
        if totals.sum() <= _AMPLE_EVENTS:
            return self.numbers
        order = rng.permutation(len(counts))
        held = counts[order].cumsum(axis=0)
        each_label = (held >= np.minimum(totals, _AMPLE_EVENTS / 20)).all(axis=1)
        return np.sort(order[: np.argmax(each_label & (held.sum(axis=1) >= _AMPLE_EVENTS)) + 1])

    def search(
        self, detectors: Sequence[Sequence[Searcher]], reach: Reach, among: Ints | None = None
    ) -> list[list[Candidates]]:
        """Each file, or those `among` them, with its own detectors. Returns [detector][file]."""

        def search(n: int) -> list[Candidates]:
            if among is not None and n not in among:
                return [Candidates.join([], self.axes)] * len(detectors[n])
            pending = list(map(Pending, detectors[n]))
            by_table = [[each.add(table) for each in pending] for table in self.tables(n, reach)]
            by_detector = zip(*by_table, [each.rest() for each in pending], strict=True)
            return [Candidates.join(list(its), self.axes) for its in by_detector]

        return list(map(list, zip(*self.each(search), strict=True)))

    def detections(self, found: list[Candidates]) -> list[Found]:
        axes = self.encoder.cells.axes
        return [
            each
            for its, grid, recording in zip(found, self.grids, self.recordings, strict=True)
            for each in detections(its, grid, axes, recording.name, self.labels)
        ]


def split_into_folds(corpus: list[Labelled]) -> tuple[list[Labelled], list[int]]:
    """The recordings and a fold for each, with every label spread as evenly as it can be.

    A group stays in one fold. If all events are in one group, files count as groups; if they are
    all in one file, it is cut between events.
    """
    groups = [item.recording.group or f"file {n}" for n, item in enumerate(corpus)]
    if len({g for g, item in zip(groups, corpus, strict=True) if item.recording.events}) < 2:
        if sum(bool(item.recording.events) for item in corpus) < 2:
            corpus = [part for item in corpus for part in _cut(item)]
        groups = [""] * len(corpus)
    held = [[event.label for event in item.recording.events] or [""] for item in corpus]
    labels = sorted({label for its in held for label in its})
    counts = np.array([[its.count(label) for label in labels] for its in held])
    return corpus, assign_event_folds(counts, groups, FOLDS).tolist()


def _cut(item: Labelled) -> list[Labelled]:
    """Up to FOLDS stretches of time with about as many events each."""
    timed = [event for event in item.recording.events if not isinstance(event, Box)]
    if not timed:
        return [item]
    events = sorted(timed, key=lambda event: event.start)
    busy_until = np.maximum.accumulate([event.end for event in events])
    firsts = sorted({len(events) * part // FOLDS for part in range(FOLDS)} - {0})
    cuts = [
        float(busy_until[n - 1] + events[n].start) / 2
        for n in firsts
        if busy_until[n - 1] <= events[n].start
    ]
    parts = []
    for start, end in itertools.pairwise([item.media.start, *cuts, item.media.end]):
        inside = [event for event in events if start <= (event.start + event.end) / 2 < end]
        recording = replace(item.recording, name=f"{item.recording.name}@{start}", events=[*inside])
        media = copy.copy(item.media)
        media.start, media.end = start, end
        parts.append(Labelled(recording, media, item.descriptors.between(start, end)))
    return parts
