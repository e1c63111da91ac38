"""The Fisher vector and EM."""

import functools
import importlib
from collections.abc import Iterator

import numpy as np
from sklearn.mixture import GaussianMixture

from unburst import fast
from unburst.reference.types import Floats, Mixture

from . import samples, vlfeat
from .row import Peer, Row, relative_error

_TYPES = ("float32", "float64")  # in which a peer computes
_TOLERANCE = 2e-3  # for sums in float32


def fisher_rows() -> Iterator[Row]:
    return map(_fisher_row, (128, 256))


def em_rows() -> Iterator[Row]:
    return map(_em_row, (128, 256))


def _fisher_row(components: int) -> Row:
    x, mixture = samples.descriptors(), samples.mixture(components)
    skimage = functools.partial(importlib.import_module, "skimage.feature")

    def from_vlfeat(ours: Floats, theirs: Floats) -> float:
        return relative_error(ours, len(x) * theirs.swapaxes(0, 1).ravel())

    def from_skimage(ours: Floats, theirs: Floats) -> float:
        means, variances = theirs[components:].reshape(2, components, -1)
        return from_vlfeat(ours, np.stack([means, -variances]))

    def by_skimage(dtype: str) -> Peer:
        data, gmm = x.astype(dtype), _estimator(mixture, dtype)
        name, run = f"scikit-image, {dtype}", lambda: skimage().fisher_vector(data, gmm)
        return Peer(name, run, _TOLERANCE, from_skimage, skimage)

    by_vlfeat = functools.partial(vlfeat.fisher_vector, x, mixture)
    return Row(
        f"Fisher vector, 100,000 × 64, K = {components}",
        lambda: fast.fisher_vector(x, *mixture),
        [
            *map(by_skimage, _TYPES),
            Peer("VLFeat, float32", by_vlfeat, _TOLERANCE, from_vlfeat, vlfeat.library),
        ],
    )


def _em_row(components: int) -> Row:
    x, start = samples.descriptors(), samples.mixture(components)

    def by_sklearn(data: Floats) -> Mixture:
        # `fit` would add a second expectation, and so double the peer's time.
        gmm = _estimator(start, data.dtype.name)
        gmm._m_step(data, gmm._e_step(data)[1])
        return Mixture(gmm.weights_, gmm.means_, gmm.covariances_)

    def error(ours: Mixture, theirs: Mixture) -> float:
        return float(np.max(list(map(relative_error, ours, theirs))))

    runs = {dtype: functools.partial(by_sklearn, x.astype(dtype)) for dtype in _TYPES}
    return Row(
        f"One EM iteration, 100,000 × 64, K = {components}",
        lambda: fast.em_step(x, *start),
        [Peer(f"scikit-learn, {dtype}", run, _TOLERANCE, error) for dtype, run in runs.items()],
    )


def _estimator(mixture: Mixture, dtype: str) -> GaussianMixture:
    gmm = GaussianMixture(len(mixture.weights), covariance_type="diag")
    gmm.weights_, gmm.means_, gmm.covariances_ = (values.astype(dtype) for values in mixture)
    gmm.precisions_cholesky_ = 1 / np.sqrt(gmm.covariances_)
    return gmm
