"""`BagOfWords`, `FisherVector` and `VLAD`: scikit-learn transformers for sets of descriptors.

X is a list with one array (N_i, d) for each sample, or a `Weighted`. The result is (len(X), F)
float64: plain sums, unless `normalization` is "l2", "power" (signed root, then l2) or "intra".
A sample that is too large for memory goes through `sums` and then `normalize`.
"""

import numbers
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from . import fast
from .classification.methods import Method, normalize
from .datasets.errors import warn
from .fast.threads import parallel_map
from .learning.vocabulary import SAMPLES, fit_centers, fit_mixture
from .reference import checks
from .reference.types import Floats, Mixture
from .runtime.progress import Progress

_Set = tuple[Floats, Floats]  # descriptors and their weights


@dataclass(frozen=True)
class Weighted:
    """One sample's descriptors (N, d), each of which counts as often as its weight (N,) says."""

    descriptors: ArrayLike
    weights: ArrayLike


class _Encoder(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Subclasses learn a vocabulary, or take one that was fitted elsewhere."""

    _given: str  # the parameter that holds such a vocabulary
    normalization: str | None
    max_samples: int
    random_state: Any

    def fit(self, X: Iterable[ArrayLike | Weighted], y: object = None) -> Self:
        """Learn the vocabulary from up to `max_samples` descriptors, drawn by weight."""
        self._method()
        if (given := getattr(self, self._given)) is not None:
            self._adopt(given)
            _sets(X, self._centers().shape[1])
        else:
            random = check_random_state(self.random_state)
            sample = _draw(_sets(X, None), _count("max_samples", self.max_samples), random)
            self._learn(sample, int(random.randint(2**31)))
        self._n_features_out = len(self._centers()) * self._block()
        return self

    def fit_transform(self, X: Iterable[ArrayLike | Weighted], y: object = None) -> Floats:
        sets = list(X)  # an iterator can be read only once
        return self.fit(sets).transform(sets)

    def transform(self, X: Iterable[ArrayLike | Weighted]) -> Floats:
        check_is_fitted(self)
        method, sets = self._method(), _sets(X, self._centers().shape[1])
        if empty := [n for n, (x, _) in enumerate(sets) if len(x) == 0]:
            warn(f"no descriptors in X{empty[:10]}, which give zero vectors")
        rows = np.empty((len(sets), self._n_features_out))
        for row, vector in zip(rows, parallel_map(lambda s: self._encode(*s), sets), strict=True):
            row[:] = normalize(vector, method, self._block())
        return rows

    def sums(self, chunks: Iterable[ArrayLike | Weighted]) -> Floats:
        """The plain sums (F,) of one sample, whose chunks (N_i, d) are read one at a time.

        Sums of other chunks, from any process, merge with these by addition.
        """
        check_is_fitted(self)
        total = np.zeros(self._n_features_out)
        for n, chunk in enumerate(chunks):
            [(x, weights)] = _sets([chunk], self._centers().shape[1], first=n)
            total += self._encode(x, weights)
        return total

    def normalize(self, sums: ArrayLike) -> Floats:
        """What `transform` gives for a sample with these sums (F,)."""
        check_is_fitted(self)
        if (total := checks.finite("sums", sums)).shape != (self._n_features_out,):
            raise ValueError(f"sums must have shape ({self._n_features_out},), got {total.shape}")
        return np.array(normalize(total, self._method(), self._block()), np.float64)

    def _method(self) -> Method:
        allowed = (None, "l2", "power", *(() if isinstance(self, BagOfWords) else ("intra",)))
        if self.normalization not in allowed:
            raise ValueError(f"normalization must be one of {allowed}, got {self.normalization!r}")
        return Method(self.normalization or "none")

    def __sklearn_clone__(self) -> Self:
        """Cloning would make a fitted GaussianMixture or KMeans forget what it learned."""
        copy: Self = super().__sklearn_clone__()
        setattr(copy, self._given, getattr(self, self._given))
        return copy

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = False
        return tags


class _HardEncoder(_Encoder):
    _given = "centers"

    def __init__(
        self,
        n_words: int = 64,
        *,
        centers: Any = None,
        normalization: str | None = None,
        max_samples: int = SAMPLES,
        random_state: Any = 0,
    ) -> None:
        self.n_words, self.centers, self.normalization = n_words, centers, normalization
        self.max_samples, self.random_state = max_samples, random_state

    def _learn(self, sample: Floats, seed: int) -> None:
        self.centers_ = fit_centers(sample, _count("n_words", self.n_words), seed, Progress(False))

    def _adopt(self, given: Any) -> None:
        if isinstance(given, BaseEstimator):
            check_is_fitted(given)
        self.centers_ = checks.centers(getattr(given, "cluster_centers_", given)).copy()

    def _centers(self) -> Floats:
        return self.centers_


class BagOfWords(_HardEncoder):
    """Counts of the nearest of `n_words` k-means centers: F = K.

    `centers` takes an array (K, d) or a fitted KMeans in their place.
    """

    def _block(self) -> int:
        return 1

    def _encode(self, x: Floats, weights: Floats) -> Floats:
        counts: Any = np.bincount(
            fast.nearest_center(x, self.centers_), weights, len(self.centers_)
        )
        return np.asarray(counts, np.float64)


class VLAD(_HardEncoder):
    """Summed residuals from the nearest of `n_words` k-means centers: F = K·d.

    `centers` takes an array (K, d) or a fitted KMeans in their place.
    """

    def _block(self) -> int:
        return int(self.centers_.shape[1])

    def _encode(self, x: Floats, weights: Floats) -> Floats:
        return fast.vlad(x, self.centers_, sample_weight=weights)


class FisherVector(_Encoder):
    """Gradients of a mixture of `n_components` Gaussians, as [G_μ1, G_σ1, …]: F = 2·K·d.

    `mixture` takes (weights, means, variances) in its place, or a fitted diagonal GaussianMixture,
    or VLFeat's priors, means and covariances as `scipy.io.loadmat` gives them.
    """

    _given = "mixture"

    def __init__(
        self,
        n_components: int = 16,
        *,
        mixture: Any = None,
        normalization: str | None = None,
        max_samples: int = SAMPLES,
        random_state: Any = 0,
    ) -> None:
        self.n_components, self.mixture, self.normalization = n_components, mixture, normalization
        self.max_samples, self.random_state = max_samples, random_state

    def _learn(self, sample: Floats, seed: int) -> None:
        components = _count("n_components", self.n_components)
        # The variance floor is one number, so each dimension is fitted in its own unit.
        origin, unit = sample.mean(axis=0), sample.std(axis=0)
        unit[unit <= 1e-14 * np.abs(origin)] = 1
        found = fit_mixture((sample - origin) / unit, components, seed, Progress(False))
        self.mixture_ = Mixture(
            found.weights, origin + unit * found.means, unit**2 * found.variances
        )

    def _adopt(self, given: Any) -> None:
        self.mixture_ = Mixture(*(part.copy() for part in checks.mixture(*_parameters(given))))

    def _centers(self) -> Floats:
        return self.mixture_.means

    def _block(self) -> int:
        return 2 * int(self.mixture_.means.shape[1])

    def _encode(self, x: Floats, weights: Floats) -> Floats:
        return fast.fisher_vector(x, *self.mixture_, sample_weight=weights)


def _parameters(given: Any) -> tuple[Any, Any, Any]:
    if isinstance(given, BaseEstimator):
        check_is_fitted(given)
        if (kind := getattr(given, "covariance_type", None)) != "diag":
            raise ValueError(f"mixture must have covariance_type='diag', got {kind!r}")
        return given.weights_, given.means_, given.covariances_
    if isinstance(given, Mapping) and {"priors", "means", "covariances"} <= set(given):
        priors, means, variances = (
            np.asarray(given[k]) for k in ("priors", "means", "covariances")
        )
        # MATLAB has no vectors, and keeps one component to a column.
        return (
            (priors.ravel(), means.T, variances.T)
            if priors.ndim == 2
            else (priors, means, variances)
        )
    if not isinstance(given, tuple | list) or len(given) != 3:
        raise ValueError(
            "mixture must be (weights, means, variances), a GaussianMixture, or a dict of priors, "
            f"means and covariances, got {type(given).__name__}"
        )
    return given[0], given[1], given[2]


def _sets(X: Iterable[ArrayLike | Weighted], d: int | None, first: int = 0) -> list[_Set]:
    sets = []
    for n, given in enumerate(X, first):
        values, weights = (
            (given.descriptors, given.weights) if isinstance(given, Weighted) else (given, None)
        )
        x = (
            np.empty(0) if values is None else checks.finite(f"X[{n}]", values)
        )  # None: OpenCV's way
        if x.shape != (0,):
            d = x.shape[-1] if d is None and x.ndim == 2 else d
            if x.ndim != 2 or x.shape[1] != d or not d:
                raise ValueError(
                    f"X must be a list of arrays (N, {d or 'd'}), but X[{n}] has shape {x.shape}"
                )
        sets.append((x, checks.sample_weight(weights, len(x))))
    return [(x.reshape(len(x), d or 0), weights) for x, weights in sets]


def _draw(sets: list[_Set], most: int, random: np.random.RandomState) -> Floats:
    weights = np.concatenate([np.empty(0), *(weights for _, weights in sets)])
    usable = np.flatnonzero(weights)
    if not len(usable):
        raise ValueError("X holds no descriptors to learn from")
    if np.ptp(weights[usable]) > 0:
        count = min(most, 4 * len(usable))
        usable = random.choice(usable, count, p=weights[usable] / weights.sum())
    chosen = np.sort(random.permutation(usable)[:most])
    ends = np.cumsum([0, *(len(x) for x, _ in sets)])
    parts = np.split(chosen, np.searchsorted(chosen, ends[1:-1]))
    rows = [x[part - first] for (x, _), part, first in zip(sets, parts, ends, strict=False)]
    return np.concatenate(rows, dtype=np.float64)


def _count(name: str, value: int) -> int:
    if not isinstance(value, numbers.Integral) or value < 1:
        raise ValueError(f"{name} must be a positive whole number, got {value!r}")
    return int(value)
