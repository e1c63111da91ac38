"""The candidates to review, from a CSV file or from Python, with what is known of their search."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from ..counting.record import Detections, open_record
from ..datasets.annotations import Found
from ..datasets.reading import Reading
from ..runtime.errors import InputError, warn

_LEAST_LIKELY_THRESHOLD, _USUAL_THRESHOLD = 0.1, 0.5


class Source(NamedTuple):
    """All paths are absolute, so that verdicts hold wherever they are saved."""

    name: str
    listed: list[Found]  # a score is NaN if there is none
    near_misses: list[Found]
    threshold: float
    labels: Sequence[str]
    kind: str | None
    reading: Reading


def open_source(found: Detections, threshold: float | None, reading: dict[str, Any]) -> Source:
    """A given threshold and reading options take the place of those that `predict` used."""
    record = open_record(found, **reading)
    listed, misses = list(record.detections), list(record.near_misses)
    if threshold is None:
        threshold = record.threshold
    if threshold is None:
        threshold = _guess_threshold(record.name, listed)
    elif not math.isfinite(threshold):
        raise InputError(f"threshold must be a number, got {threshold!r}")
    return Source(
        record.name, listed, misses, threshold, record.labels, record.kind, record.reading
    )


def _guess_threshold(name: str, listed: list[Found]) -> float:
    """The lowest score, unless that is a probability too low to have passed any."""
    if not (scores := [each.score for each in listed if not math.isnan(each.score)]):
        return 0.0
    is_unfiltered = 0 <= min(scores) < _LEAST_LIKELY_THRESHOLD and max(scores) <= 1
    guess = _USUAL_THRESHOLD if is_unfiltered else min(scores)
    warn(f"{name}: the threshold is not known, and is taken as {guess:.3g}; give it as --threshold")
    return guess
