"""Linear SVMs for each label and subset of files, from inner products that they share."""

from collections.abc import Sequence

import numpy as np

from ..fast.threads import parallel_map
from ..learning.smo import Solver
from ..reference.types import Floats, Ints
from .examples import Examples
from .knowledge import EVERY_LABEL


class Svms:
    """On some columns of the examples' vectors."""

    def __init__(self, examples: Examples, columns: slice) -> None:
        self._examples, self._columns = examples, columns
        self._vectors = examples.vectors[:, columns]
        self._shared = np.flatnonzero(examples.owner == EVERY_LABEL)
        self._x = self._vectors[self._shared]
        self._gram = self._products("shared", self._x, self._x)

    def fit_all(self, subsets: Sequence[Ints], cost: float) -> tuple[Floats, Floats]:
        """As `fit`, with the labels on a second axis."""
        labels = range(self._examples.overlaps.shape[1])
        w, bias = zip(*parallel_map(lambda c: self.fit(c, subsets, cost), labels), strict=True)
        return np.stack(w, axis=1), np.stack(bias, axis=1)

    def fit(
        self, label: int, subsets: Sequence[Ints], cost: float, extra: Floats | None = None
    ) -> tuple[Floats, Floats]:
        """w (subsets, L) and bias (subsets,). A subset that lacks a class is all.

        The cost is for vectors of length 1, and positives weigh as much in all as negatives.
        `extra` (examples, E) are further features on that scale, whose weights come last.
        """
        examples, own = self._examples, np.flatnonzero(self._examples.owner == label)
        rows, x = np.append(self._shared, own), self._vectors[own]
        across = self._products(f"across {label}", x, self._x)
        gram = np.block([[self._gram, across.T], [across, self._products(f"own {label}", x, x)]])
        unit = float(np.mean(gram.diagonal())) or 1.0
        more = (np.empty((len(rows), 0)) if extra is None else extra[rows]).astype(np.float32)
        gram /= unit
        gram += more @ more.T
        targets, solver = examples.targets(label)[rows], Solver(gram)
        dual = np.zeros((len(subsets), len(rows)), np.float32)
        bias = np.zeros(len(subsets))
        last: Floats = np.zeros(len(rows))
        for s, subset in enumerate(subsets):
            signs = targets * np.isin(examples.source[rows], subset)
            signs = signs if signs.min() < 0 < signs.max() else targets
            counts = np.where(signs > 0, np.sum(signs > 0), np.sum(signs < 0))
            limits = cost * signs * np.count_nonzero(signs) / (2 * counts)
            last, bias[s] = solver.solve(limits, start=last)
            dual[s] = last
        cut = len(self._shared)
        return np.hstack([(dual[:, :cut] @ self._x + dual[:, cut:] @ x) / unit, dual @ more]), bias

    def _products(self, name: str, a: Floats, b: Floats) -> Floats:
        """a @ b.T. Examples are only ever added, so the last round's products are kept on disk."""
        file = self._examples.folder / f"{name} {self._columns.start} {self._columns.stop}.npy"
        known = np.load(file) if file.exists() else np.empty((0, 0), np.float32)
        (n, m), products = known.shape, np.empty((len(a), len(b)), np.float32)
        products[:n, :m], products[n:, :m] = known, a[n:] @ b[:m].T
        products[:n, m:] = products[n:, :m].T if a is b else a[:n] @ b[m:].T
        products[n:, m:] = a[n:] @ b[m:].T
        np.save(file, products)
        return products
