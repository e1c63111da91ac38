"""How a kernel is tested: on the data's own splits, or else by cross-validation."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..classification.svm import Task, Trial
from ..datasets import Dataset
from ..learning.validation import can_keep_groups, class_folds
from ..metrics.classes import label_targets, mean_score
from ..reference.types import Floats, Ints
from ..runtime.errors import InputError

_FOLDS, _INNER_FOLDS = 5, 3
_LEAST_UNTESTED_SHARE = 0.1


class Score(NamedTuple):
    """The mean over the splits, and the standard deviation over `SplitProtocol.spread`."""

    mean: float
    spread: float


class SplitOutcome(NamedTuple):
    """The results of each split: its inner validation, and the scores of its test files."""

    trials: list[Trial]
    tested: list[Floats]


class SplitProtocol:
    """The splits into training and test files. `spread` says what a score's deviation is over."""

    def __init__(self, data: Dataset, labels: Sequence[str], seed: int) -> None:
        self.metric, self._has_own_splits = data.metric, bool(data.splits)
        self.targets = label_targets(data.recordings, labels)
        groups = np.array([each.group for each in data.recordings])
        if data.splits:
            row = {each.name: n for n, each in enumerate(data.recordings)}
            trains = [np.array([row[each.name] for each in split.train]) for split in data.splits]
            tests = [np.array([row[each.name] for each in split.test]) for split in data.splits]
            self.spread = f"its {len(tests)} splits"
        elif can_keep_groups(self.targets, groups.tolist()):
            # There is one fold more, which is never tested. The vocabularies come from it.
            fold = class_folds(self.targets, groups.tolist(), _FOLDS + 1, seed)
            trains = [np.flatnonzero(fold != n) for n in np.unique(fold)[1:]]
            tests = [np.flatnonzero(fold == n) for n in np.unique(fold)[1:]]
            self.spread = f"{len(tests)} folds"
        else:
            raise InputError(
                f"{data.name}: most labels have files of only one group, so no group can be left "
                "out to test on; add groups, or remove the column"
            )
        if not tests or min(map(len, trains)) < 2 or min(map(len, tests)) < 1:
            raise InputError(f"{data.name}: too few files to test on; give several of each class")
        self.tasks = [
            Task(rows, self.targets[rows], groups[rows].tolist(), self.metric, _INNER_FOLDS, seed)
            for rows in trains
        ]
        self._tests, self._parts = tests, None
        if len(tests) == 1:  # a single test set is divided, so that it has a deviation
            self._parts = class_folds(
                self.targets[tests[0]], groups[tests[0]].tolist(), _FOLDS, seed
            )
            self.spread = f"{len(np.unique(self._parts))} parts of the test set"

    @property
    def untested(self) -> Ints | None:
        """The files that no split tests on, if they are enough to learn vocabularies from."""
        rows = np.setdiff1d(np.arange(len(self.targets)), np.concatenate(self._tests))
        too_few = len(rows) < _LEAST_UNTESTED_SHARE * len(self.targets)
        return None if self._has_own_splits and too_few else rows

    def assess(self, kernel: Floats) -> SplitOutcome:
        """Train and test on each split. Its training files alone choose C and the class weight."""
        outcome = SplitOutcome([], [])
        for task, test in zip(self.tasks, self._tests, strict=True):
            outcome.trials.append(task.validate(task.for_all_labels(kernel)))
            dual, bias = task.fit(task.for_all_labels(kernel), outcome.trials[-1].setting)
            outcome.tested.append(kernel[np.ix_(test, task.rows)] @ dual.T + bias)
        return outcome

    def score(self, tested: Sequence[Floats]) -> Score:
        """Return the metric, given the test files' scores for each split."""
        targets = [self.targets[test] for test in self._tests]
        parts = whole = [
            mean_score(*pair, self.metric) for pair in zip(tested, targets, strict=True)
        ]
        if self._parts is not None:
            inside = [self._parts == part for part in np.unique(self._parts)]
            parts = [mean_score(tested[0][i], targets[0][i], self.metric) for i in inside]
        return Score(float(np.mean(whole)), float(np.std(parts, ddof=len(parts) > 1)))
