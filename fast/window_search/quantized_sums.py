"""Integral sums in whole numbers, and the bounds that search takes from them.

Each cell is rounded so that no window's N falls and no window's L rises. The sums are then exact in
int32, and a bound on them holds for the cells. docs/theory/search.md has the proofs.
"""

import math
from typing import NamedTuple

import numpy as np

from ...reference.types import Floats, Ints
from ..jit import kernel
from ..jit.simd import aligned_zeros
from ..jit.subkernels import estimating_subkernel, inlined_subkernel, subkernel
from .checked_cells import RATE, RATIO, SQUARED_RATE, TOTAL_MASS, Cells
from .corner_sums import integrate
from .float32_estimates import ROUNDOFF, padded
from .powers import POWER_ERROR, rough_power

# s, m and q, then s⁺, (s⁺)²/q and (q − m)⁺. A window needs the first three, a union the last four.
SCORE, SQNORM, MASS, GAIN, JENSEN, DEFICIT, COLUMNS = range(7)
# For each component: the weights of its terms in N and L, and the largest s/q.
_IN_DOT, _IN_NORM, _BEST_RATE = range(3)

_STEPS = 2.0**30  # in a column's total; rounding up may add as many
_SLIGHT = np.float32(2.0**-30)  # stands in for 0 below a fraction bar
_UNIT = np.float32(1)


class Quantized(NamedTuple):
    """For one ρ. With N and L from the table, f ≤ unit · N / √L if N is positive."""

    table: Ints  # (1 + cells, COLUMNS, K): zeros, then sums up to and including each cell
    weights: Floats  # (3, K) float32
    unit: float
    largest_norm: float  # no window's L is larger
    rho: float


def quantize(cells: Cells, rho: float) -> Quantized:
    (count, components), measures = cells.sums[0].shape, cells.measures
    margin = (4 * components + 256) * ROUNDOFF + 2 * POWER_ERROR * (rho != 0.5)
    width = padded(components)
    # With a larger least sqnorm, an empty component would outweigh all others at ρ < ½.
    mass, score, sqnorm = (measures[:RATE] / _STEPS).clip([[1e-150], [1e-150], [1e-300]])
    with np.errstate(over="ignore", invalid="ignore"):
        factor = mass ** (rho - 1)
        score = score * (1 + margin) + count * measures[RATE] * mass / _STEPS
        score = np.maximum(score, 2.0**-40 * np.max(score * factor) / factor)
        in_dot, in_norm = score * factor, (np.sqrt(sqnorm) * factor) ** 2
        rates = measures[RATE] * (1 + 2 * margin) * (mass / score) + 1
        if rho < 0.5:
            largest = measures[RATIO] ** (2 * rho) * measures[SQUARED_RATE] ** (1 - 2 * rho)
        else:
            largest = measures[RATIO] * measures[TOTAL_MASS] ** (2 * rho - 1)
        weights = np.zeros((3, width), np.float32)
        weights[:, :components] = in_dot / in_dot.max(), in_norm / in_norm.max(), rates
        weights[_IN_NORM] *= (weights[_IN_NORM] > 2.0**-60) / (1 + margin)
        unit = in_dot.max() / np.sqrt(in_norm.max())
        largest_norm = np.nan_to_num(largest.sum() * (1 + margin) / in_norm.max(), nan=math.inf)
    table = aligned_zeros((1 + count, COLUMNS, width), np.int32)
    if 0 < unit < math.inf and np.isfinite(weights).all() and count < _STEPS / 2:
        lifts = (1 - rho) * measures[RATE] * (mass / score)
        units = np.array(
            [1 / score, 1 / sqnorm, 1 / mass, lifts, 1 / weights[_BEST_RATE, :components]]
        )
        _fill(cells, units, margin, table)
        integrate(table[1:].reshape(*cells.axes.shape, -1), 0)
        return Quantized(table, weights, float(unit), float(largest_norm), rho)
    # Nothing is known, and every bound is infinite.
    return Quantized(table, np.zeros_like(weights), math.inf, math.inf, rho)


