"""Some cameras and downloads leave out a JPEG's end marker, though all its pixels are there."""

import io
import re
from pathlib import Path

from ..datasets.errors import InputError
from ..datasets.pictures import open_picture

_END = b"\xff\xd9"
_LOOK_AHEAD = 16  # bytes that the decoder reads before it needs them


def completed_jpeg(path: Path) -> bytes | None:
    """The file with an ending, if what that ending holds has no bearing on any pixel."""
    try:
        with open_picture(path) as image:
            if image.format not in ("JPEG", "MPO"):
                return None
            is_progressive, channels = "progressive" in image.info, len(image.getbands())
        content = path.read_bytes().removesuffix(_END[:1])
        if is_progressive and _finished_coefficients(content) < 64 * channels:
            return None
        # Only a progressive picture needs the marker, which would make gray of what is missing.
        endings = [fill * _LOOK_AHEAD + _END * is_progressive for fill in (b"\x00", b"\xfe")]
        one, other = (_pixels(path, content + ending) for ending in endings)
    except InputError:
        return None
    return content + _END if one == other else None


def _pixels(path: Path, content: bytes) -> bytes:
    with open_picture(path, io.BytesIO(content)) as image:
        return image.tobytes()


def _finished_coefficients(content: bytes) -> int:
    """Of a progressive picture: over all channels, those that some scan takes to their last bit."""
    scans = re.compile(rb"\xff\xda\x00[\x08-\x0e]([\x01-\x04])")
    count = 0
    for scan in scans.finditer(content, content.rfind(b"\xff\xc2")):
        channels = scan[1][0]
        at = scan.end() + 2 * channels
        first, last, bits = content[at : at + 3].ljust(3, b"\xff")
        count += channels * (last - first + 1) * (bits & 15 == 0)
    return count
