"""The second stage: exact normalization of a window's parts and context, and moving its ends."""

from dataclasses import dataclass

import numpy as np

from ..fast.threads import pieces
from ..fast.window_search.climbing import climb
from ..reference.types import Floats, Ints
from .candidates import Candidates
from .grid import distinct, sizes
from .limits import Limits
from .parts import parts_of, shape_features
from .tables import CellTable

_ENTRIES_PER_PRODUCT, _DOTS_PER_BATCH = 2**20, 2**25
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
        scores = self._shape_scores(shapes, limits)[shape_of]
        for role, its_parts in enumerate(by_role):
            scores += dots[its_parts, role]
        return scores

    def climb(self, table: CellTable, starts: Candidates, limits: Limits) -> Candidates:
        """Move each window's ends while its score rises. Returns all windows met on the way."""
        axes, core, sums = len(table.shape), table.core, table.vectors.sums
        largest = np.minimum(limits.largest.max(axis=0), sums.shape[:axes])
        size = np.moveaxis(np.indices(largest), 0, -1) + 1
        allowed = limits.within(table.shape).allow(size[..., None, :])
        prior = np.moveaxis(np.where(allowed, self._shape_scores(size, limits), -np.inf), -1, 0)
        rows = range(core.start - limits.slack, core.stop + limits.slack)
        scorer = table.vectors, self.shares, self.w, prior
        return Candidates(*climb(*scorer, starts.windows, starts.labels, rows, _MOST_MOVES[axes]))

    def _shape_scores(self, size: Ints, limits: Limits) -> Floats:
        """With the bias: (…, D) -> (…, C)."""
        features = shape_features(size[..., None, :], limits)
        return np.asarray(np.einsum("...ce,ce->...c", features, self.shape_w) + self.bias)
