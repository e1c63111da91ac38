"""Posteriors, likelihood and EM for a Gaussian mixture."""

import numpy as np
from numpy.typing import ArrayLike

from ..reference import checks
from ..reference.types import MIN_COMPONENT_MASS, Floats, Mixture
from .jit import kernel_input
from .moments import PIECE, all_posteriors, prepare, total_moments
from .threads import parallel_for


def posteriors(
    descriptors: ArrayLike, weights: ArrayLike, means: ArrayLike, variances: ArrayLike
) -> Floats:
    """The soft assignment of each descriptor to each component: (N, K) float64."""
    mixture = checks.mixture(weights, means, variances)
    x, model = checks.descriptors(descriptors, mixture.means), prepare(mixture)
    q = np.empty((len(x), len(model.means)))
    parallel_for(lambda rows: all_posteriors(kernel_input(x[rows]), model, q[rows]), len(x), PIECE)
    return q


def log_likelihood(
    descriptors: ArrayLike, weights: ArrayLike, means: ArrayLike, variances: ArrayLike
) -> float:
    """The sum of the descriptors' log-densities."""
    mixture = checks.mixture(weights, means, variances)
    return float(total_moments(checks.descriptors(descriptors, mixture.means), prepare(mixture))[2])


def em_step(
    descriptors: ArrayLike,
    weights: ArrayLike,
    means: ArrayLike,
    variances: ArrayLike,
    *,
    min_variance: float = 1e-6,
) -> Mixture:
    """The mixture after one step of EM, in float64. See `unburst.reference.em_step`."""
    old = checks.mixture(weights, means, variances)
    floor = checks.positive("min_variance", min_variance)
    mass, moments, _ = total_moments(checks.descriptors(descriptors, old.means), prepare(old))
    moments[mass < MIN_COMPONENT_MASS] = 0
    mass = mass.clip(MIN_COMPONENT_MASS)
    shift, stretch = (moments / mass[:, None, None]).swapaxes(0, 1)
    return Mixture(
        mass / mass.sum(),
        old.means + shift * np.sqrt(old.variances),
        (old.variances * (1 + stretch - shift**2)).clip(floor),
    )
