"""Pictures of more than 8 bits. Pillow would clip their gray, and round their colour."""

from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL.ImageFile import ImageFile

from .base import DEEPEST, white_level

_BITS, _PHOTOMETRIC, _MAX_SAMPLE = 258, 262, 281  # TIFF's tags
_WHITE_IS_ZERO = 0


class Deep(NamedTuple):
    levels: NDArray[np.uint16]  # (rows, columns), or (rows, columns, 3) in RGB; 0 is black
    white: int


def deep_pixels(image: ImageFile) -> Deep | None:
    """None for a picture of 8 bits. It must not have been loaded."""
    tags = getattr(image, "tag_v2", {})
    bits = tags.get(_BITS, (16,))[0]
    # Pillow stretches a PGM that states a lower white.
    if image.mode == "I" and image.tile[0].codec_name == "ppm":
        return Deep(np.array(image, np.uint16), DEEPEST)
    if bits in (10, 12, 14):
        levels = _by_opencv(image) >> (16 - bits)  # it shifts them to the top
    elif image.mode[0] == "I":
        levels = np.array(image, np.uint16)
    elif image.mode in ("RGB", "RGBA") and (bits == 16 if tags else _is_deep_color(image)):
        levels = _by_opencv(image)
    else:
        return None
    if image.mode[0] == "I" and "transparency" in image.info:
        levels[levels == image.info["transparency"]] = DEEPEST
    levels, alpha = (levels[..., 2::-1], levels[..., 3:]) if levels.ndim == 3 else (levels, None)
    brightest = int(levels.max())
    white = white_level(brightest) if bits == 16 else 2**bits - 1
    # Some programs put the brightest pixel here, so only the top of a depth is believed.
    stated = int(np.max(tags.get(_MAX_SAMPLE, 0)))
    if brightest <= stated < 2**bits and stated == white_level(stated):
        white = stated
    if tags.get(_PHOTOMETRIC) == _WHITE_IS_ZERO:
        levels = white - levels
    if alpha is not None and alpha.size:
        levels = white - (white - levels) * (alpha / np.float32(max(alpha.max(), white)))
    return Deep(np.ascontiguousarray(levels, np.uint16), white)


def _is_deep_color(image: Any) -> bool:
    """Of a PNG or a PPM. Pillow tells only by how it is going to decode them."""
    if image.format == "PNG":
        return bool(image.tile[0].args.endswith(";16B"))
    return bool(image.format == "PPM" and image.tile[0].args[-1] == DEEPEST)


def _by_opencv(image: Any) -> NDArray[np.uint16]:
    """Gray, BGR or BGRA. Like Pillow, it turns a TIFF upright, and no other format."""
    image.fp.seek(0)
    levels = cv2.imdecode(np.frombuffer(image.fp.read(), np.uint8), cv2.IMREAD_UNCHANGED)
    if levels is None or levels.dtype != np.uint16:
        raise OSError("its deep pixels cannot be decoded")
    return np.asarray(levels, np.uint16)
