"""Learning the PCA projection, k-means centers and the Gaussian mixture from descriptors."""

import math
from collections import Counter
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..fast.jit import is_single
from ..fast.mixture import improve, spread_out
from ..fast.projection import project
from ..fast.threads import pieces
from ..fast.words import Words
from ..reference.types import Floats, Ints, Mixture
from ..runtime.errors import InputError, warn
from ..runtime.progress import Progress

SAMPLES = 500_000  # descriptors to learn a vocabulary from
_FARTHEST = 1e6  # standard deviations, at which a projected value is cut off
_WIDEST_COVARIANCE = 2048  # wider descriptors get a randomized PCA
# float32 finds a principal variance well if it is at least this share of the largest.
_LEAST_IN_FLOAT32 = 1e-4
_SEEDING_SAMPLES, _SEEDING_SAMPLES_EACH, _MOST_SEEDED_WORDS = 5_000, 20, 256
_LLOYD_STEPS, _STEPS_ON_ALL = 8, 2
_FIRST_EM_STEPS, _ROUGH_EM_STEPS, _MOST_EM_STEPS = 12, 8, 100
_MOST_SPARE_COMPONENTS = 128
# The first steps only move components roughly into place, so fewer descriptors will do.
_ROUGH_SAMPLES, _FIRST_SAMPLES_EACH = 100_000, 250
_QUICK_SAMPLES, _QUICK_SAMPLES_EACH = 32_000, 100
_CONVERGED = 1e-4  # EM stops when a step gains less log-likelihood for each descriptor
_STRIDE = 1.8  # EM's steps are made this many times as long; from 2 on, it may diverge
# No component's variance may fall below this share of that of all descriptors.
_VARIANCE_FLOOR = 1e-4


class Projection(NamedTuple):
    """The linear map x -> (x − mean) @ axes, with mean (d₀,) and axes (d₀, d)."""

    mean: Floats
    axes: Floats

    def apply(self, x: Floats) -> Floats:
        """Project x, keeping float32. Huge values are cut off, so that sums stay finite."""
        return project(x, self.mean, self.axes, _FARTHEST)


def taking_turns(strata: Ints, seed: int) -> Ints:
    """Return an order in which to sample files: random, but with the strata taking turns."""
    order = np.random.default_rng(seed).permutation(len(strata))
    seen: Counter[int] = Counter()
    turns = []
    for stratum in strata[order].tolist():
        turns.append(seen[stratum])
        seen[stratum] += 1
    return order[np.argsort(turns, kind="stable")]


def fit_projection(sample: Floats, dimensions: int, *, whiten: bool = True) -> Projection:
    """Fit a PCA to the standardized sample, so that units do not matter."""
    mean = sample.mean(axis=0, dtype=np.float64)
    extent = sample.max(axis=0).astype(np.float64) - sample.min(axis=0)
    if not extent.any():
        raise InputError("every training descriptor is the same; give recordings that vary")
    count = min(dimensions, *sample.shape)
    if sample.shape[1] > _WIDEST_COVARIANCE:
        from sklearn.decomposition import PCA  # slow to import, and rarely needed

        per_unit = _inverse(sample.std(axis=0, dtype=np.float64), extent > 0)
        pca = PCA(count, svd_solver="randomized", random_state=0).fit((sample - mean) * per_unit)
        variances, axes = pca.explained_variance_, per_unit[:, None] * pca.components_.T
    else:
        varying = extent[extent > 0]
        single = is_single(sample) and bool(varying.min() > 1e-30 and varying.max() < 1e30)
        variances, axes = _principal_axes(sample, mean, extent, count, single)
    varies = variances > 1e-9 * variances[0]
    return Projection(mean, axes[:, varies] / (np.sqrt(variances[varies]) if whiten else 1))


def _principal_axes(
    x: Floats, mean: Floats, extent: Floats, count: int, single: bool
) -> tuple[Floats, Floats]:
    """Return the largest variances of the standardized x, and their axes in x's own units.

    If `single`, float32 is tried first.
    """
    dtype: type[np.floating[Any]] = np.float32 if single else np.float64
    origin, scale = mean.astype(dtype), _inverse(extent, extent > 0).astype(dtype)
    rounding = (mean - origin) * scale
    covariance = -len(x) * np.outer(rounding, rounding)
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
    """Fit k-means. Many words are seeded at random, since k-means++ would gain too little."""
    _check_enough(sample, words)
    random = np.random.default_rng(seed)
    if words <= _MOST_SEEDED_WORDS:
        centers = _seeds(sample, words, 0, random)
    else:
        distinct = np.unique(_subsample(sample, 10 * words, random), axis=0)
        centers = _repeat_to(random.permutation(distinct)[:words], words)
    for step in progress.over(range(_LLOYD_STEPS), f"Fitting {words} words", _LLOYD_STEPS):
        is_rough = step < _LLOYD_STEPS - _STEPS_ON_ALL
        x = _subsample(sample, _ROUGH_SAMPLES, random) if is_rough else sample
        vocabulary, residuals = Words(centers), np.zeros((1, *centers.shape))
        nearest = vocabulary.nearest(x)
        vocabulary.add_residuals(x, nearest, np.zeros_like(nearest), np.ones(len(x)), residuals)
        counts = np.bincount(nearest, minlength=words)
        used = counts > 0
        centers[used] += residuals[0, used] / counts[used, None]
        if step < _LLOYD_STEPS - 1:
            centers[~used] = x[random.integers(len(x), size=words - int(used.sum()))]
    return centers


