"""The second stage: exact normalization of a window's parts and context, and moving its ends."""

from dataclasses import dataclass

import numpy as np

from ..fast.threads import pieces
from ..reference.types import Floats, Ints
from .candidates import Candidates
from .grid import distinct, ends, sizes
from .limits import Limits
from .parts import parts_of, shape_features
from .tables import CellTable

_ENTRIES_PER_PRODUCT, _DOTS_PER_BATCH = 2**20, 2**25
_FIRST_STEP = 0.1
# By the number of axes. In time the lattice is so fine that further moves change nothing.
_MOST_MOVES = {1: 3, 2: 16, 3: 16}


@dataclass(frozen=True)
class Rescorer:
    shares: Floats  # (P, 2D)
    w: Floats  # (C, P, F) float32
    shape_w: Floats  # (C, 2D + 1)
    bias: Floats  # (C,)

    def scores(self, table: CellTable, windows: Ints, limits: Limits) -> Floats:
        """Each window for every label: (W, C). A part that windows share is normalized once."""
        labels, count, _ = self.w.shape
        batches = pieces(len(windows), _DOTS_PER_BATCH // (count * count * labels))
        scores = [self._scores(table, windows[batch], limits) for batch in batches]
        return np.vstack([np.empty((0, labels)), *scores])

    def _scores(self, table: CellTable, windows: Ints, limits: Limits) -> Floats:
        labels, count, length = self.w.shape
        parts, inverse = distinct(table.clip(parts_of(windows, self.shares)))
        by_role, used = inverse.reshape(-1, count).T, np.zeros((count, len(parts)), bool)
        used[np.arange(count)[:, None], by_role] = True
        # Parts with the same roles go through one matrix product.
        roles, kind = distinct(used.T.astype(np.int64))
        dots = np.empty((len(parts), count, labels), np.float32)
        for number, its_roles in enumerate(map(np.flatnonzero, roles)):
            w, alike = self.w[:, its_roles].reshape(-1, length), np.flatnonzero(kind == number)
            for rows in pieces(len(alike), _ENTRIES_PER_PRODUCT // length):
                product = (table.exact_vectors(parts[alike[rows]]) @ w.T).reshape(
                    -1, labels, len(its_roles)
                )
                dots[alike[rows, None], its_roles] = product.swapaxes(1, 2)
        shapes, shape_of = distinct(sizes(windows))
        by_shape = [shape_features(shapes, limits.of(c)) @ self.shape_w[c] for c in range(labels)]
        scores: Floats = (np.transpose(by_shape) + self.bias)[shape_of]
        for role, its_parts in enumerate(by_role):
            scores += dots[its_parts, role]
        return scores


class Climber:
    """Scores windows of one table for one label each, and remembers the parts that it has met."""

    def __init__(self, rescorer: Rescorer, table: CellTable, limits: Limits) -> None:
        self._rescorer, self._table, self._limits = rescorer, table, limits
        self._keys, self._dots = np.empty(0, np.int64), np.empty(0)

    def scores(self, windows: Ints, labels: Ints) -> Floats:
        rescorer, table = self._rescorer, self._table
        count, length = rescorer.w.shape[1:]
        w, parts = rescorer.w.reshape(-1, length), table.clip(parts_of(windows, rescorer.shares))
        rows = (labels[:, None] * count + np.arange(count)).ravel()
        asked = np.append(self._keys, table.keys(parts) * len(w) + rows)
        keys, first, place = np.unique(asked, return_index=True, return_inverse=True)
        known, dots = len(self._keys), np.empty(len(keys))
        dots[place[:known]], new = self._dots, first[first >= known] - known
        dots[first >= known] = table.exact_scores(parts[new], w, rows[new])
        self._keys, self._dots = keys, dots
        shapes = shape_features(sizes(windows), self._limits.of(labels)) * rescorer.shape_w[labels]
        scores: Floats = dots[place[known:]].reshape(-1, count).sum(axis=1) + shapes.sum(axis=1)
        return scores + rescorer.bias[labels]

    def climb(self, starts: Candidates, rows: range) -> Candidates:
        """Move each window's ends while its score rises. Returns all windows met on the way.

        Steps shrink from a tenth of the window to one cell. Starts stay in these `rows`.
        """
        shape, limits = self._table.shape, self._limits.within(self._table.shape)
        # On each axis, every way to move the start, the end or both.
        pairs = np.delete(np.indices((3, 3)).reshape(2, -1).T - 1, 4, axis=0)
        moves = np.kron(pairs, np.eye(len(shape), dtype=np.int64))
        met, (windows, labels, scores) = [starts], starts
        share = np.full(len(labels), _FIRST_STEP)
        for _ in range(_MOST_MOVES[len(shape)]):
            steps = np.rint(sizes(windows) * share[:, None]).clip(1).astype(np.int64)
            tried = windows[:, None] + moves * np.tile(steps, 2)[:, None]
            start, stop = ends(tried)
            valid = limits.of(labels[:, None]).allow(stop - start)
            valid &= (start >= 0).all(axis=2) & (stop <= shape).all(axis=2)
            valid &= (rows.start <= start[..., 0]) & (start[..., 0] < rows.stop)
            values, asked = np.full(valid.shape, -np.inf), labels[np.nonzero(valid)[0]]
            values[valid] = self.scores(tried[valid], asked)
            met.append(Candidates(tried[valid], asked, values[valid]))
            best = np.arange(len(labels)), values.argmax(axis=1)
            rises = values[best] > scores
            windows = np.where(rises[:, None], tried[best], windows)
            scores, share = np.maximum(scores, values[best]), np.where(rises, share, share / 2)
            going = rises | (steps > 1).any(axis=1)
            if not going.any():
                break
            windows, labels, scores, share = (x[going] for x in (windows, labels, scores, share))
        return Candidates.join(met, len(shape))
