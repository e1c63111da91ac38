"""The boosting of benchmarks/boosting.py, for each label at its own pace and in its own band.

Three models each learn without a third of the events. What they find in those thirds chooses how
frames become events, and the threshold. New recordings get the mean of the three.
"""

import functools
import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from unburst.datasets import Recording
from unburst.datasets.annotations import Found
from unburst.learning.validation import event_folds
from unburst.reference.types import Floats, Ints

from ..boosting import Framed, Runs, detect, fit, with_context
from .thresholds import label_by_label, validate
from .views import Views, views_of

_FOLDS = 3
_ALL_EVENTS: dict[str, Any] = {"background": 8000, "min_samples_leaf": 5}
# Deep trees and much background would learn to tell a few examples from the unlabelled events.
_FEW_EXAMPLES = _ALL_EVENTS | {
    "background": 1000,
    "max_leaf_nodes": 4,
    "max_features": 0.1,
    "l2_regularization": 10.0,
}
_CHOICES = [
    Runs(smoothing, threshold, merged_gap, length_power=0.25)
    for smoothing, threshold, merged_gap in itertools.product(
        (0.1, 0.3), (0.003, 0.03, 0.2, 0.5), (0, 1)
    )
]


def boost_frames(
    train: Sequence[Recording], test: Sequence[Recording], rate: float | None
) -> list[Found]:
    """All candidates. Those that reach 0 are reported."""
    return label_by_label(functools.partial(_find, test, rate), train)


def _find(
    test: Sequence[Recording], rate: float | None, label: str, train: list[Recording]
) -> tuple[list[Found], float]:
    views = views_of(train, rate)
    files = [_framed(each, views) for each in train]
    models, held_out = _cross_fit(files)

    def events(searched: list[Framed], probabilities: list[Floats], runs: Runs) -> list[Found]:
        return [
            found
            for each, its in zip(searched, probabilities, strict=True)
            if its.max() > runs.threshold
            for found in detect(each, {label: its}, views.seconds, runs)
        ]

    trials = {runs: validate(events(files, held_out, runs), train) for runs in _CHOICES}
    runs = max(trials, key=lambda runs: trials[runs].merit)
    files = [_framed(each, views) for each in test]
    x = np.vstack([each.x for each in files])
    mean = np.mean([model.predict_proba(x)[:, 1] for model in models], axis=0)
    return events(files, _by_file(mean, files), runs), trials[runs].threshold


def _framed(recording: Recording, views: Views) -> Framed:
    frames = views.for_boosting(recording.path)
    return with_context(recording, frames.times, frames.values, views.seconds)


def _cross_fit(files: list[Framed]) -> tuple[list[Any], list[Floats]]:
    """The models, and each frame's probability by the model that has not seen it."""
    is_partial = any(each.recording.partial for each in files)
    settings = _FEW_EXAMPLES if is_partial else _ALL_EVENTS
    folds = _frame_folds(files, is_partial)
    models, held_out = [], np.zeros(sum(map(len, folds)))
    for fold in range(_FOLDS):
        seen, unseen = [], []
        for each, its in zip(files, folds, strict=True):
            seen.append(each._replace(times=each.times[its != fold], x=each.x[its != fold]))
            unseen.append(each.x[its == fold])
        models.append(fit(seen, **settings))
        held_out[np.concatenate(folds) == fold] = models[-1].predict_proba(np.vstack(unseen))[:, 1]
    return models, _by_file(held_out, files)


def _frame_folds(files: list[Framed], is_partial: bool) -> list[Ints]:
    """By group, if each fold then has events. Else events take turns, with the frames near them."""
    labels = [[event.label for event in each.recording.events] for each in files]
    by_group = event_folds(labels, [each.recording.group for each in files])
    filled = {fold for fold, each in zip(by_group, files, strict=True) if each.recording.events}
    if len(filled) == _FOLDS and not is_partial:
        return [np.full(len(each.times), fold) for each, fold in zip(files, by_group, strict=True)]
    folds, turn = list[Ints](), 0
    for number, each in enumerate(files):
        middles = np.sort([np.mean(event.window) for event in each.recording.events])
        nearest = np.searchsorted((middles[1:] + middles[:-1]) / 2, each.times)
        folds.append((nearest + (turn if len(middles) else number)) % _FOLDS)
        turn += len(middles)
    return folds


def _by_file(values: Floats, files: list[Framed]) -> list[Floats]:
    return np.split(values, np.cumsum([len(each.times) for each in files])[:-1])
