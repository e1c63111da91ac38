"""Accuracy, average precision and confusion, for labels of whole files.

Targets (files, labels) hold 1 where a file has the label, −1 where not, and 0 where it counts
neither way.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..datasets.annotations import Metric, Recording
from ..reference.types import Floats, Ints

METRIC_NAMES = {"accuracy": "mean class accuracy", "ap": "mean AP", "voc07": "mean 11-point AP"}


@dataclass(frozen=True)
class ClassEvaluation:
    """A classifier's results, from 0 to 1, for each label that has files.

    `confusion` counts files by true label (rows) and predicted one, both in the order of `labels`.
    It and the accuracies exist only where every file has one label.
    """

    metric: Metric
    labels: tuple[str, ...]
    files: dict[str, int]
    ap: dict[str, float]
    confusion: Ints | None

    @property
    def class_accuracy(self) -> dict[str, float]:
        if self.confusion is None:
            return {}
        right = dict(zip(self.labels, self.confusion.diagonal().tolist(), strict=True))
        return {label: right[label] / count for label, count in self.files.items()}

    @property
    def accuracy(self) -> float | None:
        """The mean over classes, so that a large class does not hide a small one."""
        return None if self.confusion is None else float(np.mean([*self.class_accuracy.values()]))

    @property
    def overall_accuracy(self) -> float | None:
        return (
            None if self.confusion is None else float(self.confusion.trace() / self.confusion.sum())
        )

    @property
    def mean_ap(self) -> float:
        return float(np.mean(list(self.ap.values())))

    def as_dict(self) -> dict[str, Any]:
        classes = {
            label: {
                "files": count,
                "accuracy": self.class_accuracy.get(label),
                "ap": self.ap[label],
            }
            for label, count in self.files.items()
        }
        return {
            "metric": self.metric,
            "accuracy": self.accuracy,
            "overall_accuracy": self.overall_accuracy,
            "mean_ap": self.mean_ap,
            "classes": classes,
            "labels": list(self.labels),
            "confusion": None if self.confusion is None else self.confusion.tolist(),
        }

    def __str__(self) -> str:
        each = self.class_accuracy
        rows = [(name, n, each.get(name), self.ap[name]) for name, n in self.files.items()]
        rows.append(("mean", sum(self.files.values()), self.accuracy, self.mean_ap))
        width = max(len("label"), *(len(row[0]) for row in rows))
        ap_name = "AP 11-pt" if self.metric == "voc07" else "AP"
        lines = [f"{'label':{width}}   files{'  accuracy' * bool(each)}{ap_name:>10}"]
        for label, count, *figures in rows:
            shown = "".join(f"{100 * figure:10.1f}" for figure in figures if figure is not None)
            lines.append(f"{label:{width}}{count:8}{shown}")
        return "\n".join(lines)


def label_targets(items: Sequence[Recording], labels: Sequence[str]) -> Ints:
    column = {label: n for n, label in enumerate(labels)}
    targets = np.full((len(items), len(labels)), -1, np.int8)
    for row, item in zip(targets, items, strict=True):
        row[[column[label] for label in item.ignored if label in column]] = 0
        row[[column[label] for label in item.labels]] = 1
    return targets


def evaluate_classes(
    scores: Floats, targets: Ints, labels: Sequence[str], metric: Metric
) -> ClassEvaluation:
    counts, ap = np.sum(targets > 0, axis=0).tolist(), class_ap(scores, targets, metric).tolist()
    present = [n for n, count in enumerate(counts) if count]
    return ClassEvaluation(
        metric,
        tuple(labels),
        {labels[n]: counts[n] for n in present},
        {labels[n]: ap[n] for n in present},
        _confusion(scores, targets) if metric == "accuracy" else None,
    )


def mean_score(
    scores: Floats, targets: Ints, metric: Metric, weights: Floats | None = None
) -> float:
    """Return the metric's mean over the labels that have files. `weights` weigh the files."""
    if weights is not None:
        scores, targets, weights = scores[weights > 0], targets[weights > 0], weights[weights > 0]
    present = np.any(targets > 0, axis=0)
    if not present.any():
        return 0.0
    if metric != "accuracy":
        return float(class_ap(scores, targets, metric, weights)[present].mean())
    confusion = _confusion(scores, targets, weights)
    return float(np.mean(confusion.diagonal()[present] / confusion.sum(axis=1)[present]))


def class_ap(
    scores: Floats, targets: Ints, metric: Metric, weights: Floats | None = None
) -> Floats:
    """Return each label's AP, uninterpolated or as in VOC 2007. Equal scores rank together."""
    found = np.zeros(targets.shape[1])
    for label in np.flatnonzero(np.any(targets > 0, axis=0)):
        counted = targets[:, label] != 0
        its = None if weights is None else weights[counted]
        _, ranked, hits = precision_steps(scores[counted, label], targets[counted, label] > 0, its)
        precision = hits / ranked
        if metric == "voc07":  # in integers, since floats would miss a recall of 0.3
            found[label] = np.mean([precision[10 * hits >= n * hits[-1]].max() for n in range(11)])
        else:
            found[label] = precision @ np.diff(hits, prepend=0) / hits[-1]
    return found


def precision_steps(
    scores: Floats, positive: Any, weights: Floats | None = None
) -> tuple[Floats, Ints, Ints]:
    """Return the distinct scores, best first, and how many files and positives reach each."""
    levels, level = np.unique(-scores, return_inverse=True)
    hits = np.bincount(level, positive if weights is None else positive * weights)
    return -levels, np.bincount(level, weights).cumsum(), hits.cumsum()


def _confusion(scores: Floats, targets: Ints, weights: Floats | None = None) -> Any:
    confusion = np.zeros((targets.shape[1],) * 2, np.int64 if weights is None else np.float64)
    np.add.at(
        confusion,
        (targets.argmax(axis=1), scores.argmax(axis=1)),
        1 if weights is None else weights,
    )
    return confusion
