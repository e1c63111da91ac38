"""Which of a table's columns is its clock, and in what unit: from the names and the first rows."""

import math
import re

import numpy as np
from numpy.typing import NDArray

from ..column_names import (
    NANOSECONDS,
    is_date,
    is_frame_number,
    is_time,
    may_be_clock,
    show_names,
    unit_in,
)
from ..errors import InputError
from ..reading import Reading
from .cells import Cells, Heading, is_missing
from .channels import points_among
from .clocks import Clock, NumberClock, RateClock
from .lines import is_value
from .stamp_clock import PARTS, StampClock
from .timestamps import EPOCH_YEARS, split_stamps

_STAMP_LIKE = re.compile(
    r"\d[:/-]\w|\d\D+\d+\D+\d|\d\W*[A-Za-z]{3}|^(?:\d{5}|\d{8})(?:\.0)?$|\d, \d|^20\d{6}[T_ ]?\d{6}"
)
_SERIAL_DAYS = (32_874, 73_051)  # a spreadsheet's numbers for 1990 and 2100


def find_clock(name: str, heading: Heading, head: Cells, reading: Reading) -> Clock:
    """A column named `time` comes first, then one that settles its own unit, then --rate."""
    names = heading.names
    for n, title in enumerate(names):
        is_plain = title == "time" and len(_present(head, n))
        if is_plain and (clock := _number_clock(name, heading, head, n, reading)):
            return clock
    stamped = _stamp_clock(name, heading, head, reading)
    columns = stamped.columns if stamped else []
    # A column of dates may only say when the session began.
    is_sure = stamped and (is_time(stamped.title) or len(columns) > 2 or _varies(head, columns))
    if stamped and stamped.has_clock and is_sure:
        return stamped
    numbered = [n for n in _by_name(names) if n not in columns and _counts_time(names[n], head, n)]
    for n in numbered:
        if clock := _number_clock(name, heading, head, n, reading):
            return clock
    rate = heading.preamble.rate or reading.rate
    if numbered and not reading.rate:
        shown = ", ".join(f"{value:.16g}" for value in _present(head, numbered[0])[:3])
        raise InputError(
            f"{name}: the unit of column {names[numbered[0]]!r} ({shown}, …) is not stated; give "
            "--time-unit (s, ms, us, ns, min or h), or --rate if it only counts rows"
        )
    if stamped and (not rate or head.columns[columns[0]].is_unique):
        return stamped
    if not rate:
        raise _no_time(name, names)
    frames = [n for n, title in enumerate(names) if is_frame_number(title) and _counts(head, n)]
    return RateClock(name, heading, frames[:1], float(rate), reading)


def _no_time(name: str, names: list[str]) -> InputError:
    if len(points_among(names)) > 1 and any(map(is_frame_number, names)):
        return InputError(
            f"{name}: its rows are frames, and it does not say how many a second; give the "
            "camera's rate, as in --rate 25"
        )
    among = f" among {show_names(names)}" if any(names) else ""
    return InputError(
        f"{name}: no time column{among}; name one `time`, or give the rows a second with --rate"
    )


def _present(head: Cells, index: int) -> NDArray[np.float64]:
    values = head.numbers(index)[0]
    return values[np.isfinite(values)]


def _by_name(names: list[str]) -> list[int]:
    """The columns, with those first whose names say time most plainly."""
    return sorted(range(len(names)), key=lambda n: (names[n] != "time", not is_time(names[n])))


def _varies(head: Cells, columns: list[int]) -> bool:
    return any(head.columns[n].nunique() > 1 for n in columns)


def _counts(head: Cells, index: int) -> bool:
    steps = np.diff(_present(head, index))
    return bool(len(steps) and np.median(steps) == 1)


def _counts_time(title: str, head: Cells, index: int) -> bool:
    if not may_be_clock(title):
        return False
    values = _present(head, index)
    if title == "time" or not len(values):
        return title == "time"
    # A temperature may be named t, and a signal reaction_time.
    steps = np.diff(values)
    return is_time(title) or bool((steps >= 0).all() and (steps.any() or values[0] > 1e9))


def _stamp_clock(name: str, heading: Heading, head: Cells, reading: Reading) -> StampClock | None:
    """The best of the columns of dates and times, or a pair of one date and one time of day."""
    names = heading.names
    kinds = {n: _stamp_kind(names[n], head, n) for n in _by_name(names)}
    whole, dates, clocks = (
        [n for n in kinds if kinds[n] == kind] for kind in ("date and time", "date", "time")
    )
    whole.sort(key=lambda n: not (is_time(names[n]) or _varies(head, [n])))
    if whole and clocks and not _varies(head, whole[:1]) and not is_time(names[whole[0]]):
        whole = []
    columns = whole[:1] or dates[:1] + clocks[:1]
    for parts in (PARTS, PARTS[:5], PARTS[3:]):
        if not columns and set(parts) <= set(names):
            columns = [names.index(part) for part in parts]
    return StampClock(name, heading, columns, head, reading) if columns else None


