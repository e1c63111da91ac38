"""Choosing by validation the pyramid, the normalization, and the weights of several encodings.

σ₀² and ε can be chosen for the whole set, for each class, or for each cluster of files. Trichet &
O'Connor leave that open (section 4.4).
"""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from sklearn.cluster import KMeans

from ..learning.validation import first_best
from ..metrics.classes import class_ap
from ..reference.types import Floats
from ..runtime.progress import Progress
from .recipe import ClassRecipe
from .svm import Kernels, Task, Trial
from .vectors import Method, Plan, Vectors, assign_clusters, peakedness

Validate: TypeAlias = Callable[[Sequence[Plan]], dict[Plan, Trial]]

VARIANCES = (0.005, 0.015, 0.05, 0.15, 0.4, 0.8, 2.0)
EPSILONS = (0.0, 0.5, 2.0, 8.0)  # in units of the mean share, 1/n
CLUSTERS = 3


class Selection(NamedTuple):
    """What validation chose for one encoding."""

    vectors: Vectors  # with the chosen levels and clusters
    plans: list[Plan]  # one for each label
    cluster_centers: Floats
    validation: dict[str, float]  # the best score of each normalization
    choice: str  # in words
    kernels: dict[Plan, Floats]  # of some plans, so that they need not be made again


class _Validator:
    """Cross-validates each normalization plan once, and keeps the best plan's kernel."""

    def __init__(self, vectors: Vectors, task: Task, progress: Progress) -> None:
        self.vectors, self._task, self._progress = vectors, task, progress
        self.known: dict[Plan, Trial] = {}
        self.kernels: dict[Plan, Floats] = {}

    def add(self, plan: Plan, kernel: Floats, trial: Trial) -> None:
        self.known[plan] = trial
        if best_of(self.known) == plan:
            self.kernels = {plan: kernel}

    def __call__(self, plans: Sequence[Plan]) -> dict[Plan, Trial]:
        new = [plan for plan in dict.fromkeys(plans) if plan not in self.known]
        kernels = self._progress.over(self.vectors.kernels(new), "Validating", len(new))
        for plan, kernel in zip(new, kernels, strict=True):
            self.add(plan, kernel, self._task.validate(self._task.for_all_labels(kernel)))
        return {plan: self.known[plan] for plan in plans}


def select(
    options: Sequence[Vectors], task: Task, recipe: ClassRecipe, progress: Progress
) -> Selection:
    """Choose the vectors among `options`, then their pyramid levels, and then the normalization.

    The options are the files alone and, for video, the files together with their mirror images.
    """
    names = _candidates(recipe, options[0].is_linear)
    plan = (Method("power" if "gaussian" in names[0] else names[0]),)
    vectors = options[0]
    if len(options) > 1:  # the first region, which is the whole file, decides on mirroring
        wholes = [_Validator(replace(each, levels=(0,)), task, progress) for each in options]
        vectors = options[first_best([each([plan])[plan].score for each in wholes])]
    validate = _Validator(vectors, task, progress)
    if recipe.pyramid == "auto" and len(vectors.levels) > 1:
        levels, kernel, trial = _best_levels(vectors, task, plan)
        validate.add(plan, kernel, trial)
        validate.vectors = replace(vectors, levels=levels)
    trials = validate([(Method(name),) for name in names if "gaussian" not in name])
    if (recipe.normalization, recipe.calibration) == ("auto", "set"):
        # Ten trials on all entries would take longer than the rest of training.
        on_excerpt = calibrate(names[-1], _Validator(vectors.excerpt(), task, progress))
        trials |= validate([best_of(on_excerpt)])
    elif "gaussian" in names[-1]:
        trials |= calibrate(names[-1], validate)
    validation = {
        name: max(trial.score for plan, trial in trials.items() if plan[0].name == name)
        for name in names
    }
    best, labels = best_of(trials), task.targets.shape[1]
    centers: Floats = np.zeros(1)
    plans, choice = [best] * labels, str(best[0])
    if recipe.calibration == "class":
        plans, choice = calibrate_classes(trials, task), f"{names[-1]}, calibrated for each class"
    if recipe.calibration == "cluster":
        centers = _cluster_centers(peakedness(vectors.arrays), recipe.seed)
        validate.vectors = replace(
            validate.vectors, clusters=assign_clusters(vectors.arrays, centers)
        )
        best *= len(centers)
        for cluster in range(len(centers)):
            best = best_of(_improve(best, cluster, validate))
        plans = [best] * labels
        choice = f"{', '.join(map(str, best))}, from the flattest files to the most peaked"
    return Selection(validate.vectors, plans, centers, validation, choice, validate.kernels)


