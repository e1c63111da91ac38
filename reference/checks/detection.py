"""Argument checks for the chapter `detection`, and for its twins in the fast path."""

import numbers

import numpy as np
from numpy.typing import ArrayLike

from .. import checks
from ..types import Floats, Ints

_LARGEST = 1e15  # of a weight or an end: the fast path multiplies in float32, and counts in int64
_MOST_MOVES, _LARGEST_THUMBNAIL = 1000, 256


def proposing(
    mass: ArrayLike,
    cell_vectors: ArrayLike,
    w: ArrayLike,
    bias: ArrayLike,
    start: ArrayLike,
    stop: ArrayLike,
    floor: float,
    always: int,
) -> tuple[Floats, Floats, Floats, Floats, tuple[Ints, Ints]]:
    q, vectors, _ = checks.window_totals(mass, checks.cell_vectors(cell_vectors), mass)
    weights = _moderate("w", w, "C", vectors.shape[-1])
    checks.number("floor", floor)
    _count("always", always, 2**53)
    ends = checks.windows(start, stop, q.shape[:-1])
    return q, vectors, weights, _moderate("bias", bias, len(weights)), ends


def climbing(
    cell_vectors: ArrayLike,
    shares: ArrayLike,
    w: ArrayLike,
    prior: ArrayLike,
    start: ArrayLike,
    stop: ArrayLike,
    label: ArrayLike,
    moves: int,
) -> tuple[Floats, Floats, Floats, Floats, tuple[Ints, Ints], Ints]:
    vectors = checks.cell_vectors(cell_vectors)
    *grid, length = vectors.shape
    parts = _moderate("shares", shares, "P", 2 * len(grid))
    checks.number("the largest share", float(np.abs(parts).max()), 0, 4)
    weights = _moderate("w", w, "C", len(parts), length)
    by_size = _moderate("prior", prior, len(weights), *["sizes"] * len(grid))
    first, last = checks.windows(start, stop, tuple(grid))
    labels = _labels(label, len(first), len(weights))
    if (last - first > by_size.shape[1:]).any():
        raise ValueError(f"no window may be larger than the prior's sizes, {by_size.shape[1:]}")
    _count("moves", moves, _MOST_MOVES)
    return vectors, parts, weights, by_size, (first, last), labels


def suppressing(
    start: ArrayLike,
    stop: ArrayLike,
    label: ArrayLike,
    score: ArrayLike,
    max_overlap: float,
    max_covered: float,
) -> tuple[Floats, Floats, Ints, Floats]:
    scores = checks.floats("score", score)
    first = _moderate("start", start, scores.size, "D")
    last = _moderate("stop", stop, *first.shape)
    if scores.ndim != 1 or first.shape[1] > 3 or (last - first < 1e-3).any():
        raise ValueError("each score needs a window on 1 to 3 axes, with stop − start ≥ 0.001")
    checks.number("max_overlap", max_overlap, 0, 1)
    checks.number("max_covered", max_covered, 0, 1)
    return first, last, _labels(label, len(scores), 2**53), scores


def thumbnails(
    picture: ArrayLike, start: ArrayLike, stop: ArrayLike, size: int, context: float
) -> tuple[Floats, tuple[Ints, Ints]]:
    values = checks.floats("picture", picture)
    if values.ndim not in (2, 3):
        raise ValueError(f"picture must be (*grid, B) on 1 or 2 axes, got shape {values.shape}")
    values = _moderate("picture", values, *["n"] * values.ndim)
    _count("size", size, _LARGEST_THUMBNAIL)
    checks.number("size", size, 1)
    checks.number("context", context, 0, 4)
    return values, checks.windows(start, stop, values.shape[:-1])


def _moderate(name: str, value: ArrayLike, *shape: int | str) -> Floats:
    """Check an array's shape and magnitude. A string in `shape` stands for any positive length."""
    array = checks.floats(name, value)
    pairs = zip(array.shape, shape, strict=False)
    fits = all(n > 0 if isinstance(wanted, str) else n == wanted for n, wanted in pairs)
    if array.ndim != len(shape) or not fits:
        raise ValueError(
            f"{name} must have shape ({', '.join(map(str, shape))}), got {array.shape}"
        )
    if np.abs(array).max(initial=0) > _LARGEST:
        raise ValueError(f"{name} must stay below {_LARGEST:.0e} in magnitude")
    return array


def _labels(value: ArrayLike, count: int, beyond: int) -> Ints:
    labels = checks.integers("label", value)
    if labels.shape != (count,) or ((labels < 0) | (labels >= beyond)).any():
        raise ValueError(f"label needs {count} numbers from 0 to {beyond - 1}, got {value!r}")
    return labels


def _count(name: str, value: int, most: int) -> None:
    if not isinstance(value, numbers.Integral) or not 0 <= value <= most:
        raise ValueError(f"{name} must be a whole number from 0 to {most}, got {value!r}")
