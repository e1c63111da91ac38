"""Tables, signal files, pose tracks and arrays, read in pieces as samples at times.

`header` finds the names in a text file, `cells` gives its rows, `time` makes its clock, and
`channels` knows what the names mean. pandas and pyarrow are imported only when they are needed.
"""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...runtime.errors import InputError
from ..csv_rows import show_names
from ..kinds import is_wfdb_part
from ..reading import Reading
from ..samples import (
    ArraySamples,
    Chunks,
    EdfSamples,
    FileChunks,
    Rows,
    SampleSource,
    WfdbSamples,
    mark_missing,
    too_little,
)
from ..tracks import side_by_side, track_frames, untracked
from .cells import AnyTable, Cells, FrameTable, TextTable, parquet_frames
from .channels import CODE, SOURCE, says, signals_among
from .time import find_clock

_SIGNALS = {".npy": ArraySamples, ".hea": WfdbSamples, ".edf": EdfSamples, ".bdf": EdfSamples}
_PARQUET = (".parquet", ".pq")
_TRACKS = (".h5", ".hdf5", ".slp")
ONLY_SAMPLES = (*_SIGNALS, *_PARQUET, *_TRACKS)  # the suffixes that no manifest has
_JITTER_SECONDS, _JITTER_ROWS = 0.25, 32  # a clock that goes back farther has started again


def open_samples(path: Path, reading: Reading) -> SampleSource:
    """Open a file of samples, in the format that its suffix names or else as text."""
    name, suffix = str(path), path.suffix.lower()
    if suffix in _SIGNALS:
        return _SIGNALS[suffix](name, path, reading)
    if is_wfdb_part(path):
        raise InputError(f"{path}: part of a WFDB record; give its header, {path.stem}.hea")
    if suffix in _PARQUET + _TRACKS:
        frames = FileChunks(parquet_frames if suffix in _PARQUET else track_frames, path)
        return _samples_of(FrameTable(name, Chunks(name, frames)), reading)
    return _samples_of(TextTable(path), reading)


def samples_in_memory(name: str, chunks: Iterable[Any], reading: Reading) -> SampleSource:
    """Open DataFrames or arrays as samples. A list can be read again, but an iterator only once."""
    pieces = Chunks(name, chunks)
    if isinstance(pieces.first(1)[0], np.ndarray):
        return ArraySamples(name, pieces, reading)
    return _samples_of(FrameTable(name, pieces), reading)


def _samples_of(table: AnyTable, reading: Reading) -> SampleSource:
    samples = TableSamples(table, reading)
    if samples.counts_frames and samples.animal and table.can_repeat:
        return side_by_side(samples, samples.rows_of_animals).choose(reading.channels)
    return samples.choose(reading.channels)


