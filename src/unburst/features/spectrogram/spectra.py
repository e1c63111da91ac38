"""Descriptors that span every band: for whole files, and for the events of format 4."""

import itertools
from collections.abc import Iterable

import numpy as np
import scipy  # it loads ndimage at first use

from ...reference.types import Floats, Ints
from .powers import SILENT, Frames, stacked

TEXTURE_REACH = 104  # the most steps that a descriptor looks to each side
_STEPS_PER_EVENT = 24
_STEADY = 32 * _STEPS_PER_EVENT + 1  # what lasts so many steps is background
RISE_REACH = _STEADY + 40


def texture(power: Frames, rows: Ints) -> dict[str, Frames]:
    """Return several small descriptors of each row, which do better than one large patch."""
    level = np.log(power / _loudest(power, 64) + 1e-6)
    contours = [stacked(band[:, None], rows, np.arange(-4, 5)) for band in _pooled(level, 4).T]
    blurred = [level, _smooth(level, 1, axis=1), _smooth(level, 4, axis=1)]
    ripples = [blurred[0] - blurred[1], blurred[1] - blurred[2]]
    return {
        "spectrum": stacked(_pooled(level, 24), rows, np.arange(-1, 2)),
        "patch": stacked(_pooled(level, 8), rows, np.arange(-2, 3)),
        "slow patch": stacked(_smooth(_pooled(level, 6), 2), rows, np.arange(-24, 25, 4)),
        "loudness": stacked(_pooled(level, 1), rows, np.arange(-12, 13)),
        "contours": np.hstack([x - x[:, 4:5] for x in contours]),
        "modulation": _strengths(_by_speed(_pooled(level, 8))[:-1], 8, 3)[rows],
        "ripple": _strengths([part for x in ripples for part in _by_speed(x)], 4, 1.5)[rows],
    }


def rise(power: Frames, rows: Ints) -> dict[str, Frames]:
    """Return how far each band rises above its steady noise, for models of format 4."""
    noise = 4 * scipy.ndimage.grey_opening(_smooth(power, 4), (_STEADY, 1), mode="mirror")
    peak, smooth = _loudest(power - noise, _STEPS_PER_EVENT), _smooth(power, 1)
    clear = np.log(np.maximum(smooth / (3 * noise + 1e-2 * peak), 1))
    share = (smooth + 1e-6 * peak) / (smooth + noise + 2e-6 * peak)
    level = np.log(power[rows] / _loudest(power, _STEPS_PER_EVENT)[rows] + 1e-2)
    return {
        "rise": stacked(clear + share / 2, rows, np.arange(-5, 6, 2)),
        "spectrum": _pooled(level, 12),
    }


def count_activity(powers: Iterable[Frames], edges: Floats) -> Ints:
    """Count the frames in which each band beats its rivals, and comes near them: (2, bands).

    A band's rivals lie one or two octaves away. So a few faint bats count beside loud wind, but a
    click or a weak overtone does not.
    """
    apart = np.abs(np.abs(np.log2(edges[1:-1, None] / edges[1:-1])) - 1.5) < 0.5

    def rivals(x: Frames) -> Frames:
        return np.transpose([x[:, far].max(axis=1, initial=0) for far in apart])

    frames, counts = itertools.chain.from_iterable(powers), np.zeros((2, len(apart)), int)
    while block := list(itertools.islice(frames, 1024)):
        power = _smooth(np.array(block), 1.5)
        # A steady tone or hiss counts too, if it rises above other bands.
        noise = scipy.ndimage.grey_opening(np.quantile(power, 0.25, axis=0), (len(apart) // 3 | 1,))
        excess = power - 8 * noise
        heard = excess > 1e-7 * _loudest(power, 4)
        counts[0] += (heard & (excess > 4 * rivals(power))).sum(axis=0)
        counts[1] += (heard & (excess > rivals(excess) / 20)).sum(axis=0)
    return counts


def _loudest(power: Frames, steps: int) -> Frames:
    """Return (T, 1): the highest power of any band within `steps` of each step."""
    highest = power.max(axis=1, initial=SILENT)
    return scipy.ndimage.maximum_filter1d(highest, 2 * steps + 1)[:, None]


def _by_speed(x: Frames) -> list[Frames]:
    """Split x into parts that add up to it, from the fastest changing to the slowest."""
    slower = [x, *(_smooth(x, steps) for steps in (1, 3, 9))]
    return [*(a - b for a, b in itertools.pairwise(slower)), slower[-1]]


def _strengths(parts: list[Frames], bands: int, steps: float) -> Frames:
    return np.log(_smooth(np.hstack([_pooled(x**2, bands) for x in parts]), steps) + 1e-3)


def _smooth(x: Frames, width: float, axis: int = 0) -> Frames:
    return np.asarray(scipy.ndimage.gaussian_filter1d(x, width, axis, mode="mirror", truncate=3))


def _pooled(x: Frames, most: int) -> Frames:
    """Average neighbouring bands, so that at most `most` remain."""
    ends = np.linspace(0, x.shape[1], min(most, x.shape[1]) + 1).astype(int)
    return np.add.reduceat(x, ends[:-1], axis=1) / np.diff(ends).astype(np.float32)
