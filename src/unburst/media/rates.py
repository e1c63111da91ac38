"""The rate of frames whose timestamps are uneven."""

import numpy as np

from ..reference.types import Floats


def typical_rate(times: Floats) -> float:
    """Frames a second, unmoved by gaps, by rounded timestamps, or by frames stamped in bursts."""
    stride = min(64, 1 + len(times) // 16)
    by_step, by_span = (_usual((times[n:] - times[:-n]) / n) for n in (1, stride))
    return 1 / (by_step if by_step > by_span / 2 else by_span)


def _usual(periods: Floats) -> float:
    return float(periods[periods <= 3 * np.median(periods)].mean())
