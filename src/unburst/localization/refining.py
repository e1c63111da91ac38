"""Placing a detection's sides within cells, by ridge regression on the vectors of its parts."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.linalg import solve

from ..datasets.overlap import overlaps
from ..fast.threads import parallel_map, pieces
from ..reference.types import Floats, Ints
from .candidates import Candidates
from .corpus import Corpus
from .examples import Examples
from .grid import ends, sizes
from .limits import Limits
from .parts import parts_of
from .tables import CellTable

_NEAR = 0.7  # the IoU with an event that an example needs; farther ones teach too bold moves
_PENALTY = 0.1  # for vectors of length 1; 0.03 to 0.3 cross-validate alike
_LEAST_EVENTS = 6  # with fewer, boxes get worse
_LONGEST_MOVE = 0.25  # as a share of the window
_WINDOWS_PER_PRODUCT = 64


@dataclass(frozen=True)
class Refiner:
    """Gives each side's distance to the event's, as a share of the window.

    A label whose weights are all 0 is left as it is.
    """

    w: Floats  # (C, 2D, P · F) float32
    bias: Floats  # (C, 2D)

    def refine(
        self, table: CellTable, found: Candidates, shares: Floats, limits: Limits
    ) -> Candidates:
        windows = found.windows.copy()
        for c in np.flatnonzero(self.w.any(axis=(1, 2))):
            mine = np.flatnonzero(found.labels == c)
            for rows in (mine[piece] for piece in pieces(len(mine), _WINDOWS_PER_PRODUCT)):
                windows[rows] = self._moved(table, windows[rows], shares, c)
        # A stream counts on these limits to know when a detection is final.
        start, stop = ends(table.clip(windows))
        start[:, 0] = start[:, 0].clip(table.core.start - limits.slack)
        stop = stop.clip(max=start + limits.largest.max(axis=0))
        return found._replace(windows=np.hstack([start, stop]))

    def _moved(self, table: CellTable, windows: Floats, shares: Floats, label: int) -> Floats:
        start, stop = ends(np.rint(windows).astype(np.int64))
        whole = np.hstack([start, stop.clip(start + 1)])
        x = table.exact_vectors(parts_of(whole, shares)).reshape(len(whole), -1)
        moves = (x @ self.w[label].T + self.bias[label]).clip(-_LONGEST_MOVE, _LONGEST_MOVE)
        # The moves start from whole cells, but rivals have already pulled the window their way.
        return np.asarray((windows + whole) / 2 + moves * np.tile(sizes(whole), 2))


def fit_refiners(
    corpus: Corpus, examples: Examples, columns: slice, subsets: Sequence[Ints]
) -> list[Refiner]:
    """One for each subset of the files. These columns of the examples' vectors are their parts."""
    vectors, count, sides = examples.vectors[:, columns], len(corpus.labels), 2 * corpus.axes
    w = np.zeros((len(subsets), count, sides, vectors.shape[1]), np.float32)
    bias = np.zeros(w.shape[:3])

    def fit(label: int) -> None:
        rows, events = _near_events(corpus, examples, label)
        x, windows, source = vectors[rows], examples.windows[rows], examples.source[rows]
        moves = (events - windows) / np.tile(sizes(windows), 2)
        gram = (x @ x.T).astype(np.float64)
        unit = float(gram.diagonal().max(initial=0))
        for s, subset in enumerate(subsets):
            used = np.flatnonzero(np.isin(source, subset))
            if len(np.unique(np.column_stack([source, events])[used], axis=0)) >= _LEAST_EVENTS:
                # The 1 is a constant feature, whose weight is the bias.
                kernel = gram[np.ix_(used, used)] / unit + 1 + _PENALTY * np.eye(len(used))
                dual = np.zeros((len(rows), sides), np.float32)
                dual[used] = solve(kernel, moves[used], assume_a="pos")
                w[s, label], bias[s, label] = dual.T @ x / unit, dual.sum(axis=0)

    # No window reaches beyond a clip or a crop, so those would teach every side to move outwards.
    list(parallel_map(fit, np.flatnonzero(~corpus.is_cut_out).tolist()))
    return list(map(Refiner, w, bias))


def _near_events(corpus: Corpus, examples: Examples, label: int) -> tuple[Ints, Floats]:
    """The examples that are near one of the label's annotated events, and those events."""
    positives = np.flatnonzero(examples.targets(label) > 0)
    events, is_near = np.zeros((len(positives), 2 * corpus.axes)), np.zeros(len(positives), bool)
    for source in np.unique(examples.source[positives]):
        here, (truth, labels) = examples.source[positives] == source, corpus.truth[source]
        if len(truth := truth[labels == label]):
            iou = overlaps(examples.windows[positives[here]], truth)
            events[here], is_near[here] = truth[iou.argmax(axis=1)], iou.max(axis=1) >= _NEAR
    return positives[is_near], events[is_near]
