"""A mixture in the form that the kernels read, for float32 and for float64 arithmetic.

Densities are kept as costs in bits: −log₂ of the joint density, less a constant `base`.
"""

import functools
import math
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from ..reference.types import Floats, Mixture
from .jit import remembered
from .jit.wide import padded

# Posteriors below this are dropped. The loss adds up with N while
# a vector of well-fitted descriptors grows only with √N, so VLFeat's 1e-6 would be too coarse.
POSTERIOR_CUT = 1e-8
TILE = 3  # components whose costs are held in registers. Four would not fit in AVX2's
# A dimension costs ½ log₂ e bits on average. Taking that off as they add up keeps rounding small.
USUAL_COST, STRETCH = 0.75, 32

_ROUNDING = 2.5e-8  # float32's, relative, as a root mean square
_FARTHEST_SHIFT = 1e3


class Densities(NamedTuple):
    """The terms of each component's cost, which is start + Σ z² − USUAL_COST · d + peak.

    z = (x − origin) · slope − shift takes one operation for each component. If the components lie
    `far_apart`, that would cancel even in float64, so z = (x − shift) · slope is used instead.
    """

    far_apart: bool
    origin: Floats  # (d,)
    lines: Floats  # (K / TILE, d, 2, TILE) slopes and shifts
    ends: Floats  # (2, K) start and peak, the fraction and the whole part of one constant
    base: float
    cut: Floats  # (K,)
    # The rounding error that float32 may add to a cost, as a root mean square:
    noise: Floats  # (K,) the part that differs between descriptors
    bias: Floats  # (K,) the part that is the same for all
    noise_per_bit: float  # the part that grows with each bit of the cost


class Whitening(NamedTuple):
    """The constants that turn sums of x − center into the gradients of Eq. 1 and 2."""

    centers: Floats  # (K, D) the means, rounded to the type. D is d, padded to whole vectors
    scales: Floats  # (K, 2, D) float64: what that rounding took off, and 1 / √σ
    factors: Floats  # (K, 2) float64


class Form(NamedTuple):
    densities: Densities
    whitening: Whitening


class Prepared:
    """A mixture with its float64 and float32 forms, each made when it is first needed."""

    def __init__(self, weights: Floats, means: Floats, variances: Floats) -> None:
        self.mixture = Mixture(weights, means, variances)

    @functools.cached_property
    def double(self) -> Form:
        return Form(_densities(self.mixture, np.float64), _whitening(self.mixture, np.float64))

    @functools.cached_property
    def single(self) -> Form | None:
        """The float32 form, or None if it could overflow or put a cost off by 0.01 bits."""
        weights, means, variances = self.mixture
        in_range = 1e-16 < variances.min() <= variances.max() < 1e16 and np.abs(means).max() < 1e30
        if not in_range or weights.min() < 1e-12 * weights.max():
            return None
        densities = _densities(self.mixture, np.float32)
        if densities.bias.max() > 0.01:
            return None
        return Form(densities, _whitening(self.mixture, np.float32))


def prepare(mixture: Mixture) -> Prepared:
    """Prepare a mixture that has been checked, or return it from the cache."""
    return remembered(Prepared, *mixture)


def whitening_factors(weights: Floats) -> Floats:
    """Return the factors (K, 2) that turn Σq·z and Σq·(z² − 1) into Eq. 1 and 2."""
    return 1 / np.sqrt(np.outer(weights, [1, 2]))


def _densities(mixture: Mixture, dtype: DTypeLike) -> Densities:
    weights, means, variances = mixture
    (components, d), shares = means.shape, weights / weights.max()
    slopes = np.sqrt(0.5 / math.log(2) / variances).astype(dtype)
    origin = np.einsum("k,kj->j", shares / shares.sum(), means).astype(dtype)
    shifts = (means - origin) * slopes
    bias = 2 * _ROUNDING * np.sqrt(d + np.einsum("kj,kj->k", shifts, shifts))
    if far_apart := dtype == np.float64 and bool(np.abs(shifts).max() > _FARTHEST_SHIFT):
        origin, shifts = np.zeros(d), means
    lines = np.zeros((2, components + -components % TILE, d), dtype)
    lines[0, :components], lines[1, :components] = slopes, shifts
    peaks = 0.5 * np.log2(2 * math.pi * variances).sum(axis=1) - np.log2(weights)
    middle = float(np.average(peaks, weights=shares))
    peaks -= middle
    ends = np.full((2, lines.shape[1]), np.inf, dtype)
    ends[:, :components] = peaks - np.rint(peaks), np.rint(peaks)
    noise_per_bit = _ROUNDING * math.sqrt(1 + d / 3)
    return Densities(
        far_apart,
        origin,
        lines.reshape(2, -1, TILE, d).transpose(1, 3, 0, 2).copy(),
        ends,
        middle + USUAL_COST * d,
        # Gradients are divided by √π_k, so a rare component keeps fainter posteriors.
        POSTERIOR_CUT * np.sqrt(shares),
        noise_per_bit * (np.abs(peaks) + USUAL_COST * min(d, STRETCH)),
        bias,
        noise_per_bit,
    )


def _whitening(mixture: Mixture, dtype: DTypeLike) -> Whitening:
    centers = mixture.means.astype(dtype)
    scales = np.stack([mixture.means - centers, 1 / np.sqrt(mixture.variances)], axis=1)
    return Whitening(padded(centers, dtype), padded(scales), whitening_factors(mixture.weights))
