"""A cache entry: records of arrays, each with a checksum, and an empty record at the end.

Where a file's entry is one of several, the record before the end is the number of the next.

A zip file would do, but for its index, which is held in memory and grows with every frame.
"""

import io
import struct
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Arrays: TypeAlias = Sequence[NDArray[Any]]

_HEAD = struct.Struct("<II")  # the record's length and checksum
_SEED = 1  # so that a run of zeros, as a power cut leaves, is no valid end


def pack(arrays: Arrays | int) -> bytes:
    stream = io.BytesIO()
    for array in [np.array(arrays)] if isinstance(arrays, int) else arrays:
        np.save(stream, array, allow_pickle=False)
    content = stream.getvalue()
    return _HEAD.pack(len(content), zlib.crc32(content, _SEED)) + content


END = pack([])


def read_entry(path: Path) -> Iterator[Arrays | int]:
    """Raises OSError in place of the first record that is damaged or missing."""
    with path.open("rb") as file:
        size = path.stat().st_size
        while (head := file.read(_HEAD.size)) != END:
            length, checksum = _HEAD.unpack(head.ljust(_HEAD.size, b"\0"))
            content = file.read(min(length, size))
            if not content or zlib.crc32(content, _SEED) != checksum:
                raise OSError(f"{path} is damaged")
            stream, arrays = io.BytesIO(content), []
            while stream.tell() < length:
                arrays.append(np.load(stream, allow_pickle=False))
            yield int(arrays[0]) if len(arrays) == 1 and not arrays[0].ndim else arrays
