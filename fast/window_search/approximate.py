"""The approximate score (Oneata et al., Eq. 8): scoring windows, bounding them and searching."""

import functools
import math
import sys

import numpy as np
from numpy.typing import ArrayLike

from ...reference import checks
from ...reference.types import Floats, Ints, Method, Scoring, Windows
from ..jit import kernel, subkernel, summing_subkernel
from ..jit.powers import power
from ..normalization import times_squared
from ..threads import parallel_for, plain_interrupts
from .bounds import (
    GAIN,
    LOSS,
    MASS,
    SCORE,
    SQNORM,
    RepairedBound,
    SearchBounds,
    bound_on_scores,
    search_bounds,
)
from .search import WindowSearch
from .sums import IntegralTable, build_table, repair_faint, sum_limbs
from .window_sets import NOTHING, START, Axes, WindowRules, rescaled, score_in_parts, sharing

_LOOKUPS_PER_TASK = 4096
# The cost of the exact table, counted in cells that are added to a running sum.
_ADDITIONS_PER_LOOKUP, _ADDITIONS_PER_TABLE_CELL = 4, 32
# With fewer windows than these, a scan costs less than the tables for bounds.
_LEAST_WINDOWS, _LEAST_WINDOWS_PER_CELL = 2**16, 32


class IntegralSums:
    """Cell sums (*grid, K), copied into a form that scores any window in O(K).

    The methods are the module's functions of the same names, without the three arrays. Each builds
    the tables that it needs when it first needs them.
    """

    def __init__(self, mass: ArrayLike, score: ArrayLike, sqnorm: ArrayLike) -> None:
        sums = checks.cell_sums(mass, score, sqnorm)
        self.grid = sums.mass.shape[:-1]
        self._axes = Axes(self.grid)
        self._cells = np.empty((*self._axes.shape, 3, sums.mass.shape[-1]))
        for row, values in ((MASS, sums.mass), (SQNORM, sums.sqnorm), (SCORE, sums.score)):
            self._cells[..., row, :] = self._axes.arranged(values)
        self._bounds: SearchBounds | None = None
        self._repaired: RepairedBound | None = None

    def window_scores(
        self,
        start: ArrayLike,
        stop: ArrayLike,
        *,
        rho: float = 0.5,
        bias: float = 0.0,
        size_power: float = 0.0,
    ) -> Floats:
        return self._window_scores(start, stop, checks.scoring(rho, bias, size_power), 0)

    def upper_bound(
        self,
        start_low: ArrayLike,
        start_high: ArrayLike,
        stop_low: ArrayLike,
        stop_high: ArrayLike,
        *,
        rho: float = 0.5,
        bias: float = 0.0,
        size_power: float = 0.0,
    ) -> float:
        scoring, axes = checks.scoring(rho, bias, size_power), self._axes
        ends = np.array(checks.window_set((start_low, start_high, stop_low, stop_high), self.grid))
        sets = np.vstack([axes.padded(ends[:2], 0), axes.padded(ends[2:], 1)])[None]
        repaired = self._repaired
        if repaired is None or repaired.rho != scoring.rho:
            repaired = self._repaired = RepairedBound(self._table, axes.shape, scoring.rho)
        f = np.minimum(self._search_bounds(scoring.rho).of_sets(sets), repaired.of_set(sets[0]))
        f[f == -np.inf] = 0
        return float(bound_on_scores(f, sets, WindowRules((1, 1, 1), axes.shape, 0.0), scoring)[0])

    def search(
        self,
        *,
        min_size: ArrayLike = 1,
        max_size: ArrayLike | None = None,
        top: int | None = 1,
        rho: float = 0.5,
        bias: float = 0.0,
        size_power: float = 0.0,
        max_overlap: float = 0.0,
        method: Method = "auto",
    ) -> Windows:
        scoring = checks.scoring(rho, bias, size_power)
        query = checks.query(self.grid, min_size, max_size, top, max_overlap)
        is_auto = checks.method(method) == "auto"
        search = WindowSearch(
            self._axes, query, scoring, lambda boxes: self._sum(boxes, scoring.rho)
        )
        least = max(_LEAST_WINDOWS, _LEAST_WINDOWS_PER_CELL * math.prod(self.grid))
        bounds_pay = search.windows > least and query.top < sys.maxsize
        if method == "branch_and_bound" or (is_auto and bounds_pay):
            return search.branch_and_bound(self._search_bounds(scoring.rho), may_scan=is_auto)
        return search.scan()

    @plain_interrupts()
    def _window_scores(
        self, start: ArrayLike, stop: ArrayLike, scoring: Scoring, table_cost: int
    ) -> Floats:
        """Neighbouring windows are scored from running sums, and scattered ones from the table."""
        boxes, rows = self._axes.running_boxes(*checks.windows(start, stop, self.grid))
        if sharing(boxes)[1].sum() <= _ADDITIONS_PER_LOOKUP * len(boxes) + table_cost:
            f = self._sum(boxes, scoring.rho)
        else:
            f, table = np.empty(len(boxes)), self._table
            parallel_for(
                lambda part: _look_up(table, boxes[part], scoring.rho, f[part]),
                len(boxes),
                _LOOKUPS_PER_TASK,
            )
        f[f == -np.inf] = 0
        scores = np.empty(len(boxes))
        scores[rows] = rescaled(f, boxes, scoring.bias, scoring.size_power)
        return scores

    def _sum(self, boxes: Ints, rho: float) -> Floats:
        """Return f of boxes in running order, or −∞ for one without mass."""
        cells = self._cells.reshape(*self._axes.shape, -1)
        return score_in_parts(lambda part: _score_in_order(cells, part, rho), boxes, cells.shape[3])

    def _search_bounds(self, rho: float) -> SearchBounds:
        bounds = self._bounds
        if bounds is None or bounds.rho != rho:
            bounds = self._bounds = search_bounds(self._cells, rho)
        return bounds

    @functools.cached_property
    def _table(self) -> IntegralTable:
        score = self._cells[..., SCORE:, :]
        rows = [self._cells[..., :SCORE, :], score.clip(0), (-score).clip(0)]
        return build_table(np.concatenate(rows, axis=3).reshape(*self._axes.shape, -1))


