"""Branch-and-bound inside one tile: depth first, with narrower ranges at each level.

Sets that share a lane are split and bounded together.
"""

import math
from typing import NamedTuple

import numpy as np

from ...reference.types import Floats, Ints
from ..jit import kernel
from ..jit.subkernels import ONE, YES, ZERO, subkernel
from .checked_cells import Cells, promise_in
from .costs import LANE_COST, SPLIT_COST
from .pruning_bounds import (
    MOST_SETS,
    Batch,
    bound_terms,
    empty_batch,
    promise_bound,
    quotient_bound,
)
from .quantized_sums import Quantized
from .suppression import Chosen, find_rivals, suppresses
from .window_sets import (
    START_HIGH,
    START_LOW,
    STOP_HIGH,
    STOP_LOW,
    Limits,
    copy,
    length_range,
    raised,
    rescale,
)

_DOUBT = 2.0**-8  # an estimate of f is lowered by this share, so that it is seldom too high


class Problem(NamedTuple):
    cells: Cells
    sums: Quantized
    limits: Limits
    powers: Floats  # of each length on the last axis


class Findings(NamedTuple):
    """For each tile, as of its latest descent."""

    hulls: Ints  # (T, 12) a set that holds each window that may reach the floor
    inside: Floats  # (T,) an upper bound on those windows, or −∞
    outside: Floats  # (T,) and one on all others
    guesses: Floats  # (T,) a value that a window of the tile seems to reach, or −∞
    guessed: Ints  # (T, 6) that window
    costs: Floats  # (T,) in the unit of `costs.py`


