"""The windows that the classifiers learn from, and their vectors, which are kept on disk."""

import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from ...datasets.overlap import volumes
from ...reference.types import Floats, Ints
from ...runtime.errors import raise_problems
from ..candidates import Candidates
from ..encoder import CellTable, Reach
from ..grid import Numbers, distinct, ends, sizes
from ..limits import Limits
from .corpus import Corpus
from .marks import EVERY_LABEL, NEGATIVE, POSITIVE, LabelledWindows, Marks

Vectorize: TypeAlias = Callable[[CellTable, Ints], Floats]  # windows (W, 2D) -> vectors (W, L)

# Each label gets at most this many events, windows around them, and false alarms in one round.
_MOST_EVENTS, _MOST_AROUND, _MOST_MISTAKES = 600, 2000, 200
_SHARED_EVENTS, _RANDOM = 1500, 800  # the windows that every label learns from
_COPIES = 9  # windows around each event: twice as many if events are few, a third for a guess
_FEW_EVENTS = 100
_JITTER = 0.15  # of an event's size
_HARMLESS = -1.0  # a negative that scores less lies outside the SVM's margin


class Examples:
    """Windows in the training files. The arrays have a row for each that has been encoded.

    An example's `owner` is the label that learns from it, or EVERY_LABEL. The first examples are
    drawn at once: the events, windows around them, random windows, and rejected ones. Those that
    are drawn get their rows and vectors in the next `encode`, which is one pass over the files.
    """

    def __init__(
        self,
        corpus: Corpus,
        limits: Limits,
        reach: Reach,
        vectorize: Vectorize,
        rng: np.random.Generator,
    ) -> None:
        self.corpus, self.folder = corpus, Path(tempfile.mkdtemp(dir=corpus.folder))
        self._limits, self._reach, self._vectorize, self._rng = limits, reach, vectorize, rng
        self.file, self.fold, self.owner = np.empty((3, 0), np.int64)
        self.windows = np.empty((0, 2 * corpus.axes), np.int64)
        self.overlaps = np.empty((0, len(corpus.labels)))  # with each label's events
        self._marks = corpus.marks  # that the examples are judged by
        self._used_events = list(corpus.events)  # that windows have been drawn around
        self._drawn: list[list[Ints]] = [[] for _ in corpus.files]  # rows of a window and its owner

        are_few = sum(map(len, corpus.event_sizes)) < _FEW_EVENTS
        self._draw_around(corpus.events, 2 * _COPIES if are_few else _COPIES)
        self._draw_random()
        for file, marks in enumerate(corpus.marks):
            self._draw(file, *marks.rejected)

    @property
    def vectors(self) -> Floats:
        return np.memmap(self.folder / "vectors", np.float32, "r").reshape(len(self.file), -1)

    @property
    def subsets(self) -> NDArray[np.bool_]:
        """Masks (folds + 1, n) of the examples outside each fold. The last mask selects all."""
        return np.asarray(self.fold != np.arange(self.corpus.folds.count + 1)[:, None])

    @property
    def is_background(self) -> NDArray[np.bool_]:
        """For each example, whether it is a random window that touches no event."""
        return np.asarray((self.owner == EVERY_LABEL) & ~self.overlaps.any(axis=1))

    def rows_of(self, label: int) -> Ints:
        """Return the examples that a label learns from: the shared ones, and then its own."""
        shared, own = np.flatnonzero(self.owner == EVERY_LABEL), np.flatnonzero(self.owner == label)
        return np.append(shared, own)

    def targets(self, label: int) -> Ints:
        """Return a target for each of `rows_of(label)`: 1 if positive, −1 if negative, else 0."""
        return _targets(self.overlaps[self.rows_of(label), label], self.corpus.axes)

    def judge_by(self, marks: list[Marks]) -> None:
        """Recompute which examples are positive and negative, from these marks of each file."""
        self._marks = marks
        for file in np.unique(self.file):
            self.overlaps[self.file == file] = self._overlaps(file, self.windows[self.file == file])

    def draw_guesses(self) -> None:
        """Draw windows around those marked events that have none yet."""
        new = []
        for file, marks in enumerate(self._marks):
            used = self._used_events[file]
            new.append(marks.events.take(used.overlap(*marks.events) < POSITIVE[self.corpus.axes]))
            self._used_events[file] = used.joined(*new[-1])
        self._draw_around(new, _COPIES // 3)

    def new_mistakes(self, file: int, found: Candidates) -> Candidates:
        """Return the false alarms among a file's candidates that are unlike every example."""
        found = found.take(found.scores > _HARMLESS)
        windows, labels = self.corpus.grids[file].snap(found.windows), found.labels
        iou = self._overlaps(file, windows)[np.arange(len(labels)), labels]
        known = LabelledWindows(self.windows, self.owner).take(self.file == file)
        is_new = known.overlap(windows, labels) < 0.9
        return found.take((iou < NEGATIVE[self.corpus.axes]) & is_new)

    def draw_mistakes(self, mistakes: list[Candidates]) -> None:
        """Draw each label's highest-scoring false alarms, from those of each file."""
        _, labels, scores = Candidates.join(mistakes, self.corpus.axes)
        ranked = (np.sort(scores[labels == c])[::-1] for c in range(len(self.corpus.labels)))
        floors = np.array([np.max(each[_MOST_MISTAKES:], initial=_HARMLESS) for each in ranked])
        for file, found in enumerate(mistakes):
            worst = found.take(found.scores > floors[found.labels])
            self._draw(file, worst.windows, worst.labels)

    def encode(self) -> None:
        """Compute the vectors of the windows that were drawn since the last call."""
        corpus, reach, vectorize = self.corpus, self._reach, self._vectorize
        drawn = [self._take_drawn(file) for file in range(len(corpus.files))]

        def encode_file(file: int) -> list[tuple[Ints, Floats]]:
            if not len(drawn[file]):
                return []
            parts = []
            for table in corpus.tables(file, reach):
                rows = drawn[file][table.holds(drawn[file])]
                # A search never reports a window without descriptors, so none is learned from.
                if len(rows := rows[table.is_described(rows[:, :-1])]):
                    parts.append((rows, vectorize(table, rows[:, :-1]).astype(np.float32)))
            return parts

        columns: list[tuple[Numbers, ...]] = [
            (self.file, self.fold, self.windows, self.owner, self.overlaps)
        ]
        with (self.folder / "vectors").open("ab") as stream:
            for file, parts in enumerate(corpus.each_file(encode_file)):
                for rows, vectors in parts:
                    stream.write(vectors.data)
                    windows, owner = rows[:, :-1], rows[:, -1]
                    fold, iou = corpus.folds.at(file, windows), self._overlaps(file, windows)
                    columns.append((np.full(len(rows), file), fold, windows, owner, iou))
        self.file, self.fold, self.windows, self.owner, self.overlaps = map(
            np.concatenate, zip(*columns, strict=True)
        )
        self._check()

    def _check(self) -> None:
        """Refuse labels that have no positive or no negative example."""
        targets, labels = _targets(self.overlaps, self.corpus.axes), self.corpus.labels
        problems = []
        for target, cause in (
            (1, "its events hold no data; check where they lie"),
            (-1, "it fills every file; add others"),
        ):
            for label in np.flatnonzero(~(targets == target).any(axis=0)):
                problems.append(f"label {labels[label]!r}: {cause}")
        raise_problems(problems)

    def _draw(self, file: int, windows: Numbers, owners: Ints) -> None:
        self._drawn[file].append(np.column_stack([self.corpus.grids[file].snap(windows), owners]))

    def _draw_around(self, events_by_file: list[LabelledWindows], most_copies: int) -> None:
        """Draw these events, or a sample of them, with jittered copies and near misses."""
        rng, counts = self._rng, np.bincount(np.concatenate([e.labels for e in events_by_file]))
        copies = (_MOST_AROUND // counts.clip(1, _MOST_EVENTS)).clip(max=most_copies)
        sampled = counts.clip(max=_MOST_EVENTS).sum()
        for file, events in enumerate(events_by_file):
            is_sampled = rng.random(len(events.labels)) * counts[events.labels] < _MOST_EVENTS
            events = events.take(is_sampled)
            is_shared = rng.random(len(events.labels)) * sampled < _SHARED_EVENTS
            windows, labels = events.take(np.arange(len(is_shared)).repeat(copies[events.labels]))
            self._draw(file, _around(windows, self._limits.of(labels), rng), labels)
            self._draw(file, events.windows, np.where(is_shared, EVERY_LABEL, events.labels))

    def _draw_random(self) -> None:
        corpus, rng = self.corpus, self._rng
        total = sum(volumes(read).sum() for read in corpus.read)
        for file, read in enumerate(corpus.read):
            counts = rng.poisson(np.minimum(_RANDOM * volumes(read) / total, volumes(read) / 2))
            middles = rng.uniform(*ends(read.repeat(counts, axis=0)))
            limits = self._limits.of(rng.integers(len(corpus.labels), size=len(middles)))
            self._draw(file, _of_any_size(middles, limits, rng), np.full(len(middles), EVERY_LABEL))

    def _take_drawn(self, file: int) -> Ints:
        """Return a file's newly drawn rows of (window, label that learns from it).

        Repeats are dropped, and so are windows that are neither positive nor negative for that
        label.
        """
        axes = self.corpus.axes
        rows, _ = distinct(np.vstack([np.empty((0, 2 * axes + 1), np.int64), *self._drawn[file]]))
        self._drawn[file] = []
        windows, owner = rows[:, :-1], rows[:, -1]
        iou = self._overlaps(file, windows)[np.arange(len(rows)), owner]
        teaches = (owner == EVERY_LABEL) | (_targets(iou, axes) != 0)
        return np.asarray(rows[teaches & (sizes(windows) <= self._reach.largest).all(axis=1)])

    def _overlaps(self, file: int, windows: Ints) -> Floats:
        return self._marks[file].overlaps(windows, self.corpus.grids[file], len(self.corpus.labels))


def _targets(iou: Floats, axes: int) -> Ints:
    signs: Ints = (iou >= POSITIVE[axes]).astype(np.int64) - (iou < NEGATIVE[axes])
    return signs


def _around(events: Floats, limits: Limits, rng: np.random.Generator) -> Floats:
    """Return a window near each event. Every third is a jittered copy, and the rest near misses."""
    size, axes = sizes(events), events.shape[1] // 2
    jittered = events + np.tile(size, 2) * rng.uniform(-_JITTER, _JITTER, events.shape) / axes**0.5
    middles = sum(ends(events)) / 2 + size * rng.uniform(-0.8, 0.8, size.shape) / axes**0.5
    is_copy = np.arange(len(events))[:, None] % 3 == 0
    return np.where(is_copy, jittered, _of_any_size(middles, limits, rng))


def _of_any_size(middles: Floats, limits: Limits, rng: np.random.Generator) -> Floats:
    """Return a window around each middle, with a random size within its limits."""
    size = np.exp(rng.uniform(np.log(limits.smallest), np.log(limits.largest)))
    return np.hstack([middles - size / 2, middles + size / 2])
