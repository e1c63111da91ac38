"""The approximate score: integral sums that are built once and searched many times."""

import functools
import math

import numpy as np
from numpy.typing import ArrayLike

from ...reference import checks
from ...reference.types import Floats, Ints, Method, Windows
from ..jit import kernel
from ..jit.subkernels import summing_subkernel
from ..normalization import times_squared
from ..threads import parallel_for
from .axes import in_running_order, onto
from .checked_cells import checked_cells
from .corner_sums import boxes_in
from .greedy_search import find_windows, rescale_all
from .integral_sums import IntegralTable, build_table, repair_faint, sum_limbs
from .label_scores import MASS, SQNORM, discount, discounted_sum
from .method_choice import Searcher
from .pruning_bounds import search_bound
from .repaired_bound import GAIN, LOSS, Extremes, bound_set, build_extremes
from .running_sums import additions, score_in_order

_COMPONENTS_PER_TASK = 2**19
# What the exact table costs, counted in cells added to a running sum.
_ADDITIONS_PER_LOOKUP, _ADDITIONS_PER_TABLE_CELL = 4, 32


class IntegralSums:
    """Cell sums (*grid, K), copied into a form that scores any window in O(K).

    The methods are the module's functions of the same names, without the three arrays. Each builds
    the tables that it needs when it first needs them.
    """

    _single_use = False

    def __init__(self, mass: ArrayLike, score: ArrayLike, sqnorm: ArrayLike) -> None:
        self.grid, self._cells = checked_cells(mass, score, sqnorm, copy=not self._single_use)
        self._latest_extremes: tuple[float, Extremes] | None = None
        self._searcher = Searcher(self._cells)

    def window_scores(
        self,
        start: ArrayLike,
        stop: ArrayLike,
        *,
        rho: float = 0.5,
        bias: float = 0.0,
        size_power: float = 0.0,
    ) -> Floats:
        scoring = checks.scoring(rho, bias, size_power)
        ends, (sums, axes) = checks.windows(start, stop, self.grid), self._cells[:2]
        (boxes, order), rho = in_running_order(axes, *ends), scoring.rho
        f, size = np.empty(len(boxes)), _COMPONENTS_PER_TASK // sums[0].shape[1]
        table_cost = _ADDITIONS_PER_TABLE_CELL * len(sums[0]) * self._single_use
        if additions(axes, boxes) <= _ADDITIONS_PER_LOOKUP * len(f) + table_cost:
            size *= 16 if axes.shape[1] > 1 else 1  # a task begins by summing across
            parallel_for(
                lambda rows: score_in_order(sums, axes, boxes[rows], rho, f[rows]), len(f), size
            )
        else:
            table = self._table
            boxes = boxes_in(table.limbs, np.hstack(ends)[order])
            parallel_for(lambda rows: _score_boxes(table, boxes[rows], rho, f[rows]), len(f), size)
        scores = np.empty(len(f))
        scores[order] = rescale_all(f, boxes, scoring.bias, scoring.size_power)
        return scores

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
        scoring = checks.scoring(rho, bias, size_power)
        ends = np.array(checks.window_set((start_low, start_high, stop_low, stop_high), self.grid))
        union, common = ends[[0, 3]].ravel(), ends[[1, 2]].ravel()
        f = bound_set(self._table, self._extremes(scoring.rho), union, common, scoring.rho)
        starts, stops = onto(self._cells.axes, ends[:2], 0), onto(self._cells.axes, ends[2:], 1)
        quantized = self._searcher.quantized(scoring.rho)
        f = min(f, search_bound(self._cells, quantized, np.append(starts, stops)))
        smallest_and_largest = np.hstack([starts[::-1], np.maximum(stops, starts[::-1] + 1)])
        return float(rescale_all(np.full(2, f), smallest_and_largest, *scoring[1:]).max())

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
        checks.method(method)
        choose = functools.partial(
            self._searcher.choose, rho=scoring.rho, top=query.top, method=method
        )
        return find_windows(self._cells.axes, query, scoring, choose)

    @functools.cached_property
    def _table(self) -> IntegralTable:
        mass, score, sqnorm = self._cells.sums
        columns = np.empty((len(mass), 4, mass.shape[1]))
        columns[:, MASS], columns[:, SQNORM] = mass, sqnorm
        np.maximum(score, 0, out=columns[:, GAIN])
        np.subtract(columns[:, GAIN], score, out=columns[:, LOSS])
        return build_table(columns.reshape(*self.grid, -1))

    def _extremes(self, rho: float) -> Extremes:
        latest = self._latest_extremes
        if latest is None or latest[0] != rho:
            latest = self._latest_extremes = (rho, build_extremes(self._table, self.grid, rho))
        return latest[1]


class _ForOneCall(IntegralSums):
    """It needs no copy, and a table has to pay for itself at once."""

    _single_use = True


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
    """The approximate score of each window [start, stop), both (W, D): (W,) float64."""
    sums = _ForOneCall(mass, score, sqnorm)
    return sums.window_scores(start, stop, rho=rho, bias=bias, size_power=size_power)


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
    """No window with its ends in these inclusive ranges scores more. It may be infinite."""
    return _ForOneCall(mass, score, sqnorm).upper_bound(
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
    """The `top` best windows by approximate score. See `unburst.reference.search`."""
    return _ForOneCall(mass, score, sqnorm).search(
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
def _score_boxes(table: IntegralTable, boxes: Ints, rho: float, f: Floats) -> None:
    """Eq. 8 for each window, and −∞ for one without mass."""
    flat, scratch = np.empty(len(table.faint)), np.empty(2 * len(table.faint))
    sums, faint = flat.reshape(4, -1), table.faint.reshape(4, -1)
    factor = np.empty(sums.shape[1])
    for n in range(len(boxes)):
        sum_limbs(table, boxes[n], scratch, flat)
        f[n], trusted = _score(sums, faint, rho, factor)
        if not trusted:
            repair_faint(table, boxes[n], flat)
            f[n], _ = _score(sums, faint, rho, factor)


@summing_subkernel
def _score(sums: Floats, faint: Floats, rho: float, factor: Floats) -> tuple[float, bool]:
    """f, and whether the sums' rounding is within ERROR_PER_CELL of its numerator and norm."""
    sqnorm = discount(sums, rho, factor)
    gain, loss = discounted_sum(factor, sums[GAIN]), discounted_sum(factor, sums[LOSS])
    mass = faint_mass = dot_doubt = sqnorm_doubt = 0.0
    for k in range(len(factor)):
        mass += sums[MASS, k]
        faint_mass += sums[MASS, k] if sums[MASS, k] < faint[MASS, k] else 0.0
        dot_doubt += factor[k] * (faint[GAIN, k] + faint[LOSS, k])
        sqnorm_doubt += times_squared(factor[k], faint[SQNORM, k])
    if mass == 0:
        return -math.inf, True
    trusted = faint_mass == 0 and dot_doubt <= gain + loss and sqnorm_doubt <= sqnorm
    return (gain - loss) / math.sqrt(sqnorm) if sqnorm > 0 else 0.0, trusted
