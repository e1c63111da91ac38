"""How a rival, which learns each label by itself, picks a threshold from its training data."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from unburst.datasets import Recording
from unburst.datasets.annotations import Found
from unburst.metrics import average_precision, ranked_hits

from ..scoring import FIELD_IOU

_MOST_PER_EVENT = 200  # detections: a threshold that admits more has not found the events


class Validation(NamedTuple):
    ap: float  # unlabelled events count as false alarms, so it only ranks settings
    threshold: float


def validate(held_out: Sequence[Found], train: Sequence[Recording]) -> Validation:
    """From detections in the training files, each made without the event that it may hit."""
    ranked, hits = ranked_hits(held_out, [replace(r, partial=False) for r in train], FIELD_IOU)
    events = sum(len(each.events) for each in train)
    ap, ranks = average_precision(hits, events), np.flatnonzero(hits[: _MOST_PER_EVENT * events])
    if not len(ranks):
        return Validation(ap, min((each.score for each in ranked[:events]), default=0.0))
    found = np.arange(1, len(ranks) + 1)
    if any(each.partial for each in train):
        # Unlabelled events hide the precision, but it is proportional to found / reported. So
        # this is precision × recall (Lee and Liu, 2003). One lucky example must not decide it.
        merit = found**2 / (ranks + 1) * (2 * found > len(ranks))
    else:
        merit = 2 * found / (ranks + 1 + events)  # F1
    return Validation(ap, ranked[ranks[merit.argmax()]].score)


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