def window_scores(
    mass: ArrayLike,
    score: ArrayLike,
    sqnorm: ArrayLike,
    start: ArrayLike,
    stop: ArrayLike,
    *,
    rho: float = 0.5,
    bias: float = 0.0,
    size_power: float = 0.0,
) -> Floats:
    """Return the approximate score of each window [start, stop), both (W, D): (W,) float64."""
    sums = IntegralSums(mass, score, sqnorm)
    table_cost = _ADDITIONS_PER_TABLE_CELL * math.prod(sums.grid)  # no later call will repay it
    return sums._window_scores(start, stop, checks.scoring(rho, bias, size_power), table_cost)


def upper_bound(
    mass: ArrayLike,
    score: ArrayLike,
    sqnorm: ArrayLike,
    start_low: ArrayLike,
    start_high: ArrayLike,
    stop_low: ArrayLike,
    stop_high: ArrayLike,
    *,
    rho: float = 0.5,
    bias: float = 0.0,
    size_power: float = 0.0,
) -> float:
    """Return a bound, perhaps infinite, on all windows with ends in these inclusive ranges."""
    return IntegralSums(mass, score, sqnorm).upper_bound(
        start_low, start_high, stop_low, stop_high, rho=rho, bias=bias, size_power=size_power
    )


def search(
    mass: ArrayLike,
    score: ArrayLike,
    sqnorm: ArrayLike,
    *,
    min_size: ArrayLike = 1,
    max_size: ArrayLike | None = None,
    top: int | None = 1,
    rho: float = 0.5,
    bias: float = 0.0,
    size_power: float = 0.0,
    max_overlap: float = 0.0,
    method: Method = "auto",
) -> Windows:
    """Return the `top` best windows by approximate score. See `unburst.reference.search`."""
    return IntegralSums(mass, score, sqnorm).search(
        min_size=min_size,
        max_size=max_size,
        top=top,
        rho=rho,
        bias=bias,
        size_power=size_power,
        max_overlap=max_overlap,
        method=method,
    )


