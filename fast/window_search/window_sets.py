"""Windows and sets of windows on three axes: listing, splitting and suppressing them.

A box is a window as 6 numbers: three starts, then three stops. A set (4, 3) holds the windows
whose starts and stops lie in inclusive ranges. Its rows are named below.

A box's cross-section is its part on axes 1 and 2. Boxes are in running order if they are sorted by
their interval on axis 2, then on axis 1, then on axis 0. Each box can then reuse the sums of the
box before it.
"""

import itertools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...reference.types import Floats, Ints, Query
from ..jit import ONE, TWO, ZERO, kernel, subkernel
from ..threads import parallel_map
from .sums import extent

START_LOW, START_HIGH, STOP_LOW, STOP_HIGH = range(4)
# What a box shares with the box before it: nothing, its cross-section, or also its start.
NOTHING, SECTION, START = range(3)

_STARTS_PER_TILE, _WINDOWS_PER_TILE = 16, 2**18
_ENTRIES_PER_CALL = 2**26  # Ctrl-C waits for a kernel to add this many numbers


class WindowRules(NamedTuple):
    """The windows that a search allows, on three axes."""

    min_size: tuple[int, ...]
    max_size: tuple[int, ...]
    max_overlap: float


class Axes:
    """A grid's axes from the longest to the shortest, padded to three. Sums run along the first."""

    def __init__(self, grid: tuple[int, ...]) -> None:
        self.grid = grid
        self._order = np.argsort(np.negative(extent(grid)), kind="stable")
        self.shape = extent(tuple(sorted(grid, reverse=True)))
        self.places = np.argsort(self._order)[: len(grid)]  # where each of the grid's axes went

    def arranged(self, values: NDArray[Any]) -> NDArray[Any]:
        """Return a view of values (*grid, C) as (*shape, C)."""
        return values.reshape(*extent(self.grid), -1).transpose(*self._order, 3)

    def padded(self, points: Ints, fill: int) -> Ints:
        """Rearrange points (…, D) as (…, 3), with `fill` on the axes that the grid lacks."""
        padded = np.full((*points.shape[:-1], 3), fill, np.int64)
        padded[..., self.places] = points
        return padded

    def limits(self, query: Query) -> WindowRules:
        low, high = self.padded(np.array([query.min_size, query.max_size]), 1).tolist()
        return WindowRules(tuple(low), tuple(high), query.max_overlap)

    def running_boxes(self, start: Ints, stop: Ints) -> tuple[Ints, Ints]:
        """Return windows (W, D) as boxes in running order, and the row that each came from."""
        key: Ints = np.zeros(len(start), np.int64)
        for axis in np.argsort(-self.places):
            cells = self.grid[axis]
            key = (key * cells + start[:, axis]) * cells + stop[:, axis] - 1
        rows = np.argsort(key, kind="stable")
        return np.hstack([self.padded(start[rows], 0), self.padded(stop[rows], 1)]), rows

    def ends(self, boxes: Ints) -> tuple[Ints, Ints]:
        """Return boxes as starts and stops (W, D) on the grid's own axes."""
        return boxes[:, self.places], boxes[:, 3 + self.places]


def window_count(shape: tuple[int, ...], limits: WindowRules) -> float:
    sides = zip(shape, limits.min_size, limits.max_size, strict=True)
    return math.prod((high - low + 1) * (n + 1 - (low + high) / 2) for n, low, high in sides)


def most_windows(sets: Ints, limits: WindowRules) -> Floats:
    """Return an upper limit on the number of windows in each set."""
    starts = sets[:, START_HIGH] - sets[:, START_LOW] + 1.0
    lengths = np.subtract(limits.max_size, limits.min_size)
    stops = np.minimum(sets[:, STOP_HIGH] - sets[:, STOP_LOW], lengths) + 1
    counts: Floats = np.prod(starts * stops, axis=1)
    return counts


def all_windows(shape: tuple[int, ...], limits: WindowRules) -> Ints:
    """Return one set (1, 4, 3) that holds every allowed window."""
    return _tightened(np.array([[(0, 0, 0), shape, (0, 0, 0), shape]], np.int64), limits)


