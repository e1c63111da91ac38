"""A view: one way of describing the input, together with the detector that reads it."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from ..datasets.annotations import Axes, Band, Found, Recording, found_at
from ..datasets.descriptors import Descriptors
from ..fast.threads import pieces
from ..features import Extractor
from ..features.describing import warning_if_empty
from ..learning.passes import WHOLE, Division, TimeSpan
from ..learning.vocabulary import Projection
from ..media.base import Media
from ..reference.types import Floats, Ints
from .candidates import Candidates
from .detect.bouts import Bouts
from .detect.calibrate import Calibration
from .detect.detector import TwoStages
from .detect.join import PROBE, Joining
from .detect.suppress import Pending, TableResult, detections, rounded
from .encoder import ENTRIES_PER_TABLE, CellTable, Encoder
from .grid import sizes
from .limits import Limits
from .memory import MOST_SEARCHED_ROWS, check_length, check_search, grid_shape
from .paper import OneStage
from .rows import RowReader

# A window this many times larger than the largest learned size cannot be an event.
_OVERSIZE = 4
_WINDOWS_AT_A_TIME = 1024
# Long stretches are searched faster, but make a stream wait longer. A stretch holds 4 to 20 of the
# longest windows, and stops growing once it has _AMPLE_DESCRIPTORS.
_FEWEST_WINDOWS, _MOST_WINDOWS, _LEAST_ROWS, _AMPLE_DESCRIPTORS = 4, 20, 64, 2**14


def shortest_stretch(limits: Limits) -> int:
    """Return the fewest rows of time that are searched at once."""
    return max(_FEWEST_WINDOWS * int(limits.largest[:, 0].max()), _LEAST_ROWS)


def usual_stretch(limits: Limits, encoder: Encoder) -> int:
    """Return how many rows of time to search at once, so that setting up costs little."""
    ample = min(_AMPLE_DESCRIPTORS / encoder.density, _MOST_WINDOWS * limits.largest[:, 0].max())
    return max(shortest_stretch(limits), round(ample) if encoder.cells.axes == "t" else 0)


class Settled(NamedTuple):
    found: list[Found]
    reached: float  # no later detection starts before this second


@dataclass(frozen=True)
class View:
    """One extractor and detector, for a group of labels that are alike in length and band."""

    extractor: Extractor
    projection: Projection
    encoder: Encoder
    labels: tuple[str, ...]
    detector: OneStage | TwoStages | Bouts
    calibration: Calibration | None  # format 1 has none
    joining: Joining
    exclusive: bool  # whether two labels never share a place
    stretch: int | None  # rows of time that are searched at once; None for as many as fit
    bands: tuple[Band, ...] = ()  # of each label, in sound
    rates: tuple[float, ...] = ()  # each label's events in a second or a picture of training data
    # Calibration learns from the winners by score. In format 4, labels compete by probability.
    competes_by_score: bool = True
    on_whole_cells: bool = False  # whether ends are rounded to cells, as in some of format 4

    @property
    def axes(self) -> Axes:
        return self.encoder.cells.axes

    @property
    def delay(self) -> float:
        """The most seconds of descriptors that must follow an event before it is reported.

        They are counted from where the recording stops looking like that event.
        """
        limits, encoder = self.detector.limits, self.encoder
        reach = self.detector.reach(limits.largest.max(axis=0))
        core = self.stretch or max(ENTRIES_PER_TABLE // math.prod(encoder.shape), reach.after)
        rows = int(reach.largest[0]) + limits.slack + core + reach.after + encoder.blind + 2
        return (rows + 2 * PROBE) * encoder.cells.seconds

    def hurried(self) -> "View":
        """Return this view with the shortest stretches, for a stream that must answer soon."""
        shortest = shortest_stretch(self.detector.limits)
        return replace(self, stretch=min(self.stretch or shortest, shortest))

    @property
    def division(self) -> Division:
        """The places at which a long file may be cut, for threads to `search` its pieces."""
        reach = self.detector.reach(self.detector.limits.largest.max(axis=0))
        cell = self.encoder.cells.seconds
        return Division(self.extractor, (self.stretch or 0) * cell, (reach.before + 1) * cell)

    def detect(self, name: str, media: Media, batches: Iterator[Descriptors]) -> Iterator[Settled]:
        """Yield every candidate once it is final: in order of time, or in an image best first."""
        return self.settle(name, media, self.search(media, warning_if_empty(batches, media.name)))

    def search(
        self, media: Media, batches: Iterator[Descriptors], span: TimeSpan = WHOLE
    ) -> Iterator[TableResult]:
        """Yield what is found in each table whose core begins in the span."""
        tables, cell = self.tables(media, batches), self.encoder.cells.seconds
        for table in tables:
            if span.start <= (table.core.start + 0.5) * cell < span.stop:
                yield self._searched(table)
            if (table.core.stop + 0.5) * cell >= span.stop:
                return

    def settle(self, name: str, media: Media, searched: Iterable[TableResult]) -> Iterator[Settled]:
        """Merge and calibrate the results of `search`, and yield the final detections."""

        def placed(found: Candidates) -> list[Found]:
            found = _on_whole_cells(found) if self.on_whole_cells else found
            order = np.argsort(found.windows[:, 0] if is_timed else -found.scores, kind="stable")
            grid = self.encoder.cells.grid(media)
            events = detections(found.take(order), grid, self.axes, name, self.labels, self.bands)
            return [event for event in events if not _is_mostly_lost(event, media)]

        competing = self.exclusive, self.competes_by_score
        pending = Pending(self.detector, self.calibration, self.joining, *competing)
        is_timed, held = "t" in self.axes, []
        for each in searched:
            if is_timed:
                found = placed(pending.merge(each))
                # One cell is subtracted, since the ends are rounded.
                grid = self.encoder.cells.grid(media, endless=True)
                yield Settled(found, float(grid.origin[0] + (pending.reached - 1) * grid.step[0]))
            else:
                held.append(pending.merge(each))
        yield Settled(placed(Candidates.join([*held, pending.rest()], len(self.axes))), math.inf)

    def score(
        self, recording: Recording, media: Media, batches: Iterator[Descriptors]
    ) -> list[list[Found]]:
        """Score each of the recording's events for every label, without moving it."""
        windows = np.reshape([row.window for row in recording.events], (-1, 2 * len(self.axes)))
        bands = self.bands or [None] * len(self.labels)
        return [
            [
                found_at(self.axes, recording.name, label, row.window, rounded(score), band)
                for label, score, band in zip(self.labels, scores, bands, strict=True)
            ]
            for row, scores in zip(
                recording.events, self._scores(windows, media, batches), strict=True
            )
        ]

    def _scores(self, windows: Floats, media: Media, batches: Iterator[Descriptors]) -> Floats:
        """Return the probabilities (W, C) of windows that are given in seconds and pixels."""
        assert self.calibration
        grid, most = self.encoder.cells.grid(media), self.detector.limits.largest.max(axis=0)
        snapped = grid.snap(grid.to_cells(windows))
        possible = (sizes(snapped) <= _OVERSIZE * most).all(axis=1)
        scores = np.full((len(windows), len(self.labels)), -np.inf)
        largest = sizes(snapped[possible]).max(axis=0, initial=1)
        for table in self._tables(media, warning_if_empty(batches, media.name), largest, None):
            mine = np.flatnonzero(possible & table.holds(snapped))
            mine = mine[table.is_described(snapped[mine])]
            for rows in pieces(len(mine), _WINDOWS_AT_A_TIME):
                scores[mine[rows]] = self.detector.score(table, snapped[mine[rows]])
        return self.calibration.apply(scores, np.arange(len(self.labels)))

    def _searched(self, table: CellTable) -> TableResult:
        detector = self.detector
        if not isinstance(detector, TwoStages):
            none = Candidates.join([], len(self.axes))
            return TableResult(detector.search(table), none, table.core.stop)
        score = detector.proposer.scorer(table, detector.limits)
        found = detector.search(table, score)
        probes = self.joining.probes(table, found, score, detector.proposer.bias)
        return TableResult(found, probes, table.core.stop)

    def tables(self, media: Media, batches: Iterator[Descriptors]) -> Iterator[CellTable]:
        """Yield a table for each stretch."""
        return self._tables(media, batches, self.detector.limits.largest.max(axis=0), self.stretch)

    def _tables(
        self, media: Media, batches: Iterator[Descriptors], largest: Ints, stretch: int | None
    ) -> Iterator[CellTable]:
        """Yield the tables. With a `stretch` they ignore the file's length, as a stream must."""
        encoder, cells = self.encoder, self.encoder.cells
        grid = cells.grid(media, endless=stretch is not None)
        if "t" in self.axes and media.end < math.inf:
            check_length(media, cells.grid(media).shape[0], cells, MOST_SEARCHED_ROWS)
        reach = self.detector.reach(np.minimum(largest, grid_shape(media, grid, cells)))
        check_search(media, grid.shape, self.detector, reach.rows, stretch)
        found = encoder.ordered(batches, self.extractor, self.projection, media.name)
        rows = RowReader(found, grid, lambda: cells.grid(media), encoder.blind + 1)
        for table in encoder.tables(rows, reach, stretch):
            check_length(media, table.shape[0], cells, MOST_SEARCHED_ROWS)
            yield table


def _on_whole_cells(found: Candidates) -> Candidates:
    rounded = np.floor(found.windows + 0.5)
    return found._replace(windows=np.where(np.diff(rounded) > 0, rounded, found.windows))


def _is_mostly_lost(event: Any, media: Media) -> bool:
    """Return whether an event lies mostly in damaged parts, which would pass for stillness."""
    lost = sum(max(min(event.end, end) - max(event.start, start), 0) for start, end in media.holes)
    return bool(lost and lost > (event.end - event.start) / 2)
