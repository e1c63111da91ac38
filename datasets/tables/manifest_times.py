"""A manifest's timestamps, on the clock of the table that they annotate."""

import math
import re
from collections.abc import Callable
from datetime import UTC, datetime, timedelta

import numpy as np
import pandas as pd

from ..errors import InputError
from ..reading import DATE_ORDERS
from ..text import parse_number
from .clocks import Clock
from .timestamps import EPOCH_YEARS, Stamps, moments, split_stamps

_DAY = 86_400
_ISO = re.compile(r"20\d\d-\d\d-\d\d[T ]\d\d:")
_1970 = datetime(1970, 1, 1, tzinfo=UTC)


def seconds_on(clock: Clock, text: str, span: Callable[[], tuple[float, float]]) -> float:
    """NaN for a plain number, or what is no time. `span` gives the table's first and last time.

    08:30:00 may be a duration or a time on any day, and 01/02/2027 either of two days. The meaning
    nearest to the recording holds, and only one may lie in it.
    """
    meanings = _meanings(clock, text, span)
    if len(meanings) < 2:
        return min(meanings, default=math.nan)
    first, last = span()
    best, second, *_ = sorted(meanings, key=lambda s: (max(first - s, s - last, 0), s))
    if first <= second <= last and clock.zeros():
        raise InputError(
            f"{text!r} may be second {best:.10g} or {second:.10g} of the recording; write plain "
            "seconds, or timestamps such as 2027-02-01 08:30:00"
        )
    return best


def _meanings(clock: Clock, text: str, span: Callable[[], tuple[float, float]]) -> set[float]:
    zeros = clock.zeros()
    if not math.isnan(number := parse_number(text.replace(",", "."))):
        epochs = (number / scale for scale in (1, 1e3, 1e6, 1e9))
        found = [round(s * 1e6) * 1000 for s in epochs if EPOCH_YEARS[0] < s < EPOCH_YEARS[1]]
    elif zeros and (iso := _iso(text)):  # far quicker, for a manifest of many rows
        moment = (iso.replace(tzinfo=iso.tzinfo or UTC) - _1970) // timedelta(microseconds=1) * 1000
        found = [moment if iso.tzinfo else _in_zone(moment, clock)]
    elif (stamps := split_stamps(pd.Series([text]))).has_date[0]:
        if not zeros:
            raise InputError(f"{text!r} is a date, but {clock.name} has none; give seconds")
        orders = clock.orders if clock.shows_order else clock.given_orders
        found = moments(text, orders) or moments(text, list(DATE_ORDERS))
        found = found if stamps.zone else [_in_zone(moment, clock) for moment in found]
    else:
        return _without_date(clock, text, stamps, span)
    return {(moment - zero) / 1e9 for moment in found for zero in zeros}


def _iso(text: str) -> datetime | None:
    try:
        return datetime.fromisoformat(text) if _ISO.match(text) else None
    except ValueError:
        return None


def _without_date(
    clock: Clock, text: str, stamps: Stamps, span: Callable[[], tuple[float, float]]
) -> set[float]:
    zeros, is_short = clock.zeros(), stamps.has_two_fields[0]
    is_of_day = text.rstrip()[-1:] in "mM" or stamps.zone or (is_short and clock.has_short_times)
    if np.isnat(stamps.clock[0]) or not (zeros or clock.has_times_of_day):
        return set()
    of_day = float(stamps.clock[0] / np.timedelta64(1, "s"))
    duration = of_day / 60 if is_short else of_day
    if not zeros:
        return {of_day, of_day + _DAY} if is_of_day or not is_short else set()
    first = round(span()[0]) * 10**9 if min(zeros) == 0 else 0  # `time` in epoch seconds
    start = min(zeros) + first
    start += 0 if stamps.zone else start - _in_zone(start, clock)
    of_day += (first - start % (_DAY * 10**9)) / 1e9
    days = {round(of_day + day * _DAY, 6) for day in (-1, 0, 1, 2)}
    return days if is_of_day else days | {round(duration, 6)}


def _in_zone(moment: int, clock: Clock) -> int:
    """A timestamp without a zone is in the table's."""
    wall = _1970.replace(tzinfo=None) + timedelta(microseconds=moment // 1000)
    offset = (clock.zone or UTC).utcoffset(wall) or timedelta()
    return moment - round(offset.total_seconds()) * 10**9
