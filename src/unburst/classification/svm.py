"""One-vs-rest SVMs on a kernel matrix, and their cross-validation."""

import functools
from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import log_softmax

from ..datasets.annotations import Metric
from ..fast.threads import parallel_map
from ..learning.smo import Solver
from ..learning.validation import class_folds, first_best
from ..metrics.classes import mean_score
from ..reference.types import Floats, Ints

Kernels: TypeAlias = Sequence[tuple[Ints, Floats]]  # some labels, and the kernel that they use


class Setting(NamedTuple):
    c: float
    balanced: bool  # whether a label's files together weigh as much as all others

    def __str__(self) -> str:
        return f"C = {self.c:g}{', balanced classes' if self.balanced else ''}"


# These suit kernels whose diagonal is about 1. On a tie the first wins.
SETTINGS = tuple(Setting(c, balanced) for c in (100, 10, 1, 0.1) for balanced in (False, True))


class Machines(NamedTuple):
    """An SVM for each label. Scores are kernel @ dual.T + bias."""

    dual: Floats  # (labels, training files)
    bias: Floats  # (labels,)


class Trial(NamedTuple):
    """The best setting for one kernel, with its held-out scores (files, labels)."""

    score: float
    setting: Setting
    held_out: Floats


class Task:
    """The files to train on, as rows of a kernel, with their targets and validation folds."""

    def __init__(
        self,
        rows: Ints,
        targets: Ints,
        groups: Sequence[str],
        metric: Metric,
        folds: int,
        seed: int,
    ) -> None:
        self.rows, self.targets, self.metric = rows, targets, metric
        self._fold = class_folds(targets, groups, folds, seed)
        self._left_out: Ints = rows[:0]

    def leave_out(self, rows: Ints) -> None:
        """Exclude these files from fitting the SVMs. They are still scored."""
        self._left_out = rows

    @property
    def can_validate(self) -> NDArray[np.bool_]:
        """Whether each label has files in at least two folds, so that some can be held out."""
        return np.array([len(set(self._fold[column > 0])) > 1 for column in self.targets.T])

    def for_all_labels(self, kernel: Floats) -> Kernels:
        return [(np.arange(self.targets.shape[1]), kernel)]

    def validate(self, kernels: Kernels) -> Trial:
        """Cross-validate every setting, and return the best."""
        held_out = np.empty((len(SETTINGS), *self.targets.shape))
        for fold in np.unique(self._fold):
            train, test = self._fold != fold, self._fold == fold
            found = self._solve(kernels, train, SETTINGS)
            for labels, kernel in kernels:
                across = kernel[np.ix_(self.rows[test], self.rows[train])]
                for scores, (dual, bias) in zip(held_out, found, strict=True):
                    scores[np.ix_(test, labels)] = across @ dual[labels].T + bias[labels]
        scores = [mean_score(each, self.targets, self.metric) for each in held_out]
        best = first_best(scores)
        return Trial(scores[best], SETTINGS[best], held_out[best].copy())

    def fit(self, kernels: Kernels, setting: Setting) -> Machines:
        return self._solve(kernels, np.ones(len(self.rows), bool), [setting])[0]

    def _solve(self, kernels: Kernels, train: Ints, settings: Sequence[Setting]) -> list[Machines]:
        rows = self.rows[train]
        targets = self.targets[train] * ~np.isin(rows, self._left_out)[:, None]
        dual = np.zeros((len(settings), *targets.shape[::-1]))
        bias = np.zeros(dual.shape[:2])
        for labels, kernel in kernels:
            solve = functools.partial(_solve_label, Solver(kernel[np.ix_(rows, rows)]), settings)
            solved = parallel_map(solve, list(targets.T[labels]))
            for label, found in zip(labels, solved, strict=True):
                dual[:, label], bias[:, label] = found
        return list(map(Machines, dual, bias))


def _solve_label(
    solver: Solver, settings: Sequence[Setting], target: Ints
) -> tuple[Floats, Floats]:
    """Return one label's dual weights and bias for each setting.

    A solution in which no weight reaches its limit is reused for each setting that it fits.
    """
    dual, bias = np.zeros((len(settings), len(target))), np.zeros(len(settings))
    positives, negatives = int(np.sum(target > 0)), int(np.sum(target < 0))
    if not positives or not negatives:
        return dual, bias + (1 if positives else -1)
    free = None
    for n, (c, balanced) in enumerate(settings):
        limits = c * np.where(target > 0, negatives / positives if balanced else 1.0, target)
        if free is not None and np.all(np.abs(dual[free]) <= np.abs(limits)):
            dual[n], bias[n] = dual[free], bias[free]
            continue
        # Start from the setting two places back, which has the same balance and a larger C.
        dual[n], bias[n] = solver.solve(limits, start=dual[max(n - 2, 0)])
        if not np.any((dual[n] == limits) & (target != 0)):
            free = n
    return dual, bias


def fit_offsets(held_out: Floats, labels: Ints) -> Floats:
    """Return an offset for each label's scores, so that the highest score picks the class.

    `held_out` is (files, labels), and `labels` are the true ones. The offsets are those of a
    softmax in which all classes weigh the same, under a prior of unit variance. With few files or
    no mistakes, they stay near 0.
    """
    truth = np.eye(held_out.shape[1])[labels]
    weights = 1 / truth.sum(axis=0)[labels]
    weights *= len(labels) / weights.sum()

    def loss(parameters: Floats) -> tuple[float, Floats]:
        sharpness, offsets = parameters[0], parameters[1:]
        log_shares = log_softmax(sharpness * held_out + offsets, axis=1)
        errors = weights[:, None] * (np.exp(log_shares) - truth)
        value = offsets @ offsets / 2 - weights @ np.sum(truth * log_shares, axis=1)
        return float(value), np.append(np.sum(errors * held_out), errors.sum(axis=0) + offsets)

    start = np.append(5.0, np.zeros(held_out.shape[1]))  # that sharpness suits margins of ±1
    limits = [(1.0, 100.0)] + [(-np.inf, np.inf)] * held_out.shape[1]
    found: Floats = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=limits).x
    return found[1:] / found[:1]
