"""Learning the PCA projection, k-means centers and the Gaussian mixture from descriptors."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.decomposition import PCA

from .. import fast
from ..datasets.errors import InputError, warn
from ..fast.jit import is_single
from ..fast.mixture import improve
from ..fast.projection import project
from ..fast.seeding import spread_out
from ..fast.threads import pieces
from ..reference.types import Floats, Mixture
from ..runtime.progress import Progress

SAMPLES = 500_000  # descriptors to learn a vocabulary from
_SEEDING_SAMPLES, _SEEDING_SAMPLES_EACH, _MOST_SEEDED_WORDS = 5_000, 20, 256
_WIDEST_COVARIANCE = 2048
# float32 finds a principal variance well if it is at least this share of the largest.
_LEAST_IN_FLOAT32 = 1e-4
_EM_STEPS, _LLOYD_STEPS, _STEPS_ON_ALL = 30, 8, 2
# The first steps only move components roughly into place, so fewer descriptors will do.
_ROUGH_SAMPLES = 100_000
# As a share of the variance of all descriptors: no component may shrink onto a repeated value.
_VARIANCE_FLOOR = 1e-4
_FARTHEST = 1e6  # standard deviations


class Projection(NamedTuple):
    """x -> (x − mean) @ axes, with mean (d₀,) and axes (d₀, d)."""

    mean: Floats
    axes: Floats

    def apply(self, x: Floats) -> Floats:
        """float32 stays float32. A glitch or a fill value is cut off, so that sums stay finite."""
        return project(x, self.mean, self.axes, _FARTHEST)


def fit_projection(sample: Floats, dimensions: int, *, whiten: bool = True) -> Projection:
    """PCA of the standardized sample, so that units do not matter; whitened to unit variance."""
    mean = sample.mean(axis=0, dtype=np.float64)
    extent = sample.max(axis=0).astype(np.float64) - sample.min(axis=0)
    if not extent.any():
        raise InputError("every training descriptor is the same; give recordings that vary")
    count = min(dimensions, *sample.shape)
    if sample.shape[1] > _WIDEST_COVARIANCE:
        per_unit = _inverse(sample.std(axis=0, dtype=np.float64), extent > 0)
        pca = PCA(count, svd_solver="randomized", random_state=0).fit((sample - mean) * per_unit)
        variances, axes = pca.explained_variance_, per_unit[:, None] * pca.components_.T
    else:
        single = is_single(sample) and bool(
            np.all((extent == 0) | (abs(np.log10(extent + 1e-99)) < 30))
        )
        variances, axes = _principal_axes(sample, mean, extent, count, single)
    varies = variances > 1e-9 * variances[0]
    return Projection(mean, axes[:, varies] / (np.sqrt(variances[varies]) if whiten else 1))


def _principal_axes(
    x: Floats, mean: Floats, extent: Floats, count: int, single: bool
) -> tuple[Floats, Floats]:
    """The largest variances of the standardized x, and their axes (d₀, count) in x's units."""
    dtype = np.float32 if single else np.float64
    origin, scale = mean.astype(dtype), _inverse(extent, extent > 0).astype(dtype)
    covariance = -len(x) * np.outer(*[(mean - origin) * scale] * 2)
    for rows in pieces(len(x), 2048):
        block = x[rows] - origin
        block *= scale
        covariance += block.T @ block
    per_unit = _inverse(np.sqrt(np.diag(covariance) / len(x)), extent > 0)
    variances, axes = np.linalg.eigh(covariance * np.outer(per_unit, per_unit) / (len(x) - 1))
    variances, axes = variances[::-1][:count], axes[:, ::-1][:, :count]
    if single and variances[-1] < _LEAST_IN_FLOAT32 * variances[0]:
        return _principal_axes(x, mean, extent, count, single=False)
    signs = np.sign(axes[np.abs(axes).argmax(axis=0), np.arange(count)])
    return variances, (scale * per_unit)[:, None] * axes * signs