def _candidates(recipe: ClassRecipe, has_blocks: bool) -> list[str]:
    """Return the normalizations to try. The usual one is first, so that it wins a tie."""
    if recipe.normalization != "auto":
        return [recipe.normalization]
    return ["power", "l2", "intra", "gaussian"] if has_blocks else ["power", "l2", "gaussian"]


def _best_levels(vectors: Vectors, task: Task, plan: Plan) -> tuple[tuple[int, ...], Floats, Trial]:
    """Return the best levels, with their kernel and trial. On a tie, the fewest levels win."""
    sums, finer = vectors.level_sums(plan), vectors.levels[1:]
    options = [(0, *more) for n in range(len(sums)) for more in itertools.combinations(finer, n)]

    def kernel(levels: tuple[int, ...]) -> Floats:
        return vectors.to_kernel(np.mean([sums[n] for n in levels], axis=0))

    trials = [task.validate(task.for_all_labels(kernel(levels))) for levels in options]
    best = first_best([trial.score for trial in trials])
    return options[best], kernel(options[best]), trials[best]


def _cluster_centers(values: Floats, seed: int) -> Floats:
    count = min(CLUSTERS, len(np.unique(values.round(6))))
    kmeans = KMeans(count, n_init=3, random_state=seed).fit(values[:, None])
    return np.sort(np.ravel(kmeans.cluster_centers_))


def best_of(trials: dict[Plan, Trial]) -> Plan:
    """Return the plan with the best score. On a tie, the first wins."""
    return [*trials][first_best([trial.score for trial in trials.values()])]


def calibrate(name: str, validate: Validate) -> dict[Plan, Trial]:
    """Search σ₀² and then ε for the whole set, and return all trials."""
    return _improve((Method(name, VARIANCES[3]),), 0, validate)


def calibrate_classes(trials: dict[Plan, Trial], task: Task) -> list[Plan]:
    """Return for each label the plan with its best held-out AP, or on a tie the best overall."""
    plans = sorted(trials, key=lambda plan: -trials[plan].score)
    ap = np.array([class_ap(trials[plan].held_out, task.targets, task.metric) for plan in plans])
    return [plans[first_best(scores)] for scores in ap.T]


def _improve(plan: Plan, cluster: int, validate: Validate) -> dict[Plan, Trial]:
    """Vary one cluster's σ₀², and then the best plan's ε. Return all trials."""
    trials: dict[Plan, Trial] = {}
    for setting, values in ("variance", VARIANCES), ("epsilon", EPSILONS):
        changes: list[dict[str, Any]] = [{setting: value} for value in values]
        methods = [plan[cluster]._replace(**change) for change in changes]
        trials |= validate([plan, *((*plan[:cluster], m, *plan[cluster + 1 :]) for m in methods)])
        plan = best_of(trials)
    return trials


class Mix(NamedTuple):
    """One or several encodings, and the weighted sum of their kernels."""

    used: list[tuple[Selection, float]]  # each with its share of the kernels
    kernels: Kernels

    @classmethod
    def of(cls, chosen: Selection) -> "Mix":
        plans = list(dict.fromkeys(chosen.plans))
        new = [plan for plan in plans if plan not in chosen.kernels]
        known = chosen.kernels | dict(zip(new, chosen.vectors.kernels(new), strict=True))
        kernels = [(np.flatnonzero([each == p for each in chosen.plans]), known[p]) for p in plans]
        return cls([(chosen, 1.0)], kernels)

    def blended(self, other: "Mix", share: float) -> "Mix":
        """Return the blend of both mixes, in which `other` has the weight `share`."""
        if share in (0, 1):
            return other if share else self
        kernels = [
            (both, (1 - share) * mine + share * theirs)
            for my_labels, mine in self.kernels
            for their_labels, theirs in other.kernels
            if len(both := np.intersect1d(my_labels, their_labels))
        ]
        used = [(each, (1 - share) * weight) for each, weight in self.used]
        return Mix(used + [(each, share * weight) for each, weight in other.used], kernels)

    def validate_blends(self, other: "Mix", shares: Sequence[float], task: Task) -> list[Trial]:
        return [task.validate(self.blended(other, share).kernels) for share in shares]
