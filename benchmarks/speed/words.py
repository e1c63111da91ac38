"""The nearest word, and the χ² kernel between bags of words."""

import functools
import importlib
from collections.abc import Iterator

import numpy as np
from sklearn.cluster import KMeans
from sklearn.metrics.pairwise import chi2_kernel

from unburst import fast
from unburst.reference.types import Floats, Ints

from . import samples, vlfeat
from .gaussian import counts
from .row import Peer, Row


def nearest_rows() -> Iterator[Row]:
    x, centers = samples.descriptors(), samples.centers(4000)
    faiss = functools.partial(importlib.import_module, "faiss")
    kmeans = KMeans(len(centers), init=centers, max_iter=1).fit(centers)
    kmeans.cluster_centers_ = centers

    def by_sklearn() -> object:
        kmeans._n_threads = fast.get_num_threads()  # else it keeps the number that `fit` saw
        return kmeans.predict(x)

    def by_faiss() -> object:
        return faiss().knn(x, centers, 1)[1][:, 0]

    def error(ours: Ints, theirs: Ints) -> float:
        """Rounding decides a near tie, so the distances are compared and not the indices."""
        first, second = (np.square(x - centers[k], dtype=float).sum(axis=1) for k in (ours, theirs))
        return float(np.abs(first - second).max() / second.mean())

    yield Row(
        "Nearest of 4,000 words, 100,000 × 64",
        lambda: fast.nearest_center(x, centers),
        [
            Peer("scikit-learn `KMeans.predict`", by_sklearn, 1e-5, error),
            Peer("faiss `knn`", by_faiss, 1e-5, error, faiss),
        ],
    )


def chi2_rows() -> Iterator[Row]:
    histograms = counts(1000, 4000)
    yield _chi2_row("two thirds zeros", histograms)
    yield _chi2_row("no zeros", histograms + 1)


def _chi2_row(kind: str, histograms: Floats) -> Row:
    x, y = np.split((histograms / histograms.sum(axis=1, keepdims=True)).astype(np.float32), 2)
    return Row(
        f"χ² kernel, 500 × 500 × 4000, {kind}",
        lambda: fast.chi2_kernel(x, y),
        [
            Peer("scikit-learn", lambda: chi2_kernel(x, y), 1e-4),
            Peer("VLFeat", lambda: vlfeat.chi2_kernel(x, y), 1e-4, load=vlfeat.library),
        ],
        rounds=2,
    )
