"""A manifest's timestamps that a spreadsheet saved as numbers of days, such as 46447.354167."""

import math
from collections.abc import Callable
from datetime import datetime, timedelta
from decimal import Decimal
from pathlib import Path
from statistics import median

from .annotations import Annotation, Event, Recording
from .errors import InputError
from .tables import SampleSource

_DAY_ZERO, _DAY = datetime(1899, 12, 30), 86_400
_DAYS = (32_874, 73_051)  # 1990 and 2100


def convert_serial_dates(
    recording: Recording, open_table: Callable[[Path], SampleSource | None]
) -> None:
    """They look like seconds, but as days they all fall on the dates of their table."""
    rows = [row for row in recording.rows if isinstance(row, Event) and row.end < math.inf]
    days = {day for row in rows for day in row.window}
    if not days or not _DAYS[0] < min(days) <= max(days) < _DAYS[1]:
        return
    try:
        if not (samples := open_table(recording.path)):
            return
        seconds = {day: samples.seconds(_timestamp(day)) for day in days}
        ends = [time for chunk in samples.chunks() for time in chunk.times[[0, -1]]]
    except InputError:  # it has no dates, or is reported when it is opened for use
        return
    if not all(ends[0] - _DAY < second < ends[-1] + _DAY for second in seconds.values()):
        return
    step = _DAY * 10.0 ** min(int(Decimal(repr(day)).as_tuple().exponent) for day in days)
    if step > median(seconds[row.end] - seconds[row.start] for row in rows) / 10:
        raise InputError(
            f"{recording.where(rows[0])}: {rows[0].start} seems to be a spreadsheet's number for a "
            f"date, rounded to {step:.2g} s; format the cells as dates with times, and save again"
        )
    exact: dict[Annotation, Annotation] = {
        row: row._replace(start=seconds[row.start], end=seconds[row.end]) for row in rows
    }
    for each in (recording.events, recording.rejected, recording.complete):
        each[:] = [exact.get(row, row) for row in each]


def _timestamp(day: float) -> str:
    moment = _DAY_ZERO + timedelta(milliseconds=round(day * _DAY * 1000))
    return moment.isoformat(timespec="milliseconds")
