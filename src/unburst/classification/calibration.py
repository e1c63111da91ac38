"""Choosing σ₀² and ε by validation: for the whole set, each class, or each cluster of files.

Trichet & O'Connor leave this open (section 4.4).
"""

from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np

from ..learning.validation import first_best
from ..metrics.classes import class_ap
from .methods import Method, Plan
from .svm import Task, Trial

Tries: TypeAlias = Callable[[Sequence[Plan]], dict[Plan, Trial]]

VARIANCES = (0.005, 0.015, 0.05, 0.15, 0.4, 0.8, 2.0)
EPSILONS = (0.0, 0.5, 2.0, 8.0)  # in mean shares, 1/n
CLUSTERS = 3


def best_of(trials: dict[Plan, Trial]) -> Plan:
    """On a tie, the first."""
    return [*trials][first_best([trial.score for trial in trials.values()])]


def calibrate(name: str, tries: Tries) -> dict[Plan, Trial]:
    """Every trial of a search for the whole set: σ₀² first, then ε."""
    return _improve((Method(name, VARIANCES[3]),), 0, tries)


def calibrate_classes(trials: dict[Plan, Trial], task: Task) -> list[Plan]:
    """For each label, the plan with its best held-out AP. On a tie, the whole set's."""
    plans = sorted(trials, key=lambda plan: -trials[plan].score)
    ap = np.array([class_ap(trials[plan].held_out, task.targets, task.metric) for plan in plans])
    return [plans[first_best(scores)] for scores in ap.T]


def calibrate_clusters(method: Method, clusters: int, tries: Tries) -> dict[Plan, Trial]:
    """From the whole set's method, search again for one cluster at a time."""
    plan, trials = (method,) * clusters, {}
    for cluster in range(clusters):
        trials = _improve(plan, cluster, tries)
        plan = best_of(trials)
    return trials


def _improve(plan: Plan, cluster: int, tries: Tries) -> dict[Plan, Trial]:
    def varied(plan: Plan, methods: list[Method]) -> list[Plan]:
        return [plan, *((*plan[:cluster], method, *plan[cluster + 1 :]) for method in methods)]

    trials = tries(varied(plan, [plan[cluster]._replace(variance=each) for each in VARIANCES]))
    plan = best_of(trials)
    return trials | tries(varied(plan, [plan[cluster]._replace(epsilon=each) for each in EPSILONS]))
