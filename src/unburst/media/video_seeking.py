"""Beginning to decode in mid-file, where that gives the very frames of a whole decoding."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any, NoReturn

import av
import numpy as np
from av.video.frame import PictureType
from av.video.stream import VideoStream

from ..reference.types import Floats, Ints
from .video_clock import REORDER
from .video_frames import decode, frames_of

# Their keyframes need nothing from before. Other codecs may keep a palette or a background.
_FORGETFUL = ("h264", "hevc", "vp8", "vp9", "av1", "mpeg1video", "mpeg2video", "mpeg4", "mjpeg")


class UnsureError(Exception):
    """A decoder hides damage with earlier frames, which it has not seen if it began in mid-file."""


def give_up(*_: object) -> NoReturn:
    raise UnsureError


def usable_keys(stream: VideoStream, is_key: Any) -> Ints:
    """The numbers of the packets at which decoding can begin."""
    return np.flatnonzero(is_key & (stream.codec_context.codec.canonical_name in _FORGETFUL))


def key_before(keys: Ints, stamps: Floats, stamp: float) -> int:
    """The last of them by which no packet has passed this stamp, or 0."""
    reached = np.searchsorted(np.maximum.accumulate(stamps), stamp, "right")
    return int(keys[keys < reached].max(initial=0))


def settled(place: int, times: int = 1) -> int:
    """So many frames before this one, that frames which change places cannot reach it."""
    return max(place - times * (REORDER + 1), 0)


def decode_from(
    key: int, stream: VideoStream, packets: Iterable["av.Packet[Any]"], stamp: float
) -> Iterator[tuple[float, av.VideoFrame | None]]:
    """As `decode`, without the first `key` packets. They are read, since an index may lie."""
    packets, decoder = iter(packets), stream.codec_context
    if decoder.name == "hevc":  # or it leaves a damaged picture half drawn, and says nothing
        decoder.options["err_detect"] = "explode"
    decoder.skip_frame = "ALL"
    for packet in islice(packets, key):
        if packet.is_keyframe and decoder.name in ("h264", "hevc"):  # it may bring new settings
            frames_of(stream, packet)
    decoder.skip_frame = "DEFAULT"
    decoder.flush_buffers()
    decoded = decode(stream, packets, stamp)
    stamp, first = next(decoded, (stamp, None))
    if first is None or not first.key_frame or first.pict_type != PictureType.I:
        give_up()
    yield stamp, first
    yield from decoded
