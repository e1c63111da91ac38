"""Dense trajectories at one scale, described by motion boundary histograms (Wang et al.)."""

import math

import cv2
import numpy as np

from ..fast.jit import kernel
from ..reference.types import Floats, Ints
from .base import MBH_LENGTH, PATCH, STEPS, Frame

_STRIDE = 5
_QUALITY = 0.001


class Tracker:
    """Follows points through the frames of one size, holding only the last STEPS of them."""

    def __init__(self, width: int, height: int) -> None:
        self.size = (width, height)
        capacity = STEPS * (width // _STRIDE) * (height // _STRIDE)
        self._points = np.empty((capacity, STEPS + 1, 2), np.float32)
        self._ages = np.empty(capacity, np.int64)
        self._histograms = np.zeros((STEPS, height + 1, width + 1, 16), np.float32)
        self._count = self._frames = 0

    def step(self, frame: Frame, flow: Floats) -> Floats:
        """Take a frame and its flow to the next. Returns the MBH (n, 192) of tracks that end."""
        corners = np.asarray(cv2.cornerMinEigenVal(frame, 3, ksize=3), np.float32)
        count = _seed(corners, _QUALITY * corners.max(), self._points, self._ages, self._count)
        along_x, along_y = cv2.Sobel(flow, -1, 1, 0, ksize=1), cv2.Sobel(flow, -1, 0, 1, ksize=1)
        length, angle = (np.asarray(part, np.float32) for part in cv2.cartToPolar(along_x, along_y))
        _integrate(length, angle, self._histograms[self._frames % STEPS])
        self._frames += 1
        self._count, finished = _advance(flow, self._points, self._ages, count)
        return _describe(finished, self._histograms, self._frames % STEPS)


@kernel
def _seed(corners: Floats, threshold: float, points: Floats, ages: Ints, count: int) -> int:
    """Start a track at each textured grid point that has none."""
    taken = np.zeros((corners.shape[0] // _STRIDE + 1, corners.shape[1] // _STRIDE + 1), np.bool_)
    for n in range(count):
        taken[int(points[n, ages[n], 1]) // _STRIDE, int(points[n, ages[n], 0]) // _STRIDE] = True
    for row in range(taken.shape[0] - 1):
        for column in range(taken.shape[1] - 1):
            x, y = column * _STRIDE + _STRIDE // 2, row * _STRIDE + _STRIDE // 2
            if not taken[row, column] and corners[y, x] > threshold:
                points[count, 0, 0], points[count, 0, 1], ages[count] = x, y, 0
                count += 1
    return count


@kernel
def _integrate(length: Floats, angle: Floats, out: Floats) -> None:
    """Integral histograms of the gradients of both flow components, interpolated over 8 bins."""
    row = np.empty(16, np.float32)
    for y in range(length.shape[0]):
        row[:] = 0
        for x in range(length.shape[1]):
            for component in range(2):
                position = angle[y, x, component] * (4 / math.pi)
                lower = int(position)
                upper_share = length[y, x, component] * (position - lower)
                row[8 * component + (lower & 7)] += length[y, x, component] - upper_share
                row[8 * component + (lower + 1 & 7)] += upper_share
            for b in range(16):
                out[y + 1, x + 1, b] = out[y, x + 1, b] + row[b]


@kernel
def _advance(flow: Floats, points: Floats, ages: Ints, count: int) -> tuple[int, Floats]:
    """Move each track one step. Returns how many go on, and the complete ones worth keeping."""
    height, width = flow.shape[:2]
    finished = np.empty((count, STEPS + 1, 2), np.float32)
    alive = complete = 0
    for n in range(count):
        age = ages[n] + 1
        x, y = points[n, age - 1, 0], points[n, age - 1, 1]
        row, column = min(int(y + 0.5), height - 1), min(int(x + 0.5), width - 1)
        x, y = x + flow[row, column, 0], y + flow[row, column, 1]
        if not (0 <= x < width and 0 <= y < height):
            continue
        points[n, age, 0], points[n, age, 1] = x, y
        if age < STEPS:
            _copy_track(points[n, : age + 1], points[alive])
            ages[alive] = age
            alive += 1
        elif _is_motion(points[n]):
            _copy_track(points[n], finished[complete])
            complete += 1
    return alive, finished[:complete]


@kernel
def _copy_track(source: Floats, target: Floats) -> None:
    for i in range(len(source)):
        target[i, 0], target[i, 1] = source[i, 0], source[i, 1]


@kernel
def _is_motion(track: Floats) -> bool:
    """False for a track that stands still, wanders wildly, or is mostly one jump."""
    spread = 0.0
    for axis in range(2):
        mean = square = 0.0
        for i in range(STEPS + 1):
            offset = track[i, axis] - track[0, axis]
            mean += offset / (STEPS + 1)
            square += offset * offset / (STEPS + 1)
        spread = max(spread, square - mean * mean)
    if not 3 <= spread <= 50**2:
        return False
    length = longest = 0.0
    for i in range(STEPS):
        step = math.hypot(track[i + 1, 0] - track[i, 0], track[i + 1, 1] - track[i, 1])
        length, longest = length + step, max(longest, step)
    return not (longest > 20 and longest > 0.7 * length)


@kernel
def _describe(tracks: Floats, histograms: Floats, oldest: int) -> Floats:
    """Each frame's four cells get 0.05 added, l1 and a square root; five frames are averaged."""
    half = PATCH // 2
    out = np.zeros((len(tracks), 2, 3, 32), np.float32)
    cells = np.empty((2, 32), np.float32)
    for step in range(STEPS):
        table = histograms[(oldest + step) % STEPS]
        for n in range(len(tracks)):
            left = min(max(int(tracks[n, step, 0] + 0.5) - half, 0), table.shape[1] - 1 - PATCH)
            top = min(max(int(tracks[n, step, 1] + 0.5) - half, 0), table.shape[0] - 1 - PATCH)
            for cell in range(4):
                x, y = left + half * (cell // 2), top + half * (cell % 2)
                for b in range(16):
                    below = table[y + half, x + half, b] - table[y + half, x, b]
                    above = table[y, x + half, b] - table[y, x, b]
                    cells[b // 8, 8 * cell + b % 8] = max(below - above, 0) + 0.05
            for component in range(2):
                share = np.float32(1 / (25 * cells[component].sum()))  # 1/5 after the root
                for b in range(32):
                    out[n, component, step // 5, b] += math.sqrt(cells[component, b] * share)
    return out.reshape(len(tracks), MBH_LENGTH)
