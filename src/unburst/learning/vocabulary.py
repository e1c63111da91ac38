"""Learning the PCA projection, k-means centers and the Gaussian mixture from descriptors."""

from typing import NamedTuple

import numpy as np
from sklearn.cluster import kmeans_plusplus
from sklearn.decomposition import PCA

from .. import fast
from ..datasets.errors import InputError, warn
from ..reference.types import Floats, Mixture
from ..runtime.progress import Progress

SAMPLES = 500_000  # descriptors to learn a vocabulary from
_MOST_SEEDING_SAMPLES, _MOST_SEEDED_WORDS = 100_000, 256
_WIDEST_COVARIANCE = 2048
_EM_STEPS, _LLOYD_STEPS, _STEPS_ON_ALL = 30, 8, 2
# The first steps only move components roughly into place, so fewer descriptors will do.
_ROUGH_SAMPLES = 100_000
# As a share of the variance of all descriptors: no component may shrink onto a repeated value.
VARIANCE_FLOOR = 1e-4
_FARTHEST = 1e6  # standard deviations


class Projection(NamedTuple):
    """x -> (x − mean) @ axes, with mean (d₀,) and axes (d₀, d)."""

    mean: Floats
    axes: Floats

    def apply(self, x: Floats) -> Floats:
        """A sensor's glitch or fill value is cut off, so that later sums stay finite."""
        with np.errstate(over="ignore", invalid="ignore"):
            y = (x - self.mean) @ self.axes
        return np.fmin(np.fmax(y, -_FARTHEST, out=y), _FARTHEST, out=y)  # unlike clip, ends NaN too


def fit_projection(sample: Floats, dimensions: int, *, whiten: bool = True) -> Projection:
    """PCA of the standardized sample, so that units do not matter; whitened to unit variance."""
    x = sample.astype(np.float64)
    mean, deviation = x.mean(axis=0), x.std(axis=0)
    if not deviation.any():
        raise InputError("every training descriptor is the same; give recordings that vary")
    per_unit = np.divide(1, deviation, out=np.zeros_like(mean), where=deviation > 0)
    solver = "covariance_eigh" if x.shape[1] <= _WIDEST_COVARIANCE else "randomized"
    pca = PCA(min(dimensions, *x.shape), svd_solver=solver, random_state=0)
    pca.fit((x - mean) * per_unit)
    varies = pca.explained_variance_ > 1e-9 * pca.explained_variance_[0]
    lengths = np.sqrt(pca.explained_variance_[varies]) if whiten else 1
    return Projection(mean, per_unit[:, None] * (pca.components_[varies].T / lengths))


def fit_centers(sample: Floats, words: int, seed: int, progress: Progress) -> Floats:
    """Lloyd's k-means. For thousands of words k-means++ costs more than it gains."""
    random = np.random.default_rng(seed)
    centers = _first_centers(sample, words, seed, spread_out=words <= _MOST_SEEDED_WORDS)
    for step in progress.over(range(_LLOYD_STEPS), f"Fitting {words} words", _LLOYD_STEPS):
        x = (
            sample
            if step >= _LLOYD_STEPS - _STEPS_ON_ALL
            else draw_rows(sample, _ROUGH_SAMPLES, random)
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
    sample: Floats, components: int, seed: int, progress: Progress, floor: float = VARIANCE_FLOOR
) -> Mixture:
    """EM from k-means++ centers. `floor` is the least variance, as a share of the sample's."""
    rough = draw_rows(sample, _ROUGH_SAMPLES, np.random.default_rng(seed))
    means = _first_centers(rough, components, seed, spread_out=True)
    floor *= float(rough.var(axis=0).mean()) or 1
    nearest = fast.nearest_center(rough, means)
    spread = np.maximum(np.mean((rough - means[nearest]) ** 2, axis=0), floor)
    mixture = Mixture(np.full(components, 1 / components), means, np.tile(spread, (components, 1)))
    for step in progress.over(range(_EM_STEPS), "Fitting the mixture", _EM_STEPS):
        x = sample if step >= _EM_STEPS - _STEPS_ON_ALL else rough
        mixture = fast.em_step(x, *mixture, min_variance=floor)
    return mixture


def check_enough(sample: Floats, count: int) -> None:
    if len(sample) < count:
        raise InputError(
            f"{len(sample)} descriptors cannot fit {count} components or words; give more or "
            "longer recordings, or ask for fewer"
        )


def warn_of_repeats(distinct: int, count: int) -> None:
    if distinct < count:
        warn(f"fewer than {count} training descriptors differ, so components repeat")


def _first_centers(sample: Floats, count: int, seed: int, spread_out: bool) -> Floats:
    check_enough(sample, count)
    random = np.random.default_rng(seed)
    if spread_out:
        x = draw_rows(sample, max(_MOST_SEEDING_SAMPLES, count), random)
        centers: Floats = kmeans_plusplus(x, count, random_state=seed)[0]
    else:
        distinct = np.unique(draw_rows(sample, 10 * count, random), axis=0)
        centers = np.resize(random.permutation(distinct), (count, sample.shape[1]))
    warn_of_repeats(len(np.unique(centers, axis=0)), count)
    return centers.astype(np.float64)


def draw_rows(sample: Floats, count: int, random: np.random.Generator) -> Floats:
    return sample if len(sample) <= count else sample[random.choice(len(sample), count, False)]
