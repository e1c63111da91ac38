"""The encoders in many shapes, as users call them, against blocked numpy and scikit-learn."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from sklearn.mixture import GaussianMixture

from unburst import VLAD, BagOfWords, FisherVector, fast
from unburst.reference.types import Floats, Mixture

from . import samples
from .blocked import BlockedFisher, BlockedWords
from .row import Peer, Row

PEER = "blocked numpy"
_TOLERANCE = 1e-3  # for the peer's sums in float32
_WORD_TOLERANCE = 2e-2  # its rounding gives a few descriptors to the second nearest center
# How far means lie from the origin, in deviations. With the first, nearly all posteriors matter.
_OVERLAPPING, _MIXED, _SEPARATE = 1, 5, 12


def fisher_rows() -> Iterator[Row]:
    yield _whole("SIFT", samples.descriptors(), samples.mixture(128))
    yield _whole("separate", *samples.generated(100_000, 64, 128, _SEPARATE))
    yield _whole("overlapping", *samples.generated(100_000, 64, 128, _OVERLAPPING))
    for shape in ((200_000, 32, 32), (20_000, 384, 32), (200_000, 8, 16), (10_000, 99, 1000)):
        yield _whole("generated", *samples.generated(*shape, _MIXED))


def transform_rows() -> Iterator[Row]:
    x, mixture = samples.generated(200_000, 64, 32, _MIXED)
    yield _sets(FisherVector(mixture=mixture), x, 2000, mixture, BlockedFisher(mixture))
    x, mixture = samples.descriptors(), samples.mixture(256)
    yield _sets(FisherVector(mixture=mixture), x, 100, mixture, BlockedFisher(mixture))
    for count, size, d, words in ((200, 256, 768, 32), (100, 1000, 128, 64)):
        x, mixture = samples.generated(count * size, d, words, _MIXED)
        yield _sets(
            VLAD(centers=mixture.means), x, count, mixture, BlockedWords(mixture.means).vlad
        )
    for count, size, d, words in ((400, 100, 64, 4000), (100, 2000, 32, 256)):
        x, mixture = samples.generated(count * size, d, words, _MIXED)
        peer = BlockedWords(mixture.means).bag
        yield _sets(BagOfWords(centers=mixture.means), x, count, mixture, peer)


def fit_rows() -> Iterator[Row]:
    yield _fit("SIFT", samples.descriptors()[:50_000], 64)
    yield _fit("SIFT", samples.descriptors()[:20_000, :32].copy(), 16)
    yield _fit("generated", samples.generated(100_000, 32, 32, _MIXED)[0], 32)


def _whole(kind: str, x: Floats, mixture: Mixture) -> Row:
    peer = BlockedFisher(mixture)
    return Row(
        f"`fisher_vector`, {len(x):,} × {x.shape[1]}, K = {len(mixture.weights):,}, {kind}",
        lambda: fast.fisher_vector(x, *mixture),
        [Peer(PEER, lambda: peer(x), _TOLERANCE)],
    )


def _sets(encoder: Any, x: Floats, count: int, mixture: Mixture, one: Callable[..., Any]) -> Row:
    sets = np.split(x, count)
    length = len(encoder.fit(sets[:1]).get_feature_names_out())

    def by_numpy() -> Floats:
        rows = np.empty((count, length))
        for row, each in zip(rows, sets, strict=True):
            row[:] = one(each)
        return rows

    return Row(
        f"`{type(encoder).__name__}.transform`, {count:,} sets of {len(sets[0]):,} × {x.shape[1]}, "
        f"K = {len(mixture.weights):,}",
        lambda: encoder.transform(sets),
        [Peer(PEER, by_numpy, _TOLERANCE if isinstance(one, BlockedFisher) else _WORD_TOLERANCE)],
    )


def _fit(kind: str, x: Floats, components: int) -> Row:
    def by_sklearn() -> Mixture:
        gmm = GaussianMixture(components, covariance_type="diag", random_state=0).fit(x)
        return Mixture(gmm.weights_, gmm.means_, gmm.covariances_)

    def shortfall(ours: Mixture, theirs: Mixture) -> float:
        """In each descriptor's log-likelihood; negative where ours is higher."""
        return (fast.log_likelihood(x, *theirs) - fast.log_likelihood(x, *ours)) / len(x)

    return Row(
        f"`FisherVector.fit`, {len(x):,} × {x.shape[1]}, K = {components}, {kind}",
        lambda: FisherVector(components).fit([x]).mixture_,
        [Peer("scikit-learn, float32", by_sklearn, 0, shortfall)],
        rounds=1,
    )
