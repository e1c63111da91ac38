"""Boosted trees as plain arrays. Every tree is complete, so no path can leave it or loop."""

from typing import NamedTuple, Self

import numpy as np

from ...fast.jit import kernel, kernel_input
from ...reference.types import Floats, Ints
from .saved_numbers import as_text, numbers_in

DEPTH = 4
SPLITS = 2**DEPTH - 1
_MOST_TREES = 2**15


class Trees(NamedTuple):
    """For each label and fold, so many trees. Split n leads to 2n + 1, or above it to 2n + 2."""

    features: Ints  # (labels, folds, trees, SPLITS)
    thresholds: Floats  # (labels, folds, trees, SPLITS)
    leaves: Floats  # (labels, folds, trees, SPLITS + 1)

    def as_text(self) -> tuple[tuple[str, ...], ...]:
        return tuple(tuple(map(as_text, by_fold)) for by_fold in np.concatenate(self, axis=-1))

    @classmethod
    def from_text(cls, text: tuple[tuple[str, ...], ...], features: int) -> Self:
        rows = np.array([[numbers_in(its, 3 * SPLITS + 1) for its in by_fold] for by_fold in text])
        used, thresholds, leaves = np.split(rows, [SPLITS, 2 * SPLITS], axis=-1)
        count = used.size // SPLITS
        if rows.ndim != 4 or count > _MOST_TREES or used.min() < 0 or used.max() >= features:
            raise ValueError("its trees are damaged")
        return cls(used.astype(np.int64), thresholds, leaves)

    def log_odds(self, x: Floats, fold: int) -> Floats:
        """(N, labels) for the rows x (N, features), by the trees of this fold."""
        out = np.zeros((len(self.leaves), len(x)))
        for label, its in enumerate(out):
            arrays = (kernel_input(each[label, fold], each.dtype) for each in self)
            _add_leaves(kernel_input(x, np.float32), Trees(*arrays), its)
        return out.T


@kernel
def _add_leaves(x: Floats, trees: Trees, out: Floats) -> None:
    features, thresholds, leaves = trees
    for row in range(len(x)):
        total = 0.0
        for tree in range(len(leaves)):
            n = 0
            for _ in range(DEPTH):
                n = 2 * n + 1 + (x[row, features[tree, n]] > thresholds[tree, n])
            total += leaves[tree, n - SPLITS]
        out[row] = total
