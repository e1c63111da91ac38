"""From packets to pictures as a player shows them: upright, with square pixels, in 8 bits."""

import heapq
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import av
import numpy as np
from av.video.reformatter import VideoReformatter
from av.video.stream import VideoStream

from .base import Frame
from .depth import DEEPEST, white_level
from .video_clock import REORDER
from .video_ending import cut_short
from .video_packets import check_size

_MOST_STRETCH = 10  # a pixel that is said to be wider or narrower is a header's mistake


class View(NamedTuple):
    """The first frame's size and pose hold for all, since the kernels rely on one size."""

    width: int  # stretched to square pixels, but not yet turned
    height: int
    turns: int = 0  # quarters, to the left
    mirrored: bool = False
    white: int = DEEPEST  # of 16-bit gray

    @property
    def size(self) -> tuple[int, int]:
        return (self.height, self.width) if self.turns % 2 else (self.width, self.height)

    def show(
        self, frames: Iterable[tuple[float, av.VideoFrame]], short_side: int | None, layout: str
    ) -> Iterator[tuple[float, Frame]]:
        """One scaler serves all: setting it up, and its threads, takes longer than a frame."""
        scaler = VideoReformatter()
        scale = short_side / min(self.size) if short_side else 1
        width, height = round(self.width * scale), round(self.height * scale)
        for time, frame in frames:
            if self.white < DEEPEST:
                levels = frame.to_ndarray(format="gray16le") * np.float32(255 / self.white)
                frame = av.VideoFrame.from_ndarray(levels.round().astype(np.uint8), "gray")
            scaled = scaler.reformat(frame, width, height, layout, interpolation="AREA", threads=1)
            picture = scaled.to_ndarray()
            upright = np.rot90(picture[::-1] if self.mirrored else picture, self.turns)
            yield time, np.array(upright, np.uint8, order="C")


class Preview:
    """Decodes no more than it takes to know the `View`: as a rule, one frame."""

    def __init__(self, stream: VideoStream) -> None:
        self._stream = stream
        self._first: av.VideoFrame | None = None
        self._brightest = 0

    def visit(self, packet: "av.Packet[Any] | None") -> None:
        if self._first is not None and white_level(self._brightest) == DEEPEST:
            return
        for frame in frames_of(self._stream, packet) or ():
            self._first = self._first or frame
            # Only all of its frames can tell that a camera of 12 bits wrote 16-bit gray.
            peak = frame.to_ndarray().max() if frame.format.name.startswith("gray16") else DEEPEST
            self._brightest = max(self._brightest, int(peak))

    def view(self, path: Path) -> View:
        self.visit(None)
        if (frame := self._first) is None:
            raise cut_short(path)
        stream = self._stream
        stretch = stream.sample_aspect_ratio or stream.codec_context.sample_aspect_ratio or 1
        is_sane = 1 / _MOST_STRETCH <= stretch <= _MOST_STRETCH
        width = max(round(frame.width * stretch), 1) if is_sane else frame.width
        check_size(path, width, frame.height)
        turns, white = round(frame.rotation / 90), white_level(self._brightest)
        return View(width, frame.height, turns, _is_mirrored(frame), white)


def decode(
    stream: VideoStream, packets: Iterable["av.Packet[Any]"], stamp: float
) -> Iterator[tuple[float, av.VideoFrame | None]]:
    """Frames with their stamps, and None for each packet that cannot be decoded."""
    for packet in chain(packets, [None]):
        stamp = stamp if packet is None or packet.pts is None else packet.pts
        if (frames := frames_of(stream, packet)) is None:
            yield stamp, None
        for frame in frames or ():
            yield stamp if frame.pts is None else frame.pts, frame


def frames_of(stream: VideoStream, packet: "av.Packet[Any] | None") -> list[av.VideoFrame] | None:
    """Without a packet, the frames that the decoder still holds."""
    try:
        return stream.codec_context.decode(packet)
    except av.error.MemoryError:
        raise
    except av.FFmpegError:  # each decoder has its own error for a bad frame
        return None


def in_order(pictures: Iterable[tuple[float, Frame]], sort: bool) -> Iterator[tuple[float, Frame]]:
    """They arrive in the order of showing, but AVI stamps them in that of decoding.

    So the times are sorted, and the pictures only with `sort`.
    """
    times: list[float] = []
    waiting: list[tuple[float, int, Frame]] = []
    for number, (time, picture) in enumerate(pictures):
        heapq.heappush(times, time)
        heapq.heappush(waiting, (time if sort else 0, number, picture))
        if len(waiting) > REORDER:
            yield heapq.heappop(times), heapq.heappop(waiting)[2]
    while waiting:
        yield heapq.heappop(times), heapq.heappop(waiting)[2]


def _is_mirrored(frame: av.VideoFrame) -> bool:
    """FFmpeg's angle follows the x axis alone, so a mirror is a flip of y before the turn."""
    if (matrix := frame.side_data.get("DISPLAYMATRIX")) is None:
        return False
    a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist()
    return bool(a * d < b * c)
