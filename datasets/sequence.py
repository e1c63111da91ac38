"""Tables and arrays of samples, read in pieces.

`open_samples` and `samples_in_memory` give a SampleSource. `holds_samples` tells a table of samples
from a manifest or a note. `SampleSource.seconds` puts a manifest's timestamp on a table's clock.
"""

import itertools
import math
from collections.abc import Iterable, Iterator
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .arrays import open_arrays
from .capacity import check_memory
from .errors import InputError, raise_problems
from .reading import Reading
from .table import is_table, open_table

_ROWS_AT_A_TIME = 512  # more would keep the garbage collector busy
_LARGEST_VALUE = 1e100  # squares and their sums must stay finite


class Sequence(NamedTuple):
    """Samples (T, C) at increasing times (T,), in seconds. An array's channels have no names."""

    times: NDArray[np.float64]
    values: NDArray[np.float64]
    channels: tuple[str, ...]


def is_array(path: Path) -> bool:
    return path.suffix.lower() == ".npy"


def is_sequence(path: Path) -> bool:
    return is_table(path) or is_array(path)


def read_sequence(path: Path, rate: float | None = None) -> Sequence:
    """`rate`, in frames a second, gives the times of a .npy file. Tables carry their own."""
    sequence = _read_array(path, rate) if is_array(path) else _read_table(path)
    if len(sequence.times) < 2 or sequence.values.size == 0:
        raise InputError(f"{path}: too little data; it needs at least two rows and one channel")
    return sequence


def _read_array(path: Path, rate: float | None) -> Sequence:
    if rate is None or not 0 < rate < np.inf:
        raise InputError(f"{path}: a .npy file has no times; give its frames a second with --rate")
    with open_arrays(path) as arrays:
        [array] = arrays.values()
        if len(array.shape) not in (1, 2) or not array.is_numeric or not array.nbytes:
            raise InputError(
                f"{path}: shape {array.shape} of {array.dtype}; save real numbers as frames × "
                "channels"
            )
        _check_size(path, array.shape[0], math.prod(array.shape))
        values = np.asarray(array.read(), np.float64).reshape(array.shape[0], -1)
    if len(bad := np.argwhere(~(np.abs(values) < _LARGEST_VALUE))):
        row, column = bad[0]
        raise InputError(
            f"{path}, row {row} (from 0): {values[row, column]} in channel {column}; replace it"
        )
    return Sequence(np.arange(len(values)) / rate, values, ("",) * values.shape[1])


def _check_size(path: Path, rows: int, values: int) -> None:
    # Each row also has its time, and several arrays that follow from it.
    check_memory(path, "its samples", 8 * values + 40 * rows, "cut the recording into parts")


def _read_table(path: Path) -> Sequence:
    samples, lines, names, first_bad = _parse_table(path)
    has_numbers = {name: not np.isnan(samples[:, n]).all() for n, name in enumerate(names)}
    for name, (line, text) in first_bad.items():
        # A column without any number holds remarks, and is no channel.
        if has_numbers[name] or name == "time" or text.strip().lower() == "nan":
            raise InputError(
                f"{path}, line {line}: {text!r} in column {name!r} is not a usable number; "
                "correct it, or remove the row or column"
            )
    times = samples[:, 0]
    if len(stalls := np.flatnonzero(np.diff(times) <= 0) + 1):
        row = stalls[0]
        raise InputError(
            f"{path}, line {lines[row]}: time {times[row]} follows {times[row - 1]}; sort the rows "
            "by time and give each its own"
        )
    channels = tuple(name for name in names[1:] if has_numbers[name])
    return Sequence(times, samples[:, [names.index(name) for name in channels]], channels)


def _parse_table(
    path: Path,
) -> tuple[NDArray[np.float64], list[int], list[str], dict[str, tuple[int, str]]]:
    """Numbers (time first), their lines, the columns, and each column's first unusable cell."""
    with open_table(path, "time") as table:
        # An unnamed first column is the row index that pandas and R write.
        if "" in table.columns[1:]:
            raise InputError(f"{path}: a column has no name; name it or remove it")
        names = ["time", *(name for name in table.columns if name not in ("time", ""))]
        too_wide: list[str] = []
        rows, blocks = table.rows(too_wide), [np.empty((0, len(names)))]
        all_lines: list[int] = []
        first_bad: dict[str, tuple[int, str]] = {}
        while block := list(itertools.islice(rows, _ROWS_AT_A_TIME)):
            lines, cells = zip(*block, strict=True)
            all_lines += lines
            _check_size(path, len(all_lines), len(all_lines) * len(names))
            texts = dict(zip(table.columns, zip(*cells, strict=True), strict=True))
            parsed = [table.seconds(texts["time"]), *(table.numbers(texts[n]) for n in names[1:])]
            blocks.append(np.column_stack(parsed))
            for name, column in zip(names, parsed, strict=True):
                for row in np.flatnonzero(~(np.abs(column) < _LARGEST_VALUE))[:1]:
                    first_bad.setdefault(name, (lines[row], texts[name][row]))
        raise_problems(too_wide[:1])
        table.check_decimal_marks()
    return np.concatenate(blocks), all_lines, names, first_bad


class Rows(NamedTuple):
    """Times (T,) in seconds, which never decrease, and values (T, C), NaN where one is missing."""

    times: NDArray[np.float64]
    values: NDArray[np.float64]


class SampleSource:
    """Samples whose head has been read."""

    def __init__(self, name: str, whole: Sequence, rate: float | None) -> None:
        self.name, self._whole = name, whole
        self.columns = whole.channels  # all that `chunks` can give
        self.channels = whole.channels  # those that it gives unless told
        self.origin: datetime | None = None  # the date and time at 0 seconds
        self.rate = rate  # if the times were made from it

    def chunks(self, channels: tuple[str, ...] | None = None) -> Iterator[Rows]:
        chosen = [self.columns.index(name) for name in channels or () if name]
        yield Rows(self._whole.times, self._whole.values[:, chosen or slice(None)])

    def seconds(self, text: str) -> float:
        """A manifest's timestamp, epoch number or time of day on this clock. NaN if it is none."""
        return math.nan


def open_samples(path: Path, reading: Reading) -> SampleSource:
    rate = reading.rate if is_array(path) else None
    return SampleSource(str(path), read_sequence(path, rate), rate)


def samples_in_memory(name: str, chunks: Iterable[Any], reading: Reading) -> SampleSource:
    values = np.concatenate([np.asarray(chunk, np.float64) for chunk in chunks])
    values = values.reshape(len(values), -1)
    times = np.arange(len(values)) / (reading.rate or math.nan)
    return SampleSource(name, Sequence(times, values, ("",) * values.shape[1]), reading.rate)


def holds_samples(path: Path) -> bool:
    """Whether the header shows a table of samples, and not a manifest or a note."""
    try:
        with open_table(path, "time"):
            return True
    except InputError:
        return False
