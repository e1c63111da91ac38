"""A table's clock: the columns that are named as times, and how they become seconds."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...runtime.errors import InputError, brief, warn
from ..csv_rows import normalize, show_names
from ..dates import (
    ASK_FOR_ORDER,
    DAY,
    DURATION,
    ISO,
    SECONDS,
    SERIAL_YEARS,
    SERIAL_ZERO,
    Calendar,
    epoch_unit,
    has_date,
    may_count_days,
    readings_of,
)
from ..reading import DATE_ORDERS, Reading
from .cells import AnyTable, Cells
from .channels import CLOCK, DATE, FRAME, TIME, points_among, says, unit_in
from .header import MISSING, is_actigraph

_PARTS = {"year": "%Y", "month": "%m", "day": "%d", "hour": "%H", "minute": "%M", "second": "%S"}
_TIME_OF_DAY = re.compile(r"(?i)\d\d?:[\d:.,]+ ?(?:[ap]m|z|[-+][\d:]+)?")


class UnknownUnitError(InputError):
    """Nothing states the unit of a column of times. Another column or --rate may stand in."""


class Clock:
    """A clock for rows at an even rate. If a column numbers the frames, frame 0 is second 0."""

    reads_text = False

    def __init__(self, table: AnyTable, columns: list[int], rate: float | None = None) -> None:
        self.table, self.columns, self.rate, self.calendar = table, columns, rate, Calendar()
        self.title = ", ".join(table.names[n] for n in columns)

    def read(self, cells: Cells, done: int, latest: float) -> NDArray[np.float64]:
        """Return each row's seconds, or NaN. `done` rows came before, up to the `latest` time."""
        frames = self._numbers(cells) if self.columns else np.arange(done, done + cells.length)
        return frames / (self.rate or 1)

    def _numbers(self, cells: Cells) -> NDArray[np.float64]:
        values, is_text = cells.numbers(self.columns[0])
        cells.refuse(
            is_text, self.columns, self.title, "is not a time; correct it, or remove the row"
        )
        return np.where(np.abs(values) < 1e100, values, np.nan)


class NumberClock(Clock):
    """A column of numbers in one unit. If they are dates, seconds count from the first row."""

    def __init__(self, table: AnyTable, head: Cells, index: int, reading: Reading) -> None:
        super().__init__(table, [index])
        values = head.numbers(index)[0]
        values = values[np.isfinite(values)]
        stated = unit_in(self.title) or unit_in("".join(table.units[index : index + 1]))
        self._is_stated = bool(stated or reading.time_unit)
        unit = stated or reading.time_unit or self._usual_unit(values, reading.rate)
        self._scale, self._first = SECONDS[unit], 0.0
        usual = float(np.median(values))
        first = float(values[values > 0][0]) if usual > 0 else 0.0  # 0 before a clock is set
        if unit == "d" and SERIAL_YEARS[0] < usual < SERIAL_YEARS[1]:
            self._first = first
            self.calendar = Calendar(SERIAL_ZERO + timedelta(seconds=round(first * DAY, 3)))
        elif epoch_unit(usual * self._scale) == "s":
            self._first = 0.0 if (self.title, unit) == ("time", "s") else first
            self.calendar = Calendar(datetime.fromtimestamp(self._first * self._scale, UTC))

    def _usual_unit(self, values: NDArray[np.float64], rate: float | None) -> str:
        """Take times without a unit as seconds or as dates since 1970, or else ask.

        If rows would be a second or more apart, the numbers might also be milliseconds or hhmmss.
        """
        steps = np.diff(values)
        step = float(np.median(steps[steps > 0])) if (steps > 0).any() else math.inf
        epoch = epoch_unit(float(np.median(values)))
        for unit in ("s", "ms", "us", "ns"):
            if rate and 0.6 < step * SECONDS[unit] * rate < 1.6:
                return unit
        is_close = step * SECONDS[epoch] <= 1.05 if epoch else step < 1 and values[0] < 1e11
        may_be_other = rate and not epoch and not says(TIME, self.title)  # t may be a temperature
        may_be_date = not epoch and (says(DATE, self.title) or may_count_days(values[0], step))
        if is_close and not may_be_other and not may_be_date:
            return epoch or "s"
        shown = ", ".join(f"{value:.16g}" for value in values[:3])
        raise UnknownUnitError(
            f"{self.table.name}: the unit of column {self.title!r} ({shown}, …) is not stated; "
            "give --time-unit (s, ms, us, ns, min, h or d), --time-format (such as %H%M%S), or "
            "--rate if it only counts rows"
        )

    def read(self, cells: Cells, done: int, latest: float) -> NDArray[np.float64]:
        values = self._numbers(cells)
        if self._first:  # floats hold such dates to a microsecond, or a spreadsheet's to 1 ms
            seconds = np.where(values > 0, values - self._first, np.nan) * self._scale
            return seconds.round(3 if self._scale == DAY else 6)
        if not self._is_stated and self._scale == 1:
            steps = np.diff(values, prepend=latest)
            if (skips := (steps > 40) & (steps < 42)).any():  # as from 083059.9 to 083100.0
                doubt = "may be hhmmss; give --time-format %H%M%S.%f, or else --time-unit s"
                cells.refuse(skips & (values % 100 < 1), self.columns, self.title, doubt)
        return values * self._scale if self._scale >= 1 else values / round(1 / self._scale)


