"""Dates and times of day in text: their layout, and their place on a recording's clock."""

import math
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from ..runtime.errors import InputError
from .reading import DATE_ORDERS
from .text import parse_decimal

DAY = 86_400
SECONDS = {"s": 1.0, "ms": 1e-3, "us": 1e-6, "ns": 1e-9, "min": 60.0, "h": 3600.0, "d": DAY}
EPOCH_YEARS = (662_688_000, 4_102_444_800)  # 1991 and 2100, in seconds since 1970
SERIAL_ZERO, SERIAL_YEARS = datetime(1899, 12, 30), (32_874, 73_051)  # spreadsheets' dates
ASK_FOR_ORDER = "may have the day or the month first; give --date-order dmy or mdy"
ISO = "ISO8601"  # pandas' name for that family of layouts
DURATION = re.compile(r"(?:\d+ days? )?(\d+):(\d\d?)(?::(\d\d?))?([.,]\d+)?")
_ISO = re.compile(
    r"\d{4}-\d\d-\d\d(?:[T ]\d\d(?::\d\d){1,2}(?:\.\d+)?(?:Z|[-+][\d:]+)?)?|\d{8}T\d{6}[\d.]*Z?"
)
# Each field of a timestamp, and its code for strptime. "%1" and "%2" are the day and the month.
_FIELDS = (
    (r"\d\d?:\d\d?(?=:\d|[^:]*$| )", "%H:%M"),
    (r"(?<=\d[T_ ])\d\d([-.])\d\d\1\d\d", r"%H\1%M\1%S"),
    (r"(?<=%M):\d\d?", ":%S"),
    (r"(?<=%S)([.,])\d+", r"\1%f"),
    (r"(?<=%S):\d{3,}", ":%f"),
    (r"%H(.*?)[ap]m\b", r"%I\1%p"),
    (r"(%[MSfp] ?)(?:Z|[-+]\d\d:?\d\d)$", r"\1%z"),
    (r"\b(?:UTC|GMT)$", "%Z"),
    (r"\d{4}([-/.])\d\d?\1\d\d?|^\d{8}\b", r"%Y\1%m\1%d"),
    (r"\d\d?([-/.])\d\d?\1\d{4}", r"%1\1%2\1%Y"),
    (r"\d\d?([/.])\d\d?\1\d\d\b", r"%1\1%2\1%y"),
    (r"\b(?:mon|tue|wed|thu|fri|sat|sun)\b", "%a"),
    (r"\b(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)\b", "%b"),
    (r"\b(?:jan|feb|mar|apr|jun|jul|aug|sep|oct|nov|dec)[a-z]+", "%B"),
    (r"\b\d{4}\b", "%Y"),
    (r"\b\d\d?(\W+%b\W+)\d\d\b(?!.*%Y)", r"%d\1%y"),
    (r"(?<!%)\b\d\d?\b(?=\W+%b)|(?<=%b[ /-]) ?\d\d?\b", "%d"),
)


def readings_of(stamp: str, orders: Sequence[str]) -> dict[str, datetime]:
    """Return each layout that fits a timestamp, with the moment that it then means."""
    with suppress(ValueError):
        if _ISO.fullmatch(stamp):
            return {ISO: datetime.fromisoformat(stamp)}
    pattern, found = stamp[:60].replace("%", ""), {}
    for field, code in _FIELDS:
        pattern = re.sub(field, code, pattern, count=1, flags=re.IGNORECASE)
    stamp = re.sub(r"(?<=[.,]\d{6})\d+", "", stamp)  # strptime knows no nanoseconds
    for order in orders[:1] if "%1." in pattern else orders:  # 01.02.2027 has the day first
        layout = pattern.replace("%1", "%" + order[0]).replace("%2", "%" + order[1])
        is_whole = ("%d" in layout) == ("%y" in layout.lower()) and "%" in layout
        if is_whole and not re.search(r"\d", layout):
            with suppress(ValueError, re.error):
                found[layout] = datetime.strptime(stamp, layout)
    return found


