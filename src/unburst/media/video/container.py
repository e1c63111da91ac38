"""Opening a video's container, and listing its packets without decoding them."""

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

from ...datasets.kinds import kind_of
from ...fast.threads import stop_if_unwanted
from ...reference.types import Floats
from ...runtime.errors import InputError
from ..base import open_container

MOST_PIXELS = 70_000_000  # twice 8K

_TEXT_ART = ("tty", "bin", "xbin", "adf", "idf")  # FFmpeg plays any text as a video of a terminal
_MOST_FAILURES = 100  # in a row, before the rest of a file counts as unreadable


class Packets(NamedTuple):
    """A video's packets, one for each frame in file order. NaN marks what the file omits."""

    pts: Floats  # when it is shown, in ticks of the stream's time base
    dts: Floats  # when it is decoded
    duration: Floats
    skipped: Floats  # the longest run of bytes since the frame before that no stream has used
    places: Floats  # the byte at which it begins
    key: NDArray[np.bool_]
    corrupt: NDArray[np.bool_]
    hidden: NDArray[np.bool_]  # by an edit list; it is decoded only for the frames that follow
    is_cut: bool  # whether the file ends within a packet, or lacks some that it lists


def list_packets(
    container: InputContainer, stream: VideoStream, visit: Callable[["av.Packet[Any]"], None]
) -> Packets:
    """Read all packets, and pass each of the video's to `visit`."""
    rows, reached, broken_off = array("d"), 0.0, False
    used = skipped = 0
    index = stream.index_entries  # reading extends it, so its end is noted first
    listed = index[-1] if len(index) else None
    is_lossy = stream.codec_context.codec.lossy
    for packet in demux(container):
        stamp = packet.dts if packet.pts is None else packet.pts
        if stamp is not None:
            reached = max(reached, (stamp + (packet.duration or 0)) * float(packet.time_base))
        broken_off = packet.is_corrupt
        skipped = max(skipped, (packet.pos or 0) - used) if used else 0
        used = max(used, packet.pos or 0) + packet.size
        if packet.stream_index == stream.index:
            numbers = packet.pts, packet.dts, packet.duration, skipped, packet.pos
            rows.extend(math.nan if number is None else number for number in numbers)
            # A failed download leaves zeros. Some codecs repeat a frame with a few of them.
            is_blank = is_lossy and packet.size > 8 and not any(memoryview(packet))
            rows.extend((packet.is_keyframe, packet.is_corrupt or is_blank, packet.is_discard))
            skipped = 0
            visit(packet)
    pts, dts, duration, skips, places, *flags = np.frombuffer(rows).reshape(-1, 8).T
    name, size = container.format.name, container.size or 0
    is_cut = broken_off or bool(listed and listed.pos >= size)
    if name == "avi" and len(rows):  # it counts its frames, so a loss moves all later ones
        has_index = listed is not None and listed.pos + 8 >= places[-1]  # after a chunk's header
        is_cut |= dts[-1] < (listed.timestamp if listed and has_index else stream.frames - 1)
    elif name in ("mxf", "yuv4mpegpipe"):  # these formats count their frames too
        is_cut |= duration.sum() < (stream.duration or 0)
    elif name in ("matroska,webm", "flv"):  # they state their length, give or take a frame
        stated = (container.duration or 0) / av.time_base
        is_cut |= reached < stated - min(stated / 20, 1) - 2 / float(stream.guessed_rate or 1)
    elif "mp4" in name and not stream.frames:  # a fragmented MP4 is unreadable past a hole
        is_cut |= size - used > 4096 + size / 100
    return Packets._make((pts, dts, duration, skips, places, *np.greater(flags, 0), is_cut))


def demux(container: InputContainer) -> Iterator["av.Packet[Any]"]:
    """Yield the packets of all streams that are not empty, even those that follow damage."""
    failures = 0
    while failures < _MOST_FAILURES:
        try:
            for packet in container.demux():
                stop_if_unwanted()
                if packet.size:
                    failures = 0
                    yield packet
            return
        # IndexError means a stream that begins in mid-file.
        except (av.InvalidDataError, IndexError):
            failures += 1


@contextmanager
def open_video(path: Path) -> Iterator[tuple[InputContainer, VideoStream]]:
    try:
        with open_container(path, max_pixels=str(MOST_PIXELS)) as container:
            stream = container.streams.best("video")
            is_text = container.format.name in _TEXT_ART
            if is_text or not isinstance(stream, VideoStream) or not stream.codec_context:
                raise unreadable(path, "no video stream that can be decoded")
            check_size(path, stream.codec_context.width, stream.codec_context.height)
            stream.codec_context.options["max_pixels"] = str(MOST_PIXELS)  # frames may grow
            yield container, stream
    except av.FFmpegError as error:
        if path.is_dir() or not os.access(path, os.R_OK):
            remedy = "check the path and its permissions"
            raise InputError(f"{path}: {error.strerror}; {remedy}") from None
        raise unreadable(path, str(error.strerror)) from None


def check_size(path: Path, width: int, height: int) -> None:
    if width * height > MOST_PIXELS:
        raise InputError(
            f"{path}: frames of more than {MOST_PIXELS // 10**6} megapixels; save a smaller copy"
        )


def unreadable(path: Path, reason: str) -> InputError:
    if kind_of(path) == "video":
        return InputError(
            f"{path}: not a readable video ({reason}): it is cut short, or in an unsupported "
            "format; copy it again, or convert it to MP4"
        )
    return InputError(  # a file of an unknown suffix is tried as a video last
        f"{path}: unsupported format; give a video, an image, a sound (such as WAV), or a table "
        "as CSV, Parquet or .npy"
    )
