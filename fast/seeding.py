"""Greedy k-means++ (Arthur and Vassilvitskii): first centers that are spread over the data."""

import math
from typing import Any

import numpy as np

from ..reference.types import Floats, Ints
from .jit import is_single, kernel
from .jit.simd import aligned_zeros, load, spread, store, total
from .jit.wide import SINGLES, smaller, width
from .threads import stop_if_unwanted

_TILE = 4  # candidates whose distances are held in registers


def spread_out(x: Floats, count: int, random: np.random.Generator) -> Ints:
    """The numbers of `count` rows, or fewer if no more differ.

    Candidates are drawn by their squared distance from the rows chosen so far, and the one that
    lowers the sum of those distances the most is taken.
    """
    centered = x - x.mean(axis=0, dtype=np.float64)
    centered /= np.abs(centered).max() or 1
    dtype: type[np.floating[Any]] = np.float32 if is_single(x) else np.float64
    points = np.pad(centered.astype(dtype), ((0, -len(x) % SINGLES), (0, 0)))
    lanes, trials = width(points), _TILE * math.ceil((2 + math.log(count)) / _TILE)
    columns = aligned_zeros((len(points) // lanes, x.shape[1], lanes), dtype)
    columns[:] = points.reshape(-1, lanes, x.shape[1]).swapaxes(1, 2)
    least, after = np.zeros(len(points), dtype), np.empty((trials, len(points)), dtype)
    least[: len(x)] = np.inf
    chosen: list[int] = []
    candidates = np.full(trials, random.integers(len(x)))
    while len(chosen) < count:
        stop_if_unwanted()
        best = _best_candidate(columns, points[candidates], least, after)
        chosen.append(candidates[best])
        least[:] = after[best]
        if not (shares := np.cumsum(least, dtype=np.float64))[-1]:
            break
        candidates = np.searchsorted(shares, (1 - random.random(trials)) * shares[-1])
    return np.array(chosen)


@kernel
def _best_candidate(columns: Floats, candidates: Floats, least: Floats, after: Floats) -> int:
    """Also writes what each candidate would leave of the least squared distances."""
    lanes, sums = width(columns), np.zeros(len(candidates))
    for group in range(len(columns)):
        before = load(least, (group * lanes,), lanes)
        for k in range(0, len(candidates), _TILE):
            a = b = c = d = spread(columns.dtype.type(0), lanes)
            tile = candidates[k : k + _TILE]
            for j in range(columns.shape[1]):
                x = load(columns, (group, j, 0), lanes)
                s, t, u, v = x - tile[0, j], x - tile[1, j], x - tile[2, j], x - tile[3, j]
                a, b, c, d = a + s * s, b + t * t, c + u * u, d + v * v
            distances = (
                smaller(a, before),
                smaller(b, before),
                smaller(c, before),
                smaller(d, before),
            )
            for i in range(_TILE):
                store(after, (k + i, group * lanes), distances[i])
                sums[k + i] += total(distances[i])
    return int(sums.argmin())