class StampClock(Clock):
    """A clock of text or typed times. Dates count from the first, and times of day from 0:00."""

    reads_text = True

    def __init__(self, table: AnyTable, head: Cells, columns: list[int], reading: Reading) -> None:
        import pandas as pd

        super().__init__(table, columns)
        stamp = next(filter(re.compile(r"\d").search, self._stamps(head)), "")
        orders = [reading.date_order] if reading.date_order else DATE_ORDERS
        # No time fits the layout "?", so a stamp of an unknown layout is refused below.
        self._layout, *other = self._layouts(head, stamp, reading, orders) or ["?"]
        is_sure = not other or self._settle_order(other[0])
        if not len(moments := self._parse(head, self._layout).dropna()):
            raise InputError(
                f"{table.name}: cannot read {stamp[:60]!r} in column {self.title!r} as a time; "
                "give --time-format, such as '%d/%m/%Y %H:%M:%S', or another --time-column"
            )
        self._zero, is_short = moments[0], bool(re.search("%[HI]:%M(?!.%S)", self._layout))
        if not has_date(self._layout):
            self._zero = self._zero.normalize() if self._layout else timedelta()
            self.calendar = Calendar(counts_from_midnight=True, writes_hh_mm=is_short)
            return
        zone = getattr(head.columns[columns[0]].dtype, "tz", None)
        zone = zone or pd.to_datetime([stamp], format=self._layout, errors="coerce").tz
        shown = [order for order in orders if re.match(f"%{order[0]}.%{order[1]}", self._layout)]
        zero = self._zero.tz_convert(zone).to_pydatetime(warn=False)
        self.calendar = Calendar(zero, is_sure, shown or orders, False, stamp.count(":") == 1)

    def read(self, cells: Cells, done: int, latest: float) -> NDArray[np.float64]:
        seconds = np.array((self._parse(cells, self._layout) - self._zero) / timedelta(seconds=1))
        if (faulty := np.isnan(seconds)).any():
            for n in self.columns:
                faulty &= [not MISSING.fullmatch(text) for text in cells.texts(n)]
            cells.refuse(
                faulty, self.columns, self.title, "is not a time like the first; correct it"
            )
        if self.calendar.counts_from_midnight:  # such a clock starts again every day or hour
            period, known = 3600 if self._layout.startswith("%M") else DAY, ~np.isnan(seconds)
            back = -np.diff(seconds[known], prepend=max(latest, 0))
            turns = np.where(back > period / 2, np.ceil((back - 1) / period), 0)
            seconds[known] += period * np.cumsum(turns)
        return seconds

    def _layouts(
        self, head: Cells, stamp: str, reading: Reading, orders: Sequence[str]
    ) -> list[str]:
        """Return the layouts that fit the first stamp. The layout "" stands for a duration."""
        names = [self.table.names[n] for n in self.columns]
        if (kind := head.columns[self.columns[0]].dtype.kind) in "mM" and len(names) == 1:
            return [ISO if kind == "M" else ""]
        if reading.time_format:
            return [reading.time_format]
        if set(names) <= set(_PARTS):
            layout = " ".join(_PARTS[name] for name in names)
            return [layout if stamp[:4].isdigit() else layout.replace("%Y", "%y")]
        if not (parts := DURATION.fullmatch(stamp)):
            return list(readings_of(stamp, orders))
        if parts[3]:
            return [""]
        unit = "s" if parts[4] or int(parts[1]) > 23 or "m:ss" in self.title else reading.time_unit
        if not unit and "h:mm" not in self.title:
            raise InputError(
                f"{self.table.name}: {stamp!r} in column {self.title!r} may be hh:mm or mm:ss; "
                "give --time-unit min for the first, or s for the second"
            )
        return ["%M:%S" if unit == "s" else "%H:%M"]

    def _settle_order(self, other: str) -> bool:
        """Read until a date rules out one order of day and month. Return whether it is sure."""
        shifts: set[Any] = set()
        for cells in self.table.blocks((), self.columns) if self.table.can_repeat else ():
            ours, theirs = self._parse(cells, self._layout), self._parse(cells, other)
            if lead := theirs.notna().sum() - ours.notna().sum():
                self._layout = other if lead > 0 else self._layout
                return True
            shifts.update((ours - theirs).dropna().unique())
        if len(shifts) != 1:
            raise InputError(f"{self.table.name}: column {self.title!r} {ASK_FOR_ORDER}")
        if any(shifts):  # within one day, the seconds are the same in both orders
            warn(f"{self.table.name}: results give seconds only, since its date {ASK_FOR_ORDER}")
        return not any(shifts)

    def _stamps(self, cells: Cells) -> list[str]:
        parts = [_texts(cells, n) for n in self.columns]
        return list(map(" ".join, zip(*parts, strict=True))) if parts[1:] else parts[0]

    def _parse(self, cells: Cells, layout: str) -> Any:
        """Return pandas' index of moments in UTC, or of durations, with NaT for what fails."""
        import pandas as pd

        stamps: Any = cells.columns[self.columns[0]]
        if stamps.dtype.kind not in "mM" or len(self.columns) > 1:
            stamps = pd.Index(self._stamps(cells), dtype="object")
            if layout.startswith("%H%M%S"):  # a number may have lost the zeros before it
                stamps = stamps.str.replace(r"^\d+", lambda digits: digits[0].zfill(6), regex=True)
            if not layout:
                stamps = stamps.where(stamps.str.contains(":"), "x").str.replace(",", ".")
        else:
            stamps = pd.Index(stamps)
        if not layout:
            return pd.to_timedelta(stamps, errors="coerce")
        # A fraction of a second may stand in some rows only.
        other = re.sub(r"%S(.%f)?", "%S" if "%f" in layout else "%S.%f", layout)
        try:
            moments = pd.to_datetime(stamps, format=layout, utc=True, errors="coerce")
            if moments.hasnans and other != layout:
                rest = pd.to_datetime(stamps, format=other, utc=True, errors="coerce")
                moments = moments.as_unit("us").where(moments.notna(), rest.as_unit("us"))
        except (ValueError, re.error) as error:
            raise InputError(f"--time-format: {brief(error)}; use the codes of strptime") from None
        return moments


