"""From a table's time column to seconds. A clock follows one reading of the rows, in order."""

from datetime import UTC, datetime, timedelta, tzinfo
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from ..column_names import NANOSECONDS
from ..reading import DATE_ORDERS, Reading
from .cells import Cells, Heading
from .timestamps import SERIAL_1970, moments


class Clock:
    rate: float | None = None
    zone: tzinfo | None = None
    has_times_of_day = False  # and no dates
    shows_order = False  # whether it writes dates such as 01/02/2027
    has_short_times = False  # whether the table writes hh:mm
    has_doubtful_unit = False  # whether the rows are slow only by a unit that nothing states

    def __init__(self, name: str, heading: Heading, columns: list[int], reading: Reading) -> None:
        self.name, self.columns = name, columns
        self.title = heading.names[columns[-1]] if columns else ""
        stated = heading.preamble.date_order or reading.date_order
        self.given_orders = [stated] if stated else list(DATE_ORDERS)
        self.orders = self.given_orders  # those that its dates leave possible

    def read(self, cells: Cells) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
        """Seconds, NaN for a row without a time, and where the time is text that is no time."""
        raise NotImplementedError

    def zeros(self) -> set[int]:
        """Nanoseconds from 1970 to second 0. Two, if the order of day and month is open."""
        return set()

    @property
    def origin(self) -> datetime | None:
        if len(zeros := self.zeros()) != 1:
            return None
        moment = datetime(1970, 1, 1, tzinfo=UTC) + timedelta(microseconds=min(zeros) // 1000)
        return moment.astimezone(self.zone) if self.zone else moment.replace(tzinfo=None)


class RateClock(Clock):
    """Rows at an even rate. A column of frame numbers tells of dropped frames."""

    def __init__(
        self, name: str, heading: Heading, frames: list[int], rate: float, reading: Reading
    ) -> None:
        super().__init__(name, heading, frames, reading)
        self.rate = self._rate = rate
        self._start, self._count, self._number = heading.preamble.start, -1.0, np.nan

    def read(self, cells: Cells) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
        steps = np.ones(len(cells))
        if self.columns:
            numbers = cells.numbers(self.columns[0])[0]
            jumps = np.diff(numbers, prepend=self._number)
            steps, self._number = np.where(jumps >= 1, jumps, 1), numbers[-1]
        counts = self._count + np.cumsum(steps)
        self._count = counts[-1]
        return counts / self._rate, np.zeros(len(cells), bool)

    def zeros(self) -> set[int]:
        return set(moments(self._start, self.orders)) if self._start else set()


class NumberClock(Clock):
    """Numbers of one unit. Epoch numbers and a spreadsheet's serial days count from the first."""

    def __init__(
        self,
        name: str,
        heading: Heading,
        head: Cells,
        index: int,
        unit: str,
        kind: Literal["plain", "since 1970", "epoch", "serial"],
    ) -> None:
        super().__init__(name, heading, [index], Reading())
        self._unit, self._kind, self._first = NANOSECONDS[unit], kind, 0
        self.zone = None if kind == "serial" else UTC
        if kind in ("epoch", "serial"):
            ticks, missing, _ = self._nanoseconds(head)
            self._first = int(ticks[~missing][0])

    def read(self, cells: Cells) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
        if self._kind in ("epoch", "serial"):
            ticks, missing, is_text = self._nanoseconds(cells)
            return np.where(missing, np.nan, (ticks - self._first) / 1e9), is_text
        values, is_text = cells.numbers(self.columns[0])
        values = np.where(np.abs(values) < 1e100, values, np.nan)
        whole, part = max(self._unit // 10**9, 1), max(10**9 // self._unit, 1)
        return values if whole == part else values * whole / part, is_text

    def zeros(self) -> set[int]:
        return set() if self._kind == "plain" else {self._first}

    def _nanoseconds(
        self, cells: Cells
    ) -> tuple[NDArray[np.int64], NDArray[np.bool_], NDArray[np.bool_]]:
        """Since 1970, in integers. Floats are rounded to the digits that they really hold."""
        values, is_text = cells.numbers(self.columns[0])
        values = values - SERIAL_1970 * (self._kind == "serial")
        missing = ~((values > 0) & (values < 9e18 / self._unit))  # 0 before a clock is set
        column = cells.columns[self.columns[0]]
        if column.dtype.kind in "iu" and self._kind == "epoch":
            return column.to_numpy(np.int64, na_value=0) * self._unit, missing, is_text
        grain = 10**6 if self._kind == "serial" else 10**3
        grains = np.rint(np.where(missing, 0, values) * (self._unit / grain))
        return grains.astype(np.int64) * grain, missing, is_text
