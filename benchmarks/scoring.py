"""How the benchmarks score detections, whichever method found them."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from unburst.datasets import Recording
from unburst.datasets.annotations import Found
from unburst.metrics import at_threshold, average_precision, ranked_hits

FIELD_IOU = 0.3  # as in DCASE's few-shot task


class Figures(NamedTuple):
    """From 0 to 1."""

    ap: float  # the mean over the labels
    f1: float  # over all events, at the method's own threshold
    best_f1: float  # at the threshold that the truth would choose

    def __str__(self) -> str:
        return f"{100 * self.ap:.1f} / {100 * self.f1:.1f}"


def score(
    candidates: Sequence[Found],
    truth: Sequence[Recording],
    threshold: float,
    iou: float = FIELD_IOU,
) -> Figures:
    """A candidate's path is the name of its recording."""
    counts = at_threshold(candidates, truth, threshold, iou, tolerance=None)
    return Figures(mean_ap(candidates, truth, iou), counts.overall.f1, counts.best_f1)


def mean_ap(
    candidates: Sequence[Found], truth: Sequence[Recording], iou: float = FIELD_IOU
) -> float:
    events = Counter(event.label for each in truth for event in each.events)
    ranked, hits = ranked_hits(candidates, truth, iou)
    labels = np.array([each.label for each in ranked], str)
    return float(np.mean([average_precision(hits[labels == c], n) for c, n in events.items()]))


def mean_figures(figures: Sequence[Figures]) -> Figures:
    return Figures(*np.mean(figures, axis=0).tolist())
