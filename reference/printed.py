"""The bounds of Oneata et al., sections 4.2 and 4.3, as printed. They are NOT upper bounds.

They hold only where the sums are positive. Search uses `bounds`, and docs/theory/errata.md says
why. The arguments hold one cell to a row, (cells, K): a window's, or those of a set's union U and
intersection I. Components without mass in U are left out, where the print divides by 0.
"""

import math

import numpy as np

from .additive import additive_bound
from .approximation import approximate_dot, approximate_sqnorm
from .normalization import divide
from .types import CellSums, Floats


def dot_as_sum(mass: Floats, score: Floats, rho: float) -> float:
    """Eq. 5 over a window's cells: the form that f₁ bounds (Oneata et al., Eq. 11).

    f(𝒢; w) = Σ_k (Σ_n q_nk)^(ρ−1) Σ_n s_nk

    (cells, K), (cells, K) -> float

    The print writes ⟨w, G⟩ for ⟨w, 𝒢⟩. Here it is (5 + 3) / √(1 + 3):

    >>> dot_as_sum(np.array([[1.0], [3.0]]), np.array([[5.0], [3.0]]), 0.5)
    4.0
    """
    return float(approximate_dot(mass.sum(axis=0), score.sum(axis=0), rho))


def printed_f1(union: CellSums, intersection: CellSums, rho: float) -> float:
    """f₁ = Σ_k Q_I^(ρ−1) B_k, with B from Eq. 10. It is ∞ where a component has no mass in I.

    Wrong where B_k < 0: more mass then shrinks a loss. Cells with (mass, score) = (1, −1) and
    (3, 0), of which the first is in I, get −1. The window of both scores −1 / √4:

    >>> union = CellSums(np.array([[1.0], [3.0]]), np.array([[-1.0], [0.0]]), np.ones((2, 1)))
    >>> printed_f1(union, CellSums(*(values[:1] for values in union)), 0.5)
    -1.0
    >>> dot_as_sum(union.mass, union.score, 0.5)
    -0.5
    """
    least = intersection.mass.sum(axis=0)
    if np.any((least == 0) & union.mass.any(axis=0)):
        return math.inf
    return float(approximate_dot(least, additive_bound(union.score, intersection.score), rho))


def dot_as_average(mass: Floats, score: Floats, rho: float) -> float:
    """Eq. 5 rewritten with Eq. 4, which is the form that f₂ bounds (Oneata et al., Eq. 12).

    f(𝒢; w) = Σ_k Q_k^ρ Σ_n (q_nk / Q_k) ⟨w_k, g_nk⟩,   with ⟨w_k, g_nk⟩ = s_nk / q_nk

    (cells, K), (cells, K) -> float

    √4 · (¼ · 5 + ¾ · 1):

    >>> dot_as_average(np.array([[1.0], [3.0]]), np.array([[5.0], [3.0]]), 0.5)
    4.0
    """
    total = mass.sum(axis=0)
    return float(np.sum(total**rho * np.sum(divide(mass, total) * divide(score, mass), axis=0)))


def printed_f2(union: CellSums, rho: float) -> float:
    """The printed bound for an empty intersection (Oneata et al., Eq. 13).

    f₂ = Σ_k Q_U^ρ max_U ⟨w_k, g_nk⟩

    (cells, K) -> float

    Wrong where the maximum is negative: less mass then shrinks a loss. Two cells with
    (mass, score) = (1, −1) get −√2, and either alone scores −1:

    >>> round(printed_f2(CellSums(np.ones((2, 1)), -np.ones((2, 1)), np.ones((2, 1))), 0.5), 4)
    -1.4142
    """
    rates, total = divide(union.score, union.mass), union.mass.sum(axis=0)
    best = np.max(rates, axis=0, where=union.mass > 0, initial=-np.inf)
    return float(np.sum(total[total > 0] ** rho * best[total > 0]))


def printed_l1(union: CellSums, intersection: CellSums, rho: float) -> float:
    """A lower bound on Eq. 14 (Oneata et al., Eq. 15).

    L₁ = Σ_k Q_U^(2ρ−2) M_I

    (cells of U, K), (cells of I, K) -> float

    It serves only a positive score: a negative one is largest at the largest norm. It also takes
    for granted that a cell without mass has no sqnorm, as is so for any made from descriptors.

    Cells with (mass, sqnorm) = (1, 8) and (3, 4), of which the first is in I, get 8 / 4:

    >>> union = CellSums(np.array([[1.0], [3.0]]), np.zeros((2, 1)), np.array([[8.0], [4.0]]))
    >>> printed_l1(union, CellSums(*(values[:1] for values in union)), 0.5)
    2.0
    """
    return float(approximate_sqnorm(union.mass.sum(axis=0), intersection.sqnorm.sum(axis=0), rho))


def printed_l2(union: CellSums, rho: float) -> float:
    """A lower bound on Eq. 14 for an empty intersection (Oneata et al., Eq. 16).

    L₂ = Σ_k Q_U^(2ρ−2) min_U m_nk

    (cells, K) -> float

    It is valid, but 0 as soon as U holds an empty cell. The cells of Eq. 15 get 4 / 4:

    >>> union = CellSums(np.array([[1.0], [3.0]]), np.zeros((2, 1)), np.array([[8.0], [4.0]]))
    >>> printed_l2(union, 0.5)
    1.0
    """
    return float(approximate_sqnorm(union.mass.sum(axis=0), union.sqnorm.min(axis=0), rho))


def printed_score_bound(union: CellSums, intersection: CellSums, rho: float) -> float:
    """The printed bound on Eq. 8: f₁ / √L₁, or f₂ / √L₂ if I is empty.

    The print's "if A ≠ ∅" means the intersection. Cells with (mass, score, sqnorm) = (1, −1, 1)
    and (3, 0, 0) get −1 / √¼, though both windows that hold the first score −1:

    >>> union = CellSums(*np.array([[[1.0], [3.0]], [[-1.0], [0.0]], [[1.0], [0.0]]]))
    >>> printed_score_bound(union, CellSums(*(values[:1] for values in union)), 0.5)
    -2.0
    """
    if len(intersection.mass):
        dot, sqnorm = printed_f1(union, intersection, rho), printed_l1(union, intersection, rho)
    else:
        dot, sqnorm = printed_f2(union, rho), printed_l2(union, rho)
    return dot / math.sqrt(sqnorm) if sqnorm > 0 else math.inf
