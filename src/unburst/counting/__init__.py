"""Counts of what a model found, corrected by verdicts and estimated from an audit."""
