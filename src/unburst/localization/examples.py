"""The windows that the classifiers learn from, and their vectors, which are kept on disk."""

import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import TypeAlias

import numpy as np

from ..datasets.annotations import is_difficult
from ..metrics.matching import overlaps
from ..reference.types import Floats, Ints
from .candidates import Candidates
from .corpus import Corpus
from .encoder import Reach
from .grid import Numbers, distinct, ends, sizes
from .limits import Limits
from .tables import CellTable

Describe: TypeAlias = Callable[[CellTable, Ints], Floats]  # windows (W, 2D) -> vectors (W, L)

# By the number of axes: a window is a label's positive or negative by its IoU with that label's
# events. Between the two it is neither.
POSITIVE = {1: 0.7, 2: 0.7, 3: 0.55}
NEGATIVE = {1: 0.5, 2: 0.6, 3: 0.3}
EVERY_LABEL = -1
_MOST_EVENTS, _AROUND_EVENTS, _MOST_COPIES = 600, 2000, 16  # for each label
_SHARED_EVENTS, _RANDOM, _HARD = 1500, 1000, 400
_JITTER = 0.15
_FEW_ALARMS = 0.2  # for each event
_HARMLESS = -1.0  # a negative that scores less lies outside the SVM's margin


class Examples:
    """Each is a window in a file, drawn for one label or for EVERY_LABEL."""

    def __init__(self, corpus: Corpus, reach: Reach, describe: Describe) -> None:
        self._corpus, self._reach, self._describe = corpus, reach, describe
        self._file = Path(tempfile.mkdtemp(dir=corpus.folder), "vectors")
        self.source, self.owner = np.empty((2, 0), np.int64)
        self.windows = np.empty((0, 2 * corpus.axes), np.int64)
        self.overlaps = np.empty((0, len(corpus.labels)))  # 1 for an event's own window

    @property
    def vectors(self) -> Floats:
        return np.memmap(self._file, np.float32, "r").reshape(len(self.source), -1)

    def targets(self, label: int) -> Ints:
        """1 for each of the label's positives, −1 for its negatives, and else 0."""
        overlap, axes = self.overlaps[:, label], self._corpus.axes
        signs: Ints = (overlap >= POSITIVE[axes]).astype(np.int64) - (overlap < NEGATIVE[axes])
        return signs

    def add_first(self, limits: Limits, rng: np.random.Generator) -> None:
        """The events, jittered copies and near misses of them, and random windows."""
        corpus, drawn = self._corpus, []
        counts = np.bincount(np.concatenate([its for _, its in corpus.truth]))
        copies = (_AROUND_EVENTS // counts.clip(1, _MOST_EVENTS)).clip(max=_MOST_COPIES)
        volumes = np.array([np.prod(grid.shape) for grid in corpus.grids])
        for grid, (events, labels), volume in zip(corpus.grids, corpus.truth, volumes, strict=True):
            used = rng.random(len(labels)) * counts[labels] < _MOST_EVENTS
            events, labels = events[used], labels[used]
            origin = np.repeat(np.arange(len(labels)), copies[labels])
            around = _around(events[origin], limits.of(labels[origin]), rng)
            count = rng.poisson(min(_RANDOM * volume / volumes.sum(), volume / 2))
            middles = rng.uniform(0, grid.shape, (count, corpus.axes))
            random = _placed(middles, limits.of(rng.integers(len(counts), size=count)), rng)
            shared = rng.random(len(labels)) * counts.clip(max=_MOST_EVENTS).sum() < _SHARED_EVENTS
            owner = np.concatenate(
                [labels[origin], np.where(shared, EVERY_LABEL, labels), [EVERY_LABEL] * count]
            ).astype(np.int64)
            drawn.append(np.column_stack([grid.snap(np.vstack([around, events, random])), owner]))
        self._add(drawn)

    def add_mistakes(self, found: list[Candidates], searched: Ints) -> bool:
        """Each label's best-scoring negatives in the `searched` files. `found` is by file.

        Returns whether the detector took so many for events that it should be asked again.
        """
        corpus, parts = self._corpus, []
        for source, (windows, labels, scores) in enumerate(found):
            snapped = corpus.grids[source].snap(windows)
            overlap = self._overlaps(source, snapped)[np.arange(len(labels)), labels]
            rows = np.column_stack([np.full(len(labels), source), snapped, labels, scores])
            parts.append(rows[(overlap < NEGATIVE[corpus.axes]) & (scores > _HARMLESS)])
        wrong = np.vstack(parts)
        alarms = np.count_nonzero(wrong[:, -1] > 0)
        wrong = wrong[np.argsort(-wrong[:, -1], kind="stable"), :-1].astype(np.int64)
        known = set(map(tuple, np.column_stack([self.source, self.windows, self.owner]).tolist()))
        wrong = wrong[np.array([tuple(row) not in known for row in wrong.tolist()], bool)]
        worst = np.vstack([wrong[wrong[:, -1] == c][:_HARD] for c in range(len(corpus.labels))])
        self._add([worst[worst[:, 0] == source, 1:] for source in range(len(found))])
        return bool(alarms > _FEW_ALARMS * sum(len(corpus.truth[n][1]) for n in searched))

    def _add(self, drawn: list[Ints]) -> None:
        """For each file, rows of a window and its owner."""

        def encode(source: int) -> list[tuple[Ints, Floats]]:
            rows, parts = distinct(drawn[source])[0], []
            rows = rows[(sizes(rows[:, :-1]) <= self._reach.largest).all(axis=1)]
            for table in self._corpus.tables(source, self._reach) if len(rows) else ():
                mine = rows[table.holds(rows)]
                # Search never sees a window without descriptors.
                if len(mine := mine[table.is_described(mine[:, :-1])]):
                    parts.append((mine, self._describe(table, mine[:, :-1]).astype(np.float32)))
            return parts

        columns: list[tuple[Numbers, ...]] = [
            (self.source, self.windows, self.owner, self.overlaps)
        ]
        with self._file.open("ab") as file:
            for source, parts in enumerate(self._corpus.each(encode)):
                for rows, vectors in parts:
                    file.write(vectors.data)
                    overlap = self._overlaps(source, rows[:, :-1])
                    columns.append((np.full(len(rows), source), rows[:, :-1], rows[:, -1], overlap))
        self.source, self.windows, self.owner, self.overlaps = map(
            np.concatenate, zip(*columns, strict=True)
        )

    def _overlaps(self, source: int, windows: Ints) -> Floats:
        """(W, C). A difficult box makes a window neither a positive nor a negative."""
        corpus = self._corpus
        (events, labels), grid = corpus.truth[source], corpus.grids[source]
        by_event = overlaps(windows, events)
        by_event[overlaps(windows, grid.snap(events)) == 1] = 1
        difficult = list(map(is_difficult, corpus.files[source].recording.events))
        by_event[:, difficult] = by_event[:, difficult].clip(max=NEGATIVE[corpus.axes])
        by_label = np.zeros((len(corpus.labels), len(windows)))
        np.maximum.at(by_label, labels, by_event.T)
        if unsure := [event.window for event in corpus.files[source].recording.unsure]:
            near = overlaps(windows, grid.to_cells(np.array(unsure))).max(axis=1)
            by_label = np.maximum(by_label, near.clip(max=NEGATIVE[corpus.axes]))
        return by_label.T


def _around(events: Floats, limits: Limits, rng: np.random.Generator) -> Floats:
    """Of three windows, one is a jittered copy of its event and two are near misses."""
    size, axes = sizes(events), events.shape[1] // 2
    jittered = events + np.tile(size, 2) * rng.uniform(-_JITTER, _JITTER, events.shape) / axes**0.5
    middles = sum(ends(events)) / 2 + size * rng.uniform(-0.8, 0.8, size.shape) / axes**0.5
    is_copy = np.arange(len(events))[:, None] % 3 == 0
    return np.where(is_copy, jittered, _placed(middles, limits, rng))


def _placed(middles: Floats, limits: Limits, rng: np.random.Generator) -> Floats:
    """A window of any allowed size around each middle."""
    size = np.exp(rng.uniform(np.log(limits.smallest), np.log(limits.largest)))
    return np.hstack([middles - size / 2, middles + size / 2])
