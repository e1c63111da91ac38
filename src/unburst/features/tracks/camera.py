"""The part of the flow that the camera causes, modelled as a homography.

The RANSAC here draws the same pairs as OpenCV's `findHomography`, with which released models were
trained. That function is many times slower, since it solves each trial by an eigendecomposition.
"""

import math

import numpy as np
from numpy.typing import NDArray

from ...fast.jit import NO, YES, kernel, subkernel, summing_subkernel
from ...reference.types import Floats, Ints

_SAMPLES = 300  # about this many grid points, before the plain ones are dropped
_LEAST_INLIERS = 25
_TOLERANCE = 1 / 240  # of the short side
_MOST_TRIALS, _MOST_DRAWS, _CONFIDENCE = 200, 10_000, 0.995
_REFINEMENTS = 3
_MULTIPLIER = np.uint64(4164903690)  # of a multiply-with-carry generator


def without_camera(flow: Floats, corners: NDArray[np.bool_]) -> Floats:
    """Subtract the homography that most corners follow. If none fits, the flow is unchanged."""
    height, width = corners.shape
    gap = max(round(math.sqrt(height * width / _SAMPLES)), 1)
    textured = corners[gap // 2 :: gap, gap // 2 :: gap]
    y, x = (gap * index + gap // 2 for index in np.nonzero(textured))
    if len(x) < _LEAST_INLIERS:
        return flow
    points = np.column_stack([x, y]).astype(np.float32)
    tolerance = _TOLERANCE * min(height, width)
    homography, inliers = fit_homography(points, points + flow[y, x], tolerance)
    if inliers < _LEAST_INLIERS:
        return flow
    # A fit to one part of the picture can send another part towards infinity.
    depths = (
        np.array([[0, 0, 1], [width, 0, 1], [0, height, 1], [width, height, 1]]) @ homography[2]
    )
    if not np.all(np.abs(depths - 1) < 0.25):
        return flow
    return _subtract(flow.reshape(height, -1), homography).reshape(flow.shape)


@kernel
def _subtract(flow: Floats, h: Floats) -> Floats:
    """Subtract the motion of homography h. Flow is (height, width · 2), so the loop vectorizes."""
    rest = np.empty_like(flow)
    for y in range(flow.shape[0]):
        for i in range(flow.shape[1] // 2):
            x = np.float64(np.int32(i))
            nearness = 1 / (h[2, 0] * x + h[2, 1] * y + h[2, 2])
            to_x, to_y = h[0, 0] * x + h[0, 1] * y + h[0, 2], h[1, 0] * x + h[1, 1] * y + h[1, 2]
            rest[y, 2 * i] = flow[y, 2 * i] + x - to_x * nearness
            rest[y, 2 * i + 1] = flow[y, 2 * i + 1] + y - to_y * nearness
    return rest


def fit_homography(points: Floats, moved: Floats, tolerance: float) -> tuple[Floats, int]:
    """Fit a homography (3, 3) from `points` (N ≥ 4, 2) to `moved`, and count its inliers."""
    unit = 2.0 ** math.ceil(math.log2(points.max()))  # the equations are best solved near 1
    pairs = np.vstack([points.T, moved.T]).astype(np.float64, order="C") / unit
    entries, inliers = _consensus(pairs, tolerance / unit)
    units = np.array([unit, unit, 1])
    return np.append(entries, 1).reshape(3, 3) * units[:, None] / units, inliers


@kernel
def _consensus(pairs: Floats, tolerance: float) -> tuple[Floats, int]:
    """Run RANSAC on x, y, x′, y′ (4, N). Return eight entries of h and the number of inliers."""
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
    """Draw four pairs that fix a homography, or return False if none can be found.

    The last point must not be in line with two others, and either all triangles flip or none does.
    """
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
    """Return twice a triangle's area, with a sign for its orientation."""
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
    """Improve h by a Gauss-Newton step. With `linear` and h = 0, make the least-squares fit."""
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
