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
from .clocks import Clock, NumberClock, RateClock
from .header import is_value
from .stamp_clock import PARTS, StampClock
from .timestamps import EPOCH_YEARS, split_stamps

_SERIAL_DAYS = (32_874, 73_051)  # a spreadsheet's numbers for 1990 and 2100


def find_clock(name: str, heading: Heading, head: Cells, reading: Reading) -> Clock:
    """A column named `time` comes first, then one that settles its own unit, then --rate."""
    names = heading.names
    stamped = _stamp_clock(name, heading, head, reading)
    numbered = [n for n, title in enumerate(names) if _counts_time(title, head, n, stamped)]
    numbered.sort(key=lambda n: (names[n] != "time", not is_time(names[n])))
    if stamped and stamped.has_clock:
        is_named = any(names[n] == "time" for n in stamped.columns)
        if is_named or not numbered or names[numbered[0]] != "time":
            return stamped
    for n in numbered:
        if clock := _number_clock(name, heading, head, n, reading):
            return clock
        if names[n] == "time":
            break
    rate = heading.preamble.rate or reading.rate
    if numbered and not reading.rate:
        shown = ", ".join(f"{value:.16g}" for value in _present(head, numbered[0])[:3])
        raise InputError(
            f"{name}: the unit of column {names[numbered[0]]!r} ({shown}, …) is not stated; give "
            "--time-unit (s, ms, us, ns, min or h), or --rate if it only counts rows"
        )
    if stamped and (not rate or stamped.rises(head)):
        return stamped
    if not rate:
        raise _no_time(name, names)
    frames = [n for n, title in enumerate(names) if is_frame_number(title) and _counts(head, n)]
    return RateClock(name, heading, frames[:1], float(rate), reading)


def _no_time(name: str, names: list[str]) -> InputError:
    among = f" among {show_names(names)}" if any(names) else ""
    return InputError(
        f"{name}: no time column{among}; name one `time`, or give the rows a second with --rate"
    )


def _present(head: Cells, index: int) -> NDArray[np.float64]:
    values = head.numbers(index)[0]
    return values[np.isfinite(values)]


def _counts(head: Cells, index: int) -> bool:
    steps = np.diff(_present(head, index))
    return bool(len(steps) and np.median(steps) == 1)


def _counts_time(title: str, head: Cells, index: int, stamped: StampClock | None) -> bool:
    if not may_be_clock(title) or (stamped and index in stamped.columns):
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
    whole, dates, clocks = [], [], []
    for n in sorted(range(len(names)), key=lambda n: (names[n] != "time", not is_time(names[n]))):
        kind = head.columns[n].dtype.kind
        if kind == "b" or (kind in "iuf" and not is_date(names[n])):
            continue
        texts = [text for text in head.texts(n) if not is_missing(text)]
        if kind == "O" and not any(re.search(r"\d[:/-]\w|\d\D+\d+\D+\d|^\d{8}$", t) for t in texts):
            continue
        stamps = split_stamps(head.columns[n])
        valid = ~np.isnat(stamps.times("dmy")) | ~np.isnat(stamps.times("mdy"))
        if 2 * valid.sum() > sum(map(is_value, texts)) and 2 * valid.sum() >= len(texts):
            has_date, has_clock = stamps.has_date.any(), stamps.has_clock.any()
            (whole if has_date and has_clock else dates if has_date else clocks).append(n)
    # Dates of a date type all show midnight.
    dates += [n for n in whole if clocks and is_date(names[n]) and "time" not in names[n]]
    whole = [n for n in whole if n not in dates]
    columns = whole[:1] or dates[:1] + clocks[:1]
    if not columns and set(PARTS[:5]) <= set(names):
        columns = [names.index(part) for part in PARTS if part in names]
    return StampClock(name, heading, columns, head, reading) if columns else None


def _number_clock(
    name: str, heading: Heading, head: Cells, index: int, reading: Reading
) -> NumberClock | None:
    """None if nothing settles the unit."""
    title, values = heading.names[index], _present(head, index)
    start = float(values[0]) if len(values) else 0.0
    steps = np.diff(values)
    step = float(np.median(steps[steps > 0])) if (steps > 0).any() else 0.0
    stated = unit_in(title) or unit_in("".join(heading.units[index : index + 1]))
    if not stated and _SERIAL_DAYS[0] < start < _SERIAL_DAYS[1]:
        if is_date(title) or (0 < step < 2e-5 and not reading.time_unit):
            return NumberClock(name, heading, head, index, "d", "serial")
        if title != "time" and 0 < step < 9e-4 and not reading.time_unit:
            return None
    unit = stated or _epoch_unit(start, step, reading.time_unit) or reading.time_unit
    if not unit and (start < 1e11 if title == "time" else 0 < step < 1):
        unit = "s"
    if not unit and reading.rate and step:
        ratios = {u: step * NANOSECONDS[u] * reading.rate / 1e9 for u in ("s", "ms", "us", "ns")}
        unit = next((u for u, ratio in ratios.items() if abs(math.log(ratio)) < 0.5), None)
    if not unit:
        return None
    if not EPOCH_YEARS[0] < start * NANOSECONDS[unit] / 1e9 < EPOCH_YEARS[1]:
        return NumberClock(name, heading, head, index, unit, "plain")
    kept = title == "time" and unit == "s"
    return NumberClock(name, heading, head, index, unit, "since 1970" if kept else "epoch")


def _epoch_unit(start: float, step: float, given: str | None) -> str | None:
    """The unit in which this is a date of our time, unless it may be a finer count since boot."""
    for unit in ("s", "ms", "us", "ns"):
        scale = NANOSECONDS[unit] / 1e9
        if EPOCH_YEARS[0] < start * scale < EPOCH_YEARS[1]:
            seconds = step * scale
            is_finer = given and NANOSECONDS[given] < NANOSECONDS[unit] and seconds > 1
            is_odd = seconds > 700 and not -5 < math.remainder(seconds, 900) < 5
            return None if is_finer or is_odd else unit
    return None
