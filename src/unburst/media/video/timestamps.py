"""The times that a player shows, from stamps that may be missing, start late, or jump."""

from fractions import Fraction
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from av.format import Flags
from av.video.stream import VideoStream
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from ...reference.types import Floats
from ...runtime.errors import InputError, warn
from ..rates import typical_rate
from .container import Packets, unreadable

REORDER = 16  # frames by which a codec may decode ahead

_LONGEST_PAUSE = 10  # seconds, after which FFmpeg too takes a broadcast clock to have been reset
_LONGEST_DROPOUT = 600  # seconds
_HEADERS = 4096  # bytes that a container may put between two packets
# Sound may start this many seconds early only from the encoder's warm-up, or from interleaving.
_WARM_UP, _INTERLEAVE = 0.15, 0.5


class Timeline:
    """A video's timestamps on one clock. They give `rate` and `end`, as headers may lie."""

    def __init__(
        self, path: Path, stream: VideoStream, packets: Packets, rate: float | None
    ) -> None:
        self.path, self.format = path, stream.container.format.name
        flags = Flags(stream.container.format.flags)
        self.is_broadcast = Flags.ts_discont in flags  # it may end, or reset its clock, anywhere
        self._tick = Fraction(stream.time_base or 1)  # seconds
        is_bare = Flags.no_timestamps in flags
        if is_bare or self.format.endswith(("mpjpeg", "image2pipe", "_pipe")):
            packets = self._counted(packets, is_bare and bool(stream.codec_context.framerate), rate)
        self.stamps, self._period = self._one_clock(stream, packets)
        self.shown = shown = np.unique(self.stamps[~packets.hidden])
        if len(shown) < 2:
            raise unreadable(path, "fewer than two frames")
        self._origin = shown[0] - self._lead_in(stream, packets)
        seconds = shown * float(self._tick.numerator) / float(self._tick.denominator)
        self.rate = typical_rate(seconds) * int((~packets.hidden).sum()) / len(shown)
        self.times = np.array([self.seconds(stamp) for stamp in shown])
        self.end = float(self.times[-1] + 1 / self.rate)
        self.holes = self._holes(packets)

    def seconds(self, stamp: float) -> float:
        top, bottom = self._tick.as_integer_ratio()
        return max(round(stamp) * top / bottom - round(self._origin) * top / bottom, 0.0)

    def _counted(self, packets: Packets, states_rate: bool, rate: float | None) -> Packets:
        """Give timestamps to a raw stream, at its stated or given rate. FFmpeg would assume 25."""
        if states_rate:
            if np.isfinite(packets.pts).all():
                return packets
            stamps = np.cumsum(packets.duration) - packets.duration
        elif rate is None:
            raise InputError(
                f"{self.path}: the stream does not state its frames a second; give them with "
                "--rate (rate= in Python)"
            )
        else:
            self._tick, stamps = 1 / Fraction(float(rate)), np.arange(float(len(packets.pts)))
        return packets._replace(pts=stamps, dts=stamps)

    def _one_clock(self, stream: VideoStream, packets: Packets) -> tuple[Floats, float]:
        """Return the repaired timestamps, and the usual length of a frame in ticks.

        Recordings that were joined into one file are placed one after another.
        """
        second = float(1 / self._tick)
        decoded = packets.dts if np.isfinite(packets.dts).any() else packets.pts
        known = np.flatnonzero(np.isfinite(decoded))
        steps = np.diff(decoded[known]) / np.diff(known)
        stated_period = second / float(stream.guessed_rate or 25)
        period = float(np.median(steps[steps > 0])) if (steps > 0).any() else stated_period
        far = max(second, 2 * REORDER * period)
        decoded = _filled(decoded, period)
        # A clock that jumps and at once comes back has not jumped: some stamps are damaged.
        is_stray = abs(decoded - np.median(_neighbours(decoded), axis=1)) > far
        decoded = _filled(np.where(is_stray, np.nan, decoded), period)
        # If presentation stamps are missing, decoding stamps will do: the decoder restores the
        # order.
        stamps = packets.pts if np.isfinite(packets.pts).all() else decoded
        longest = second * (_LONGEST_PAUSE if self.is_broadcast else _LONGEST_DROPOUT)
        stamps = np.where(is_stray | (abs(stamps - decoded) > max(far, longest)), decoded, stamps)

        steps = np.diff(decoded, prepend=decoded[0])
        if not self.is_broadcast:
            if (steps < -far).any():
                raise InputError(f"{self.path}: the video's clock runs backwards; copy it again")
            return stamps, period
        leaps = steps > np.where(packets.key, longest, second * _LONGEST_DROPOUT).clip(far)
        leaps &= packets.skipped < 16 * _HEADERS  # skipped bytes mean lost frames, not a clock jump
        joins = np.flatnonzero(leaps | (steps < np.where(packets.key, 0, -far)))
        for n, following in pairwise([*joins, len(stamps)]):
            stamps[n:] -= stamps[n:following].min() - stamps[max(n - REORDER, 0) : n].max() - period
        if leaps.any():
            warn(
                f"{self.path}: the video's clock jumps ahead by {steps[leaps][0] / second:.0f} s; "
                "it is read as recordings that were joined, with no pause between them"
            )
        return stamps, period

    def _lead_in(self, stream: VideoStream, packets: Packets) -> float:
        """Return the blank time in ticks that a player shows before the first frame."""
        second = float(1 / self._tick)
        stamps = np.where(np.isnan(packets.pts), packets.dts, packets.pts)[~packets.hidden]
        start = first = np.fmin.reduce(stamps[:REORDER])
        sounds = [
            float(sound.start_time * sound.time_base / self._tick)
            for sound in stream.container.streams.audio
            if sound.start_time is not None and sound.time_base
        ]
        # A broadcast's other programmes have other clocks, so the nearest sound counts.
        sound_start = min(sounds, key=lambda at: abs(at - (stream.start_time or 0)), default=first)
        if first - sound_start <= _LONGEST_DROPOUT * second:
            start = sound_start
        # A trimmed MP4 is blank up to its first keyframe. A longer blank is a clock's offset.
        between_keys = np.diff(stamps[packets.key[~packets.hidden]], append=stamps.max())
        if "mp4" in self.format and stream.frames and first < between_keys.max(initial=0):
            start = 0
        slack = second * (_WARM_UP if packets.key[0] else _INTERLEAVE)
        if not packets.hidden[0]:  # reordering delays the first picture by a few frames
            slack += np.clip(np.nan_to_num(first - packets.dts[0]), 0, 4 * self._period)
        return float(first - start) if first - start > slack else 0.0

    def _holes(self, packets: Packets) -> list[tuple[float, float]]:
        """Return the spans of lost frames: gaps in time that come with some sign of damage."""
        is_lost = packets.corrupt.copy()
        if self.is_broadcast:  # where two whole files meet, the two frames before are marked
            is_lost &= ~np.roll(packets.key, -1) & ~np.roll(packets.key, -2)
        order = np.argsort(self.stamps, kind="stable")
        order = order[~is_lost[order]]
        steps = np.diff(self.stamps[order]) / self._period
        before, after, steps = order[:-1][steps > 1.5], order[1:][steps > 1.5], steps[steps > 1.5]
        # These formats keep other data between frames.
        if "mp4" not in self.format and self.format != "avi":
            is_near = _neighbours(np.isin(np.arange(len(is_lost)), after)).any(axis=1)
            usual = packets.skipped[~is_near].max(initial=np.quantile(packets.skipped, 0.9))
            is_lost |= packets.skipped > 2 * usual + _HEADERS
        is_hole = _neighbours(is_lost)[after].any(axis=1)
        # A steady stream with a few lost packets.
        if self.is_broadcast and len(steps) <= 0.06 * len(order):
            is_hole |= steps > 5
        spans = zip(self.stamps[before[is_hole]], self.stamps[after[is_hole]], strict=True)
        return [(self.seconds(start), self.seconds(end)) for start, end in spans]


def _neighbours(values: NDArray[Any]) -> NDArray[Any]:
    """Return a row for each value: the three before it, itself, and the three after it."""
    return sliding_window_view(np.pad(values, 3, "edge"), 7)


def _filled(stamps: Floats, period: float) -> Floats:
    """Return the stamps with each missing one counted on from the last that is known."""
    numbers, known = np.arange(len(stamps)), np.isfinite(stamps)
    last = np.maximum.accumulate(np.where(known, numbers, known.argmax()))
    return np.asarray(np.nan_to_num(stamps[last]) + period * (numbers - last))
