"""Matching events in time by their ends, as sed_eval's event-based metrics do (Mesaros 2016)."""

import math
import numbers

import numpy as np
from numpy.typing import NDArray

from ..datasets.errors import InputError
from ..datasets.overlap import ROUNDING
from ..reference.types import Floats

TOLERANCE = 0.2  # seconds
_SHARE_OF_LENGTH = 0.5


def check_tolerance(seconds: float) -> None:
    if not (isinstance(seconds, numbers.Real) and 0 <= seconds < math.inf):
        raise InputError(f"tolerance must be a number of seconds, 0 or more, got {seconds!r}")


def hits_within(found: Floats, events: Floats, tolerance: float) -> NDArray[np.bool_]:
    """Which intervals (n, 2) get one of the events (m, 2), if as many as possible do.

    The starts must agree to the tolerance, and the ends to that or to half the event's length.
    """
    from scipy.sparse import csr_array  # these are slow to import, and prediction needs neither
    from scipy.sparse.csgraph import maximum_bipartite_matching

    events, slack = events[np.argsort(events[:, 0])], tolerance + ROUNDING
    firsts = np.searchsorted(events[:, 0], found[:, 0] - slack)
    counts = np.searchsorted(events[:, 0], found[:, 0] + slack, "right") - firsts
    rows = np.repeat(np.arange(len(found)), counts)
    columns = np.arange(len(rows)) + (firsts + counts - counts.cumsum())[rows]
    starts, ends = events[columns].T
    allowed = np.maximum(slack, _SHARE_OF_LENGTH * (ends - starts) + ROUNDING)
    fits = np.abs(found[rows, 1] - ends) <= allowed
    pairs = csr_array((fits[fits], (rows[fits], columns[fits])), (len(found), len(events)))
    return np.asarray(maximum_bipartite_matching(pairs, "column") >= 0)