def fit_mixture(
    sample: Floats,
    components: int,
    seed: int,
    progress: Progress,
    floor: float = _VARIANCE_FLOOR,
    *,
    thorough: bool = False,
) -> Mixture:
    """Fit a Gaussian mixture by a few steps of EM or, if `thorough`, until it converges.

    `floor` is the least variance, as a share of the sample's.
    """
    _check_enough(sample, components)
    x, origin, unit = _standardized(sample)
    random = np.random.default_rng(seed)
    rough = _subsample(x, _ROUGH_SAMPLES, random)
    spare = min(components * (2 if thorough else 1), _MOST_SPARE_COMPONENTS, len(rough) // 50)
    size = max(_FIRST_SAMPLES_EACH * components, _SEEDING_SAMPLES)
    if not thorough:
        size = min(size, max(_QUICK_SAMPLES, _QUICK_SAMPLES_EACH * components))
    means = _seeds(rough, components, spare, random)
    mixture = _first_mixture(
        lambda: _subsample(rough, size, random), means, components, floor, progress
    )
    stages = [(x, _MOST_EM_STEPS)] if thorough else [(rough, _ROUGH_EM_STEPS), (x, 1)]
    for part, most in stages:
        steps = progress.over(range(most), "Fitting the mixture", most)
        mixture = converge(part, mixture, floor, steps)
    return Mixture(mixture.weights, origin + unit * mixture.means, unit**2 * mixture.variances)


def _first_mixture(
    draw: Callable[[], Floats], means: Floats, components: int, floor: float, progress: Progress
) -> Mixture:
    """Run EM from these means, and merge the result down to `components` components.

    The spare components find clusters that k-means++ has missed.
    """
    count, part = len(means), draw()
    spread = np.mean((part - means[Words(means).nearest(part)]) ** 2, axis=0).clip(floor)
    mixture = Mixture(np.full(count, 1 / count), means, np.tile(spread, (count, 1)))
    for _ in progress.over(range(_FIRST_EM_STEPS), "Placing the components", _FIRST_EM_STEPS):
        mixture = improve(draw(), mixture, floor)[0]
    # A component that has shrunk onto a stray descriptor or two would seem too good to merge.
    weights = mixture.weights * np.where(mixture.weights * len(part) < 3, 1e-3, 1)
    return merge(mixture._replace(weights=weights / weights.sum()), components)


def _standardized(sample: Floats) -> tuple[Floats, Floats, float]:
    """Return (sample − origin) / unit in float32 with a mean variance of 1, origin and unit."""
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


def _seeds(sample: Floats, count: int, spare: int, random: np.random.Generator) -> Floats:
    """Seed by k-means++ on a subsample, or on all descriptors if too few of those differ."""
    for most in (_SEEDING_SAMPLES + _SEEDING_SAMPLES_EACH * count, len(sample)):
        x = _subsample(sample, most, random)
        if len(chosen := spread_out(x, count + spare, random)) >= count:
            break
    return _repeat_to(x[chosen], count)


def _repeat_to(distinct: Floats, count: int) -> Floats:
    if len(distinct) < count:
        warn(f"fewer than {count} training descriptors differ, so components repeat")
    return np.resize(distinct, (max(count, len(distinct)), distinct.shape[1])).astype(np.float64)


def _subsample(sample: Floats, count: int, random: np.random.Generator) -> Floats:
    return sample if len(sample) <= count else sample[random.choice(len(sample), count, False)]


def converge(x: Floats, mixture: Mixture, floor: float, steps: Iterable[int]) -> Mixture:
    """Run EM with lengthened steps. If one lowers the likelihood, the plain step replaces it."""
    tried, reached = mixture, -np.inf
    for _ in steps:
        plain, likelihood = improve(x, tried, floor)
        if likelihood < reached and tried is not mixture:
            tried = mixture
            continue
        if likelihood < reached + _CONVERGED * len(x):
            return plain
        tried, mixture, reached = _lengthened(tried, plain, floor), plain, likelihood
    return mixture


def _lengthened(old: Mixture, new: Mixture, floor: float) -> Mixture:
    weights, variances = (
        after * (after / before).clip(0.5, 2) ** (_STRIDE - 1)
        for before, after in ((old.weights, new.weights), (old.variances, new.variances))
    )
    means = old.means + _STRIDE * (new.means - old.means)
    return Mixture(weights / weights.sum(), means, variances.clip(floor))


def merge(mixture: Mixture, components: int) -> Mixture:
    """Merge the pair that loses the least likelihood, until `components` components remain."""
    if len(mixture.weights) <= components:
        return mixture
    weights, means, variances = (part.copy() for part in mixture)
    volumes = weights * np.log(variances).sum(axis=1)

    def joined(k: int, others: Ints) -> Mixture:
        weight, gap = weights[k] + weights[others], means[k] - means[others]
        share = (weights[k] / weight)[:, None]
        spread = share * variances[k] + (1 - share) * (variances[others] + share * gap**2)
        return Mixture(weight, means[others] + share * gap, spread)

    def compare(k: int, others: Ints) -> None:
        pairs = joined(k, others)
        volume = pairs.weights * np.log(pairs.variances).sum(axis=1)
        losses[k, others] = losses[others, k] = volume - volumes[k] - volumes[others]

    kept, losses = np.arange(len(weights)), np.full((len(weights),) * 2, np.inf)
    for k in range(len(weights)):
        compare(k, kept[:k])
    while len(kept) > components:
        k, gone = divmod(int(losses.argmin()), len(losses))
        [weights[k]], [means[k]], [variances[k]] = joined(k, np.array([gone]))
        volumes[k] = weights[k] * np.log(variances[k]).sum()
        losses[gone] = losses[:, gone] = np.inf
        kept = kept[kept != gone]
        compare(k, kept[kept != k])
    return Mixture(weights[kept], means[kept], variances[kept])
