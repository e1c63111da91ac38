"""Measuring detections from any source. Labels of whole files are measured in `classes`."""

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
    "Curve",
    "Evaluation",
    "average_precision",
    "evaluate",
    "overlaps",
    "ranked_hits",
]
