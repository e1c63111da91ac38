"""Counts of what a model found, corrected by verdicts and estimated from an audit."""

from .counts import Counts, count
from .sample import Sample, Stretch, audit, read_sample

__all__ = ["Counts", "Sample", "Stretch", "audit", "count", "read_sample"]
