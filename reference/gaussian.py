"""Gaussian normalization (Trichet & O'Connor, section 3).

Each bin's value is replaced by the height of half a Gaussian at the bin's rank. docs/maths.md
gives the reasons for each departure from the print.
"""

import numpy as np
from numpy.typing import ArrayLike

from . import checks
from .normalization import divide, l2_normalize
from .types import EPSILON_SLACK, Floats, Ints, Ties


def burstiness(histogram: Floats) -> Floats:
    """Variance of the bins (Trichet & O'Connor, Eq. 1).

    B(H) = (1/n) Σ (h_i − μ)²

    >>> float(burstiness(np.array([0.0, 0.0, 3.0])))
    2.0
    """
    variance: Floats = np.mean((histogram - histogram.mean(axis=-1, keepdims=True)) ** 2, axis=-1)
    return variance


def descending_ranks(histogram: Floats) -> Ints:
    """The place O(h_i) of each bin in descending order (Trichet & O'Connor, Eq. 5).

    Among equal bins the lower index comes first.

    >>> descending_ranks(np.array([2.0, 7.0, 2.0])).tolist()
    [1, 0, 2]
    """
    return np.argsort(np.argsort(-histogram, kind="stable"))


def gaussian_profile(ranks: Ints, variance: float) -> Floats:
    """Half a Gaussian over the ranks of n bins (Trichet & O'Connor, Eq. 7).

    t(j) = exp(−¼ (j/n)² / σ₀²)

    The printed factor 1 / (σ₀ √2π) is left out, because the next step rescales.

    >>> gaussian_profile(np.arange(2), 1 / 16).round(4).tolist()
    [1.0, 0.3679]
    """
    return np.exp(-0.25 * (ranks / len(ranks)) ** 2 / variance)


def average_ties(histogram: Floats, profile: Floats) -> Floats:
    """Give equal bins the mean of their profile values, as Eq. 3 demands and Eq. 5 does not.

    >>> average_ties(np.array([2.0, 7.0, 2.0]), np.array([0.5, 1.0, 0.25])).tolist()
    [0.375, 1.0, 0.375]
    """
    _, group, sizes = np.unique(histogram, return_inverse=True, return_counts=True)
    return (np.bincount(group, weights=profile) / sizes)[group]


def gaussian_shares(
    histogram: Floats, variance: float, epsilon: float = 0.0, ties: Ties = "average"
) -> Floats:
    """Shares of one non-negative histogram that sum to 1 (Eq. 2) and keep its order (Eq. 3).

    Bins whose share p is at most ε keep it (section 3.1). The others get ε + E · t / Σt, where
    the sum and the excess E = Σ(p − ε) run over those others.

    >>> gaussian_shares(np.array([1.0, 9.0, 90.0, 0.0]), 0.05, 0.02).round(4).tolist()
    [0.01, 0.4214, 0.5686, 0.0]
    """
    shares = divide(histogram, histogram.max())  # so that the sum cannot overflow
    shares = divide(shares, shares.sum())
    profile = gaussian_profile(descending_ranks(histogram), variance)
    if ties == "average":
        profile = average_ties(histogram, profile)
    large = shares > epsilon * (1 + EPSILON_SLACK) if epsilon > 0 else histogram > 0
    excess = np.sum(shares[large] - epsilon)
    shares[large] = epsilon + excess * profile[large] / profile[large].sum()
    return shares


def gaussian_normalize(
    x: ArrayLike, variance: float, *, epsilon: float = 0.0, ties: Ties = "average"
) -> Floats:
    """Gaussian shares of the magnitudes along the last axis, signs restored, then l2.

    `variance` is the paper's σ₀². The result is float64, and an all-zero row stays zero.

    >>> gaussian_normalize([0, 7, 2, 2, 40], 0.1).round(6).tolist()
    [0.0, 0.584243, 0.347668, 0.347668, 0.645689]
    >>> gaussian_normalize([-3, 1, 0, 2], 0.5).round(6).tolist()
    [-0.606538, 0.535268, 0.0, 0.587877]
    """
    x = checks.rows(x).astype(np.float64)
    variance = checks.positive("variance", variance)
    epsilon, ties = checks.number("epsilon", epsilon, 0), checks.ties(ties)
    shares = np.zeros_like(x)
    for row in np.ndindex(x.shape[:-1]):
        shares[row] = gaussian_shares(np.abs(x[row]), variance, epsilon, ties)
    return l2_normalize(np.sign(x) * shares)
