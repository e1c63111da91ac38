"""Following textured points through the flow at one scale (Wang et al.)."""

import math
from typing import NamedTuple, TypeAlias

import cv2
import numpy as np
from numpy.typing import NDArray

from ...fast.jit import kernel
from ...media.base import Frame
from ...reference.types import Floats, Ints
from . import SPACE_CELLS, TIME_CELLS, Tracking
from .flow import Size
from .histograms import Histograms, Tubes

Mask: TypeAlias = NDArray[np.bool_]

_CORNER_QUALITY = 0.001  # the least strength, as a share of the picture's highest
_MOST_SPREAD, _JUMP = 50 / 32, 20 / 32  # patches
_JUMP_SHARE = 0.7


class Tracks(NamedTuple):
    """N tracks. Points are in pixels of the finest scale."""

    points: Floats  # (N, steps + 1, 2)
    scales: Floats  # (N,), the factor by which the picture was shrunk
    channels: dict[str, Floats]  # (N, d) each


class _Limits(NamedTuple):
    """What counts as motion, in pixels of a tracker's scale."""

    least_spread: float
    most_spread: float
    least_step: float
    jump: float


def find_corners(frame: Frame) -> Mask:
    """Return whether each pixel has enough texture to be followed (Shi and Tomasi)."""
    strength = cv2.cornerMinEigenVal(frame, blockSize=3, ksize=3)
    return np.asarray(strength > np.float32(_CORNER_QUALITY) * strength.max())


