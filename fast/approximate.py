"""The approximate score: integral sums that are built once and searched many times."""

import math

import numpy as np
from numpy.typing import ArrayLike

from ..reference import checks
from ..reference.types import Floats, Ints, Method, Windows
from .bounds import GAIN, LOSS, MASS, SQNORM, Extremes, bound_sets, build_extremes
from .integral import Table, as_boxes, build_table, pad_axes, repair_faint, sum_box
from .jit import kernel, summing_kernel
from .normalization import mass_factor, times_squared
from .searching import find_windows, rescaled
from .threads import parallel_for

_COMPONENTS_PER_TASK = 2**18


class IntegralSums:
    """Cell sums (*grid, K), copied into a form that scores any window in O(K).

    The methods are the module's functions of the same names, without the three arrays.
    """

    def __init__(self, mass: ArrayLike, score: ArrayLike, sqnorm: ArrayLike) -> None:
        mass, score, sqnorm = checks.cell_sums(mass, score, sqnorm)
        self.grid: tuple[int, ...] = mass.shape[:-1]
        columns = np.empty((*self.grid, 4, mass.shape[-1]))
        columns[..., MASS, :], columns[..., SQNORM, :] = mass, sqnorm
        np.maximum(score, 0, out=columns[..., GAIN, :])
        np.subtract(columns[..., GAIN, :], score, out=columns[..., LOSS, :])
        self._table = build_table(columns.reshape(*self.grid, -1))
        self._windows_per_task = _COMPONENTS_PER_TASK // mass.shape[-1]
        self._latest_extremes: tuple[float, Extremes] | None = None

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
        boxes = as_boxes(*checks.windows(start, stop, self.grid))
        return rescaled(self._scores(boxes, scoring.rho), boxes, scoring)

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
        starts, stops = pad_axes(ends[:2], 0), pad_axes(ends[2:], 1)
        f = self._bounds(np.concatenate([starts, stops]).reshape(1, 12), scoring.rho, repair=True)
        smallest_and_largest = np.hstack([starts[::-1], np.maximum(stops, starts[::-1] + 1)])
        return float(rescaled(f.repeat(2), smallest_and_largest, scoring).max())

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
        return find_windows(
            checks.query(self.grid, min_size, max_size, top, max_overlap),
            scoring,
            checks.method(method),
            lambda boxes: self._scores(boxes, scoring.rho),
            lambda sets: self._bounds(sets, scoring.rho, repair=False),
        )

    def _scores(self, boxes: Ints, rho: float) -> Floats:
        f = np.empty(len(boxes))
        parallel_for(
            lambda rows: _score_boxes(self._table, boxes[rows], rho, f[rows]),
            len(f),
            self._windows_per_task,
        )
        return f

    def _bounds(self, sets: Ints, rho: float, *, repair: bool) -> Floats:
        latest = self._latest_extremes
        if latest is None or latest[0] != rho:
            latest = self._latest_extremes = (rho, build_extremes(self._table, rho))
        f = np.empty(len(sets))
        parallel_for(
            lambda rows: bound_sets(self._table, latest[1], sets[rows], rho, repair, f[rows]),
            len(f),
            self._windows_per_task // 8,
        )
        return f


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
    sums = IntegralSums(mass, score, sqnorm)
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
    """The `top` best windows by approximate score. See `unburst.reference.search`."""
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
def _score_boxes(table: Table, boxes: Ints, rho: float, f: Floats) -> None:
    """Eq. 8 for each window, and −∞ for one without mass."""
    flat, scratch = np.empty(len(table.faint)), np.empty(len(table.faint))
    sums, faint = flat.reshape(4, -1), table.faint.reshape(4, -1)
    factor = np.empty(sums.shape[1])
    for n in range(len(boxes)):
        sum_box(table, boxes[n], scratch, flat)
        f[n], trusted = _score(sums, faint, rho, factor)
        if not trusted:
            repair_faint(table, boxes[n], flat)
            f[n], _ = _score(sums, faint, rho, factor)


@summing_kernel
def _score(sums: Floats, faint: Floats, rho: float, factor: Floats) -> tuple[float, bool]:
    """f, and whether the sums' rounding is within ERROR_PER_CELL of its numerator and norm."""
    if rho == 0.5:  # spelled out, so that the loop vectorizes
        for k in range(len(factor)):
            factor[k] = 1 / math.sqrt(sums[MASS, k] if sums[MASS, k] > 0 else math.inf)
    else:
        for k in range(len(factor)):
            factor[k] = mass_factor(sums[MASS, k], rho)
    mass = gain = loss = sqnorm = faint_mass = dot_doubt = sqnorm_doubt = 0.0
    for k in range(len(factor)):
        mass += sums[MASS, k]
        gain += factor[k] * sums[GAIN, k]
        loss += factor[k] * sums[LOSS, k]
        sqnorm += times_squared(factor[k], sums[SQNORM, k])
        faint_mass += sums[MASS, k] if sums[MASS, k] < faint[MASS, k] else 0.0
        dot_doubt += factor[k] * (faint[GAIN, k] + faint[LOSS, k])
        sqnorm_doubt += times_squared(factor[k], faint[SQNORM, k])
    if mass == 0:
        return -math.inf, True
    trusted = faint_mass == 0 and dot_doubt <= gain + loss and sqnorm_doubt <= sqnorm
    return (gain - loss) / math.sqrt(sqnorm) if sqnorm > 0 else 0.0, trusted
