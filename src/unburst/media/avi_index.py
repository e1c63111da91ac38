"""An AVI's frames have no stamps, but are counted. After a hole only the index knows the count."""

import mmap
import re
from pathlib import Path

import numpy as np
from av.video.stream import VideoStream
from numpy.typing import NDArray

from ..reference.types import Floats
from .video_ending import mapped, missing_riff_bytes
from .video_packets import Packets

_CHUNK_HEADER = 8
_CHUNK_NAME = re.compile(rb"[\w ]{4}")
_ENTRY = np.dtype([("stream", "S2"), ("kind", "S2"), ("", "<u4"), ("at", "<u4"), ("size", "<u4")])


def listed_frames(stream: VideoStream) -> dict[int, int]:
    """Each frame's stamp by its position. Ask before reading, which adds to FFmpeg's index."""
    return {entry.pos + _CHUNK_HEADER: entry.timestamp for entry in stream.index_entries}


def by_index(
    path: Path, stream: int, listed: dict[int, int], packets: Packets
) -> tuple[Packets, NDArray[np.bool_]]:
    """The packets at their true stamps, marked after each hole, and which of them have a time."""
    lost = _frames_lost(path, stream, listed, packets)
    shift = np.maximum.accumulate(np.nan_to_num(lost))
    follows_hole = np.diff(shift, prepend=0) > 0
    moved = packets._replace(pts=packets.pts + shift, dts=packets.dts + shift, corrupt=follows_hole)
    return moved, np.isfinite(lost)


def _frames_lost(path: Path, stream: int, listed: dict[int, int], packets: Packets) -> Floats:
    """For each packet, how many frames are missing before it. NaN where nothing tells."""
    with mapped(path) as content:
        if missing := missing_riff_bytes(content):
            listed = _displaced_index(content, stream, missing) or listed
        stamps = np.array([listed.get(int(at), np.nan) for at in np.nan_to_num(packets.position)])
        lost = np.asarray(stamps - packets.dts, np.float64)
        if np.isfinite(lost[0]) and max(listed) >= packets.position[-1] > min(listed):
            # An index that reaches the end. With nothing lost, it need not be right.
            return lost - lost[0] if np.nanmax(lost) > lost[0] else np.zeros(len(lost))
        return np.where(packets.position < _first_break(content), 0.0, np.nan)


def _first_break(content: mmap.mmap) -> int:
    """Where the chain of chunks breaks off."""
    at = content.find(b"movi") + 4
    while _CHUNK_NAME.fullmatch(name := content[at : at + 4]):
        size = int.from_bytes(content[at + 4 : at + 8], "little")
        at += _CHUNK_HEADER + (4 if name in (b"LIST", b"RIFF") else size + size % 2)
    return at


def _displaced_index(content: mmap.mmap, stream: int, missing: int) -> dict[int, int]:
    """Bytes that were cut out of the middle move the index, and the frames that follow them."""
    at = content.rfind(b"idx1", max(len(content) - (1 << 26), 0))
    size = int.from_bytes(content[at + 4 : at + 8], "little")
    if at < 0 or not size or size % _ENTRY.itemsize or at + 8 + size > len(content):
        return {}
    entries = np.frombuffer(content[at + 8 : at + 8 + size], _ENTRY)
    first = content.find(b"movi") + 4 + _CHUNK_HEADER - int(entries["at"][0])
    frames = entries[(entries["stream"] == b"%02d" % stream) & (entries["kind"] != b"pc")]
    listed = {}
    for stamp, (offset, length) in enumerate(frames[["at", "size"]].tolist()):
        for place in (first + offset, first + offset - missing):
            if place > 0 and content[place - 4 : place] == length.to_bytes(4, "little"):
                listed[place] = stamp
                break
    return listed
