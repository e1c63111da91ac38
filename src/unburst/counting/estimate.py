"""Totals with their intervals, and the model's precision and recall, from an answered audit."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from ..datasets.annotations import Found, Recording
from ..metrics.counts import usual_iou
from ..metrics.matching import HIT, Matcher, best_first
from ..reference import counting
from ..reference.types import Floats, Ints
from ..runtime.errors import InputError, warn
from .record import SearchRecord
from .sample import Sample, is_answered
from .stretches import Partition, Strata, windows_on
from .tally import Group, Grouping
from .verdicts import Said, by_path

FEWEST_STRETCHES = 5  # in a group, for an estimate of its own

_Counts: TypeAlias = dict[tuple[Group, str], Floats]  # by group and label


class Estimate(NamedTuple):
    """A total and its 95% interval. They are NaN where the audit tells nothing."""

    estimate: float = math.nan
    low: float = math.nan
    high: float = math.nan


class AnsweredAudit:
    """A sample with what people marked in it, beside the detections that it was drawn from."""

    def __init__(
        self, sample: Sample, record: SearchRecord, said: Said, marked: Sequence[Found]
    ) -> None:
        self.sample, self._said, self._axes = sample, said, record.axes
        self._partition = partition = Partition(record, sample.length)
        paths = [stretch.path for stretch in sample.stretches]
        is_searched = {*paths} <= {str(file.path) for file in record.files}
        if not (is_searched and partition.digest() == sample.files_digest):
            raise InputError(
                f"{sample.name}: it was drawn from other files than {record.name} covers; give the "
                "detections that it was drawn from, or draw a new sample"
            )
        numbers = partition.locate(paths, np.array([each.window for each in sample.stretches]))
        self._rows = {number: row for row, number in enumerate(numbers.tolist())}
        self._stratum = np.array([stretch.stratum for stretch in sample.stretches])
        self._sizes = np.array([among for _, among in sorted({s[2:] for s in sample.stretches})])
        self._strata = Strata(partition, record.detections, len(paths))
        # A model that has learned the answers is right in the sample, and perhaps only there.
        self.uses_model = self._strata.digest == sample.detections_digest
        self._check_design(numbers)
        self._found = record.detections if self.uses_model else []
        self._marked = marked
        if not self.uses_model:
            warn(
                f"{record.name}: these are not the detections that {sample.name} was drawn from, "
                "so the estimates rest on its answers alone; for narrower intervals, and for "
                "precision and recall, give the earlier detections"
            )

    def unanswered(self, label: str) -> list[str]:
        """The stretches in which this label is not completely marked, each named for a message."""
        return [
            f"{stretch.path} at {', '.join(f'{end:.12g}' for end in stretch.window)}"
            for stretch in self.sample.stretches
            if not is_answered(stretch.window, self._said.get(stretch.path), label)
        ]

    def events_seen(self) -> Counter[str]:
        """The marked events of each label that lie in the sample."""
        homes = self._partition.stretch_of(self._marked).tolist()
        pairs = zip(self._marked, homes, strict=True)
        return Counter(event.label for event, home in pairs if home in self._rows)

    def unsure(self) -> int:
        """The number of rows in the sample with the verdict unsure."""
        weights = (self._weights(path, each.unsure) for path, each in self._said.items())
        return sum(weight > 0 for its in weights for weight in its)

    def more_to_halve(self) -> int:
        """The further stretches that would halve an interval, whose square goes as 1/n − 1/N."""
        drawn, whole = len(self._rows), self._partition.size
        return math.ceil(4 * drawn * whole / (whole + 3 * drawn)) - drawn

    def estimates(
        self, grouping: Grouping, labels: Sequence[str]
    ) -> dict[tuple[Group, str], Estimate]:
        """For these labels, in each group that holds enough of the sample, or is all in it."""
        drawn = Counter(map(grouping.of, self.sample.stretches))
        is_all = not grouping.by or len(self._rows) == self._partition.size
        groups = (
            grouping.seconds() if is_all else [g for g in drawn if drawn[g] >= FEWEST_STRETCHES]
        )
        y, x = self._in_sample(self._marked, grouping), self._in_sample(self._found, grouping)
        strata = self._strata.stratum[self._strata.homes].tolist() if self.uses_model else []
        totals = _counted(self._found, grouping, strata, len(self._sizes))
        crowds, estimates = self._crowds(), {}
        for key in ((group, label) for group in groups for label in labels):
            crowd = crowds.get(key[1], 1.0)
            audit = counting.Audit(y[key], x[key], self._stratum, self._sizes, totals[key], crowd)
            slopes = counting.slopes(audit)
            low, high = counting.interval(audit, slopes)
            estimates[key] = Estimate(counting.total(audit, slopes), low, high)
        return estimates

    def precision_and_recall(self, labels: Sequence[str]) -> dict[str, tuple[float, float]]:
        """The model's own, where each stretch counts for as many as it stands for.

        A detection that reaches out of the labelled part is not judged: its event may be unmarked.
        """
        if not self.uses_model:
            return {}
        right, detected, hit, marked = (defaultdict[str, float](float) for _ in range(4))
        found, iou = by_path(self._found), usual_iou(len(self._axes))
        for path in {stretch.path for stretch in self.sample.stretches} & self._said.keys():
            ranked, said = best_first(found[path]), self._said[path]
            matcher = Matcher(ranked, [Recording(path, said.path, events=said.events)], iou)
            outcomes, hits = matcher.outcomes(iou), set(matcher.found_events(iou))
            windows = windows_on(self.sample.axes, ranked)
            for n, weight in enumerate(self._weights(path, ranked)):
                if weight and is_answered(windows[n].tolist(), said, label := ranked[n].label):
                    detected[label] += weight
                    right[label] += weight * (outcomes[n] == HIT)
            for event, weight in zip(said.events, self._weights(path, said.events), strict=True):
                marked[event.label] += weight
                hit[event.label] += weight * (event in hits)
        return {
            label: (_ratio(right[label], detected[label]), _ratio(hit[label], marked[label]))
            for label in labels
        }

    def _check_design(self, numbers: Ints) -> None:
        """The strata in the file must still describe a draw from these stretches."""
        is_whole = np.array_equal(np.unique(self._stratum), np.arange(len(self._sizes)))
        is_intact = is_whole and self._sizes.sum() == self._partition.size
        if is_intact and self.uses_model:
            is_intact = np.array_equal(self._strata.stratum[numbers], self._stratum)
        if not (is_intact and len(self._rows) == len(numbers)):
            raise InputError(
                f"{self.sample.name}: its stretches or strata were changed; draw the sample again "
                "under another name, and keep its rows as they are"
            )

    def _in_sample(self, events: Sequence[Found], grouping: Grouping) -> _Counts:
        """The events in each drawn stretch."""
        rows = [self._rows.get(home) for home in self._partition.stretch_of(events).tolist()]
        return _counted(events, grouping, rows, len(self._rows))

    def _crowds(self) -> dict[str, float]:
        """For each label, how many of its detections share the stretch of an average one."""
        labels, crowds = np.array([each.label for each in self._found]), {}
        for label in np.unique(labels).tolist():
            counts = np.bincount(self._strata.homes[labels == label])
            crowds[label] = float(counts @ counts / counts.sum())
        return crowds

    def _weights(self, path: str, rows: Sequence[object]) -> list[float]:
        """For each event in a file, the stretches that its own stands for: 0 outside the sample."""
        weights = (self._sizes / np.bincount(self._stratum))[self._stratum]
        homes = self._partition.locate([path] * len(rows), windows_on(self.sample.axes, rows))
        return [weights[self._rows[home]] if home in self._rows else 0.0 for home in homes.tolist()]


def _counted(
    events: Sequence[Found], grouping: Grouping, bins: Sequence[int | None], size: int
) -> _Counts:
    """Count each event in its bin, unless that is None."""
    counts: _Counts = defaultdict(lambda: np.zeros(size))
    for event, number in zip(events, bins, strict=True):
        if number is not None:
            counts[grouping.of(event), event.label][number] += 1
    return counts


def _ratio(part: float, whole: float) -> float:
    return float(part / whole) if whole else math.nan