def _texts(cells: Cells, index: int) -> list[str]:
    """Return a column's cells as text. A typed date loses its " 00:00:00"."""
    texts = cells.texts(index)
    is_dated = cells.columns[index].dtype.kind == "M"
    return [text.removesuffix(" 00:00:00") for text in texts] if is_dated else texts


def find_clock(table: AnyTable, head: Cells, reading: Reading) -> Clock:
    """Return the clock of --time-column, or of a column that is named as one, or of --rate."""
    names = table.names
    reading, start = _with_actigraph_preamble(table, reading)
    rate = reading.rate
    candidates = list(_candidates(table, head, reading))
    # A column that does not change may only say when the session began.
    changing = [its for its in candidates if len(set(head.texts(its[-1]))) > 1]
    question = None
    for columns in changing or ([] if rate else candidates):
        try:
            if len(columns) > 1 or reading.time_format or not head.is_numeric(columns[0]):
                return StampClock(table, head, columns, reading)
            clock: Clock = NumberClock(table, head, columns[0], reading)
            if not question or clock.calendar.zero or unit_in(clock.title):  # it settles the doubt
                return clock
        except UnknownUnitError as error:
            question = question or error
    frames = [n for n, name in enumerate(names) if says(FRAME, name) and "sub_frame" not in names]
    rated = any(point.likelihood(names) for point in points_among(names, names))
    if rated and not names[0] and head.is_numeric(0):  # the index of a pose table
        frames.append(0)
    if reading.time_column:
        frames = candidates[0]
    if rate:
        clock = Clock(table, [n for n in frames if head.is_numeric(n)][:1], float(rate))
        clock.calendar = Calendar(start)
        return clock
    if frames and rated:
        raise InputError(
            f"{table.name}: its rows are frames, and it does not say how many a second; give the "
            "camera's rate, as in --rate 25"
        )
    among = f" among {show_names(names)}" if any(names) else ""
    raise question or InputError(
        f"{table.name}: no time column{among}; name it with --time-column, or give the rows a "
        "second with --rate"
    )


