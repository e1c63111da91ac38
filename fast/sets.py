"""The geometry of window sets on three axes.

A window is 6 numbers: start and stop. A set is 12: start_low, start_high, stop_low, stop_high.
"""

from typing import NamedTuple

from ..reference.types import Ints
from .jit import kernel

START_LOW, START_HIGH, STOP_LOW, STOP_HIGH = 0, 3, 6, 9


class Limits(NamedTuple):
    """What a search allows and how it rescales."""

    min_size: Ints  # (3,)
    max_size: Ints  # (3,)
    max_overlap: float
    bias: float
    size_power: float


@kernel
def copy(source: Ints, target: Ints) -> None:
    """target[:] = source, which would check for overlap and is slow to compile."""
    for i in range(len(source)):
        target[i] = source[i]


@kernel
def tighten(s: Ints, limits: Limits) -> bool:
    """Drop the ends that no window of an allowed size uses. False if no window is left."""
    for a in range(3):
        shortest, longest = limits.min_size[a], limits.max_size[a]
        s[START_LOW + a] = max(s[START_LOW + a], s[STOP_LOW + a] - longest)
        s[START_HIGH + a] = min(s[START_HIGH + a], s[STOP_HIGH + a] - shortest)
        s[STOP_LOW + a] = max(s[STOP_LOW + a], s[START_LOW + a] + shortest)
        s[STOP_HIGH + a] = min(s[STOP_HIGH + a], s[START_HIGH + a] + longest)
        if s[START_LOW + a] > s[START_HIGH + a] or s[STOP_LOW + a] > s[STOP_HIGH + a]:
            return False
    return True


@kernel
def length_range(s: Ints, axis: int, limits: Limits) -> tuple[int, int]:
    """The shortest and the longest of a tight set's windows on one axis."""
    shortest = max(limits.min_size[axis], s[STOP_LOW + axis] - s[START_HIGH + axis])
    return shortest, min(limits.max_size[axis], s[STOP_HIGH + axis] - s[START_LOW + axis])


@kernel
def size_range(s: Ints, limits: Limits) -> tuple[int, int]:
    smallest = largest = 1
    for axis in range(3):
        shortest, longest = length_range(s, axis, limits)
        smallest, largest = smallest * shortest, largest * longest
    return smallest, largest


@kernel
def most_windows(s: Ints, limits: Limits) -> float:
    """At least the number of windows in a tight set; a float, because it can be vast."""
    count = 1.0
    for a in range(3):
        shortest, longest = length_range(s, a, limits)
        stops = min(s[STOP_HIGH + a] - s[STOP_LOW + a], longest - shortest) + 1
        count *= (s[START_HIGH + a] - s[START_LOW + a] + 1.0) * stops
    return count


@kernel
def halve(s: Ints, upper_half: bool, out: Ints) -> None:
    """Write one half of the set, cut across its widest range."""
    widest = 0
    for low in (1, 2, 6, 7, 8):
        if s[low + 3] - s[low] > s[widest + 3] - s[widest]:
            widest = low
    copy(s, out)
    middle = (s[widest] + s[widest + 3]) // 2
    if upper_half:
        out[widest] = middle + 1
    else:
        out[widest + 3] = middle


@kernel
def box_size(box: Ints) -> int:
    return int((box[3] - box[0]) * (box[4] - box[1]) * (box[5] - box[2]))


@kernel
def is_suppressed(box: Ints, chosen: Ints, max_overlap: float) -> bool:
    """Whether the window is a chosen one, or overlaps one too much."""
    for n in range(len(chosen)):
        shared = 1
        for a in range(3):
            shared *= max(0, min(box[3 + a], chosen[n, 3 + a]) - max(box[a], chosen[n, a]))
        if shared > 0:
            either = box_size(box) + box_size(chosen[n]) - shared
            if shared == either or shared / either > max_overlap:
                return True
    return False


@kernel
def must_overlap(s: Ints, chosen: Ints, limits: Limits) -> bool:
    """Whether one chosen window surely suppresses the whole set."""
    for n in range(len(chosen)):
        shared = 1
        for a in range(2, -1, -1):
            start, stop = chosen[n, a], chosen[n, 3 + a]
            # Two intervals share the least of their four differences stop − start.
            crossing = min(s[STOP_LOW + a] - start, stop - s[START_HIGH + a])
            if crossing <= 0:
                shared = 0
                break
            shared *= min(crossing, stop - start, length_range(s, a, limits)[0])
        if shared > 0:
            either = size_range(s, limits)[1] + box_size(chosen[n]) - shared
            if shared / either > limits.max_overlap:
                return True
    return False


@kernel
def list_windows(s: Ints, chosen: Ints, limits: Limits, boxes: Ints) -> int:
    """Write the set's windows that are not suppressed to `boxes`, and return their number."""
    count = 0
    for start0 in range(s[START_LOW], s[START_HIGH] + 1):
        for stop0 in _stops(s, 0, start0, limits):
            for start1 in range(s[START_LOW + 1], s[START_HIGH + 1] + 1):
                for stop1 in _stops(s, 1, start1, limits):
                    for start2 in range(s[START_LOW + 2], s[START_HIGH + 2] + 1):
                        for stop2 in _stops(s, 2, start2, limits):
                            box = boxes[count]
                            box[0], box[1], box[2] = start0, start1, start2
                            box[3], box[4], box[5] = stop0, stop1, stop2
                            count += not is_suppressed(box, chosen, limits.max_overlap)
    return count


@kernel
def _stops(s: Ints, axis: int, start: int, limits: Limits) -> range:
    first = max(s[STOP_LOW + axis], start + limits.min_size[axis])
    return range(first, min(s[STOP_HIGH + axis], start + limits.max_size[axis]) + 1)
