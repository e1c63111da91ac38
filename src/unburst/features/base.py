"""What every kind of recording and extractor has in common."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..reference.types import Floats

# Descriptors that are handed on at a time.
BATCH = 8192


class Facts(NamedTuple):
    """What is known of a recording before its descriptors are extracted."""

    path: Path
    start: float  # seconds, on the clock that annotations use
    end: float
    rate: float  # frames a second
    channels: tuple[str, ...] = ()  # a sequence's; an array's are unnamed
    short_side: int = 0  # a video's, in pixels

    @property
    def kind(self) -> str:
        return "sequence" if self.channels else "video"


class Descriptors(NamedTuple):
    """Local descriptors (N, d) float32, at times (N,) in seconds that never decrease."""

    times: Floats
    values: Floats


def join(batches: list[Descriptors]) -> Descriptors:
    return Descriptors(*(np.concatenate(parts) for parts in zip(*batches, strict=True)))


def typical_rate(times: Floats) -> float:
    """Frames a second, unmoved by gaps or by timestamps that were rounded."""
    steps = np.diff(times)
    return float(1 / steps[steps <= 3 * np.median(steps)].mean())
