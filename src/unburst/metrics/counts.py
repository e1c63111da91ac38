"""Precision, recall, F1 and false alarms at one threshold, as figures and as a table."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import asdict, dataclass, replace
from math import inf
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..datasets.annotations import Found, Recording, is_difficult
from ..reference.types import Floats
from .classes import precision_steps
from .matching import (
    FALSE_ALARM,
    HIT,
    IGNORED,
    TOLERANCE,
    Matcher,
    best_first,
    check_tolerance,
    hits_within,
    is_listed,
    listed_amount,
)

_FEW = 20  # detections
_MOST_GROUPS = 20
_HOUR = 3600


@dataclass(frozen=True)
class Counts:
    """Hits and mistakes. Its shares run from 0 to 1, and are None if nothing was counted."""

    events: int
    hits: int
    false_alarms: int
    unchecked: int  # detections where a file is unlabelled, which count neither way
    false_alarm_rate: float | None = None  # for each hour or picture that is labelled completely

    @classmethod
    def pooled(cls, parts: Collection["Counts"]) -> "Counts":
        rates = [each.false_alarm_rate for each in parts if each.false_alarm_rate is not None]
        names = "events", "hits", "false_alarms", "unchecked"
        totals = {name: sum(getattr(each, name) for each in parts) for name in names}
        return cls(**totals, false_alarm_rate=sum(rates) if rates else None)

    @property
    def precision(self) -> float | None:
        return _ratio(self.hits, self.hits + self.false_alarms)

    @property
    def recall(self) -> float | None:
        return _ratio(self.hits, self.events)

    @property
    def f1(self) -> float:
        return _ratio(2 * self.hits, self.events + self.hits + self.false_alarms) or 0.0

    def as_dict(self) -> dict[str, Any]:
        return {"precision": self.precision, "recall": self.recall, "f1": self.f1, **asdict(self)}


@dataclass(frozen=True)
class ByLabel:
    classes: dict[str, Counts]

    @property
    def overall(self) -> Counts:
        """The counts of all labels pooled, so that a frequent label weighs more."""
        return Counts.pooled(self.classes.values())

    def as_dict(self) -> dict[str, Any]:
        classes = {label: counts.as_dict() for label, counts in self.classes.items()}
        return {"overall": self.overall.as_dict(), "classes": classes}


@dataclass(frozen=True)
class WithinTolerance(ByLabel):
    seconds: float

    def as_dict(self) -> dict[str, Any]:
        return {"seconds": self.seconds, **super().as_dict()}


@dataclass(frozen=True)
class AtThreshold(ByLabel):
    """The counts of the detections that reach `threshold`, where a hit overlaps by `iou`."""

    threshold: float
    iou: float
    per: str  # what the rate of false alarms is for: "hour" or "picture"
    best_f1: float  # overall, at the threshold that suits this very data best
    best_threshold: float
    tolerance: WithinTolerance | None  # for events in time

    def as_dict(self) -> dict[str, Any]:
        names = "threshold", "iou", "per", "best_f1", "best_threshold"
        timed = {"tolerance": self.tolerance.as_dict()} if self.tolerance else {}
        return {name: getattr(self, name) for name in names} | super().as_dict() | timed

    def __str__(self) -> str:
        rows = [["label", "events", "precision", "recall", "F1", f"false alarms/{self.per}"]]
        for label, its in (*self.classes.items(), ("overall", self.overall)):
            rate = "-" if its.false_alarm_rate is None else f"{its.false_alarm_rate:.2f}"
            precision, f1 = (None, None) if self._is_blind else (its.precision, its.f1)
            shares = map(_percent, (precision, its.recall, f1))
            rows.append([label, str(its.events), *shares, rate])
        if (timed := self.tolerance) and not self._is_blind:
            f1s = [_percent(its.f1) for its in (*timed.classes.values(), timed.overall)]
            for row, cell in zip(rows, [f"F1 within {timed.seconds:g} s", *f1s], strict=True):
                row.append(cell)
        title = f"At the threshold {self.threshold:.3g}, where a hit has an IoU of {self.iou}:"
        return "\n".join([title, *_aligned(rows), *self._remarks()])

    @property
    def _is_blind(self) -> bool:
        """Whether only events are marked, so that no detection could have been wrong."""
        its = self.overall
        return bool(its.unchecked) and its.false_alarm_rate is None and not its.false_alarms

    def _remarks(self) -> list[str]:
        its, remarks = self.overall, []
        counted = its.hits + its.false_alarms
        # Where false alarms go uncounted, the lowest threshold would always seem the best.
        if self.best_f1 and (its.false_alarm_rate is not None or not its.unchecked):
            best, f1 = self.best_threshold, _percent(self.best_f1)
            remarks.append(f"The best threshold for this data, {best}, gives F1 {f1}.")
        if its.unchecked:
            remarks.append(
                f"{its.unchecked} of {its.unchecked + counted} detections lie where nothing is "
                "labelled, and count neither way."
            )
        if self._is_blind:
            remarks.append("To learn the precision, label a stretch or a file completely.")
        elif its.unchecked and (counted < max(its.unchecked, _FEW) or its.false_alarm_rate is None):
            remarks.append("Precision thus rests on little, and may be far too high.")
        elif 0 < counted < _FEW:
            remarks.append(f"Precision rests on only {counted} detection{'s' * (counted > 1)}.")
        return remarks


def table_of_groups(groups: dict[str, Counts]) -> str:
    """Return a table of the groups, with those that have the most mistakes first."""

    def mistakes(name: str) -> int:
        return groups[name].events - groups[name].hits + groups[name].false_alarms

    rows = [["group", "events", "precision", "recall", "false alarms"]]
    for name in sorted(groups, key=mistakes, reverse=True)[:_MOST_GROUPS]:
        its = groups[name]
        precision = None if its.unchecked and not its.false_alarms else its.precision
        shares = map(_percent, (precision, its.recall))
        rows.append([name, str(its.events), *shares, str(its.false_alarms)])
    more = len(groups) - _MOST_GROUPS
    rest = [f"{more} more groups had no more mistakes than these."] if more > 0 else []
    return "\n".join([*_aligned(rows), *rest])


def _aligned(rows: list[list[str]]) -> list[str]:
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    return ["  ".join([row[0].ljust(first), *map(str.rjust, row[1:], widths)]) for row in rows]


def _ratio(part: int, whole: int) -> float | None:
    return part / whole if whole else None


def _percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.1%}"


def usual_iou(axes: int) -> float:
    """Return the IoU that a hit needs. It is low for boxes in time, which cannot follow motion."""
    return 0.2 if axes == 3 else 0.5


def at_threshold(
    detections: Iterable[Found],
    recordings: Sequence[Recording],
    threshold: float,
    iou: float | None = None,
    durations: Sequence[float] | None = None,
    tolerance: float | None = TOLERANCE,
) -> AtThreshold:
    """Count hits and mistakes at a threshold. Given all candidates, it finds the best one too.

    `iou` is 0.5, or 0.2 for boxes in time. False alarms per hour need the recordings' `durations`
    in seconds. Intervals are also matched by their ends, unless `tolerance` is None.
    """
    ranked = best_first(detections)
    rows = [*ranked[:1], *(row for each in recordings for row in each.rows[:1])]
    axes = len(rows[0].window) // 2 if rows else 1
    iou = usual_iou(axes) if iou is None else iou
    matcher = Matcher(ranked, recordings, iou)
    outcomes, scores = matcher.outcomes(iou), np.array([found.score for found in ranked])
    kept = ranked[: np.count_nonzero(scores >= threshold)]
    if axes == 2:
        amounts = [1.0] * len(recordings)
    else:
        amounts = [0.0] * len(recordings) if durations is None else list(durations)
    tally = _Tally(kept, matcher.unchecked, recordings, amounts, 1 if axes == 2 else _HOUR)
    timed = None
    if axes == 1 and tolerance is not None:
        check_tolerance(tolerance)
        timed = WithinTolerance(tally.counts(tally.rematched(outcomes, tolerance)), tolerance)
    counted = outcomes != IGNORED
    levels, reported, hits = precision_steps(scores[counted], outcomes[counted] == HIT)
    f1s, best = 2 * hits / (reported + tally.events.total()), (0.0, float(threshold))
    if f1s.any():
        place = int(f1s.argmax())
        best = (
            float(f1s[place]),
            _rounded_down(levels[place], max(levels[place + 1 :], default=-inf)),
        )
    per = "picture" if axes == 2 else "hour"
    return AtThreshold(tally.counts(outcomes), float(threshold), iou, per, *best, timed)


def _rounded_down(level: float, next_level: float) -> float:
    """Round a score down to the fewest decimals, at least two, that admit no lower score."""
    rounded = (float(np.floor(level * 10**n + 1e-9)) / 10**n for n in range(2, 10))
    return next((each for each in rounded if next_level < each <= level), float(level))


class _Tally:
    """Counts the outcomes of the best detections, by label."""

    def __init__(
        self,
        kept: Sequence[Found],
        unchecked: NDArray[np.bool_],
        recordings: Sequence[Recording],
        amounts: Sequence[float],
        unit: float,
    ) -> None:
        self._kept, self._unchecked, self._unit = kept, unchecked, unit
        self._files = {r.name: (r, amount) for r, amount in zip(recordings, amounts, strict=True)}
        self._ranks = defaultdict(list)
        for rank, found in enumerate(kept):
            self._ranks[found.path, found.label].append(rank)
        self.events = Counter(e.label for r in recordings for e in r.events if not is_difficult(e))

    def counts(self, outcomes: NDArray[np.int8]) -> dict[str, Counts]:
        hits, wrong, unchecked, rated = (Counter[str]() for _ in range(4))
        for (name, label), ranks in self._ranks.items():
            its = outcomes[ranks]
            hits[label] += int(np.sum(its == HIT))
            wrong[label] += int(np.sum(its == FALSE_ALARM))
            unchecked[label] += int(np.sum(self._unchecked[ranks] & (its != HIT)))
            recording, amount = self._files.get(name, (None, 0))
            if recording and listed_amount(recording, label, amount):
                listed = is_listed(recording, label, self._windows(ranks))
                rated[label] += int(np.sum(listed & (its == FALSE_ALARM)))
        counts = {}
        for label in sorted({*self.events, *hits}):
            counts[label] = Counts(self.events[label], hits[label], wrong[label], unchecked[label])
            if total := sum(listed_amount(r, label, whole) for r, whole in self._files.values()):
                rate = float(self._unit * rated[label] / total)
                counts[label] = replace(counts[label], false_alarm_rate=rate)
        return counts

    def rematched(self, outcomes: NDArray[np.int8], tolerance: float) -> NDArray[np.int8]:
        """Return the outcomes when intervals are matched by their ends instead of by overlap."""
        rematched = np.where((outcomes == IGNORED) | self._unchecked, IGNORED, FALSE_ALARM)
        for (name, label), ranks in self._ranks.items():
            listed = self._files[name][0].events if name in self._files else []
            events = [e.window for e in listed if e.label == label and not is_difficult(e)]
            hits = hits_within(self._windows(ranks), np.reshape(events, (-1, 2)), tolerance)
            rematched[np.compress(hits, ranks)] = HIT
        return rematched.astype(np.int8)

    def _windows(self, ranks: list[int]) -> Floats:
        return np.array([self._kept[rank].window for rank in ranks], np.float64)
