"""Gaussian normalization, against the paper's own recipe in numpy: sort, then scatter."""

from collections.abc import Iterator

import numpy as np

from unburst import fast
from unburst.reference.types import Floats

from .row import Peer, Row, relative_error

VARIANCE = 0.1


def rows() -> Iterator[Row]:
    yield _row("1000 × 4000 counts", counts(1000, 4000))
    yield _row("200 × 65,536 floats", floats(200, 65_536))


def counts(count: int, bins: int) -> Floats:
    """Bursty histograms: about two thirds of the bins are empty, and a few hold hundreds."""
    rng = np.random.default_rng(0)
    return rng.poisson(rng.lognormal(-1.5, 2, (count, bins)).clip(max=2000)).astype(np.float64)


def floats(count: int, bins: int) -> Floats:
    """Signed and heavy-tailed, as Fisher vectors are."""
    return np.random.default_rng(0).standard_t(3, (count, bins))


def _row(size: str, x: Floats) -> Row:
    def error(ours: Floats, theirs: Floats) -> float:
        return relative_error(ours, _average_ties(x, theirs))

    return Row(
        f"Gaussian normalization, {size}",
        lambda: fast.gaussian_normalize(x, VARIANCE),
        [Peer("numpy `argsort` and scatter", lambda: _sort_and_scatter(x), error=error)],
    )


def _sort_and_scatter(x: Floats) -> Floats:
    """Does less than we do: equal bins get whichever ranks the sort gives them."""
    profile = np.exp(-((np.arange(x.shape[1]) / x.shape[1]) ** 2) / (4 * VARIANCE))
    out = np.empty(x.shape)
    np.put_along_axis(out, np.argsort(-np.abs(x), axis=1), profile, axis=1)
    out *= np.sign(x)
    out /= np.sqrt(np.einsum("ij,ij->i", out, out))[:, None]
    return out


def _average_ties(x: Floats, ranked: Floats) -> Floats:
    out = np.empty(x.shape)
    for values, heights, row in zip(x, np.abs(ranked), out, strict=True):
        _, level, sizes = np.unique(np.abs(values), return_inverse=True, return_counts=True)
        row[:] = np.sign(values) * (np.bincount(level, heights) / sizes)[level]
        row /= np.linalg.norm(row)
    return out
