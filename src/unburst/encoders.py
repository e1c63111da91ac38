"""`BagOfWords`, `FisherVector` and `VLAD`: scikit-learn transformers for sets of descriptors.

X is a list with one array (N_i, d) for each sample, or a `Weighted`. The result is (len(X), F)
float64: plain sums, unless `normalization` is "l2", "power" (signed root, then l2) or "intra".
A sample that is too large for memory goes through `sums` and then `normalize`.
"""

import numbers
from collections import deque
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from .classification.vectors import Method, normalize
from .fast.blocks import Sums
from .fast.jit import remembered
from .fast.moments import PIECE, write_sums
from .fast.prepared_mixture import prepare
from .fast.threads import parallel_map
from .fast.words import Words
from .learning.vocabulary import SAMPLES, fit_centers, fit_mixture
from .reference import checks
from .reference.types import Floats, Ints, Mixture
from .runtime.errors import warn
from .runtime.progress import Progress

__all__ = ["VLAD", "BagOfWords", "FisherVector", "Weighted"]

# A batch's descriptors and vectors should stay in the cache.
_NUMBERS_IN_A_BATCH, _ENTRIES_IN_A_BATCH = 2**17, 2**20


@dataclass(frozen=True)
class Weighted:
    """One sample's descriptors (N, d), each of which counts as often as its weight (N,) says."""

    descriptors: ArrayLike
    weights: ArrayLike


class _Set(NamedTuple):
    descriptors: Floats  # (N, d)
    weights: Floats  # (N,)


class _Batch(NamedTuple):
    """Several sets, one after the other."""

    descriptors: Floats
    owner: Ints
    weights: Floats


def _read_sets(X: Iterable[ArrayLike | Weighted], d: int | None, first: int = 0) -> list[_Set]:
    """Check each set's shape and weights, without reading the descriptors' values."""
    sets = []
    for n, given in enumerate(X, first):
        values, weights = (
            (given.descriptors, given.weights) if isinstance(given, Weighted) else (given, None)
        )
        x = np.empty(0) if values is None else checks.real(f"X[{n}]", values)  # OpenCV gives None
        if x.shape != (0,):
            d = x.shape[-1] if d is None and x.ndim == 2 else d
            if x.ndim != 2 or x.shape[1] != d or not d:
                raise ValueError(
                    f"X must be a list of arrays (N, {d or 'd'}), but X[{n}] has shape {x.shape}"
                )
        sets.append((x, checks.sample_weight(weights, len(x))))
    return [_Set(x.reshape(len(x), d or 0), weights) for x, weights in sets]


def _check_finite(sets: list[_Set], first: int = 0) -> None:
    for n, (x, _) in enumerate(sets, first):
        checks.finite(f"X[{n}]", x)


