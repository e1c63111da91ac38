"""What every detector does with a file's tables, and its results in the file's own units."""

from collections.abc import Iterable, Sequence
from typing import Any, Protocol

from ..datasets.annotations import Axes, Found, found_at
from .candidates import Candidates
from .grid import Grid
from .tables import Table


class Searcher(Protocol):
    def search(self, table: Table) -> Any:
        """What `finish` needs of this table."""

    def finish(self, by_table: list[Any], shape: tuple[int, ...]) -> Candidates:
        """The candidates of a whole grid."""


def detect(detectors: Sequence[Searcher], tables: Iterable[Table]) -> list[Candidates]:
    found: list[list[Any]] = [[] for _ in detectors]
    for table in tables:
        for detector, by_table in zip(detectors, found, strict=True):
            by_table.append(detector.search(table))
    return [d.finish(by_table, table.shape) for d, by_table in zip(detectors, found, strict=True)]


def detections(
    found: Candidates, grid: Grid, axes: Axes, name: str, labels: tuple[str, ...]
) -> list[Found]:
    """To a microsecond and a tenth of a pixel."""
    placed = grid.from_cells(found.windows)
    for column, axis in enumerate(2 * axes):
        placed[:, column] = placed[:, column].round(6 if axis == "t" else 1)
    rows = zip(found.labels.tolist(), placed.tolist(), found.scores.tolist(), strict=True)
    return [found_at(axes, name, labels[c], window, rounded(score)) for c, window, score in rows]


def rounded(score: float) -> float:
    """To significant digits, so that small probabilities keep their order."""
    return float(f"{score:.7g}")
