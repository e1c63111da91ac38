"""All allowed windows, cut into a limited number of sets. That limits the search's memory."""

import math

import numpy as np

from ...reference.types import Ints
from .axes import Axes
from .window_sets import Limits


def tiles_of(axes: Axes, limits: Limits, widths: list[tuple[int, int]], most: int) -> Ints:
    """At most `most` sets (T, 12). On each axis they span `widths` starts and stops, or more.

    Neighbours differ on the second axis if they can, so that they share running sums.
    """
    sides = list(zip(axes.shape, limits.min_size, limits.max_size, strict=True))
    widths = list(widths)
    while True:
        counts = [
            math.prod(_blocks(*side, *width)) for side, width in zip(sides, widths, strict=True)
        ]
        if math.prod(counts) <= most:
            break
        axis = int(np.argmax(counts))
        widths[axis] = 2 * widths[axis][0], 2 * widths[axis][1]
    first, second, last = (
        _ranges(*side, *width) for side, width in zip(sides, widths, strict=True)
    )
    tiles = np.empty((len(last), len(first), len(second), 4, 3), np.int64)
    tiles[..., 0], tiles[..., 1], tiles[..., 2] = first[:, None], second, last[:, None, None]
    return tiles.reshape(-1, 12)


def _blocks(cells: int, shortest: int, longest: int, starts: int, stops: int) -> tuple[int, int]:
    """The number of blocks of starts, and the most blocks of stops that one of them has."""
    places = cells - shortest + 1
    return -(-places // starts), -(-min(places, starts + longest - shortest) // stops)


def _ranges(cells: int, shortest: int, longest: int, starts: int, stops: int) -> Ints:
    """The sets of one axis, (n, 4)."""
    i, j = np.indices(_blocks(cells, shortest, longest, starts, stops)).reshape(2, -1)
    start_high = np.minimum((i + 1) * starts - 1, cells - shortest)
    stop_low = i * starts + shortest + j * stops
    stop_high = np.minimum(stop_low + stops - 1, np.minimum(start_high + longest, cells))
    ranges = np.stack([i * starts, start_high, stop_low, stop_high], axis=1)
    held: Ints = ranges[stop_low <= stop_high]
    return held
