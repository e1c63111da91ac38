"""Search by scoring and sorting a list of all windows: slow to run, but quick to compile."""

import itertools
import math
from functools import reduce

import numpy as np

from ...reference.types import Floats, Ints
from ..jit import kernel
from .checked_cells import Cells, Sums
from .greedy_search import rescale_all
from .list_suppression import thin
from .running_sums import score_stops
from .suppression import Chosen, none_chosen
from .window_sets import Limits, interval_counts, window_count

# In components scored: listing and sorting a window, and the calls for one cross-section.
_WINDOW_COST, _SECTION_COST = 2**7, 2**15


def list_cost(cells: Cells, limits: Limits) -> float:
    """In components scored."""
    (count, components), shape = cells.sums[0].shape, cells.axes.shape
    sections = math.prod(interval_counts(shape, limits)[:2])
    rows = count + (shape[2] - limits.min_size[2] + 1) * limits.max_size[2]
    listing = window_count(shape, limits) * _WINDOW_COST
    return float(sections * (rows * components + _SECTION_COST) + listing)


def choose_from_list(cells: Cells, limits: Limits, rho: float, top: int) -> Chosen:
    shape = cells.axes.shape
    first, second, last = map(_intervals, shape, limits.min_size, limits.max_size)
    boxes = np.empty((len(first), len(second), len(last), 2, 3), np.int64)
    boxes[..., 0], boxes[..., 1], boxes[..., 2] = first[:, None, None], second[:, None], last
    f, total = (
        np.empty((len(first) * len(second), len(last))),
        np.empty((3, cells.sums[0].shape[1])),
    )
    for scores, section in zip(f, itertools.product(first, second), strict=True):
        strips, lengths = _strips(cells, *section), (limits.min_size[2], limits.max_size[2])
        _score_intervals(strips, np.arange(shape[2] + 1), lengths, rho, total, scores)
    boxes = boxes.reshape(*f.shape, 6)[f > -math.inf]
    values = rescale_all(f[f > -math.inf], boxes, limits.bias, limits.size_power)
    start, stop = (ends[:, limits.grid_axes] for ends in np.hsplit(boxes, 2))
    windows, labels = np.hstack([start, stop]), np.zeros(len(values), np.int64)
    kept = thin(windows, labels, values, limits.max_overlap, top)
    chosen = none_chosen(shape[2], limits.max_size[2])
    return chosen._replace(boxes=boxes[kept], values=values[kept], length=np.array([len(kept)]))


def _intervals(cells: int, shortest: int, longest: int) -> Ints:
    """(n, 2) by start, then stop."""
    start, extra = np.indices((cells - shortest + 1, longest - shortest + 1)).reshape(2, -1)
    stop = start + shortest + extra
    intervals: Ints = np.column_stack([start, stop])[stop <= cells]
    return intervals


def _strips(cells: Cells, first: Ints, second: Ints) -> Sums:
    """A cross-section's sums at each place. They are added in running order, for the same bits."""
    (_, _, width), (step0, step1, step2) = cells.axes.shape, cells.axes.strides
    i, j, place = np.ogrid[slice(*first), slice(*second), :width]
    rows = i * step0 + j * step1 + place * step2
    q, s, m = (reduce(np.add, reduce(np.add, values[rows])) for values in cells.sums)
    return q, s, m


@kernel
def _score_intervals(
    strips: Sums, places: Ints, lengths: tuple[int, int], rho: float, total: Floats, f: Floats
) -> None:
    done = 0
    for start in places:
        stops = places[start + lengths[0] : start + lengths[1] + 1]
        score_stops(strips, start, stops, rho, total, f[done:])
        done += len(stops)
