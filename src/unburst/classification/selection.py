"""Choosing one encoding's pyramid and normalization by validation."""

import itertools
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from sklearn.cluster import KMeans

from ..learning.validation import first_best
from ..reference.types import Floats
from ..runtime.progress import Progress
from .calibration import CLUSTERS, best_of, calibrate, calibrate_classes, calibrate_clusters
from .methods import Method, Plan, assign_clusters, peakedness
from .recipe import Recipe
from .svm import Task, Trial
from .vectors import Vectors


class Selection(NamedTuple):
    vectors: Vectors  # with the chosen levels and clusters
    plans: list[Plan]  # one for each label
    cluster_centers: Floats
    validation: dict[str, float]  # the best score of each normalization
    choice: str
    kernels: dict[Plan, Floats]  # those of `plans` that are at hand


class _Trials:
    """Validates plans, each only once, and keeps the best one's kernel."""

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
            self.add(plan, kernel, self._task.validate(self._task.shared(kernel)))
        return {plan: self.known[plan] for plan in plans}


def select(options: Sequence[Vectors], task: Task, recipe: Recipe, progress: Progress) -> Selection:
    """`options` are the same files with and without their mirror images, or just without."""
    names = _candidates(recipe, options[0].is_linear)
    plan = (Method("power" if "gaussian" in names[0] else names[0]),)
    vectors = options[0]
    if options[1:]:  # the whole file alone decides this
        wholes = [_Trials(replace(each, levels=(0,)), task, progress) for each in options]
        vectors = options[first_best([each([plan])[plan].score for each in wholes])]
    tries = _Trials(vectors, task, progress)
    if recipe.pyramid == "auto" and len(vectors.levels) > 1:
        levels, kernel, trial = _best_levels(vectors, task, plan)
        tries.add(plan, kernel, trial)
        tries.vectors = replace(vectors, levels=levels)
    trials = tries([(Method(name),) for name in names if "gaussian" not in name])
    if (recipe.normalization, recipe.calibration) == ("auto", "set"):
        # Ten trials on all entries would take longer than the rest of training.
        on_excerpt = calibrate(names[-1], _Trials(vectors.excerpt(), task, progress))
        trials |= tries([best_of(on_excerpt)])
    elif "gaussian" in names[-1]:
        trials |= calibrate(names[-1], tries)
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
        tries.vectors = replace(tries.vectors, clusters=assign_clusters(vectors.arrays, centers))
        plans = [best_of(calibrate_clusters(best[0], len(centers), tries))] * labels
        choice = f"{', '.join(map(str, plans[0]))}, from the flattest files to the most peaked"
    return Selection(tries.vectors, plans, centers, validation, choice, tries.kernels)


def _candidates(recipe: Recipe, has_blocks: bool) -> list[str]:
    """On a tie the first wins, so the usual choice leads."""
    if recipe.normalization != "auto":
        return [recipe.normalization]
    return ["power", "l2", *["intra"] * has_blocks, "gaussian"]


def _best_levels(vectors: Vectors, task: Task, plan: Plan) -> tuple[tuple[int, ...], Floats, Trial]:
    """The whole, with any of the finer levels. On a tie, the fewest."""
    sums, finer = vectors.level_sums(plan), vectors.levels[1:]
    options = [(0, *more) for n in range(len(sums)) for more in itertools.combinations(finer, n)]

    def kernel(levels: tuple[int, ...]) -> Floats:
        return vectors.finish(np.mean([sums[n] for n in levels], axis=0))

    trials = [task.validate(task.shared(kernel(levels))) for levels in options]
    best = first_best([trial.score for trial in trials])
    return options[best], kernel(options[best]), trials[best]


def _cluster_centers(values: Floats, seed: int) -> Floats:
    count = min(CLUSTERS, len(np.unique(values.round(6))))
    centers: Floats = (
        KMeans(count, n_init=3, random_state=seed).fit(values[:, None]).cluster_centers_
    )
    return np.sort(centers.ravel())
