"""The homography that most pairs of points agree on, by RANSAC.

It tries the same pairs as OpenCV's `findHomography`, with which released models were trained. That
takes many times as long, since it solves each trial by an eigendecomposition.
"""

import math

import numpy as np

from ...fast.jit import kernel
from ...fast.jit.subkernels import NO, YES, subkernel, summing_subkernel
from ...reference.types import Floats, Ints

_MOST_TRIALS, _MOST_DRAWS, _CONFIDENCE = 200, 10_000, 0.995
_REFINEMENTS = 3
_MULTIPLIER = np.uint64(4164903690)  # of a multiply-with-carry generator


def fit_homography(points: Floats, moved: Floats, tolerance: float) -> tuple[Floats, int]:
    """For 4 or more points (N, 2): the matrix (3, 3), and how many it takes to within tolerance."""
    unit = 2.0 ** math.ceil(math.log2(points.max()))  # the equations are best solved near 1
    pairs = np.vstack([points.T, moved.T]).astype(np.float64, order="C") / unit
    entries, inliers = _consensus(pairs, tolerance / unit)
    units = np.array([unit, unit, 1])
    return np.append(entries, 1).reshape(3, 3) * units[:, None] / units, inliers


@kernel
def _consensus(pairs: Floats, tolerance: float) -> tuple[Floats, int]:
    """`pairs` is x, y, x′, y′ (4, N). Returns the first eight entries; the ninth is 1."""
    best, tried, equations = np.zeros(8), np.empty(8), np.empty((8, 9))
    four, inliers = np.empty(4, np.int64), np.empty(pairs.shape[1], np.int64)
    state, most, trial, trials = np.full(1, 2**64 - 1, np.uint64), 0, 0, _MOST_TRIALS
    while trial < trials and _draw(pairs, state, four):
        trial += 1
        tried[:] = 0
        _improve(pairs, four, YES, equations, tried)
        count = _list_inliers(pairs, tried, tolerance, inliers)
        if count > max(most, 3):
            best, most = tried.copy(), count
            spoiled = max(1 - (count / len(inliers)) ** 4, 1e-300)  # the chance of a bad draw
            trials = round(min(math.log(1 - _CONFIDENCE) / math.log(spoiled), trials))
    if not most:
        return best, 0
    agreeing = inliers[: _list_inliers(pairs, best, tolerance, inliers)]
    best[:] = 0
    for step in range(1 + _REFINEMENTS):
        _improve(pairs, agreeing, NO if step else YES, equations, best)
    return best, _list_inliers(pairs, best, tolerance, inliers)


@subkernel
def _draw(pairs: Floats, state: Ints, four: Ints) -> bool:
    """Four pairs whose last is in line with no two others, and whose triangles flip alike."""
    for _ in range(_MOST_DRAWS):
        n = 0
        while n < 4:
            state[0] = np.uint32(state[0]) * _MULTIPLIER + (state[0] >> np.uint64(32))
            four[n], is_new = np.int64(np.uint32(state[0])) % pairs.shape[1], True
            for earlier in range(n):
                is_new &= four[earlier] != four[n]
            n += is_new
        flipped, flat = 0, False
        for a, b, c in ((0, 1, 2), (1, 2, 3), (0, 2, 3), (0, 1, 3)):
            corners = four[a], four[b], four[c]
            areas = _area(pairs[0], pairs[1], *corners) * _area(pairs[2], pairs[3], *corners)
            flipped += areas < 0
            flat |= c == 3 and areas == 0
        if not flat and flipped % 4 == 0:
            return True
    return False


@subkernel
def _area(x: Floats, y: Floats, a: int, b: int, c: int) -> float:
    """Twice a triangle's, with a sign for its orientation."""
    area: float = (x[a] - x[c]) * (y[b] - y[c]) - (y[a] - y[c]) * (x[b] - x[c])
    return area


@subkernel
def _list_inliers(pairs: Floats, h: Floats, tolerance: float, inliers: Ints) -> int:
    count = 0
    for n in range(pairs.shape[1]):
        x, y = pairs[0, n], pairs[1, n]
        depth = h[6] * x + h[7] * y + 1
        across = h[0] * x + h[1] * y + h[2] - depth * pairs[2, n]
        down = h[3] * x + h[4] * y + h[5] - depth * pairs[3, n]
        inliers[np.uint64(count)] = n
        count += across * across + down * down <= (tolerance * depth) ** 2
    return count


@summing_subkernel
def _improve(pairs: Floats, chosen: Ints, linear: bool, equations: Floats, h: Floats) -> None:
    """A Gauss-Newton step on the distances or, from h = 0, the `linear` least-squares fit."""
    equations[:] = 0
    for n in chosen:
        w = 1 / (h[6] * pairs[0, n] + h[7] * pairs[1, n] + 1)
        x, y = w * pairs[0, n], w * pairs[1, n]
        for axis in range(2):
            at, target = 3 * axis, pairs[2 + axis, n]
            reached = h[at] * x + h[at + 1] * y + h[at + 2] * w
            lever = -target if linear else -reached
            row = x, y, w, lever * x, lever * y, target - reached
            places = at, at + 1, at + 2, 6, 7, 8
            for i in range(5):
                for j in range(6):
                    equations[places[i], places[j]] += row[i] * row[j]
    for pivot in range(8):  # normal equations need no exchange of rows
        for i in range(8):
            factor = equations[i, pivot] / equations[pivot, pivot] if i != pivot else 0.0
            for j in range(9):
                equations[i, j] -= factor * equations[pivot, j]
    for i in range(8):
        h[i] += equations[i, 8] / equations[i, i]
