"""The best window of a set by the approximate score, with every window looked at.

All are screened by their float32 estimates. Only those that may be the best are scored in float64.
"""

import math
from typing import NamedTuple

import numpy as np

from ...reference.types import Floats, Ints
from ..jit import kernel
from ..jit.subkernels import NO, TWO, YES, ZERO, subkernel
from ..threads import stop_if_unwanted
from .checked_cells import Cells, Sums, promise_in
from .float32_estimates import (
    CHUNK,
    Float32Screen,
    add_rows,
    extend,
    finish,
    padded,
    screen_for,
    to_singles,
)
from .greedy_search import Scan
from .running_sums import no_lines, score_stops, sum_strips
from .suppression import Chosen, find_rivals, suppresses
from .window_sets import (
    START_HIGH,
    START_LOW,
    Limits,
    copy,
    first_lane,
    length_powers,
    next_lane,
    precedes,
    raised,
    rescale,
    stop_range,
)

_STARTS = 64  # that are screened together; at most CHUNK
_COMPONENTS_PER_TASK = 2**25
_ADDITIONS_PER_CALL = 2**26  # of components: a task of large windows needs several calls
_UNSCREENED_COST = 16  # of a window, at worst, in screened ones


class _Work(NamedTuple):
    cells: Cells
    screen: Float32Screen
    limits: Limits
    rho: float
    powers: Floats  # of each length on the last axis
    memory: Floats  # (starts, lengths) the estimates on one axis, for later scans; or empty
    earlier: int  # windows that were chosen before the scan that fills the memory
    reached: Floats  # (1,) a score that some window reaches, if only the best is wanted; or empty
    width: int  # K, padded
    most_rows: int  # that one call adds before it returns


class _Scratch(NamedTuple):
    rows: Floats  # (CHUNK, 3, K) strips in float32
    heads: Floats  # (_STARTS + 1, 3, K) sums from each start to the chunk, then a running one
    terms: Floats  # (2, CHUNK)
    estimates: Floats  # (CHUNK,)
    stops: Ints  # (_STARTS, 4) the first and last stop of each start, then of its contenders
    highest: Floats  # (_STARTS,) the most that one of its windows may score


