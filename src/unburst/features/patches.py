"""Descriptors from sequences: short overlapping patches of frames."""

import itertools
from collections.abc import Iterator

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ..reference.types import Floats
from .base import BATCH, Descriptors, typical_rate

_VALUES_PER_BATCH = 2**21


def stretches(times: Floats, patch_seconds: float) -> list[slice]:
    """The runs between gaps. A pause is a gap if it exceeds both half a patch and 10 frames."""
    longest_pause = max(patch_seconds / 2, 10 / typical_rate(times))
    ends = [0, *(np.flatnonzero(np.diff(times) > longest_pause) + 1).tolist(), len(times)]
    return [slice(*pair) for pair in itertools.pairwise(ends)]


def patches(
    times: Floats, values: Floats, rate: float, pool: int, steps: int
) -> Iterator[Descriptors]:
    """Patches of `steps` steps, one step apart, timed at their middle.

    The samples (T, C) are first brought to `rate`, by taking the nearest: blending two would
    lower their noise, which a model notices.

    A step is one frame or, when `pool` is above 1, a summary of that many: their mean, their
    standard deviation, and their root mean square change, which together with the deviation tells
    how fast they oscillate.
    """
    clock = _steady_clock(times)
    # The half frame keeps the last sample when timestamps were rounded.
    total = int(clock[-1] * rate + 1.5) // pool
    if total < steps:
        return
    frames = values[np.searchsorted((clock[:-1] + clock[1:]) / 2, np.arange(total * pool) / rate)]
    if pool > 1:
        pooled = frames.reshape(total, pool, -1)
        change = np.sqrt(np.mean(np.diff(pooled, axis=1) ** 2, axis=1))
        frames = np.hstack([pooled.mean(axis=1), pooled.std(axis=1), change])
    windows = sliding_window_view(frames, steps, axis=0)
    middles = np.interp((np.arange(len(windows)) + steps / 2) * pool / rate, clock, times)
    size = min(BATCH, 1 + _VALUES_PER_BATCH // windows[0].size)
    for first in range(0, len(windows), size):
        batch = windows[first : first + size].astype(np.float64, order="C")
        yield Descriptors(middles[first : first + size, None], batch.reshape(len(batch), -1))


def _steady_clock(times: Floats) -> Floats:
    """Seconds from 0, with dropouts closed up and bursts spread out, so no data is made up."""
    steps, period = np.diff(times), 1 / typical_rate(times) if len(times) > 1 else 0.0
    steps[(steps > 1.9 * period) | (steps < period / 4)] = period
    return np.append(0.0, np.cumsum(steps))
