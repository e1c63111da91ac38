"""Linear SVMs for each label, cost and subset of files, from inner products that they share."""

from collections.abc import Sequence

import numpy as np
from sklearn.svm import SVC

from ..fast.threads import parallel_map
from ..reference.types import Floats, Ints
from .examples import EVERY_LABEL, Examples


class Svms:
    """On some columns of the examples' vectors."""

    def __init__(self, examples: Examples, columns: slice) -> None:
        self._examples, self._vectors = examples, examples.vectors[:, columns]
        self._shared = np.flatnonzero(examples.owner == EVERY_LABEL)
        self._x = self._vectors[self._shared]
        self._gram = self._x @ self._x.T

    def fit_all(self, subsets: Sequence[Ints], costs: Sequence[float]) -> tuple[Floats, Floats]:
        """As `fit`, with the labels on a third axis."""
        labels = range(self._examples.overlaps.shape[1])
        w, bias = zip(*parallel_map(lambda c: self.fit(c, subsets, costs), labels), strict=True)
        return np.stack(w, axis=2), np.stack(bias, axis=2)

    def fit(
        self,
        label: int,
        subsets: Sequence[Ints],
        costs: Sequence[float],
        extra: Floats | None = None,
    ) -> tuple[Floats, Floats]:
        """w (costs, subsets, L) and bias (costs, subsets), which is −∞ if a class is missing.

        Costs are for vectors of length 1, and positives weigh as much in all as negatives. `extra`
        (examples, E) are further features on that scale, whose weights come last.
        """
        examples, targets = self._examples, self._examples.targets(label)
        own = np.flatnonzero((examples.owner == label) & (targets != 0))
        rows, x = np.append(self._shared, own), self._vectors[own]
        across = x @ self._x.T
        gram = np.block([[self._gram, across.T], [across, x @ x.T]]).astype(np.float64)
        unit = float(np.mean(gram.diagonal())) or 1.0
        more = np.empty((len(rows), 0)) if extra is None else extra[rows]
        gram = gram / unit + more @ more.T
        dual = np.zeros((len(costs), len(subsets), len(rows)), np.float32)
        bias = np.full(dual.shape[:2], -np.inf)
        for s, subset in enumerate(subsets):
            used = np.flatnonzero(np.isin(examples.source[rows], subset) & (targets[rows] != 0))
            if len(np.unique(y := targets[rows[used]])) == 2:
                kernel = gram[np.ix_(used, used)]
                for c, cost in enumerate(costs):
                    svm = SVC(C=cost, kernel="precomputed", class_weight="balanced", tol=0.01)
                    svm.fit(kernel, y)
                    dual[c, s, used[svm.support_]] = svm.dual_coef_[0]
                    bias[c, s] = svm.intercept_[0]
        flat, cut = dual.reshape(-1, len(rows)), len(self._shared)
        w = np.hstack([(flat[:, :cut] @ self._x + flat[:, cut:] @ x) / unit, flat @ more])
        return w.astype(np.float32).reshape(*bias.shape, -1), bias
