"""Descriptors from sequences: short overlapping patches of frames."""

from collections.abc import Iterator

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ..reference.types import Floats
from .base import BATCH, Descriptors, typical_rate

# A pause of this many frames is a gap in the recording, which no patch may bridge.
_GAP_FRAMES = 10
_VALUES_PER_BATCH = 2**21


def patches(
    times: Floats, values: Floats, rate: float, pool: int, steps: int
) -> Iterator[Descriptors]:
    """Patches of `steps` steps, one step apart, timed at their middle.

    The samples (T, C) are first brought to `rate`, by taking the nearest: blending two would
    lower their noise, which a model notices.

    A step is one frame or, when `pool` is
    above 1, a summary of that many: their mean, their standard deviation, and their root mean
    square change, which together with the deviation tells how fast they oscillate.
    """
    gaps = np.flatnonzero(np.diff(times) > _GAP_FRAMES / typical_rate(times)) + 1
    for when, samples in zip(np.split(times, gaps), np.split(values, gaps), strict=True):
        # The half frame keeps the last sample when timestamps were rounded.
        total = int((when[-1] - when[0]) * rate + 1.5) // pool
        if total < steps:
            continue
        even = when[0] + np.arange(total * pool) / rate
        frames = samples[np.searchsorted((when[:-1] + when[1:]) / 2, even)]
        if pool > 1:
            pooled = frames.reshape(total, pool, -1)
            change = np.sqrt(np.mean(np.diff(pooled, axis=1) ** 2, axis=1))
            frames = np.hstack([pooled.mean(axis=1), pooled.std(axis=1), change])
        windows = sliding_window_view(frames, steps, axis=0)
        middles = when[0] + (np.arange(len(windows)) + steps / 2) * pool / rate
        size = min(BATCH, 1 + _VALUES_PER_BATCH // windows[0].size)
        for first in range(0, len(windows), size):
            batch = windows[first : first + size].astype(np.float32, order="C")
            yield Descriptors(middles[first : first + size], batch.reshape(len(batch), -1))
