"""Greedy top-t search on 1, 2 or 3 axes. It knows a scorer only as two functions on batches.

Both methods work on one queue of window sets. Branch-and-bound starts from the set of all windows
and splits the most promising sets until they are small enough to scan. Exhaustive search starts
from small sets, all scanned. When a scanned set heads the queue, its best window is the next
result, unless an earlier result suppresses it: then the set is dropped or scanned again.

Kernels return after each batch, so Ctrl-C is answered.
"""

import math
from collections.abc import Callable, Iterator

import numpy as np

from ..reference.types import Floats, Ints, Method, Query, Scoring, Windows
from .chosen import Chosen, choose, none_chosen, rivals, with_free_place
from .heap import (
    BOX,
    SCANNED,
    SET,
    SIZE,
    WIDTH,
    Heap,
    drop_first,
    empty_heap,
    precedes,
    push,
    with_room,
)
from .integral import pad_axes
from .jit import kernel
from .sets import (
    START_LOW,
    STOP_LOW,
    Limits,
    box_size,
    copy,
    halve,
    is_suppressed,
    list_windows,
    most_windows,
    must_overlap,
    size_range,
    tighten,
)

Scorer = Callable[[Ints], Floats]  # windows (W, 6) -> f, or −∞ for one that is never reported
Bounder = Callable[[Ints], Floats]  # sets (S, 12) -> upper bounds on f, likewise

_LEAF_WINDOWS = 32  # a set this small is cheaper to scan than to split
_TILE_WINDOWS = 256  # the size of an exhaustive search's sets
_BATCH_SETS = 256
_BATCH_WINDOWS = 2**16


def find_windows(
    query: Query, scoring: Scoring, method: Method, score: Scorer, bound: Bounder | None
) -> Windows:
    """The query's windows. Without `bound`, the search is exhaustive."""
    limits = Limits(
        pad_axes(query.min_size, 1),
        pad_axes(query.max_size, 1),
        query.max_overlap,
        scoring.bias,
        scoring.size_power,
    )
    grid = pad_axes(query.grid, 1)
    root = np.concatenate([[0, 0, 0], grid - limits.min_size, limits.min_size, grid])[None]
    search = _Search(int(grid[2]), limits, score, bound)
    if (query.min_size <= query.grid).all():
        if bound is not None and (method == "branch_and_bound" or _bounds_pay(method, query)):
            search.add_bounded(root)
        else:
            for tiles in _tiles(grid, limits):
                search.add_scanned(tiles)
    boxes, values = search.take(query.top)
    axes = len(query.grid)
    return Windows(boxes[:, 3 - axes : 3].copy(), boxes[:, 6 - axes :].copy(), values)


def rescaled(f: Floats, boxes: Ints, scoring: Scoring) -> Floats:
    """Final scores from a scorer's values. A window that search never reports has f = 0."""
    _rescale_all(f, boxes, scoring.bias, scoring.size_power)
    return f


def _bounds_pay(method: Method, query: Query) -> bool:
    """Whether "auto" should branch: with fewer window shapes, bounds cost what they save."""
    return method == "auto" and math.prod((query.max_size - query.min_size + 1).tolist()) >= 64


class _Search:
    def __init__(self, cells: int, limits: Limits, score: Scorer, bound: Bounder | None) -> None:
        self.limits, self.score, self.bound = limits, score, bound
        self.heap, self.chosen = empty_heap(), none_chosen(cells, int(limits.max_size[2]))

    def add_scanned(self, sets: Ints) -> None:
        boxes, ends = _free_windows(sets, self.chosen, self.limits)
        self.heap = with_room(self.heap, len(sets))
        _push_scanned(self.heap, sets, boxes, ends, self.score(boxes), self.limits)

    def add_bounded(self, sets: Ints) -> None:
        assert self.bound is not None
        self.heap = with_room(self.heap, len(sets))
        _push_bounded(self.heap, sets, self.bound(sets), self.limits)

    def take(self, top: int) -> tuple[Ints, Floats]:
        """Up to `top` windows (t, 6) and their scores, best first."""
        to_scan, to_bound = np.empty((2, _BATCH_SETS, 12), np.int64)
        found = 0
        while found < top and self.heap.length[0] > 0:
            self.chosen = with_free_place(self.chosen)
            scans, bounds = _advance(self.heap, self.chosen, top, self.limits, to_scan, to_bound)
            found = int(self.chosen.length[0])
            if scans and found < top:
                self.add_scanned(to_scan[:scans])
            if bounds and found < top:
                self.add_bounded(to_bound[:bounds])
        return self.chosen.boxes[:found], self.chosen.values[:found].copy()


