"""Decoding video. Times come from the frames' timestamps, and the first frame is at 0."""

import heapq
import math
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import numpy as np
from av.container import InputContainer
from av.video.stream import VideoStream

from ..datasets.errors import InputError
from ..fast.threads import stop_if_unwanted
from .rates import typical_rate
from .video import Frame

_CUT_SHORT = "the video is cut short or damaged; copy it again"
_MOST_PIXELS = 70_000_000  # twice 8K
# A cut may fall in the sound. Broadcast formats also mark sound that was merely received badly.
_MARKING_ONLY_CUTS = ("avi", "flv", "mxf")
_REORDER = 16  # frames by which a codec may decode ahead
# PyAV 19, which needs Python 3.12, reads tags that are not UTF-8 without being asked.
_LENIENT_TAGS: dict[str, Any] = {"metadata_errors": "ignore"} if av.__version__[:3] == "18." else {}


class _Clock:
    """Fills in missing timestamps, and runs on where joined files start theirs again."""

    def __init__(self, stream: VideoStream) -> None:
        self._period = 1 / float(stream.guessed_rate or 25)
        self._offset = 0.0
        self._latest: float | None = None

    def read(self, stamp: int | None, time_base: Fraction | None) -> float:
        expected = 0.0 if self._latest is None else self._latest + self._period
        time = expected if stamp is None else float(stamp * (time_base or 0)) + self._offset
        if self._latest is not None and time < expected - max(1, 2 * _REORDER * self._period):
            self._offset, time = self._offset + expected - time, expected
        self._latest = time
        return time


def probe_video(path: Path) -> tuple[float, float, tuple[int, int]]:
    """Read the packets' timestamps without decoding: headers lie about length and rate."""
    with _open(path) as (container, stream):
        clock, stamps, reached = _Clock(stream), [], 0.0
        for packet in container.demux():
            stamp = packet.dts if packet.pts is None else packet.pts
            if stamp is not None:
                reached = max(reached, float((stamp + (packet.duration or 0)) * packet.time_base))
            is_frame = packet.stream_index == stream.index and packet.size and not packet.is_discard
            if packet.is_corrupt and (is_frame or container.format.name in _MARKING_ONLY_CUTS):
                raise InputError(f"{path}: {_CUT_SHORT}")
            if is_frame:
                stamps.append(clock.read(stamp, packet.time_base))
        # Matroska marks no broken packet, but its writers state the length last, so it is true.
        stated = (container.duration or 0) / av.time_base
        if "matroska" in container.format.name and reached < stated - 1:
            raise InputError(f"{path}: {_CUT_SHORT}")
        # MP4 lists where each frame lies, which also shows a cut between two packets.
        index = stream.index_entries
        if "mp4" in container.format.name and len(index) and index[-1].pos >= path.stat().st_size:
            raise InputError(f"{path}: {_CUT_SHORT}")
        size = _size(stream)
    if len(set(stamps)) < 2 or min(size) < 1:
        raise InputError(f"{path}: fewer than two frames; give a video or a sequence")
    times = np.unique(stamps)
    rate = typical_rate(times) * len(stamps) / len(times)
    end = float(times[-1] - times[0] + 1 / rate)
    return end, rate, size[::-1] if _is_on_its_side(path) else size


def timed_frames(path: Path, short_side: int, layout: str) -> Iterator[tuple[float, Frame]]:
    origin = None
    for stamp, frame in _with_sorted_stamps(_decode(path, short_side, layout)):
        origin = stamp if origin is None else origin
        yield stamp - origin, frame


def _is_on_its_side(path: Path) -> bool:
    """Only a decoded frame tells its rotation."""
    with _open(path) as (container, stream):
        for frame in container.decode(stream):
            return round(frame.rotation / 90) % 2 == 1
    raise InputError(f"{path}: {_CUT_SHORT}")


def _decode(path: Path, short_side: int, layout: str) -> Iterator[tuple[float, Frame]]:
    with _open(path) as (container, stream):
        clock, scale = _Clock(stream), short_side / min(_size(stream))
        width, height = (round(side * scale) for side in _size(stream))
        pose = None
        for frame in container.decode(stream):
            stop_if_unwanted()
            # The first frame's rotation holds for all, since the kernels rely on one size.
            turns, mirrored = pose = pose or (round(frame.rotation / 90), _is_mirrored(frame))
            picture = frame.reformat(width, height, layout, interpolation="AREA").to_ndarray()
            upright = np.array(
                np.rot90(picture[::-1] if mirrored else picture, turns), np.uint8, order="C"
            )
            yield clock.read(frame.pts, stream.time_base), upright


def _is_mirrored(frame: av.VideoFrame) -> bool:
    """FFmpeg's angle follows the x axis alone, so a mirror is a flip of y before the turn."""
    if (matrix := frame.side_data.get("DISPLAYMATRIX")) is None:
        return False
    a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist()
    return bool(a * d < b * c)


def _with_sorted_stamps(frames: Iterator[tuple[float, Frame]]) -> Iterator[tuple[float, Frame]]:
    """Frames arrive in the order they are shown in, but AVI stamps them in that of decoding."""
    stamps: list[float] = []
    waiting: deque[Frame] = deque()
    for stamp, frame in frames:
        heapq.heappush(stamps, stamp)
        waiting.append(frame)
        if len(waiting) > _REORDER:
            yield heapq.heappop(stamps), waiting.popleft()
    yield from zip(sorted(stamps), waiting, strict=True)


def _size(stream: VideoStream) -> tuple[int, int]:
    return stream.codec_context.width, stream.codec_context.height


@contextmanager
def _open(path: Path) -> Iterator[tuple[InputContainer, VideoStream]]:
    # An absolute path cannot be mistaken for a URL, and a playlist may not reach the network.
    options = {"protocol_whitelist": "file", "max_pixels": str(_MOST_PIXELS)}
    try:
        with av.open(str(path.absolute()), options=options, **_LENIENT_TAGS) as container:
            stream = container.streams.best("video")
            if not isinstance(stream, VideoStream) or not stream.codec_context:
                raise InputError(
                    f"{path}: no video stream that can be decoded; give a video or a sequence"
                )
            if math.prod(_size(stream)) > _MOST_PIXELS:
                raise InputError(
                    f"{path}: frames of more than {_MOST_PIXELS // 10**6} megapixels; save a "
                    "smaller copy"
                )
            # Frames may grow after the header.
            stream.codec_context.options["max_pixels"] = options["max_pixels"]
            yield container, stream
    except av.FFmpegError as error:
        raise InputError(
            f"{path}: not a readable video ({error.strerror}); give a whole video file, or a "
            "sequence as .csv or .npy"
        ) from None
