"""Dates and times of day as loggers and spreadsheets write them, a column at a time."""

import contextlib
import re
from collections.abc import Callable
from datetime import date, timedelta, timezone, tzinfo
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow
import pyarrow.compute
from numpy.typing import NDArray

from ..column_names import NANOSECONDS

EPOCH_YEARS = (631_152_000, 4_102_444_800)  # 1990 and 2100, in seconds since 1970
SERIAL_1970 = 25_569  # a spreadsheet's number for 1 January 1970
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_DATE = (
    r"\d{1,4}[-/.]\d\d?[-/.]\d{1,4}|\d{8}|\d{5}|\d+ days?"
    r"|\d{1,4}[-/. ]*[a-z]{3,9}[-/., ]+\d{1,4}|[a-z]{3,9}[-. ]+\d\d?[-, ]+\d{4}"
)
_STAMP = (
    rf"(?i)^\s*(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?(?:(?P<date>{_DATE})(?:[-_T, ]+|$))?"
    r"(?:(?P<first>\d{1,6}):(?P<second>[0-5]?\d)(?::(?P<third>[0-5]?\d|60))?"
    r"(?:[.,](?P<fraction>\d*))?[\s\x{202f}]*(?P<half>[ap]m)?)?"
    r"\s*(?P<zone>Z|UTC|GMT|(?:UTC|GMT)?[-+]\d\d?(?::?\d\d)?)?\s*$"
)
_RESPELLINGS = (
    (r"^(\d{8})[T_ ]?(\d\d)(\d\d)(\d\d)[._]?", r"\1 \2:\3:\4."),  # 20240315T090000.020
    (r"(\d[T_ ]\d\d)[-.](\d\d)[-.](\d\d)", r"\1:\2:\3"),  # 2024-03-15_09-00-00
    (r"(:\d\d?:\d\d?)[:_](\d{3,9})\b", r"\1.\2"),  # 09:00:00:020
    (r"([\d.]) (?:[A-Z]{1,2}[SD]T|[CEW]ET|ME?[ES]Z)\b", r"\1"),  # a zone's name has many meanings
    (r"(\w+ +\d\d?) ([\d:.]+(?: UTC| GMT)?) (\d{4})$", r"\1 \3 \2"),  # Fri Mar 15 09:00:00 2024
)
_NONE = np.iinfo(np.int64).min  # NaT


class Stamps(NamedTuple):
    """A column of texts, split into what does and does not depend on the order of day and month."""

    dates: list[str]  # the distinct ones; "" where a cell has none
    which: NDArray[np.intp]  # each row's date
    clock: NDArray[np.timedelta64]  # since that date's midnight in UTC; NaT for what is no stamp
    has_clock: NDArray[np.bool_]
    has_two_fields: NDArray[np.bool_]  # 08:01
    has_fraction: NDArray[np.bool_]
    zone: tzinfo | None  # the first one stated

    def times(self, order: str) -> NDArray[np.timedelta64]:
        """Since 1970, or since midnight without a date. NaT for an impossible date."""
        days = np.array([_day(text, order) for text in self.dates], np.int64)
        times: NDArray[np.timedelta64] = days.view("m8[ns]")[self.which] + self.clock
        return times

    @property
    def has_date(self) -> NDArray[np.bool_]:
        return np.array([bool(text) and "day" not in text for text in self.dates])[self.which]


def split_stamps(column: pd.Series, *, short_is_seconds: bool = False) -> Stamps:
    """Two fields are hh:mm, or mm:ss if that is asked for and no date or AM stands beside them."""
    texts = _strings(column)
    # Parsing is slow, and most rows differ from their neighbours only in the seconds.
    starts, nanoseconds = _without_seconds(texts)
    distinct = starts.dictionary_encode(null_encoding="encode")
    dates, *rows, zone = _parsed(distinct.dictionary, short_is_seconds)
    which, clock, *flags = (np.asarray(each)[np.asarray(distinct.indices)] for each in rows)
    return Stamps(dates, which, clock + nanoseconds, flags[0], flags[1], flags[2], zone)


def _without_seconds(texts: Any) -> tuple[Any, NDArray[np.timedelta64]]:
    """The texts with 0 for their seconds, and those, if all have them last and at one place."""
    if len(texts) > 1 and (found := re.search(r"\d:\d\d:(?=[\d.]+$)", texts[0].as_py() or "")):
        starts = pyarrow.compute.utf8_slice_codeunits(texts, 0, found.end())
        with contextlib.suppress(pyarrow.ArrowInvalid):
            rest = pyarrow.compute.utf8_slice_codeunits(texts, found.end())
            seconds = np.asarray(rest.cast("float64"))
            are_alike = pyarrow.compute.ends_with(starts, ":").true_count == len(texts)
            if are_alike and ((seconds >= 0) & (seconds < 61)).all():
                minutes = pyarrow.compute.binary_join_element_wise(starts, "00", "")
                return minutes, np.rint(1e9 * seconds).astype("m8[ns]")
    return texts, np.zeros(len(texts), "m8[ns]")


