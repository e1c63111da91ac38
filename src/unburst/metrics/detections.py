"""Average precision of detections, by the paper's protocol and by those of the benchmarks."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..datasets.annotations import Found, Recording, is_ambiguous, is_difficult
from ..reference.types import Floats
from ..runtime.errors import InputError
from .counts import AtThreshold
from .matching import HIT, IGNORED, AnyFound, Matcher, best_first

OVERLAPS = (0.2, 0.5, 0.7)
_STRICT_OVERLAPS = tuple(percent / 100 for percent in range(50, 100, 5))


class Curve(NamedTuple):
    """Recall and precision at each hit, best first. Precision is not interpolated."""

    recall: Floats
    precision: Floats


def average_precision(hits: ArrayLike, positives: int) -> float:
    """Return the uninterpolated mean precision at the positives' ranks. A missed one counts 0."""
    return float(_precision(hits).sum() / positives) if positives else 0.0


def _precision(hits: ArrayLike) -> Floats:
    ranks = np.flatnonzero(hits) + 1
    return np.arange(1, len(ranks) + 1) / ranks


def _envelope(hits: ArrayLike) -> Floats:
    """Return the best precision at or after each hit, and a final 0 for unreached recall."""
    return np.maximum.accumulate(np.append(_precision(hits), 0.0)[::-1])[::-1]


def _area_under_envelope(hits: ArrayLike, positives: int) -> float:
    return float(_envelope(hits).sum() / positives)


def _eleven_points(hits: ArrayLike, positives: int) -> float:
    # This is done in integers, since floats would miss a recall of 0.3.
    reached = np.searchsorted(10 * np.arange(1, positives + 1), positives * np.arange(11))
    return float(_envelope(hits).take(reached, mode="clip").mean())


def _coco_points(hits: ArrayLike, positives: int) -> float:
    # This is done in floats, to match pycocotools, which misses a recall of exactly 0.35.
    reached = np.searchsorted(np.arange(1, positives + 1) / positives, np.linspace(0, 1, 101))
    return float(_envelope(hits).take(reached, mode="clip").mean())


class Protocol(NamedTuple):
    overlaps: tuple[float, ...]
    ap: Callable[[ArrayLike, int], float]
    only_best: bool = False
    ignore_difficult: bool = True
    averaged: bool = False  # its headline is the average over the overlaps
    most: int | None = None  # detections that count, for each file and label


# VOC's inclusive pixels need no "+ 1" here: its reader has moved xmin and ymin down by one.
PROTOCOLS = {
    "plain": Protocol(OVERLAPS, average_precision),
    "voc07": Protocol((0.5,), _eleven_points, only_best=True),
    "activitynet": Protocol(
        _STRICT_OVERLAPS, _area_under_envelope, ignore_difficult=False, averaged=True
    ),
    "coco": Protocol(_STRICT_OVERLAPS, _coco_points, averaged=True, most=100),
}


