"""The sizes that follow from the annotations."""

from collections.abc import Sequence

import numpy as np

from ..datasets.annotations import Axes
from ..features import Extractor, Scale
from ..learning.inputs import Input
from ..media.base import Media
from ..reference.types import Floats
from .grid import Cells, sizes

# By the number of axes: cells in a short event, and at most in a long one.
_CELLS_PER_SHORT = {1: 8, 2: 8, 3: 4}
_MOST_CELLS_PER_LONG = {1: 2048, 2: 64, 3: 32}
FILLS = 0.9  # an event that takes this much of its file is a clip or a crop


def measure(inputs: Sequence[Input], axes: Axes) -> tuple[Scale, Cells]:
    """How small the events are, and the cells that they would like."""
    pairs = [(event, media) for recording, media in inputs for event in recording.events]
    extents = sizes(np.array([event.window for event, _ in pairs]))
    labels = np.array([event.label for event, _ in pairs])
    seconds = side = small = short = 0.0
    relative = "x" in axes
    if "t" in axes:
        short, seconds = _short_and_cell(extents[:, 0], labels, len(axes))
    if "x" in axes:
        pixels = np.sqrt(extents[:, -2:].prod(axis=1))
        shares = pixels / [media.side for _, media in pairs]
        # Pixels are the unit if boxes are crops, or are clearly more alike in pixels.
        relative = axes == "txy" or bool(
            np.median(shares) ** 2 < FILLS and np.log(pixels).std() >= 0.8 * np.log(shares).std()
        )
        small, side = _short_and_cell(shares if relative else pixels, labels, len(axes))
    return Scale(short, small, relative), Cells(axes, seconds, side, relative)


def fit_cells(cells: Cells, extractor: Extractor, media: Sequence[Media]) -> Cells:
    """No finer than the descriptors lie, and a whole number of their periods long."""
    if cells.seconds and (period := extractor.period):
        cells = cells._replace(seconds=max(round(cells.seconds / period), 1) * period)
    if cells.side:
        least = [
            extractor.least_cell(each) / (each.side if cells.relative else 1) for each in media
        ]
        cells = cells._replace(side=max(cells.side, float(np.median(least))))
    return cells


def _short_and_cell(lengths: Floats, labels: Floats, axes: int) -> tuple[float, float]:
    """A short event is the 10th percentile, or the median of the label with the shortest."""
    medians = [np.median(lengths[labels == label]) for label in np.unique(labels)]
    short = min(np.quantile(lengths, 0.1), min(medians))
    long = max(np.quantile(lengths, 0.9), max(medians))
    return float(short), float(
        max(short / _CELLS_PER_SHORT[axes], long / _MOST_CELLS_PER_LONG[axes])
    )
