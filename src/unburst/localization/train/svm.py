"""SVMs for each label and each subset of the examples."""

from typing import NamedTuple

import numpy as np

from ...fast.threads import parallel_map
from ...learning.smo import Solver
from ...reference.types import Floats, Ints
from .examples import Examples
from .knowledge import EVERY_LABEL


class Dual(NamedTuple):
    """One label's SVMs, as weights of its examples."""

    weights: Floats  # (subsets, n)
    bias: Floats  # (subsets,)
    held_out: Floats  # (n,) each example's score by the SVM that lacked its fold


class Linear(NamedTuple):
    w: Floats  # (subsets, L)
    bias: Floats
    held_out: Floats


def rows_of(examples: Examples, label: int) -> Ints:
    """The examples that a label learns from: those of every label, and then its own."""
    return np.append(*(np.flatnonzero(examples.owner == each) for each in (EVERY_LABEL, label)))


def solve(kernel: Floats, examples: Examples, label: int) -> Dual:
    """From the kernel between the label's `rows_of`, whose diagonal is about 1.

    The cost C is 1, and positives weigh as much in all as negatives. A subset that has no
    positive or no negative is replaced by all examples.
    """
    rows, solver = rows_of(examples, label), Solver(kernel)
    targets, subsets = examples.targets(label)[rows], examples.subsets[:, rows]
    weights, bias = np.zeros(subsets.shape, np.float32), np.zeros(len(subsets))
    last: Floats = np.zeros(len(rows))
    for s, subset in enumerate(subsets):
        signs = targets * subset
        signs = signs if signs.min() < 0 < signs.max() else targets
        counts = np.where(signs > 0, np.sum(signs > 0), np.sum(signs < 0))
        limits = signs * np.count_nonzero(signs) / (2 * counts)
        last, bias[s] = solver.solve(limits, start=last)
        weights[s] = last
    scores = kernel @ weights.T + bias
    return Dual(weights, bias, scores[np.arange(len(rows)), examples.fold[rows]])


class LinearSvms:
    """On some columns of the examples' vectors, from inner products that the labels share."""

    def __init__(self, examples: Examples, columns: slice) -> None:
        self._examples, self._columns = examples, columns
        self._vectors = examples.vectors[:, columns]
        self._x = self._vectors[examples.owner == EVERY_LABEL]
        self._gram = self._products("shared", self._x, self._x)

    def fit_all(self) -> tuple[Floats, Floats]:
        """w (subsets, labels, L) and bias (subsets, labels)."""
        labels = range(self._examples.overlaps.shape[1])
        w, bias, _ = zip(*parallel_map(self.fit, labels), strict=True)
        return np.stack(w, axis=1), np.stack(bias, axis=1)

    def fit(self, label: int, extra: Floats | None = None) -> Linear:
        """`extra` (examples, E) are further features, as for vectors of length 1.

        Their weights come last.
        """
        rows, cut = rows_of(self._examples, label), len(self._x)
        x = self._vectors[rows[cut:]]
        across = self._products(f"across {label}", x, self._x)
        gram = np.block([[self._gram, across.T], [across, self._products(f"own {label}", x, x)]])
        unit = float(np.mean(gram.diagonal())) or 1.0
        more = (np.empty((len(rows), 0)) if extra is None else extra[rows]).astype(np.float32)
        gram /= unit
        gram += more @ more.T
        dual, bias, held_out = solve(gram, self._examples, label)
        w = (dual[:, :cut] @ self._x + dual[:, cut:] @ x) / unit
        return Linear(np.hstack([w, dual @ more]), bias, held_out)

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
