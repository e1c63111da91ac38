"""Sequences: the rows of a sensor table or of an array, each at a time of its own."""

import math
import weakref
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from ..datasets.reading import Reading
from ..datasets.samples import Rows, SampleSource
from ..datasets.tables import open_samples, samples_in_memory
from ..reference.types import Floats
from ..runtime.errors import InputError, warn
from .base import Media
from .levels import LevelTally
from .rates import RateTally
from .stamps import Pace, Spreader, pace_of, read_head

_VALUES_AT_A_TIME = 2**17
_MOST_NAMES = 30
_MOST_ROWS = 500_000_000  # of an array: six days at 1 kHz
_MANY_LOST_ROWS, _LARGE_LOST_SHARE = 2048, 0.1
_LEAST_HELD_ROWS = 10
_HELD_INTERVALS = 3  # times the channel's usual interval, as slow sensors leave blanks
# At most this many files stay open after their first rows, which saves parsing those twice.
_MOST_OPEN = 16
_open: "weakref.WeakSet[Sequence]" = weakref.WeakSet()


class Samples(NamedTuple):
    """Finite values (T, C) at strictly increasing times (T,), in seconds. T may be 0."""

    times: Floats
    values: Floats


class Filler:
    """Fills each blank with its channel's last value.

    A row is left out if it is all blank, or if half of the channels have been blank for long.
    """

    def __init__(self, head: Floats, usual: Floats | float) -> None:
        """Start each channel at its first value in `head` or, without one, at its `usual` value."""
        first = head[np.argmax(~np.isnan(head), axis=0), np.arange(head.shape[1])]
        self._value = np.where(np.isnan(first), usual, first)
        self._age = np.full(len(first), len(head))  # rows since that value
        self._interval = self._age.copy()  # rows between the last two values
        self.rows = self.lost = 0  # with any value, and those of them that were left out
        self.absent = np.zeros(len(first), bool)  # the channels whose blanks lost rows

    def push(self, rows: Rows) -> Rows:
        blank = np.isnan(rows.values)
        if blank.any():
            kept = ~blank.all(axis=1)
            rows, blank = Rows(rows.times[kept], rows.values[kept]), blank[kept]
        if not len(blank):
            return rows
        self.rows += len(blank)
        if blank.any():
            return self._filled(rows, blank)
        self._interval = self._age + 1 if len(blank) == 1 else np.ones_like(self._age)
        self._value, self._age = rows.values[-1].copy(), np.zeros_like(self._age)
        return rows

    def _filled(self, rows: Rows, blank: Floats) -> Rows:
        number = np.arange(1, len(blank) + 1)[:, None]  # row 0 stands for all earlier ones
        seen = np.maximum.accumulate(np.vstack([-self._age, np.where(blank, -self._age, number)]))
        source = np.maximum(seen[1:], 0)
        values = np.take_along_axis(np.vstack([self._value, rows.values]), source, axis=0)
        intervals = np.take_along_axis(np.vstack([self._interval, number - seen[:-1]]), source, 0)
        ages = number - seen[1:]
        self._value, self._age, self._interval = (x[-1].copy() for x in (values, ages, intervals))
        stale = ages > np.maximum(_LEAST_HELD_ROWS, _HELD_INTERVALS * intervals)
        lost = 2 * stale.sum(axis=1) >= stale.shape[1]
        self.lost += int(lost.sum())
        self.absent |= stale[lost].any(axis=0)
        return Rows(rows.times[~lost], values[~lost])


