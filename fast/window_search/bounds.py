"""Upper bounds on the approximate score of a set of windows. docs/theory/search.md has the proofs.

A window scores f = N / √L. Search uses two bounds that cost little: one from a single number for
each cell, and the coupled bound, from sums that are rounded to whole numbers. `upper_bound` also
uses the repaired bound, which is exact on one window.
"""

import math
from typing import NamedTuple

import numpy as np

from ...reference.types import Floats, Ints, Scoring
from ..jit import estimating_subkernel, kernel, subkernel, summing_kernel
from ..jit.powers import POWER_ERROR, rough_power
from ..jit.simd import aligned_zeros
from ..normalization import mass_factor, times_squared
from ..threads import parallel_map, pieces
from .sums import IntegralTable, build_table, empty_table, integrate, sum_box, sum_windows
from .window_sets import START_HIGH, START_LOW, STOP_HIGH, STOP_LOW, WindowRules, rescaled

# A cell's rows (3, K) are its mass q, sqnorm m and score s. The rounded table adds s⁺, (s⁺)²/q and
# (q − m)⁺.
MASS, SQNORM, SCORE, _GAIN, _JENSEN, _DEFICIT, _ROWS = range(7)
# The exact table has s⁺ and s⁻ in place of the score.
GAIN, LOSS = SCORE, SCORE + 1
# A component's measures are Σq, Σm and Σ|s|, then its largest |s|/q, m/q and m/q².
_RATE, _RATIO, _SQUARED_RATE = range(3, 6)
# A component's weights are those of its terms in N and in L, then its largest s/q.
_IN_DOT, _IN_NORM, _BEST_RATE = range(3)

_STEPS = 2.0**30  # a row's total in whole numbers; rounding up may add as many again
_ROUNDOFF = 2.0**-24  # of float32
_SLIGHT = np.float32(2.0**-30)  # keeps a divisor above 0
_ONE = np.float32(1)
_LIFT = 2.0**100  # keeps the reciprocal of any mass finite
_UNDERFLOW = 1e-200  # more than underflow takes from any quotient here
_MARGIN = 1e-12  # the repaired bound raises gains and lowers losses by this share
_SETS_PER_TASK = 2048


class SearchBounds(NamedTuple):
    """The tables for one ρ. With N and L from `sums`, f ≤ unit · N / √L if N is positive."""

    sums: Ints  # int32 integral sums of _ROWS · K columns
    weights: Floats  # (3, K) float32
    unit: float
    largest_norm: float  # no window's L is larger
    squares: Ints  # integral sums of Σ_k (s⁺)²/m, rounded up. They are 0 only without mass.
    square_unit: float
    rho: float

    def of_sets(self, sets: Ints) -> Floats:
        """Return a bound on f for each set, or −∞ for one without mass."""
        parts = [sets[rows] for rows in pieces(len(sets), _SETS_PER_TASK)]
        return np.concatenate(list(parallel_map(lambda part: _bound_sets(self, part), parts)))

    def of_windows(self, boxes: Ints) -> Floats:
        """Return a bound on f for each window. It is close to f where f is positive."""
        return _bound_windows(self, boxes)


def bound_on_scores(f: Floats, sets: Ints, limits: WindowRules, scoring: Scoring) -> Floats:
    """Turn bounds on f into bounds on the final score, which peaks at the least or largest size."""
    shortest = np.maximum(sets[:, STOP_LOW] - sets[:, START_HIGH], limits.min_size)
    longest = np.minimum(sets[:, STOP_HIGH] - sets[:, START_LOW], limits.max_size)
    low, high = (
        rescaled(f, np.hstack([0 * lengths, lengths]), scoring.bias, scoring.size_power)
        for lengths in (shortest, longest)
    )
    return np.maximum(low, high)


