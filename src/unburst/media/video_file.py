"""A video file: one pass over its packets when it is opened, and one decoding for its frames."""

import math
from array import array
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from fractions import Fraction
from functools import partial
from itertools import chain, dropwhile, islice
from pathlib import Path
from typing import Any, TypeAlias

import av
import numpy as np
from av.container import InputContainer
from av.format import Flags
from av.video.stream import VideoStream

from ..datasets.errors import InputError, warn
from .avi_index import by_index, listed_frames
from .base import Frame
from .rates import typical_rate
from .video_clock import Timeline, lead_in, one_clock
from .video_damage import IN_A_ROW, Span, holes, merge, passed_over, tell_damage
from .video_ending import counted_until, lacks_bytes, refuse_if_cut, stated_seconds
from .video_frames import Preview, decode, in_order
from .video_packets import Packets, check_size, demux, list_packets, open_video, unreadable
from .video_seeking import UnsureError, decode_from, give_up, key_before, settled, usable_keys

_Damage: TypeAlias = Callable[[Iterable[float]], None]  # takes the stamps of bad frames


class VideoFile:
    """Its `end` and `rate` come from the packets' stamps, since headers lie about both."""

    def __init__(self, path: Path, given_rate: float | None) -> None:
        self.path = path
        self._told: list[Span] = []  # seconds of damage that a warning has named
        with open_video(path) as (container, stream):
            name, preview = container.format.name, Preview(stream)
            listed = listed_frames(stream) if name == "avi" else {}
            packets = list_packets(container, stream, preview.visit)
            refuse_if_cut(path, container, stream, packets)
            self._check_count(int((~packets.hidden).sum()))
            self.view = preview.view(path)
            self._tick = Fraction(stream.time_base or 1)  # seconds
            packets = self._stamped(container, stream, packets, given_rate)
            is_short = lacks_bytes(path, container, stream, packets)
            self._has_time = ~(packets.position >= counted_until(path, name, is_short))
            if name == "avi":
                packets, self._has_time = by_index(path, stream.index, listed, packets)
            timeline = self._set_clock(container, stream, packets)
            self._tell_damage(container, packets, timeline, is_short)
            # Across a hole these decoders lose the order, which true stamps can restore.
            self._is_h26x = stream.codec_context.name in ("h264", "hevc")
            are_true = name != "avi" and bool((np.diff(self._stamps) < 0).any())
            self._sort_frames = self._is_h26x and are_true
            self.keys = usable_keys(stream, packets.key[self._has_time])

    def frames(self, short_side: int | None, layout: str) -> Iterator[tuple[float, Frame]]:
        """Damage that shows in decoding is told at the end."""
        return self._pictures(self._decoded(0, lambda _: None), short_side, layout)

    def frames_from(
        self, start: float, short_side: int | None, layout: str
    ) -> Iterator[tuple[float, Frame]]:
        """Those from this time on. All damage is told when any is met: the end may never be."""
        due = np.unique(self._stamps[self._shown])
        times = (due.round() - round(self._origin)).clip(0) * float(self._tick)
        first, given = int(np.searchsorted(times, start)), 0

        def from_key(key: int, met: _Damage) -> Iterator[tuple[float, Frame]]:
            lead, place = times[settled(first)] - 1e-6, first
            decoded = dropwhile(lambda timed: timed[0] < lead, self._decoded(key, met))
            pictures = self._pictures(decoded, short_side, layout)
            wanted = dropwhile(lambda timed: timed[0] < start, pictures)
            for timed in chain(wanted, [None]):
                found = int(np.searchsorted(times, timed[0] - 1e-6)) if timed else len(due)
                if self._is_h26x and found - place >= IN_A_ROW:
                    met(due[place:found])
                place = max(place, found + 1)
                if timed:
                    yield timed

        if key := key_before(self.keys, self._stamps[self._has_time], due[settled(first, 2)]):
            with suppress(UnsureError):
                for timed in from_key(key, give_up):
                    yield timed
                    given += 1
                return
        yield from islice(from_key(0, self._tell_all), given, None)

    def _pictures(
        self, decoded: Iterator[tuple[float, av.VideoFrame]], short_side: int | None, layout: str
    ) -> Iterator[tuple[float, Frame]]:
        return in_order(self.view.show(decoded, short_side, layout), self._sort_frames)

    def _decoded(self, key: int, met: _Damage) -> Iterator[tuple[float, av.VideoFrame]]:
        """From the packet of this number on."""
        bad, decoded = array("d"), array("d")
        with open_video(self.path) as (container, stream):
            how = partial(decode_from, key) if key else decode
            for stamp, frame in how(stream, self._restamped(container, stream), self._origin):
                if frame is None or frame.is_corrupt:
                    bad.append(stamp)
                    met([stamp])
                if frame is not None:
                    decoded.append(stamp)
                    yield self._seconds(stamp), frame
            # Frames that have outgrown the limit fail like bad ones.
            check_size(self.path, stream.codec_context.width, stream.codec_context.height)
        if key:
            return
        # These leave out frames with no error. Other decoders also do so where nothing moves.
        if self._is_h26x:
            bad.extend(passed_over(self._stamps[self._shown].round(), np.array(decoded)))
        tell_damage(str(self.path), self._untold(bad), self.end)
        self._told = [(-math.inf, math.inf)]

    def _untold(self, bad: Iterable[float]) -> list[Span]:
        # A capture may begin with frames that refer to ones before it. That is no damage.
        times = [self._seconds(stamp) for stamp in bad if stamp >= self._first_key]
        return [(t, t) for t in times if not any(a - 1 <= t <= b + 1 for a, b in self._told)]

    def _tell_all(self, bad: Iterable[float]) -> None:
        if self._untold(bad):
            deque(self._decoded(0, lambda _: None), maxlen=0)

    def _restamped(
        self, container: InputContainer, stream: VideoStream
    ) -> Iterator["av.Packet[Any]"]:
        own = (packet for packet in demux(container) if packet.stream_index == stream.index)
        # A file that is still being recorded is read as far as it went when it was opened.
        for stamp, has_time, packet in zip(self._stamps, self._has_time, own, strict=False):
            if has_time:
                packet.pts = round(stamp)
                yield packet

    def _seconds(self, stamp: float) -> float:
        return max(float(round(stamp) * self._tick) - float(round(self._origin) * self._tick), 0.0)

    def _check_count(self, frames: int) -> None:
        if frames < 2:
            raise unreadable(self.path, "fewer than two frames")

    def _stamped(
        self, container: InputContainer, stream: VideoStream, packets: Packets, rate: float | None
    ) -> Packets:
        """A bare stream has no stamps. FFmpeg would make them up, at 25 a second if need be."""
        name = container.format.name
        is_bare = _has(container, Flags.no_timestamps)
        if not (is_bare or name in ("mpjpeg", "image2pipe") or name.endswith("_pipe")):
            return packets
        if is_bare and stream.codec_context.framerate:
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

    def _set_clock(
        self, container: InputContainer, stream: VideoStream, packets: Packets
    ) -> Timeline:
        second = float(1 / self._tick)
        broadcast = _has(container, Flags.ts_discont)
        timeline = one_clock(packets, second, second / float(stream.guessed_rate or 25), broadcast)
        self._stamps, self._shown = timeline.stamps, self._has_time & ~packets.hidden
        stamps = np.unique(self._stamps[self._shown])
        self._check_count(len(stamps))
        edited = "mp4" in container.format.name and stream.frames > 0  # 0 if it is in fragments
        sound = _sound_start(container, stream)
        self._origin = stamps[0] - lead_in(packets, second, timeline.period, sound, edited)
        self._first_key = self._stamps[packets.key.argmax()]
        times = stamps * float(self._tick.numerator) / float(self._tick.denominator)
        self.rate = typical_rate(times) * int(self._shown.sum()) / len(stamps)
        self.end = self._seconds(stamps[-1]) + 1 / self.rate
        return timeline

    def _tell_damage(
        self, container: InputContainer, packets: Packets, timeline: Timeline, is_short: bool
    ) -> None:
        name = container.format.name
        spans = holes(name, packets, timeline, is_short)
        # These state their length, which a file reaches if it lacks only bytes from its middle.
        if spans and name in ("avi", "flv", "asf", "matroska,webm"):
            is_short &= not 0 < stated_seconds(container) < self.end + 0.5
        self._told = [(self._seconds(start), self._seconds(end)) for start, end in spans]
        self.holes = [(a, b) for a, b in merge(self._told, within=2 / self.rate) if b > a]
        if is_short or not self._has_time[-1]:
            self._told.append((self.end, self.end))
        tell_damage(str(self.path), self._told, self.end)
        for number, ticks in timeline.leaps[:1]:
            warn(
                f"{self.path}: the video's clock jumps ahead by {ticks * self._tick:.0f} s at "
                f"{self._seconds(self._stamps[number]):.1f} s; it is read as recordings that were "
                "joined, with no pause between them"
            )


def _has(container: InputContainer, flag: Flags) -> bool:
    value: Any = flag.value  # PyAV's stubs give it the wrong type
    return bool(container.format.flags & value)


def _sound_start(container: InputContainer, stream: VideoStream) -> float | None:
    """In the video's ticks. A broadcast's other programmes have other clocks: take the nearest."""
    starts = [
        float(sound.start_time * sound.time_base / stream.time_base)
        for sound in container.streams.audio
        if sound.start_time is not None and sound.time_base and stream.time_base
    ]
    return min(starts, key=lambda start: abs(start - (stream.start_time or 0)), default=None)