class Calendar(NamedTuple):
    """What a recording's clock knows of dates and times of day."""

    zero: datetime | None = None  # the moment of second 0
    is_sure: bool = True  # false if its day and month may be the other way round
    orders: Sequence[str] = DATE_ORDERS  # of day and month, in a manifest
    counts_from_midnight: bool = False
    writes_hh_mm: bool = False

    def seconds(self, text: str, span: Callable[[], tuple[float, float]]) -> float:
        """Convert a manifest's time to seconds on this clock. Plain seconds or other text give NaN.

        08:30:00 may be a duration or a time on any day, and 01/02/2027 either of two days. The
        meaning nearest to the recording's `span` is taken. If two lie within it, the time is
        refused.
        """
        meanings = self._meanings(text.strip(), span)
        if len(meanings) < 2:
            return min(meanings, default=math.nan)
        first, last = span()
        best, second, *_ = sorted(meanings, key=lambda s: (max(first - s, s - last, 0), s))
        if first <= second <= last and self.zero:
            raise InputError(
                f"{text!r} may be second {best:.10g} or {second:.10g} of the recording; write "
                "plain seconds, or timestamps such as 2027-02-01 08:30:00"
            )
        return best

    def _meanings(self, text: str, span: Callable[[], tuple[float, float]]) -> set[float]:
        """Return each second of the recording that the text could mean."""
        if not math.isnan(number := parse_decimal(text)):
            if not (self.zero and (unit := epoch_unit(number))):
                return set()
            return {_between(self.zero, datetime.fromtimestamp(number * SECONDS[unit], UTC))}
        readings = readings_of(text, self.orders) or readings_of(text, DATE_ORDERS)
        if any(map(has_date, readings)):
            if not self.zero:
                raise InputError(f"{text!r} is a date, but its recording has none; give seconds")
            if not self.is_sure:
                raise InputError(f"the date of its recording {ASK_FOR_ORDER}")
            return {_between(self.zero, moment) for moment in readings.values()}
        meanings, parts = set(), DURATION.fullmatch(text)
        is_short = bool(parts and not parts[3])
        if parts and self.zero and not (is_short and self.writes_hh_mm):
            fields = [int(part) for part in parts.groups()[:3] if part][::-1]
            fraction = parse_decimal(parts[4] or "0")
            meanings.add(sum(part * 60**n for n, part in enumerate(fields)) + fraction)
        for moment in readings.values():
            if self.zero:
                day = (self.zero + timedelta(seconds=span()[0])).date()
                second = _between(self.zero, datetime.combine(day, moment.timetz()))
                meanings |= {round(second + days * DAY, 6) for days in (-1, 0, 1, 2)}
            elif self.counts_from_midnight and (self.writes_hh_mm or not is_short):
                second = _between(datetime(1900, 1, 1), moment.replace(tzinfo=None))
                meanings |= {second, second + DAY}
        return meanings


def _between(zero: datetime, moment: datetime) -> float:
    """Return the seconds from `zero` on. A moment without a time zone is in that of `zero`."""
    zone = zero.tzinfo or UTC
    moment = moment.replace(tzinfo=moment.tzinfo or zone)
    return (moment.astimezone(UTC) - zero.replace(tzinfo=zone).astimezone(UTC)).total_seconds()


def has_date(layout: str) -> bool:
    return layout == ISO or bool(re.search("%[djcx]", layout))


def may_count_days(first: float, step: float) -> bool:
    """Return whether these may be a spreadsheet's or MATLAB's dates, which count days.

    The step between rows must then be a usual one: under half a second, or a divisor of an hour.
    """
    seconds = min(step, 1) * DAY
    is_usual = seconds < 0.5 or (
        abs(seconds - round(seconds)) < 0.01 and 3600 % round(seconds) == 0
    )
    return SERIAL_YEARS[0] < first < 1e6 and is_usual


def epoch_unit(number: float) -> str | None:
    """Return the unit in which this number, counted from 1970, is a date from 1991 to 2100."""
    units = ("s", "ms", "us", "ns")
    return next((u for u in units if EPOCH_YEARS[0] < number * SECONDS[u] < EPOCH_YEARS[1]), None)