def search_bounds(cells: Floats, rho: float) -> SearchBounds:
    """Round cells (n₀, n₁, n₂, 3, K) so that no window's N falls and no window's L rises."""
    shape, components = cells.shape[:3], cells.shape[4]
    cells = cells.reshape(-1, 3, components)
    measures, squares = _measure(cells)
    measures[_RATE:] += _UNDERFLOW
    margin = (4 * components + 256) * _ROUNDOFF + 2 * POWER_ERROR * (rho != 0.5)
    # These are the values of one integer step. If sqnorm had a higher floor, an empty component
    # would outweigh all others at ρ < ½.
    mass, sqnorm, score = (measures[:_RATE] / _STEPS).clip([[1e-150], [1e-300], [1e-150]])
    with np.errstate(over="ignore", invalid="ignore"):
        factor = mass ** (rho - 1)
        score = score * (1 + margin) + len(cells) * measures[_RATE] * mass / _STEPS
        score = np.maximum(score, 2.0**-40 * np.max(score * factor) / factor)
        in_dot, in_norm = score * factor, (np.sqrt(sqnorm) * factor) ** 2
        rates = measures[_RATE] * (1 + 2 * margin) * (mass / score) + 1
        weights = np.array([in_dot / in_dot.max(), in_norm / in_norm.max(), rates], np.float32)
        weights[_IN_NORM] *= (weights[_IN_NORM] > 2.0**-60) / (1 + margin)
        unit = in_dot.max() / np.sqrt(in_norm.max())
        if rho < 0.5:
            largest = measures[_RATIO] ** (2 * rho) * measures[_SQUARED_RATE] ** (1 - 2 * rho)
        else:
            largest = measures[_RATIO] * measures[MASS] ** (2 * rho - 1)
        largest_norm = np.nan_to_num(largest.sum() * (1 + margin) / in_norm.max(), nan=math.inf)
    sums = aligned_zeros((1 + shape[0], *shape[1:], _ROWS * components), np.int32)
    if 0 < unit < math.inf and np.isfinite(weights).all() and len(cells) < _STEPS / 2:
        steps = 1 / np.array([mass, sqnorm, score, weights[_BEST_RATE]])
        lifts = (1 - rho) * measures[_RATE] * (mass / score)
        _round(cells, steps, lifts, margin, sums[1:].reshape(len(cells), _ROWS, components))
        integrate(sums, 1)
    else:  # the cells do not fit, so every coupled bound is infinite
        weights, unit, largest_norm = np.zeros_like(weights), math.inf, math.inf
    table, square_unit = _square_table(squares.reshape(shape))
    return SearchBounds(sums, weights, float(unit), float(largest_norm), table, square_unit, rho)


def _square_table(squares: Floats) -> tuple[Ints, float]:
    unit = float(squares.max()) * 2.0**-60 * squares.size
    table = empty_table(squares.shape, 1, np.int64)
    table[1:, ..., 0] = (squares > 0) + (np.ceil(squares / unit) if 0 < unit < math.inf else 0)
    return table.cumsum(axis=0).cumsum(axis=1).cumsum(axis=2), unit


@summing_kernel
def _measure(cells: Floats) -> tuple[Floats, Floats]:
    """Return the components' measures (6, K), and each cell's Σ_k (s⁺)²/m."""
    out, squares = np.zeros((6, cells.shape[2])), np.empty(len(cells))
    for n in range(len(cells)):
        mass = total = 0.0
        for k in range(cells.shape[2]):
            q, m, s = cells[n, MASS, k], cells[n, SQNORM, k], cells[n, SCORE, k]
            rate, ratio, squared_rate, square = _quotients(q, m, s)
            mass += q
            total += square
            out[MASS, k] += q
            out[SQNORM, k] += m
            out[SCORE, k] += abs(s)
            out[_RATE, k] = max(out[_RATE, k], rate)
            out[_RATIO, k] = max(out[_RATIO, k], ratio)
            out[_SQUARED_RATE, k] = max(out[_SQUARED_RATE, k], squared_rate)
        squares[n] = total + _UNDERFLOW if mass > 0 else 0.0
    return out, squares


