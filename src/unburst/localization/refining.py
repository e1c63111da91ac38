"""Placing a detection's sides within cells, by ridge regression on the vectors of its parts.

The SVM tells events from near misses, but hardly a good window from a better one. So the best
windows around a detection each say where its sides are, and count by how well they seem to fit.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import block_diag, cho_factor, cho_solve
from scipy.special import softmax

from ..datasets.overlap import overlaps
from ..fast.threads import parallel_map, pieces
from ..reference.types import PULL_OVERLAP, Floats, Ints
from .candidates import Candidates
from .corpus import Corpus
from .examples import Examples
from .grid import ends, sizes
from .limits import Limits
from .parts import parts_at_sides, parts_of
from .tables import CellTable

# The IoU with an event that an example needs to teach moves, and to teach the IoU itself. Farther
# ones would teach too bold moves.
_NEAR, _TOUCHING = 0.7, 0.3
_MOVE_PENALTY, _OVERLAP_PENALTY = 0.3, 0.1  # for vectors of length 1
_GAIN = 1.5  # ridge regression shrinks the moves of windows that it has not seen
_LEAST_EVENTS = 6  # with fewer, boxes get worse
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


def fit_refiners(
    corpus: Corpus, examples: Examples, columns: slice, subsets: Sequence[Ints]
) -> list[Refiner]:
    """One for each subset of the files. These columns of the examples' vectors are their parts."""
    vectors, count, axes = examples.vectors[:, columns], len(corpus.labels), corpus.axes
    w = np.zeros((len(subsets), count, 2 * axes + 1, vectors.shape[1]), np.float32)
    bias = np.zeros(w.shape[:3])

    def fit(label: int) -> None:
        rows, events, iou = _nearest_events(corpus, examples, label)
        x, windows, source = vectors[rows], examples.windows[rows], examples.source[rows]
        used = np.array([np.isin(source, subset) for subset in subsets])
        which, near = np.column_stack([source, events]), iou >= _NEAR
        is_ample = [len(np.unique(which[its & near], axis=0)) >= _LEAST_EVENTS for its in used]
        if len(ample := np.flatnonzero(is_ample)):
            moves = ((events - windows) / np.tile(sizes(windows), 2))[near]
            by_side = _fit_moves(x[near], moves, used[np.ix_(ample, near)])
            w[ample, label, :-1], bias[ample, label, :-1] = by_side
            w[ample, label, -1], bias[ample, label, -1] = _fit_overlaps(x, iou, used[ample])

    # No window reaches beyond a clip or a crop, so those would teach every side to move outwards.
    list(parallel_map(fit, np.flatnonzero(~corpus.is_cut_out).tolist()))
    return list(map(Refiner, w, bias))


def _fit_moves(x: Floats, moves: Floats, used: NDArray[np.bool_]) -> tuple[Floats, Floats]:
    """w (subsets, 2D, P · F) and the bias (subsets, 2D).

    A side is placed by its own rim and context. Inside and outside look alike on every side, so
    its weights are the mean of its own and of those that all sides share.
    """
    count, sides = moves.shape
    parts, pairs = x.reshape(count, 2 * sides + 1, -1), parts_at_sides(sides // 2)
    seen = parts[:, pairs].swapaxes(0, 1).reshape(sides * count, -1)
    gram = seen @ seen.T / 4
    kernel = gram + block_diag(*np.ones((sides, count, count), np.float32)) * (gram + 1)
    outwards = np.repeat([-1, 1], sides // 2)
    targets = _GAIN * (moves * outwards).T.ravel()
    dual = _ridge(kernel, targets, np.tile(used, sides), _MOVE_PENALTY).reshape(-1, sides, count)
    own = dual.swapaxes(0, 1) @ seen.reshape(sides, count, -1) / 4
    w = np.zeros((len(used), sides, *parts.shape[1:]), np.float32)
    for side, both in enumerate(own + own.sum(axis=0)):
        w[:, side, pairs[side]] = outwards[side] * both.reshape(len(used), 2, -1)
    return w.reshape(len(used), sides, -1), dual.sum(axis=2) * outwards


def _fit_overlaps(x: Floats, iou: Floats, used: NDArray[np.bool_]) -> tuple[Floats, Floats]:
    """w (subsets, P · F) and the bias (subsets,), which is the weight of a constant feature."""
    gram = x @ x.T
    unit = gram.diagonal().max()
    dual = _ridge(gram / unit + 1, iou, used, _OVERLAP_PENALTY)
    return dual @ x / unit, dual.sum(axis=1)


def _ridge(kernel: Floats, targets: Floats, used: NDArray[np.bool_], penalty: float) -> Floats:
    """The dual weights (subsets, n), each from the examples that are `used` (subsets, n)."""
    dual = np.zeros(used.shape, np.float32)
    for weights, rows in zip(dual, map(np.flatnonzero, used), strict=True):
        among = kernel[np.ix_(rows, rows)]
        among[np.diag_indices(len(rows))] += penalty
        weights[rows] = cho_solve(cho_factor(among, overwrite_a=True), targets[rows])
    return dual


def _nearest_events(corpus: Corpus, examples: Examples, label: int) -> tuple[Ints, Floats, Floats]:
    """The examples that touch one of the label's annotated events, those events, and the IoUs."""
    rows = np.flatnonzero(examples.overlaps[:, label] >= _TOUCHING)
    events, iou = np.zeros((len(rows), 2 * corpus.axes)), np.zeros(len(rows))
    for source in np.unique(examples.source[rows]):
        here, (truth, labels) = examples.source[rows] == source, corpus.truth[source]
        if len(truth := truth[labels == label]):
            table = overlaps(examples.windows[rows[here]], truth)
            events[here], iou[here] = truth[table.argmax(axis=1)], table.max(axis=1)
    return rows[iou >= _TOUCHING], events[iou >= _TOUCHING], iou[iou >= _TOUCHING]
