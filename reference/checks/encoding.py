"""Checks of vectors, descriptors, vocabularies and classifiers."""

import numbers
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..types import Floats, Ints, Mixture
from .values import finite, floats, integers, not_negative, real

MOST_REGIONS = 1024


def rows(value: ArrayLike) -> NDArray[Any]:
    """Check finite vectors that lie along the last axis."""
    return unread_rows(finite("x", value))


def unread_rows(value: ArrayLike) -> NDArray[Any]:
    """Check as `rows` does, but leave NaN and infinity to the caller."""
    x = real("x", value)
    if x.ndim == 0 or x.shape[-1] == 0:
        raise ValueError(f"x needs at least one bin on its last axis, got shape {x.shape}")
    return x


def blocks(value: ArrayLike, block: int) -> NDArray[Any]:
    """Check vectors (…, K·block), and reshape them to (…, K, block)."""
    x = rows(value)
    if not isinstance(block, numbers.Integral) or block < 1 or x.shape[-1] % int(block):
        raise ValueError(f"block must be a whole number that divides {x.shape[-1]}, got {block!r}")
    return x.reshape(*x.shape[:-1], x.shape[-1] // int(block), int(block))


def deviations(value: ArrayLike, length: int) -> Floats:
    return _amounts("deviations", value, length)


def sample_weight(value: ArrayLike | None, count: int) -> Floats:
    return np.ones(count) if value is None else _amounts("sample_weight", value, count)


def histograms(x: ArrayLike, y: ArrayLike | None) -> tuple[NDArray[Any], NDArray[Any]]:
    """Check two sets of non-negative rows of one length. Without y, return x twice."""
    first = finite("x", x)
    second = first if y is None else finite("y", y)
    if first.ndim != 2 or second.ndim != 2 or not 0 < first.shape[1] == second.shape[1]:
        raise ValueError(
            f"x and y must have shapes (N, n) and (M, n), got {first.shape} and {second.shape}"
        )
    not_negative(x=first, y=second)
    if float(max(first.max(initial=0), second.max(initial=0))) * first.shape[1] > 1e300:
        raise ValueError("the rows of x and y must add up to less than 1e300")
    return first, second


def pyramid(
    positions: ArrayLike, levels: ArrayLike, count: int | None = None
) -> tuple[Floats, Ints]:
    """Check `count` positions (N, D) from 0 to 1, and each level's parts on each axis (L, D)."""
    where, parts = floats("positions", positions), integers("levels", levels)
    if parts.ndim != 2 or parts.size == 0 or parts.min() < 1:
        raise ValueError(f"levels must be positive, with shape (L, D), got {levels!r}")
    if parts.prod(axis=1, dtype=float).sum() > MOST_REGIONS:
        raise ValueError(f"levels may hold {MOST_REGIONS} regions at most, got {levels!r}")
    if where.ndim != 2 or where.shape[1] != parts.shape[1] or count not in (None, len(where)):
        raise ValueError(
            f"positions must have shape ({'N' if count is None else count}, {parts.shape[1]}), "
            f"got {where.shape}"
        )
    if where.min(initial=0) < 0 or where.max(initial=0) > 1:
        raise ValueError(f"positions must lie in [0, 1], got {where.min()} to {where.max()}")
    return where, parts


def descriptors(value: ArrayLike, model: Floats) -> NDArray[Any]:
    """Check descriptors (N, d) against means or centers (K, d). N may be 0."""
    return unread_descriptors(finite("descriptors", value), model)


def unread_descriptors(value: ArrayLike, model: Floats) -> NDArray[Any]:
    """Check as `descriptors` does, but leave NaN and infinity to the caller."""
    x = real("descriptors", value)
    if x.ndim != 2 or x.shape[1] != model.shape[1]:
        raise ValueError(
            f"descriptors must have shape (N, {model.shape[1]}) to fit a vocabulary of shape "
            f"{model.shape}, got {x.shape}"
        )
    return x


def centers(value: ArrayLike, name: str = "centers") -> Floats:
    array = floats(name, value)
    if array.ndim != 2 or array.size == 0:
        raise ValueError(f"{name} must have shape (K, d) with K, d ≥ 1, got {array.shape}")
    return array


def mixture(weights: ArrayLike, means: ArrayLike, variances: ArrayLike) -> Mixture:
    model = Mixture(
        floats("weights", weights), centers(means, "means"), floats("variances", variances)
    )
    if model.weights.shape != model.means.shape[:1] or model.variances.shape != model.means.shape:
        raise ValueError(
            "weights, means and variances must have shapes (K,), (K, d) and (K, d), got "
            f"{model.weights.shape}, {model.means.shape} and {model.variances.shape}"
        )
    for name, array in (("weights", model.weights), ("variances", model.variances)):
        if array.min() <= 0:
            raise ValueError(f"{name} must be positive, got {array.min()}")
    return model


def classifier(w: ArrayLike, length: int) -> Floats:
    array = floats("w", w)
    if array.shape != (length,):
        raise ValueError(f"w must have shape ({length},), got {array.shape}")
    return array


def classifiers(w: ArrayLike, length: int) -> Floats:
    """Check one classifier (F,), or several (C, F)."""
    array = floats("w", w)
    if array.ndim not in (1, 2) or array.shape[-1] != length:
        raise ValueError(f"w must have shape ({length},) or (C, {length}), got {array.shape}")
    return array


def _amounts(name: str, value: ArrayLike, length: int) -> Floats:
    array = floats(name, value)
    if array.shape != (length,):
        raise ValueError(f"{name} must have shape ({length},), got {array.shape}")
    not_negative(**{name: array})
    return array