@subkernel
def _quotients(q: float, m: float, s: float) -> tuple[float, float, float, float]:
    """Return |s|/q, m/q, m/q² and (s⁺)²/m, where 0/0 is 0."""
    per_mass = np.float64(1) / (abs(q) * _LIFT)
    ratio = m * per_mass * _LIFT
    return (
        abs(s) * per_mass * _LIFT if s != 0 else 0.0,
        ratio if m != 0 else 0.0,
        ratio * per_mass * _LIFT if m != 0 else 0.0,
        s / m * s if s > 0 else 0.0,
    )


@kernel
def _round(cells: Floats, steps: Floats, lifts: Floats, margin: float, out: Ints) -> None:
    """Mass is rounded up and sqnorm down. The score is raised to make up for the added mass."""
    for n in range(len(cells)):
        for k in range(cells.shape[2]):
            held = cells[n, MASS, k] > 0
            q, s = cells[n, MASS, k] * steps[MASS, k], cells[n, SCORE, k] * steps[SCORE, k]
            whole_q = np.floor(q) + 1 if held else 0.0
            whole_m = np.floor(cells[n, SQNORM, k] * steps[SQNORM, k]) if held else 0.0
            lifted = s + margin * abs(s) + lifts[k] * (whole_q - q)
            whole_s = np.floor(lifted) + 1 if held else 0.0
            gain = max(whole_s, 0.0)
            out[n, MASS, k] = np.int32(whole_q)
            out[n, SQNORM, k] = np.int32(whole_m)
            out[n, SCORE, k] = np.int32(whole_s)
            out[n, _GAIN, k] = np.int32(gain)
            out[n, _JENSEN, k] = np.int32(np.ceil(gain * gain * steps[3, k] / max(whole_q, 1.0)))
            out[n, _DEFICIT, k] = np.int32(max(whole_q - whole_m, 0.0))


@kernel
def _bound_sets(bounds: SearchBounds, sets: Ints) -> Floats:
    f, square = np.empty(len(sets)), np.empty(1, np.int64)
    common, union = np.empty(6, np.int64), np.empty(6, np.int64)
    flat = np.empty((2, bounds.sums.shape[3]), np.int32)
    sums, terms = flat.reshape(2, _ROWS, -1), np.empty_like(bounds.weights)
    for n in range(len(sets)):
        meets = True
        for a in range(3):
            union[a], union[3 + a] = sets[n, START_LOW, a], sets[n, STOP_HIGH, a]
            common[a], common[3 + a] = sets[n, START_HIGH, a], sets[n, STOP_LOW, a]
            meets &= common[a] < common[3 + a]
        f[n] = _cauchy_bound(bounds, union, square)
        if meets:
            sum_box(bounds.sums, common, flat[0])
            sum_box(bounds.sums, union, flat[1])
            dot, norm = _set_terms(sums[0], sums[1], bounds.weights, bounds.rho, terms)
            f[n] = min(f[n], _quotient_bound(bounds, dot, norm))
    return f


@kernel
def _bound_windows(bounds: SearchBounds, boxes: Ints) -> Floats:
    f, square = np.empty(len(boxes)), np.empty(1, np.int64)
    flat = np.empty(3 * bounds.weights.shape[1], np.int32)
    sums = flat.reshape(3, -1)
    for n in range(len(boxes)):
        sum_box(bounds.sums, boxes[n], flat)
        dot, norm = _window_terms(sums, bounds.weights, bounds.rho)
        f[n] = _quotient_bound(bounds, dot, norm)
        if f[n] == math.inf:
            f[n] = _cauchy_bound(bounds, boxes[n], square)
    return f


@subkernel
def _cauchy_bound(bounds: SearchBounds, union: Ints, square: Ints) -> float:
    """Return the bound that needs one number for each cell. `square` (1,) is overwritten."""
    sum_box(bounds.squares, union, square)
    return math.sqrt(square[0] * bounds.square_unit) * (1 + 1e-6) if square[0] > 0 else -math.inf


@subkernel
def _quotient_bound(bounds: SearchBounds, dot: float, norm: float) -> float:
    """Return the bound on f, from an upper bound on N and a lower bound on L."""
    if dot < 0:
        return bounds.unit * dot / math.sqrt(bounds.largest_norm)
    return bounds.unit * dot / math.sqrt(norm) if norm > 0 else math.inf