def _tiles(grid: Ints, limits: Limits) -> Iterator[Ints]:
    """All windows as batches of sets: one interval on two axes, and a few starts on the last."""
    low, high = limits.min_size.tolist(), limits.max_size.tolist()
    lengths, last_start = high[2] - low[2] + 1, int(grid[2]) - low[2]
    step = max(_TILE_WINDOWS // lengths, 1)
    first = np.arange(0, last_start + 1, step)
    last = np.minimum(first + step - 1, last_start)
    along = np.stack([first, last, first + low[2], np.minimum(last + high[2], grid[2])], axis=1)
    across = [_intervals(int(grid[axis]), low[axis], high[axis]) for axis in (0, 1)]
    shape = (len(across[0]), len(across[1]), len(along))
    batch = max(_BATCH_WINDOWS // (step * lengths), 1)
    for begin in range(0, math.prod(shape), batch):
        i, j, k = np.unravel_index(np.arange(begin, min(begin + batch, math.prod(shape))), shape)
        yield np.stack([across[0][i], across[1][j], along[k]], axis=2).reshape(-1, 12)


def _intervals(cells: int, shortest: int, longest: int) -> Ints:
    """Each allowed interval of one axis, as a set's four ends."""
    start, length = np.indices((cells, longest - shortest + 1)).reshape(2, -1)
    stop = start + shortest + length
    return np.stack([start, start, stop, stop], axis=1)[stop <= cells]


@kernel
def _advance(
    heap: Heap, chosen: Chosen, top: int, limits: Limits, to_scan: Ints, to_bound: Ints
) -> tuple[int, int]:
    """Take sets off the queue until a batch is due. Returns the sizes of the two batches."""
    scans = bounds = 0
    while heap.length[0] > 0 and chosen.length[0] < min(top, len(chosen.values)):
        if scans == len(to_scan) or bounds + 2 > len(to_bound):
            break
        row = heap.rows[0]
        box, s = row[BOX:SCANNED], row[SET:]
        if row[SCANNED] and not is_suppressed(box, rivals(chosen, s), limits.max_overlap):
            if scans + bounds > 0:  # the batches may hold a better window
                break
            choose(chosen, box, heap.values[0])
        if not must_overlap(s, rivals(chosen, s), limits):
            if row[SCANNED] or most_windows(s, limits) <= _LEAF_WINDOWS:
                copy(s, to_scan[scans])
                scans += 1
            else:
                for upper_half in (False, True):
                    halve(s, upper_half, to_bound[bounds])
                    bounds += tighten(to_bound[bounds], limits)
        drop_first(heap)
    return scans, bounds


@kernel
def _free_windows(sets: Ints, chosen: Chosen, limits: Limits) -> tuple[Ints, Ints]:
    """The windows (W, 6) that are not suppressed, set after set, and where each set's end."""
    capacity = count = 0
    for n in range(len(sets)):
        capacity += int(most_windows(sets[n], limits))
    boxes, ends = np.empty((capacity, 6), np.int64), np.empty(len(sets), np.int64)
    for n in range(len(sets)):
        count += list_windows(sets[n], rivals(chosen, sets[n]), limits, boxes[count:])
        ends[n] = count
    return boxes[:count], ends


@kernel
def _push_scanned(
    heap: Heap, sets: Ints, boxes: Ints, ends: Ints, f: Floats, limits: Limits
) -> None:
    best, candidate = np.empty(WIDTH, np.int64), np.empty(SCANNED, np.int64)
    for n in range(len(sets)):
        best_value = -math.inf
        for i in range(ends[n - 1] if n else 0, ends[n]):
            size = box_size(boxes[i])
            value = _rescale(f[i], size, limits.bias, limits.size_power)
            if value >= best_value and value > -math.inf:
                candidate[SIZE] = size
                copy(boxes[i], candidate[BOX:])
                if precedes(value, candidate, best_value, best):
                    best_value = value
                    copy(candidate, best)
        if best_value > -math.inf:
            best[SCANNED] = 1
            copy(sets[n], best[SET:])
            push(heap, best_value, best)


@kernel
def _push_bounded(heap: Heap, sets: Ints, f: Floats, limits: Limits) -> None:
    row = np.zeros(WIDTH, np.int64)
    for n in range(len(sets)):
        if f[n] == -math.inf:
            continue
        s = sets[n]
        smallest, largest = size_range(s, limits)
        row[SIZE] = smallest
        copy(s[START_LOW : START_LOW + 3], row[BOX:])
        copy(s[STOP_LOW : STOP_LOW + 3], row[BOX + 3 :])
        copy(s, row[SET:])
        at_smallest = _rescale(f[n], smallest, limits.bias, limits.size_power)
        push(heap, max(at_smallest, _rescale(f[n], largest, limits.bias, limits.size_power)), row)


@kernel
def _rescale_all(f: Floats, boxes: Ints, bias: float, size_power: float) -> None:
    for n in range(len(f)):
        f[n] = _rescale(0.0 if f[n] == -math.inf else f[n], box_size(boxes[n]), bias, size_power)


@kernel
def _rescale(f: float, size: int, bias: float, size_power: float) -> float:
    return f + bias if size_power == 0 else (f + bias) * math.pow(size, size_power)