def tiles(shape: tuple[int, ...], limits: WindowRules) -> Ints:
    """Divide the allowed windows into sets, each with a few starts on axis 0 and all stops."""
    sizes = np.prod(np.subtract(limits.max_size, limits.min_size) + 1)
    step = int(np.clip(_WINDOWS_PER_TILE // sizes, 1, _STARTS_PER_TILE))
    counts = np.subtract(shape, limits.min_size) + 1
    k, j, i = np.mgrid[: counts[2], : counts[1], : counts[0] : step].reshape(3, -1)
    sets = all_windows(shape, limits).repeat(len(i), axis=0)
    sets[:, START_LOW] = np.column_stack([i, j, k])
    sets[:, START_HIGH] = np.column_stack([i + step - 1, j, k])
    return _tightened(sets, limits)


def halves(sets: Ints, limits: WindowRules) -> Ints:
    """Split each set's widest range in two (Oneata et al., section 4)."""
    widths = sets[:, [START_HIGH, STOP_HIGH]] - sets[:, [START_LOW, STOP_LOW]]
    side, axis = np.divmod(widths.reshape(-1, 6).argmax(axis=1), 3)
    rows, low, high = np.arange(len(sets)), 2 * side, 2 * side + 1
    middle = (sets[rows, low, axis] + sets[rows, high, axis]) // 2
    both = sets.repeat(2, axis=0)
    both[2 * rows, high, axis] = middle
    both[2 * rows + 1, low, axis] = middle + 1
    return _tightened(both, limits)


@kernel
def _tightened(sets: Ints, limits: WindowRules) -> Ints:
    """Drop the starts and stops that belong to no window of an allowed size, in place."""
    for ends in sets:
        for a in range(3):
            shortest, longest = limits.min_size[a], limits.max_size[a]
            ends[START_LOW, a] = max(ends[START_LOW, a], ends[STOP_LOW, a] - longest)
            ends[START_HIGH, a] = min(ends[START_HIGH, a], ends[STOP_HIGH, a] - shortest)
            ends[STOP_LOW, a] = max(ends[STOP_LOW, a], ends[START_LOW, a] + shortest)
            ends[STOP_HIGH, a] = min(ends[STOP_HIGH, a], ends[START_HIGH, a] + longest)
    return sets


@kernel
def free_windows(sets: Ints, chosen: Ints, limits: WindowRules, most: int) -> tuple[Ints, Ints]:
    """List the sets' boxes that no chosen box suppresses, in running order, and each one's set."""
    boxes, owners = np.empty((most, 6), np.int64), np.empty(most, np.int64)
    near, count = np.empty_like(chosen), 0
    for n, ends in enumerate(sets):
        rivals = near[: _find_rivals(chosen, ends, limits, near)]
        along, across = _intervals(ends, ZERO, limits), _intervals(ends, ONE, limits)
        for start2, stop2 in _intervals(ends, TWO, limits):
            for start1, stop1 in across:
                area = (stop1 - start1) * (stop2 - start2)
                for m in range(len(along)):
                    box = along[m, 0], start1, start2, along[m, 1], stop1, stop2
                    if not _suppress(rivals, box, area * (box[3] - box[0]), limits):
                        for i in range(6):
                            boxes[count, i] = box[i]
                        owners[count] = n
                        count += 1
    return boxes[:count], owners[:count]


@kernel
def _intervals(ends: Ints, axis: int, limits: WindowRules) -> Ints:
    """Return a set's allowed pairs (n, 2) of start and stop on one axis."""
    low, high, first, last = ends[0, axis], ends[1, axis], ends[2, axis], ends[3, axis]
    shortest, longest = limits.min_size[axis], limits.max_size[axis]
    pairs = np.empty(((high - low + 1) * (min(last - first, longest - shortest) + 1), 2), np.int64)
    count = 0
    for start in range(low, high + 1):
        for stop in range(max(first, start + shortest), min(last, start + longest) + 1):
            pairs[count, 0], pairs[count, 1] = start, stop
            count += 1
    return pairs[:count]


@kernel
def are_suppressed(sets: Ints, chosen: Ints, limits: WindowRules) -> NDArray[np.bool_]:
    """Return whether a chosen box surely suppresses all of each set. It is exact for a window."""
    suppressed, near = np.empty(len(sets), np.bool_), np.empty_like(chosen)
    for n, ends in enumerate(sets):
        start, stop, largest = ends[START_HIGH], ends[STOP_LOW], 1
        for a in range(3):
            largest *= min(ends[STOP_HIGH, a] - ends[START_LOW, a], limits.max_size[a])
        common = start[0], start[1], start[2], stop[0], stop[1], stop[2]
        rivals = near[: _find_rivals(chosen, ends, limits, near)]
        suppressed[n] = _suppress(rivals, common, largest, limits)
    return suppressed


@subkernel
def _find_rivals(chosen: Ints, ends: Ints, limits: WindowRules, rivals: Ints) -> int:
    """Copy the chosen boxes that meet a set to `rivals`, and count them. `chosen` is sorted."""
    count = 0
    for box in chosen[np.searchsorted(chosen[:, 0], ends[START_LOW, 0] - limits.max_size[0]) :]:
        if box[0] >= ends[STOP_HIGH, 0]:
            break
        meets = True
        for a in range(3):
            meets &= box[a] < ends[STOP_HIGH, a] and box[3 + a] > ends[START_LOW, a]
        if meets:
            copy(box, rivals[count])
            count += 1
    return count


@subkernel
def _suppress(rivals: Ints, common: tuple[int, ...], largest: int, limits: WindowRules) -> bool:
    """Return whether one rival equals, or overlaps too much, every window of a set.

    `common` holds the set's latest starts and earliest stops, and `largest` is its largest size.
    """
    for n in range(len(rivals)):
        shared = size = 1
        for a in range(3):
            start, stop = rivals[n, a], rivals[n, 3 + a]
            shortest = max(common[3 + a] - common[a], limits.min_size[a])
            # Two intervals share the least of their four differences stop − start.
            shared *= max(min(common[3 + a] - start, stop - common[a], stop - start, shortest), 0)
            size *= stop - start
        either = largest + size - shared
        if shared > 0 and (shared == either or shared / either > limits.max_overlap):
            return True
    return False


@kernel
def sharing(boxes: Ints) -> tuple[Ints, Ints]:
    """Return what each box shares with the one before, and about how many cells it must add."""
    shared, additions = np.zeros(len(boxes), np.int64), np.empty(len(boxes), np.int64)
    reached = 0
    for n in range(len(boxes)):
        box, before = boxes[n], boxes[n - 1]
        same = n > 0 and box[1] == before[1] and box[4] == before[4]
        if same and box[2] == before[2] and box[5] == before[5]:
            shared[n] = START if box[0] == before[0] and box[3] >= before[3] else SECTION
        else:
            reached = box[0]
        area = (box[4] - box[1]) * (box[5] - box[2])
        along = box[3] - (before[3] if shared[n] == START else box[0])
        additions[n] = along + (area - 1) * max(box[3] - reached, 0)
        reached = max(reached, box[3])
    return shared, additions


def score_in_parts(score: Callable[[Ints], Floats], boxes: Ints, width: int) -> Floats:
    """Call `score` on short runs of boxes, so that threads share them and Ctrl-C is answered.

    A cell has `width` numbers.
    """
    additions = sharing(boxes)[1]
    # Each part starts its sums afresh, so it should hold more than its largest box.
    most = max(_ENTRIES_PER_CALL // width, 4 * additions.max(initial=1))
    parts = [boxes[rows] for rows in runs(additions, most)]
    return np.concatenate([np.empty(0), *parallel_map(score, parts)])


def runs(costs: Floats | Ints, most: float) -> list[slice]:
    """Cut a list into runs whose costs add up to about `most`."""
    totals = np.cumsum(costs)
    cuts = np.searchsorted(totals, np.arange(0, costs.sum(), most), side="right")
    return [slice(*pair) for pair in itertools.pairwise(np.union1d(cuts, [len(costs)]))]


@kernel
def rescaled(f: Floats, boxes: Ints, bias: float, size_power: float) -> Floats:
    """Return the final scores, (f + bias) · size^size_power."""
    scores = np.empty(len(f))
    for n in range(len(f)):
        scores[n] = f[n] + bias
        if size_power != 0:
            scores[n] *= math.pow(box_size(boxes[n]), size_power)
    return scores


@subkernel
def box_size(box: Ints) -> int:
    return int((box[3] - box[0]) * (box[4] - box[1]) * (box[5] - box[2]))


@subkernel
def copy(source: Ints, target: Ints) -> None:
    """Do target[:] = source, without numba's check for overlap, which is slow to compile."""
    for i in range(len(source)):
        target[i] = source[i]
