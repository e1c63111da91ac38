"""A part of a photo as a picture, and a stretch of video as a film. Needs the `vision` extra."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..media.base import Frame
from ..media.excerpts import Span, crop
from ..media.video import Video
from .encoding import Webm, jpeg

STILL_SIDE = 72  # the short side of the small pictures along a video's time


def photo(
    zoomed: Callable[[float], Frame], size: tuple[int, int], region: Sequence[float], side: int
) -> dict[str, Any]:
    """Draw xmin, ymin, xmax, ymax of a photo of this `size`, in about `side` pixels at the most.

    `zoomed` gives the whole photo at a scale. Scales are powers of two, so that it can cache them.
    """
    longest = max(region[2] - region[0], region[3] - region[1])
    whole = zoomed(min(2.0 ** round(math.log2(side / longest)), 1))
    zoom = np.tile(np.divide(whole.shape[1::-1], size), 2)
    last = np.subtract(whole.shape[1::-1], 1)
    corner = np.clip(np.floor(zoom[:2] * region[:2]), 0, last)
    pixels = crop(whole, zoom * region)
    shown = np.concatenate([corner, corner + pixels.shape[1::-1]]) / zoom
    edges = dict(zip(("xmin", "ymin", "xmax", "ymax"), shown.tolist(), strict=True))
    return {"photo": jpeg(pixels), **edges}


def still(time: float, frame: Frame) -> dict[str, Any]:
    """Draw a frame as a small picture."""
    step = max(min(frame.shape[:2]) // STILL_SIDE, 1)
    return {"time": time, "picture": jpeg(frame[::step, ::step])}


class Film:
    """Encodes a span of a video from its frames, as they are added in order.

    The film has a frame every `step` seconds of the video, and `pace` of these seconds pass in one
    second of playing.
    """

    def __init__(
        self, video: Video, span: Span, first: Frame, pace: int, frame_rate: float, bits: float
    ) -> None:
        self._start = max(math.floor(span[0] * video.rate + 1e-6) / video.rate, 0)
        self._end, self._pace = min(span[1], video.end), pace
        self._step = max(math.ceil(video.rate * pace / frame_rate - 0.01), 1) / video.rate
        self._film = Webm(first.shape[1::-1], pace / self._step, round(bits))
        self._latest, self._count = first, 0

    def add(self, time: float, frame: Frame) -> None:
        self._encode_until(time)
        self._latest = frame

    def finish(self) -> dict[str, Any]:
        self._encode_until(max(self._end, self._start + self._step))
        timing = {"start": self._start, "end": self._end, "pace": self._pace, "step": self._step}
        return {"video": self._film.finish(), **timing}

    def _encode_until(self, time: float) -> None:
        while self._start + self._count * self._step < time - 1e-3:  # stamps are rounded
            self._film.add(self._latest)
            self._count += 1
