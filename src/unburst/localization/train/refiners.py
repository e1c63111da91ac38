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
from .examples import Examples

# An example teaches the moves of sides from an IoU of _NEAR on, since farther ones would teach too
# large moves. It teaches the IoU itself from _TOUCHING on.
_NEAR, _TOUCHING = 0.7, 0.3
_MOVE_PENALTY, _OVERLAP_PENALTY = 0.3, 0.1  # for vectors of length 1
_BOX_GAIN = 1.5  # objects vary so much that ridge regression shrinks the moves of new boxes
_LEAST_EVENTS = 6  # with fewer, refining makes boxes worse


def fit_refiners(examples: Examples, parts: Floats) -> list[Refiner | None]:
    """Fit a refiner for each subset of the examples, to the vectors (n, P, F) of their parts."""
    corpus, subsets = examples.corpus, examples.subsets
    if corpus.axes == 3:  # a box around a moving object has no visible sides
        return [None] * len(subsets)
    bias = np.zeros((len(subsets), len(corpus.labels), 2 * corpus.axes + 1))
    w = np.zeros((*bias.shape, parts[0].size), np.float32)

    def fit(label: int) -> None:
        rows, events, iou = _nearest_events(examples, label)
        x, windows, used, near = parts[rows], examples.windows[rows], subsets[:, rows], iou >= _NEAR
        identities = np.column_stack([examples.file[rows], events])
        counts = np.array([len(np.unique(identities[subset & near], axis=0)) for subset in used])
        if not (enough := counts >= _LEAST_EVENTS).any():
            return
        used, moves = used[enough], (events - windows) / np.tile(sizes(windows), 2)
        by_side = _fit_moves(x[near], moves[near], used[:, near])
        w[enough, label, :-1], bias[enough, label, :-1] = by_side
        w[enough, label, -1], bias[enough, label, -1] = _fit_overlaps(x, iou, used)

    # No window reaches beyond a clip or a crop, so those would teach every side to move outwards.
    list(parallel_map(fit, np.flatnonzero(~corpus.is_cut_out).tolist()))
    return [Refiner(w[n], bias[n]) if w[n].any() else None for n in range(len(subsets))]


def _fit_moves(parts: Floats, moves: Floats, used: NDArray[np.bool_]) -> tuple[Floats, Floats]:
    """Return w (subsets, 2D, P · F) and the bias (subsets, 2D) that predict each side's move.

    A side is placed by its own rim and context. Inside and outside look alike on every side, so
    a side's weights are the mean of its own and of those that all sides share.
    """
    count, sides = moves.shape
    pairs = parts_at_sides(sides // 2)
    seen = parts[:, pairs].swapaxes(0, 1).reshape(sides * count, -1)
    gram = seen @ seen.T / 4
    is_same_side = block_diag(*np.ones((sides, count, count), np.float32))
    kernel = gram + is_same_side * (gram + 1)
    outwards = np.repeat([-1, 1], sides // 2)
    targets = (_BOX_GAIN if sides > 2 else 1) * (moves * outwards).T.ravel()
    dual = _ridge(kernel, targets, np.tile(used, sides), _MOVE_PENALTY).reshape(-1, sides, count)
    own = dual.swapaxes(0, 1) @ seen.reshape(sides, count, -1) / 4
    w = np.zeros((len(used), sides, *parts.shape[1:]), np.float32)
    for side, both in enumerate(own + own.sum(axis=0)):
        w[:, side, pairs[side]] = outwards[side] * both.reshape(len(used), 2, -1)
    return w.reshape(len(used), sides, -1), dual.sum(axis=2) * outwards


def _fit_overlaps(parts: Floats, iou: Floats, used: NDArray[np.bool_]) -> tuple[Floats, Floats]:
    """Return w (subsets, P · F) and the bias (subsets,) that predict a window's IoU."""
    x = parts.reshape(len(parts), -1)
    gram = x @ x.T
    unit = gram.diagonal().max()
    dual = _ridge(gram / unit + 1, iou, used, _OVERLAP_PENALTY)  # the 1 stands for the bias
    return dual @ x / unit, dual.sum(axis=1)


def _ridge(kernel: Floats, targets: Floats, used: NDArray[np.bool_], penalty: float) -> Floats:
    """Return the dual weights (subsets, n), each fitted to the examples that its subset `used`."""
    dual = np.zeros(used.shape, np.float32)
    for weights, rows in zip(dual, map(np.flatnonzero, used), strict=True):
        among = kernel[np.ix_(rows, rows)]
        among[np.diag_indices(len(rows))] += penalty
        weights[rows] = cho_solve(cho_factor(among, overwrite_a=True), targets[rows])
    return dual


def _nearest_events(examples: Examples, label: int) -> tuple[Ints, Floats, Floats]:
    """Return the examples that touch an annotated event of the label, that event, and their IoU."""
    rows = np.flatnonzero(examples.overlaps[:, label] >= _TOUCHING)
    events, iou = np.zeros(examples.windows[rows].shape), np.zeros(len(rows))
    for file in np.unique(examples.file[rows]):
        here, (windows, labels) = examples.file[rows] == file, examples.corpus.events[file]
        if len(annotated := windows[labels == label]):
            table = overlaps(examples.windows[rows[here]], annotated)
            events[here], iou[here] = annotated[table.argmax(axis=1)], table.max(axis=1)
    return rows[iou >= _TOUCHING], events[iou >= _TOUCHING], iou[iou >= _TOUCHING]
