"""Refusing a file whose tables or windows would not fit in memory, before they are made."""

import math
from collections.abc import Sequence

import numpy as np

from ..datasets.capacity import check_memory
from ..learning.inputs import Input
from ..media.base import Media
from ..reference.types import Floats
from ..runtime.errors import InputError
from .detect.bouts import Bouts
from .detect.detector import TwoStages, reach_of
from .detect.propose import SPACING
from .detect.rescore import part_shares
from .encoder import ENTRIES_PER_TABLE
from .grid import CellSize, Grid, sizes
from .limits import Limits, count_windows
from .paper import OneStage

MOST_CELLS, MOST_SEARCHED_ROWS, MOST_WINDOWS = 2_000_000, 2 * 10**9, 200_000_000
_SEARCH_BYTES = 144  # for each cell and component of fast.IntegralSums
_REMEDY = "cut the file into parts, or train with fewer components, dimensions or labels"


def check_length(media: Media, rows: int, cells: CellSize, most: int) -> None:
    if rows > most:
        raise InputError(
            f"{media.name}: it lasts more than {most:,} cells of {cells.seconds:.3g} s; cut the "
            "recording into parts"
        )


def check_header_length(longest: float, media: Media) -> None:
    """Refuse a file that is too long to train on, even with cells sized for the `longest` event."""
    if longest and media.end < math.inf:
        cells = CellSize("t", max(longest / 8, 1 / (media.rate or 1)))
        check_length(media, cells.grid(media).shape[0], cells, MOST_CELLS)


def grid_shape(media: Media, grid: Grid, cells: CellSize) -> tuple[int, ...]:
    shape = grid.shape
    if "x" in cells.axes and math.prod(shape[-2:]) > MOST_CELLS:
        raise InputError(
            f"{media.name}: {shape[-2]:.6g} × {shape[-1]:.6g} cells are more than {MOST_CELLS:,}; "
            "cut the picture into tiles"
        )
    return shape


def _check_table(
    media: Media,
    shape: tuple[int, ...],
    vector: tuple[int, int],
    labels: int,
    rows: int,
    stretch: int | None = None,
) -> int:
    """Return how many rows a table will have, at least `rows`, or refuse it as too large."""
    section, length = math.prod(shape[1:]), math.prod(vector)
    fitting = min(ENTRIES_PER_TABLE // (section * length), rows + (stretch or shape[0]))
    rows = min(max(rows, fitting), shape[0])
    # This counts a row of zeros, a row of float64 gradients, and the first stage's cell sums.
    needed = section * (4 * length * (rows + 3) + 8 * (labels + 2) * vector[0] * (rows + 1))
    cells = " × ".join(f"{count:,}" for count in (rows, *shape[1:]))
    check_memory(media.name, f"{cells} cells of {length:,} numbers", needed, _REMEDY)
    return rows


def check_training(
    checked: Sequence[Input], cells: CellSize, components: int, dimensions: int
) -> None:
    """Refuse files that are too large to train on, before any descriptor is extracted."""
    by_label: dict[str, list[Floats]] = {}
    for recording, media in checked:
        step = cells.grid(media).step
        for event in recording.events:
            by_label.setdefault(event.label, []).append(sizes(np.array(event.window)) / step)
    largest = Limits.around([np.array(its) for its in by_label.values()]).largest.max(axis=0)
    rows = reach_of(largest, part_shares(len(largest))).rows
    for recording, media in checked:
        vector = components + 1, 2 * dimensions + 1
        shape = grid_shape(media, cells.grid(media), cells)
        rows_read = sum(round((end - start) / cells.seconds) for start, end in recording.excerpts)
        check_length(media, rows_read or shape[0], cells, MOST_CELLS)
        check_length(media, shape[0], cells, MOST_SEARCHED_ROWS)
        _check_table(media, shape, vector, len(by_label), rows)


def check_search(
    media: Media,
    shape: tuple[int, ...],
    detector: OneStage | TwoStages | Bouts,
    rows: int,
    stretch: int | None,
) -> None:
    first = detector.proposer if isinstance(detector, TwoStages) else detector
    labels, components, block = first.w.shape
    rows = _check_table(media, shape, (components, block), labels, rows, stretch)
    if isinstance(detector, Bouts):  # it tries no windows
        return
    limits = detector.limits.within((rows, *shape[1:]))
    if isinstance(detector, OneStage):
        needed = rows * components * (16 * (labels + 2) + _SEARCH_BYTES)
        check_memory(media.name, f"searching {rows:,} cells", needed, _REMEDY)
        windows = rows * float((limits.largest - limits.smallest).max() + 1)
    else:
        windows = count_windows(limits, (rows, *shape[1:]), SPACING[len(shape)])
    if windows > MOST_WINDOWS:
        raise InputError(
            f"{media.name}: {windows:,.0f} windows at a time are more than {MOST_WINDOWS:,}; "
            "cut the file into parts, or train on fewer labels"
        )
