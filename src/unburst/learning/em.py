"""Two remedies for plain EM, which is slow to converge and stays in the first optimum it finds."""

from collections.abc import Iterable

import numpy as np

from ..fast.mixture import improve
from ..reference.types import Floats, Ints, Mixture

_CONVERGED = 1e-4  # the gain of a step, in each descriptor's log-likelihood
_STRIDE = 1.8  # in plain steps; from 2 on, EM may diverge


def converge(x: Floats, mixture: Mixture, floor: float, steps: Iterable[int]) -> Mixture:
    """EM with lengthened steps. One that lowers the likelihood is taken again at its own length."""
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
