"""Pooling evenly spaced frames into steps, and stacking steps into patches, as they arrive."""

import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ...datasets.descriptors import Descriptors
from ...fast.jit import kernel, kernel_input
from ...media.blocks import Blocks
from ...reference.types import Floats
from ..base import BATCH

CHANNEL = "patches"
_VALUES_PER_BATCH = 2**21


class Frames(NamedTuple):
    """Values (T, C) of frames that begin at these times (T,). T may be 0."""

    times: Floats
    values: Floats
    reached: float = -math.inf  # no later frame begins before this time
    before_gap: bool = False  # then no patch joins these frames to the next

    def since(self, time: float) -> "Frames":
        kept = self.times >= time
        return self._replace(times=self.times[kept], values=self.values[kept])


def step_width(channels: int, pool: int) -> int:
    return 3 * channels if pool > 1 else channels


def in_steps(frames: Iterable[Frames], pool: int) -> Iterator[Frames]:
    """Pool frames into steps as `stack_patches` does, each at the time of its first frame."""
    pools, waiting = Blocks(pool), np.empty(0)
    for each in frames:
        steps, times = _summary(pools.push(each.values)), np.append(waiting, each.times)
        times, waiting = np.split(times, [len(steps) * pool])
        if each.before_gap:
            pools, waiting = Blocks(pool), np.empty(0)
        reached = waiting[0] if len(waiting) else each.reached
        yield Frames(times[::pool], steps, reached, each.before_gap)


def stack_patches(
    frames: Iterable[Frames], rate: float, pool: int, steps: int
) -> Iterator[Descriptors]:
    """Yield patches of `steps` steps, one step apart, timed at their middle.

    A step is one frame or, when `pool` is above 1, a summary of that many: their mean, their
    standard deviation, and their root mean square change, which together with the deviation tells
    how fast they oscillate. Every item of `frames` gives at least one batch, which may be empty.
    """
    stack, reached = _Stack(rate, pool, steps), -math.inf
    for each in frames:
        middles, windows = stack.push(each)
        if each.before_gap:
            stack = _Stack(rate, pool, steps)
        upcoming = np.append(middles, stack.middles[0] if len(stack.middles) else each.reached)
        length = steps * step_width(each.values.shape[1], pool)
        size = min(BATCH, 1 + _VALUES_PER_BATCH // length)
        for first in range(0, max(len(middles), 1), size):
            last = min(first + size, len(middles))
            values = windows[first:last].astype(np.float64, order="C").reshape(-1, length)
            reached = float(upcoming[first : last + 1].max(initial=reached))
            yield Descriptors({CHANNEL: values}, middles[first:last, None], "t", reached=reached)


class _Stack:
    """Holds those frames since the last gap that patches still need."""

    def __init__(self, rate: float, pool: int, steps: int) -> None:
        self.middles: Floats = np.empty(0)  # of the patches that are not complete
        self._pools, self._steps = Blocks(pool), steps
        self._recent: list[Floats] = []  # the last steps
        self._to_middle, half = divmod(steps * pool, 2)  # frames until the next patch's middle
        self._half_frame = half / 2 / rate

    def push(self, frames: Frames) -> tuple[Floats, Floats]:
        """Add frames, and return the middles (N,) and values (N, width, steps) of whole patches."""
        pool = self._pools.size
        middles = frames.times[self._to_middle :: pool] + self._half_frame
        self._to_middle += len(middles) * pool - len(frames.times)
        middles, windows = np.concatenate([self.middles, middles]), np.empty(0)
        if len(pools := self._pools.push(frames.values)):
            rows = np.concatenate([*self._recent, _summary(pools)])
            if len(rows) >= self._steps:
                windows = sliding_window_view(rows, self._steps, axis=0)
            self._recent = [rows[len(windows) :]]
        self.middles = middles[len(windows) :]
        return middles[: len(windows)], windows


def _summary(pools: Floats) -> Floats:
    """Return one step for each pool of frames (N, pool, C)."""
    count, pool, channels = pools.shape
    if pool == 1:
        return pools[:, 0]
    steps = np.zeros((count, 3, channels))
    _summarize(kernel_input(pools), steps)
    return steps.reshape(count, 3 * channels)


@kernel
def _summarize(pools: Floats, steps: Floats) -> None:
    count, pool, channels = pools.shape
    for n in range(count):
        for c in range(channels):
            total = squares = changes = 0.0
            for t in range(pool):
                total += pools[n, t, c]
            mean = total / pool
            for t in range(pool):
                squares += (pools[n, t, c] - mean) ** 2
            for t in range(1, pool):
                changes += (pools[n, t, c] - pools[n, t - 1, c]) ** 2
            steps[n, 0, c] = mean
            steps[n, 1, c] = math.sqrt(squares / pool)
            steps[n, 2, c] = math.sqrt(changes / (pool - 1))
