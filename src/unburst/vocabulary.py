"""Learning the PCA projection and the Gaussian mixture from a sample of descriptors."""

import warnings
from typing import NamedTuple

import numpy as np
from sklearn.cluster import kmeans_plusplus
from sklearn.decomposition import PCA

from . import fast
from .datasets.errors import InputError, InputWarning
from .progress import Progress
from .reference.types import Floats, Mixture

_EM_STEPS = 30
# As a share of the variance of all descriptors: no component may shrink onto a repeated value.
_VARIANCE_FLOOR = 1e-4


class Projection(NamedTuple):
    """x -> (x − mean) @ axes, with mean (d₀,) and axes (d₀, d)."""

    mean: Floats
    axes: Floats

    def apply(self, x: Floats) -> Floats:
        return (x - self.mean) @ self.axes


def fit_projection(sample: Floats, dimensions: int) -> Projection:
    """PCA of the standardized sample, so that units do not matter, scaled to unit variance."""
    x = sample.astype(np.float64)
    mean, deviation = x.mean(axis=0), x.std(axis=0)
    if not deviation.any():
        raise InputError("every training descriptor is the same; give recordings that vary")
    per_unit = np.divide(1, deviation, out=np.zeros_like(mean), where=deviation > 0)
    pca = PCA(min(dimensions, *x.shape), svd_solver="covariance_eigh").fit((x - mean) * per_unit)
    varies = pca.explained_variance_ > 1e-9 * pca.explained_variance_[0]
    axes = pca.components_[varies].T / np.sqrt(pca.explained_variance_[varies])
    return Projection(mean, per_unit[:, None] * axes)


def fit_mixture(sample: Floats, components: int, seed: int, progress: Progress) -> Mixture:
    """EM from k-means++ centers."""
    if len(sample) < components:
        raise InputError(
            f"{len(sample)} descriptors cannot fit {components} components; give more or longer "
            "recordings, or ask for fewer components"
        )
    means, _ = kmeans_plusplus(sample, components, random_state=seed)
    if len(np.unique(means, axis=0)) < components:
        message = f"fewer than {components} training descriptors differ, so components repeat"
        warnings.warn(message, InputWarning, stacklevel=2)
    floor = _VARIANCE_FLOOR * float(sample.var(axis=0).mean())
    nearest = fast.nearest_center(sample, means)
    spread = np.maximum(np.mean((sample - means[nearest]) ** 2, axis=0), floor)
    mixture = Mixture(np.full(components, 1 / components), means, np.tile(spread, (components, 1)))
    for _ in progress.over(range(_EM_STEPS), "Fitting the mixture", _EM_STEPS):
        mixture = fast.em_step(sample, *mixture, min_variance=floor)
    return mixture
