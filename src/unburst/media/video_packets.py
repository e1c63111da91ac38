"""Opening a video's container, and listing its frames' packets without decoding them."""

import math
import os
from array import array
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import av
import numpy as np
from av.container import InputContainer
from av.video.stream import VideoStream
from numpy.typing import NDArray

from ..datasets.errors import InputError
from ..datasets.kinds import kind_of
from ..fast.threads import stop_if_unwanted
from ..reference.types import Floats
from .base import open_container

MOST_PIXELS = 70_000_000  # twice 8K

_TEXT_ART = ("tty", "bin", "xbin", "adf", "idf")  # FFmpeg plays any text as a video of a terminal
_LEAST_BLANK = 8  # bytes; some codecs repeat a frame by a few zeros
_MOST_FAILURES = 100  # in a row, before the rest of a file counts as unreadable


class Packets(NamedTuple):
    """One entry for each frame, in the order of the file. NaN is what the file does not say."""

    pts: Floats  # when it is shown, in ticks of the stream's time base
    dts: Floats  # when it is decoded
    duration: Floats
    position: Floats  # in bytes
    skipped: Floats  # the longest run of bytes since the frame before that no stream has used
    key: NDArray[np.bool_]
    corrupt: NDArray[np.bool_]
    hidden: NDArray[np.bool_]  # by an edit list; it is decoded only for the frames that follow
    largest: int  # the bytes of the largest packet of any stream
    last_byte: int  # where the packets end
    reached: float  # the latest second of any stream
    broken_off: bool  # whether any stream has a packet that is incomplete


def list_packets(
    container: InputContainer, stream: VideoStream, visit: Callable[["av.Packet[Any]"], None]
) -> Packets:
    """`visit` sees each frame's packet."""
    rows, reached, broken_off = array("d"), 0.0, False
    used = skipped = largest = 0
    is_compressed = stream.codec_context.codec.lossy
    for packet in demux(container):
        stamp = packet.dts if packet.pts is None else packet.pts
        if stamp is not None:
            reached = max(reached, float((stamp + (packet.duration or 0)) * packet.time_base))
        largest = max(largest, packet.size)
        broken_off |= packet.is_corrupt
        skipped = max(skipped, (packet.pos or 0) - used) if used else 0
        used = max(used, packet.pos or 0) + packet.size
        if packet.stream_index == stream.index:
            numbers = packet.pts, packet.dts, packet.duration, packet.pos, skipped
            rows.extend(math.nan if number is None else number for number in numbers)
            is_corrupt = packet.is_corrupt or (is_compressed and _is_blank(packet))
            rows.extend((packet.is_keyframe, is_corrupt, packet.is_discard))
            skipped = 0
            visit(packet)
    columns = np.frombuffer(rows).reshape(-1, 8).T
    pts, dts, duration, position, skips = columns[:5]
    key, corrupt, hidden = columns[5:] > 0
    totals = largest, used, reached, broken_off
    return Packets(pts, dts, duration, position, skips, key, corrupt, hidden, *totals)


def _is_blank(packet: "av.Packet[Any]") -> bool:
    """What a failed download or disk leaves. An uncompressed black frame looks the same."""
    content = memoryview(packet)
    return len(content) > _LEAST_BLANK and not any(content)


def demux(container: InputContainer) -> Iterator["av.Packet[Any]"]:
    """The packets of all streams that hold anything, also those that follow damage."""
    failures = 0
    while failures < _MOST_FAILURES:
        try:
            for packet in container.demux():
                stop_if_unwanted()
                if packet.size:
                    failures = 0
                    yield packet
            return
        # PyAV fails to find a stream that began, or seemed to, in mid-file.
        except (av.InvalidDataError, IndexError):
            failures += 1


@contextmanager
def open_video(path: Path) -> Iterator[tuple[InputContainer, VideoStream]]:
    try:
        with open_container(path, max_pixels=str(MOST_PIXELS)) as container:
            stream = container.streams.best("video")
            if container.format.name in _TEXT_ART:
                raise unreadable(path, "it is text")
            if not isinstance(stream, VideoStream) or not stream.codec_context:
                raise unreadable(path, "no video stream that can be decoded")
            check_size(path, stream.codec_context.width, stream.codec_context.height)
            # Frames may grow after the header.
            stream.codec_context.options["max_pixels"] = str(MOST_PIXELS)
            yield container, stream
    except av.FFmpegError as error:
        if isinstance(error, FileNotFoundError | IsADirectoryError) or (
            isinstance(error, PermissionError) and not os.access(path, os.R_OK)
        ):
            raise InputError(
                f"{path}: {error.strerror}; check the path and its permissions"
            ) from None
        raise unreadable(path, str(error.strerror)) from None


def check_size(path: Path, width: int, height: int) -> None:
    if width * height > MOST_PIXELS:
        raise InputError(
            f"{path}: frames of more than {MOST_PIXELS // 10**6} megapixels; save a smaller copy"
        )


def unreadable(path: Path, reason: str) -> InputError:
    """Files of an unknown suffix are tried as videos last, and are probably something else."""
    if kind_of(path) == "video":
        return InputError(
            f"{path}: not a readable video ({reason}): it is cut short, or in an unsupported "
            "format; copy it again, or convert it to MP4"
        )
    return InputError(
        f"{path}: unsupported format; give a video, an image, a sound (such as WAV), or a table "
        "as CSV, Parquet or .npy"
    )
