"""From Pillow's many modes to gray or RGB."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL.Image import Image, Resampling, fromarray, new


def from_array(pixels: NDArray[Any]) -> Image:
    return fromarray(pixels if pixels.dtype == np.uint8 else np.uint8((255 * pixels).round()))


def resized_gray(image: Image, size: tuple[int, int]) -> NDArray[np.float32]:
    # JPEG decodes straight to gray, at down to an eighth of its size.
    _, box = image.draft("L", size) or (None, None)
    gray, white = (_deep_gray(image), 65535) if image.mode[0] == "I" else (_gray(image), 255)
    resized = gray.resize(size, Resampling.BICUBIC, box, reducing_gap=3)
    return (np.asarray(resized, np.float32) / np.float32(white)).clip(0, 1)


def resized_color(image: Image, size: tuple[int, int]) -> NDArray[np.uint8]:
    if image.mode[0] in "IL" or image.has_transparency_data:
        return np.repeat(255 * resized_gray(image, size)[..., None], 3, axis=2).astype(np.uint8)
    return np.asarray(image.convert("RGB").resize(size))


def _gray(image: Image) -> Image:

    if not image.has_transparency_data:
        return image.getchannel("L") if image.mode == "LAB" else image.convert("L")
    paper, ink = new("L", image.size, 255), image.convert("RGBA")
    paper.paste(ink.convert("L"), mask=ink)
    return paper


def _deep_gray(image: Image) -> Image:
    """Pillow's own conversion would clip 16 bits at 255."""

    levels = np.asarray(image, np.float32)
    if "transparency" in image.info:
        levels[levels == image.info["transparency"]] = 65535
    return fromarray(levels)
