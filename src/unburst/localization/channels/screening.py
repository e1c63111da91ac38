"""How far each label's events stand out in each column, from as little as one example.

Events are compared with the bulk of all steps, which unlabelled events among them hardly move.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...fast.threads import pieces
from ...features.patches.local_statistics import SPREADS
from ...reference.types import Floats, Ints
from .sampling import Steps

_FARTHEST = 6  # deviations: a glitch in one event must not outweigh the others
_CHANCE, _BEYOND_DOUBT = 3.0, 4.0  # standard errors, among hundreds of statistics
_LEAST_USUAL_STEPS, _COLUMNS_AT_A_TIME = 100, 32


class Contrast(NamedTuple):
    """For one label, in deviations of the usual steps."""

    excess: Floats  # (columns,) beyond what chance gives. It is negative for most
    is_clear: bool


def contrasts(steps: Steps) -> list[Contrast]:
    usual = steps.is_random & (steps.event < 0).all(axis=1)
    usual = usual if usual.sum() >= _LEAST_USUAL_STEPS else steps.is_random
    weights = list(map(_equal_events, steps.event.T))
    counts = np.array([max(len(np.unique(its[its >= 0])), 1) for its in steps.event.T])
    counts, effects, errors = counts[:, None, None], [], []
    for columns in pieces(steps.x.shape[2], _COLUMNS_AT_A_TIME):
        z = _standardized(steps.x[..., columns], usual)
        effects.append(np.abs(np.tensordot(weights, z, 1)))
        # Heavy tails make chance larger. But they may be the unlabelled events themselves, and
        # one example cannot tell.
        errors.append(z[usual].std(axis=0).clip(1) ** (1 - 1 / counts) / np.sqrt(counts))
    return [
        Contrast((effect - _CHANCE * error).max(axis=0), (effect > _BEYOND_DOUBT * error).any())
        for effect, error in zip(np.dstack(effects), np.dstack(errors), strict=True)
    ]


def _equal_events(event: Ints) -> Floats:
    """Weights for the steps, by which a long event counts no more than a short one."""
    numbers, own, lengths = np.unique(event, return_inverse=True, return_counts=True)
    return np.asarray((event >= 0) / lengths[own] / np.sum(numbers >= 0).clip(1), np.float32)


def _standardized(x: Floats, usual: NDArray[np.bool_]) -> Floats:
    x = x.copy()
    x[:, SPREADS] = np.log(x[:, SPREADS] + 1e-3 * x[usual][:, SPREADS].mean(axis=0) + 1e-30)
    lowest, low, middle, high, highest = np.quantile(x[usual], [0.1, 0.25, 0.5, 0.75, 0.9], axis=0)
    # Each is the deviation of a normal distribution. The second serves where most values are one.
    deviation = np.where(high > low, (high - low) / 1.35, (highest - lowest) / 2.56)
    with np.errstate(over="ignore"):
        z = ((x - middle) / (deviation + 1e-30)).clip(-_FARTHEST, _FARTHEST).astype(np.float32)
    return np.asarray(z - z[usual].mean(axis=0))
