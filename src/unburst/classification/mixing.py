"""Several encodings in one kernel, and the shares that validation gives to them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..learning.validation import first_best
from .selection import Selection
from .svm import Kernels, Task, Trial


class Mix(NamedTuple):
    used: list[tuple[Selection, float]]  # each with its share of the kernels
    kernels: Kernels

    @classmethod
    def of(cls, chosen: Selection) -> "Mix":
        plans = list(dict.fromkeys(chosen.plans))
        new = [plan for plan in plans if plan not in chosen.kernels]
        known = chosen.kernels | dict(zip(new, chosen.vectors.kernels(new), strict=True))
        kernels = [(np.flatnonzero([its == p for its in chosen.plans]), known[p]) for p in plans]
        return cls([(chosen, 1.0)], kernels)

    def blended(self, other: "Mix", share: float) -> "Mix":
        """`share` is the other's."""
        if share in (0, 1):
            return other if share else self
        kernels = [
            (both, (1 - share) * mine + share * theirs)
            for my_labels, mine in self.kernels
            for their_labels, theirs in other.kernels
            if len(both := np.intersect1d(my_labels, their_labels))
        ]
        used = [(each, (1 - share) * its) for each, its in self.used]
        return Mix(used + [(each, share * its) for each, its in other.used], kernels)


def best_blend(
    first: Mix, second: Mix, shares: Sequence[float], task: Task
) -> tuple[int, list[Trial]]:
    """The place of the second's best share, and the validation of each."""
    trials = [task.validate(first.blended(second, share).kernels) for share in shares]
    return first_best([trial.score for trial in trials]), trials
