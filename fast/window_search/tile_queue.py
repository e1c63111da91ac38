"""The search's priority queue: a binary heap of tiles, each at most once."""

from typing import NamedTuple

import numpy as np

from ...reference.types import Floats, Ints
from ..jit.subkernels import subkernel
from .window_sets import Limits, precedes


class Heap(NamedTuple):
    """A tile has the value and the box of its best window, or an upper bound and an empty box.

    An empty box is the smallest, so on a tie a bound comes first.
    """

    values: Floats  # (tiles,)
    boxes: Ints  # (tiles, 6)
    order: Ints  # (tiles,) the heap of those in the queue
    length: Ints  # one number, so that kernels can change it


def empty_heap(tiles: int) -> Heap:
    order, boxes = np.empty(tiles, np.int64), np.zeros((tiles, 6), np.int64)
    return Heap(np.empty(tiles), boxes, order, np.zeros(1, np.int64))


@subkernel
def push(heap: Heap, tiles: Ints, limits: Limits) -> None:
    """Queue those of the tiles that have a window left."""
    values, boxes, order, length = heap
    for tile in tiles:
        if values[tile] == -np.inf:
            continue
        hole = length[0]
        length[0] += 1
        while hole > 0 and _before(values, boxes, tile, order[(hole - 1) // 2], limits):
            order[hole] = order[(hole - 1) // 2]
            hole = (hole - 1) // 2
        order[hole] = tile


@subkernel
def drop_first(heap: Heap, limits: Limits) -> None:
    values, boxes, order, length = heap
    length[0] -= 1
    last, hole = length[0], 0
    while 2 * hole + 1 < last:
        child = 2 * hole + 1
        if child + 1 < last:
            child += _before(values, boxes, order[child + 1], order[child], limits)
        if not _before(values, boxes, order[child], order[last], limits):
            break
        order[hole] = order[child]
        hole = child
    order[hole] = order[last]


@subkernel
def _before(values: Floats, boxes: Ints, tile: int, other: int, limits: Limits) -> bool:
    return precedes(values[tile], boxes[tile], values[other], boxes[other], limits)
