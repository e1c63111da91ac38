"""The Gaussian mixture behind the Fisher vector: posteriors, and fitting by EM."""

import numpy as np
from numpy.typing import ArrayLike

from . import checks
from .types import MIN_COMPONENT_MASS, Floats, Mixture


def log_gaussian(x: Floats, mean: Floats, variance: Floats) -> Floats:
    """log N(x_n; μ, σ) = −½ Σ_j [(x_nj − μ_j)² / σ_j + log 2πσ_j], where σ holds variances.

    (N, d), (d,), (d,) -> (N,)

    >>> log_gaussian(np.array([[0.0]]), np.zeros(1), np.ones(1)).round(4).tolist()
    [-0.9189]
    """
    log_density: Floats = -0.5 * np.sum(
        (x - mean) ** 2 / variance + np.log(2 * np.pi * variance), axis=1
    )
    return log_density


def log_joint(x: Floats, mixture: Mixture) -> Floats:
    """log π_k + log N(x_n; μ_k, σ_k).

    (N, d) -> (N, K)
    """
    components = zip(*mixture, strict=True)
    return np.stack([np.log(pi) + log_gaussian(x, mu, var) for pi, mu, var in components], axis=1)


def posteriors(
    descriptors: ArrayLike, weights: ArrayLike, means: ArrayLike, variances: ArrayLike
) -> Floats:
    """Soft assignments q_nk = π_k N(x_n; μ_k, σ_k) / Σ_l π_l N(x_n; μ_l, σ_l).

    Each row is shifted by its largest logarithm, or a far descriptor would give 0 / 0.

    (N, d) -> (N, K) float64

    >>> posteriors([[0.0]], [0.25, 0.75], [[-1.0], [1.0]], [[1.0], [1.0]]).round(6).tolist()
    [[0.25, 0.75]]
    """
    mixture = checks.mixture(weights, means, variances)
    joint = log_joint(checks.descriptors(descriptors, mixture.means), mixture)
    odds = np.exp(joint - joint.max(axis=1, keepdims=True))
    q: Floats = odds / odds.sum(axis=1, keepdims=True)
    return q


def log_likelihood(
    descriptors: ArrayLike, weights: ArrayLike, means: ArrayLike, variances: ArrayLike
) -> float:
    """Σ_n log Σ_k π_k N(x_n; μ_k, σ_k).

    >>> round(log_likelihood([[0.0], [0.0]], [1.0], [[0.0]], [[1.0]]), 4)
    -1.8379
    """
    mixture = checks.mixture(weights, means, variances)
    joint = log_joint(checks.descriptors(descriptors, mixture.means), mixture)
    return float(np.sum(np.logaddexp.reduce(joint, axis=1)))


def em_step(
    descriptors: ArrayLike,
    weights: ArrayLike,
    means: ArrayLike,
    variances: ArrayLike,
    *,
    min_variance: float = 1e-6,
) -> Mixture:
    """One step of expectation-maximization. With Q_k = Σ_n q_nk:

    π_k ∝ Q_k,   μ_k = Σ_n q_nk x_n / Q_k,   σ_k = Σ_n q_nk (x_n − μ_k)² / Q_k

    No variance falls below `min_variance`. A component with Q_k below MIN_COMPONENT_MASS keeps
    its mean and variance, and is weighted as if it had that mass. The arrays are float64.

    >>> new = em_step([[1.0], [5.0]], [1.0], [[0.0]], [[1.0]])
    >>> new.means.tolist(), new.variances.tolist()
    ([[3.0]], [[4.0]])
    """
    old = checks.mixture(weights, means, variances)
    x = checks.descriptors(descriptors, old.means)
    floor = checks.positive("min_variance", min_variance)
    q = posteriors(x, *old)
    mass = q.sum(axis=0)
    mu, var = old.means.copy(), old.variances.copy()
    for k in np.flatnonzero(mass >= MIN_COMPONENT_MASS):
        mu[k] = q[:, k] @ x / mass[k]
        var[k] = q[:, k] @ (x - mu[k]) ** 2 / mass[k]
    mass = np.maximum(mass, MIN_COMPONENT_MASS)
    return Mixture(mass / mass.sum(), mu, np.maximum(var, floor))
