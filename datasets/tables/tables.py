"""Samples from the cells of a table, whether it is text, Parquet or DataFrames."""

import copy
import functools
import re
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from ..column_names import normalize, show_names
from ..errors import InputError, warn
from ..reading import Reading
from .cells import Cells, CellSource
from .channels import is_likelihood
from .clocks import Clock
from .manifest_times import seconds_on
from .signals import is_code, is_remark, keeps_count, takes_turns
from .source import Rows, SampleSource, mark_missing, too_little
from .stamp_clock import StampClock
from .time_column import find_clock

_ROWS_FOR_CLOCK, _ROWS_FOR_CHANNELS = 32, 512
_JITTER_SECONDS, _JITTER_ROWS = 0.25, 32  # a clock that goes back farther has started again
_SUMMARY = re.compile(r"\W*(?:totals?|sum|summe|mean|average|avg)\b", re.IGNORECASE)


class TableSamples(SampleSource):
    def __init__(self, source: CellSource, reading: Reading) -> None:
        self.name, self._source, self._names = source.name, source, source.heading.names
        # A stream must not wait for more rows than its clock needs.
        head = source.head(_ROWS_FOR_CHANNELS if source.can_repeat else _ROWS_FOR_CLOCK)
        self._clock = find_clock(self.name, source.heading, head.first(_ROWS_FOR_CLOCK), reading)
        self._settle_dates()
        self.rate, self.origin = self._clock.rate, self._clock.origin
        self.has_doubtful_unit = self._clock.has_doubtful_unit
        self._check_one_sensor(head)
        seconds = copy.deepcopy(self._clock).read(head)[0]
        first = seconds[:_ROWS_FOR_CLOCK]
        self._stamps_few = 3 * np.isnan(first).sum() > len(first)
        steps = np.abs(np.diff(first[~np.isnan(first)]))
        self._jitter = min(_JITTER_SECONDS, _JITTER_ROWS * steps.max(initial=0) or np.inf)
        self._numeric = self._numeric_columns(head)
        self._starts_with_number = not is_remark(head, 0)
        self.columns = tuple(self._names[n] for n in self._numeric)
        wanted = reading.channels
        self._chosen = self._find(wanted) if wanted else self._signals(head, seconds)
        self.channels = tuple(self._names[n] for n in self._chosen)
        # In a stream, nobody knows yet whether a blank column will hold numbers or remarks.
        unseen = [] if source.can_repeat else self._numeric
        self._undecided = {n for n in unseen if np.isnan(head.numbers(n)[0]).all()}
        if not self.columns:
            raise too_little(self.name)

    def chunks(self, channels: Sequence[str] | None = None) -> Iterator[Rows]:
        chosen = self._find(channels) if channels and any(channels) else self._chosen
        if not chosen:
            raise InputError(
                f"{self.name}: only counters, labels or blanks ({show_names(self.columns)}); "
                "choose among them with --channels"
            )
        clock, latest = copy.deepcopy(self._clock), -np.inf
        for cells in self._source.blocks():
            times, rows = self._times(clock, cells, chosen, latest)
            if len(times):
                yield Rows(times, self._values(cells, chosen, rows))
                latest = times[-1]

    def seconds(self, text: str) -> float:
        return seconds_on(self._clock, text, lambda: self._span)

    @functools.cached_property
    def _span(self) -> tuple[float, float]:
        ends = [time for rows in self.chunks() for time in rows.times[[0, -1]]] or [0.0]
        return ends[0], ends[-1]

    def _settle_dates(self) -> None:
        """Read on while the dates leave the order of day and month open."""
        is_open = len(self._clock.orders) == 2 and self._source.can_repeat
        if is_open and isinstance(self._clock, StampClock):
            scout = copy.deepcopy(self._clock)
            for cells in self._source.blocks():
                if len(scout.settle(cells)) == 1:
                    break
            self._clock.orders = scout.orders
            if scout.order_matters:  # reading will name the line
                return
        if len(self._clock.zeros()) > 1:
            warn(
                f"{self.name}: its dates may have the day or the month first, so results give "
                "seconds only; for timestamps too, give --date-order dmy or mdy"
            )

    def _check_one_sensor(self, head: Cells) -> None:
        for n, title in enumerate(self._names):
            if takes_turns(title, head, n):
                raise InputError(
                    f"{self.name}: rows of {show_names(sorted(set(head.texts(n))))} take turns in "
                    f"column {title!r}; keep one of them, or give each its own columns"
                )

    def _numeric_columns(self, head: Cells) -> list[int]:
        names = self._names
        clocks = [] if self.rate else self._clock.columns
        found = [n for n in range(len(names)) if n not in clocks and not is_remark(head, n)]
        if not any(names):
            return found
        first_named = next(n for n, name in enumerate(names) if name)
        # Unnamed first columns are the row index that pandas and R write.
        if any(n > first_named and not names[n] and head.columns[n].notna().any() for n in found):
            raise InputError(f"{self.name}: a column has no name; name it or remove it")
        return [n for n in found if names[n]]

    def _signals(self, head: Cells, seconds: NDArray[np.float64]) -> list[int]:
        if not any(self._names):
            return self._numeric
        names = set(self._names)
        values = {n: head.numbers(n)[0] for n in self._numeric}
        signals = [
            n
            for n in self._numeric
            if not is_likelihood(self._names[n], names)
            and not is_code(self._names[n], values[n])
            and not keeps_count(self._names[n], values[n], seconds)
        ]
        empty = self._without_numbers([n for n in signals if np.isnan(values[n]).all()])
        return [n for n in signals if n not in empty]

    def _without_numbers(self, blank: list[int]) -> list[int]:
        """Of columns that begin blank, those that stay so or go on with text."""
        if not blank or not self._source.can_repeat:
            return []
        remarks = []
        for cells in self._source.blocks():
            for n in list(blank):
                values, is_text = cells.numbers(n)
                if (filled := is_text | np.isfinite(values)).any():
                    blank.remove(n)
                    remarks += [n] * bool(is_text[filled.argmax()])
            if not blank:
                break
        return blank + remarks

    def _find(self, channels: Sequence[str]) -> list[int]:
        wanted = [normalize(name) for name in channels]
        if unknown := [name for name in wanted if name not in self.columns]:
            raise InputError(
                f"{self.name}: no column of numbers is named {show_names(unknown)}; choose among "
                f"{show_names(self.columns) or 'none, since its columns have no names'}"
            )
        return [self._names.index(name) for name in wanted]

    def _times(
        self, clock: Clock, cells: Cells, chosen: list[int], latest: float
    ) -> tuple[NDArray[np.float64], NDArray[np.intp] | slice]:
        """The times of the rows that have one, and which rows those are."""
        times, is_text = clock.read(cells)
        if self._stamps_few:  # the rows between two stamps share the first
            before = np.fmax.accumulate(np.append(latest, times))[1:]
            times = np.where(np.isnan(times) & ~is_text & (before > -np.inf), before, times)
        if self.rate and self._starts_with_number:  # totals have their name in its place
            for row in np.flatnonzero(cells.numbers(0)[1]):
                if _SUMMARY.match(str(cells.columns[0].iloc[row])):
                    times[row] = np.nan
        if is_text.any():
            # A closing remark has no numbers, and totals say what they are.
            is_text &= np.any([np.isfinite(cells.numbers(n)[0]) for n in chosen], axis=0)
            texts = cells.texts(clock.columns[0])
            for row in np.flatnonzero(is_text):
                if not _SUMMARY.match(texts[row]):
                    raise cells.unusable(self.name, int(row), clock.columns, clock.title, "a time")
        rows: NDArray[np.intp] | slice = slice(None)
        if (missing := np.isnan(times)).any():
            times = times[rows := np.flatnonzero(~missing)]
        if len(times) and (times[0] < latest or (times[1:] < times[:-1]).any()):
            reached = np.maximum.accumulate(np.append(latest, times))[1:]
            for back in np.flatnonzero(reached - times > self._jitter)[:1]:
                raise InputError(
                    f"{self.name}, {cells.place(np.arange(len(cells))[rows][back])}: time "
                    f"{times[back]} follows {reached[back]}; sort the rows by time, or cut the "
                    "recording in two there"
                )
            times = reached
        return times, rows

    def _values(
        self, cells: Cells, chosen: list[int], rows: NDArray[np.intp] | slice
    ) -> NDArray[np.float64]:
        numbers, are_text = zip(*map(cells.numbers, chosen), strict=True)
        values, is_text = np.stack(numbers, axis=1)[rows], np.stack(are_text)[:, rows].T
        is_text[:, [n in self._undecided for n in chosen]] = False
        if place := tuple(np.argwhere(is_text)[0]) if is_text.any() else mark_missing(values):
            row, n = np.arange(len(cells))[rows][place[0]], chosen[place[1]]
            raise cells.unusable(self.name, row, [n], self._names[n], "a usable number")
        return values
