"""The training files, and passes over them."""

import functools
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from ...datasets.annotations import Found
from ...reference.types import Floats, Ints
from ...runtime.workers import spread
from ..candidates import Candidates
from ..detect.suppress import Pending, Searched, Searcher, detections
from ..encoder import CellTable, Reach
from ..grid import Numbers, sizes
from ..limits import Limits
from ..rows import Rows
from .excerpts import EXCERPT_CELLS, windows_read
from .files import Labelled, Vocabulary
from .folds import Folds
from .knowledge import Knowledge, in_cells, never_overlap
from .plan import FILLS

Result = TypeVar("Result")

_LEAST_PAUSE = 4  # cells
_AMPLE_EVENTS = 1000  # for one search of the training files


class Corpus:
    """Labelled files as the encoder sees them. `folder` takes temporary files."""

    def __init__(
        self, files: list[Labelled], vocabulary: Vocabulary, labels: tuple[str, ...], folder: Path
    ) -> None:
        self.files, self.vocabulary, self.labels, self.folder = files, vocabulary, labels, folder
        self.encoder = encoder = vocabulary.encoder
        self.axes = len(encoder.cells.axes)
        self.grids = [encoder.cells.grid(file.media) for file in files]
        self.recordings = [file.recording for file in files]
        placed = list(zip(self.recordings, self.grids, strict=True))
        self.truth = [in_cells(its.events, grid, labels) for its, grid in placed]
        self.knowledge = [Knowledge.of(its, grid, labels) for its, grid in placed]
        self.read = [windows_read(its, grid) for its, grid in placed]
        self.partial = np.flatnonzero([its.partial for its in self.recordings])
        self.is_exclusive = never_overlap(self.truth, len(labels))
        self.folds = Folds.of(self.recordings, self.grids, self.truth)
        self._counts = np.array([np.bincount(its, minlength=len(labels)) for _, its in self.truth])
        by_fold = np.zeros((self.folds.count, len(labels)), np.int64)
        for n, (events, numbers) in enumerate(self.truth):
            np.add.at(by_fold, (self.folds.at(n, events), numbers), 1)
        self._can_learn_without = by_fold < by_fold.sum(axis=0)

    def of_files(self, files: list[Labelled]) -> "Corpus":
        return Corpus(files, self.vocabulary, self.labels, self.folder)

    def is_held_out(self, source: int, windows: Numbers, labels: Ints) -> NDArray[np.bool_]:
        """For each window, whether the other folds have events to learn its label from."""
        return np.asarray(self._can_learn_without[self.folds.at(source, windows), labels])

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
        rows, stretch = Rows(self.files[source].descriptors, self.grids[source]), None
        if self.axes == 1:  # short tables stay in the processor's cache, and pass over more gaps
            stretch = max(
                EXCERPT_CELLS * (1 if self.recordings[source].excerpts else 4), reach.after
            )
        return self.encoder.tables(rows, reach, stretch)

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
        self, by_fold: Sequence[Searcher], reach: Reach, among: Ints | None = None
    ) -> list[Candidates]:
        """Each file's candidates, or none unless it is `among` these. Each fold has a detector."""
        none = Candidates.join([], self.axes)

        def search(n: int) -> Candidates:
            if among is not None and n not in among:
                return none
            pending, final = Pending(by_fold[0]), []
            for table in self.tables(n, reach):
                for fold, rows in self.folds.within(n, table.core):
                    found = by_fold[fold].search(table._replace(core=rows))
                    found = found.take(self.folds.at(n, found.windows) == fold)  # some have moved
                    final.append(pending.merge(Searched(found, none, rows.stop)))
            return Candidates.join([*final, pending.rest()], self.axes)

        return list(self.each(search))

    def detections(self, found: list[Candidates]) -> list[Found]:
        axes = self.encoder.cells.axes
        return [
            each
            for its, grid, recording in zip(found, self.grids, self.recordings, strict=True)
            for each in detections(its, grid, axes, recording.name, self.labels)
        ]
