"""Ridge regression from the vectors of a window's parts to where its event's sides lie."""

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import block_diag, cho_factor, cho_solve

from ...datasets.overlap import overlaps
from ...fast.threads import parallel_map
from ...reference.types import Floats, Ints
from ..detect.refine import Refiner
from ..detect.rescore import parts_at_sides
from ..grid import sizes
from .corpus import Corpus
from .examples import Examples

# The IoU with an event that an example needs to teach moves, and to teach the IoU itself. Farther
# ones would teach too bold moves.
_NEAR, _TOUCHING = 0.7, 0.3
_MOVE_PENALTY, _OVERLAP_PENALTY = 0.3, 0.1  # for vectors of length 1
_BOX_GAIN = 1.5  # objects vary so much that ridge regression shrinks the moves of new boxes
_LEAST_EVENTS = 6  # with fewer, boxes get worse


def fit_refiners(corpus: Corpus, examples: Examples, vectors: Floats) -> list[Refiner | None]:
    """One for each of the examples' `subsets`, from the vectors (n, P, F) of their parts."""
    subsets, count, axes = examples.subsets, len(corpus.labels), corpus.axes
    w = np.zeros((len(subsets), count, 2 * axes + 1, vectors[0].size), np.float32)
    bias = np.zeros(w.shape[:3])

    def fit(label: int) -> None:
        rows, events, iou = _nearest_events(corpus, examples, label)
        x, windows, source = vectors[rows], examples.windows[rows], examples.source[rows]
        used = subsets[:, rows]
        which, near = np.column_stack([source, events]), iou >= _NEAR
        is_ample = [len(np.unique(which[its & near], axis=0)) >= _LEAST_EVENTS for its in used]
        if len(ample := np.flatnonzero(is_ample)):
            moves = ((events - windows) / np.tile(sizes(windows), 2))[near]
            by_side = _fit_moves(x[near], moves, used[np.ix_(ample, near)])
            w[ample, label, :-1], bias[ample, label, :-1] = by_side
            w[ample, label, -1], bias[ample, label, -1] = _fit_overlaps(
                x.reshape(len(x), -1), iou, used[ample]
            )

    # No window reaches beyond a clip or a crop, so those would teach every side to move outwards.
    list(parallel_map(fit, np.flatnonzero(~corpus.is_cut_out).tolist()))
    return [Refiner(*its) if its[0].any() else None for its in zip(w, bias, strict=True)]


def _fit_moves(parts: Floats, moves: Floats, used: NDArray[np.bool_]) -> tuple[Floats, Floats]:
    """w (subsets, 2D, P · F) and the bias (subsets, 2D).

    A side is placed by its own rim and context. Inside and outside look alike on every side, so
    its weights are the mean of its own and of those that all sides share.
    """
    count, sides = moves.shape
    pairs = parts_at_sides(sides // 2)
    seen = parts[:, pairs].swapaxes(0, 1).reshape(sides * count, -1)
    gram = seen @ seen.T / 4
    kernel = gram + block_diag(*np.ones((sides, count, count), np.float32)) * (gram + 1)
    outwards = np.repeat([-1, 1], sides // 2)
    targets = (_BOX_GAIN if sides > 2 else 1) * (moves * outwards).T.ravel()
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