@estimating_subkernel
def _window_terms(sums: Ints, weights: Floats, rho: float) -> tuple[float, float]:
    """Return N and L of one window. ρ = ½ has its own loop, so that both loops vectorize."""
    dot = norm = np.float32(0)
    if rho == 0.5:
        for k in range(sums.shape[1]):
            factor = _ONE / np.sqrt(np.float32(sums[MASS, k]) + _SLIGHT)
            dot += weights[_IN_DOT, k] * np.float32(sums[SCORE, k]) * factor
            norm += weights[_IN_NORM, k] * np.float32(sums[SQNORM, k]) * factor * factor
    else:
        for k in range(sums.shape[1]):
            factor = rough_power(np.float32(sums[MASS, k]) + _SLIGHT, np.float32(rho - 1))
            dot += weights[_IN_DOT, k] * np.float32(sums[SCORE, k]) * factor
            norm += weights[_IN_NORM, k] * np.float32(sums[SQNORM, k]) * factor * factor
    return np.float64(dot), np.float64(norm)


@estimating_subkernel
def _set_terms(
    common: Ints, union: Ints, weights: Floats, rho: float, terms: Floats
) -> tuple[float, float]:
    """Return the coupled bound's largest N and least L, from a set's intersection and union."""
    for k in range(common.shape[1]):
        q, m, s, most = common[MASS, k], common[SQNORM, k], common[SCORE, k], union[MASS, k]
        gain = np.int32(union[_GAIN, k] - common[_GAIN, k])
        jensen = np.float32(np.int32(union[_JENSEN, k] - common[_JENSEN, k]))
        light = np.int32(q + (union[_DEFICIT, k] - common[_DEFICIT, k]))
        terms[_IN_DOT, k] = _largest_term(s, q, most, gain, jensen * weights[_BEST_RATE, k])
        terms[_IN_NORM, k] = _least_ratio(m, light, most)
    if rho != 0.5:
        _adjust_for_rho(common, union, weights, rho, terms)
    dot = norm = np.float32(0)
    for k in range(common.shape[1]):
        dot += weights[_IN_DOT, k] * terms[_IN_DOT, k]
        norm += weights[_IN_NORM, k] * terms[_IN_NORM, k]
    return np.float64(dot), np.float64(norm)


@estimating_subkernel
def _largest_term(
    score: np.int32, least: np.int32, most: np.int32, gain: np.int32, jensen: np.float32
) -> np.float32:
    """Return the largest S / √Q, if adding a score x adds a mass of at least x² / jensen."""
    s, q, x, total = np.float32(score), np.float32(least), np.float32(gain), np.int32(score + gain)
    peaks = s * x > jensen * q
    share = (q if peaks else x) / (s if peaks else jensen + _SLIGHT)
    top = s + jensen * share if peaks else np.float32(total)
    mass = q + jensen * share * share if total > 0 else np.float32(most)
    return np.float32(top / np.sqrt(mass + _SLIGHT))


@estimating_subkernel
def _least_ratio(sqnorm: np.int32, light: np.int32, most: np.int32) -> np.float32:
    """Return the least M / Q, if each unit of mass beyond `light` adds a unit of sqnorm."""
    added = np.float32(np.int32(most - light) if sqnorm > light else np.int32(0))
    return np.float32((np.float32(sqnorm) + added) / (np.float32(light) + added + _SLIGHT))


@estimating_subkernel
def _adjust_for_rho(common: Ints, union: Ints, weights: Floats, rho: float, terms: Floats) -> None:
    """Multiply the terms by the worst Q^(ρ−½), or take the repaired bound's if they are tighter."""
    extra = np.float32(rho - 0.5)
    for k in range(common.shape[1]):
        least, most = max(np.float32(common[MASS, k]), _ONE), max(np.float32(union[MASS, k]), _ONE)
        low, high = rough_power(least, extra), rough_power(most, extra)
        steepest, mildest = low / np.sqrt(least), high / np.sqrt(most)
        total = np.float32(np.int32(common[SCORE, k] + (union[_GAIN, k] - common[_GAIN, k])))
        coupled = max(terms[_IN_DOT, k] * low, terms[_IN_DOT, k] * high)
        repaired = max(total * steepest, total * mildest)
        terms[_IN_DOT, k] = min(coupled, repaired, weights[_BEST_RATE, k] * mildest * most)
        coupled = terms[_IN_NORM, k] * min(low * low, high * high)
        terms[_IN_NORM, k] = max(coupled, np.float32(common[SQNORM, k]) * mildest * mildest)


