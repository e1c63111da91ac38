"""The geometry of windows and of sets of windows, on any number of axes."""

import itertools
from collections.abc import Iterator

import numpy as np

from .types import Ints, Query, WindowSet

Window = tuple[Ints, Ints]


def overlap(a: Window, b: Window) -> float:
    """Intersection over union.

    >>> overlap((np.array([0]), np.array([3])), (np.array([2]), np.array([4])))
    0.25
    """
    shared = np.prod(np.maximum(np.minimum(a[1], b[1]) - np.maximum(a[0], b[0]), 0))
    return float(shared / (np.prod(a[1] - a[0]) + np.prod(b[1] - b[0]) - shared))


def all_windows(query: Query) -> WindowSet:
    """The set that a search starts from."""
    first = np.zeros_like(query.grid)
    return WindowSet(first, query.grid - query.min_size, query.min_size, query.grid)


def members(windows: WindowSet, query: Query) -> Iterator[Window]:
    """Each window of the set that has an allowed size."""
    starts = itertools.product(*map(range, windows.start_low, windows.start_high + 1))
    for start in map(np.array, starts):
        low = np.maximum(windows.stop_low, start + query.min_size)
        high = np.minimum(windows.stop_high, start + query.max_size)
        for stop in itertools.product(*map(range, low, high + 1)):
            yield start, np.array(stop)


def tighten(windows: WindowSet, query: Query) -> WindowSet | None:
    """Drop the ends that no window of an allowed size uses. Return None if no window is left."""
    tight = WindowSet(
        np.maximum(windows.start_low, windows.stop_low - query.max_size),
        np.minimum(windows.start_high, windows.stop_high - query.min_size),
        np.maximum(windows.stop_low, windows.start_low + query.min_size),
        np.minimum(windows.stop_high, windows.start_high + query.max_size),
    )
    ordered = (tight.start_low <= tight.start_high) & (tight.stop_low <= tight.stop_high)
    return tight if ordered.all() else None


def split(windows: WindowSet) -> tuple[WindowSet, WindowSet]:
    """Halve the widest range of starts or stops (Oneata et al., section 4)."""
    lower, upper = np.array(windows), np.array(windows)
    widths = lower[1::2] - lower[0::2]
    end, axis = np.unravel_index(np.argmax(widths), widths.shape)
    middle = lower[2 * end, axis] + widths[end, axis] // 2
    lower[2 * end + 1, axis], upper[2 * end, axis] = middle, middle + 1
    return WindowSet(*lower), WindowSet(*upper)


def least_overlap(windows: WindowSet, chosen: Window) -> float:
    """A lower bound on the overlap of any of the set's windows with a chosen one.

    On one axis two intervals share the least of their four differences stop − start.
    """
    start, stop = chosen
    shortest = np.maximum(windows.stop_low - windows.start_high, 1)
    lengths = [shortest, stop - start, windows.stop_low - start, stop - windows.start_high]
    shared = np.prod(np.maximum(np.min(lengths, axis=0), 0))
    largest = np.prod(windows.stop_high - windows.start_low)
    return float(shared / (largest + np.prod(stop - start) - shared))
