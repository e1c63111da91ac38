"""How a rival, which learns each label by itself, picks a threshold from its training data."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from unburst.datasets import Recording
from unburst.datasets.annotations import Found
from unburst.metrics import ranked_hits

from ..scoring import FIELD_IOU

_MOST_PER_EVENT = 200  # detections: a threshold that admits more has not found the events
_HEAD_START = 10  # ranks for each example


class Validation(NamedTuple):
    merit: float  # for choosing among settings: the AP, if all events are labelled
    threshold: float


def validate(held_out: Sequence[Found], train: Sequence[Recording]) -> Validation:
    """From detections in the training files, each made without the event that it may hit."""
    ranked, hits = ranked_hits(held_out, [replace(r, partial=False) for r in train], FIELD_IOU)
    events = sum(len(each.events) for each in train)
    is_partial, ranks = any(each.partial for each in train), np.flatnonzero(hits)
    # Whether an example comes first or tenth among the unlabelled events is luck.
    head_start = _HEAD_START * events if is_partial else 0
    merit = float(np.sum(np.arange(1, len(ranks) + 1) / (ranks + 1 + head_start)) / events)
    ranks = ranks[ranks < _MOST_PER_EVENT * events]
    if not len(ranks):
        return Validation(merit, min((each.score for each in ranked[:events]), default=0.0))
    found = np.arange(1, len(ranks) + 1)
    if is_partial:
        # Unlabelled events hide the precision, but it is proportional to found / reported. So
        # this is precision × recall (Lee and Liu, 2003). One lucky example must not decide it.
        quality = found**2 / (ranks + 1) * (2 * found > len(ranks))
    else:
        quality = 2 * found / (ranks + 1 + events)  # F1
    return Validation(merit, ranked[ranks[quality.argmax()]].score)


def label_by_label(
    find: Callable[[str, list[Recording]], tuple[list[Found], float]], train: Sequence[Recording]
) -> list[Found]:
    """Candidates of all labels, whose scores count from their label's threshold.

    `find` gets the recordings with one label's events, and gives candidates and a threshold.
    """
    found: list[Found] = []
    for label in sorted({event.label for each in train for event in each.events}):
        own = [replace(r, events=[e for e in r.events if e.label == label]) for r in train]
        candidates, threshold = find(label, own)
        found += [each._replace(score=each.score - threshold) for each in candidates]
    return found