def _candidates(table: AnyTable, head: Cells, reading: Reading) -> Iterator[list[int]]:
    """Yield the columns that may be the clock, with the most plainly named first."""
    names = table.names
    if reading.time_column:
        given = reading.time_column
        wanted = [
            normalize(n) for n in ([given] if normalize(given) in names else given.split(","))
        ]
        if not all(name in names and head.first_text(names.index(name)) for name in wanted):
            raise InputError(
                f"{table.name}: no times in a column named {given!r}; choose --time-column among "
                f"{show_names(names)}"
            )
        yield [names.index(name) for name in wanted]
        return
    parts = [names.index(name) for name in _PARTS if name in names]
    is_split = len(parts) > 4 or {"hour", "minute", "second"} <= set(names)
    if is_split and not any(says(TIME, name) for name in names):
        yield parts if len(parts) > 4 else parts[-3:]
    first = {n: text for n in range(len(names)) if (text := head.first_text(n))}
    chosen = [normalize(name) for name in reading.channels or ()]
    named = [n for n in first if says(CLOCK, names[n]) and names[n] not in chosen]
    named = [n for n in named if n not in parts or (names[n] == "second" and not is_split)]

    def rank(n: int) -> tuple[bool, ...]:
        is_stamp = ":" in first[n] and not head.is_numeric(n)
        is_dated = is_stamp and not _TIME_OF_DAY.fullmatch(first[n])
        return names[n] != "time" or is_stamp, not is_dated, not is_stamp, not says(TIME, names[n])

    dates = [n for n in first if says(DATE, names[n]) or names[n] in ("day", "")]
    dates = [n for n in dates if ":" not in _texts(head, n)[0] and len(first[n]) > 4]
    for n in sorted(named, key=rank):
        yield [dates[0], n] if dates and _TIME_OF_DAY.fullmatch(first[n]) else [n]
    # Under any other name, only a type or a layout that can mean nothing else shows a clock.
    for n, text in first.items():
        is_typed = head.columns[n].dtype.kind in "mM"
        if is_typed or (":" in text and (not names[n] or re.match(r"\d{4}-\d\d-\d\d[T ]", text))):
            yield [n]


def _with_actigraph_preamble(table: AnyTable, reading: Reading) -> tuple[Reading, datetime | None]:
    """Add the rate and the order of dates that ActiGraph's preamble states, and its start."""
    if not is_actigraph(table.preamble):
        return reading, None

    def after(words: str, value: str) -> str:
        found = re.search(f"{words} ({value})", "\n".join(table.preamble))
        return found[1] if found else ""

    period = after(r"Epoch Period \(hh:mm:ss\)", r"\d+:\d+:\d+") or "0"
    seconds = sum(int(part) * 60**n for n, part in enumerate(period.split(":")[::-1]))
    rate = 1 / seconds if seconds else float(after("at", r"\d+(?= Hz)") or 0)
    start = after("Start Date", r"[\d/.-]+") + " " + after("Start Time", "[0-9:]+")
    # Some exports state an order of day and month that their own dates rule out.
    orders = [o for o in DATE_ORDERS if readings_of(after("Download Date", r"[\d/.-]+"), [o])]
    stated = {"d": "dmy", "M": "mdy"}.get(after("date format", "."), reading.date_order)
    order = orders[0] if len(orders) == 1 else stated
    starts = readings_of(start, [order]).values() if order else ()
    return replace(reading, rate=rate or reading.rate, date_order=order), min(starts, default=None)