def _batches(sets: list[_Set], entries: int) -> list[slice]:
    """Group small sets of one type into runs that fit the cache. A large set stays alone."""
    spans: list[slice] = []
    rows = 0
    for n, (x, _) in enumerate(sets):
        rows += len(x)
        start = spans[-1].start if spans else n
        fits = rows <= min(PIECE, _NUMBERS_IN_A_BATCH // x.shape[1])
        fits &= (n + 1 - start) * entries <= _ENTRIES_IN_A_BATCH
        if spans and fits and x.dtype == sets[start].descriptors.dtype:
            spans[-1] = slice(start, n + 1)
        else:
            spans.append(slice(n, n + 1))
            rows = len(x)
    return spans


def _join(sets: list[_Set]) -> _Batch:
    x, weights = sets[0] if len(sets) == 1 else map(np.concatenate, zip(*sets, strict=True))
    return _Batch(x, np.repeat(np.arange(len(sets)), [len(each) for each, _ in sets]), weights)


def _draw(sets: list[_Set], most: int, random: np.random.RandomState) -> Floats:
    """Draw up to `most` descriptors, each with a chance in proportion to its weight."""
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


# Such a function writes each set's sums to that set's row. It may skip the rows of empty sets.
_Write = Callable[[_Batch, Floats], None]


class _Encoder(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """The base of the encoders, which learn a vocabulary or take one that was fitted elsewhere."""

    _given: str  # the parameter that holds such a vocabulary
    normalization: str | None
    max_samples: int
    random_state: Any

    def fit(self, X: Iterable[ArrayLike | Weighted], y: object = None) -> Self:
        """Learn the vocabulary from up to `max_samples` descriptors, drawn by weight."""
        self._method()
        if (given := getattr(self, self._given)) is not None:
            self._adopt(given)
            _check_finite(_read_sets(X, self._centers().shape[1]))
        else:
            random = check_random_state(self.random_state)
            _check_finite(sets := _read_sets(X, None))
            sample = _draw(sets, _count("max_samples", self.max_samples), random)
            self._learn(sample, int(random.randint(2**31)))
        self._n_features_out = len(self._centers()) * self._block()
        return self

    def fit_transform(self, X: Iterable[ArrayLike | Weighted], y: object = None) -> Floats:
        sets = list(X)  # an iterator can be read only once
        return self.fit(sets).transform(sets)

    def transform(self, X: Iterable[ArrayLike | Weighted]) -> Floats:
        check_is_fitted(self)
        method, sets = self._method(), _read_sets(X, self._centers().shape[1])
        if empty := [n for n, (x, _) in enumerate(sets) if len(x) == 0]:
            warn(f"no descriptors in X{empty[:10]}, which give zero vectors")
        return self._encode(sets, self._writer(), method)

    def sums(self, chunks: Iterable[ArrayLike | Weighted]) -> Floats:
        """Return the plain sums (F,) of one sample, whose chunks (N_i, d) are read one at a time.

        Sums of other chunks, from any process, merge with these by addition.
        """
        check_is_fitted(self)
        total, write = np.zeros(self._n_features_out), self._writer()
        for n, chunk in enumerate(chunks):
            sets = _read_sets([chunk], self._centers().shape[1], first=n)
            total += self._encode(sets, write, Method("none"), first=n)[0]
        return total

    def normalize(self, sums: ArrayLike) -> Floats:
        """Normalize a sample's sums (F,) into the vector that `transform` would give."""
        check_is_fitted(self)
        if (total := checks.finite("sums", sums)).shape != (self._n_features_out,):
            raise ValueError(f"sums must have shape ({self._n_features_out},), got {total.shape}")
        return np.array(normalize(total, self._method(), self._block()), np.float64)

    def _encode(self, sets: list[_Set], write: _Write, method: Method, first: int = 0) -> Floats:
        rows = np.empty((len(sets), self._n_features_out))

        def fill(span: slice) -> None:
            theirs = rows[span]
            theirs[[not len(x) for x, _ in sets[span]]] = 0
            write(_join(sets[span]), theirs)
            if method.name != "none":
                theirs[:] = normalize(theirs, method, self._block())

        try:
            deque(parallel_map(fill, _batches(sets, rows.shape[1])), maxlen=0)
        except ValueError:
            _check_finite(sets, first)  # the kernels notice NaN, but cannot say in which set
            raise
        return rows

    def _method(self) -> Method:
        allowed = (None, "l2", "power", *(() if isinstance(self, BagOfWords) else ("intra",)))
        if self.normalization not in allowed:
            raise ValueError(f"normalization must be one of {allowed}, got {self.normalization!r}")
        return Method(self.normalization or "none")

    def __sklearn_clone__(self) -> Self:
        """Keep a given GaussianMixture or KMeans as it is, since its clone would be unfitted."""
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
    """Counts the descriptors nearest to each of `n_words` k-means centers, so F = K.

    To skip k-means, give `centers` as an array (K, d) or a fitted KMeans.
    """

    def _block(self) -> int:
        return 1

    def _writer(self) -> _Write:
        words = remembered(Words, checks.centers(self.centers_))

        def write(batch: _Batch, rows: Floats) -> None:
            bins = batch.owner * rows.shape[1] + words.nearest(batch.descriptors)
            rows[:] = np.bincount(bins, batch.weights, rows.size).reshape(rows.shape)

        return write


class VLAD(_HardEncoder):
    """Sums the residuals from the nearest of `n_words` k-means centers, so F = K·d.

    To skip k-means, give `centers` as an array (K, d) or a fitted KMeans.
    """

    def _block(self) -> int:
        return int(self.centers_.shape[1])

    def _writer(self) -> _Write:
        words = remembered(Words, checks.centers(self.centers_))

        def write(batch: _Batch, rows: Floats) -> None:
            x, owner, weights = batch
            rows[:] = 0
            out = rows.reshape(len(rows), *words.centers.shape)
            words.add_residuals(x, words.nearest(x), owner, weights, out)

        return write


class FisherVector(_Encoder):
    """Sums the gradients of `n_components` Gaussians, as [G_μ1, G_σ1, …], so F = 2·K·d.

    To skip fitting, give `mixture` as (weights, means, variances), as a fitted diagonal
    GaussianMixture, or as VLFeat's priors, means and covariances from `scipy.io.loadmat`.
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
        found = fit_mixture(
            (sample - origin) / unit, components, seed, Progress(False), thorough=True
        )
        self.mixture_ = Mixture(
            found.weights, origin + unit * found.means, unit**2 * found.variances
        )

    def _adopt(self, given: Any) -> None:
        self.mixture_ = Mixture(*(part.copy() for part in checks.mixture(*_parameters(given))))

    def _centers(self) -> Floats:
        return self.mixture_.means

    def _block(self) -> int:
        return 2 * int(self.mixture_.means.shape[1])

    def _writer(self) -> _Write:
        model = prepare(checks.mixture(*self.mixture_))
        components, d = model.mixture.means.shape

        def write(batch: _Batch, rows: Floats) -> None:
            x, owner, weights = batch
            sums = Sums(np.empty((len(rows), components, 1)), rows.reshape(-1, components, 2, d))
            write_sums(x, np.arange(len(x)), owner, model, sums, weights[:, None])

        return write


def _parameters(given: Any) -> tuple[Any, Any, Any]:
    if isinstance(given, BaseEstimator):
        check_is_fitted(given)
        if (kind := getattr(given, "covariance_type", None)) != "diag":
            raise ValueError(f"mixture must have covariance_type='diag', got {kind!r}")
        return given.weights_, given.means_, given.covariances_
    if isinstance(given, Mapping) and {"priors", "means", "covariances"} <= set(given):
        priors, means, variances = given["priors"], given["means"], given["covariances"]
        if np.ndim(priors) == 2:  # MATLAB has no vectors, and keeps each component in a column
            return np.ravel(priors), np.transpose(means), np.transpose(variances)
        return priors, means, variances
    if not isinstance(given, tuple | list) or len(given) != 3:
        raise ValueError(
            "mixture must be (weights, means, variances), a GaussianMixture, or a dict of priors, "
            f"means and covariances, got {type(given).__name__}"
        )
    return given[0], given[1], given[2]


def _count(name: str, value: int) -> int:
    if not isinstance(value, numbers.Integral) or value < 1:
        raise ValueError(f"{name} must be a positive whole number, got {value!r}")
    return int(value)
