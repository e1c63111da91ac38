"""The geometry of window sets on three axes.

A window is 6 numbers: start and stop. A set is 12: start_low, start_high, stop_low, stop_high.
A lane is a set's part on the first two axes.
"""

import math
from typing import NamedTuple

import numpy as np

from ...reference.types import Floats, Ints, Query, Scoring
from ..jit.subkernels import subkernel
from .axes import Axes, onto

START_LOW, START_HIGH, STOP_LOW, STOP_HIGH = 0, 3, 6, 9


class Limits(NamedTuple):
    """What a search allows and how it ranks."""

    min_size: tuple[int, ...]
    max_size: tuple[int, ...]
    max_overlap: float
    bias: float
    size_power: float
    grid_axes: tuple[int, ...]  # where each of the grid's own axes went: ties go by those


def limits_of(axes: Axes, query: Query, scoring: Scoring) -> Limits:
    low, high = (tuple(onto(axes, each, 1).tolist()) for each in (query.min_size, query.max_size))
    places = tuple(np.argsort(axes.order).tolist())
    return Limits(low, high, query.max_overlap, scoring.bias, scoring.size_power, places)


def length_powers(limits: Limits) -> Floats:
    lengths: Floats = np.arange(limits.max_size[2] + 1.0).clip(1)
    return lengths**limits.size_power


def interval_counts(shape: tuple[int, ...], limits: Limits) -> list[float]:
    """The allowed pairs of start and stop on each axis."""
    sides = zip(shape, limits.min_size, limits.max_size, strict=True)
    return [(high - low + 1) * (n + 1 - (low + high) / 2) for n, low, high in sides]


def window_count(shape: tuple[int, ...], limits: Limits) -> float:
    return math.prod(interval_counts(shape, limits))


def most_windows(sets: Ints, limits: Limits) -> Floats:
    """At least the number of windows in each set (S, 12)."""
    starts = sets[:, START_HIGH:STOP_LOW] - sets[:, :START_HIGH] + 1.0
    lengths = np.subtract(limits.max_size, limits.min_size)
    stops = np.minimum(sets[:, STOP_HIGH:] - sets[:, STOP_LOW:STOP_HIGH], lengths) + 1
    counts: Floats = np.prod(starts * stops, axis=1)
    return counts


@subkernel
def copy(source: Ints, target: Ints) -> None:
    """target[:] = source, which would check for overlap and is slow to compile."""
    for i in range(len(source)):
        target[i] = source[i]


@subkernel
def box_size(box: Ints) -> int:
    return int((box[3] - box[0]) * (box[4] - box[1]) * (box[5] - box[2]))


@subkernel
def rescale(f: float, size: int, bias: float, size_power: float) -> float:
    return f + bias if size_power == 0 else (f + bias) * math.pow(size, size_power)


@subkernel
def raised(value: float) -> float:
    """Above the rounding of a size's power that was taken as a product of `length_powers`."""
    return value + 1e-14 * abs(value)


@subkernel
def precedes(value: float, box: Ints, other_value: float, other: Ints, limits: Limits) -> bool:
    """The ranking: the best, then the smallest, then the lowest (start, stop)."""
    if value != other_value:
        return value > other_value
    if box_size(box) != box_size(other):
        return box_size(box) < box_size(other)
    for end in (0, 3):
        for axis in limits.grid_axes:
            if box[end + axis] != other[end + axis]:
                return bool(box[end + axis] < other[end + axis])
    return False


@subkernel
def length_range(s: Ints, axis: int, limits: Limits) -> tuple[int, int]:
    """The shortest and the longest of a set's windows on one axis. With none, they are reversed."""
    shortest = max(limits.min_size[axis], s[STOP_LOW + axis] - s[START_HIGH + axis])
    return shortest, min(limits.max_size[axis], s[STOP_HIGH + axis] - s[START_LOW + axis])


@subkernel
def stop_range(s: Ints, axis: int, start: int, limits: Limits) -> tuple[int, int]:
    """The first and the last stop that the set allows after a start."""
    first = max(s[STOP_LOW + axis], start + limits.min_size[axis])
    return first, min(s[STOP_HIGH + axis], start + limits.max_size[axis])


@subkernel
def first_lane(s: Ints, lane: Ints) -> None:
    """Place `lane` before the set's first cross-section."""
    copy(s, lane)
    lane[START_LOW] = lane[START_LOW + 1] = -1


@subkernel
def next_lane(s: Ints, limits: Limits, lane: Ints) -> bool:
    """Step `lane` to the set's next single cross-section, if it has one."""
    axis = int(lane[START_LOW] >= 0)
    while axis >= 0:
        start, stop = lane[START_LOW + axis], lane[STOP_LOW + axis] + 1
        while start <= s[START_HIGH + axis]:
            if start >= 0 and stop <= stop_range(s, axis, start, limits)[1]:
                break
            start = max(start + 1, s[START_LOW + axis])
            stop = stop_range(s, axis, start, limits)[0]
        found = start <= s[START_HIGH + axis]
        lane[START_LOW + axis] = lane[START_HIGH + axis] = start if found else -1
        lane[STOP_LOW + axis] = lane[STOP_HIGH + axis] = stop
        if found and axis == 1:
            return True
        axis += 1 if found else -1
    return False
