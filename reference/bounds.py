"""An upper bound on the approximate score over a set of windows (Oneata et al., section 4).

U is the union of the set's windows and I their intersection, which may be empty. Both come as
cell sums with one cell to a row, (cells, K). The bounds in `printed` assume positive sums. These
choose each factor by the sign of what it multiplies; docs/theory/errata.md has the proof.
"""

import math

import numpy as np
from numpy.typing import ArrayLike

from . import checks
from .additive import additive_bound
from .approximation import approximate_sqnorm, discount
from .integral import cells_in
from .normalization import divide
from .scores import rescale
from .types import CellSums, Scoring, WindowSet


def union_and_intersection(sums: CellSums, windows: WindowSet) -> tuple[CellSums, CellSums]:
    """The cells that some window of the set may hold, and those that every one holds.

    (*grid, K) -> (cells of U, K), (cells of I, K)

    >>> sums = CellSums(*np.tile([[1.0], [2.0], [3.0]], (3, 1, 1)))
    >>> windows = WindowSet(*np.array([[0], [1], [2], [3]]))
    >>> [cells.mass.ravel().tolist() for cells in union_and_intersection(sums, windows)]
    [[1.0, 2.0, 3.0], [2.0]]
    """
    start_low, start_high, stop_low, stop_high = windows
    union = CellSums(*(cells_in(values, start_low, stop_high) for values in sums))
    return union, CellSums(*(cells_in(values, start_high, stop_low) for values in sums))


def dot_bound(union: CellSums, intersection: CellSums, rho: float) -> float:
    """An upper bound on Σ_k Q_k^(ρ−1) S_k: the repaired f₁ and f₂.

    With mass in I, a gain is largest at the least mass and a loss mildest at the most. Without,
    the component may be absent, so its term is at least 0.

    The examples have cells with (mass, score, sqnorm) = (1, −1, 1) and (3, 0, 3), of which the
    first is in I. The loss is mildest at −1 / √4:

    >>> union = CellSums(*np.array([[[1.0], [3.0]], [[-1.0], [0.0]], [[1.0], [3.0]]]))
    >>> dot_bound(union, CellSums(*(values[:1] for values in union)), 0.5)
    -0.5
    """
    least, most = intersection.mass.sum(axis=0), union.mass.sum(axis=0)
    total = additive_bound(union.score, intersection.score)
    present = discount(total, np.where(total >= 0, least, most), rho)
    maybe_absent = most**rho * divide(union.score, union.mass).max(axis=0, initial=0)
    return float(np.sum(np.where(least > 0, present, maybe_absent)))


def sqnorm_lower_bound(union: CellSums, intersection: CellSums, rho: float) -> float:
    """Σ_k Q_U^(2ρ−2) M_I as in Eq. 15, over the components with mass in I. Here 1 / 4:

    >>> union = CellSums(*np.array([[[1.0], [3.0]], [[-1.0], [0.0]], [[1.0], [3.0]]]))
    >>> sqnorm_lower_bound(union, CellSums(*(values[:1] for values in union)), 0.5)
    0.25
    """
    certain = np.where(intersection.mass.any(axis=0), intersection.sqnorm.sum(axis=0), 0.0)
    return float(approximate_sqnorm(union.mass.sum(axis=0), certain, rho))


def sqnorm_upper_bound(union: CellSums, intersection: CellSums, rho: float) -> float:
    """Σ_k q^(2ρ−2) M_U, where q is the least mass that a window with component k can have.

    The paper has no such bound. Here it is (1 + 3) / 1:

    >>> union = CellSums(*np.array([[[1.0], [3.0]], [[-1.0], [0.0]], [[1.0], [3.0]]]))
    >>> sqnorm_upper_bound(union, CellSums(*(values[:1] for values in union)), 0.5)
    4.0
    """
    least = intersection.mass.sum(axis=0)
    faintest_cell = np.where(union.mass > 0, union.mass, union.mass.max(axis=0)).min(axis=0)
    q = np.where(least > 0, least, faintest_cell)
    with np.errstate(over="ignore"):  # infinity is a valid upper bound
        return float(approximate_sqnorm(q, union.sqnorm.sum(axis=0), rho))


def quotient_bound(dot: float, least_sqnorm: float, most_sqnorm: float) -> float:
    """Bound Eq. 8: divide a positive numerator by the least norm, a negative one by the largest."""
    if dot == 0:
        return 0.0
    sqnorm = least_sqnorm if dot > 0 else most_sqnorm
    return dot / math.sqrt(sqnorm) if sqnorm > 0 else math.inf


def score_bound(union: CellSums, intersection: CellSums, rho: float) -> float:
    """An upper bound on Eq. 8.

    Here −0.5 / √4:

    >>> union = CellSums(*np.array([[[1.0], [3.0]], [[-1.0], [0.0]], [[1.0], [3.0]]]))
    >>> score_bound(union, CellSums(*(values[:1] for values in union)), 0.5)
    -0.25
    """
    parts = (dot_bound, sqnorm_lower_bound, sqnorm_upper_bound)
    return quotient_bound(*(part(union, intersection, rho) for part in parts))


def rescale_bound(f: float, windows: WindowSet, scoring: Scoring) -> float:
    """Rescale a bound on Eq. 8 at the set's smallest or largest size, whichever gives more."""
    start_low, start_high, stop_low, stop_high = windows
    shortest, longest = np.maximum(stop_low - start_high, 1), stop_high - start_low
    return max(rescale(f, shortest, scoring), rescale(f, longest, scoring))


def bound_set(sums: CellSums, windows: WindowSet, scoring: Scoring) -> float:
    """Return a value that no window of the set exceeds in rescaled score."""
    f = score_bound(*union_and_intersection(sums, windows), scoring.rho)
    return rescale_bound(f, windows, scoring)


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
    """A bound, perhaps infinite, on the score of all windows with ends in these inclusive ranges.

    Three arrays (*grid, K), four ends (D,) -> float

    The windows [0, 1) and [0, 2) both score −1 here:

    >>> upper_bound([[1], [3]], [[-1], [0]], [[1], [0]], [0], [0], [1], [2])
    -0.5
    """
    sums = checks.cell_sums(mass, score, sqnorm)
    windows = checks.window_set((start_low, start_high, stop_low, stop_high), sums.mass.shape[:-1])
    return bound_set(sums, windows, checks.scoring(rho, bias, size_power))
