"""Further upper bounds on Eq. 8, which `unburst.fast` uses. docs/theory/search.md has the proofs.

Each takes cell sums (*grid, K), a set of windows and ρ. I is the set's intersection, U its union,
and the ring is U without I. N is the numerator of Eq. 8, and L the sum under its root.
"""

import math

import numpy as np

from .additive import additive_bound
from .approximation import approximate_sqnorm
from .bounds import (
    dot_bound,
    quotient_bound,
    sqnorm_lower_bound,
    sqnorm_upper_bound,
    union_and_intersection,
)
from .normalization import divide
from .types import CellSums, Floats, WindowSet


def cauchy_bound(sums: CellSums, windows: WindowSet, rho: float) -> float:
    """The Cauchy–Schwarz bound f ≤ √(Σ_U Σ_k (s⁺)² / m). It holds for any ρ, and I may be empty.

    The cells (mass, score, sqnorm) = (1, 3, 1) and (1, 4, 1) give √(9 + 16):

    >>> sums = CellSums(*np.array([[[1.0], [1.0]], [[3.0], [4.0]], [[1.0], [1.0]]]))
    >>> cauchy_bound(sums, WindowSet(*np.array([[0], [1], [1], [2]])), 0.5)
    5.0
    """
    union, _ = union_and_intersection(sums, windows)
    return math.sqrt(np.sum(divide(union.score.clip(0) ** 2, union.sqnorm)))


def jensen_bound(sums: CellSums, windows: WindowSet, rho: float) -> float:
    """The repaired bound, with two sums over U for each component that has no mass in I.

    Its term in N is at most (Σ_U q (s⁺/q)^(1/ρ))^ρ, and that in L at most Σ_U q^(2ρ−2) m.

    The second component here adds √(9 + 16) to N, where the repaired bound has √2 · 4:

    >>> mass, score = np.array([[1.0, 0], [0, 1], [0, 1]]), np.array([[0.0, 0], [0, 3], [0, 4]])
    >>> jensen_bound(CellSums(mass, score, mass), WindowSet(*np.array([[0], [0], [1], [3]])), 0.5)
    5.0
    """
    union, intersection = union_and_intersection(sums, windows)
    present = intersection.mass.any(axis=0)
    certain = [CellSums(*(v * present for v in cells)) for cells in (union, intersection)]
    q, s, m = (values * ~present for values in union)
    reach = np.sum(q * divide(s.clip(0), q) ** (1 / rho), axis=0) ** rho
    dot = dot_bound(certain[0], certain[1], rho) + float(reach.sum())
    faintest = np.where(q > 0, q, q.max(axis=0)).min(axis=0)
    absent = float(np.sum(approximate_sqnorm(np.where(q > 0, q, faintest), m, rho)))
    most = sqnorm_upper_bound(certain[0], certain[1], rho) + absent
    return quotient_bound(dot, sqnorm_lower_bound(union, intersection, rho), most)


def ring_of(sums: CellSums, windows: WindowSet) -> CellSums:
    """The cells that some windows of the set may hold, but not all: (cells, K)."""
    inside = np.zeros(sums.mass.shape[:-1], bool)
    inside[tuple(map(slice, windows.start_low, windows.stop_high))] = True
    inside[tuple(map(slice, windows.start_high, windows.stop_low))] = False
    return CellSums(*(values[inside] for values in sums))


def most_root_term(intersection: CellSums, ring: CellSums) -> Floats:
    """The largest S / √Q of each component, given that adding a score x adds a mass ≥ x² / J.

    Here J = Σ (s⁺)² / q over the ring. All of its gain of 1 would give (2 + 1) / √(1 + 1), but
    the curve peaks at x = ½:

    >>> intersection = CellSums(*np.array([[[1.0]], [[2.0]], [[1.0]]]))
    >>> most_root_term(intersection, CellSums(*np.ones((3, 1, 1)))) ** 2
    array([5.])
    """
    q, s = intersection.mass.sum(axis=0), intersection.score.sum(axis=0)
    gains = ring.score.clip(0)
    gain, jensen = gains.sum(axis=0), divide(gains**2, ring.mass).sum(axis=0)
    x = np.where(s > 0, np.minimum(gain, divide(jensen * q, s)), gain)
    mass = q + np.where(s + gain > 0, divide(x**2, jensen), ring.mass.sum(axis=0))
    return divide(s + x, np.sqrt(mass))


