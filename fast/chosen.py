"""The windows that a search has chosen, indexed so that suppression looks only at neighbours."""

from typing import NamedTuple

import numpy as np

from ..reference.types import Floats, Ints
from .jit import kernel
from .sets import START_LOW, STOP_HIGH, copy


class Chosen(NamedTuple):
    """Windows are chained by the stretch of the last axis, `width` cells, that they start in."""

    boxes: Ints  # (capacity, 6)
    values: Floats  # (capacity,)
    length: Ints  # one number, so that kernels can change it
    width: int  # no window is longer
    latest: Ints  # for each stretch, its latest window, or −1
    earlier: Ints  # (capacity,) for each window, the one before it in its stretch, or −1


def none_chosen(cells: int, longest: int) -> Chosen:
    boxes, latest = np.empty((16, 6), np.int64), np.full(cells // longest + 1, -1, np.int64)
    return Chosen(
        boxes, np.empty(16), np.zeros(1, np.int64), longest, latest, np.empty(16, np.int64)
    )


def with_free_place(chosen: Chosen) -> Chosen:
    if chosen.length[0] < len(chosen.values):
        return chosen
    return chosen._replace(
        boxes=np.tile(chosen.boxes, (2, 1)),
        values=np.tile(chosen.values, 2),
        earlier=np.tile(chosen.earlier, 2),
    )


@kernel
def choose(chosen: Chosen, box: Ints, value: float) -> None:
    n, stretch = chosen.length[0], box[2] // chosen.width
    copy(box, chosen.boxes[n])
    chosen.values[n], chosen.earlier[n] = value, chosen.latest[stretch]
    chosen.latest[stretch] = n
    chosen.length[0] += 1


@kernel
def rivals(chosen: Chosen, s: Ints) -> Ints:
    """The chosen windows (n, 6) that meet the set's union."""
    boxes, earlier = chosen.boxes, chosen.earlier
    found: Ints = np.empty((4, 6), np.int64)
    count = 0
    first, last = s[START_LOW + 2] // chosen.width - 1, (s[STOP_HIGH + 2] - 1) // chosen.width
    for stretch in range(max(first, 0), last + 1):
        n = chosen.latest[stretch]
        while n >= 0:
            meets = True
            for a in range(3):
                meets &= (boxes[n, a] < s[STOP_HIGH + a]) & (boxes[n, 3 + a] > s[START_LOW + a])
            if meets:
                if count == len(found):
                    found = _doubled(found)
                copy(boxes[n], found[count])
                count += 1
            n = earlier[n]
    return found[:count]


@kernel
def _doubled(rows: Ints) -> Ints:
    larger = np.empty((2 * len(rows), 6), np.int64)
    for n in range(len(rows)):
        copy(rows[n], larger[n])
    return larger
