"""Greedy top-t search on 1, 2 or 3 axes. It knows a scorer and a method only as a `Refiner`.

The windows are cut into tiles, which wait in one queue. A tile that heads it with its best window
gives the next result, unless an earlier result suppresses that window. Any other tile at the head
is refined, and queued again.

Kernels return after each batch, so Ctrl-C is answered.
"""

import itertools
import math
import sys
from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np

from ...reference.types import Floats, Ints, Query, Scoring, Windows
from ..jit import kernel
from ..threads import parallel_map, plain_interrupts
from .axes import Axes
from .list_suppression import ranking
from .suppression import (
    Chosen,
    choose,
    is_free,
    is_suppressed,
    none_chosen,
    with_free_place,
)
from .tile_queue import Heap, drop_first, empty_heap, push
from .tiles import tiles_of
from .window_sets import START_LOW, STOP_HIGH, Limits, box_size, limits_of, most_windows, rescale

_MOST_TILES = 2**16
_STARTS_PER_TILE, _TASKS_PER_TILE = 64, 4  # at most
_BATCH_TILES = 4096


class Scan(NamedTuple):
    """How a scorer finds the best free window of a set."""

    task: Callable[[Ints, Chosen, Floats, Ints], None]  # (sets, chosen, values, boxes), from −∞
    limits: Limits
    windows_per_task: float

    def best_of(self, sets: Ints, chosen: Chosen) -> tuple[Floats, Ints]:
        """Sets (S, 12) -> values (S,), which are −∞ where no window is left, and boxes (S, 6)."""
        values, boxes = np.full(len(sets), -np.inf), np.zeros((len(sets), 6), np.int64)
        owner = np.cumsum(most_windows(sets, self.limits)) // self.windows_per_task
        ends = [0, *(np.flatnonzero(np.diff(owner)) + 1).tolist(), len(sets)]
        tasks = [slice(*pair) for pair in itertools.pairwise(ends)]
        list(parallel_map(lambda at: self.task(sets[at], chosen, values[at], boxes[at]), tasks))
        return values, boxes


class Refiner(Protocol):
    tiles: Ints
    floor: float  # a tile below this value can wait
    gave_up: bool  # the search is to go on by another method

    def refine(self, batch: Ints, heap: Heap, chosen: Chosen) -> None:
        """Give these tiles their best free window, or a lower value than they have."""


class Exhaustive:
    """Scans every tile whole."""

    gave_up = False

    def __init__(self, axes: Axes, scan: Scan) -> None:
        limits = scan.limits
        lengths = limits.max_size[2] - limits.min_size[2] + 1
        starts = int(
            np.clip(_TASKS_PER_TILE * scan.windows_per_task / lengths, 1, _STARTS_PER_TILE)
        )
        widths = [(1, 1), (1, 1), (starts, axes.shape[2])]
        self.tiles, self.floor = tiles_of(axes, limits, widths, _MOST_TILES), -math.inf
        self._scan = scan

    def refine(self, batch: Ints, heap: Heap, chosen: Chosen) -> None:
        batch = np.sort(batch)
        heap.values[batch], heap.boxes[batch] = self._scan.best_of(self.tiles[batch], chosen)


@plain_interrupts()
def find_windows(
    axes: Axes, query: Query, scoring: Scoring, method: Callable[[Limits, Chosen], Chosen]
) -> Windows:
    limits = limits_of(axes, query, scoring)
    chosen = none_chosen(axes.shape[2], limits.max_size[2])
    if (query.min_size <= query.grid).all():
        chosen = method(limits, chosen)
    values, own = chosen.values[: chosen.length[0]], list(limits.grid_axes[-len(query.grid) :])
    start, stop = (ends[: len(values), own] for ends in np.hsplit(chosen.boxes, 2))
    order = ranking(start, stop, values)
    return Windows(start[order], stop[order], values[order])


def choose_from_tiles(refiner: Refiner, limits: Limits, chosen: Chosen, top: int) -> Chosen:
    """Add to the chosen windows until there are `top`, none is left, or the refiner gives up."""
    heap = empty_heap(len(refiner.tiles))
    batch: Ints = np.arange(len(refiner.tiles))
    while chosen.length[0] < top and len(batch) + heap.length[0] > 0:
        if len(batch):
            refiner.refine(batch, heap, chosen)
        if refiner.gave_up:
            break
        chosen = with_free_place(chosen)
        batch = _advance(heap, refiner.tiles, batch, chosen, limits, top, refiner.floor)
    return chosen


@kernel
def rescale_all(f: Floats, boxes: Ints, bias: float, size_power: float) -> Floats:
    """Final scores, in place. A window that search never reports has f = 0."""
    for n in range(len(f)):
        f[n] = rescale(0.0 if f[n] == -math.inf else f[n], box_size(boxes[n]), bias, size_power)
    return f


@kernel
def _advance(
    heap: Heap, tiles: Ints, refined: Ints, chosen: Chosen, limits: Limits, top: int, floor: float
) -> Ints:
    """Queue the refined tiles, choose windows until more must be refined, and return those.

    A batch may hold better windows than the next in the queue. If all windows are wanted, that
    one is still chosen if it lies apart from the batch, which then cannot suppress it.
    """
    batch, passed = np.empty(_BATCH_TILES, np.int64), np.empty(_BATCH_TILES, np.int64)
    unsettled = np.zeros(len(chosen.latest) * chosen.width, np.bool_)
    scratch, alone = np.empty((len(chosen.values), 4), np.int64), np.empty(12, np.int64)
    due = waiting = 0
    push(heap, refined, limits)
    while heap.length[0] > 0 and chosen.length[0] < min(top, len(chosen.values)):
        tile = heap.order[0]
        box, s = heap.boxes[tile], tiles[tile]
        if due + waiting == _BATCH_TILES or (due > 0 and heap.values[tile] < floor):
            break
        waits = False
        if box_size(box) > 0 and is_free(chosen, box, limits, scratch, alone):
            if due > 0 and top < sys.maxsize:
                break
            for place in range(box[2], box[5]):
                waits |= unsettled[place]
            if not waits:
                choose(chosen, box, heap.values[tile])
        drop_first(heap, limits)
        if waits:
            passed[waiting] = tile
            waiting += 1
        elif is_suppressed(chosen, s, limits, scratch):
            continue
        else:
            batch[due] = tile
            due += 1
        for place in range(s[START_LOW + 2], s[STOP_HIGH + 2]):
            unsettled[place] = True
    push(heap, passed[:waiting], limits)
    return batch[:due]