class TableSamples(SampleSource):
    """The samples of a table. Its first rows settle its clock, and which columns hold numbers."""

    def __init__(self, table: AnyTable, reading: Reading) -> None:
        self.name, self._table, names, head = table.name, table, table.names, table.head()
        self._clock = clock = find_clock(table, head, reading)
        self.rate, self.calendar = clock.rate, clock.calendar
        times = clock.read(head, 0, -np.inf)
        steps, self._stamps_few = np.abs(np.diff(times)), np.isnan(times).mean() > 1 / 3
        self._jitter = min(_JITTER_SECONDS, _JITTER_ROWS * np.nanmax(steps, initial=0) or np.inf)
        filled = {n: head.count(n) for n in range(len(names))}
        numeric = [n for n, (numbers, texts) in filled.items() if numbers >= texts]
        numeric = [n for n in numeric if clock.rate or n not in clock.columns]
        if any(names):  # unnamed first columns are the row index that pandas and R write
            first = next(n for n, name in enumerate(names) if name)
            if any(n > first and not names[n] and filled[n][0] for n in numeric):
                raise InputError(f"{self.name}: a column has no name; name it or remove it")
            numeric = [n for n in numeric if names[n]]
        if not numeric:
            raise too_little(self.name)
        self._numeric, self.columns = numeric, tuple(names[n] for n in numeric)
        self._blank = [n for n in numeric if not any(filled[n])]
        self.counts_frames = bool(clock.rate and clock.columns)
        sources = [
            n
            for n, name in enumerate(names)
            if (said := says(SOURCE, name)) and (said.lastgroup or name == "track" or filled[n][1])
        ]
        self.animal = sources[:1] if self.counts_frames else []  # the column that names it
        if not steps.all():  # under any name, a column may tell apart the rows of each moment
            coded = (n for n, name in enumerate(names) if filled[n][1] or says(CODE, name))
            sources += [
                n for n in coded if len({*zip(times, head.texts(n), strict=True)}) == len(times)
            ]
        for n in [] if self.counts_frames else sources:
            self._check_one_source(head, n)

    def signals(self) -> list[str]:
        """Return the channels. A column that begins blank counts only if numbers follow."""
        names, blank, remarks = self._table.names, set(self._blank), set()
        for cells in self._table.blocks(list(blank)) if blank and self._table.can_repeat else ():
            counts = {n: cells.count(n) for n in blank}
            remarks |= {n for n, (numbers, texts) in counts.items() if texts > numbers}
            if not (blank := {n for n in blank if not any(counts[n])}):
                break
        unused = {names[n] for n in blank | remarks if self._table.can_repeat}
        if self.rate:  # then a `t` may count the rows
            unused |= {"t", *(names[n] for n in self._clock.columns)} - {""}
        return [name for name in signals_among(self.columns) if name not in unused]

    def chunks(self, channels: Sequence[str] | None = None) -> Iterator[Rows]:
        last = -np.inf
        for rows, _ in self.rows_of_animals(channels):
            if self.counts_frames and (same := np.diff(rows.times, prepend=last) == 0).any():
                raise untracked(self, rows.times[same][0])
            last = rows.times[-1]
            yield rows

    def rows_of_animals(self, channels: Sequence[str] | None) -> Iterator[tuple[Rows, list[str]]]:
        """Yield the rows unmerged, with each one's animal if a column names it."""
        chosen, clock = [self._numeric[n] for n in self.find(channels)], self._clock
        numbers, texts = ([], clock.columns) if clock.reads_text else (clock.columns, [])
        done, latest = 0, -np.inf
        for cells in self._table.blocks(chosen + numbers, texts + self.animal):
            values = self._values(cells, chosen)
            times = self._in_order(cells, clock.read(cells, done, latest), latest)
            animals = cells.texts(self.animal[0]) if self.animal else []
            done += cells.length
            if self._stamps_few:  # a row without a time takes the last one before it
                times = np.fmax.accumulate(np.append(latest, times))[1:]
            if not (kept := np.isfinite(times)).all():
                times, values = times[kept], values[kept]
                animals = list(itertools.compress(animals, kept))
            if len(times):
                yield Rows(times, values), animals
                latest = times[-1]

    def _check_one_source(self, head: Cells, index: int) -> None:
        texts = np.array([text for text in head.texts(index) if text])
        turns, kinds = int((texts[1:] != texts[:-1]).sum()), sorted(set(texts))
        if turns > max(len(texts) / 8, 2 * len(kinds)):
            raise InputError(
                f"{self.name}: rows of {show_names(kinds)} take turns in column "
                f"{self._table.names[index]!r}; keep one of them, or give each its own columns"
            )

    def _in_order(
        self, cells: Cells, times: NDArray[np.float64], latest: float
    ) -> NDArray[np.float64]:
        """Hold the clock still where it steps back a little, and refuse a larger step."""
        if times[0] >= latest and (times[1:] >= times[:-1]).all():
            return times
        reached = np.fmax.accumulate(np.append(latest, times))[1:]
        for row in np.flatnonzero(reached - times > self._jitter)[:1]:
            raise InputError(
                f"{cells.place(int(row))}: time {times[row]} follows {reached[row]} "
                f"in column {self._clock.title!r}; sort the rows by time, cut the recording in two "
                "there, or name the right column with --time-column"
            )
        return np.maximum(times, reached)

    def _values(self, cells: Cells, chosen: list[int]) -> NDArray[np.float64]:
        numbers, are_text = zip(*map(cells.numbers, chosen), strict=True)
        values = np.stack(numbers, axis=1)
        faulty = np.array(are_text)
        if not self._table.can_repeat:  # a stream's blank column may turn out to hold remarks
            faulty[np.isin(chosen, self._blank)] = False
        if too_large := mark_missing(values):
            faulty[too_large[::-1]] = True
        for k in np.flatnonzero(faulty.any(axis=1)):
            cause = "is not a usable number; correct it, or remove the row"
            cells.refuse(faulty[k], [chosen[k]], self._table.names[chosen[k]], cause)
        return values
