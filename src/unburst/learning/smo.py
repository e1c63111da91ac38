"""An SVM on a kernel matrix, by sequential minimal optimization (Fan, Chen and Lin's pairs).

Validation fits thousands of SVMs. Unlike libsvm, this solver reuses one copy of the matrix, uses
SIMD, and can start from an earlier solution. A dual weight has its example's sign, so the weights
sum to 0.
"""

import numpy as np

from ..fast.jit import kernel, subkernel
from ..fast.jit.simd import aligned_zeros, lane, larger, load, lowest_bit, not_below, spread, store
from ..fast.threads import stop_if_unwanted
from ..reference.types import Floats

_LANES = 32
_TOLERANCE = 1e-3  # libsvm's, in margins
_LEAST_CURVATURE = 1e-12
_STEPS, _MOST_ROUNDS = 10_000, 1000  # each round computes the float32 residuals anew


class Solver:
    """Solves SVMs on one kernel matrix. Threads may share it."""

    def __init__(self, among: Floats) -> None:
        count = len(among)
        self._among = aligned_zeros((count, count + -count % _LANES), np.float32)
        self._among[:, :count] = among

    def solve(self, limits: Floats, start: Floats) -> tuple[Floats, float]:
        """Return the dual weights and the bias. Each limit is ±C, or 0 to omit that example."""
        dual = _feasible(start, limits)
        for _ in range(_MOST_ROUNDS):
            stop_if_unwanted()
            done, bias = _optimize(self._among, limits, dual)
            if done:
                break
        return dual, bias


def _feasible(dual: Floats, limits: Floats) -> Floats:
    """Clip the weights to their limits, and scale down the larger side so that they sum to 0."""
    cut: Floats = dual.clip(limits.clip(max=0), limits.clip(0))
    positive, negative = cut[cut > 0].sum(), -cut[cut < 0].sum()
    if positive > negative:
        cut[cut > 0] *= negative / positive
    elif negative > positive:
        cut[cut < 0] *= positive / negative
    return cut


@kernel
def _optimize(among: Floats, limits: Floats, dual: Floats) -> tuple[bool, float]:
    """Move weight between pairs of examples, for up to _STEPS steps. Return (optimal, bias).

    A residual is an example's sign less its score without the bias. At the optimum, no example
    whose weight can rise has a higher residual than any whose weight can fall.
    """
    count, width = among.shape
    lows, highs, exact = np.minimum(limits, 0), np.maximum(limits, 0), np.sign(limits)
    for support in np.flatnonzero(dual):
        weight, row = dual[support], among[support]
        for n in range(count):
            exact[n] -= weight * row[n]
    residuals = np.zeros(width, np.float32)
    diagonal, merits = residuals.copy(), residuals.copy()
    bars = np.full((2, width), -np.inf, np.float32)  # 0 where a weight can rise, or fall
    for n in range(count):
        residuals[n], diagonal[n] = exact[n], among[n, n]
        _set_bars(bars, n, dual[n] < highs[n], dual[n] > lows[n])
    i = j = steps = 0
    step = top = bottom = 0.0
    while True:
        top, bottom = _move(among[i], among[j], np.float32(step), bars, residuals, merits)
        if not top - bottom > _TOLERANCE or steps == _STEPS:
            break
        i, steps = _first_reaching(merits, np.float32(top)), steps + 1
        best = _gains(among[i], diagonal, diagonal[i], np.float32(top), bars, residuals, merits)
        j = _first_reaching(merits, best)
        curvature = max(np.float64(diagonal[i]) + diagonal[j] - 2 * among[i, j], _LEAST_CURVATURE)
        rise, fall = highs[i] - dual[i], dual[j] - lows[j]
        step = min((top - residuals[j]) / curvature, rise, fall)
        dual[i] = highs[i] if step == rise else dual[i] + step
        dual[j] = lows[j] if step == fall else dual[j] - step
        for n in (i, j):
            _set_bars(bars, n, dual[n] < highs[n], dual[n] > lows[n])
    free = residuals[:count][(lows < dual) & (dual < highs)].astype(np.float64)
    return steps < _STEPS, free.mean() if len(free) else (top + bottom) / 2


@subkernel
def _set_bars(bars: Floats, n: int, can_rise: bool, can_fall: bool) -> None:
    bars[0, n], bars[1, n] = 0 if can_rise else -np.inf, 0 if can_fall else -np.inf


@subkernel
def _move(
    to: Floats, away: Floats, step: np.float32, bars: Floats, residuals: Floats, rising: Floats
) -> tuple[float, float]:
    """Update the residuals. Return the highest that can rise, and the lowest that can fall."""
    top = negated = spread(np.float32(-np.inf), _LANES)
    for n in range(0, len(residuals), _LANES):
        moved = load(to, (n,), _LANES) - load(away, (n,), _LANES)
        new = load(residuals, (n,), _LANES) - step * moved
        candidates = new + load(bars, (0, n), _LANES)
        store(residuals, (n,), new)
        store(rising, (n,), candidates)
        top, negated = larger(candidates, top), larger(load(bars, (1, n), _LANES) - new, negated)
    return _highest(top), -_highest(negated)


@subkernel
def _gains(
    row: Floats,
    diagonal: Floats,
    own: np.float32,
    top: np.float32,
    bars: Floats,
    residuals: Floats,
    out: Floats,
) -> float:
    """Write the gain of pairing each example with the row's example, and return the largest."""
    best = zero = spread(np.float32(0), _LANES)
    for n in range(0, len(row), _LANES):
        gap = larger(top - load(residuals, (n,), _LANES) + load(bars, (1, n), _LANES), zero)
        curvature = own + load(diagonal, (n,), _LANES) - 2 * load(row, (n,), _LANES)
        gains = gap * gap / larger(curvature, zero + _LEAST_CURVATURE)
        store(out, (n,), gains)
        best = larger(gains, best)
    return _highest(best)


@subkernel
def _highest(lanes: Floats) -> float:
    highest: float = lane(lanes, 0)
    for n in range(_LANES):
        highest = max(highest, lane(lanes, n))
    return highest


@subkernel
def _first_reaching(values: Floats, level: float | np.float32) -> int:
    for n in range(0, len(values), _LANES):
        bits = not_below(load(values, (n,), _LANES), spread(level, _LANES))
        if bits:
            return n + lowest_bit(bits)
    return 0
