"""Placing a detection's sides within cells, by ridge regression on the vectors of its parts.

The SVM tells events from near misses, but hardly a good window from a better one. So the best
windows around a detection each say where its sides are, and count by how well they seem to fit.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from ...datasets.overlap import overlaps
from ...fast.threads import pieces
from ...reference.types import PULL_OVERLAP, Floats, Ints
from ..candidates import Candidates
from ..encoder import CellTable
from ..grid import ends, sizes
from ..limits import Limits
from .rescore import parts_of

_LONGEST_MOVE = 0.25  # as a share of the window
_VOTERS = {1: 6, 2: 32}  # by the number of axes
_HOPELESS = -1.0  # a detection that scores less is not worth the work
_VOTE_RANGE = 0.03  # a vote falls by 1/e for each such step in the expected IoU
_DETECTIONS_AT_A_TIME = 16


@dataclass(frozen=True)
class Refiner:
    """Gives each side's distance to the event's as a share of the window, and then their IoU.

    A label whose weights are all 0 is left as it is.
    """

    w: Floats  # (C, 2D + 1, P · F) float32
    bias: Floats  # (C, 2D + 1)

    def refine(
        self, table: CellTable, found: Candidates, met: Candidates, shares: Floats, limits: Limits
    ) -> Candidates:
        """`met` are all the windows that the search has scored."""
        windows = found.windows.astype(np.float64)
        met = met.take(np.argsort(-met.scores, kind="stable"))
        in_order = np.argsort(windows[:, 0])
        in_order = in_order[found.scores[in_order] > _HOPELESS]
        for c in np.flatnonzero(self.w.any(axis=(1, 2))).tolist():
            mine, scored = in_order[found.labels[in_order] == c], met.windows[met.labels == c]
            for rows in (mine[piece] for piece in pieces(len(mine), _DETECTIONS_AT_A_TIME)):
                voters, may_vote = _voters(windows[rows], scored)
                moved, iou = self._predicted(table, voters, shares, c)
                votes = softmax(np.where(may_vote, iou / _VOTE_RANGE, -np.inf), axis=1)
                windows[rows] = votes @ moved
        # A stream counts on these limits to know when a detection is final.
        start, stop = ends(table.clip(windows))
        start[:, 0] = start[:, 0].clip(table.core.start - limits.slack)
        stop = stop.clip(max=start + limits.largest.max(axis=0))
        return found._replace(windows=np.hstack([start, stop]))

    def _predicted(
        self, table: CellTable, windows: Ints, shares: Floats, label: int
    ) -> tuple[Floats, Floats]:
        """Where each window takes its event to be, and the IoU that it expects to have with it."""
        x = table.exact_vectors(parts_of(windows, shares)).reshape(len(windows), -1)
        said = x @ self.w[label].T + self.bias[label]
        moves = said[:, :-1].clip(-_LONGEST_MOVE, _LONGEST_MOVE)
        return table.clip(windows + moves * np.tile(sizes(windows), 2)), said[:, -1]


def _voters(detections: Floats, scored: Ints) -> tuple[Ints, NDArray[np.bool_]]:
    """Of windows that come best first, those close to a detection, and which are whose."""
    start, stop = ends(detections)
    near = scored[(scored[:, 0] < stop[:, 0].max()) & (ends(scored)[1][:, 0] > start[:, 0].min())]
    iou = overlaps(detections, near)
    is_close = iou >= iou.max(axis=1, keepdims=True).clip(max=PULL_OVERLAP)
    is_close &= is_close.cumsum(axis=1) <= _VOTERS[start.shape[1]]
    return near[is_close.any(axis=0)], is_close[:, is_close.any(axis=0)]
