"""Average precision of detections in time."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .datasets.manifest import Detection, Recording
from .reference.types import Floats

OVERLAPS = (0.2, 0.5, 0.7)


@dataclass(frozen=True)
class Evaluation:
    """AP from 0 to 1 by label and IoU, for each label that has events."""

    ap: dict[str, dict[float, float]]
    events: dict[str, int]

    @property
    def mean_ap(self) -> dict[float, float]:
        return {iou: float(np.mean([ap[iou] for ap in self.ap.values()])) for iou in OVERLAPS}

    def as_dict(self) -> dict[str, Any]:
        classes = {name: {"events": self.events[name], "ap": self.ap[name]} for name in self.ap}
        return {"mean_ap": self.mean_ap, "classes": classes}

    def __str__(self) -> str:
        rows = [(label, self.events[label], ap) for label, ap in self.ap.items()]
        rows.append(("mean", sum(self.events.values()), self.mean_ap))
        width = max(len("label"), *(len(row[0]) for row in rows))
        lines = [f"{'label':{width}}  events" + "".join(f"  AP@{iou}" for iou in OVERLAPS)]
        for label, events, ap in rows:
            figures = "".join(f"{100 * ap[iou]:8.1f}" for iou in OVERLAPS)
            lines.append(f"{label:{width}}{events:8}{figures}")
        return "\n".join(lines)


def interval_overlaps(a: ArrayLike, b: ArrayLike) -> Floats:
    """Intersection over union of intervals (n, 2) and (m, 2): (n, m)."""
    first, second = np.reshape(a, (-1, 1, 2)), np.reshape(b, (1, -1, 2))
    inner_start, outer_end = np.moveaxis(np.maximum(first, second), -1, 0)
    outer_start, inner_end = np.moveaxis(np.minimum(first, second), -1, 0)
    shared = np.maximum(inner_end - inner_start, 0.0)
    overlaps: Floats = shared / np.where(shared > 0, outer_end - outer_start, 1)
    return overlaps


def match(found: ArrayLike, truth: ArrayLike, iou: float) -> NDArray[np.bool_]:
    """Which of one file's intervals, given best first, hit. Each takes the best free truth."""
    overlaps = interval_overlaps(found, truth)
    overlaps[overlaps < iou - 1e-9] = 0  # decimal times must not miss by rounding
    hits = np.zeros(len(overlaps), dtype=bool)
    for row in np.flatnonzero(overlaps.any(axis=1)):
        if overlaps[row].any():
            hits[row] = True
            overlaps[:, overlaps[row].argmax()] = 0
    return hits


def average_precision(hits: ArrayLike, positives: int) -> float:
    """The mean precision at each positive's rank, not interpolated; a missed one counts 0."""
    ranks = np.flatnonzero(hits) + 1
    return float(np.sum(np.arange(1, len(ranks) + 1) / ranks) / positives) if positives else 0.0


def ranked_hits(
    detections: Iterable[Detection], recordings: Sequence[Recording], iou: float
) -> tuple[list[Detection], NDArray[np.bool_]]:
    """The detections best first, and which of them hit an event with their label."""
    ranked = sorted(detections, key=lambda found: (-found.score, found.path, found.start))
    ranks = defaultdict(list)
    for rank, found in enumerate(ranked):
        ranks[found.path, found.label].append(rank)
    hits = np.zeros(len(ranked), dtype=bool)
    for recording in recordings:
        for label in {event.label for event in recording.events}:
            mine = ranks[recording.name, label]
            truth = [(e.start, e.end) for e in recording.events if e.label == label]
            hits[mine] = match([(ranked[i].start, ranked[i].end) for i in mine], truth, iou)
    return ranked, hits


def evaluate(detections: Sequence[Detection], recordings: Sequence[Recording]) -> Evaluation:
    """AP at IoU 0.2, 0.5 and 0.7. A detection's path is its recording's name."""
    labels = [event.label for recording in recordings for event in recording.events]
    events = {label: labels.count(label) for label in sorted(set(labels))}
    ap: dict[str, dict[float, float]] = {label: {} for label in events}
    for iou in OVERLAPS:
        ranked, hits = ranked_hits(detections, recordings, iou)
        ranked_labels = np.array([found.label for found in ranked], dtype=object)
        for label, count in events.items():
            ap[label][iou] = average_precision(hits[ranked_labels == label], count)
    return Evaluation(ap, events)
