"""A mixture of high likelihood. Plain EM converges slowly, and stays in its first optimum."""

import math

import numpy as np

from ..fast.mixture import improve
from ..fast.seeding import spread_out
from ..fast.threads import pieces
from ..fast.words import Words
from ..reference.types import Floats, Ints, Mixture
from .vocabulary import VARIANCE_FLOOR, check_enough, draw_rows, warn_of_repeats

_SEEDING_SAMPLES, _SEEDING_SAMPLES_EACH = 5_000, 20
# The first steps only move components roughly into place, so fewer descriptors will do.
_ROUGH_SAMPLES, _FIRST_SAMPLES_EACH = 100_000, 250
_FIRST_EM_STEPS, _MOST_EM_STEPS, _MOST_SPARE_COMPONENTS = 12, 100, 128
_CONVERGED = 1e-4  # the gain of a step, in each descriptor's log-likelihood
_STRIDE = 1.8  # in plain steps; from 2 on, EM may diverge


def fit_converged_mixture(sample: Floats, components: int, seed: int) -> Mixture:
    check_enough(sample, components)
    x, origin, unit = _standardized(sample)
    random = np.random.default_rng(seed)
    rough = draw_rows(x, _ROUGH_SAMPLES, random)
    spare = min(2 * components, _MOST_SPARE_COMPONENTS, len(rough) // 50)
    first = _first_mixture(rough, components, spare, VARIANCE_FLOOR, random)
    weights, means, variances = converge(x, first, VARIANCE_FLOOR, _MOST_EM_STEPS)
    return Mixture(weights, origin + unit * means, unit**2 * variances)


def _first_mixture(
    x: Floats,
    components: int,
    spare: int,
    floor: float,
    random: np.random.Generator,
) -> Mixture:
    """Spare components find the clusters that k-means++ misses, and are then merged away."""
    means = _seeds(x, components, spare, random)
    count, size = len(means), max(_FIRST_SAMPLES_EACH * components, _SEEDING_SAMPLES)
    part = draw_rows(x, size, random)
    spread = np.mean((part - means[Words(means).nearest(part)]) ** 2, axis=0).clip(floor)
    mixture = Mixture(np.full(count, 1 / count), means, np.tile(spread, (count, 1)))
    for _ in range(_FIRST_EM_STEPS):
        mixture = improve(draw_rows(x, size, random), mixture, floor)[0]
    # One that has shrunk onto a stray descriptor or two would seem too good to merge.
    weights = mixture.weights * np.where(mixture.weights * len(part) < 3, 1e-3, 1)
    return merge(mixture._replace(weights=weights / weights.sum()), components)


def _standardized(sample: Floats) -> tuple[Floats, Floats, float]:
    """(sample − origin) / unit, with a mean variance of 1. float32 rounds far below the floor."""
    origin, blocks = sample.mean(axis=0, dtype=np.float64), pieces(len(sample), 1024)
    squares = sum(np.square(sample[rows] - origin).sum() for rows in blocks)
    unit, x = math.sqrt(squares / sample.size) or 1.0, np.empty(sample.shape, np.float32)
    for rows in blocks:
        np.multiply(sample[rows] - origin, 1 / unit, out=x[rows])
    return x, origin, unit


def _seeds(sample: Floats, count: int, spare: int, random: np.random.Generator) -> Floats:
    """By k-means++ on a part, or on all if too few of that part differ."""
    for most in (_SEEDING_SAMPLES + _SEEDING_SAMPLES_EACH * count, len(sample)):
        x = draw_rows(sample, most, random)
        if len(chosen := spread_out(x, count + spare, random)) >= count:
            break
    warn_of_repeats(len(chosen), count)
    return np.resize(x[chosen], (max(count, len(chosen)), x.shape[1])).astype(np.float64)


def converge(x: Floats, mixture: Mixture, floor: float, steps: int) -> Mixture:
    """EM with lengthened steps. One that lowers the likelihood is taken again at its own length."""
    tried, reached = mixture, -np.inf
    for _ in range(steps):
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
    """Join the two components that lose the least likelihood by it, until so many remain."""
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
    for k in range(len(weights) if len(weights) > components else 0):
        compare(k, kept[:k])
    while len(kept) > components:
        k, gone = divmod(int(losses.argmin()), len(losses))
        [weights[k]], [means[k]], [variances[k]] = joined(k, np.array([gone]))
        volumes[k] = weights[k] * np.log(variances[k]).sum()
        kept, losses[gone], losses[:, gone] = kept[kept != gone], np.inf, np.inf
        compare(k, kept[kept != k])
    return Mixture(weights[kept], means[kept], variances[kept])
