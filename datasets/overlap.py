"""How much windows (n, 2D) and (m, 2D) overlap. A window is its starts, then its ends."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats: TypeAlias = NDArray[np.floating[Any]]

ROUNDING = 1e-9  # decimal times must not miss a threshold by rounding


def overlaps(a: ArrayLike, b: ArrayLike) -> Floats:
    """Return the IoU (n, m) of windows (n, 2D) and (m, 2D), each its starts and then its ends."""
    first, second = (np.array(each, dtype=np.float64, ndmin=2) for each in (a, b))
    if not first.size or not second.size:
        return np.zeros([len(each) if each.size else 0 for each in (first, second)])
    if not first.shape[1:] == second.shape[1:] == (first.shape[1] // 2 * 2,):
        raise ValueError(f"windows must be (n, 2D) and (m, 2D), got {first.shape}, {second.shape}")
    shared = intersections(first, second)
    union = np.add.outer(volumes(first), volumes(second)) - shared
    ratio: Floats = shared / np.where(shared > 0, union, 1)
    return ratio


def intersections(first: Floats, second: Floats) -> Floats:
    axes, shared = first.shape[1] // 2, np.ones((len(first), len(second)))
    for axis in range(axes):
        start = np.maximum.outer(first[:, axis], second[:, axis])
        end = np.minimum.outer(first[:, axes + axis], second[:, axes + axis])
        shared *= np.maximum(end - start, 0.0)
    return shared


def volumes(windows: Floats) -> Floats:
    """Return the size of each window: its length, its area, or its area times its length."""
    starts, ends = np.hsplit(windows, 2)
    return np.asarray(np.prod(ends - starts, axis=1))


def joined(spans: ArrayLike) -> Floats:
    """Sort intervals (n, 2), and join those that touch or overlap."""
    pairs = np.reshape(np.asarray(spans, np.float64), (-1, 2))
    starts, ends = np.sort(pairs, axis=0).T
    gaps = np.flatnonzero(starts[1:] > ends[:-1])
    return np.column_stack([np.r_[starts[:1], starts[gaps + 1]], np.r_[ends[gaps], ends[-1:]]])
