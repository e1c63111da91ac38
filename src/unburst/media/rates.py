"""The rate of frames whose timestamps are uneven."""

import numpy as np

from ..reference.types import Floats
from .blocks import Blocks

_STEPS_IN_A_BLOCK = 64
_BINS_PER_OCTAVE = 8
_ALIKE = 4  # bins: rates within a factor of √2 are one rate with jitter


def typical_rate(times: Floats) -> float:
    """Return the frames a second. Gaps, rounded timestamps and bursts do not affect it."""
    stride = min(64, 1 + len(times) // 16)
    by_step, by_span = (_usual((times[n:] - times[:-n]) / n) for n in (1, stride))
    return 1 / (by_step if by_step > by_span / 2 else by_span)


def _usual(periods: Floats) -> float:
    return float(periods[periods <= 3 * np.median(periods)].mean())


class RateTally:
    """Adds up how long a recording runs at each rate, without its gaps, in bounded memory."""

    def __init__(self) -> None:
        self._blocks = Blocks(_STEPS_IN_A_BLOCK)
        self._last: Floats = np.empty(0)
        self._bins: dict[int, tuple[int, float]] = {}  # steps, and the seconds that they took

    def add(self, times: Floats) -> None:
        """Take the next times, which must increase strictly."""
        times = np.append(self._last, times)
        self._last = times[-1:].copy()
        self._count(self._blocks.push(np.diff(times)))

    def finish(self) -> bool:
        """Count the last steps, and return whether there were any steps at all."""
        if self._blocks.waiting:
            self._count(self._blocks.rest())
        return bool(self._bins)

    def rate(self, share: float) -> float:
        """Return the rate at or below which the recording runs for this share of its time."""
        bins = np.array(sorted(self._bins))
        steps, seconds = np.array([self._bins[each] for each in bins]).T
        found = bins[np.searchsorted(np.cumsum(seconds), share * seconds.sum())]
        alike = np.abs(bins - found) <= _ALIKE
        return float(steps[alike].sum() / seconds[alike].sum())

    def _count(self, blocks: Floats) -> None:
        if not len(blocks):
            return
        usual = blocks <= 3 * np.median(blocks, axis=1, keepdims=True)
        steps, seconds = usual.sum(axis=1), (blocks * usual).sum(axis=1)
        bins = np.rint(_BINS_PER_OCTAVE * np.log2(steps / seconds)).astype(int)
        for each, count, span in zip(bins.tolist(), steps.tolist(), seconds.tolist(), strict=True):
            before = self._bins.get(each, (0, 0.0))
            self._bins[each] = before[0] + count, before[1] + span
