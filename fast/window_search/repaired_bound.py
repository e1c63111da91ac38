"""The repaired bound on the approximate score, from exact integral sums alone.

Where a component has mass in the set's intersection, this is the reference's bound. Where it has
none, the reference takes a maximum and a minimum over the union's cells. Two sums over the union
replace those here; docs/theory/search.md proves both, and says when they are tighter.
"""

import math
from typing import NamedTuple

import numpy as np

from ...reference.types import Floats, Ints
from ..jit import kernel
from ..normalization import mass_factor, times_squared
from .integral_sums import IntegralTable, build_table, sum_windows
from .label_scores import MASS, SCORES, SQNORM

GAIN, LOSS = SCORES, SCORES + 1  # the table of cell sums has four blocks of K columns
_MARGIN = 1e-12  # gains are raised and losses lowered by this share, which covers rounding


class Extremes(NamedTuple):
    """For one ρ: what a component can reach in a window that holds only some of the cells."""

    table: IntegralTable  # K columns q·(s⁺/q / best_rate)^(1/ρ), then K columns q^(2ρ−2)·m
    best_rate: Floats  # (K,) the largest s⁺/q of any cell


def build_extremes(sums: IntegralTable, grid: tuple[int, ...], rho: float) -> Extremes:
    components = sums.cells.shape[1] // 4
    best_rate, columns = np.zeros(components), np.zeros((len(sums.cells), 2, components))
    _extreme_columns(sums.cells.reshape(-1, 4, components), rho, best_rate, columns)
    return Extremes(build_table(columns.reshape(*grid, -1)), best_rate)


@kernel
def _extreme_columns(cells: Floats, rho: float, best_rate: Floats, columns: Floats) -> None:
    faintest = np.full(len(best_rate), np.inf)
    for cell in cells:
        for k in range(len(best_rate)):
            if cell[MASS, k] > 0:
                best_rate[k] = max(best_rate[k], cell[GAIN, k] / cell[MASS, k])
                faintest[k] = min(faintest[k], cell[MASS, k])
    for row, cell in enumerate(cells):
        for k in range(len(best_rate)):
            if cell[GAIN, k] > 0 and best_rate[k] > 0:
                rate = cell[GAIN, k] / cell[MASS, k] / best_rate[k]
                power = rate * rate if rho == 0.5 else math.pow(rate, 1 / rho)
                # Underflow may only round up.
                columns[row, 0, k] = max(cell[MASS, k] * max(power, 1e-307), 1e-307)
            factor = mass_factor(cell[MASS, k] if cell[MASS, k] > 0 else faintest[k], rho)
            columns[row, 1, k] = min(times_squared(factor, cell[SQNORM, k]), 1e295)


def bound_set(
    sums: IntegralTable, extremes: Extremes, union: Ints, common: Ints, rho: float
) -> float:
    """Bound f on the windows between two (2D,), of which the inner one may be empty."""
    components = len(extremes.best_rate)
    inner = sum_windows(sums, common[None])
    outer, reach = (sum_windows(table, union[None]) for table in (sums, extremes.table))
    outer, inner, reach = (values.reshape(-1, components) for values in (outer, inner, reach))
    return _bound(outer, inner, reach, extremes.best_rate, rho)


@kernel
def _bound(union: Floats, common: Floats, reach: Floats, best_rate: Floats, rho: float) -> float:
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
            root = math.sqrt(reach[0, k]) if rho == 0.5 else math.pow(reach[0, k], rho)
            dot += best_rate[k] * root * (1 + _MARGIN)
            most_norm += reach[1, k]
    if dot == 0:
        return 0.0 if mass > 0 else -math.inf
    norm = least_norm if dot > 0 else most_norm
    return dot / math.sqrt(norm) if norm > 0 and math.isfinite(dot) else math.inf