class RepairedBound:
    """The repaired bound for one ρ, from the exact table.

    For a component without mass in a set's intersection, the reference takes a maximum and a
    minimum over the union. Integral sums cannot give those, so two Jensen sums replace them.
    """

    def __init__(self, table: IntegralTable, shape: tuple[int, ...], rho: float) -> None:
        self._table, self.rho = table, rho
        cells = table.cells.reshape(len(table.cells), 4, -1)
        self._best_rate, columns = _jensen_columns(cells, rho)
        self._jensen = build_table(columns.reshape(*shape, -1))

    def of_set(self, ends: Ints) -> float:
        """Return a bound on f for one set (4, 3), or −∞ if it has no mass."""
        boxes = ends[[START_LOW, STOP_HIGH, START_HIGH, STOP_LOW]].reshape(2, 6)
        union, common = sum_windows(self._table, boxes).reshape(2, 4, -1)
        jensen = sum_windows(self._jensen, boxes[:1]).reshape(2, -1)
        return _repaired_bound(union, common, jensen, self._best_rate, self.rho)


@kernel
def _jensen_columns(cells: Floats, rho: float) -> tuple[Floats, Floats]:
    """Return the largest r = s⁺/q of each component, and two columns for Jensen's inequality.

    They hold each cell's q (r / largest)^(1/ρ) and q^(2ρ−2) m.
    """
    components = cells.shape[2]
    best_rate, faintest = np.zeros(components), np.full(components, np.inf)
    for cell in cells:
        for k in range(components):
            if cell[MASS, k] > 0:
                best_rate[k] = max(best_rate[k], cell[GAIN, k] / cell[MASS, k])
                faintest[k] = min(faintest[k], cell[MASS, k])
    columns = np.zeros((len(cells), 2, components))
    for n, cell in enumerate(cells):
        for k in range(components):
            if cell[GAIN, k] > 0 and best_rate[k] > 0:
                rate = cell[GAIN, k] / cell[MASS, k] / best_rate[k]
                power = rate * rate if rho == 0.5 else math.pow(rate, 1 / rho)
                # Underflow may only round up.
                columns[n, 0, k] = max(cell[MASS, k] * max(power, 1e-307), 1e-307)
            factor = mass_factor(cell[MASS, k] if cell[MASS, k] > 0 else faintest[k], rho)
            columns[n, 1, k] = min(times_squared(factor, cell[SQNORM, k]), 1e295)
    return best_rate, columns


@kernel
def _repaired_bound(
    union: Floats, common: Floats, jensen: Floats, best_rate: Floats, rho: float
) -> float:
    mass = dot = least_norm = most_norm = 0.0
    for k in range(len(best_rate)):
        mass += union[MASS, k]
        if common[MASS, k] > 0:
            high, low = mass_factor(common[MASS, k], rho), mass_factor(union[MASS, k], rho)
            total = union[GAIN, k] * (1 + _MARGIN) - common[LOSS, k] * (1 - _MARGIN)
            dot += total * (high if total >= 0 else low)
            least_norm += times_squared(low, common[SQNORM, k])
            most_norm += times_squared(high, union[SQNORM, k])
        elif union[MASS, k] > 0:
            root = math.sqrt(jensen[0, k]) if rho == 0.5 else math.pow(jensen[0, k], rho)
            dot += best_rate[k] * root * (1 + _MARGIN)
            most_norm += jensen[1, k]
    if dot == 0:
        return 0.0 if mass > 0 else -math.inf
    norm = least_norm if dot > 0 else most_norm
    return dot / math.sqrt(norm) if norm > 0 and math.isfinite(dot) else math.inf
