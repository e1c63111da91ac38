"""The clock of a table whose times are dates or times of day."""

import re

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..column_names import unit_in
from ..errors import InputError
from ..reading import Reading
from .cells import Cells, Heading, is_missing
from .clocks import Clock
from .timestamps import quick_times, split_stamps

PARTS = ("year", "month", "day", "hour", "minute", "second")  # some loggers give each a column
_HOUR = np.timedelta64(1, "h")


class StampClock(Clock):
    """Dates with times, which count from the first, or times of day, which count from midnight."""

    def __init__(
        self, name: str, heading: Heading, columns: list[int], head: Cells, reading: Reading
    ) -> None:
        super().__init__(name, heading, columns, reading)
        stamps = [split_stamps(column) for column in self._columns(head)]
        self.zone = getattr(head.columns[columns[0]].dtype, "tz", stamps[-1].zone)
        self.has_clock = bool(stamps[-1].has_clock.any())
        self.has_date = bool(stamps[0].has_date.any())
        self.has_times_of_day = not self.has_date
        self.shows_order = any(re.match(r"\d\d?\W\d", date) for date in stamps[0].dates)
        if not self.shows_order:
            self.orders = self.orders[:1]
        self._short_is_seconds = False
        if (two := stamps[-1].has_two_fields).any():
            beyond = (stamps[-1].clock[two] >= 24 * _HOUR).any() and not self.has_date
            unit = unit_in(self.title) or unit_in("".join(heading.units[columns[-1] :][:1]))
            if beyond or stamps[-1].has_fraction[two].any() or stamps[-1].has_clock[~two].any():
                unit = "s"
            unit = unit or ("min" if self.has_date else reading.time_unit)
            if not unit:
                raise InputError(
                    f"{name}: {head.texts(columns[-1])[two.argmax()]!r} in column {self.title!r} "
                    "may be hh:mm or mm:ss; give --time-unit min for the first, or s for the second"
                )
            self._short_is_seconds = unit not in ("min", "h")
            self.has_short_times = not self._short_is_seconds
        self._first: dict[str, np.timedelta64] = {}
        self._last: dict[str, np.timedelta64] = {}
        self._turns, self._previous, self.order_matters = 0, np.nan, False
        self.settle(head)
        self._last = {}
        if "." in "".join(stamps[0].dates):  # those who write 01.02.2027 put the day first
            self.orders = self.orders[:1]

    def settle(self, cells: Cells) -> dict[str, NDArray[np.timedelta64]]:
        """The rows' times in each order of day and month that they leave possible."""
        columns = self._columns(cells)
        if self.has_date and len(columns) == 1 and (quick := quick_times(columns[0])) is not None:
            times = dict.fromkeys(self.orders, quick)
        else:
            parts = [split_stamps(c, short_is_seconds=self._short_is_seconds) for c in columns]
            times = {order: np.sum([p.times(order) for p in parts], 0) for order in self.orders}
            for each in times.values():
                each[parts[0].has_date != self.has_date] = np.timedelta64("NaT")
        known = {order: each[~np.isnat(each)] for order, each in times.items()}
        most = max(map(len, known.values()))
        orders = [order for order in times if len(known[order]) == most]
        if most and len(orders) == 2:
            steps = [np.diff(known[o], prepend=self._last.get(o, known[o][0])) for o in orders]
            # A logger that runs past midnight goes on to the next day, not to the next month.
            for row in np.flatnonzero(steps[0] != steps[1])[:1]:
                near = [o for o, s in zip(orders, steps, strict=True) if abs(s[row]) < 6 * _HOUR]
                orders, self.order_matters = near or orders, len(near) != 1
        self.orders = orders
        for order in orders if most else ():
            self._first.setdefault(order, known[order][0])
            self._last[order] = known[order][-1]
        return {order: times[order] for order in orders}

    def read(self, cells: Cells) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
        seconds, *others = (
            (times - (self._first[order] if self.has_date else 0)) / np.timedelta64(1, "s")
            for order, times in self.settle(cells).items()
        )
        if others and not np.array_equal(seconds, others[0], equal_nan=True):
            row = int(np.nanargmax(np.abs(seconds - others[0]) > 0))
            raise InputError(
                f"{self.name}, {cells.place(row)}: {cells.texts(self.columns[0])[row]!r} may have "
                "the day or the month first; give --date-order dmy or mdy"
            )
        is_text = np.isnan(seconds)
        if is_text.any():
            texts = zip(*map(cells.texts, self.columns), strict=True)
            is_text &= [not any(map(is_missing, row)) for row in texts]
        return seconds if self.has_date else self._unwrapped(seconds), is_text

    def zeros(self) -> set[int]:
        firsts = (self._first[order] for order in self.orders if order in self._first)
        return {int(first.astype(np.int64)) for first in firsts if self.has_date}

    def _unwrapped(self, seconds: NDArray[np.float64]) -> NDArray[np.float64]:
        """A time of day starts again at midnight, and mm:ss at the full hour."""
        period = 3600 if self._short_is_seconds else 86_400
        known = seconds[present := ~np.isnan(seconds)]
        if len(known):
            steps = np.diff(known, prepend=self._previous)
            turns = self._turns + np.cumsum((-period <= steps) & (steps < -period / 2))
            self._turns, self._previous = turns[-1], known[-1]
            seconds[present] = known + period * turns
        return seconds

    def _columns(self, cells: Cells) -> list[pd.Series]:
        columns = [cells.columns[n] for n in self.columns]
        if len(columns) <= 2:
            return columns
        numbers = [cells.numbers(n)[0] for n in self.columns]
        clock = numbers[3:] or numbers
        seconds = np.dot([3600, 60, 1][: len(clock)], clock)
        seconds[~(np.abs(seconds) <= 86_400)] = np.nan
        times = pd.Series(pd.to_timedelta(np.rint(1e6 * seconds), unit="us"))
        if clock is numbers:
            return [times]
        year, month, day = numbers[:3]
        days = 10_000 * np.where(year < 100, year + 2000, year) + 100 * month + day
        dates = pd.to_datetime(
            pd.Series(days).map("{:.0f}".format), format="%Y%m%d", errors="coerce"
        )
        return [dates + times]
