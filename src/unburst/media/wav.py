"""WAV and RF64 files, whose headers are often wrong about their length.

FFmpeg hides that fault, and takes ten times as long over a short clip, so uncompressed samples
are read here.
"""

import re
import struct
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

TAGS = (b"ID3", b"TAG", b"APETAGEX", b"LYRICS")  # which programs append to any sound

_PADDING = 1024  # bytes after the samples that are taken for padding, not for more sound
_PLACEHOLDER = 2**31 - 2**16  # a writer that cannot seek states 0 bytes, or at least this many
_INTEGERS, _FLOATS, _EXTENSIBLE = 1, 3, 0xFFFE  # the format's codes
_DTYPES = {
    (_INTEGERS, 8): "u1",
    (_INTEGERS, 16): "<i2",
    (_INTEGERS, 24): "<i4",
    (_INTEGERS, 32): "<i4",
    (_FLOATS, 32): "<f4",
    (_FLOATS, 64): "<f8",
}


class Wav(NamedTuple):
    """What a WAV header states, checked against the size of its file."""

    path: Path
    rate: int
    channels: int
    bits: int
    dtype: str  # empty if the samples need a decoder
    start: int  # the first byte of the samples
    size: int  # the bytes of samples that the file really holds
    is_cut: bool  # the header states more than that
    is_stale: bool  # it states less, as when a recorder loses power

    @property
    def samples(self) -> int:
        """The number of samples in each channel of an uncompressed file."""
        return self.size // (self.channels * self.bits // 8)

    def read(self, first: int, rows: int) -> Iterator[NDArray[Any]]:
        """Yield uncompressed samples × channels from number `first` on, `rows` at a time."""
        row_bytes = self.channels * self.bits // 8
        with self.path.open("rb") as file:
            file.seek(self.start + first * row_bytes)
            for row in range(first, self.samples, rows):
                content = file.read(min(rows, self.samples - row) * row_bytes)
                values = np.frombuffer(content, np.uint8, len(content) // row_bytes * row_bytes)
                if self.bits == 24:  # a low byte of 0 makes them 32 bits
                    values = np.pad(values.reshape(-1, 3), ((0, 0), (1, 0)))
                yield values.view(self.dtype).reshape(-1, self.channels)


def read_header(path: Path) -> Wav | None:
    """Read a WAV header, or return None if it is unreadable or of another format."""
    with suppress(OSError, struct.error), path.open("rb") as file:
        magic, _, form = struct.unpack("<4sI4s", file.read(12))
        if magic not in (b"RIFF", b"RF64", b"BW64") or form != b"WAVE":
            return None
        chunks: dict[bytes, bytes] = {}
        name, size = struct.unpack("<4sI", file.read(8))
        while name != b"data":
            if not name.strip(b"\0"):
                return None
            following = file.tell() + size + size % 2
            chunks.setdefault(name, file.read(min(size, 40)))
            file.seek(following)
            name, size = struct.unpack("<4sI", file.read(8))
        start = file.tell()
        held = path.stat().st_size - start
        if magic != b"RIFF":
            _, size = struct.unpack_from("<QQ", chunks.get(b"ds64", b""))
        elif size == 0 or size > max(held, _PLACEHOLDER):
            size = held
        file.seek(start + min(size, held))
        is_stale = held - size > _PADDING and not _is_metadata(file.read(9), held - size)

        settings = chunks.get(b"fmt ", b"")
        code, channels, rate, _, row_bytes, bits = struct.unpack_from("<HHIIHH", settings)
        if code == _EXTENSIBLE:
            (code,) = struct.unpack_from("<H", settings, 24)
        is_regular = rate > 0 and 0 < 8 * row_bytes == channels * bits
        dtype = _DTYPES.get((code, bits), "") if is_regular else ""
        real_size = held if is_stale else min(size, held)
        return Wav(path, rate, channels, bits, dtype, start, real_size, size > held + 1, is_stale)
    return None


def _is_metadata(start: bytes, room: int) -> bool:
    """Return whether these bytes begin a tag, or a RIFF chunk that fits into `room` bytes."""
    chunk = re.match(rb"\0?[\w ]{4}(.{4})", start, re.DOTALL)
    if chunk and int.from_bytes(chunk[1], "little") <= room:
        return True
    return start.removeprefix(b"\0").startswith(TAGS)
