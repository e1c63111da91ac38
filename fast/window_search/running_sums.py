"""Window scores from running sums, which cannot cancel.

Cells are added in order along the first axis, then the second, then the last. So a window's score
does not depend on how it was reached, and empty cells do not change a bit.
"""

import math
from typing import NamedTuple

import numpy as np

from ...reference.types import Floats, Ints
from ..jit import kernel
from ..jit.subkernels import ONE, ZERO, subkernel, summing_subkernel
from ..normalization import times_squared
from .axes import Axes
from .checked_cells import Sums
from .powers import power


class Lines(NamedTuple):
    """Sums across the first two axes, as lines along the last that grow from call to call.

    Line 1 + j sums an interval of the first axis at place j of the second. Line 0 sums those.
    """

    sums: Sums
    held: Ints  # for each line: an interval's start and stop, a tag, and a range on the last axis


@kernel
def no_lines(axes: Axes, components: int) -> Lines:
    depth, height, width = axes.shape
    count = (height > 1) + (height if depth > 1 else 0)
    block = np.empty((3, count * width, components))
    return Lines((block[0], block[1], block[2]), np.full((count, 5), -1))


@subkernel
def sum_strips(cells: Sums, axes: Axes, lines: Lines, box: Ints) -> int:
    """Make row k of the lines the box's cross-section at place k, for each k within the box.

    Returns the number of rows that it added. On one axis there are no lines: the cells are their
    own strips.
    """
    (depth, height, width), (step0, step1, step2), held = axes.shape, axes.strides, lines.held
    if height == 1:
        return 0
    _resume(held[0], box[1], box[4], box[0] * depth + box[3], box[2], box[5])
    first, last = held[0, 3], held[0, 4]
    added = (box[4] - held[0, 1]) * (last - first)
    for j in range(held[0, 1], box[4]):
        if depth == 1:
            _add(cells, j * step1, step2, lines.sums, ZERO, first, last, j == box[1])
            continue
        line, row = held[1 + j], (1 + j) * width
        _resume(line, box[0], box[3], ZERO, first, last)
        added += (box[3] - line[1]) * (line[4] - line[3])
        for i in range(line[1], box[3]):
            source = i * step0 + j * step1
            _add(cells, source, step2, lines.sums, row, line[3], line[4], i == box[0])
        line[1] = box[3]
        _add(lines.sums, row, ONE, lines.sums, ZERO, first, last, j == box[1])
    held[0, 1] = box[4]
    return int(added)


@subkernel
def _resume(held: Ints, start: int, stop: int, tag: int, first: int, last: int) -> None:
    """Empty the line, unless it can grow into the one that is wanted."""
    same = held[0] == start and held[1] <= stop and held[2] == tag
    if not (same and held[3] <= first and last <= held[4]):
        held[0], held[1], held[2], held[3], held[4] = start, start, tag, first, last


@subkernel
def _add(
    source: Sums, row: int, step: int, target: Sums, to: int, first: int, last: int, fresh: bool
) -> None:
    for column in range(3):
        terms, totals = source[column], target[column]
        for place in range(first, last):
            i, j = row + place * step, to + place
            for k in range(terms.shape[1]):
                totals[j, k] = terms[i, k] + (0.0 if fresh else totals[j, k])


@summing_subkernel
def score_stops(rows: Sums, start: int, stops: Ints, rho: float, total: Floats, f: Floats) -> None:
    """Eq. 8 from `start` to each ascending stop, and −∞ without mass. `total` is scratch."""
    mass, score, sqnorm = rows
    for k in range(total.shape[1]):
        total[0, k] = total[1, k] = total[2, k] = 0.0
    for n in range(len(stops)):
        last = stops[n] - 1
        for place in range(stops[n - 1] if n else start, last + (rho != 0.5)):
            for k in range(total.shape[1]):
                total[0, k] += mass[place, k]
                total[1, k] += score[place, k]
                total[2, k] += sqnorm[place, k]
        weight = dot = norm = 0.0
        if rho == 0.5:  # one loop, so that the sums are done while the roots are under way
            for k in range(total.shape[1]):
                q, s, m = (
                    total[0, k] + mass[last, k],
                    total[1, k] + score[last, k],
                    total[2, k] + sqnorm[last, k],
                )
                total[0, k], total[1, k], total[2, k] = q, s, m
                factor = 1 / math.sqrt(q if q > 0 else math.inf)
                weight, dot, norm = weight + q, dot + factor * s, norm + times_squared(factor, m)
        else:
            for k in range(total.shape[1]):
                factor = power(total[0, k], rho - 1)
                weight, dot = weight + total[0, k], dot + factor * total[1, k]
                norm += times_squared(factor, total[2, k])
        f[n] = dot / math.sqrt(norm) if norm > 0 else 0.0 if weight > 0 else -math.inf


@kernel
def score_in_order(cells: Sums, axes: Axes, boxes: Ints, rho: float, f: Floats) -> None:
    """Write f for boxes that are in running order."""
    lines, total = no_lines(axes, cells[0].shape[1]), np.empty((3, cells[0].shape[1]))
    stops, lane = np.empty(len(boxes), np.int64), np.zeros(6, np.int64)
    first, strips = 0, lines.sums if axes.shape[1] > 1 else cells
    for n in range(len(boxes)):
        stops[n], following = boxes[n, 5], min(n + 1, len(boxes) - 1)
        goes_on = following > n and boxes[following, 5] > stops[n]
        for end in range(5):
            lane[end] = boxes[n, end]
            goes_on &= boxes[following, end] == lane[end]
        if not goes_on:
            start, lane[2], lane[5] = lane[2], 0, axes.shape[2]
            sum_strips(cells, axes, lines, lane)
            score_stops(strips, start, stops[first : n + 1], rho, total, f[first : n + 1])
            first = n + 1


@kernel
def additions(axes: Axes, boxes: Ints) -> int:
    """About how many cells `score_in_order` adds."""
    count = 0
    for n in range(len(boxes)):
        same = n > 0
        for end in (0, 1, 3):
            same &= boxes[n, end] == boxes[n - 1, end]
        added = boxes[n, 4] - (boxes[n - 1, 4] if same else boxes[n, 1])
        if axes.shape[1] > 1:
            count += added * (boxes[n, 3] - boxes[n, 0]) * axes.shape[2]
        same &= added == 0 and boxes[n, 2] == boxes[n - 1, 2] and boxes[n, 5] > boxes[n - 1, 5]
        count += boxes[n, 5] - (boxes[n - 1, 5] if same else boxes[n, 2])
    return count