@kernel
def descend(
    problem: Problem,
    tiles: Ints,
    due: Ints,
    widths: Ints,
    chosen: Chosen,
    floor: Floats,
    found: Findings,
) -> None:
    """Split the due tiles into ranges of these widths (levels, 3), dropping sets below floor[0].

    The floor rises with the guesses. Tasks share it: it changes their work, but never a result.
    """
    limits, sums, shape = problem.limits, problem.sums, problem.cells.axes.shape
    batch, bounds = empty_batch(shape, sums.table.shape[2]), np.empty((MOST_SETS, 3))
    ends, terms, rivals = batch.ends, batch.terms, np.empty((chosen.length[0], 4), np.int64)
    # At each depth: a lane, its sets' lowest ends, their number, those done, and the next child.
    lanes, lows = (
        np.empty((len(widths), 12), np.int64),
        np.empty((len(widths), MOST_SETS, 2), np.int64),
    )
    progress = np.empty((len(widths), 3), np.int64)
    for tile in due:
        if max(found.inside[tile], found.outside[tile]) < floor[0]:
            continue
        inside, outside, cost, depth = -math.inf, -math.inf, 0.0, 0
        copy(tiles[tile], lanes[0])
        lows[0, 0, 0], lows[0, 0, 1] = tiles[tile, START_LOW + 2], tiles[tile, STOP_LOW + 2]
        progress[0, 0], progress[0, 1], progress[0, 2] = 1, 0, 0
        while depth >= 0:
            count, done, child = progress[depth, 0], progress[depth, 1], progress[depth, 2]
            width, lane, level = widths[depth + 1], lanes[depth + 1], floor[0]
            parts = widths[depth, 2] // width[2]
            until = min(count, done + MOST_SETS // parts**2)
            child = _next_child(lanes[depth], child, width, limits, lane)
            progress[depth, 1], progress[depth, 2] = done if child > 0 else until, child
            if child == 0:
                depth -= until == count
                continue
            near, parents = (
                rivals[: find_rivals(chosen, lane, limits, rivals)],
                lows[depth, done:until],
            )
            count, bounded, dropped = _split(
                problem, lane, (parents, parts, width[2]), near, level, batch, bounds
            )
            deepest = depth + 2 == len(widths)
            single = deepest and width[2] == 1
            cost += bound_terms(sums, shape, lane, bounded, single, batch)
            cost += LANE_COST + SPLIT_COST * len(parents) * parts**2
            outside, alive = max(outside, dropped), 0
            for n in range(count):
                slot, f = n if n < bounded else MOST_SETS - 1 - (n - bounded), math.inf
                if n < bounded:
                    f = quotient_bound(sums, terms[n, 0], terms[n, 1])
                value = _rescaled(
                    min(f, bounds[slot, 0]) + limits.bias, bounds[slot, 1], bounds[slot, 2]
                )
                if value < level or (deepest and not single):
                    outside = max(outside, value)
                elif not deepest:
                    lows[depth + 1, alive, 0], lows[depth + 1, alive, 1] = (
                        ends[slot, 0],
                        ends[slot, 2],
                    )
                    alive += 1
                else:
                    guess = _guess(problem, lane, ends[n], terms[n], tile, found)
                    level = max(level, min(guess, value))
                    if inside < level:
                        outside, inside = max(outside, inside), -math.inf
                    _widen(found.hulls[tile], lane, ends[n], inside == -math.inf)
                    inside = max(inside, value)
            if deepest and not single:
                _shrink_to_intersections(lane, ends[:bounded])
                bound_terms(sums, shape, lane, bounded, YES, batch)
                for n in range(bounded):
                    level = max(level, _guess(problem, lane, ends[n], terms[n], tile, found))
            floor[0] = max(floor[0], level)
            if alive > 0:
                depth += 1
                progress[depth, 0], progress[depth, 1], progress[depth, 2] = alive, 0, 0
        found.inside[tile], found.outside[tile], found.costs[tile] = inside, outside, cost


@subkernel
def _next_child(parent: Ints, child: int, width: Ints, limits: Limits, lane: Ints) -> int:
    """Write the first part of a lane from number `child` on that has windows.

    Returns the number after it, or 0 if none is left.
    """
    copy(parent, lane)
    while True:
        digits, allowed = child, True
        for end in (STOP_LOW + 1, START_LOW + 1, STOP_LOW, START_LOW):
            step = width[end % 3]
            digits, part = divmod(digits, (parent[end + 3] - parent[end]) // step + 1)
            lane[end] = parent[end] + part * step
            lane[end + 3] = min(parent[end + 3], lane[end] + step - 1)
        if digits > 0:
            return 0
        for axis in range(2):
            shortest, longest = length_range(lane, axis, limits)
            allowed &= shortest <= longest
        child += 1
        if allowed:
            return child


@subkernel
def _split(
    problem: Problem,
    lane: Ints,
    sets: tuple[Ints, int, int],
    near: Ints,
    floor: float,
    batch: Batch,
    bounds: Floats,
) -> tuple[int, int, float]:
    """List the parts of the sets that the one-number bound leaves.

    `sets` are their lowest ends, the parts of each range, and a part's width. Parts with an
    intersection are listed first, and the others from the back. `bounds` gets that bound and the
    powers of the least and greatest size. Returns the number of all, that of the first kind, and
    the highest value of a dropped one.
    """
    limits, powers, ends, (parents, parts, width) = problem.limits, problem.powers, batch.ends, sets
    promise, unit = problem.cells.promise, problem.cells.promise_unit
    (low0, high0), (low1, high1) = length_range(lane, ZERO, limits), length_range(lane, ONE, limits)
    least, most = (
        math.pow(low0 * low1, limits.size_power),
        math.pow(high0 * high1, limits.size_power),
    )
    crosses = lane[START_HIGH] < lane[STOP_LOW] and lane[START_HIGH + 1] < lane[STOP_LOW + 1]
    front, back, dropped = 0, len(ends), -math.inf
    for n in range(len(parents)):
        for i in range(parts):
            for j in range(parts):
                a, c = parents[n, 0] + i * width, parents[n, 1] + j * width
                b, d = (
                    min(a + width - 1, lane[START_HIGH + 2]),
                    min(c + width - 1, lane[STOP_HIGH + 2]),
                )
                shortest, longest = max(c - b, limits.min_size[2]), min(d - a, limits.max_size[2])
                if a > b or c > d or shortest > longest:
                    continue
                squared, largest = promise_in(promise, lane, a, d), high0 * high1 * longest
                if squared == 0 or suppresses(near, b, c, shortest, largest, limits):
                    continue
                f, low, high = (
                    promise_bound(squared, unit),
                    least * powers[shortest],
                    most * powers[longest],
                )
                value = _rescaled(f + limits.bias, low, high)
                if value < floor:
                    dropped = max(dropped, value)
                    continue
                meets = crosses and b < c
                slot, front, back = front if meets else back - 1, front + meets, back - (not meets)
                ends[slot, 0], ends[slot, 1], ends[slot, 2], ends[slot, 3] = a, b, c, d
                bounds[slot, 0], bounds[slot, 1], bounds[slot, 2] = f, low, high
    return front + len(ends) - back, front, dropped


@subkernel
def _shrink_to_intersections(lane: Ints, ends: Ints) -> None:
    for axis in range(2):
        lane[START_LOW + axis], lane[STOP_HIGH + axis] = (
            lane[START_HIGH + axis],
            lane[STOP_LOW + axis],
        )
    for n in range(len(ends)):
        ends[n, 0], ends[n, 3] = ends[n, 1], ends[n, 2]


@subkernel
def _guess(
    problem: Problem, lane: Ints, ends: Ints, terms: Floats, tile: int, found: Findings
) -> float:
    """A value that the set's intersection seems to reach. It is noted if it is the tile's best."""
    limits, size = problem.limits, 1
    box = (
        lane[START_HIGH],
        lane[START_HIGH + 1],
        ends[1],
        lane[STOP_LOW],
        lane[STOP_LOW + 1],
        ends[2],
    )
    for axis in range(3):
        length = box[3 + axis] - box[axis]
        size *= length if limits.min_size[axis] <= length <= limits.max_size[axis] else 0
    if size == 0 or terms[1] <= 0:
        return -math.inf
    f = problem.sums.unit * terms[0] / math.sqrt(terms[1])
    f -= _DOUBT * (abs(f) + _DOUBT * math.sqrt(problem.cells.strength))
    value = -raised(-rescale(f, size, limits.bias, limits.size_power))
    if value > found.guesses[tile]:
        found.guesses[tile] = value
        for i in range(6):
            found.guessed[tile, i] = box[i]
    return value


@subkernel
def _widen(hull: Ints, lane: Ints, ends: Ints, fresh: bool) -> None:
    for i in range(12):
        end = ends[i // 3] if i % 3 == 2 else lane[i]
        hull[i] = end if fresh else max(hull[i], end) if i // 3 % 2 else min(hull[i], end)


@subkernel
def _rescaled(value: float, low: float, high: float) -> float:
    return raised(max(value * low, value * high))