def least_ratio(intersection: CellSums, ring: CellSums, slope: Floats) -> Floats:
    """The least M / Q of each component, given that adding a mass y adds sqnorm ≥ slope · (y − D).

    Here D = Σ (q − m / slope)⁺ over the ring, and any positive slope will do. A ring like the
    intersection costs nothing, where M_I / Q_U would be halved:

    >>> least_ratio(CellSums(*np.ones((3, 1, 1))), CellSums(*np.ones((3, 1, 1))), np.ones(1))
    array([1.])
    """
    q, m, added = (
        intersection.mass.sum(axis=0),
        intersection.sqnorm.sum(axis=0),
        ring.mass.sum(axis=0),
    )
    deficit = (ring.mass - ring.sqnorm / slope).clip(0).sum(axis=0)
    least = np.minimum(divide(m, q + deficit), divide(m + slope * (added - deficit), q + added))
    return np.where(q > 0, least, 0.0)


def largest_sqnorm(cells: CellSums, rho: float) -> float:
    """An upper bound on L for any window of these cells. For ρ = ½ it is Σ_k max(m / q):

    >>> largest_sqnorm(CellSums(*np.array([[[1.0], [2.0]], [[0.0], [0.0]], [[1.0], [6.0]]])), 0.5)
    3.0
    """
    if np.any((cells.mass == 0) & (cells.sqnorm > 0)):
        return math.inf
    power = max(1, 2 - 2 * rho)
    steepest = divide(cells.sqnorm, cells.mass**power).max(axis=0)
    return float(np.sum(steepest * cells.mass.sum(axis=0) ** max(2 * rho - 1, 0)))


def coupled_bound(sums: CellSums, windows: WindowSet, rho: float) -> float:
    """The bound from `most_root_term` and `least_ratio`. Another ρ multiplies them by Q^(ρ−½).

    That loses something, so each component also gets its repaired bounds, and keeps the tighter.

    The windows [0, 1) and [0, 2) score 1 and √2, and the repaired bound is 2√2:

    >>> windows = WindowSet(*np.array([[0], [0], [1], [2]]))
    >>> round(coupled_bound(CellSums(*np.ones((3, 2, 1))), windows, 0.5), 4)
    1.4142
    """
    (union, intersection), ring = union_and_intersection(sums, windows), ring_of(sums, windows)
    grid = CellSums(*(values.reshape(-1, values.shape[-1]) for values in sums))
    mean_ratio = divide(grid.sqnorm.sum(axis=0), grid.mass.sum(axis=0))
    slope = np.where(mean_ratio > 0, mean_ratio, 1)
    most = union.mass.sum(axis=0)
    least = np.maximum(
        intersection.mass.sum(axis=0), np.where(union.mass > 0, union.mass, most).min(axis=0)
    )
    masses = np.where(most > 0, [least, most], 1)
    terms = [
        np.max(masses ** (rho - 0.5) * most_root_term(intersection, ring), axis=0),
        np.max(masses ** (rho - 1) * additive_bound(union.score, intersection.score), axis=0),
        most**rho * divide(np.abs(grid.score), grid.mass).max(axis=0),
    ]
    ratios = [
        np.min(masses ** (2 * rho - 1) * least_ratio(intersection, ring, slope), axis=0),
        masses[1] ** (2 * rho - 2)
        * intersection.sqnorm.sum(axis=0)
        * intersection.mass.any(axis=0),
    ]
    dot, sqnorm = np.min(terms, axis=0).sum(), np.max(ratios, axis=0).sum()
    return quotient_bound(float(dot), float(sqnorm), largest_sqnorm(grid, rho))