@dataclass(eq=False, kw_only=True)
class Sequence(Media):
    """The rows of a table or an array. `rate` comes from the first rows until `measure` is run."""

    kind: ClassVar[str] = "sequence"

    source: SampleSource
    live: bool = False  # then its rows can be read only once
    top_rate: float = 0.0  # the highest that it keeps up for a while, once it is measured
    levels: LevelTally | None = None  # once it is measured
    told: set[str] = field(default_factory=set)  # the topics of the warnings so far
    _begun: list[Iterator[Rows]] = field(default_factory=list, repr=False)
    _kept: list[Rows] | None = field(default=None, repr=False)

    @classmethod
    def from_file(cls, path: Path, reading: Reading) -> Self:
        return cls(name=str(path), path=path, source=open_samples(path, reading))._opened()

    @classmethod
    def from_chunks(cls, name: str, chunks: Iterable[Any], reading: Reading) -> Self:
        source = samples_in_memory(name, chunks, reading)
        return cls(name=name, source=source, live=isinstance(chunks, Iterator))._opened()

    def _opened(self) -> Self:
        self.channels, self.origin = self.source.channels, self.source.origin
        self.counts_frames = self.source.counts_frames
        if (length := self.source.length or 0) > _MOST_ROWS:
            raise InputError(
                f"{self.name}: {length:,} rows are more than {_MOST_ROWS:,}; cut it into parts"
            )
        head, rows = read_head(self.name, self._parse(self._parsed))
        self.start, self.end = float(head.times[0]), math.inf
        self.rate = self.source.rate or 1 / self._pace(head).period
        if length and not self.live:
            self.end = self.start + length / self.rate
        if self.live or len(_open) < _MOST_OPEN:
            self._begun.append(rows)
            _open.add(self)
        return self

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_begun": [], "_kept": None}

    def chunks(self) -> Iterator[Samples]:
        return (samples for samples, _ in self.read(self.channels) if len(samples.times))

    def read(
        self,
        channels: tuple[str, ...],
        usual: Floats | float = 0.0,
        extra: tuple[str, ...] = (),
        mend: Callable[[Iterator[Rows]], Iterator[Rows]] = iter,
    ) -> Iterator[tuple[Samples, float]]:
        """Yield the samples of these columns, and a time that all later samples will come after.

        Every chunk of input gives at least one pair. `usual` stands in for a channel that has
        had no value yet. `mend` gets the rows first, with their blanks and any `extra` columns,
        which it must drop.
        """
        return self._cleaned(mend(self.rows(channels + extra)), channels, usual)

    def measure(self, keep_bytes: int = 0) -> None:
        if self.levels is not None:
            return
        rates, levels, kept = RateTally(), LevelTally(len(self.channels)), list[Rows]()
        rows = _keeping(self.rows(self.channels), kept, math.inf if self.live else keep_bytes)
        # No warning of gaps, since a pose's blanks get filled.
        for samples, _ in self._cleaned(rows, (), 0.0):
            rates.add(samples.times)
            levels.add(samples.values)
        levels.finish()
        last, self.top_rate = self.end - 1 / self.rate, self.rate
        # A stated rate is exact, unless most rows are blank.
        if rates.finish() and (not self.source.rate or rates.rate(0.9) < 0.6 * self.rate):
            # Faster stretches can be thinned, so a slow one that lasts sets the rate.
            self.rate, self.top_rate = rates.rate(0.25), rates.rate(0.9)
            self.end = last + 1 / self.rate
        self.levels, self._kept = levels, kept or None

    def tell(self, topic: str, message: str) -> None:
        """Warn once, however often the sequence is read."""
        if topic not in self.told:
            self.told.add(topic)
            warn(f"{self.name}: {message}")

    @property
    def _parsed(self) -> tuple[str, ...]:
        """The columns to read. A stream reads all, since it cannot go back for another."""
        return self.source.columns if self.live else self.channels

    def rows(self, channels: tuple[str, ...]) -> Iterator[Rows]:
        """Yield these columns as the file has them, with their blanks."""
        if self._kept and set(channels) <= set(self.channels):
            return _selected(iter(self._kept), self.channels, channels)
        _open.discard(self)
        with suppress(IndexError):  # only one thread gets the open file
            rows = self._begun.pop()
            if set(channels) <= set(self._parsed):
                return _selected(rows, self._parsed, channels)
        return self._parse(channels)

    def _parse(self, channels: tuple[str, ...]) -> Iterator[Rows]:
        chunks = self.source.chunks(channels if all(channels) else None)
        return _in_pieces(chunks, 1 + _VALUES_AT_A_TIME // (len(channels) + 1))

    def _pace(self, head: Rows) -> Pace:
        rate = self.source.rate
        return Pace(1 / rate, 1 / rate) if rate else pace_of(head.times)

    def _cleaned(
        self, rows: Iterator[Rows], channels: tuple[str, ...], usual: Floats | float
    ) -> Iterator[tuple[Samples, float]]:
        """Spread bursts and fill blanks. With `channels`, warn of those that leave gaps."""
        head, rows = read_head(self.name, rows)
        spreader, filler = Spreader(self.name, head, self._pace(head)), Filler(head.values, usual)
        for chunk in rows:
            samples = Samples(*filler.push(spreader.push(chunk)))
            if channels and filler.lost >= _MANY_LOST_ROWS:
                self._tell_absent(channels, filler)
            yield samples, spreader.reached
        last = spreader.finish()
        samples = Samples(*filler.push(last))
        if channels and filler.lost > _LARGE_LOST_SHARE * filler.rows:
            self._tell_absent(channels, filler)
        if self.end == math.inf:
            self.end = float(last.times[-1] + 1 / self.rate)
        yield samples, float(last.times[-1])

    def _tell_absent(self, channels: tuple[str, ...], filler: Filler) -> None:
        self.tell(
            "absent",
            f"long runs of missing values in {listed(channels, filler.absent)} leave gaps, in "
            "which nothing can be found; fill them in, or train on the other channels",
        )


def listed(channels: tuple[str, ...], chosen: Floats | None = None) -> str:
    """Return the names of the channels, or of the `chosen` ones, as text for a message."""
    numbers = range(len(channels)) if chosen is None else np.flatnonzero(chosen)
    names = [channels[n] or f"channel {n}" for n in numbers]
    if len(names) > _MOST_NAMES + 5:
        return f"{', '.join(names[:_MOST_NAMES])} and {len(names) - _MOST_NAMES} more"
    return ", ".join(names)


def _in_pieces(rows: Iterator[Rows], size: int) -> Iterator[Rows]:
    for times, values in rows:
        for first in range(0, max(len(times), 1), size):
            yield Rows(times[first : first + size], values[first : first + size])


def _selected(
    rows: Iterator[Rows], present: tuple[str, ...], wanted: tuple[str, ...]
) -> Iterator[Rows]:
    if wanted == present:
        return rows
    columns = [present.index(name) for name in wanted]
    return (Rows(times, values[:, columns]) for times, values in rows)


def _keeping(rows: Iterator[Rows], kept: list[Rows], most_bytes: float) -> Iterator[Rows]:
    """Yield the rows and also collect them in `kept`, which is emptied beyond `most_bytes`."""
    for chunk in rows:
        most_bytes -= chunk.times.nbytes + chunk.values.nbytes
        if most_bytes >= 0:
            kept.append(chunk)
        else:
            kept.clear()
        yield chunk