class Tracker:
    """Follows points for `steps` steps in frames of one size, holding only unfinished tracks.

    A clip that is too short has fewer `steps` than the settings. Its descriptors keep their width.
    """

    def __init__(self, size: Size, scale: float, settings: Tracking, steps: int) -> None:
        self._scale, self._settings = scale, settings
        self._limits = _limits(settings, steps, 1 if settings.judge_in_scale else scale)
        self._histograms = Histograms(size, settings)
        self._shares = _overlaps(steps, TIME_CELLS)
        self._stretch = _overlaps(steps, settings.steps)
        # A track keeps its row for life. The first `_count` of `_rows` are in use, oldest first.
        capacity = steps * (size[0] // settings.stride) * (size[1] // settings.stride)
        self._rows, self._count = np.arange(capacity), 0
        self._ages = np.empty(capacity, np.int64)
        self._points = np.empty((capacity, steps + 1, 2), np.float32)
        self._moves = np.empty((capacity, steps, 2), np.float32)
        self._sums = np.empty(
            (capacity, TIME_CELLS, SPACE_CELLS, self._histograms.bins), np.float32
        )

    def step(self, frame: Frame, corners: Mask, flow: Floats, own_flow: Floats) -> Tracks:
        """Take a frame, its corners and its flow to the next; return the tracks that end.

        Points follow `flow`. They are judged and described by `own_flow`, which may lack the
        camera's motion.
        """
        points, ages = self._points, self._ages
        count = _seed(corners, self._settings.stride, points, ages, self._rows, self._count)
        live = self._rows[:count]
        self._histograms.add(frame, own_flow, Tubes(live, points, ages, self._shares, self._sums))
        self._count, ended = _advance(flow, own_flow, points, self._moves, ages, live)
        ended = _moving(self._moves, ended, self._limits)
        channels = self._histograms.channels(self._sums, ended)
        if "shape" in self._settings.channels:
            channels["shape"] = _shapes(self._moves[ended], self._stretch)
        scales = np.full(len(ended), self._scale, np.float32)
        return Tracks(points[ended] * np.float32(self._scale), scales, channels)


def _limits(settings: Tracking, steps: int, pixel: float) -> _Limits:
    # A steady speed spreads a track by √(steps (steps + 2) / 12) times that speed.
    shortening = math.sqrt(steps * (steps + 2) / (settings.steps * (settings.steps + 2)))
    return _Limits(
        settings.least_spread * shortening / pixel,
        _MOST_SPREAD * settings.patch / pixel,
        settings.least_step / pixel if settings.stabilize else 0.0,
        _JUMP * settings.patch / pixel,
    )


def _overlaps(steps: int, parts: int) -> Floats:
    """Return (steps, parts): the share that each step has in each of a track's equal parts."""
    pieces = np.repeat(np.eye(steps, dtype=np.float32), parts, axis=1)
    return np.asarray(pieces.reshape(steps, parts, steps).mean(axis=2))


@kernel
def _seed(corners: Mask, stride: int, points: Floats, ages: Ints, rows: Ints, count: int) -> int:
    """Start a track at each textured grid point that has none, and return the new count."""
    height, width = corners.shape
    taken = np.zeros((height // stride + 1, width // stride + 1), np.bool_)
    for n in rows[:count]:
        taken[int(points[n, ages[n], 1] / stride), int(points[n, ages[n], 0] / stride)] = True
    for down in range(height // stride):
        for across in range(width // stride):
            x, y = across * stride + stride // 2, down * stride + stride // 2
            if not taken[down, across] and corners[y, x]:
                n = rows[count]
                points[n, 0, 0], points[n, 0, 1], ages[n] = x, y, 0
                count += 1
    return count


@kernel
def _advance(
    flow: Floats, own_flow: Floats, points: Floats, moves: Floats, ages: Ints, live: Ints
) -> tuple[int, Ints]:
    """Move each track one step, and put those that go on first in `live`.

    Returns their number, and the rows of the tracks that are now complete.
    """
    height, width = flow.shape[:2]
    ended = np.empty_like(live)
    alive = complete = 0
    for i in range(len(live)):
        n = live[i]
        age = ages[n]
        x, y = points[n, age, 0], points[n, age, 1]
        row, column = min(int(y + 0.5), height - 1), min(int(x + 0.5), width - 1)
        x, y = x + flow[row, column, 0], y + flow[row, column, 1]
        if not (0 <= x < width and 0 <= y < height):
            continue
        points[n, age + 1, 0], points[n, age + 1, 1], ages[n] = x, y, age + 1
        moves[n, age, 0], moves[n, age, 1] = own_flow[row, column, 0], own_flow[row, column, 1]
        if age + 1 < moves.shape[1]:
            live[i], live[alive] = live[alive], n
            alive += 1
        else:
            ended[complete] = n
            complete += 1
    return alive, ended[:complete]


@kernel
def _moving(moves: Floats, rows: Ints, limits: _Limits) -> Ints:
    """Return the rows whose tracks are not still, not erratic, and not mostly one jump."""
    steps = moves.shape[1]
    kept, count = np.empty_like(rows), 0
    for n in rows:
        variance = 0.0
        for axis in range(2):
            offset = total = squares = 0.0
            for i in range(steps):
                offset += moves[n, i, axis]
                total, squares = total + offset, squares + offset * offset
            variance = max(variance, squares / (steps + 1) - (total / (steps + 1)) ** 2)
        if not limits.least_spread**2 <= variance <= limits.most_spread**2:
            continue
        length = longest = 0.0
        for i in range(steps):
            step = math.sqrt(moves[n, i, 0] ** 2 + moves[n, i, 1] ** 2)
            length, longest = length + step, max(longest, step)
        if limits.least_step < longest <= max(limits.jump, _JUMP_SHARE * length):
            kept[count] = n
            count += 1
    return kept[:count]


@kernel
def _shapes(moves: Floats, stretch: Floats) -> Floats:
    """Return each track's steps as x, y, x, y, …, resampled by `stretch`, over its length."""
    steps, parts = stretch.shape
    shapes = np.zeros((len(moves), 2 * parts), np.float32)
    for n in range(len(moves)):
        length = 0.0
        for i in range(steps):
            length += math.sqrt(moves[n, i, 0] ** 2 + moves[n, i, 1] ** 2)
        for i in range(steps):
            for part in range(i * parts // steps, ((i + 1) * parts - 1) // steps + 1):
                weight = stretch[i, part] * steps / (parts * length)
                shapes[n, 2 * part] += weight * moves[n, i, 0]
                shapes[n, 2 * part + 1] += weight * moves[n, i, 1]
    return shapes
