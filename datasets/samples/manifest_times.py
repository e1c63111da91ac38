"""A manifest's timestamps, on the clock of the table that they annotate."""

import math
from collections.abc import Callable
from datetime import UTC, datetime, timedelta

import numpy as np
import pandas as pd

from ..errors import InputError
from ..reading import DATE_ORDERS
from ..text import parse_number
from .clocks import Clock
from .timestamps import EPOCH_YEARS, moments, split_stamps

_DAY = 86_400


def seconds_on(clock: Clock, text: str, span: Callable[[], tuple[float, float]]) -> float:
    """NaN for a plain number, a duration, or no time at all. `span` gives the first and last time."""
    zeros = clock.zeros()
    if not math.isnan(number := parse_number(text.replace(",", "."))):
        epochs = [number / scale for scale in (1, 1e3, 1e6, 1e9)]
        since = [s for s in epochs if EPOCH_YEARS[0] < s < EPOCH_YEARS[1] and zeros]
        return _nearest([round(s * 1e6) * 1000 for s in since], zeros)
    stamps = split_stamps(pd.Series([text]))
    if stamps.has_date[0]:
        if not zeros:
            raise InputError(f"{text!r} is a date, but {clock.name} has none; give seconds")
        found = moments(text, list(DATE_ORDERS))
        found = found if stamps.zone else [_in_zone(moment, clock) for moment in found]
        # A `time` column of epoch seconds starts long after its second 0.
        start = 0 if min(zeros) or len(set(found)) < 2 else round(span()[0]) * 10**9
        return _nearest(found, {zero + start for zero in zeros}) + start / 1e9
    if np.isnat(stamps.clock[0]):
        return math.nan
    of_day = float(stamps.clock[0] / np.timedelta64(1, "s"))
    if zeros:
        start = min(zeros) - (0 if stamps.zone else _in_zone(min(zeros), clock) - min(zeros))
        of_day -= start % (_DAY * 10**9) / 1e9
    elif not clock.has_times_of_day:
        return math.nan
    duration = of_day if not zeros else float(stamps.clock[0] / np.timedelta64(1, "s"))
    if stamps.has_two_fields[0]:
        duration /= 60
    is_clock_time = text.rstrip()[-1:] in "mM" or (
        stamps.has_two_fields[0] and clock.has_short_times
    )
    if not zeros and stamps.has_two_fields[0] and not is_clock_time:
        return math.nan
    return _choose(text, of_day, duration if zeros and not is_clock_time else None, span())


def _choose(text: str, of_day: float, duration: float | None, span: tuple[float, float]) -> float:
    """08:30:00 may be a time on any day or a duration. Only one of them may lie in the recording."""
    first, last = span
    days = range(-1, int(min(last // _DAY, 3)) + 2)
    readings = {round(of_day + day * _DAY, 9) for day in days} | {duration} - {None}
    ranked = sorted((max(first - s, s - last, 0), s) for s in readings if s is not None)
    if ranked[1][0] == 0 and (duration is not None or of_day < _DAY):
        raise InputError(
            f"{text!r} may be second {ranked[0][1]:g} or {ranked[1][1]:g} of the recording; write "
            "plain seconds, or the date with the time"
        )
    return ranked[0][1]


def _nearest(found: list[int], zeros: set[int]) -> float:
    """Where the order of day and month is open, the recording's own date settles it."""
    return min(
        ((moment - zero) / 1e9 for moment in found for zero in zeros), key=abs, default=math.nan
    )


def _in_zone(moment: int, clock: Clock) -> int:
    """A timestamp without a zone is in the table's."""
    wall = datetime(1970, 1, 1) + timedelta(microseconds=moment // 1000)
    offset = (clock.zone or UTC).utcoffset(wall) or timedelta()
    return moment - round(offset.total_seconds()) * 10**9
