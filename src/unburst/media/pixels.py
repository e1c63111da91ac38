"""From Pillow's many modes, and from deep pixels, to gray or RGB at another scale."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL.Image import Image, Resampling, fromarray, new

from .base import DEEPEST
from .deep_pixels import Deep


def from_array(pixels: NDArray[Any]) -> Image | Deep:
    if pixels.dtype == np.uint8:
        return fromarray(pixels)
    return Deep(np.ascontiguousarray((pixels * np.float32(DEEPEST)).round(), np.uint16), DEEPEST)


def resized_gray(picture: Image | Deep, scale: float) -> NDArray[np.float32]:
    size, box = _scaled_size(picture, scale), None
    if isinstance(picture, Deep):
        levels, white = picture
        luma = cv2.cvtColor(levels, cv2.COLOR_RGB2GRAY) if levels.ndim == 3 else levels
        gray = fromarray(np.asarray(luma, np.float32))
    else:
        # JPEG decodes straight to gray, at down to an eighth of its size.
        _, box = picture.draft("L", size) or (None, None)
        gray, white = _gray(picture), 255
    resized = gray.resize(size, Resampling.BICUBIC, box, reducing_gap=3)
    return (np.asarray(resized, np.float32) / np.float32(white)).clip(0, 1)


def resized_color(picture: Image | Deep, scale: float) -> NDArray[np.uint8]:
    if isinstance(picture, Deep):
        picture = fromarray(cv2.convertScaleAbs(picture.levels, alpha=255 / picture.white))
    if picture.has_transparency_data:
        picture = _over_white(picture, "RGB")
    return np.array(picture.convert("RGB").resize(_scaled_size(picture, scale)))


def _scaled_size(picture: Image | Deep, scale: float) -> tuple[int, int]:
    width, height = picture.levels.shape[1::-1] if isinstance(picture, Deep) else picture.size
    return max(round(width * scale), 1), max(round(height * scale), 1)


def _gray(image: Image) -> Image:
    if image.has_transparency_data:
        return _over_white(image, "L")
    return image.getchannel("L") if image.mode == "LAB" else image.convert("L")


def _over_white(image: Image, mode: str) -> Image:
    paper, ink = new(mode, image.size, "white"), image.convert("RGBA")
    paper.paste(ink.convert(mode), mask=ink)
    return paper