@kernel
def _fill(cells: Cells, units: Floats, margin: float, table: Ints) -> None:
    (mass, score, sqnorm), (_, height, width) = cells.sums, cells.axes.shape
    step0, step1, step2 = cells.axes.strides
    for row in range(len(mass)):
        i, j, place = row // (height * width), row // width % height, row % width
        cell = i * step0 + j * step1 + place * step2
        for k in range(mass.shape[1]):
            held = mass[cell, k] > 0
            q, s = mass[cell, k] * units[MASS, k], score[cell, k] * units[SCORE, k]
            whole_q = np.floor(q) + 1 if held else 0.0
            lifted = s + margin * abs(s) + units[3, k] * (whole_q - q)
            whole_s = np.floor(lifted) + 1 if held else 0.0
            whole_m = np.floor(sqnorm[cell, k] * units[SQNORM, k]) if held else 0.0
            gain = max(whole_s, 0.0)
            jensen = np.ceil(gain * gain * units[4, k] / max(whole_q, 1.0))
            table[1 + row, SCORE, k] = np.int32(whole_s)
            table[1 + row, SQNORM, k] = np.int32(whole_m)
            table[1 + row, MASS, k] = np.int32(whole_q)
            table[1 + row, GAIN, k] = np.int32(gain)
            table[1 + row, JENSEN, k] = np.int32(jensen)
            table[1 + row, DEFICIT, k] = np.int32(max(whole_q - whole_m, 0.0))


@subkernel
def sum_across(
    table: Ints,
    shape: tuple[int, int, int],
    section: tuple[int, int, int, int],
    places: Ints,
    columns: tuple[int, int],
    line: Ints,
) -> None:
    """Write line[p]: the sums over a cross-section (start, start, stop, stop), up to place p."""
    (start0, start1, stop0, stop1), (_, height, width) = section, shape
    for place in places:
        a = ((stop0 - 1) * height + stop1 - 1) * width + place if place > 0 else 0
        b = a - (stop1 - start1) * width if place > 0 and start1 > 0 else 0
        c = a - (stop0 - start0) * height * width if place > 0 and start0 > 0 else 0
        d = b + c - a if b > 0 and c > 0 else 0
        for column in range(*columns):
            for k in range(table.shape[2]):
                near = table[a, column, k] - table[b, column, k]
                line[place, column, k] = near - (table[c, column, k] - table[d, column, k])


@estimating_subkernel
def window_terms(line: Ints, ends: Ints, weights: Floats, rho: float, terms: Floats) -> None:
    """N and L of the intersection of each set (n, 4) on the last axis."""
    for n in range(len(ends)):
        start, stop = ends[n, 1], ends[n, 2]
        dot = norm = np.float32(0)
        if rho == 0.5:
            for k in range(line.shape[2]):
                q, s, m = _weighted(line, start, stop, k, weights)
                factor = np.float32(1) / np.sqrt(q)
                dot, norm = dot + s * factor, norm + m * factor * factor
        else:
            for k in range(line.shape[2]):
                q, s, m = _weighted(line, start, stop, k, weights)
                factor = rough_power(q, np.float32(rho - 1))
                dot, norm = dot + s * factor, norm + m * factor * factor
        terms[n, 0], terms[n, 1] = dot, norm


@inlined_subkernel
def _weighted(
    line: Ints, start: int, stop: int, k: int, weights: Floats
) -> tuple[np.float32, np.float32, np.float32]:
    s = np.float32(np.int32(line[stop, SCORE, k] - line[start, SCORE, k]))
    m = np.float32(np.int32(line[stop, SQNORM, k] - line[start, SQNORM, k]))
    q = np.float32(np.int32(line[stop, MASS, k] - line[start, MASS, k]))
    return q + _SLIGHT, weights[_IN_DOT, k] * s, weights[_IN_NORM, k] * m