def _parsed(texts: Any, short_is_seconds: bool) -> Stamps:
    for pattern, usual in _RESPELLINGS:
        if pyarrow.compute.match_substring_regex(texts, pattern).true_count:  # replacing is slow
            texts = pyarrow.compute.replace_substring_regex(texts, pattern, usual)
    parts = pyarrow.compute.extract_regex(texts, _STAMP)
    field = {
        kind.name: part.fill_null("")
        for kind, part in zip(parts.type, parts.flatten(), strict=True)
    }

    def given(name: str) -> NDArray[np.bool_]:
        return np.asarray(pyarrow.compute.not_equal(field[name], ""))

    def number(name: str, before: str = "0", kind: str = "int64") -> NDArray[Any]:
        return np.asarray(
            pyarrow.compute.binary_join_element_wise(before, field[name], "").cast(kind)
        )

    dates, which = _distinct(field["date"])
    hours, half = number("first"), _mapped(field["half"], lambda text: len(text) + (text == "pm"))
    hours = np.where(half > 0, hours % 12 + 12 * (half - 2), hours)
    seconds = 3600 * hours + 60 * number("second") + number("third")
    two_fields = given("first") & ~given("third") & ~given("date") & (half == 0)
    if short_is_seconds:
        seconds[two_fields] //= 60
    seconds -= _mapped(field["zone"], _offset)
    fraction = np.rint(1e9 * number("fraction", "0.", "float64")).astype(np.int64)
    clock = seconds * 10**9 + fraction
    clock[~given("first") & ~given("date")] = _NONE
    zones = [text for text in _distinct(field["zone"])[0] if text]
    zone = timezone(timedelta(seconds=_offset(zones[0]))) if zones else None
    return Stamps(
        dates, which, clock.view("m8[ns]"), given("first"), two_fields, given("fraction"), zone
    )


def quick_times(column: pd.Series) -> NDArray[np.timedelta64] | None:
    """As `Stamps.times`, for a column of date or duration type, or of strict ISO text."""
    if column.dtype.kind not in "mMOU" and not isinstance(column.dtype, pd.StringDtype):
        return None
    kinds = {"m": [pyarrow.duration("ns")]}.get(
        column.dtype.kind, [pyarrow.timestamp("ns"), pyarrow.timestamp("ns", "UTC")]
    )
    for kind in kinds:
        with contextlib.suppress(pyarrow.ArrowException):
            cells = pyarrow.array(column, from_pandas=True)
            if pyarrow.types.is_integer(cells.type):
                return None
            cells[:1].cast(kind)  # failing on every row is slow
            return np.asarray(cells.cast(kind).cast("int64").fill_null(_NONE)).view("m8[ns]")
    return None


def _strings(column: pd.Series) -> Any:
    if column.dtype.kind == "f":  # 20240305.0, where a cell is missing
        column = column.map("{:.0f}".format)
    cells = pyarrow.array(column.astype("string"), pyarrow.string(), from_pandas=True)
    return cells.combine_chunks() if isinstance(cells, pyarrow.ChunkedArray) else cells


def _distinct(texts: Any) -> tuple[list[str], NDArray[np.intp]]:
    encoded = texts.dictionary_encode()
    return [text.lower() for text in encoded.dictionary.to_pylist()], np.asarray(encoded.indices)


def _mapped(texts: Any, read: Callable[[str], int]) -> NDArray[np.int64]:
    distinct, which = _distinct(texts)
    return np.array([read(text) for text in distinct], np.int64)[which]


def _offset(zone: str) -> int:
    found = re.search(r"([-+])(\d\d?):?(\d\d)?$", zone)
    minutes = (60 * int(found[2]) + int(found[3] or 0)) % 1440 if found else 0
    return 60 * (-minutes if "-" in zone else minutes)


def _day(text: str, order: str) -> int:
    """Nanoseconds from 1970 to this date."""
    parts = re.findall(r"\d+|[a-z]+", re.sub(r"^(\d{4})(\d\d)(\d\d)$", r"\1-\2-\3", text))
    try:
        days = _days(parts, order) if len(parts) == 3 else int(parts[0]) if parts else 0
    except ValueError:
        return _NONE
    days -= SERIAL_1970 * (text.isdigit() and len(text) == 5)
    return days * NANOSECONDS["d"] if abs(days) < 50_000 else _NONE


def _days(parts: list[str], order: str) -> int:
    if len(parts[0]) == 4 and parts[0].isdigit():
        year, month, day = parts
    elif parts[0].isalpha() or (order == "mdy" and parts[1].isdigit()):
        month, day, year = parts
    else:
        day, month, year = parts
    number = int(month) if month.isdigit() else _MONTHS.index(month[:3]) + 1
    full_year = int(year) + (0 if len(year) > 2 else 2000 if int(year) < 70 else 1900)
    return (date(full_year, number, int(day)) - date(1970, 1, 1)).days


def moments(text: str, orders: list[str]) -> list[int]:
    """Nanoseconds since 1970 of a text with a date, in each order in which it is one."""
    stamps = split_stamps(pd.Series([text]))
    times = [stamps.times(order)[0] for order in orders if stamps.has_date[0]]
    return [int(time.astype(np.int64)) for time in times if not np.isnat(time)]
