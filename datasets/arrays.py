"""Arrays in .npy and .npz files, read piece by piece and never unpickled."""

import io
import math
import tokenize
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from ..runtime.errors import InputError

VALUES_AT_A_TIME = 1 << 22
_BYTES_AT_A_TIME = 1 << 24
_LARGEST_VALUE = np.finfo(np.float32).max
# A compressed array may be a thousand times as large as its file.
_MOST_BYTES_AT_ONCE, _MOST_VALUES_IN_A_SLICE, _MOST_ARRAYS = 2 * 10**9, 10**8, 10_000
_MOST_HEADER_BYTES = 10_012  # numpy's own limit, which it applies only after reading
# numpy parses a header as a Python literal, and passes on whatever that raises.
_HEADER_ERRORS = (
    *(ValueError, SyntaxError, TypeError, LookupError, ArithmeticError),
    *(RecursionError, MemoryError, tokenize.TokenError),
)


class StoredArray:
    """An array whose header has been read. Its values can be read once."""

    def __init__(self, path: Path, stream: IO[bytes], size: int) -> None:
        self.path = path
        self._stream = stream
        read_header = np.lib.format.read_array_header_2_0
        head = io.BytesIO(stream.read(_MOST_HEADER_BYTES))
        try:
            if np.lib.format.read_magic(head) == (1, 0):
                read_header = np.lib.format.read_array_header_1_0
            self.shape, self._fortran, self.dtype = read_header(head)
            np.broadcast_to(False, self.shape)  # fails for a shape that no array can have
        except _HEADER_ERRORS:
            raise InputError(
                f"{path}: no NumPy header, or a damaged one; save it with numpy.save"
            ) from None
        self._ahead = head.read()
        self.nbytes = math.prod(self.shape) * self.dtype.itemsize
        needed, held = self.nbytes, size - head.tell() + len(self._ahead)
        if not self.dtype.hasobject and (
            needed > held or math.prod(filter(None, self.shape)) >= 1 << 48
        ):
            raise InputError(
                f"{path}: cut short, with {held:,} bytes for shape {self.shape} of {self.dtype}; "
                "copy or save it again"
            )
        if not self.dtype.hasobject and needed < held:
            raise InputError(f"{path}: more data follows the array; save one array in each file")

    @property
    def is_numeric(self) -> bool:
        return self.dtype.kind in "biuf"

    def read(self) -> NDArray[Any]:
        order = self.shape[::-1] if self._fortran else self.shape
        values = self._take(math.prod(order)).reshape(order)
        return values.T if self._fortran else values

    def pieces(self, shape: tuple[int, ...], axis: int, step: int) -> Iterator[NDArray[Any]]:
        """Read the array in slices along `axis`. `shape` is its shape without leading axes of 1."""
        check_slice(self.path, math.prod(shape) // max(shape[axis], 1))
        starts = range(0, max(shape[axis], 1), step)
        if axis == 0 and not self._fortran:
            for start in starts:
                piece = (min(step, shape[0] - start), *shape[1:])
                yield self._take(math.prod(piece)).reshape(piece)
        elif self.nbytes > _MOST_BYTES_AT_ONCE:
            raise InputError(
                f"{self.path}: more than {_MOST_BYTES_AT_ONCE / 1e9:g} GB in an order that cannot "
                "be read in pieces; save it in C order, with the descriptor's axis last"
            )
        else:
            yield from np.split(self.read().reshape(shape), starts[1:], axis=axis)

    def _take(self, count: int) -> NDArray[Any]:
        if self.dtype.hasobject:
            raise InputError(f"{self.path}: holds pickled objects; save plain arrays")
        # Memory grows with the bytes that are there, whatever an archive's directory claims.
        size = count * self.dtype.itemsize
        content, self._ahead = bytearray(self._ahead[:size]), self._ahead[size:]
        while len(content) < size:
            if not (chunk := self._stream.read(min(size - len(content), _BYTES_AT_A_TIME))):
                raise EOFError("the data ends early")
            content += chunk
        return np.frombuffer(content, self.dtype).astype(self.dtype.newbyteorder("="), copy=False)


@contextmanager
def open_arrays(path: Path) -> Iterator[dict[str, StoredArray]]:
    """Yield the arrays of an .npz file by name, or the one of an .npy file under the name ""."""
    with open_binary(path) as file, ExitStack() as stack:
        if path.suffix.lower() == ".npy":
            yield {"": StoredArray(path, file, path.stat().st_size)}
            return
        try:
            archive = stack.enter_context(zipfile.ZipFile(file))
            members = [m for m in archive.infolist() if m.filename.endswith(".npy")]
            if len(members) > _MOST_ARRAYS:
                raise ValueError(f"more than {_MOST_ARRAYS:,} arrays")
            # zipfile inflates the other kinds without any bound.
            if {m.compress_type for m in members} - {zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED}:
                raise ValueError("not compressed as by numpy.savez_compressed")
            streams = [stack.enter_context(archive.open(member)) for member in members]
        except (RuntimeError, ValueError, OverflowError) as error:  # such as encryption
            raise zipfile.BadZipFile(error) from None
        yield {
            member.filename.removesuffix(".npy"): StoredArray(path, stream, member.file_size)
            for member, stream in zip(members, streams, strict=True)
        }


@contextmanager
def open_binary(path: Path) -> Iterator[IO[bytes]]:
    """Open a file for reading bytes. A failure to open or read it becomes an InputError."""
    try:
        with path.open("rb") as file:
            yield file
    except (zipfile.BadZipFile, EOFError, zlib.error) as error:
        raise InputError(f"{path}: damaged or cut short ({error}); copy or save it again") from None
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}; give a file that can be read") from None


def check_slice(path: Path, values: int) -> None:
    """Refuse an array if even one step along its first axis is too large for memory."""
    if values > _MOST_VALUES_IN_A_SLICE:
        raise InputError(
            f"{path}: {values:,} numbers in one row or map, and the limit is "
            f"{_MOST_VALUES_IN_A_SLICE:,}; save the descriptors as rows (N, d)"
        )


def check_finite(path: Path, values: NDArray[Any], axis: int, start: int) -> None:
    """Refuse NaN and inf. `values` is the part of the array from `start` on, along `axis`."""
    if values.dtype.kind != "f" or (usable := np.abs(values) <= _LARGEST_VALUE).all():
        return
    index = np.array(np.unravel_index(usable.argmin(), values.shape))
    value = values[tuple(index)]
    index[axis] += start
    place = f"row {index[0]}, column {index[1]}" if values.ndim == 2 else f"index {index.tolist()}"
    raise InputError(f"{path}, {place} (from 0): {value} is not a usable number; replace it")
