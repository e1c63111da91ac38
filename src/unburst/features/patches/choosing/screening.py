"""How far each label's events stand out in each column, from as little as one example.

Events are compared with the bulk of all steps, which unlabelled events among them hardly move.
"""

import numpy as np
from numpy.typing import NDArray

from ....reference.types import Floats, Ints
from ..local_statistics import SPREADS, STATISTICS
from .sampling import Steps

_FARTHEST = 6  # deviations: a glitch in one event must not outweigh the others
_CHANCE = 4.0  # standard errors, which one of hundreds of statistics may reach by chance


def excesses(steps: Steps) -> Floats:
    """(labels, columns) in deviations of the usual steps. Up to 0 is what chance gives."""
    usual = steps.is_random & (steps.event < 0).all(axis=1)
    if usual.sum() < steps.is_random.sum() / 10:  # events fill the files
        usual = steps.is_random
    weights = np.array(list(map(_equal_events, steps.event.T)))
    counts = np.array([[max(len(np.unique(its[its >= 0])), 1)] for its in steps.event.T])
    found = []
    for statistic in range(STATISTICS):
        x = steps.x[:, statistic]
        if statistic in SPREADS:
            x = np.log(x + 1e-3 * x[usual].mean(axis=0) + 1e-30)
        z = _standardized(x, usual)
        # Heavy tails make chance larger. But they may be the unlabelled events themselves, and
        # one example cannot tell.
        error = z[usual].std(axis=0).clip(1) ** (1 - 1 / counts) / np.sqrt(counts)
        found.append(np.abs(weights @ z) - _CHANCE * error)
    return np.asarray(np.max(found, axis=0))


def _equal_events(event: Ints) -> Floats:
    """Weights for the steps, by which a long event counts no more than a short one."""
    numbers, own, lengths = np.unique(event, return_inverse=True, return_counts=True)
    return np.asarray((event >= 0) / lengths[own] / np.sum(numbers >= 0).clip(1), np.float32)


def _standardized(x: Floats, usual: NDArray[np.bool_]) -> Floats:
    lowest, low, middle, high, highest = np.quantile(x[usual], [0.1, 0.25, 0.5, 0.75, 0.9], axis=0)
    # Each is the deviation of a normal distribution. The second serves where most values are one.
    deviation = np.where(high > low, (high - low) / 1.35, (highest - lowest) / 2.56)
    with np.errstate(over="ignore"):
        z = ((x - middle) / (deviation + 1e-30)).clip(-_FARTHEST, _FARTHEST).astype(np.float32)
    return np.asarray(z - z[usual].mean(axis=0))
