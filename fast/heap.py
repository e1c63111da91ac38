"""The search's priority queue: a binary heap of window sets, in two growing arrays.

An entry is a value and a row of integers. The row starts with the window that breaks ties (its
size, then start and stop), so that comparing rows in order gives the documented ranking.
"""

from typing import NamedTuple

import numpy as np

from ..reference.types import Floats, Ints
from .jit import kernel
from .sets import copy

# For a scanned set, the value and window are those of its best window. For any other they are
# an upper bound and a window that none of the set's would precede on a tie.
SIZE, BOX, SCANNED, SET, WIDTH = 0, 1, 7, 8, 20


class Heap(NamedTuple):
    values: Floats
    rows: Ints
    length: Ints  # one number, so that kernels can change it


def empty_heap() -> Heap:
    return Heap(np.empty(0), np.empty((0, WIDTH), np.int64), np.zeros(1, np.int64))


def with_room(heap: Heap, extra: int) -> Heap:
    """The same entries, with space for `extra` more."""
    count = int(heap.length[0])
    if count + extra <= len(heap.values):
        return heap
    capacity = 2 * (count + extra)
    grown = Heap(np.empty(capacity), np.empty((capacity, WIDTH), np.int64), heap.length)
    grown.values[:count], grown.rows[:count] = heap.values[:count], heap.rows[:count]
    return grown


@kernel
def push(heap: Heap, value: float, row: Ints) -> None:
    values, rows, hole = heap.values, heap.rows, heap.length[0]
    heap.length[0] += 1
    while hole > 0 and precedes(value, row, values[(hole - 1) // 2], rows[(hole - 1) // 2]):
        parent = (hole - 1) // 2
        values[hole] = values[parent]
        copy(rows[parent], rows[hole])
        hole = parent
    values[hole] = value
    copy(row, rows[hole])


@kernel
def drop_first(heap: Heap) -> None:
    heap.length[0] -= 1
    values, rows, last, hole = heap.values, heap.rows, heap.length[0], 0
    while 2 * hole + 1 < last:
        child = 2 * hole + 1
        if child + 1 < last:
            child += precedes(values[child + 1], rows[child + 1], values[child], rows[child])
        if not precedes(values[child], rows[child], values[last], rows[last]):
            break
        values[hole] = values[child]
        copy(rows[child], rows[hole])
        hole = child
    values[hole] = values[last]
    copy(rows[last], rows[hole])


@kernel
def precedes(value: float, row: Ints, other_value: float, other_row: Ints) -> bool:
    if value != other_value:
        return value > other_value
    for i in range(SCANNED):
        if row[i] != other_row[i]:
            return bool(row[i] < other_row[i])
    return False
