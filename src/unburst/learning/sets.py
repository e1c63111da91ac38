"""The sets of descriptors that encoders take: read, sampled, and joined into batches."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..fast.moments import PIECE
from ..reference import checks
from ..reference.types import Floats, Ints

# A batch's descriptors and vectors should stay in the cache.
_NUMBERS_IN_A_BATCH, _ENTRIES_IN_A_BATCH = 2**17, 2**20


@dataclass(frozen=True)
class Weighted:
    """One sample's descriptors (N, d), each of which counts as often as its weight (N,) says."""

    descriptors: ArrayLike
    weights: ArrayLike


class Set(NamedTuple):
    descriptors: Floats  # (N, d)
    weights: Floats  # (N,)


class Batch(NamedTuple):
    """Several sets, one after the other."""

    descriptors: Floats
    owner: Ints
    weights: Floats


def read_sets(X: Iterable[ArrayLike | Weighted], d: int | None, first: int = 0) -> list[Set]:
    """Shapes and weights are checked, but the descriptors' values are not read."""
    sets = []
    for n, given in enumerate(X, first):
        values, weights = (
            (given.descriptors, given.weights) if isinstance(given, Weighted) else (given, None)
        )
        x = np.empty(0) if values is None else checks.real(f"X[{n}]", values)  # None: OpenCV's way
        if x.shape != (0,):
            d = x.shape[-1] if d is None and x.ndim == 2 else d
            if x.ndim != 2 or x.shape[1] != d or not d:
                raise ValueError(
                    f"X must be a list of arrays (N, {d or 'd'}), but X[{n}] has shape {x.shape}"
                )
        sets.append((x, checks.sample_weight(weights, len(x))))
    return [Set(x.reshape(len(x), d or 0), weights) for x, weights in sets]


def check_finite(sets: list[Set], first: int = 0) -> None:
    for n, (x, _) in enumerate(sets, first):
        checks.finite(f"X[{n}]", x)


def batches(sets: list[Set], entries: int) -> list[slice]:
    """Runs of small sets of one type, for vectors of so many entries. A large set is alone."""
    spans: list[slice] = []
    rows = 0
    for n, (x, _) in enumerate(sets):
        rows += len(x)
        start = spans[-1].start if spans else n
        fits = rows <= min(PIECE, _NUMBERS_IN_A_BATCH // x.shape[1])
        fits &= (n + 1 - start) * entries <= _ENTRIES_IN_A_BATCH
        if spans and fits and x.dtype == sets[start].descriptors.dtype:
            spans[-1] = slice(start, n + 1)
        else:
            spans.append(slice(n, n + 1))
            rows = len(x)
    return spans


def join(sets: list[Set]) -> Batch:
    x, weights = sets[0] if len(sets) == 1 else map(np.concatenate, zip(*sets, strict=True))
    return Batch(x, np.repeat(np.arange(len(sets)), [len(each) for each, _ in sets]), weights)


def draw(sets: list[Set], most: int, random: np.random.RandomState) -> Floats:
    """Up to `most` descriptors, by weight."""
    weights = np.concatenate([np.empty(0), *(weights for _, weights in sets)])
    usable = np.flatnonzero(weights)
    if not len(usable):
        raise ValueError("X holds no descriptors to learn from")
    if np.ptp(weights[usable]) > 0:
        count = min(most, 4 * len(usable))
        usable = random.choice(usable, count, p=weights[usable] / weights.sum())
    chosen = np.sort(random.permutation(usable)[:most])
    ends = np.cumsum([0, *(len(x) for x, _ in sets)])
    parts = np.split(chosen, np.searchsorted(chosen, ends[1:-1]))
    rows = [x[part - first] for (x, _), part, first in zip(sets, parts, ends, strict=False)]
    return np.concatenate(rows, dtype=np.float64)
