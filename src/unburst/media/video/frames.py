"""From packets to pictures as a player shows them: upright, with square pixels, in 8 bits."""

import heapq
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, dropwhile, islice
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import av
import numpy as np
from av.video.frame import PictureType
from av.video.reformatter import VideoReformatter
from av.video.stream import VideoStream

from ...runtime.errors import InputError, warn
from ..base import DEEPEST, Frame, TimedFrames, white_level
from .container import check_size, demux, list_packets, open_video, unreadable
from .timestamps import REORDER, Timeline

_Decoded: TypeAlias = Iterator[tuple[float, av.VideoFrame]]
_Packets: TypeAlias = Iterator["av.Packet[Any]"]

# The keyframes of these codecs decode alone. Other codecs may keep a palette or a background.
_SEEKABLE = ("h264", "hevc", "vp8", "vp9", "av1", "mpeg1video", "mpeg2video", "mpeg4", "mjpeg")
_MOST_STRETCH = 10  # a pixel that is said to be wider or narrower is a header's mistake


class Display(NamedTuple):
    """The size and orientation at which frames are shown. The first frame decides for all."""

    width: int  # stretched to square pixels, but not yet turned
    height: int
    turns: int = 0  # quarters, to the left
    mirrored: bool = False
    white: int = DEEPEST  # of 16-bit gray

    @property
    def size(self) -> tuple[int, int]:
        return (self.height, self.width) if self.turns % 2 else (self.width, self.height)

    def show(self, frames: _Decoded, side: int | None, layout: str) -> TimedFrames:
        scaler = VideoReformatter()  # one for all, since setting it up takes longer than a frame
        scale = side / min(self.size) if side else 1
        width, height = round(self.width * scale), round(self.height * scale)
        for time, frame in frames:
            if self.white < DEEPEST:
                levels = frame.to_ndarray(format="gray16le") * np.float32(255 / self.white)
                frame = av.VideoFrame.from_ndarray(levels.round().astype(np.uint8), "gray")
            scaled = scaler.reformat(frame, width, height, layout, interpolation="AREA", threads=1)
            picture = scaled.to_ndarray()
            upright = np.rot90(picture[::-1] if self.mirrored else picture, self.turns)
            yield time, np.array(upright, np.uint8, order="C")


class _DamagedAfterSeekError(Exception):
    """Damage was met after a seek. Decoding must restart, to conceal it with earlier frames."""


