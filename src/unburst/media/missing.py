"""Rows with missing values: filled in where that is harmless, and left out where it is not."""

import numpy as np

from ..datasets.tables import Rows
from ..reference.types import Floats

_LEAST_HELD_ROWS = 10
_HELD_INTERVALS = 3  # of the channel's own, since a slower sensor leaves regular blanks


class Filler:
    """A blank takes its channel's last value.

    A row is left out if it is all blank, or if half of the channels have long been.
    """

    def __init__(self, head: Floats, usual: Floats | float) -> None:
        """Until its first value a channel has the first in the head, or else its `usual` one."""
        first = head[np.argmax(~np.isnan(head), axis=0), np.arange(head.shape[1])]
        self._value = np.where(np.isnan(first), usual, first)
        self._age = np.full(len(first), len(head))  # rows since that value
        self._interval = self._age.copy()  # rows between the last two values
        self.rows = self.lost = 0  # with any value, and those of them that were left out
        self.absent = np.zeros(len(first), bool)  # the channels to blame

    def push(self, rows: Rows) -> Rows:
        blank = np.isnan(rows.values)
        if blank.any():
            kept = ~blank.all(axis=1)
            rows, blank = Rows(rows.times[kept], rows.values[kept]), blank[kept]
        if not len(blank):
            return rows
        self.rows += len(blank)
        if blank.any():
            return self._filled(rows, blank)
        self._interval = self._age + 1 if len(blank) == 1 else np.ones_like(self._age)
        self._value, self._age = rows.values[-1].copy(), np.zeros_like(self._age)
        return rows

    def _filled(self, rows: Rows, blank: Floats) -> Rows:
        number = np.arange(1, len(blank) + 1)[:, None]  # row 0 stands for all earlier ones
        seen = np.maximum.accumulate(np.vstack([-self._age, np.where(blank, -self._age, number)]))
        source = np.maximum(seen[1:], 0)
        values = np.take_along_axis(np.vstack([self._value, rows.values]), source, axis=0)
        intervals = np.take_along_axis(np.vstack([self._interval, number - seen[:-1]]), source, 0)
        ages = number - seen[1:]
        self._value, self._age, self._interval = (x[-1].copy() for x in (values, ages, intervals))
        stale = ages > np.maximum(_LEAST_HELD_ROWS, _HELD_INTERVALS * intervals)
        lost = 2 * stale.sum(axis=1) >= stale.shape[1]
        self.lost += int(lost.sum())
        self.absent |= stale[lost].any(axis=0)
        return Rows(rows.times[~lost], values[~lost])
