"""Giving each row a time of its own, where a logger stamped several at once."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..datasets.samples import Rows
from ..reference.types import Floats
from ..runtime.errors import InputError
from .rates import typical_rate

HEAD_ROWS, HEAD_SECONDS = 64, 1.0  # of the head, from which the first rate is taken
BURST_SECONDS = 0.25  # rows that crowd together for longer were really sampled that fast
_BURST_ROWS, _BURSTS_IN_HEAD = 256, 4
_MOST_HEAD_ROWS = _BURST_ROWS * _BURSTS_IN_HEAD  # unless they share stamps
_MOST_WITH_ONE_STAMP = 1_000_000


class Pace(NamedTuple):
    period: float  # seconds between rows
    cycle: float  # seconds between bursts, or between rows if there are none


def read_head(name: str, rows: Iterator[Rows]) -> tuple[Rows, Iterator[Rows]]:
    """Return the first rows, and an iterator over all rows. The chunks' sizes do not matter."""
    taken, times, length = [], np.empty(0), None
    for chunk in rows:
        taken.append(chunk)
        times = np.append(times, chunk.times)
        if length := _head_length(times):
            break
        _check_advancing(name, len(times) // _BURSTS_IN_HEAD)
    if len(times) < 2:
        raise InputError(f"{name}: too little data; it needs at least two rows and one channel")
    if times[0] == times[-1]:
        raise InputError(f"{name}: every row has the same time; remove the times, and give --rate")
    values = np.concatenate([chunk.values[:length] for chunk in taken])[:length]
    return Rows(times[:length], values), itertools.chain(iter(taken), rows)


def _head_length(times: Floats) -> int | None:
    """Return how many rows are needed to judge the rate, or None if these are too few."""
    if len(times) < HEAD_ROWS:
        return None
    in_time = int(np.searchsorted(times, times[0] + HEAD_SECONDS)) + 1
    length = max(HEAD_ROWS, min(in_time, _MOST_HEAD_ROWS))
    if length > len(times):
        return None
    tight = _tight_step(times[:length])
    if times[length - 1] > times[0] and not _are_bursts(times[:length], tight):
        return length
    firsts = _firsts(times if tight == 0 else times[:_MOST_HEAD_ROWS], tight)
    if len(firsts) >= _BURSTS_IN_HEAD:
        return max(length, int(firsts[_BURSTS_IN_HEAD - 1]) + 1)
    return _MOST_HEAD_ROWS if tight > 0 and len(times) >= _MOST_HEAD_ROWS else None


def pace_of(head: Floats) -> Pace:
    tight = _tight_step(head)
    firsts = _firsts(head, tight)
    if not _are_bursts(head, tight):
        period = 1 / typical_rate(head)
        return Pace(period, period)
    firsts = firsts[len(firsts) > 2 :]  # the recording may begin within a burst
    rows, cycles = np.diff(firsts), np.diff(head[firsts])
    usual = cycles <= 3 * np.median(cycles)
    return Pace(float(cycles[usual].sum() / rows[usual].sum()), float(np.median(cycles)))


def _tight_step(times: Floats) -> float:
    """Estimate the longest step in time that lies within a burst, before the rate is known."""
    return 4 * float(np.quantile(np.diff(times), 0.25, method="lower"))


def _firsts(times: Floats, tight: float) -> NDArray[np.intp]:
    """Return the first row of each run in which no step in time exceeds `tight`."""
    return np.append(0, np.flatnonzero(np.diff(times) > tight) + 1)


def _are_bursts(times: Floats, tight: float) -> bool:
    _, bursts = _runs(times, tight)
    return len(bursts) > 1 and bool(bursts.all())


def _runs(times: Floats, tight: float) -> tuple[NDArray[np.intp], NDArray[np.bool_]]:
    """Return the length of each run of steps up to `tight`, and whether it is a burst."""
    firsts = _firsts(times, tight)
    rows = np.diff(firsts, append=len(times))
    spans = times[firsts + rows - 1] - times[firsts]
    return rows, (spans == 0) | ((spans <= BURST_SECONDS) & (rows <= _BURST_ROWS))


def _check_advancing(name: str, rows_with_one_stamp: int) -> None:
    if rows_with_one_stamp > _MOST_WITH_ONE_STAMP:
        raise InputError(
            f"{name}: more than {_MOST_WITH_ONE_STAMP:,} rows have the same time; remove the "
            "times, and give --rate"
        )


class Spreader:
    """Spreads the rows of a burst, or of one timestamp, evenly until the next burst.

    The last burst is held back until a later row shows where it ends.
    """

    def __init__(self, name: str, head: Rows, pace: Pace) -> None:
        self._name, self._pace, self._start = name, pace, head.times[0]
        self._held = Rows(head.times[:0], head.values[:0])
        self._too_long = False  # whether the held rows continue a run that is no burst

    @property
    def reached(self) -> float:
        """The time before which no further row will come."""
        return float(self._held.times[0] if len(self._held.times) else self._start)

    def push(self, rows: Rows) -> Rows:
        if not len(rows.times):
            return rows
        times, values = (np.concatenate(pair) for pair in zip(self._held, rows, strict=True))
        if (times[1:] - times[:-1] > self._pace.period / 4).all():  # the usual case, and quick
            done, spread = len(times) - 1, times[:-1]
            self._too_long &= not done
        else:
            stamps = self._stamps(times)
            done = int(np.searchsorted(stamps, stamps[-1]))
            _check_advancing(self._name, len(stamps) - done)
            spread = self._spread(stamps[: done + 1])
        self._held = Rows(times[done:].copy(), values[done:].copy())
        return Rows(spread, values[:done])

    def finish(self) -> Rows:
        times, values = self._held
        return Rows(self._spread(np.append(np.full(len(times), times[0]), np.inf)), values)

    def _stamps(self, times: Floats) -> Floats:
        """Return the times, with each row of a burst given the time of the burst's first row."""
        rows, bursts = _runs(times, self._pace.period / 4)
        firsts = rows.cumsum() - rows
        bursts[0] &= not self._too_long
        self._too_long = not bursts[-1]
        return np.where(np.repeat(bursts, rows), np.repeat(times[firsts], rows), times)

    def _spread(self, stamps: Floats) -> NDArray[np.float64]:
        """Return times for all rows but the last, which begins the next burst."""
        period, cycle = self._pace
        firsts = _firsts(stamps, 0)
        rows, starts, spans = np.diff(firsts), stamps[firsts[:-1]], np.diff(stamps[firsts])
        before_pause = spans > np.maximum(1.9 * rows * period, 1.5 * cycle)
        steps = np.where(before_pause, period, spans / rows)
        if len(rows) and starts[0] == self._start and rows[0] > 1 and steps[0] > 1.1 * period:
            # A log with whole-second stamps begins within its first second.
            starts[0], steps[0] = starts[0] + spans[0] - rows[0] * period, period
        within = np.arange(len(stamps) - 1) - np.repeat(firsts[:-1], rows)
        times: NDArray[np.float64] = np.repeat(starts, rows) + within * np.repeat(steps, rows)
        return times
