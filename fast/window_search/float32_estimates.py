"""The approximate score in float32, with an error that docs/theory/search.md bounds."""

import math
from typing import NamedTuple

import numpy as np

from ...reference.types import Floats
from ..jit.subkernels import estimating_subkernel, inlined_subkernel, subkernel
from .checked_cells import NEGATIVE, RATE, SQUARED_RATE, Cells, Sums
from .powers import POWER_ERROR, rough_power

ROUNDOFF = 2.0**-24
CHUNK = 128  # places on the last axis that are held in float32 at a time
_HEAVIEST = 2.0**40  # the largest total mass, once scaled: squares then fill float32's range
_LEAST_MASS = 2.0**-60  # added to each mass
_LEAST_NORM = 2.0**14  # at ρ = ½


class Float32Screen(NamedTuple):
    """f is unit · N / √L of the scaled sums, off by at most slack + error · √size."""

    scales: tuple[float, float, float]  # of mass, score and sqnorm
    unit: float
    least_norm: float  # a smaller L is not trusted; infinite if none is
    slack: float
    error: float


def padded(components: int) -> int:
    """Whole vectors of float32, so that loops end without a scalar remainder."""
    return components if components < 8 else -(-components // 8) * 8


def screen_for(cells: Cells, longest: int, rho: float) -> Float32Screen:
    components = cells.sums[0].shape[1]
    mass, score, sqnorm = cells.measures[:RATE].max(axis=1).clip(1e-100)
    depth = min(longest, 2 * CHUNK + longest // CHUNK)
    error = ((4 - 2 * rho) * depth + 2 * components + 128) * ROUNDOFF
    error += 2 * POWER_ERROR * (rho != 0.5)
    underflow = components * longest * 2.0**-126
    with np.errstate(over="ignore"):
        dot = cells.measures[RATE].sum() * (mass / score) + underflow / _LEAST_MASS
        norm = cells.measures[SQUARED_RATE].sum() / sqnorm * mass**2 + underflow / _LEAST_MASS**2
        faintest = np.clip(
            -cells.measures[NEGATIVE].max() * _HEAVIEST / mass, _LEAST_MASS, _HEAVIEST
        )
        # What the added mass and underflow can do to N and to L.
        dot_shift = 2 * dot * _LEAST_MASS * faintest ** (rho - 1)
        norm_shift = (
            4 * norm * _LEAST_MASS * (faintest if rho < 0.5 else _HEAVIEST) ** (2 * rho - 1)
        )
        least_norm = max(norm_shift / (32 * ROUNDOFF), _LEAST_NORM ** (2 * rho))
        unit = score / np.sqrt(sqnorm)
        slack = 2 * unit * dot_shift / _LEAST_NORM**rho
    fits = max(dot, norm) < _HEAVIEST  # no term can overflow
    usable = fits and error < 2.0**-4 and slack + cells.strength < math.inf
    return Float32Screen(
        (float(_HEAVIEST / mass), float(_HEAVIEST / score), float(_HEAVIEST**2 / sqnorm)),
        float(unit),
        float(least_norm) if usable else math.inf,
        float(slack),
        error * math.sqrt(cells.strength),
    )


@subkernel
def to_singles(sums: Sums, first: int, length: int, screen: Float32Screen, rows: Floats) -> None:
    """Scale `length` rows of the sums into rows (CHUNK, 3, K)."""
    for column in range(3):
        values, scale = sums[column], screen.scales[column]
        for place in range(length):
            for k in range(values.shape[1]):
                rows[place, column, k] = values[first + place, k] * scale


@subkernel
def add_rows(rows: Floats, first: int, last: int, total: Floats, fresh: bool) -> None:
    """Add rows (n, 3, K) to a total (3, K), or to nothing if it is `fresh`."""
    for column in range(3):
        for k in range(total.shape[1] if fresh else 0):
            total[column, k] = 0
        for place in range(first, last):
            for k in range(total.shape[1]):
                total[column, k] += rows[place, column, k]


@estimating_subkernel
def extend(rows: Floats, first: int, last: int, rho: float, total: Floats, terms: Floats) -> None:
    """Add each of these rows to the total, and write N and L after each to terms (2, CHUNK)."""
    for k in range(total.shape[1]):
        total[0, k] += np.float32(_LEAST_MASS)
    for place in range(first, last):
        dot = norm = np.float32(0)
        if rho == 0.5:
            for k in range(total.shape[1]):
                q, s, m = _add_entry(rows, place, k, total)
                factor = np.float32(1) / np.sqrt(q)
                dot, norm = dot + factor * s, norm + factor * factor * m
        else:
            for k in range(total.shape[1]):
                q, s, m = _add_entry(rows, place, k, total)
                factor = rough_power(q, np.float32(rho - 1))
                dot, norm = dot + factor * s, norm + factor * factor * m
        terms[0, place], terms[1, place] = dot, norm


@inlined_subkernel
def _add_entry(
    rows: Floats, place: int, k: int, total: Floats
) -> tuple[np.float32, np.float32, np.float32]:
    q = total[0, k] + rows[place, 0, k]
    s = total[1, k] + rows[place, 1, k]
    m = total[2, k] + rows[place, 2, k]
    total[0, k], total[1, k], total[2, k] = q, s, m
    return q, s, m


@subkernel
def finish(terms: Floats, first: int, screen: Float32Screen, f: Floats) -> None:
    """f from the terms that begin at `first`, and NaN where they are not trusted."""
    dots, norms = terms[0, first:], terms[1, first:]
    for n in range(len(f)):
        ratio = dots[n] / np.sqrt(norms[n] + np.float32(_LEAST_MASS))
        f[n] = screen.unit * ratio if norms[n] >= screen.least_norm else math.nan
