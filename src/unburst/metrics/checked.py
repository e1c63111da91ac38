"""Where the rows of a partly labelled file can show that a detection is wrong."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ..datasets.annotations import Annotation, Event, Recording
from ..datasets.overlap import ROUNDING, intersections, joined, overlaps, volumes
from ..reference.types import Floats

_HALF = 0.5 - ROUNDING
_PAIRS_AT_A_TIME = 2**20


def is_checked(recording: Recording, label: str, windows: Floats) -> NDArray[np.bool_]:
    """Whether a detection of this label, in each window, is wrong unless it hits a listed event.

    It is on a rejected window, or where all events are listed. It also is on a listed event of
    its label, which it then repeats or fits badly.
    """

    def of(rows: Sequence[Annotation], wanted: str) -> Floats:
        listed = [row.window for row in rows if row.label == wanted]
        return np.reshape(np.array(listed, np.float64), (-1, windows.shape[1]))

    events, rejected = of(recording.events, label), of(recording.rejected, label)
    empty, checked = of(recording.rejected, ""), is_listed(recording, label, windows)
    step = max(_PAIRS_AT_A_TIME // (len(recording.events) + len(recording.rejected) + 1), 1)
    for first in range(0, len(windows), step):
        some, its = windows[first : first + step], checked[first : first + step]
        smaller = np.minimum.outer(volumes(some), volumes(events))
        its |= (intersections(some, events) > _HALF * smaller).any(axis=1)
        its |= (overlaps(some, rejected) > _HALF).any(axis=1)
        its |= intersections(some, empty).max(axis=1, initial=0) > _HALF * volumes(some)
    return checked


def is_listed(recording: Recording, label: str, windows: Floats) -> NDArray[np.bool_]:
    """Whether half of each window lies where all events of this label are listed."""
    if not recording.partial:
        return np.ones(len(windows), bool)
    regions = np.array([row.window for row in _complete(recording, label)], np.float64)
    if windows.shape[1] == 2:
        shared = intersections(windows, joined(regions)).sum(axis=1)
    else:
        shared = intersections(windows, regions.reshape(-1, windows.shape[1])).max(1, initial=0)
    return np.asarray(shared > _HALF * volumes(windows))


def listed_amount(recording: Recording, label: str, whole: float) -> float:
    """The seconds, or the one picture, in which all events of this label are listed."""
    if not recording.partial:
        return whole
    spans = [
        (getattr(row, "start", -math.inf), getattr(row, "end", math.inf))
        for row in _complete(recording, label)
        if isinstance(row, Event) or row.xmax == math.inf  # a part of the view is no such amount
    ]
    return min(float(volumes(joined(spans)).sum()), whole)


def _complete(recording: Recording, label: str) -> list[Annotation]:
    return [row for row in recording.complete if row.label in ("", label)]
