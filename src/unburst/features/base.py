"""What every kind of recording and extractor has in common."""

import math
from pathlib import Path
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ..datasets.annotations import Axes
from ..reference.types import Floats

Frame: TypeAlias = NDArray[np.uint8]  # one gray picture

# Descriptors that are handed on at a time.
BATCH = 8192


class Facts(NamedTuple):
    """What is known of a file before its descriptors are extracted. An image has no time."""

    path: Path
    start: float = 0.0  # seconds, on the clock that annotations use
    end: float = 0.0
    rate: float = 0.0  # frames a second
    channels: tuple[str, ...] = ()  # a sequence's; an array's are unnamed
    size: tuple[int, int] = (0, 0)  # a picture's upright width and height

    @property
    def kind(self) -> str:
        return "sequence" if self.channels else "video" if self.rate else "image"

    @property
    def side(self) -> float:
        """Of a square as large as the picture."""
        return math.sqrt(self.size[0] * self.size[1])

    def window(self, axes: Axes) -> Floats:
        """The whole file: its starts on these axes, then its ends."""
        ranges = {"t": (self.start, self.end), "x": (0, self.size[0]), "y": (0, self.size[1])}
        return np.array([ranges[axis] for axis in axes], np.float64).T.ravel()


class Descriptors(NamedTuple):
    """Local descriptors (N, d) at positions (N, D), whose first column never decreases.

    The columns are seconds, then x and y in pixels, as far as the file has them.
    """

    positions: Floats
    values: Floats


def join(batches: list[Descriptors]) -> Descriptors:
    if len(batches) == 1:
        return batches[0]
    return Descriptors(*(np.concatenate(parts) for parts in zip(*batches, strict=True)))


def typical_rate(times: Floats) -> float:
    """Frames a second, unmoved by gaps, by rounded timestamps, or by frames stamped in bursts."""
    stride = min(64, 1 + len(times) // 16)
    by_step, by_span = (_usual((times[n:] - times[:-n]) / n) for n in (1, stride))
    return 1 / (by_step if by_step > by_span / 2 else by_span)


def _usual(periods: Floats) -> float:
    return float(periods[periods <= 3 * np.median(periods)].mean())
