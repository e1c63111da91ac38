"""Resampling rows at any times to frames at the model's rate, in stretches between gaps."""

import itertools
import math
from collections.abc import Iterable, Iterator

import numpy as np

from ...media.sequence import Samples, Sequence
from ...reference.types import Floats
from ..base import LEAST_RATE_SHARE
from .stacking import Frames

FILLED_FRAMES = 3.5  # a pause of up to two lost frames is filled with their neighbours
_LEAST_GAP_FRAMES = 10
_VALUES_AT_A_TIME = 2**18
# A stretch is too slow if _SLOW_SPANS spans in a row are, each of _SPAN samples.
_SLOW_SPANS, _SPAN = 20, 8


def longest_pause(rate: float, patch_seconds: float) -> float:
    """Return the seconds of the longest pause that patches bridge. A longer one is a gap."""
    return max(patch_seconds / 2, _LEAST_GAP_FRAMES / rate)


def resample(
    media: Sequence, chunks: Iterable[tuple[Samples, float]], rate: float, patch_seconds: float
) -> Iterator[Frames]:
    """Yield frames at this rate, with at least one item for every chunk, which may be empty.

    Each frame is the nearest sample, since a model would notice the lower noise of a blend.
    """
    limit, rate_watch = longest_pause(rate, patch_seconds), _RateWatch(media, rate, patch_seconds)
    stretch, rows, unused, gaps = None, 0, 0, 0
    latest = media.start

    def end(stretch: _Stretch) -> Iterator[Frames]:
        nonlocal unused, gaps
        if stretch.last - stretch.first < patch_seconds:
            unused += stretch.rows
        gaps += 1
        return stretch.finish()

    for (times, values), reached in chunks:
        rate_watch.watch(times)
        rows += len(times)
        cuts = (np.flatnonzero(times[1:] - times[:-1] > limit) + 1).tolist()
        for first, last in itertools.pairwise([0, *cuts, len(times)] if len(times) else []):
            if stretch and times[first] - stretch.last > limit:
                yield from end(stretch)
                stretch = None
            if times[first] - latest > limit:
                media.gaps[latest] = float(times[first])
            latest = float(times[last - 1])
            stretch = stretch or _Stretch(float(times[first]), rate, patch_seconds)
            yield from stretch.push(times[first:last], values[first:last])
        if stretch and reached - stretch.last > limit:
            yield from end(stretch)
            stretch = None
        if not stretch or not len(times):
            yield Frames(times[:0], values[:0], stretch.last if stretch else reached)
    if stretch:
        yield from end(stretch)
    if gaps > 1 and unused > 0.01 * rows:
        media.tell(
            "pieces",
            f"gaps leave {unused / rows:.0%} of the rows in pieces under {patch_seconds:.3g} s, "
            "in which nothing can be found",
        )


class _Stretch:
    """The samples between two gaps, on a clock of their own that starts at 0.

    The clock skips a lone dropout, so that no data is made up for it. Pauses that follow each other
    closely are a lower rate instead, and skipping them would distort time.
    """

    def __init__(self, first: float, rate: float, patch_seconds: float) -> None:
        self.first = self.last = first
        self.rows = 0
        self._rate, self._apart = rate, patch_seconds / 2
        self._clock, self._frames, self._pause_end = 0.0, 0, -math.inf
        self._sample: list[Floats] = []  # holds the last sample, once there is one

    def push(self, times: Floats, values: Floats) -> Iterator[Frames]:
        self.rows += len(times)
        if self._sample:
            times, values = np.append(self.last, times), np.concatenate([*self._sample, values])
        clock = np.append(self._clock, self._steps(times)).cumsum()
        self.last, self._clock, self._sample = float(times[-1]), float(clock[-1]), [values[-1:]]
        total = int(self._clock * self._rate) + 1
        if (total - 1) / self._rate > self._clock:  # the product was rounded up
            total -= 1
        between, size = (clock[:-1] + clock[1:]) / 2, 1 + _VALUES_AT_A_TIME // values.shape[1]
        for first in range(self._frames, max(total, self._frames + 1), size):
            ticks = np.arange(first, min(first + size, total)) / self._rate
            starts = np.interp(ticks, clock, times)
            reached = self.last if first + size >= total else float(starts[-1])
            yield Frames(starts, values.take(np.searchsorted(between, ticks), axis=0), reached)
        self._frames = total

    def finish(self) -> Iterator[Frames]:
        # The half frame keeps the last sample when timestamps were rounded.
        count = int(self._clock * self._rate + 1.5) - self._frames
        yield Frames(np.full(count, self.last), self._sample[0].repeat(count, 0), self.last, True)

    def _steps(self, times: Floats) -> Floats:
        """Return how far the clock moves from each sample to the next."""
        steps = times[1:] - times[:-1]
        if len(pauses := np.flatnonzero(steps > FILLED_FRAMES / self._rate)):
            ends = np.append(self._pause_end, times[pauses + 1])
            steps[pauses[times[pauses] - ends[:-1] >= self._apart]] = 1 / self._rate
            self._pause_end = ends[-1]
        return steps


class _RateWatch:
    """Warns of the first long stretch in which samples come too slowly for the model."""

    def __init__(self, media: Sequence, rate: float, patch_seconds: float) -> None:
        self._media, self._rate = media, rate
        self._least_seconds = patch_seconds
        self._recent: Floats = np.empty(0)
        self._since, self._count = 0.0, 0  # the start and number of the current slow spans

    def watch(self, times: Floats) -> None:
        times = np.concatenate([self._recent, times])
        self._recent, ends = times[-_SPAN:], times[_SPAN:]
        spans = ends - times[:-_SPAN]
        slow = spans > _SPAN / (LEAST_RATE_SHARE * self._rate)
        if not slow.any() or "slow" in self._media.told:
            if len(slow):
                self._count = 0
            return
        rows = np.arange(len(slow))
        # Count for each row the slow spans that lead up to it, and find when the first ended.
        counts = rows - np.maximum.accumulate(np.where(slow, -1 - self._count, rows))
        firsts = np.minimum(rows - counts + 1, rows)
        since = np.where(firsts < 0, self._since, ends[np.maximum(firsts, 0)])
        self._since, self._count = since[-1], counts[-1]
        long = (counts >= _SLOW_SPANS) & (ends - since >= self._least_seconds)
        for row in np.flatnonzero(long)[:1]:
            self._media.tell(
                "slow",
                f"from {since[row]:.1f} s on, {_SPAN / spans[row]:.3g} frames a second are too few "
                f"for a model of {self._rate:.4g}, so events may be missed; train at that rate",
            )
