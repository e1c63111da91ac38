"""Labels that never share a place in the training data, and so compete for each detection."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ..reference.types import Floats
from .candidates import Candidates, apart
from .grid import sizes
from .knowledge import SAME_PLACE, Windows, covered

# A beaten window keeps this share of its probability, which is less than any default threshold.
# It still ranks, since the second choice of a label is often the right one.
RUNNER_UP = 0.2
_SLIP = 0.1  # of the smaller event: annotations that only meet may overlap by so much


def never_overlap(events: Sequence[Windows], labels: int) -> bool:
    """Whether no file has two events of different labels in one place."""
    for its in events:
        shares = its.by_label(its.windows, labels, covered)
        shares[np.arange(len(shares)), its.labels] = 0
        if (shares > _SLIP).any():
            return False
    return labels > 1


def _beaten(found: Candidates, strong: NDArray[np.bool_], rank: Floats) -> NDArray[np.bool_]:
    """Those that share their place with a `strong` one of another label, which ranks higher."""
    windows, labels, axes = found.windows, found.labels, found.windows.shape[1] // 2
    by_start, longest = np.argsort(windows[:, 0]), sizes(windows)[:, 0].max(initial=0)
    starts, (has_lost, has_won) = windows[by_start, 0], np.zeros((2, len(labels)), bool)
    for n in np.flatnonzero(strong)[np.argsort(-rank[strong], kind="stable")]:
        if not has_lost[n]:
            near = by_start[
                slice(*starts.searchsorted([windows[n, 0] - longest, windows[n, axes]]))
            ]
            near = near[(labels[near] != labels[n]) & ~has_won[near]]
            has_lost[near] |= covered(windows[n, None], windows[near])[0] > SAME_PLACE
            has_won[n] = True
    return has_lost


def compete(found: Candidates, settled: int = 0) -> Candidates:
    """In the same order, with the losers' probabilities lowered and the winners kept apart.

    The first `settled` have won already, and do not change.
    """
    rank, strong = found.scores + (np.arange(len(found.scores)) < settled), found.scores > RUNNER_UP
    has_lost, windows = _beaten(found, strong, rank), found.windows.astype(np.float64)
    if windows.shape[1] == 2:
        rows = np.flatnonzero(strong & ~has_lost)
        rows = rows[np.argsort(-rank[rows], kind="stable")]
        windows[rows] = apart(Candidates(windows[rows], np.zeros_like(rows), rank[rows])).windows
    return Candidates(windows, found.labels, found.scores * np.where(has_lost, RUNNER_UP, 1))
