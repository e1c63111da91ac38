"""The windows that a search has chosen, indexed so that suppression looks only at neighbours."""

from typing import NamedTuple

import numpy as np

from ...reference.types import Floats, Ints
from ..jit.subkernels import subkernel
from .window_sets import (
    START_HIGH,
    START_LOW,
    STOP_HIGH,
    STOP_LOW,
    Limits,
    box_size,
    copy,
    length_range,
)


class Chosen(NamedTuple):
    """Windows are chained by the stretch of the last axis, `width` cells, that they start in."""

    boxes: Ints  # (capacity, 6)
    values: Floats  # (capacity,)
    length: Ints  # one number, so that kernels can change it
    width: int  # no window is longer
    latest: Ints  # for each stretch, its latest window, or −1
    earlier: Ints  # (capacity,) for each window, the one before it in its stretch, or −1


def none_chosen(cells: int, longest: int, capacity: int = 16) -> Chosen:
    boxes, earlier = np.empty((capacity, 6), np.int64), np.empty(capacity, np.int64)
    latest = np.full(cells // longest + 1, -1, np.int64)
    return Chosen(boxes, np.empty(capacity), np.zeros(1, np.int64), longest, latest, earlier)


def with_free_place(chosen: Chosen) -> Chosen:
    if chosen.length[0] < len(chosen.values):
        return chosen
    return chosen._replace(
        boxes=np.tile(chosen.boxes, (2, 1)),
        values=np.tile(chosen.values, 2),
        earlier=np.tile(chosen.earlier, 2),
    )


@subkernel
def choose(chosen: Chosen, box: Ints, value: float) -> None:
    n, stretch = chosen.length[0], box[2] // chosen.width
    copy(box, chosen.boxes[n])
    chosen.values[n], chosen.earlier[n] = value, chosen.latest[stretch]
    chosen.latest[stretch] = n
    chosen.length[0] += 1


@subkernel
def find_rivals(chosen: Chosen, s: Ints, limits: Limits, scratch: Ints) -> int:
    """List the chosen windows that meet all the set's cross-sections in `scratch`, and count them.

    Each is a start and a stop on the last axis, the least area that it shares, and its size.
    """
    boxes, count = chosen.boxes, 0
    first, last = s[START_LOW + 2] // chosen.width - 1, (s[STOP_HIGH + 2] - 1) // chosen.width
    for stretch in range(max(first, 0), last + 1):
        n = chosen.latest[stretch]
        while n >= 0:
            area = int(boxes[n, 2] < s[STOP_HIGH + 2] and boxes[n, 5] > s[START_LOW + 2])
            for a in range(2):
                ends = s[START_HIGH + a], s[STOP_LOW + a], length_range(s, a, limits)[0]
                area *= _least_shared(boxes[n, a], boxes[n, 3 + a], *ends)
            if area > 0:
                scratch[count, 0], scratch[count, 1] = boxes[n, 2], boxes[n, 5]
                scratch[count, 2], scratch[count, 3] = area, box_size(boxes[n])
                count += 1
            n = chosen.earlier[n]
    return count


@subkernel
def suppresses(
    near: Ints, start_high: int, stop_low: int, shortest: int, largest: int, limits: Limits
) -> bool:
    """Whether one of a lane's rivals surely is, or overlaps too much, each window of a set.

    The set has these ends and this least length on the last axis, and this largest size.
    """
    for n in range(len(near)):
        shared = near[n, 2] * _least_shared(near[n, 0], near[n, 1], start_high, stop_low, shortest)
        if shared > 0:
            either = largest + near[n, 3] - shared
            if shared == either or shared / either > limits.max_overlap:
                return True
    return False


@subkernel
def is_suppressed(chosen: Chosen, s: Ints, limits: Limits, scratch: Ints) -> bool:
    """Whether one chosen window surely suppresses the whole set. For one window this is exact."""
    largest = 1
    for axis in range(3):
        shortest, longest = length_range(s, axis, limits)
        largest *= longest
    near = scratch[: find_rivals(chosen, s, limits, scratch)]
    return suppresses(near, s[START_HIGH + 2], s[STOP_LOW + 2], shortest, largest, limits)


@subkernel
def is_free(chosen: Chosen, box: Ints, limits: Limits, scratch: Ints, alone: Ints) -> bool:
    """`scratch` and `alone` (12,) are overwritten."""
    for i in range(12):
        alone[i] = box[i // 6 * 3 + i % 3]
    return not is_suppressed(chosen, alone, limits, scratch)


@subkernel
def _least_shared(start: int, stop: int, start_high: int, stop_low: int, shortest: int) -> int:
    """Two intervals share the least of their four differences stop − start."""
    return max(min(min(stop_low - start, stop - start_high), min(stop - start, shortest)), 0)
