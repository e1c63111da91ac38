"""Posteriors, likelihood and EM for a Gaussian mixture."""

import numpy as np
from numpy.typing import ArrayLike

from ..reference import checks
from ..reference.types import MIN_COMPONENT_MASS, Floats, Mixture
from .block_posteriors import BLOCK, Block, empty_block, fill_block
from .jit import is_single, kernel, kernel_input
from .moments import PIECE, total_gradients
from .prepared_mixture import Densities, Prepared, prepare, whitening_factors
from .threads import parallel_for

# A variance is a difference. float32 will not do if it is less than this share of its terms.
_CANCELLED = 0.01


def posteriors(
    descriptors: ArrayLike, weights: ArrayLike, means: ArrayLike, variances: ArrayLike
) -> Floats:
    """The soft assignment of each descriptor to each component: (N, K) float64."""
    mixture = checks.mixture(weights, means, variances)
    x, model = checks.descriptors(descriptors, mixture.means), prepare(mixture).double.densities
    q, uncut = np.empty((len(x), len(model.cut))), model._replace(cut=0 * model.cut)

    def fill(rows: slice) -> None:
        _posteriors(kernel_input(x[rows]), uncut, empty_block(uncut), q[rows])

    parallel_for(fill, len(x), PIECE)
    return q


def log_likelihood(
    descriptors: ArrayLike, weights: ArrayLike, means: ArrayLike, variances: ArrayLike
) -> float:
    """The sum of the descriptors' log-densities."""
    mixture = checks.mixture(weights, means, variances)
    x = checks.unread_descriptors(descriptors, mixture.means)
    return total_gradients(x, prepare(mixture))[2]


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
    x = checks.unread_descriptors(descriptors, old.means)
    new = improve(x, old, floor)[0]
    if is_single(x) and (new.variances < _CANCELLED * (new.means - old.means) ** 2).any():
        return improve(x.astype(np.float64), old, floor)[0]
    return new


def improve(x: Floats, old: Mixture, floor: float) -> tuple[Mixture, float]:
    """An unchecked step, and the log-likelihood before it.

    The variance of a component that moves far may be rough in float32, until the next step.
    """
    mass, gradients, likelihood = total_gradients(x, Prepared(*old))
    gradients[mass < MIN_COMPONENT_MASS] = 0
    mass = mass.clip(MIN_COMPONENT_MASS)
    moments = gradients / (whitening_factors(old.weights) * mass[:, None])[..., None]
    shift, stretch = moments.swapaxes(0, 1)
    variances = (old.variances * (1 + stretch - shift**2)).clip(floor)
    means = old.means + shift * np.sqrt(old.variances)
    return Mixture(mass / mass.sum(), means, variances), likelihood


@kernel
def _posteriors(x: Floats, model: Densities, block: Block, q: Floats) -> None:
    rows, no_tags, left = np.arange(len(x)), np.empty((0, 1)), np.empty(BLOCK, np.bool_)
    for first in range(0, len(x), BLOCK):
        fill_block(x, rows[first : first + BLOCK], no_tags, model, 0.0, block, left)
        for n in range(min(BLOCK, len(x) - first)):
            for k in range(q.shape[1]):
                q[first + n, k] = block.q[k, n]