class VideoFile:
    """A video file. Opening it reads all packets once, but decodes as few as it can."""

    def __init__(self, path: Path, given_rate: float | None) -> None:
        self.path, self._has_warned = path, False
        with open_video(path) as (container, stream):
            first, brightest = None, 0

            def preview(packet: "av.Packet[Any] | None") -> None:
                """Decode the first frame or, for 16-bit gray, enough frames to find its depth."""
                nonlocal first, brightest
                if white_level(brightest) < DEEPEST:
                    for frame in _decode(stream, packet) or ():
                        first = first or frame
                        is_deep = frame.format.name.startswith("gray16")
                        brightest = max(brightest, frame.to_ndarray().max() if is_deep else DEEPEST)

            packets = list_packets(container, stream, preview)
            preview(None)
            if first is None:
                raise unreadable(path, "no frame can be decoded")
            self.view = _view(path, stream, first, white_level(brightest))
            self.timeline = timeline = Timeline(path, stream, packets, given_rate)
            codec = stream.codec_context.codec.canonical_name
        if packets.is_cut and not timeline.is_broadcast:
            raise InputError(f"{path}: the video is cut short or damaged; copy it again")
        if holes := timeline.holes:
            self._warn(f"damaged between {holes[0][0]:.2f} and {holes[-1][1]:.2f}")
        self.keys = np.flatnonzero(packets.key & (codec in _SEEKABLE))  # where decoding can begin
        self._first_key = timeline.seconds(timeline.stamps[packets.key.argmax()])
        self._is_h26x = codec in ("h264", "hevc")
        self._places, self._stated = packets.places.copy(), np.fmin(packets.pts, packets.dts)

    def frames(
        self, start: float, side: int | None, layout: str, *, seek: bool = False
    ) -> TimedFrames:
        """Yield the frames from `start` on, exactly as a decoding of the whole file gives them.

        With `seek`, the packets before them are not read, which is quick in a long file. The
        decoder may then miss a change of its settings, so this is for showing and playing.
        """
        timeline, given = self.timeline, 0
        # Decoding begins early enough that reordering cannot affect the first wanted frame.
        early = max(int(np.searchsorted(timeline.times, start)) - 2 * (REORDER + 1), 0)
        passed = np.sum(np.maximum.accumulate(timeline.stamps) <= timeline.shown[early])
        key = int(self.keys[self.keys < passed].max(initial=0))
        ways = (True, False) if seek else (False,)
        for jumps in ways if key else ():
            with suppress(_DamagedAfterSeekError):
                for timed in islice(self._pictures(key, start, side, layout, jumps), given, None):
                    yield timed
                    given += 1
                return
        yield from islice(self._pictures(0, start, side, layout, False), given, None)

    def _pictures(
        self, key: int, start: float, side: int | None, layout: str, jumps: bool
    ) -> TimedFrames:
        due, stamps = self.timeline.times, self.timeline.stamps
        place = int(np.searchsorted(due, start))
        lead = due[max(place - REORDER - 1, 0)]
        decoded = dropwhile(lambda timed: timed[0] < lead, self._decoded(key, jumps))
        # H.264 and HEVC decoders lose the order across a hole. True timestamps restore it.
        sort = self._is_h26x and self.timeline.format != "avi" and (np.diff(stamps) < 0).any()
        pictures = _in_order(self.view.show(decoded, side, layout), bool(sort))
        for timed in chain((each for each in pictures if each[0] >= start), [None]):
            found = int(np.searchsorted(due, timed[0])) if timed else len(due)
            if self._is_h26x and found - place >= 3:  # they leave out frames with no error
                self._meet_damage(key, due[found - 1])
            place = max(place, found + 1)
            if timed:
                yield timed

    def _decoded(self, key: int, jumps: bool) -> _Decoded:
        """Decode from packet `key` on. With `jumps`, seek to it and skip reading earlier ones."""
        with open_video(self.path) as (_, stream):
            decoder = stream.codec_context
            first, own = self._jump(stream, key) if jumps else (0, _packets_of(stream))
            # A file that is still being recorded is read as far as it went when it was opened.
            packets = zip(self.timeline.stamps[first:].tolist(), own, strict=False)
            if key and decoder.name == "hevc":  # otherwise it silently half draws a damaged picture
                decoder.options["err_detect"] = "explode"
            decoder.skip_frame = "ALL"
            for _, skipped in islice(packets, key - first):
                if skipped.is_keyframe and self._is_h26x:  # it may bring new settings
                    _decode(stream, skipped)
            decoder.skip_frame = "DEFAULT"
            decoder.flush_buffers()
            needs_key = key > 0
            for stamp, packet in chain(packets, [(self.timeline.shown[-1], None)]):
                if packet is not None:
                    packet.pts = round(stamp)
                if (frames := _decode(stream, packet)) is None:
                    check_size(self.path, decoder.width, decoder.height)
                    self._meet_damage(key, self.timeline.seconds(stamp))
                for frame in frames or ():
                    time = self.timeline.seconds(stamp if frame.pts is None else frame.pts)
                    is_key = frame.key_frame and frame.pict_type == PictureType.I
                    if frame.is_corrupt or (needs_key and not is_key):
                        self._meet_damage(key, time)
                    needs_key = False
                    yield time, frame

    def _jump(self, stream: VideoStream, key: int) -> tuple[int, _Packets]:
        """Seek to this packet or an earlier one. Return its number, and the packets from it on.

        An index may lie, so the packet is recognized by its place in the file.
        """
        with suppress(av.FFmpegError, ValueError, StopIteration):
            container: Any = stream.container
            container.seek(int(self._stated[key]), stream=stream)
            packet = next(packets := _packets_of(stream))
            [number] = np.flatnonzero(self._places == packet.pos).tolist()
            if number <= key:
                return number, chain([packet], packets)
        raise _DamagedAfterSeekError

    def _meet_damage(self, key: int, time: float) -> None:
        if key:
            raise _DamagedAfterSeekError
        if time >= self._first_key:  # a capture may begin with frames that need earlier ones
            self._warn(f"damaged, first at {time:.1f}")

    def _warn(self, fault: str) -> None:
        if not self._has_warned:
            self._has_warned = True
            warn(f"{self.path}: the video is {fault} s, so events may be missing; copy it again")


def _view(path: Path, stream: VideoStream, frame: av.VideoFrame, white: int) -> Display:
    stretch = stream.sample_aspect_ratio or stream.codec_context.sample_aspect_ratio or 1
    is_sane = 1 / _MOST_STRETCH <= stretch <= _MOST_STRETCH
    width = max(round(frame.width * stretch), 1) if is_sane else frame.width
    check_size(path, width, frame.height)
    is_mirrored = False
    if (matrix := frame.side_data.get("DISPLAYMATRIX")) is not None:
        a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist()
        is_mirrored = a * d < b * c  # FFmpeg's angle follows x alone, so y is flipped before it
    return Display(width, frame.height, round(frame.rotation / 90), is_mirrored, white)


def _packets_of(stream: VideoStream) -> _Packets:
    container: Any = stream.container
    return (packet for packet in demux(container) if packet.stream_index == stream.index)


def _decode(stream: VideoStream, packet: "av.Packet[Any] | None") -> list[av.VideoFrame] | None:
    """Decode a packet, or return None if it is bad. Without a packet, flush the decoder."""
    try:
        return stream.codec_context.decode(packet)
    except av.error.MemoryError:
        raise
    except av.FFmpegError:  # each decoder has its own error for a bad frame
        return None


def _in_order(pictures: TimedFrames, sort: bool) -> TimedFrames:
    """Put the times in order, since AVI's are not. With `sort`, reorder the pictures too."""
    times: list[float] = []
    waiting: list[tuple[float, int, Frame]] = []
    for number, (time, picture) in enumerate(pictures):
        heapq.heappush(times, time)
        heapq.heappush(waiting, (time if sort else 0, number, picture))
        if len(waiting) > REORDER:
            yield heapq.heappop(times), heapq.heappop(waiting)[2]
    while waiting:
        yield heapq.heappop(times), heapq.heappop(waiting)[2]