def _inverse(values: Floats, where: NDArray[np.bool_]) -> Floats:
    inverse: Floats = np.divide(1, values, out=np.zeros_like(values), where=where)
    return inverse


def fit_centers(sample: Floats, words: int, seed: int, progress: Progress) -> Floats:
    """Lloyd's k-means. For thousands of words k-means++ costs more than it gains."""
    _check_enough(sample, words)
    random = np.random.default_rng(seed)
    centers = _first_centers(sample, words, seed, seeded=words <= _MOST_SEEDED_WORDS)
    for step in progress.over(range(_LLOYD_STEPS), f"Fitting {words} words", _LLOYD_STEPS):
        x = (
            sample
            if step >= _LLOYD_STEPS - _STEPS_ON_ALL
            else _part(sample, _ROUGH_SAMPLES, random)
        )
        nearest = fast.nearest_center(x, centers)
        counts = np.bincount(nearest, minlength=words)
        used = counts > 0
        sums = np.transpose([np.bincount(nearest, column, words) for column in x.T])
        centers[used] = sums[used] / counts[used, None]
        if step < _LLOYD_STEPS - 1:
            centers[~used] = x[random.integers(len(x), size=words - int(used.sum()))]
    return centers


def fit_mixture(
    sample: Floats, components: int, seed: int, progress: Progress, floor: float = _VARIANCE_FLOOR
) -> Mixture:
    """EM from k-means++ centers. `floor` is the least variance, as a share of the sample's."""
    _check_enough(sample, components)
    random = np.random.default_rng(seed)
    x, origin, unit = _standardized(sample)
    rough = _part(x, _ROUGH_SAMPLES, random)
    means = _first_centers(rough, components, seed, seeded=True)
    few = _part(rough, _SEEDING_SAMPLES + _SEEDING_SAMPLES_EACH * components, random)
    spread = np.mean((few - means[fast.nearest_center(few, means)]) ** 2, axis=0).clip(floor)
    mixture = Mixture(np.full(components, 1 / components), means, np.tile(spread, (components, 1)))
    for step in progress.over(range(_EM_STEPS), "Fitting the mixture", _EM_STEPS):
        mixture, _ = improve(x if step >= _EM_STEPS - _STEPS_ON_ALL else rough, mixture, floor)
    return Mixture(mixture.weights, origin + unit * mixture.means, unit**2 * mixture.variances)


def _standardized(sample: Floats) -> tuple[Floats, Floats, float]:
    """(sample − origin) / unit, with a mean variance of 1. float32 rounds far below the floor."""
    origin, blocks = sample.mean(axis=0, dtype=np.float64), pieces(len(sample), 1024)
    squares = sum(np.square(sample[rows] - origin).sum() for rows in blocks)
    unit, x = math.sqrt(squares / sample.size) or 1.0, np.empty(sample.shape, np.float32)
    for rows in blocks:
        np.multiply(sample[rows] - origin, 1 / unit, out=x[rows])
    return x, origin, unit


def _check_enough(sample: Floats, count: int) -> None:
    if len(sample) < count:
        raise InputError(
            f"{len(sample)} descriptors cannot fit {count} components or words; give more or "
            "longer recordings, or ask for fewer"
        )


def _first_centers(sample: Floats, count: int, seed: int, seeded: bool) -> Floats:
    random = np.random.default_rng(seed)
    if seeded:
        for most in (_SEEDING_SAMPLES + _SEEDING_SAMPLES_EACH * count, len(sample)):
            x = _part(sample, most, random)
            if len(chosen := spread_out(x, count, random)) == count:
                break
        centers = x[np.resize(chosen, count)]
    else:
        distinct = np.unique(_part(sample, 10 * count, random), axis=0)
        centers = np.resize(random.permutation(distinct), (count, sample.shape[1]))
    if len(np.unique(centers, axis=0)) < count:
        warn(f"fewer than {count} training descriptors differ, so components repeat")
    return centers.astype(np.float64)


def _part(sample: Floats, count: int, random: np.random.Generator) -> Floats:
    return sample if len(sample) <= count else sample[random.choice(len(sample), count, False)]
