"""Counts of what a model found, corrected by verdicts and estimated from an audit."""

from .counts import CountTable, count
from .sample import AuditSample, DrawnStretch, audit, read_sample

__all__ = ["AuditSample", "CountTable", "DrawnStretch", "audit", "count", "read_sample"]