@dataclass(frozen=True)
class Evaluation:
    """AP from 0 to 1 by label and IoU, for each label that has events.

    A model's `evaluate` adds the figures `at_threshold`.
    """

    ap: dict[str, dict[float, float]]
    events: dict[str, int]
    protocol: str = "plain"
    curves: dict[str, dict[float, Curve]] = field(default_factory=dict, compare=False, repr=False)
    at_threshold: AtThreshold | None = None

    @property
    def mean_ap(self) -> dict[float, float]:
        ious = PROTOCOLS[self.protocol].overlaps
        return {iou: _mean(ap[iou] for ap in self.ap.values()) for iou in ious}

    @property
    def average_ap(self) -> float:
        """The mean over labels and IoUs, which ActivityNet and COCO rank by."""
        return _mean(self.mean_ap.values())

    def as_dict(self) -> dict[str, Any]:
        classes = {name: {"events": self.events[name], "ap": self.ap[name]} for name in self.ap}
        named = {} if self.protocol == "plain" else {"protocol": self.protocol}
        average = {"average_ap": self.average_ap} if PROTOCOLS[self.protocol].averaged else {}
        counted = {"at_threshold": self.at_threshold.as_dict()} if self.at_threshold else {}
        return {**named, **average, "mean_ap": self.mean_ap, "classes": classes, **counted}

    def __str__(self) -> str:
        rows = [(label, self.events[label], self._columns(ap)) for label, ap in self.ap.items()]
        rows.append(("mean", sum(self.events.values()), self._columns(self.mean_ap)))
        width = max(len("label"), *(len(row[0]) for row in rows))
        lines = [f"{'label':{width}}  events" + "".join(f"  {name}" for name in rows[0][2])]
        for label, events, columns in rows:
            figures = "".join(f"{100 * ap:{len(name) + 2}.1f}" for name, ap in columns.items())
            lines.append(f"{label:{width}}{events:8}{figures}")
        if self.at_threshold:
            lines = ["Average precision, in %:", *lines, "", str(self.at_threshold)]
        return "\n".join(lines)

    def _columns(self, ap: dict[float, float]) -> dict[str, float]:
        columns = {f"AP@{iou}": ap[iou] for iou in shown_overlaps(self.protocol)}
        if PROTOCOLS[self.protocol].averaged:
            columns["AP@0.5:0.95"] = _mean(ap.values())
        return columns


def shown_overlaps(protocol: str) -> tuple[float, ...]:
    """Return the IoUs that tables and pictures have room for."""
    return (0.5, 0.75, 0.95) if PROTOCOLS[protocol].averaged else PROTOCOLS[protocol].overlaps


def check_protocol(name: str) -> Protocol:
    if name not in PROTOCOLS:
        raise InputError(f"protocol {name!r} is unknown; choose from {', '.join(PROTOCOLS)}")
    return PROTOCOLS[name]


def ranked_hits(
    detections: Iterable[AnyFound], recordings: Sequence[Recording], iou: float
) -> tuple[list[AnyFound], NDArray[np.bool_]]:
    """Return the detections best first, and whether each hits an event of its label.

    Those that found only a difficult box, or lie where a file is unlabelled, are left out.
    """
    ranked = best_first(detections)
    outcomes = Matcher(ranked, recordings, iou).outcomes(iou)
    counted = np.flatnonzero(outcomes != IGNORED)
    return [ranked[rank] for rank in counted], outcomes[counted] == HIT


def evaluate(
    detections: Iterable[Found], recordings: Sequence[Recording], protocol: str = "plain"
) -> Evaluation:
    """Measure AP by one of the `PROTOCOLS`. A detection's path must be its recording's name."""
    rules = check_protocol(protocol)
    truth = (event for recording in recordings for event in recording.events)
    is_ignored = is_difficult if rules.ignore_difficult else is_ambiguous
    counts = Counter(event.label for event in truth if not is_ignored(event))
    events = dict(sorted(counts.items()))
    ranked = _at_most(best_first(detections), rules.most)
    ranks = defaultdict(list)
    for rank, found in enumerate(ranked):
        ranks[found.label].append(rank)
    matcher = Matcher(ranked, recordings, min(rules.overlaps))
    result = Evaluation({e: {} for e in events}, events, protocol, {e: {} for e in events})
    for iou in rules.overlaps:
        outcomes = matcher.outcomes(
            iou, only_best=rules.only_best, ignore_difficult=rules.ignore_difficult
        )
        for label, count in events.items():
            mine = outcomes[ranks[label]]
            hits = mine[mine != IGNORED] == HIT
            result.ap[label][iou] = rules.ap(hits, count)
            recall = np.arange(1, hits.sum() + 1) / count
            result.curves[label][iou] = Curve(recall, _precision(hits))
    return result


def _at_most(ranked: list[Found], most: int | None) -> list[Found]:
    if most is None:
        return ranked
    kept = []
    seen: Counter[tuple[str, str]] = Counter()
    for found in ranked:
        seen[found.path, found.label] += 1
        if seen[found.path, found.label] <= most:
            kept.append(found)
    return kept


def _mean(values: Iterable[float]) -> float:
    return float(np.mean(list(values) or [0.0]))
