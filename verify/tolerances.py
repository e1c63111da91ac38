"""How far a correct answer may be off.

One rounding errs by at most u, so a sum of n terms is off by about n·u of their total magnitude.
γ(n) = 2(n + 8)u also covers each term's own roundings, and the reference's. The properties allow:

    Power, l2, intra          γ(4n) of each entry, since nothing cancels
    Gaussian normalization    γ(n² + 1/σ₀²): sums are subtracted, and exp magnifies errors
    χ²                        γ(2n) of Σx + Σy, which admits the form x + y − 4xy / (x + y)
    Distance, log-density     δ = γ(d) of the terms, since squares may be multiplied out
    Posterior q               q(1 − q)(e^2δ − 1) + qδ, or all of a faint q
    Fisher vector G, in l2    E: the posteriors' errors, γ(N) of the terms, and FISHER_SLACK
    Cell sums                 ‖w‖E for the score and 2‖G‖E + E² for sqnorm, by Cauchy–Schwarz
    Window score, bound       γ(cells + K) of the score with all terms positive

A normalized vector is compared with its root undone and its length restored, which allows 2E. A
vector or block that is shorter than E has no certain direction, and is skipped.
"""

from typing import NamedTuple

import numpy as np

from .. import reference
from ..reference.types import Floats, Mixture
from .domain import Domain

POSTERIOR_CUT = 1e-6  # VLFeat's: a fainter posterior may be dropped
FISHER_SLACK = 1e-4  # of the vector's length, for any other shortcut
LENGTH_SLACK = 1e-4  # of a unit length: room for the small constant that is often added to a norm
INTEGRAL_UNIT = 2.0**-30  # the error that each cell may add to a sum from integral sums


class EncodingErrors(NamedTuple):
    """The allowed absolute errors for one set of descriptors, or for any part of it."""

    posteriors: Floats  # (N, K)
    vector: float  # in l2
    length: float  # of the Fisher vector, if its descriptors' terms were orthogonal
    likelihood: float


def rounding(domain: Domain, terms: int, least_unit: float = 0.0) -> float:
    """Return the relative error of a sum of this many terms, each made by a few operations."""
    return 2 * (terms + 8) * max(float(np.finfo(domain.dtype).epsneg), least_unit)


def reach(domain: Domain, x: Floats, centers: Floats) -> Floats:
    """Return |x| + |c| (N, K, d), which scales the error of (x − c)² if that is multiplied out.

    An extreme domain measures both from the centers' mean, so a large offset allows no more error.
    """
    origin = centers.mean(axis=0) if domain.extreme else 0
    distances: Floats = np.abs(x - origin)[:, None] + np.abs(centers - origin)
    return distances


def encoding_errors(domain: Domain, x: Floats, mixture: Mixture) -> EncodingErrors:
    weights, means, variances = mixture
    q, deviations = reference.posteriors(x, *mixture), np.sqrt(variances)
    z, gross_z = (x[:, None] - means) / deviations, reach(domain, x, means) / deviations
    log_terms = np.sum(gross_z**2 / 2 + np.abs(np.log(variances)) + 1, axis=2) - np.log(weights)
    delta = rounding(domain, x.shape[1]) * log_terms.max(axis=1, keepdims=True)
    dropped = np.where(q < 2 * POSTERIOR_CUT, 2 * q, 0)
    odds = np.expm1(2 * np.minimum(delta, 50))
    doubt = q * ((1 - q) * odds + delta + dropped.sum(axis=1, keepdims=True)) + dropped

    def gradients(first: Floats, second: Floats) -> Floats:
        terms: Floats = np.concatenate([first, second / 2**0.5], axis=2) / weights[:, None] ** 0.5
        return terms

    g, gross = np.abs(gradients(z, z**2 - 1)), gradients(gross_z, gross_z**2 + 1)
    errors = doubt[..., None] * g + rounding(domain, len(x)) * q[..., None] * gross
    length = float(np.linalg.norm(q[..., None] * g)) or 1.0
    vector = float(np.linalg.norm(errors.sum(axis=0))) + FISHER_SLACK * length * (len(x) > 0)
    likelihood = delta.sum() * (1 + len(x)) + dropped.sum()
    return EncodingErrors(doubt, vector, length, float(likelihood))


def window_rounding(domain: Domain, shape: tuple[int, ...]) -> float:
    """Return a score's allowed error on sums (*grid, K), relative to its terms' magnitudes."""
    return rounding(domain, int(np.prod(shape[:-1])) + shape[-1], INTEGRAL_UNIT)
