"""Placing a detection's sides within cells, by ridge regression on the vectors of its parts.

The SVM tells events from near misses, but hardly a good window from a better one. So the best
windows around a detection vote on its sides, each weighted by its predicted IoU with the event.
"""

from dataclasses import dataclass

import numpy as np

from ...fast.jit import kernel
from ...fast.threads import pieces
from ...fast.window_search.list_suppression import sizes_of_pair
from ...reference.types import PULL_OVERLAP, Floats, Ints
from ..candidates import Candidates
from ..encoder import CellTable
from ..grid import ends, sizes
from ..limits import Limits
from .rescore import Rescorer, parts_of

_LONGEST_MOVE = 0.25  # as a share of the window
_VOTERS = {1: 6, 2: 32}  # by the number of axes
_ABOVE_FLOOR = 0.3  # a detection that scores nearer to its floor is not worth the work
_VOTE_RANGE = 0.03  # a vote falls by 1/e for each such step in the expected IoU
_VOTERS_AT_A_TIME = 64


@dataclass(frozen=True)
class Refiner:
    """Predicts how far each side of a window must move, and the window's IoU with its event.

    Moves are shares of the window's size. A label whose weights are all 0 is not refined.
    """

    w: Floats  # (C, 2D + 1, P · F) float32
    bias: Floats  # (C, 2D + 1)

    def refine(
        self,
        table: CellTable,
        found: Candidates,
        met: Candidates,
        rescorer: Rescorer,
        limits: Limits,
    ) -> Candidates:
        """Move the sides of `found`. The voters come from `met`, all windows that were scored."""
        windows, shares = found.windows.astype(np.float64), rescorer.shares
        is_worth_it = found.scores > rescorer.floors[found.labels] + _ABOVE_FLOOR
        for label in np.flatnonzero(self.w.any(axis=(1, 2))).tolist():
            rows = np.flatnonzero((found.labels == label) & is_worth_it)
            if len(rows):
                scored = met.take(met.labels == label)
                best_first = scored.windows[np.argsort(-scored.scores, kind="stable")]
                windows[rows] = self._voted(table, windows[rows], best_first, shares, label)
        # A stream counts on these limits to know when a detection is final.
        start, stop = ends(table.clip(windows))
        start[:, 0] = start[:, 0].clip(table.core.start - limits.slack)
        stop = stop.clip(max=start + limits.largest.max(axis=0))
        return found._replace(windows=np.hstack([start, stop]))

    def _voted(
        self, table: CellTable, detections: Floats, scored: Ints, shares: Floats, label: int
    ) -> Floats:
        """Return the weighted mean of where each detection's voters place the event."""
        most = _VOTERS[len(table.shape)]
        chosen = _voters(detections, scored, most)
        voters, place = np.unique(chosen, return_inverse=True)
        moved, iou = self._predicted(table, scored[voters], shares, label)
        iou = np.where(chosen >= 0, iou[place], -np.inf)
        votes = np.exp((iou - iou.max(axis=1, keepdims=True)) / _VOTE_RANGE)
        return np.asarray(np.einsum("nv,nve->ne", votes, moved[place]) / votes.sum(axis=1)[:, None])

    def _predicted(
        self, table: CellTable, windows: Ints, shares: Floats, label: int
    ) -> tuple[Floats, Floats]:
        """Return where each window predicts its event to be, and its predicted IoU with it."""
        parts, said = parts_of(windows, shares).reshape(len(windows), len(shares), -1), []
        for rows in pieces(len(windows), _VOTERS_AT_A_TIME):
            x = table.exact_vectors(np.concatenate(parts[rows])).reshape(-1, self.w.shape[2])
            said.append(x @ self.w[label].T + self.bias[label])
        moves, iou = np.hsplit(np.vstack(said), [-1])
        moves = moves.clip(-_LONGEST_MOVE, _LONGEST_MOVE)
        return table.clip(windows + moves * np.tile(sizes(windows), 2)), iou[:, 0]


@kernel
def _voters(detections: Floats, scored: Ints, most: int) -> Ints:
    """Return for each detection up to `most` rows of `scored` that overlap it, padded with −1."""
    axes, chosen = scored.shape[1] // 2, np.full((len(detections), most), -1)
    ious = np.empty(len(scored))
    for n, detection in enumerate(detections):
        close = 0.0
        for row in range(len(scored)):
            ious[row] = 0.0
            if scored[row, 0] < detection[axes] and detection[0] < scored[row, axes]:
                shared, size, other = sizes_of_pair(detections, n, scored, row)
                ious[row] = shared / (size + other - shared)
            close = min(max(close, ious[row]), PULL_OVERLAP)
        count = 0
        for row in range(len(scored)):
            if ious[row] >= close and count < most:
                chosen[n, count] = row
                count += 1
    return chosen
