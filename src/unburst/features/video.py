"""Decoding video. Times come from the frames' timestamps, and the first frame is at 0."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer
from av.video.stream import VideoStream
from numpy.typing import NDArray

from ..datasets.errors import InputError
from .base import Facts, typical_rate

_CUT_SHORT = "the video is cut short or damaged; copy it again"


def probe_video(path: Path) -> Facts:
    """Read the packets' timestamps without decoding: headers lie about length and rate."""
    with _open(path) as (container, stream):
        stamps, count, reached = [], 0, 0.0
        for packet in container.demux():
            stamp = packet.dts if packet.pts is None else packet.pts
            if stamp is not None:
                reached = max(reached, float((stamp + (packet.duration or 0)) * packet.time_base))
            if packet.stream_index == stream.index and packet.size and not packet.is_discard:
                if packet.is_corrupt:
                    raise InputError(f"{path}: {_CUT_SHORT}")
                count += 1
                stamps += [] if stamp is None else [float(stamp * packet.time_base)]
        # Matroska marks no broken packet, but its writers state the length last, so it is true.
        stated = (container.duration or 0) / av.time_base
        if "matroska" in container.format.name and reached < stated - 1:
            raise InputError(f"{path}: {_CUT_SHORT}")
        times = np.unique(stamps) if stamps else np.arange(count) / _header_rate(stream)
        short_side = min(stream.width, stream.height)
        if len(times) < 2 or short_side < 1:
            raise InputError(f"{path}: fewer than two frames; give a video or a sequence")
    rate = typical_rate(times)
    return Facts(path, 0.0, float(times[-1] - times[0] + 1 / rate), rate, short_side=short_side)


def gray_frames(
    path: Path, short_side: int, least_step: float
) -> Iterator[tuple[float, NDArray[np.uint8]]]:
    """Upright frames of one size, with their times, at least `least_step` seconds apart."""
    with _open(path) as (container, stream):
        scale = short_side / min(stream.width, stream.height)
        width, height = round(stream.width * scale), round(stream.height * scale)
        origin, latest = None, -np.inf
        for index, frame in enumerate(container.decode(stream)):
            stamp = index / _header_rate(stream) if frame.pts is None else frame.time
            origin = stamp if origin is None else origin
            if stamp - latest >= least_step:
                latest = stamp
                gray = frame.reformat(width, height, "gray", interpolation="AREA").to_ndarray()
                upright = np.rot90(gray, round(frame.rotation / 90))
                yield stamp - origin, np.ascontiguousarray(upright, dtype=np.uint8)


def _header_rate(stream: VideoStream) -> float:
    """For bare streams, which carry no timestamps."""
    return float(stream.guessed_rate or 25)


@contextmanager
def _open(path: Path) -> Iterator[tuple[InputContainer, VideoStream]]:
    # An absolute path cannot be mistaken for a URL, and a playlist may not reach the network.
    options = {"protocol_whitelist": "file"}
    try:
        with av.open(str(path.absolute()), options=options, metadata_errors="ignore") as container:
            stream = container.streams.best("video")
            if not isinstance(stream, VideoStream):
                raise InputError(f"{path}: no video stream; give a video or a sequence")
            yield container, stream
    except av.FFmpegError as error:
        raise InputError(
            f"{path}: not a readable video ({error.strerror}); give a whole video file, or a "
            "sequence as .csv or .npy"
        ) from None
