"""Rough ranges for models of sequences that were saved without them."""

import numpy as np

from ..features.patches import Patches
from ..features.patches.ranges import Ranges
from ..reference.types import Floats

_DEVIATIONS = 4  # from the mean to each end of the range
_NOISE_SHARE = 1 / 300  # of the deviation: no working sensor is calmer


def ranges_from_projection(patches: Patches, mean: Floats, axes: Floats) -> Patches:
    """From the whitened PCA of its descriptors, with `mean` (d₀,) and `axes` (d₀, d).

    A damaged projection tells nothing, and is reported by what reads it.
    """
    shape = 3 if patches.pool > 1 else 1, len(patches.channels), patches.steps
    if patches.ranges or axes.ndim != 2 or not len(axes) == mean.size == np.prod(shape):
        return patches
    with np.errstate(all="ignore"):
        deviation = _deviations(axes.reshape(*shape, -1))
        means = mean.reshape(shape).mean(axis=-1)
        spread, calmest = deviation[0], np.zeros(shape[1])
        if patches.pool > 1:  # then the second part of a step is the deviation within it
            spread = np.linalg.norm([spread, means[1], deviation[1]], axis=0)
            # A channel that varies in only a few steps, such as a count, may well be constant.
            calmest = _NOISE_SHARE * spread * (means[1] > deviation[1] / 2)
        low, high = means[0] - _DEVIATIONS * spread, means[0] + _DEVIATIONS * spread
    ranges = Ranges(low, high, spread / 2, calmest, np.zeros_like(spread))
    return patches.with_ranges(ranges) if np.all(np.abs(ranges) < 1e150) else patches


def _deviations(axes: Floats) -> Floats:
    """Whitened components have unit variance, so undoing the projection gives the entries' own.

    Only the main components were kept, so the inverse is a guess. It is made with all channels
    brought to one size, or their units would decide it.
    """
    sizes = np.sqrt(np.mean(axes**2, axis=(2, 3)))
    units = np.divide(1, sizes, out=np.zeros_like(sizes), where=sizes > 0)
    scaled = np.nan_to_num(axes * units[..., None, None]).reshape(-1, axes.shape[-1])
    variances = np.sum(np.linalg.pinv(scaled) ** 2, axis=0).reshape(axes.shape[:3])
    deviations: Floats = units * np.sqrt(variances.mean(axis=-1))
    return deviations
