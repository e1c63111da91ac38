"""The base class for sources of samples, and the evenly spaced ones: arrays, WFDB and EDF."""

import copy
import functools
import itertools
import math
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from ..runtime.errors import InputError, brief, warn
from ..runtime.extras import require
from .arrays import check_slice, open_arrays
from .csv_rows import normalize, show_names
from .dates import DAY, SERIAL_ZERO, Calendar
from .reading import Reading

_LIBRARY_ERRORS = (
    *(ArithmeticError, AttributeError, LookupError, NameError, OSError),
    *(RuntimeError, TypeError, ValueError),
)
ROWS_AT_A_TIME = 1 << 16
_VALUES_AT_A_TIME = 1 << 20
_LARGEST_VALUE = 1e100  # squares and their sums must stay finite


class Rows(NamedTuple):
    """Times (T,) in seconds, which never decrease, and values (T, C), NaN where one is missing."""

    times: NDArray[np.float64]
    values: NDArray[np.float64]


class SampleSource:
    """An opened source of samples. A subclass implements `values` if evenly spaced, or `chunks`."""

    name: str
    columns: tuple[str, ...]  # all that `chunks` can give
    channels: tuple[str, ...]  # those that it gives by default
    rate: float | None = None  # if the times were made from it
    length: int | None = None  # the number of rows, if a header states it
    counts_frames = False  # whether a column numbers the rows as frames of a video
    calendar = Calendar()

    @property
    def origin(self) -> datetime | None:
        """The date and time at 0 seconds, if the file states them."""
        return self.calendar.zero if self.calendar.is_sure else None

    def choose(self, channels: Sequence[str] | None) -> Self:
        """Settle the channels: the given ones, or else all signals."""
        given = [self.columns[n] for n in self.find(channels)] if any(channels or ()) else []
        self.channels = tuple(given or self.signals())
        return self

    def signals(self) -> list[str]:
        return list(self.columns)

    def find(self, channels: Sequence[str] | None) -> list[int]:
        """Return the places of these channels, or of the chosen ones, among the columns."""
        if not any(self.columns) and not any(channels or ()):
            return list(range(len(self.columns)))
        wanted = [normalize(name) for name in channels or self.channels]
        places = {name: n for n, name in enumerate(self.columns)}
        if unknown := [name for name in wanted if name not in places]:
            raise InputError(
                f"{self.name}: no column of numbers is named {show_names(unknown)}; choose among "
                f"{show_names(self.columns) or 'none, since its columns have no names'}"
            )
        if not wanted:
            raise InputError(
                f"{self.name}: only counters, labels or blanks ({show_names(self.columns)}); "
                "choose among them with --channels"
            )
        return [places[name] for name in wanted]

    def chunks(self, channels: Sequence[str] | None = None) -> Iterator[Rows]:
        """Yield all rows, in pieces that are not empty."""
        done = 0
        for values in self.values(self.find(channels)):
            yield Rows(np.arange(done, done + len(values)) / (self.rate or 1), values)
            done += len(values)

    def values(self, chosen: list[int]) -> Iterator[NDArray[np.float64]]:
        raise NotImplementedError

    def seconds(self, text: str) -> float:
        """Convert a manifest's timestamp or time of day to seconds. Anything else gives NaN."""
        return self.calendar.seconds(text, lambda: self._span)

    def has_serial_dates(self, numbers: Sequence[float]) -> bool:
        """Return whether all these numbers, read as a spreadsheet's dates, are in the recording."""
        if not self.origin:
            return False
        zero = (self.origin.replace(tzinfo=None) - SERIAL_ZERO).total_seconds()
        first, last = self._span
        return all(first - DAY < number * DAY - zero < last + DAY for number in numbers)

    @functools.cached_property
    def _span(self) -> tuple[float, float]:
        ends = [time for rows in self.chunks() for time in rows.times[[0, -1]]] or [0.0]
        return ends[0], ends[-1]


