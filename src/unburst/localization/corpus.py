"""The training files, and passes over them."""

import functools
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from ..datasets.annotations import Found, Recording
from ..learning.folds import EVENT_FOLDS, assign_event_folds
from ..media.base import Media
from ..reference.types import Floats, Ints
from ..runtime.workers import spread
from .candidates import Candidates
from .detection import Pending, Searcher, detections
from .encoder import Encoder, Reach
from .grid import sizes
from .knowledge import Knowledge, in_cells
from .limits import Limits
from .planning import FILLS
from .rivalry import never_overlap
from .rows import Rows
from .stored_descriptors import StoredDescriptors
from .tables import CellTable

Result = TypeVar("Result")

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
        placed = list(zip(self.recordings, self.grids, strict=True))
        self.truth = [in_cells(its.events, grid, labels) for its, grid in placed]
        self.knowledge = [Knowledge.of(its, grid, labels) for its, grid in placed]
        self.partial = np.flatnonzero([its.partial for its in self.recordings])
        self.is_exclusive = never_overlap(self.truth, len(labels))
        self.folds = assign_event_folds(self.recordings)
        # For each file and label, whether another fold has events to learn the label from.
        counts = np.array([np.bincount(its, minlength=len(labels)) for _, its in self.truth])
        elsewhere = [counts[self.folds != fold].any(axis=0) for fold in range(EVENT_FOLDS)]
        self._counts, self.is_testable = counts, np.array(elsewhere)[self.folds]

    @property
    def numbers(self) -> Ints:
        return np.arange(len(self.files))

    @functools.cached_property
    def sizes_by_label(self) -> list[Floats]:
        """Of each label's events: (n, D) in cells."""
        events, labels = map(np.concatenate, zip(*self.truth, strict=True))
        return [sizes(events[labels == c]) for c in range(len(self.labels))]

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
        """All files or, if they hold very many events, enough of them to show every label.

        Partly labelled files are always among them.
        """
        counts, totals = self._counts, self._counts.sum(axis=0)
        if totals.sum() <= _AMPLE_EVENTS:
            return self.numbers
        order = rng.permutation(len(counts))
        held = counts[order].cumsum(axis=0)
        each_label = (held >= np.minimum(totals, _AMPLE_EVENTS / 20)).all(axis=1)
        enough = np.argmax(each_label & (held.sum(axis=1) >= _AMPLE_EVENTS)) + 1
        return np.union1d(order[:enough], self.partial)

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
