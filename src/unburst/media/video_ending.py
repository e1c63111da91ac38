"""What each container format says of its own length. Frame counts in headers are not trusted."""

import math
import mmap
import re
import struct
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from av.container import InputContainer
from av.video.stream import VideoStream

from ..datasets.errors import InputError
from .video_packets import Packets

_ASF_PROPERTIES = uuid.UUID("8cabdca1-a947-11cf-8ee4-00c00c205365").bytes_le
_MATROSKA_SEGMENT = b"\x18\x53\x80\x67"
_MATROSKA_CUES = b"\x1c\x53\xbb\x6b"
_MXF_KEY = b"\x06\x0e\x2b\x34"
_BLOCK_EXTRAS = 64  # bytes
_TRAILER = 4096  # bytes, and a hundredth of the file, that may follow the last packet


def cut_short(path: Path) -> InputError:
    return InputError(f"{path}: the video is cut short or damaged; copy it again")


def refuse_if_cut(
    path: Path, container: InputContainer, stream: VideoStream, packets: Packets
) -> None:
    """Broadcast formats are left out: their captures may well end anywhere."""
    name, index = container.format.name, stream.index_entries
    if packets.broken_off and (name in ("avi", "flv") or ("mp4" in name and packets.corrupt.any())):
        raise cut_short(path)
    # Matroska marks no broken packet, but its writers state the length last, so it is true.
    if "matroska" in name and packets.reached < stated_seconds(container) - 1:
        raise cut_short(path)
    # MP4 lists where each frame lies, which also shows a cut between two packets.
    if "mp4" in name and len(index) and index[-1].pos >= path.stat().st_size:
        raise cut_short(path)


def lacks_bytes(
    path: Path, container: InputContainer, stream: VideoStream, packets: Packets
) -> bool:
    """Whether the file is shorter than it says, or cannot be followed to its end."""
    with mapped(path) as content:
        unread = len(content) - packets.last_byte
        match container.format.name:
            case "avi":
                return missing_riff_bytes(content) > 0
            case "asf" if (at := content.find(_ASF_PROPERTIES, 0, 1 << 20)) >= 0:
                return int.from_bytes(content[at + 40 : at + 48], "little") > len(content)
            case "matroska,webm" if (at := content.find(_MATROSKA_SEGMENT, 0, 256) + 4) >= 4:
                width = 9 - content[at].bit_length()
                unknown = (1 << 7 * width) - 1
                size = int.from_bytes(content[at : at + width], "big") & unknown
                if size != unknown:
                    return at + width + size > len(content)
                # It was written live. What is left is part of a block, unless it is an index.
                return unread > _BLOCK_EXTRAS and content.find(_MATROSKA_CUES, -unread) < 0
            case "flv" if found := re.search(rb"(?s)\x08filesize\x00(.{8})", content[:4096]):
                return bool(struct.unpack(">d", found[1])[0] > len(content))
            case "mxf":
                return packets.broken_off or packets.reached < stated_seconds(container) - 0.1
            case "gif":
                return content[(at := _gif_chain_end(content)) : at + 1] != b";"
            case "ogg":
                at = content.rfind(b"OggS\0")
                return not int.from_bytes(content[at + 5 : at + 6]) & 4  # marks the last page
            case "mpegts":
                # The last two packets begin with their sync byte, whichever of three sizes.
                tail = content[-408:]
                ends = [tail[-n::-size][:2] for n, size in ((188, 188), (188, 192), (204, 204))]
                return b"GG" not in ends
            case "mpeg" | "ivf":
                return packets.broken_off
            case "yuv4mpegpipe":
                return unread > 0
            case name if "mp4" in name:
                in_fragments = not stream.frames
                is_stuck = in_fragments and unread > _TRAILER + len(content) / 100
                return is_stuck or _ends_within_frames(content)
    return False


def stated_seconds(container: InputContainer) -> float:
    return (container.duration or 0) / 1e6


def missing_riff_bytes(content: mmap.mmap) -> int:
    """A long AVI is several RIFF chunks. A writer that cannot seek leaves their sizes at -1."""
    end = 0
    while content[end : end + 4] == b"RIFF":
        end += 8 + max(int.from_bytes(content[end + 4 : end + 8], "little", signed=True), 0)
    return max(end - len(content), 0)


def counted_until(path: Path, container: str, is_short: bool) -> float:
    """These count their frames, so none has a known time from the byte where some went missing."""
    with mapped(path) as content:
        if is_short and container in ("gif", "mxf"):
            return (_gif_chain_end if container == "gif" else _mxf_chain_end)(content)
    return math.inf


def _ends_within_frames(content: mmap.mmap) -> bool:
    """Whether an MP4's last box of frames, or the header of one, reaches past the end."""
    at, kind = 0, b""
    while at + 16 <= len(content):
        size, kind, large = struct.unpack_from(">I4sQ", content, at)
        if (size := large if size == 1 else size) < 8:  # 0 means until the end
            return False
        at += size
    return at > len(content) and kind in (b"mdat", b"moof")


def _gif_chain_end(content: mmap.mmap) -> int:
    """The first byte after an unbroken chain of pictures and extensions."""

    def palette(flags: int) -> int:
        return 6 << (flags & 7) if flags & 128 else 0

    at = 13 + palette(content[10])
    while at + 10 < len(content) and content[at] in b",!":
        at += 11 + palette(content[at + 9]) if content[at] == ord(",") else 2
        while at < len(content) and content[at]:
            at += 1 + content[at]
        at += 1
    return at


def _mxf_chain_end(content: mmap.mmap) -> int:
    """The first byte after an unbroken chain of keys, lengths and values."""
    at = max(content.find(_MXF_KEY, 0, 1 << 16), 0)
    while content[at : at + 4] == _MXF_KEY and at + 16 < len(content):
        width = max(content[at + 16] - 128, 0)
        size = int.from_bytes(content[at + 17 : at + 17 + width]) if width else content[at + 16]
        at += 17 + width + size
    return at


@contextmanager
def mapped(path: Path) -> Iterator[mmap.mmap]:
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        yield content