@estimating_subkernel
def set_terms(
    common: Ints, union: Ints, ends: Ints, weights: Floats, rho: float, parts: Floats, terms: Floats
) -> None:
    """The most N and the least L of each set (n, 4) on the last axis, which has an intersection.

    `common` and `union` are the lines of the intersection and of the union. `parts` is scratch.
    """
    extra = np.float32(rho - 0.5)
    for n in range(len(ends)):
        a, b, c, d = ends[n, 0], ends[n, 1], ends[n, 2], ends[n, 3]
        for k in range(common.shape[2]):
            s = np.int32(common[c, SCORE, k] - common[b, SCORE, k])
            m = np.int32(common[c, SQNORM, k] - common[b, SQNORM, k])
            q = np.int32(common[c, MASS, k] - common[b, MASS, k])
            most = np.int32(union[d, MASS, k] - union[a, MASS, k])
            gain = _ring(
                union[d, GAIN, k], union[a, GAIN, k], common[c, GAIN, k], common[b, GAIN, k]
            )
            jensen = _ring(
                union[d, JENSEN, k], union[a, JENSEN, k], common[c, JENSEN, k], common[b, JENSEN, k]
            )
            deficit = _ring(
                union[d, DEFICIT, k],
                union[a, DEFICIT, k],
                common[c, DEFICIT, k],
                common[b, DEFICIT, k],
            )
            parts[0, k] = _most_term(s, q, most, gain, np.float32(jensen) * weights[_BEST_RATE, k])
            parts[1, k] = _least_ratio(m, np.int32(q + deficit), most)
        for k in range(common.shape[2] if rho != 0.5 else 0):
            least = max(np.float32(np.int32(common[c, MASS, k] - common[b, MASS, k])), _UNIT)
            heaviest = max(np.float32(np.int32(union[d, MASS, k] - union[a, MASS, k])), _UNIT)
            low, high = rough_power(least, extra), rough_power(heaviest, extra)
            gain = _ring(
                union[d, GAIN, k], union[a, GAIN, k], common[c, GAIN, k], common[b, GAIN, k]
            )
            total = np.float32(np.int32(common[c, SCORE, k] - common[b, SCORE, k] + gain))
            mildest = high / np.sqrt(heaviest)
            term = min(
                max(parts[0, k] * low, parts[0, k] * high),
                weights[_BEST_RATE, k] * mildest * heaviest,
            )
            parts[0, k] = min(term, max(total * low / np.sqrt(least), total * mildest))
            held = np.float32(np.int32(common[c, SQNORM, k] - common[b, SQNORM, k]))
            parts[1, k] = max(parts[1, k] * min(low * low, high * high), held * mildest * mildest)
        dot = norm = np.float32(0)
        for k in range(common.shape[2]):
            dot += weights[_IN_DOT, k] * parts[0, k]
            norm += weights[_IN_NORM, k] * parts[1, k]
        terms[n, 0], terms[n, 1] = dot, norm


@subkernel
def _ring(outer_stop: int, outer_start: int, inner_stop: int, inner_start: int) -> np.int32:
    return np.int32((outer_stop - outer_start) - (inner_stop - inner_start))


@estimating_subkernel
def _most_term(
    score: np.int32, least: np.int32, most: np.int32, gain: np.int32, jensen: np.float32
) -> np.float32:
    """The largest S / √Q, if added score x brings added mass of at least x² / jensen."""
    s, q, x, total = np.float32(score), np.float32(least), np.float32(gain), np.int32(score + gain)
    peaks = s * x > jensen * q
    share = (q if peaks else x) / (s if peaks else jensen + _SLIGHT)
    top = s + jensen * share if peaks else np.float32(total)
    mass = q + jensen * share * share if total > 0 else np.float32(most)
    return np.float32(top / np.sqrt(mass + _SLIGHT))


@estimating_subkernel
def _least_ratio(sqnorm: np.int32, light: np.int32, most: np.int32) -> np.float32:
    """The least M / Q, if each unit of mass beyond `light` brings a unit of sqnorm."""
    added = np.float32(np.int32(most - light) if sqnorm > light else np.int32(0))
    return np.float32((np.float32(sqnorm) + added) / (np.float32(light) + added + _SLIGHT))
