"""Scoring windows on a grid of cells, and finding the best: see docs/theory/search.md."""
