"""Measuring detections from any source. Labels of whole files are measured in `classes`."""

from .counts import AtThreshold, Counts, at_threshold
from .detections import (
    OVERLAPS,
    PROTOCOLS,
    Curve,
    Evaluation,
    average_precision,
    evaluate,
    ranked_hits,
)
from .matching import overlaps

__all__ = [
    "OVERLAPS",
    "PROTOCOLS",
    "AtThreshold",
    "Counts",
    "Curve",
    "Evaluation",
    "at_threshold",
    "average_precision",
    "evaluate",
    "overlaps",
    "ranked_hits",
]
