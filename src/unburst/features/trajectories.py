"""Descriptors from video: dense trajectories with MBH over several scales, frame by frame."""

import math
from collections import deque
from collections.abc import Iterable, Iterator
from typing import cast

import cv2
import numpy as np

from ..reference.types import Floats
from .base import PATCH, STEPS, Descriptors, Frame
from .tracking import Tracker

_MOST_SCALES = 8


def dense_trajectories(frames: Iterable[tuple[float, Frame]]) -> Iterator[Descriptors]:
    """For each gray frame after the first, the tracks that end in it, timed at their middle."""
    optical_flow = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_FAST)
    optical_flow.setFinestScale(1)  # the preset's quarter resolution blurs motion boundaries
    times: deque[float] = deque(maxlen=STEPS + 1)
    trackers: list[Tracker] = []
    previous = None
    for time, frame in frames:
        times.append(time)
        if previous is None:
            trackers = [Tracker(*size) for size in _scales(frame.shape[1], frame.shape[0])]
        elif trackers:
            flow = optical_flow.calc(previous, frame, None)  # type: ignore[call-overload]
            levels = _pyramid(previous, cv2.medianBlur(flow, 5), trackers)
            values = np.concatenate([tracker.step(*level) for tracker, level in levels])
            yield Descriptors(np.full(len(values), (times[0] + time) / 2), values)
        previous = frame


def _scales(width: int, height: int) -> list[tuple[int, int]]:
    factors = [math.sqrt(2) ** level for level in range(_MOST_SCALES)]
    sizes = [(round(width / factor), round(height / factor)) for factor in factors]
    return [size for size in sizes if min(size) >= PATCH]


def _pyramid(
    frame: cv2.typing.MatLike, flow: cv2.typing.MatLike, trackers: list[Tracker]
) -> Iterator[tuple[Tracker, tuple[Frame, Floats]]]:
    """The frame and its flow at each tracker's size. Flow is estimated once, and shrunk."""
    for level, tracker in enumerate(trackers):
        if level:
            frame = cv2.resize(frame, tracker.size)
            flow = cv2.resize(flow, tracker.size) * np.float32(math.sqrt(0.5))
        yield tracker, (cast(Frame, frame), cast(Floats, flow))
