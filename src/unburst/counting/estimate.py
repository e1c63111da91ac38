"""Totals with their intervals, and the model's precision and recall, from an answered audit."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import TypeAlias

import numpy as np

from ..datasets.annotations import Found, Recording
from ..metrics.counts import usual_iou
from ..metrics.matching import HIT, Matcher, best_first
from ..reference import counting
from ..reference.types import Floats, Ints
from ..runtime.errors import InputError, warn
from .groups import Group, Grouping
from .record import SearchRecord, windows_on
from .sample import AuditSample, Partition, Strata, is_answered
from .verdicts import Said, by_path

FEWEST_STRETCHES = 5  # in a group, for an estimate of its own
_FEWEST_EVENTS = 5  # in the sample; with fewer, it cannot show how they cluster

_Counts: TypeAlias = dict[tuple[Group, str], Floats]  # by group and label


class AnsweredAudit:
    """An audit's sample, the events that people marked in it, and the model's detections."""

    def __init__(
        self, sample: AuditSample, record: SearchRecord, said: Said, marked: Sequence[Found]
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
        # A model that has learned the audit's answers would look too good, so it is not used.
        self.uses_model = self._strata.digest == sample.detections_digest
        self._check_design(numbers)
        self._found = record.detections if self.uses_model else []
        self._marked = marked
        if not self.uses_model:
            warn(
                f"{record.name}: these are not the detections that {sample.name} was drawn from, "
                "so the estimates rest on its answers alone; for narrower intervals, and for "
                "precision and recall, give the earlier detections, which predict kept as a backup"
            )

    def answered_labels(self, labels: list[str]) -> list[str]:
        """Return the labels that are answered in every stretch, and warn of the others.

        They get no estimate, because the stretches that a person skips may be the hard ones.
        """
        sample, said = self.sample, list(self._said.values())
        if all(sample.answered(said)):
            return labels
        answered = {label: sample.answered(said, label) for label in labels}
        if lacking := [label for label in labels if not all(answered[label])]:
            flags = answered[lacking[0]]
            first = sample.stretches[flags.index(False)]
            place = f"{first.path} at {', '.join(f'{end:.12g}' for end in first.window)}"
            which = "" if lacking == labels else f" of {', '.join(lacking)}"
            warn(
                f"{sample.name}: {flags.count(False)} of {len(flags)} {sample.noun} "
                f"are unanswered, first {place}, so there is no estimate{which}; mark their "
                "events, and give each the verdict complete"
            )
        return [label for label in labels if label not in lacking]

    def notes(self, labels: list[str]) -> list[str]:
        """Return what a reader of these labels' estimates should know, in sentences."""
        drawn, whole = len(self._rows), self._partition.size
        if drawn == whole:
            notes = ["The audit covers everything, so its totals are exact."]
        else:  # the square of an interval's width goes as 1/n − 1/N
            size = math.ceil(4 * drawn * whole / (whole + 3 * drawn))
            notes = [
                f"The intervals are for 95%, from {drawn} {self.sample.noun}. About {size - drawn} "
                f"more would halve them: repeat the audit with a size of {size}."
            ]
            seen = self._in_sample(self._marked, Grouping((), self._partition.files, {}))
            sums = {label: round(seen[(), label].sum()) for label in labels}
            if few := [f"{label} ({n})" for label, n in sums.items() if n < _FEWEST_EVENTS]:
                notes.append(
                    f"The audit has too few events for a reliable interval: {', '.join(few)}."
                )
        weights = (self._weights(path, each.unsure) for path, each in self._said.items())
        if unsure := sum(map(np.count_nonzero, weights)):
            notes.append(f"The estimates leave out what is marked unsure in the audit ({unsure}).")
        return notes

    def estimates(
        self, grouping: Grouping, labels: Sequence[str]
    ) -> dict[tuple[Group, str], tuple[float, float, float]]:
        """Return a total and its 95% interval for each label and group with enough stretches."""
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
            estimates[key] = counting.total(audit, slopes), *counting.interval(audit, slopes)
        return estimates

    def precision_and_recall(self, labels: Sequence[str]) -> dict[str, tuple[float, float]]:
        """Return each label's precision and recall, with stretches weighted by their strata.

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
        """Raise an InputError unless the sample's strata describe a draw from these stretches."""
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
        """Count the events in each drawn stretch."""
        rows = [self._rows.get(home) for home in self._partition.stretch_of(events).tolist()]
        return _counted(events, grouping, rows, len(self._rows))

    def _crowds(self) -> dict[str, float]:
        """Return for each label the mean, over its detections, of their stretch's count."""
        labels, crowds = np.array([each.label for each in self._found]), {}
        for label in np.unique(labels).tolist():
            counts = np.bincount(self._strata.homes[labels == label])
            crowds[label] = float(counts @ counts / counts.sum())
        return crowds

    def _weights(self, path: str, rows: Sequence[object]) -> list[float]:
        """Return the sampling weight of each row's stretch, or 0 if that was not drawn."""
        weights = (self._sizes / np.bincount(self._stratum))[self._stratum]
        homes = self._partition.locate([path] * len(rows), windows_on(self.sample.axes, rows))
        return [weights[self._rows[home]] if home in self._rows else 0.0 for home in homes.tolist()]


def _counted(
    events: Sequence[Found], grouping: Grouping, bins: Sequence[int | None], size: int
) -> _Counts:
    """Count the events in each bin, by group and label. Those whose bin is None are skipped."""
    counts: _Counts = defaultdict(lambda: np.zeros(size))
    for event, number in zip(events, bins, strict=True):
        if number is not None:
            counts[grouping.of(event), event.label][number] += 1
    return counts


def _ratio(part: float, whole: float) -> float:
    return float(part / whole) if whole else math.nan
