"""A picture's pixels, of any mode and depth, as upright gray or RGB at another scale."""

import io
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL.Image import Image, Resampling, fromarray, new
from PIL.ImageFile import ImageFile

from ..datasets.pictures import UPRIGHTING, PictureHeader, open_picture
from ..runtime.errors import InputError
from .base import DEEPEST, white_level

_BITS, _PHOTOMETRIC, _MAX_SAMPLE = 258, 262, 281  # TIFF's tags
_WHITE_IS_ZERO = 0
_JPEG_END = b"\xff\xd9"
_LOOK_AHEAD = 16  # bytes that the JPEG decoder reads before it needs them


class Deep(NamedTuple):
    """A picture of more than 8 bits. Pillow would clip its gray, and round its colour."""

    levels: NDArray[np.uint16]  # (rows, columns), or (rows, columns, 3) in RGB; 0 is black
    white: int


def read(
    source: Path | NDArray[Any], resize: Callable[[Any, float], NDArray[Any]], scale: float
) -> NDArray[Any]:
    """Return a file's or an array's upright pixels, scaled by `resized_gray` or `resized_color`."""
    if not isinstance(source, Path):
        if source.dtype == np.uint8:
            return resize(fromarray(source), scale)
        levels = np.ascontiguousarray((source * np.float32(DEEPEST)).round(), np.uint16)
        return resize(Deep(levels, DEEPEST), scale)

    def upright(content: io.BytesIO | None) -> NDArray[Any]:
        with open_picture(source, content) as image:
            # A TIFF is turned as it is decoded.
            orientation = 1 if image.format == "TIFF" else PictureHeader.of(image).orientation
            pixels = resize(_deep(image) or image, scale)
        mirror, turns = UPRIGHTING[orientation]
        return np.ascontiguousarray(np.rot90(pixels[:, ::-1] if mirror else pixels, turns))

    try:
        return upright(None)
    except InputError:
        if (completed := _completed_jpeg(source)) is None:
            raise
    return upright(io.BytesIO(completed))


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


def _deep(image: ImageFile) -> Deep | None:
    """Return the levels of a picture that is not yet loaded, or None if it has only 8 bits."""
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
    # Some programs store the brightest pixel in this tag, so only a bit depth's top is believed.
    stated = int(np.max(tags.get(_MAX_SAMPLE, 0)))
    if brightest <= stated < 2**bits and stated == white_level(stated):
        white = stated
    if tags.get(_PHOTOMETRIC) == _WHITE_IS_ZERO:
        levels = white - levels
    if alpha is not None and alpha.size:
        levels = white - (white - levels) * (alpha / np.float32(max(alpha.max(), white)))
    return Deep(np.ascontiguousarray(levels, np.uint16), white)


def _is_deep_color(image: Any) -> bool:
    """Return whether a PNG or PPM has 16 bits, which only Pillow's decoder settings show."""
    if image.format == "PNG":
        return bool(image.tile[0].args.endswith(";16B"))
    return bool(image.format == "PPM" and image.tile[0].args[-1] == DEEPEST)


def _by_opencv(image: Any) -> NDArray[np.uint16]:
    """Decode to gray, BGR or BGRA. Like Pillow, OpenCV turns only a TIFF upright."""
    image.fp.seek(0)
    levels = cv2.imdecode(np.frombuffer(image.fp.read(), np.uint8), cv2.IMREAD_UNCHANGED)
    if levels is None or levels.dtype != np.uint16:
        raise OSError("its deep pixels cannot be decoded")
    return np.asarray(levels, np.uint16)


def _completed_jpeg(path: Path) -> bytes | None:
    """Return a JPEG with the end marker that some cameras leave out, or None if pixels are missing.

    All pixels are there if two different endings decode to the same picture.
    """
    try:
        with open_picture(path) as image:
            if image.format not in ("JPEG", "MPO"):
                return None
            is_progressive, channels = "progressive" in image.info, len(image.getbands())
        content = path.read_bytes().removesuffix(_JPEG_END[:1])
        if is_progressive and _finished_coefficients(content) < 64 * channels:
            return None
        # Only a progressive picture gets the marker, since it would turn missing pixels gray.
        endings = [fill * _LOOK_AHEAD + _JPEG_END * is_progressive for fill in (b"\x00", b"\xfe")]
        one, other = (_decoded_bytes(path, content + ending) for ending in endings)
    except InputError:
        return None
    return content + _JPEG_END if one == other else None


def _decoded_bytes(path: Path, content: bytes) -> bytes:
    with open_picture(path, io.BytesIO(content)) as image:
        return image.tobytes()


def _finished_coefficients(content: bytes) -> int:
    """Count the coefficients, over all channels, that a progressive JPEG holds in full."""
    scans = re.compile(rb"\xff\xda\x00[\x08-\x0e]([\x01-\x04])")
    count = 0
    for scan in scans.finditer(content, content.rfind(b"\xff\xc2")):
        channels = scan[1][0]
        at = scan.end() + 2 * channels
        first, last, bits = content[at : at + 3].ljust(3, b"\xff")
        count += channels * (last - first + 1) * (bits & 15 == 0)
    return count
