"""How well each pixel can be followed (Shi and Tomasi). OpenCV's function is four times as slow."""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from ...fast.jit import kernel
from ...fast.jit.simd import load, root, store
from ...fast.jit.subkernels import subkernel
from ...media.base import Frame
from ...reference.types import Floats

Mask: TypeAlias = NDArray[np.bool_]

_QUALITY = 0.001  # the least strength, as a share of the picture's highest
_LANES = 8  # no patch is narrower


def find_corners(frame: Frame) -> Mask:
    """Whether each pixel can be followed."""
    strength = _strength(frame)
    return np.asarray(strength > np.float32(_QUALITY) * strength.max())


@kernel
def _strength(frame: Frame) -> Floats:
    """Twice the smaller eigenvalue of the structure tensor of Sobel's slopes in 3 × 3 pixels."""
    height, width = frame.shape
    gray = np.empty((height + 2, width + 2), np.float32)
    products = np.empty((3, height + 2, width + 2), np.float32)
    strength = np.empty((height, width), np.float32)
    for y in range(height):
        for x in range(width):
            gray[y + 1, x + 1] = frame[y, x]
    _reflect(gray)
    for y in range(height):
        for first in range(0, width, _LANES):
            x = min(first, width - _LANES)
            falling = load(gray, (y + 2, x + 2), _LANES) - load(gray, (y, x), _LANES)
            rising = load(gray, (y, x + 2), _LANES) - load(gray, (y + 2, x), _LANES)
            across = load(gray, (y + 1, x + 2), _LANES) - load(gray, (y + 1, x), _LANES)
            down = load(gray, (y + 2, x + 1), _LANES) - load(gray, (y, x + 1), _LANES)
            across, down = 2 * across + falling + rising, 2 * down + falling - rising
            store(products, (0, y + 1, x + 1), across * across)
            store(products, (1, y + 1, x + 1), down * down)
            store(products, (2, y + 1, x + 1), across * down)
    for term in range(3):
        _reflect(products[term])
    for y in range(height):
        for first in range(0, width, _LANES):
            x = min(first, width - _LANES)
            xx, yy, xy = _box(products[0], y, x), _box(products[1], y, x), _box(products[2], y, x)
            store(strength, (y, x), xx + yy - root((xx - yy) * (xx - yy) + 4 * xy * xy))
    return strength


@subkernel
def _reflect(padded: Floats) -> None:
    """Fill a border of one pixel, as a mirror on the outermost pixels would."""
    for y in range(len(padded)):
        padded[y, 0], padded[y, -1] = padded[y, 2], padded[y, -3]
    for x in range(padded.shape[1]):
        padded[0, x], padded[-1, x] = padded[2, x], padded[-3, x]


@subkernel
def _box(padded: Floats, y: int, x: int) -> Floats:
    sums = load(padded, (y, x), _LANES)
    for n in range(1, 9):
        sums += load(padded, (y + n // 3, x + n % 3), _LANES)
    return sums
