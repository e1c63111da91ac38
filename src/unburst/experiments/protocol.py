"""How a kernel is put to the test: the data's own splits, or else cross-validation."""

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
    """The mean over the splits, and the standard deviation over `Protocol.spread`."""

    mean: float
    spread: float


class Outcome(NamedTuple):
    """For each split: the validation inside its training part, and the scores of its test part."""

    trials: list[Trial]
    tested: list[Floats]


class Protocol:
    def __init__(self, collection: Dataset, labels: Sequence[str], seed: int) -> None:
        items, self.metric = collection.recordings, collection.metric
        self.targets, groups = label_targets(items, labels), np.array([i.group for i in items])
        row = {item.name: n for n, item in enumerate(items)}
        splits = [
            tuple(np.array([row[item.name] for item in part], np.int64) for part in split[1:])
            for split in collection.splits
        ]
        self.spread = f"its {len(splits)} splits"
        if not splits:
            if not can_keep_groups(self.targets, groups.tolist()):
                raise InputError(
                    f"{collection.name}: most labels have files of only one group, so no group can "
                    "be left out to test on; add groups, or remove the column"
                )
            # One fold more, which is never tested: the vocabularies come from it.
            fold = class_folds(self.targets, groups.tolist(), _FOLDS + 1, seed)
            tested = np.unique(fold)[1:]
            splits = [(np.flatnonzero(fold != n), np.flatnonzero(fold == n)) for n in tested]
            self.spread = f"{len(splits)} folds"
        if not splits or any(len(train) < 2 or not len(test) for train, test in splits):
            raise InputError(
                f"{collection.name}: too few files to test on; give several of each class"
            )
        self._own_splits = bool(collection.splits)
        self.tasks = [
            Task(rows, self.targets[rows], groups[rows].tolist(), self.metric, _INNER_FOLDS, seed)
            for rows, _ in splits
        ]
        self._tests = [test for _, test in splits]
        self._parts = None
        if len(splits) == 1:
            test = self._tests[0]
            targets, its = self.targets[test], groups[test].tolist()
            self._parts = class_folds(targets, its, _FOLDS, seed)
            self.spread = f"{len(np.unique(self._parts))} parts of the test set"

    @property
    def untested(self) -> Ints | None:
        """The files that no split tests on, if they are enough to learn vocabularies from."""
        rows = np.setdiff1d(np.arange(len(self.targets)), np.concatenate(self._tests))
        too_few = len(rows) < _LEAST_UNTESTED_SHARE * len(self.targets)
        return None if self._own_splits and too_few else rows

    def assess(self, kernel: Floats) -> Outcome:
        """C and the class weight are chosen anew inside each training part."""
        outcome = Outcome([], [])
        for task, test in zip(self.tasks, self._tests, strict=True):
            outcome.trials.append(task.validate(task.shared(kernel)))
            dual, bias = task.fit(task.shared(kernel), outcome.trials[-1].setting)
            outcome.tested.append(kernel[np.ix_(test, task.rows)] @ dual.T + bias)
        return outcome

    def score(self, tested: Sequence[Floats]) -> Score:
        pairs = [
            (scores, self.targets[test]) for scores, test in zip(tested, self._tests, strict=True)
        ]
        whole = [mean_score(*pair, self.metric) for pair in pairs]
        parts = whole
        if self._parts is not None:
            inside = [self._parts == part for part in np.unique(self._parts)]
            parts = [mean_score(pairs[0][0][i], pairs[0][1][i], self.metric) for i in inside]
        return Score(float(np.mean(whole)), float(np.std(parts, ddof=len(parts) > 1)))
