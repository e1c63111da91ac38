"""Gaussian normalization (Trichet & O'Connor, section 3).

Each bin's value is replaced by the height of half a Gaussian at the bin's rank.
docs/theory/trichet.md goes through it with pictures.
"""

import numpy as np
from numpy.typing import ArrayLike

from . import checks
from .normalization import divide, l2_normalize
from .types import EPSILON_SLACK, Floats, Ints, Ties


def descending_ranks(histogram: Floats) -> Ints:
    """The place of each bin in descending order (Trichet & O'Connor, Eq. 5).

    O(h_i) < O(h_j) ⇔ h_i > h_j, with O a bijection onto 0 … n − 1

    (n,) -> (n,)

    No bijection can do that for equal bins. Among those the lower index comes first.

    >>> descending_ranks(np.array([2.0, 7.0, 2.0])).tolist()
    [1, 0, 2]
    """
    return np.argsort(np.argsort(-histogram, kind="stable"))


def normal_density(x: Floats, variance: float) -> Floats:
    """The Gaussian with mean 0 and variance σ₀² (Trichet & O'Connor, Eq. 6).

    N(x) = exp(−½ (x / σ₀)²) / (σ₀ √2π)

    (n,) -> (n,)

    1 / √2π, and e^−½ times that:

    >>> normal_density(np.array([0.0, 1.0]), 1.0).round(4).tolist()
    [0.3989, 0.242]
    """
    density: Floats = np.exp(-0.5 * x**2 / variance) / np.sqrt(2 * np.pi * variance)
    return density


def gaussian_profile(ranks: Ints, variance: float) -> Floats:
    """Half a Gaussian over the ranks of n bins (Trichet & O'Connor, Eq. 7).

    t(j) = exp(−¼ (j/n)² / σ₀²)

    (n,) -> (n,)

    The printed factor 1 / (σ₀ √2π) is left out, because the next step rescales. The ¼ is as
    printed, so this is the shape of Eq. 6 with variance 2σ₀².

    With σ₀² = 1/16, the second of two ranks gets exp(−¼ · ¼ · 16) = 1/e:

    >>> gaussian_profile(np.arange(2), 1 / 16).round(4).tolist()
    [1.0, 0.3679]
    """
    return np.exp(-0.25 * (ranks / len(ranks)) ** 2 / variance)


def average_ties(histogram: Floats, profile: Floats) -> Floats:
    """Give equal bins the mean of their profile values, as Eq. 3 demands and Eq. 5 does not.

    (n,), (n,) -> (n,)

    >>> average_ties(np.array([2.0, 7.0, 2.0]), np.array([0.5, 1.0, 0.25])).tolist()
    [0.375, 1.0, 0.375]
    """
    _, group, sizes = np.unique(histogram, return_inverse=True, return_counts=True)
    return (np.bincount(group, weights=profile) / sizes)[group]


def share_out(histogram: Floats, profile: Floats, epsilon: float) -> Floats:
    """Shares that follow a profile t, sum to 1 (Eq. 2) and keep the order (Eq. 3).

    Bins whose share p is at most ε keep it (section 3.1). The others get ε + E · t / Σt, where
    the sum and the excess E = Σ(p − ε) run over those others. The paper writes t in as it is,
    which breaks both equations: see `variants.printed_normalize`.

    (n,), (n,) -> (n,)

    The first bin keeps 0.1. The others split E = 0.1 + 0.6 as 2 : 5, on top of ε:

    >>> share_out(np.array([1.0, 2.0, 7.0]), np.array([1.0, 2.0, 5.0]), 0.1).round(4).tolist()
    [0.1, 0.3, 0.6]
    """
    shares = divide(histogram, histogram.max())  # so that the sum cannot overflow
    shares = divide(shares, shares.sum())
    large = shares > epsilon * (1 + EPSILON_SLACK) if epsilon > 0 else histogram > 0
    excess = np.sum(shares[large] - epsilon)
    shares[large] = epsilon + excess * profile[large] / profile[large].sum()
    return shares


def gaussian_shares(
    histogram: Floats, variance: float, epsilon: float = 0.0, ties: Ties = "average"
) -> Floats:
    """Gaussian normalization of one non-negative histogram before l2 (Fig. 4, steps 1 to 4).

    (n,) -> (n,)

    >>> gaussian_shares(np.array([1.0, 9.0, 90.0, 0.0]), 0.05, 0.02).round(4).tolist()
    [0.01, 0.4214, 0.5686, 0.0]
    """
    profile = gaussian_profile(descending_ranks(histogram), variance)
    if ties == "average":
        profile = average_ties(histogram, profile)
    return share_out(histogram, profile, epsilon)


def gaussian_normalize(
    x: ArrayLike, variance: float, *, epsilon: float = 0.0, ties: Ties = "average"
) -> Floats:
    """Gaussian shares of the magnitudes along the last axis, signs restored, then l2.

    `variance` is the paper's σ₀², and `ties="ordinal"` its bijection. An all-zero row stays zero.

    (…, n) -> (…, n) float64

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
