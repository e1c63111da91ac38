"""A file cut into cells, and windows on it.

Windows are rows of their starts on all axes, then their ends, in cells or in the file's own units.
"""

import math
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ..datasets.annotations import Axes
from ..media.base import Media
from ..reference.types import Floats, Ints

Numbers: TypeAlias = NDArray[Any]  # whole or not

ENDLESS = 2**40  # rows of a recording whose end is not known yet


class Grid(NamedTuple):
    """A file's cells. `whole` is the file as a window, and `step` (D,) is the size of a cell."""

    whole: Floats
    step: Floats
    shape: tuple[int, ...]
    origin: Floats  # (D,), where the first cell begins

    def cells_of(self, positions: Floats) -> Ints:
        # Descriptors often fall right on a cell's edge, where rounding must not pick the side.
        cells = np.empty((len(self.shape), len(positions)), np.int64)
        for axis, count in enumerate(self.shape):  # numpy is slow along a short last axis
            place = (positions[:, axis] - self.origin[axis]) / self.step[axis] + 1e-3
            cells[axis] = place.clip(0, count - 1)
        return cells.T

    def to_cells(self, windows: Floats) -> Floats:
        start, stop = ends(windows)
        moved = np.hstack([start - self.origin, stop - self.origin])
        return np.asarray(moved / np.tile(self.step, 2))

    def from_cells(self, windows: Floats) -> Floats:
        origin, first, last = (np.tile(end, 2) for end in (self.origin, *ends(self.whole)))
        placed: Floats = (origin + windows * np.tile(self.step, 2)).clip(first, last)
        return placed

    def snap(self, windows: Floats) -> Ints:
        """Round windows to whole cells inside the grid. Each keeps at least one cell."""
        start, stop = ends(np.rint(windows).astype(np.int64))
        start = start.clip(0, np.subtract(self.shape, 1))
        return np.hstack([start, stop.clip(start + 1, self.shape)])


class CellSize(NamedTuple):
    """A model's cell size. `side` is in pixels or, if `relative`, a share of the picture's side."""

    axes: Axes
    seconds: float = 0.0
    side: float = 0.0
    relative: bool = False

    def grid(self, media: Media, *, endless: bool = False) -> Grid:
        """Lay cells over the media. In space they are stretched to fit a whole number."""
        steps, shape, whole = [], [], media.window(self.axes)
        if endless:
            whole[len(self.axes)] = math.inf
        origin, stop = ends(whole.copy())
        if media.counts_frames:  # so that cells do not depend on when the tracker found the animal
            origin[0] = math.floor(origin[0] / self.seconds + 1e-6) * self.seconds
        for axis, extent in zip(self.axes, (stop - origin).tolist(), strict=True):
            if axis == "t":
                shape.append(max(math.ceil(min(extent / self.seconds - 1e-6, ENDLESS)), 1))
            else:
                shape.append(max(round(extent / self.side / (self.relative * media.side or 1)), 1))
            steps.append(self.seconds if axis == "t" else extent / shape[-1])
        return Grid(whole, np.array(steps), tuple(shape), origin)

    def __str__(self) -> str:
        side = f"{self.side:.1%} of the picture" if self.relative else f"{self.side:.3g} pixels"
        return " by ".join(
            [f"{self.seconds:.3g} s"] * ("t" in self.axes) + [side] * bool(self.side)
        )


def ends(windows: Numbers) -> tuple[Numbers, Numbers]:
    axes = windows.shape[-1] // 2
    return windows[..., :axes], windows[..., axes:]


def sizes(windows: Numbers) -> Numbers:
    start, stop = ends(windows)
    return np.asarray(stop - start)


def distinct(rows: Ints) -> tuple[Ints, Ints]:
    """Return np.unique(rows, axis=0, return_inverse=True), computed many times faster."""
    first, inverse = first_of_each(rows)
    return rows[first], inverse


def first_of_each(rows: Ints) -> tuple[Ints, Ints]:
    """Return where each distinct row first occurs, and each row's index among the distinct ones."""
    keys = np.zeros(len(rows), np.int64)
    if len(rows):
        columns = rows.T.copy()
        columns -= columns.min(axis=1, keepdims=True)
        keys = np.asarray(np.ravel_multi_index(tuple(columns), columns.max(axis=1) + 1))
    return np.unique(keys, return_index=True, return_inverse=True)[1:]
