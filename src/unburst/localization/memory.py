"""Refusing a file whose tables or windows would not fit in memory, before they are made."""

import math

import numpy as np

from ..datasets.capacity import check_memory
from ..datasets.errors import InputError
from ..features.base import Facts
from ..reference.types import Floats
from .encoder import ENTRIES_PER_TABLE
from .grid import Cells, sizes
from .inputs import MOST_CELLS, Checked
from .limits import Limits, count_windows
from .one_stage import OneStage
from .parts import part_shares
from .proposals import SPACING
from .two_stages import TwoStages, reach_of

MOST_WINDOWS = 200_000_000
_SEARCH_BYTES = 144  # for each cell and component of fast.IntegralSums
_REMEDY = "cut the file into parts, or train with fewer components, dimensions or labels"


def grid_shape(facts: Facts, cells: Cells) -> tuple[int, ...]:
    """`check_fit` has seen to the time axis."""
    shape = cells.grid(facts).shape
    if "x" in cells.axes and math.prod(shape[-2:]) > MOST_CELLS:
        raise InputError(
            f"{facts.path}: {shape[-2]:.6g} × {shape[-1]:.6g} cells are more than {MOST_CELLS:,}; "
            "cut the picture into tiles"
        )
    return shape


def _check_table(
    facts: Facts, shape: tuple[int, ...], vector: tuple[int, int], labels: int, rows: int
) -> int:
    """For vectors (K + 1, 2d + 1), if a search needs this many rows at once. Returns a table's."""
    section, length = math.prod(shape[1:]), math.prod(vector)
    rows = min(max(rows, ENTRIES_PER_TABLE // (section * length)), shape[0])
    # One row of zeros, one of gradients in float64, and each cell's sums for the first stage.
    needed = section * (4 * length * (rows + 3) + 8 * (labels + 2) * vector[0] * (rows + 1))
    cells = " × ".join(f"{count:,}" for count in (rows, *shape[1:]))
    check_memory(facts.path, f"{cells} cells of {length:,} numbers", needed, _REMEDY)
    return rows


def check_training(checked: Checked, cells: Cells, components: int, dimensions: int) -> None:
    """From the annotations alone, so that no descriptor need be extracted."""
    by_label: dict[str, list[Floats]] = {}
    for recording, facts in checked:
        step = cells.grid(facts).step
        for event in recording.events:
            by_label.setdefault(event.label, []).append(sizes(np.array(event.window)) / step)
    largest = Limits.around([np.array(its) for its in by_label.values()]).largest.max(axis=0)
    rows = reach_of(largest, part_shares(len(largest))).rows
    for _, facts in checked:
        vector = components + 1, 2 * dimensions + 1
        _check_table(facts, grid_shape(facts, cells), vector, len(by_label), rows)


def check_search(
    facts: Facts, shape: tuple[int, ...], detector: OneStage | TwoStages, rows: int
) -> None:
    """Two stages hold the windows of a table, and one stage the sums of the whole file."""
    first = detector if isinstance(detector, OneStage) else detector.proposer
    labels, components, block = first.w.shape
    rows = _check_table(facts, shape, (components, block), labels, rows)
    limits = detector.limits.within(shape)
    if isinstance(detector, OneStage):
        needed = shape[0] * components * (16 * (labels + 2) + _SEARCH_BYTES)
        check_memory(facts.path, f"searching {shape[0]:,} cells", needed, _REMEDY)
        windows = shape[0] * float((limits.largest - limits.smallest).max() + 1)
    else:
        windows = count_windows(limits, shape, SPACING[len(shape)]) * rows / shape[0]
    if windows > MOST_WINDOWS:
        raise InputError(
            f"{facts.path}: {windows:,.0f} windows at a time are more than {MOST_WINDOWS:,}; "
            "cut the file into parts, or train on fewer labels"
        )