@kernel
def _score_in_order(cells: Floats, boxes: Ints, rho: float) -> Floats:
    """Score boxes from running sums of the cells (n₀, n₁, n₂, 3K), which cannot cancel.

    Cells are summed along axis 2 into a plane, along axis 1 into a line, and then along the line,
    always in that order. So a score does not depend on the boxes before it, and empty cells do not
    change a bit of it.
    """
    length, height, depth, width = cells.shape
    plane = np.empty((length, height, width)) if depth > 1 else cells.reshape(length, height, width)
    line = np.empty((length, width)) if height > 1 else cells.reshape(length, width)
    total, factor = np.empty(width), np.empty(width // 3)
    sums, f, shared = total.reshape(3, -1), np.empty(len(boxes)), sharing(boxes)[0]
    held = np.zeros(6, np.int64)  # the box that the line sums
    for n in range(len(boxes)):
        if shared[n] == NOTHING and height > 1:
            _sum_across(cells, boxes[n:], shared[n:], held, plane, line)
        start = boxes[n, 0]
        for place in range(boxes[n - 1, 3] if shared[n] == START else start, boxes[n, 3]):
            _add(total, line[place], place == start)
        f[n] = _score(sums, rho, factor)
    return f


@subkernel
def _sum_across(
    cells: Floats, boxes: Ints, shared: Ints, held: Ints, plane: Floats, line: Floats
) -> None:
    """Sum the first box's cross-section into `line`, for it and the next boxes that share it."""
    box, low, high = boxes[0], boxes[0, 0], boxes[0, 3]
    for n in range(1, len(boxes)):
        if shared[n] == NOTHING:
            break
        low, high = min(low, boxes[n, 0]), max(high, boxes[n, 3])
    if low < held[0] or high > held[3] or box[2] != held[2] or box[5] < held[5]:
        held[0], held[3], held[2], held[5] = low, high, box[2], box[2]  # start a new plane
    if box[5] != held[5] or box[1] != held[1] or box[4] < held[4]:
        held[1], held[4] = box[1], box[1]  # start a new line
    for i in range(held[0], held[3]):
        if cells.shape[2] > 1:
            for k in range(held[5], box[5]):
                for j in range(cells.shape[1]):
                    _add(plane[i, j], cells[i, j, k], k == box[2])
        for j in range(held[4], box[4]):
            _add(line[i], plane[i, j], j == box[1])
    held[4], held[5] = box[4], box[5]


@subkernel
def _add(total: Floats, part: Floats, is_first: bool) -> None:
    for c in range(len(total)):
        total[c] = part[c] + (0.0 if is_first else total[c])


@kernel
def _look_up(table: IntegralTable, boxes: Ints, rho: float, f: Floats) -> None:
    """Write f of each box from the exact table, and −∞ for one without mass."""
    flat, scratch = np.empty(len(table.faint)), np.empty(2 * len(table.faint))
    sums = flat.reshape(4, -1)
    factor = np.empty(sums.shape[1])
    for n in range(len(boxes)):
        sum_limbs(table, boxes[n], scratch, flat)
        if _is_too_faint(sums, table.faint.reshape(4, -1), rho, factor):
            repair_faint(table, boxes[n], flat)
        for k in range(sums.shape[1]):
            sums[SCORE, k] = sums[GAIN, k] - sums[LOSS, k]
        f[n] = _score(sums, rho, factor)


@summing_subkernel
def _is_too_faint(sums: Floats, faint: Floats, rho: float, factor: Floats) -> bool:
    """Return whether the table's rounding could show in a mass, the numerator or the norm."""
    _discount(sums, rho, factor)
    faint_mass = dot = norm = dot_doubt = norm_doubt = 0.0
    for k in range(len(factor)):
        faint_mass += sums[MASS, k] if sums[MASS, k] < faint[MASS, k] else 0.0
        dot += factor[k] * (sums[GAIN, k] + sums[LOSS, k])
        norm += times_squared(factor[k], sums[SQNORM, k])
        dot_doubt += factor[k] * (faint[GAIN, k] + faint[LOSS, k])
        norm_doubt += times_squared(factor[k], faint[SQNORM, k])
    return faint_mass > 0 or dot_doubt > dot or norm_doubt > norm


@summing_subkernel
def _score(sums: Floats, rho: float, factor: Floats) -> float:
    """Return Eq. 8 from a window's sums, or −∞ without mass. `factor` (K,) is overwritten."""
    _discount(sums, rho, factor)
    mass = dot = norm = 0.0
    for k in range(len(factor)):
        mass += sums[MASS, k]
        dot += factor[k] * sums[SCORE, k]
        norm += times_squared(factor[k], sums[SQNORM, k])
    if mass == 0:
        return -math.inf
    return dot / math.sqrt(norm) if norm > 0 else 0.0


@summing_subkernel
def _discount(sums: Floats, rho: float, factor: Floats) -> None:
    """Write each component's Q^(ρ−1), or 0. ρ = ½ has its own loop, so that both vectorize."""
    if rho == 0.5:
        for k in range(len(factor)):
            factor[k] = 1 / math.sqrt(sums[MASS, k] if sums[MASS, k] > 0 else math.inf)
    else:
        for k in range(len(factor)):
            factor[k] = power(sums[MASS, k], rho - 1)