class Chunks:
    """Arrays or DataFrames, cut to a bounded size. A stream is read only as far as is needed."""

    def __init__(self, name: str, chunks: Iterable[Any]) -> None:
        self._name, self._chunks = name, chunks
        self.can_repeat = not isinstance(chunks, Iterator)
        self._held: list[Any] = []

    def first(self, rows: int) -> list[Any]:
        """Return the first chunks that together hold `rows` rows, or all if there are fewer."""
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


@dataclass
class FileChunks:
    """The arrays or DataFrames that `read` yields from a file, which is read anew each time."""

    read: Callable[[Path], Iterator[Any]]
    path: Path

    def __iter__(self) -> Iterator[Any]:
        return self.read(self.path)


def too_little(name: object) -> InputError:
    return InputError(f"{name}: too little data; it needs at least two rows and one channel")


def rows_at_a_time(width: int) -> int:
    return max(1, min(ROWS_AT_A_TIME, _VALUES_AT_A_TIME // max(width, 1)))


def mark_missing(values: NDArray[np.float64]) -> tuple[int, int] | None:
    """Make infinities NaN in place. Return the row and column of too large a number, if any."""
    if not values.size or -_LARGEST_VALUE < values.min() <= values.max() < _LARGEST_VALUE:
        return None
    values[np.isinf(values)] = np.nan
    return next(((row, n) for row, n in np.argwhere(np.abs(values) >= _LARGEST_VALUE)), None)


class ArraySamples(SampleSource):
    """Samples from an .npy file, or from arrays in memory."""

    def __init__(self, name: str, source: Path | Chunks, reading: Reading) -> None:
        self.name = name
        if reading.rate is None:
            what = "a .npy file" if isinstance(source, Path) else "an array"
            raise InputError(f"{name}: {what} has no times; give its frames a second with --rate")
        if any(reading.channels or ()):
            raise InputError(f"{name}: an array's channels have no names; leave --channels out")
        self.rate = float(reading.rate)
        if isinstance(source, Path):
            with open_arrays(source) as arrays:
                shape = arrays[""].shape
                _check_array(name, shape, arrays[""].dtype)
            self.length, source = shape[0], Chunks(name, FileChunks(_npy_rows, source))
        else:
            shape = source.first(1)[0].shape
        self._chunks = source
        self.columns = self.channels = ("",) * math.prod(shape[1:])

    def values(self, chosen: list[int]) -> Iterator[NDArray[np.float64]]:
        done, width = 0, len(self.columns)
        for piece in self._chunks:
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
            yield values
            done += len(values)


def _npy_rows(path: Path) -> Iterator[NDArray[Any]]:
    """Yield an .npy file's rows in pieces. Each is mapped anew, so that memory does not grow."""
    with explained(path, "not a readable .npy file"):
        length, *width = np.load(path, mmap_mode="r").shape
        check_slice(path, math.prod(width))
        step = rows_at_a_time(math.prod(width))
        for start in range(0, length, step):
            yield np.array(np.load(path, mmap_mode="r")[start : start + step])


def _check_array(name: str, shape: tuple[int, ...], dtype: np.dtype[Any]) -> None:
    if len(shape) not in (1, 2) or dtype.kind not in "biuf" or not math.prod(shape):
        raise InputError(
            f"{name}: shape {shape} of {dtype}; save real numbers as frames × channels"
        )


@contextmanager
def explained(path: object, cause: str, *own_errors: type[Exception]) -> Iterator[None]:
    """Turn any error of a format's library into an InputError that names the file and cause."""
    kinds: tuple[type[Exception], ...] = (*_LIBRARY_ERRORS, *own_errors)
    try:
        yield
    except InputError:
        raise
    except FileNotFoundError as error:
        missing = Path(error.filename or str(path)).name
        raise InputError(f"{path}: no file {missing}; check the name and the folder") from None
    except PermissionError as error:
        raise InputError(f"{path}: {error.strerror}; make it readable") from None
    except kinds as error:
        raise InputError(f"{path}: {cause} ({brief(error)}); copy it again") from None


class WfdbSamples(SampleSource):
    """A record in its physical units. Several samples of a signal in one frame are averaged."""

    def __init__(self, name: str, path: Path, reading: Reading) -> None:
        require("wfdb")
        import wfdb

        # wfdb would fetch a name that looks like an address, which an absolute path never does.
        self.name, self._path = name, str(path.absolute())
        with explained(name, "not a WFDB header"):
            header = wfdb.read_header(self._path)
        if not header.n_signals or not 0 < header.fs < math.inf:
            raise InputError(f"{name}: the header states no signals, or no rate; correct it")
        self.rate, self.length = float(header.fs), header.n_frames or None
        self.calendar = Calendar(header.base_datetime)
        # Reading the last frame shows a missing or cut file before the long work begins.
        with explained(name, "its signal file is cut short or damaged"):
            last = next(wfdb.iter_dataframes(self._path, 1, start=(self.length or 1) - 1))
        self.columns = _channel_names(list(last.columns))
        self.choose(reading.channels)

    def values(self, chosen: list[int]) -> Iterator[NDArray[np.float64]]:
        import wfdb

        with explained(self.name, "its signal file is cut short or damaged"):
            for frame in wfdb.iter_dataframes(self._path, rows_at_a_time(len(self.columns))):
                yield frame.to_numpy(np.float64).take(chosen, axis=1)


class EdfSamples(SampleSource):
    """Signals in their physical units, at the rate of the fastest channel.

    A slower signal holds each value until its next.
    """

    def __init__(self, name: str, path: Path, reading: Reading) -> None:
        require("edf")
        self.name, self._path = name, path
        with self._opened() as edf:
            if not edf.signals:
                raise InputError(f"{name}: holds only annotations; give the file of signals")
            if edf.reserved.endswith("+D") and not edf.is_continuous:
                raise InputError(
                    f"{name}: a recording with interruptions (EDF+D) is not supported; export "
                    "each continuous part as a file of its own"
                )
            self.columns = _channel_names(edf.labels)
            self.choose(reading.channels)
            fastest = max((edf.signals[n] for n in self.find(None)), key=_samples_in_a_record)
            self.rate, self._in_record = fastest.sampling_frequency, _samples_in_a_record(fastest)
            self._records = edf.num_data_records
            self.length = self._records * self._in_record
            with suppress(ValueError):  # the date may be withheld
                self.calendar = Calendar(edf.startdatetime)
            with path.open("rb") as file:
                stated = int(file.read(244)[236:])  # edfio puts the true number in its place
        if stated > self._records:
            warn(f"{name}: cut short, with {self._records} of its {stated} records; copy it again")

    def values(self, chosen: list[int]) -> Iterator[NDArray[np.float64]]:
        step = max(1, rows_at_a_time(len(chosen)) // self._in_record)
        with self._opened() as edf:
            signals, seconds = [edf.signals[n] for n in chosen], edf.data_record_duration
        for first in range(0, self._records, step):
            last = min(first + step, self._records)
            rows = np.arange((last - first) * self._in_record)
            with explained(self.name, "not a readable EDF file"):
                parts = [each.get_data_slice(first * seconds, last * seconds) for each in signals]
            yield np.stack([part[rows * len(part) // len(rows)] for part in parts], axis=1)

    @contextmanager
    def _opened(self) -> Iterator[Any]:
        import edfio

        read = edfio.read_bdf if self._path.suffix.lower() == ".bdf" else edfio.read_edf
        with explained(self.name, "not a readable EDF file"):
            warnings.filterwarnings("ignore", module="edfio")  # they name no file
            yield read(self._path, header_encoding="latin-1")


def _samples_in_a_record(signal: Any) -> int:
    return int(signal.samples_per_data_record)


def _channel_names(signals: Sequence[object]) -> tuple[str, ...]:
    """Return distinct names. A blank or repeated one gets the signal's number, from 0."""
    names = [normalize(name) if isinstance(name, str) else "" for name in signals]
    return tuple(
        name if name and names.count(name) == 1 else f"{name or 'signal'}_{number}"
        for number, name in enumerate(names)
    )