def _stamp_kind(title: str, head: Cells, index: int) -> str | None:
    column = head.columns[index]
    is_compact = column.dtype.kind == "i" and is_time(title) and not unit_in(title)
    is_compact = is_compact and any(column.between(20 * 10**n, 21 * 10**n).all() for n in (12, 15))
    if column.dtype.kind in "biuf" and not is_date(title) and not is_compact:
        return None
    texts = [text for text in head.texts(index) if not is_missing(text)]
    if not texts or 2 * sum(bool(_STAMP_LIKE.search(text)) for text in texts) < len(texts):
        return None
    stamps = split_stamps(column)
    times = np.fmax(stamps.times("dmy"), stamps.times("mdy"))
    times = times[~np.isnat(times)]
    if 2 * len(times) <= sum(map(is_value, texts)) or 2 * len(times) < len(texts):
        return None
    # Under another name, 1:30 may be a ratio and 1.2.3 a version.
    rises = times[-1] > times[0] and (times[1:] >= times[:-1]).all()
    if title not in ("", "day") and not may_be_clock(title) and not rises:
        return None
    if not stamps.has_date.any():
        return "time"
    # Dates of a date type show midnight.
    is_day = not (times.view(np.int64) % NANOSECONDS["d"]).any() and not is_time(title)
    return "date and time" if stamps.has_clock.any() and not is_day else "date"


def _number_clock(
    name: str, heading: Heading, head: Cells, index: int, reading: Reading
) -> NumberClock | None:
    """None if nothing settles the unit."""
    title, values = heading.names[index], _present(head, index)
    start = float(np.median(values)) if len(values) else 0.0
    steps = np.diff(values)
    step = float(np.median(steps[steps > 0])) if (steps > 0).any() else 0.0
    stated = unit_in(title) or unit_in("".join(heading.units[index : index + 1]))
    if not stated and _SERIAL_DAYS[0] < start < _SERIAL_DAYS[1]:
        if is_date(title) or (0 < step < 2e-5 and not reading.time_unit):
            return NumberClock(name, heading, head, index, "d", "serial")
        if title != "time" and 0 < step < 9e-4 and not reading.time_unit:
            return None
    unit = stated or _epoch_unit(start, step, reading.time_unit) or reading.time_unit
    if not unit and 0 < step < 1 and (is_time(title) or not reading.rate):
        unit = "s"
    if not unit and reading.rate and step and (title != "time" or steps.all()):
        ratios = {u: step * NANOSECONDS[u] * reading.rate / 1e9 for u in ("s", "ms", "us", "ns")}
        unit = next((u for u, ratio in ratios.items() if abs(math.log(ratio)) < 0.5), None)
    # What looks like microseconds since 1970 may be nanoseconds since a phone started.
    is_assumed = not unit or (unit == "us" and not stated and not reading.time_unit)
    if not unit and (title != "time" or start >= 1e11):
        return None
    scale = NANOSECONDS[unit := unit or "s"] / 1e9
    if not EPOCH_YEARS[0] < start * scale < EPOCH_YEARS[1]:
        clock = NumberClock(name, heading, head, index, unit, "plain")
    else:
        kept = title == "time" and unit == "s"
        clock = NumberClock(name, heading, head, index, unit, "since 1970" if kept else "epoch")
    clock.has_doubtful_unit = is_assumed and step * scale >= 2 and round(step * scale) % 60 > 0
    return clock


def _epoch_unit(start: float, step: float, given: str | None) -> str | None:
    """The unit in which this is a date of our time, unless it may be a finer count since boot."""
    for unit in ("s", "ms", "us", "ns"):
        scale = NANOSECONDS[unit] / 1e9
        if EPOCH_YEARS[0] < start * scale < EPOCH_YEARS[1]:
            seconds = step * scale
            is_finer = given and NANOSECONDS[given] < NANOSECONDS[unit] and seconds > 1
            is_odd = seconds > 700 and not -5 < math.remainder(seconds, 900) < 5
            are_ticks = unit == "ns" and start < 6.5e17 and not given  # .NET's, of 100 ns
            return None if is_finer or is_odd or are_ticks else unit
    return None
