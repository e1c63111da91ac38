"""The windows that the classifiers learn from, and their vectors, which are kept on disk."""

import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from ...datasets.overlap import volumes
from ...reference.types import Floats, Ints
from ..candidates import Candidates
from ..encoder import CellTable, Reach
from ..grid import Numbers, distinct, ends, sizes
from ..limits import Limits
from .corpus import Corpus
from .knowledge import EVERY_LABEL, NEGATIVE, POSITIVE, Knowledge, Windows

Describe: TypeAlias = Callable[[CellTable, Ints], Floats]  # windows (W, 2D) -> vectors (W, L)

_MOST_EVENTS, _AROUND_EVENTS = 600, 2000  # for each label
_SHARED_EVENTS, _RANDOM, _HARD = 1500, 800, 200
_JITTER = 0.15
_HARMLESS = -1.0  # a negative that scores less lies outside the SVM's margin


class Examples:
    """Each is a window in a file, drawn for one label or for EVERY_LABEL.

    Windows are drawn first, and get their vectors from `encode`, in one pass over the files.
    """

    def __init__(
        self, corpus: Corpus, reach: Reach, describe: Describe, rng: np.random.Generator
    ) -> None:
        self._corpus, self._reach, self._describe, self._rng = corpus, reach, describe, rng
        self.folder, self._assumed = Path(tempfile.mkdtemp(dir=corpus.folder)), corpus.knowledge
        self.source, self.fold, self.owner = np.empty((3, 0), np.int64)
        self.windows = np.empty((0, 2 * corpus.axes), np.int64)
        self.overlaps = np.empty((0, len(corpus.labels)))  # 1 for an event's own window
        self._drawn: list[list[Ints]] = [[] for _ in corpus.files]  # rows of a window and its owner

    @property
    def vectors(self) -> Floats:
        return np.memmap(self.folder / "vectors", np.float32, "r").reshape(len(self.source), -1)

    @property
    def subsets(self) -> NDArray[np.bool_]:
        """(folds + 1, n): the examples outside each fold, and at last all of them."""
        return np.asarray(self.fold != np.arange(self._corpus.folds.count + 1)[:, None])

    @property
    def is_background(self) -> NDArray[np.bool_]:
        """For each example, whether it is a random window that touches no event."""
        return np.asarray((self.owner == EVERY_LABEL) & ~self.overlaps.any(axis=1))

    def targets(self, label: int) -> Ints:
        """1 for each of the label's positives, −1 for its negatives, and else 0."""
        return _targets(self.overlaps[:, label], self._corpus.axes)

    def draw_around(self, events: list[Windows], limits: Limits, copies: int) -> None:
        """For each file, these events, with jittered copies and near misses of them."""
        rng, counts = self._rng, np.bincount(np.concatenate([its.labels for its in events]))
        each = (_AROUND_EVENTS // counts.clip(1, _MOST_EVENTS)).clip(max=copies)
        for source, (windows, labels) in enumerate(events):
            used = rng.random(len(labels)) * counts[labels] < _MOST_EVENTS
            windows, labels = windows[used], labels[used]
            origin = np.repeat(np.arange(len(labels)), each[labels])
            shared = rng.random(len(labels)) * counts.clip(max=_MOST_EVENTS).sum() < _SHARED_EVENTS
            around = _around(windows[origin], limits.of(labels[origin]), rng)
            self.draw(source, Windows(around, labels[origin]))
            self.draw(source, Windows(windows, np.where(shared, EVERY_LABEL, labels)))

    def draw_random(self, limits: Limits) -> None:
        corpus, rng = self._corpus, self._rng
        total = sum(volumes(its).sum() for its in corpus.read)
        for source, read in enumerate(corpus.read):
            volume = volumes(read)
            counts = rng.poisson(np.minimum(_RANDOM * volume / total, volume / 2))
            middles, count = rng.uniform(*ends(read.repeat(counts, axis=0))), counts.sum()
            random = _placed(middles, limits.of(rng.integers(len(corpus.labels), size=count)), rng)
            self.draw(source, Windows(random, np.full(count, EVERY_LABEL)))

    def draw_mistakes(self, mistakes: list[Candidates]) -> None:
        """Each label's best-scoring ones."""
        _, labels, scores = Candidates.join(mistakes, self._corpus.axes)
        ranked = (np.sort(scores[labels == c])[::-1] for c in range(len(self._corpus.labels)))
        least = np.array([np.max(its[_HARD:], initial=_HARMLESS) for its in ranked])
        for source, found in enumerate(mistakes):
            self.draw(source, Windows(*found.take(found.scores > least[found.labels])[:2]))

    def draw(self, source: int, windows: Windows) -> None:
        snapped = self._corpus.grids[source].snap(windows.windows)
        self._drawn[source].append(np.column_stack([snapped, windows.labels]))

    def new_mistakes(self, found: list[Candidates]) -> list[Candidates]:
        """Of each file's detections, the negatives that are like no example yet."""
        return [its.take(self._is_new_mistake(n, its)) for n, its in enumerate(found)]

    def _is_new_mistake(self, source: int, found: Candidates) -> NDArray[np.bool_]:
        axes, grid = self._corpus.axes, self._corpus.grids[source]
        asked = np.flatnonzero(found.scores > _HARMLESS)
        windows, labels = grid.snap(found.windows[asked]), found.labels[asked]
        here, is_new = self.source == source, np.zeros(len(found.labels), bool)
        known = Windows(self.windows[here], self.owner[here]).overlap(windows, labels)
        wrong = self._overlaps(source, windows)[np.arange(len(labels)), labels] < NEGATIVE[axes]
        is_new[asked] = wrong & (known < 0.9)
        return is_new

    def assume(self, knowledge: list[Knowledge]) -> None:
        """Judge all examples, old and new, by this."""
        self._assumed = knowledge
        for source in np.unique(self.source):
            here = self.source == source
            self.overlaps[here] = self._overlaps(source, self.windows[here])

    def encode(self) -> None:
        corpus, reach, describe = self._corpus, self._reach, self._describe
        wanted = [self._wanted(source) for source in corpus.numbers]

        def encode(source: int) -> list[tuple[Ints, Floats]]:
            rows, parts = wanted[source], []
            for table in corpus.tables(source, reach) if len(rows) else ():
                mine = rows[table.holds(rows)]
                # Search never sees a window without descriptors.
                if len(mine := mine[table.is_described(mine[:, :-1])]):
                    parts.append((mine, describe(table, mine[:, :-1]).astype(np.float32)))
            return parts

        columns: list[tuple[Numbers, ...]] = [
            (self.source, self.fold, self.windows, self.owner, self.overlaps)
        ]
        with (self.folder / "vectors").open("ab") as file:
            for source, parts in enumerate(corpus.each(encode)):
                for rows, vectors in parts:
                    file.write(vectors.data)
                    windows, owner = rows[:, :-1], rows[:, -1]
                    fold, overlap = (
                        corpus.folds.at(source, windows),
                        self._overlaps(source, windows),
                    )
                    columns.append((np.full(len(rows), source), fold, windows, owner, overlap))
        self.source, self.fold, self.windows, self.owner, self.overlaps = map(
            np.concatenate, zip(*columns, strict=True)
        )

    def _wanted(self, source: int) -> Ints:
        """What was drawn, without repeats and windows that teach their owner nothing."""
        axes = self._corpus.axes
        rows = distinct(np.vstack([np.empty((0, 2 * axes + 1), np.int64), *self._drawn[source]]))[0]
        self._drawn[source], windows, owner = [], rows[:, :-1], rows[:, -1]
        overlap = self._overlaps(source, windows)[np.arange(len(rows)), owner]
        teaches = (owner == EVERY_LABEL) | (_targets(overlap, axes) != 0)
        return np.asarray(rows[teaches & (sizes(windows) <= self._reach.largest).all(axis=1)])

    def _overlaps(self, source: int, windows: Ints) -> Floats:
        corpus = self._corpus
        return self._assumed[source].overlaps(windows, corpus.grids[source], len(corpus.labels))


def _targets(overlap: Floats, axes: int) -> Ints:
    signs: Ints = (overlap >= POSITIVE[axes]).astype(np.int64) - (overlap < NEGATIVE[axes])
    return signs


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
