"""The extractor and the cells that suit the annotations."""

from dataclasses import replace

import numpy as np

from ..datasets.annotations import Axes
from ..features.extractors import (
    MOST_WORKING_PIXELS,
    Extractor,
    SiftExtractor,
    TrajectoryExtractor,
    choose_patches,
    usual_format,
)
from ..features.sift import DenseSift
from ..features.trajectory_settings import LEAST_SIDE, MOST_RATE, Trajectories
from ..reference.types import Floats
from .grid import Cells, sizes
from .inputs import Checked

# By the number of axes: cells in a short event, and at most in a long one.
_CELLS_PER_SHORT = {1: 8, 2: 8, 3: 4}
_MOST_CELLS_PER_LONG = {1: 2048, 2: 64, 3: 32}
_PATCH_SHARE = 2 / 3  # of a short event: long enough to show the order in which things happen
_LEAST_FRAMES = 12  # in a short event, for which video faster than MOST_RATE is kept
_MOST_SKIP, _SIDE_STEP, _MOST_SHORT_SIDE = 2, 60, 480
_PIXELS_PER_SMALL_BOX = {"xy": 100, "txy": 32}
_MOST_ZOOM, _LEAST_CELL_PIXELS = 4, 8
_LEAST_VIDEO_CELL = 1 / 24  # of the picture's side: the tables grow with the square
_SIFT = DenseSift(bin_sizes=(3, 4, 6, 8), steps=(4, 4, 4, 4))
FILLS = 0.9  # an event that takes this much of its file is a clip or a crop


def plan(checked: Checked, axes: Axes) -> tuple[Extractor, Cells]:
    pairs = [(event, facts) for recording, facts in checked for event in recording.events]
    extents = sizes(np.array([event.window for event, _ in pairs]))
    labels, files = np.array([event.label for event, _ in pairs]), [facts for _, facts in checked]
    seconds = side = small = short = 0.0
    relative = "x" in axes
    if "t" in axes:
        short, seconds = _short_and_cell(extents[:, 0], labels, len(axes))
    if "x" in axes:
        pixels = np.sqrt(extents[:, -2:].prod(axis=1))
        shares = pixels / [facts.side for _, facts in pairs]
        # Pixels are the unit if boxes are crops, or are clearly more alike in pixels.
        relative = axes == "txy" or bool(
            np.median(shares) ** 2 < FILLS and np.log(pixels).std() >= 0.8 * np.log(shares).std()
        )
        small, side = _short_and_cell(shares if relative else pixels, labels, len(axes))
    extractor: Extractor
    if axes == "xy":
        most = min(_MOST_ZOOM * float(np.median([f.side for f in files])), MOST_WORKING_PIXELS**0.5)
        zoom = min(_PIXELS_PER_SMALL_BOX[axes] / small, most if relative else _MOST_ZOOM)
        elongation = max(max(f.size) / max(min(f.size), 1) for f in files)
        return SiftExtractor(zoom, relative, _SIFT, elongation), Cells(
            axes, 0.0, max(side, _LEAST_CELL_PIXELS / zoom), relative
        )
    alike, rate = usual_format(files)
    if alike[0].channels and axes == "t":
        extractor = choose_patches(files, _PATCH_SHARE * short)
    else:
        rate, tracks = min(rate, max(MOST_RATE, _LEAST_FRAMES / short)), Trajectories()
        wanted = _SIDE_STEP * max(
            round(_PIXELS_PER_SMALL_BOX["txy"] / (small or 1) / _SIDE_STEP), 2
        )
        usual = np.median([min(facts.size) for facts in alike])
        short_side = int(max(min(wanted, usual, _MOST_SHORT_SIDE), LEAST_SIDE))
        span = max(round(_PATCH_SHARE * short * rate), 1)  # frames of a track
        skip = min(max(span // tracks.steps, 1), _MOST_SKIP)
        tracks = replace(
            tracks, short_side=short_side, steps=min(span, tracks.steps), skips=(skip,)
        )
        extractor = TrajectoryExtractor(rate, tracks)
    seconds = max(round(seconds / extractor.period), 1) * extractor.period
    return extractor, Cells(axes, seconds, side and max(side, _LEAST_VIDEO_CELL), relative)


def _short_and_cell(lengths: Floats, labels: Floats, axes: int) -> tuple[float, float]:
    """A short event is the 10th percentile, or the median of the label with the shortest."""
    medians = [np.median(lengths[labels == label]) for label in np.unique(labels)]
    short = min(np.quantile(lengths, 0.1), min(medians))
    long = max(np.quantile(lengths, 0.9), max(medians))
    return float(short), float(
        max(short / _CELLS_PER_SHORT[axes], long / _MOST_CELLS_PER_LONG[axes])
    )
