"""What every source of samples offers, and the simplest one: arrays of frames × channels."""

import copy
import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..arrays import open_arrays
from ..errors import InputError
from ..reading import Reading

ROWS_AT_A_TIME = 1 << 16
_VALUES_AT_A_TIME = 1 << 20
_LARGEST_VALUE = 1e100  # squares and their sums must stay finite


class Rows(NamedTuple):
    """Times (T,) in seconds, which never decrease, and values (T, C), NaN where one is missing."""

    times: NDArray[np.float64]
    values: NDArray[np.float64]


class SampleSource:
    """Samples whose head has been read."""

    name: str
    columns: tuple[str, ...]  # all that `chunks` can give
    channels: tuple[str, ...]  # those that it gives unless told
    origin: datetime | None = None  # the date and time at 0 seconds
    rate: float | None = None  # if the times were made from it
    length: int | None = None  # the number of rows, if a header states it
    has_doubtful_unit = False  # of time

    def chunks(self, channels: Sequence[str] | None = None) -> Iterator[Rows]:
        """All rows, in pieces that are not empty."""
        raise NotImplementedError

    def seconds(self, text: str) -> float:
        """A manifest's timestamp, epoch number or time of day on this clock.

        NaN for anything else, such as a plain number of seconds.
        """
        return math.nan


class Chunks:
    """Arrays or DataFrames, none empty or very long. A stream is pulled no further than asked."""

    def __init__(self, name: str, chunks: Iterable[Any]) -> None:
        self._name, self._chunks = name, chunks
        self.can_repeat = not isinstance(chunks, Iterator)
        self._held: list[Any] = []

    def first(self, rows: int) -> list[Any]:
        """The chunks that hold so many rows, or all."""
        held, rest = ([], self._pieces()) if self.can_repeat else (self._held, self._whole())
        while sum(map(len, held)) < rows and (chunk := next(rest, None)) is not None:
            # A stream's sender may fill the same buffer again.
            held.append(chunk if self.can_repeat else copy.deepcopy(chunk))
        if not held:
            raise too_little(self._name)
        return held

    def __iter__(self) -> Iterator[Any]:
        return self._pieces()

    def _whole(self) -> Iterator[Any]:
        return filter(len, map(self._checked, self._chunks))

    def _pieces(self) -> Iterator[Any]:
        held, self._held = self._held, []
        for chunk in itertools.chain(held, self._whole()):
            step = rows_at_a_time(math.prod(chunk.shape[1:]))
            if len(chunk) <= step:
                yield chunk
            else:
                rows = getattr(chunk, "iloc", chunk)
                yield from (rows[start : start + step] for start in range(0, len(chunk), step))

    def _checked(self, chunk: Any) -> Any:
        if hasattr(chunk, "iloc"):
            return chunk
        try:
            array = np.asanyarray(chunk)
        except ValueError:  # rows of different lengths
            array = np.empty(len(chunk), object)
        if array.size:
            _check_array(self._name, array.shape, array.dtype)
        return array if array.size else ()


def too_little(name: object) -> InputError:
    return InputError(f"{name}: too little data; it needs at least two rows and one channel")


def rows_at_a_time(width: int) -> int:
    return max(1, min(ROWS_AT_A_TIME, _VALUES_AT_A_TIME // max(width, 1)))


def mark_missing(values: NDArray[np.float64]) -> tuple[int, int] | None:
    """Make infinities NaN, in place. Gives the row and column of a number that is too large."""
    if not values.size or -_LARGEST_VALUE < values.min() <= values.max() < _LARGEST_VALUE:
        return None
    values[np.isinf(values)] = np.nan
    return next(((row, n) for row, n in np.argwhere(np.abs(values) >= _LARGEST_VALUE)), None)


class ArraySamples(SampleSource):
    """An .npy file, or arrays in memory."""

    def __init__(self, name: str, source: Path | Chunks, reading: Reading) -> None:
        self.name, self._source = name, source
        if reading.rate is None:
            what = "a .npy file" if isinstance(source, Path) else "an array"
            raise InputError(f"{name}: {what} has no times; give its frames a second with --rate")
        if any(reading.channels or ()):
            raise InputError(f"{name}: an array's channels have no names; leave --channels out")
        self.rate = self._rate = float(reading.rate)
        if isinstance(source, Path):
            with open_arrays(source) as arrays:
                shape = arrays[""].shape
                _check_array(name, shape, arrays[""].dtype)
            self.length = shape[0]
        else:
            shape = source.first(1)[0].shape
        self.columns = self.channels = ("",) * math.prod(shape[1:])

    def chunks(self, channels: Sequence[str] | None = None) -> Iterator[Rows]:
        done, width = 0, len(self.columns)
        for piece in self._pieces():
            values = np.ma.filled(np.asanyarray(piece).astype(np.float64, order="C"), np.nan)
            values = np.asarray(values).reshape(len(piece), -1)
            if values.shape[1] != width:
                raise InputError(
                    f"{self.name}: a chunk has shape {piece.shape}; give frames × {width} channels"
                )
            if place := mark_missing(values):
                raise InputError(
                    f"{self.name}, row {done + place[0]} (from 0): {values[place]} in channel "
                    f"{place[1]}; replace it"
                )
            yield Rows(np.arange(done, done + len(values)) / self._rate, values)
            done += len(values)

    def _pieces(self) -> Iterator[Any]:
        if isinstance(self._source, Path):
            with open_arrays(self._source) as arrays:
                yield from arrays[""].rows(rows_at_a_time(len(self.columns)))
        else:
            yield from self._source


def _check_array(name: str, shape: tuple[int, ...], dtype: np.dtype[Any]) -> None:
    if len(shape) not in (1, 2) or dtype.kind not in "biuf" or not math.prod(shape):
        raise InputError(
            f"{name}: shape {shape} of {dtype}; save real numbers as frames × channels"
        )
