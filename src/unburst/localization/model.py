"""A trained model, and what it does with one file."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ..datasets.annotations import Axes, Found
from ..fast.threads import pieces
from ..features.base import Descriptors, Facts
from ..features.extractors import Extractor
from ..learning.vocabulary import Projection
from ..reference.types import Floats, Ints
from ..runtime.progress import Bar
from .calibration import Calibration
from .detection import detect, detections
from .encoder import Encoder
from .grid import sizes
from .memory import check_search, grid_shape
from .one_stage import OneStage
from .preparation import projected, warn_of_no_descriptors
from .tables import Table
from .two_stages import TwoStages

# A window this many times the largest that was learned can be no event.
_OVERSIZE = 4
_WINDOWS_AT_A_TIME = 1024


@dataclass(frozen=True)
class Model:
    extractor: Extractor
    projection: Projection
    encoder: Encoder
    labels: tuple[str, ...]
    detector: OneStage | TwoStages
    calibration: Calibration | None  # format 1 has none
    threshold: float

    @property
    def axes(self) -> Axes:
        return self.encoder.cells.axes

    def detect(self, name: str, facts: Facts, bar: Bar) -> list[Found]:
        """Every candidate in one file, in order of time, and in an image best first."""
        largest = self.detector.limits.largest.max(axis=0)
        [found] = detect([self.detector], self._tables(facts, largest, bar))
        if self.calibration:
            found = found._replace(scores=self.calibration.apply(found.scores, found.labels))
        found = found.take(
            np.argsort(found.windows[:, 0] if "t" in self.axes else -found.scores, kind="stable")
        )
        return detections(found, self.encoder.cells.grid(facts), self.axes, name, self.labels)

    def score(self, windows: Floats, facts: Facts, bar: Bar) -> Floats:
        """The probabilities (W, C) of windows in the file's own units."""
        assert self.calibration
        grid, most = self.encoder.cells.grid(facts), self.detector.limits.largest.max(axis=0)
        snapped = grid.snap(grid.to_cells(windows))
        possible = (sizes(snapped) <= _OVERSIZE * most).all(axis=1)
        scores = np.full((len(windows), len(self.labels)), -np.inf)
        for table in self._tables(facts, sizes(snapped[possible]).max(axis=0, initial=1), bar):
            mine = np.flatnonzero(possible & table.holds(snapped))
            mine = mine[table.is_described(snapped[mine])]
            for rows in pieces(len(mine), _WINDOWS_AT_A_TIME):
                scores[mine[rows]] = self.detector.score(table, snapped[mine[rows]])
        return self.calibration.apply(scores, np.arange(len(self.labels)))

    def _tables(self, facts: Facts, largest: Ints, bar: Bar) -> Iterator[Table]:
        def batches() -> Iterator[Descriptors]:
            count = 0
            for batch in bar.follow(self.extractor.extract(facts), facts):
                count += len(batch.values)
                yield batch
            if not count:
                warn_of_no_descriptors(facts)

        grid = self.encoder.cells.grid(facts)
        reach = self.detector.reach(np.minimum(largest, grid_shape(facts, self.encoder.cells)))
        check_search(facts, grid.shape, self.detector, reach.rows)
        return self.encoder.tables(projected(batches(), self.projection), grid, reach)
