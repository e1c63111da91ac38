"""The sizes at which a video is tracked, and pictures and flow at those sizes."""

import math
from typing import TypeAlias, cast

import cv2
import numpy as np

from ...media.base import Frame
from ...reference.types import Floats

Size: TypeAlias = tuple[int, int]  # width, height

SCALE_FACTOR = math.sqrt(2)
_MOST_SCALES = 8


def scale_sizes(frame: Frame, patch: int) -> list[Size]:
    """The frame's own size and smaller ones, as long as a patch fits."""
    height, width = frame.shape
    factors = [SCALE_FACTOR**level for level in range(_MOST_SCALES)]
    sizes = [(round(width / factor), round(height / factor)) for factor in factors]
    return [size for size in sizes if min(size) >= patch]


def frame_pyramid(frame: Frame, sizes: list[Size]) -> list[Frame]:
    frames = [frame]
    for size in sizes[1:]:
        frames.append(cast(Frame, cv2.resize(frames[-1], size)))
    return frames


def flow_pyramid(flow: Floats, sizes: list[Size]) -> list[Floats]:
    flows = [flow]
    for size in sizes[1:]:
        flows.append(cv2.resize(flows[-1], size) * np.float32(1 / SCALE_FACTOR))
    return flows