def scanner(
    cells: Cells, limits: Limits, rho: float, *, top: int | None = None, earlier: int = 0
) -> Scan:
    """`top` is for a search that scans every window before it chooses one: it allows shortcuts.

    `earlier` windows are chosen already.
    """
    (count, components), (depth, height, _) = cells.sums[0].shape, cells.axes.shape
    screen, lengths = screen_for(cells, limits.max_size[2], rho), limits.max_size[2] + 1
    remember, reached = top is not None and top > 1, np.full(int(top == 1), -math.inf)
    # The memory is never larger than the cells.
    memory = np.empty((count * (remember and height == 1 and lengths <= 3 * components), lengths))
    # On three axes, a call begins by summing a good part of the grid.
    most_rows = max(_ADDITIONS_PER_CALL // components, 16 * count * (depth > 1))
    powers, width = length_powers(limits), padded(components)
    work = _Work(cells, screen, limits, rho, powers, memory, earlier, reached, width, most_rows)
    windows = max(_COMPONENTS_PER_TASK / components, 256 * count * (depth > 1))
    windows /= 1 if screen.least_norm < math.inf else _UNSCREENED_COST

    def task(sets: Ints, chosen: Chosen, values: Floats, boxes: Ints) -> None:
        done = 0
        while done < len(sets):
            stop_if_unwanted()
            done += _scan(work, sets[done:], chosen, values[done:], boxes[done:])

    return Scan(task, limits, windows)


@kernel
def _scan(work: _Work, sets: Ints, chosen: Chosen, values: Floats, boxes: Ints) -> int:
    """Scan the first sets, and return their number."""
    cells, limits, components = work.cells, work.limits, work.cells.sums[0].shape[1]
    scratch = _Scratch(
        np.zeros((CHUNK, 3, work.width), np.float32),
        np.empty((_STARTS + 1, 3, work.width), np.float32),
        np.empty((2, CHUNK), np.float32),
        np.empty(CHUNK),
        np.empty((_STARTS, 4), np.int64),
        np.empty(_STARTS),
    )
    lines, total = no_lines(cells.axes, components), np.empty((3, components))
    lane, box = np.empty(12, np.int64), np.empty(6, np.int64)
    stops, f = np.empty(limits.max_size[2], np.int64), np.empty(limits.max_size[2])
    strips = lines.sums if cells.axes.shape[1] > 1 else cells.sums
    rivals = np.empty((chosen.length[0], 4), np.int64)
    screens = work.screen.least_norm < math.inf
    recall = len(work.memory) > 0 and len(rivals) > work.earlier
    added = 0
    for n in range(len(sets)):
        if added > work.most_rows:
            return n
        s, best, floor = sets[n], boxes[n], work.reached[0] if len(work.reached) > 0 else -math.inf
        first_lane(s, lane)
        while next_lane(s, limits, lane):
            near = rivals[: find_rivals(chosen, lane, limits, rivals)]
            box[0], box[1], box[3], box[4] = lane[0], lane[1], lane[6], lane[7]
            area = (box[3] - box[0]) * (box[4] - box[1])
            for origin in range(s[START_LOW + 2], s[START_HIGH + 2] + 1, _STARTS):
                box[2], box[5] = _free_stops(lane, origin, near, area, limits, scratch.stops)
                if box[2] >= box[5]:
                    continue
                added += sum_strips(cells.sums, cells.axes, lines, box) + box[5] - box[2]
                if screens:
                    floor = _screen(work, strips, (lane, near, box, origin), recall, floor, scratch)
                for i in range(_STARTS):
                    if screens and scratch.highest[i] < floor:
                        continue
                    box[2], count = origin + i, 0
                    for stop in range(scratch.stops[i, 2], scratch.stops[i, 3] + 1):
                        stops[count], length = stop, stop - box[2]
                        count += not suppresses(near, box[2], stop, length, area * length, limits)
                    score_stops(strips, box[2], stops[:count], work.rho, total, f)
                    added += stops[count - 1] - box[2] if count > 0 else 0
                    for j in range(count):
                        box[5] = stops[j]
                        value = rescale(
                            f[j], area * (box[5] - box[2]), limits.bias, limits.size_power
                        )
                        if precedes(value, box, values[n], best, limits):
                            values[n] = value
                            copy(box, best)
        if len(work.reached) > 0:  # tasks share it: it changes their work, but never the best
            work.reached[0] = max(work.reached[0], floor)
    return len(sets)


@subkernel
def _free_stops(
    lane: Ints, origin: int, near: Ints, area: int, limits: Limits, stops: Ints
) -> tuple[int, int]:
    """Trim each start's stops of suppressed ones. Returns the stretch that the rest lie in."""
    begin, end = origin + _STARTS, origin
    for i in range(_STARTS):
        start = origin + i
        first, last = stop_range(lane, TWO, start, limits)
        if start > lane[START_HIGH + 2]:
            last = first - 1
        if limits.max_overlap == 0:
            for n in range(len(near)):
                last = min(last, near[n, 0]) if near[n, 1] > start else last
        while last >= first and len(near) > 0:
            length = last - start
            if not suppresses(near, start, last, length, area * length, limits):
                break
            last -= 1
        stops[i, 0], stops[i, 1], stops[i, 2], stops[i, 3] = first, last, first, last
        if first <= last:
            begin, end = min(begin, start), max(end, last)
    return begin, end


@subkernel
def _screen(
    work: _Work,
    strips: Sums,
    where: tuple[Ints, Ints, Ints, int],
    recall: bool,
    floor: float,
    scratch: _Scratch,
) -> float:
    """Narrow each start's stops to its contenders. Returns a value that some window reaches.

    `where` is a lane, its rivals, the box that its free windows lie in, and the first start.
    """
    (lane, near, box, origin), (rows, heads, terms, estimates, stops, highest) = where, scratch
    screen, limits, running = work.screen, work.limits, heads[_STARTS]
    area = (box[3] - box[0]) * (box[4] - box[1])
    area_power = math.pow(area, limits.size_power)
    for i in range(_STARTS):
        highest[i], stops[i, 3] = -math.inf, -1
    for chunk in range(box[2], box[5], CHUNK):
        end, opening = min(chunk + CHUNK, box[5]), chunk == box[2]
        if not recall:
            to_singles(strips, chunk, end - chunk, screen, rows)
        for i in range(_STARTS):
            start, first, last = origin + i, max(stops[i, 0], chunk + 1), min(stops[i, 1], end)
            if stops[i, 0] > stops[i, 1] or (first > last and not opening):
                continue
            f = estimates[: max(last + 1 - first, 0)]
            if len(work.memory) > 0:
                f = work.memory[start, first - start : last + 1 - start]
            if not recall:
                row = min(first - 1, last) - chunk
                add_rows(heads, i, i + (not opening), running, YES)
                add_rows(rows, max(start - chunk, 0), row, running, NO)
                extend(rows, row, last - chunk, work.rho, running, terms)
                finish(terms, row, screen, f)
                if opening and stops[i, 1] > end:
                    add_rows(heads, len(heads) - 1, len(heads), heads[i], YES)
            margin = screen.slack + screen.error * math.sqrt(area * (last - start))
            for n in range(len(f)):
                stop, length = first + n, first + n - start
                power = area_power * work.powers[length]
                high = raised((f[n] + margin + limits.bias) * power)
                if high < floor or suppresses(near, start, stop, length, area * length, limits):
                    continue
                if not math.isnan(high):
                    floor = max(floor, -raised(-(f[n] - margin + limits.bias) * power))
                elif promise_in(work.cells.promise, lane, start, stop) == 0:
                    continue
                if highest[i] < floor or stops[i, 3] < 0:
                    stops[i, 2] = stop
                stops[i, 3], highest[i] = (
                    stop,
                    math.inf if math.isnan(high) else max(highest[i], high),
                )
        if not (opening or recall) and end < box[5]:
            # One addition for a whole chunk keeps the rounding of long windows small.
            add_rows(rows, ZERO, end - chunk, running, YES)
            for i in range(_STARTS):
                if stops[i, 0] <= stops[i, 1] and stops[i, 1] > end:
                    add_rows(heads, len(heads) - 1, len(heads), heads[i], NO)
    return floor
