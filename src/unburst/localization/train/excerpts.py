"""Of many unlabelled hours, training reads only excerpts, which bounds its time, memory and disk.

Whatever a person has marked is always read, with its surroundings.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from ...datasets.annotations import Recording
from ...datasets.descriptors import Descriptors
from ...datasets.overlap import joined
from ...learning.inputs import Input
from ...reference.types import Floats
from ..grid import Cells, Grid, sizes

MOST_UNLABELLED_CELLS = 2**18  # about 30,000 times a short event
EXCERPT_CELLS = 1024
_SURROUNDINGS = 4  # lengths of the longest event, on each side of a mark


def in_excerpts(inputs: list[Input], cells: Cells) -> list[Input]:
    """With evenly spread excerpts of the unlabelled time, if there is too much of it.

    A file that gets no excerpt is left out.
    """
    grids = [cells.grid(media) for _, media in inputs]
    longest = max(np.ptp(event.window) for its, _ in inputs for event in its.events)
    blocks = [_blocks(grid) for grid in grids]
    are_free = [
        ~_near_marks(recording, its, _SURROUNDINGS * longest) & recording.partial
        for (recording, _), its in zip(inputs, blocks, strict=True)
    ]
    seconds = [sizes(its)[:, 0] * is_free for its, is_free in zip(blocks, are_free, strict=True)]
    share = MOST_UNLABELLED_CELLS * cells.seconds / (np.concatenate(seconds).sum() or 1)
    if share >= 1:
        return inputs
    # Every block has the same chance. The golden ratio keeps them out of step with any schedule.
    firsts = np.cumsum([0, *map(len, blocks)])
    is_drawn = np.arange(firsts[-1]) * (np.sqrt(5) - 1) / 2 % 1 < share
    kept = []
    for (recording, media), its, is_free, first in zip(
        inputs, blocks, are_free, firsts[:-1], strict=True
    ):
        if not recording.partial:
            kept.append(Input(recording, media))
        elif len(spans := joined(its[~is_free | is_drawn[first : first + len(its)]])):
            excerpts = tuple(map(tuple, spans.tolist()))
            kept.append(Input(replace(recording, excerpts=excerpts, read_share=share), media))
    return kept


def _blocks(grid: Grid) -> Floats:
    """(n, 2): the seconds of each place that may become an excerpt."""
    starts = np.arange(0, grid.shape[0], EXCERPT_CELLS)
    return grid.from_cells(np.column_stack([starts, starts + EXCERPT_CELLS]))


def _near_marks(recording: Recording, blocks: Floats, reach: float) -> NDArray[np.bool_]:
    is_near = np.zeros(len(blocks), bool)
    for mark in recording.rows:
        start, end = mark.window
        first, last = (
            blocks[:, 1].searchsorted(start - reach),
            blocks[:, 0].searchsorted(end + reach),
        )
        is_near[first:last] = True
    return is_near


def seconds_read(each: Input) -> float:
    recording, media = each
    return sum(end - start for start, end in recording.excerpts) or media.duration


def only_excerpts(batches: Iterable[Descriptors], recording: Recording) -> Iterator[Descriptors]:
    edges = np.ravel(recording.excerpts)
    for found in batches:
        if len(edges):
            found = found.take(edges.searchsorted(found.positions[:, 0], "right") % 2 == 1)
        yield found


def windows_read(recording: Recording, grid: Grid) -> Floats:
    """(n, 2D) in cells: its excerpts, or else the whole grid."""
    if recording.excerpts:
        return grid.to_cells(np.array(recording.excerpts))
    return np.array([[0] * len(grid.shape) + [*grid.shape]], np.float64)
