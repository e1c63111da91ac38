"""Reading images as a viewer shows them, in gray. Pillow is imported only when a file is opened."""

import math
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..datasets.errors import InputError
from ..runtime.extras import require

if TYPE_CHECKING:
    from PIL.Image import Image

# Pillow's other formats are not photos, and one of them starts an outside program.
_FORMATS = ("JPEG", "PNG", "TIFF", "BMP", "GIF", "WEBP", "AVIF", "PPM", "JPEG2000")
PIXEL_LIMIT = 120_000_000

_TOO_LARGE = f"more than {PIXEL_LIMIT // 10**6} megapixels; save a smaller copy"
_ORIENTATION_TAG = 0x0112
# For each EXIF orientation: whether to mirror, and then the quarter turns to the left.
_UPRIGHTING = {
    2: (True, 0),
    3: (False, 2),
    4: (True, 2),
    5: (True, 1),
    6: (False, 3),
    7: (True, 3),
    8: (False, 1),
}


class Picture(NamedTuple):
    """An upright picture, which may have been shrunk."""

    gray: NDArray[np.float32]  # (rows, columns), from 0 for black to 1 for white
    size: tuple[int, int]  # width and height before shrinking


def probe_image(path: Path) -> tuple[int, int]:
    """The upright width and height, from the header alone: damage further on is not seen."""
    with _open(path) as image:
        return _upright_size(image)


def read_image(path: Path, most_pixels: int) -> Picture:
    """The first picture in a file, shrunk in proportion if it has more than `most_pixels`."""
    width, height = size = probe_image(path)
    return Picture(read_gray(path, min(math.sqrt(most_pixels / (width * height)), 1)), size)


def read_gray(path: Path, scale: float) -> NDArray[np.float32]:
    """The upright picture from 0 to 1, with its sides multiplied by `scale`."""
    with _open(path) as image:
        uprighting = _uprighting(image)
        return _upright(_resized_gray(image, _scaled_size(image, scale)), *uprighting)


def read_color(path: Path, scale: float) -> NDArray[np.uint8]:
    """As `read_gray`, but (rows, columns, 3) from 0 to 255, to be looked at."""
    with _open(path) as image:
        if image.mode[0] in "IL" or image.has_transparency_data:
            return np.repeat(255 * read_gray(path, scale)[..., None], 3, axis=2).astype(np.uint8)
        uprighting, size = _uprighting(image), _scaled_size(image, scale)
        return _upright(np.asarray(image.convert("RGB").resize(size)), *uprighting)


def _upright(pixels: NDArray[Any], mirror: bool, turns: int) -> NDArray[Any]:
    return np.ascontiguousarray(np.rot90(pixels[:, ::-1] if mirror else pixels, turns))


def _upright_size(image: "Image") -> tuple[int, int]:
    _, turns = _uprighting(image)
    return (image.height, image.width) if turns % 2 else image.size


def _uprighting(image: "Image") -> tuple[bool, int]:
    from PIL.Image import Image

    if image.format == "TIFF":  # Pillow turns these itself
        return False, 0
    # PNG's own method would decode the picture, to look for tags behind it.
    return _UPRIGHTING.get(Image.getexif(image).get(_ORIENTATION_TAG, 1), (False, 0))


def _scaled_size(image: "Image", scale: float) -> tuple[int, int]:
    return max(round(image.width * scale), 1), max(round(image.height * scale), 1)


def _resized_gray(image: "Image", size: tuple[int, int]) -> NDArray[np.float32]:
    from PIL.Image import Resampling

    # JPEG decodes straight to gray, at down to an eighth of its size.
    _, box = image.draft("L", size) or (None, None)
    gray, white = (_deep_gray(image), 65535) if image.mode[0] == "I" else (_gray(image), 255)
    resized = gray.resize(size, Resampling.BICUBIC, box, reducing_gap=3)
    return (np.asarray(resized, np.float32) / np.float32(white)).clip(0, 1)


def _gray(image: "Image") -> "Image":
    from PIL.Image import new

    if not image.has_transparency_data:
        return image.getchannel("L") if image.mode == "LAB" else image.convert("L")
    paper, ink = new("L", image.size, 255), image.convert("RGBA")
    paper.paste(ink.convert("L"), mask=ink)
    return paper


def _deep_gray(image: "Image") -> "Image":
    """Pillow's own conversion would clip 16 bits at 255."""
    from PIL.Image import fromarray

    levels = np.asarray(image, np.float32)
    if "transparency" in image.info:
        levels[levels == image.info["transparency"]] = 65535
    return fromarray(levels)


@contextmanager
def _open(path: Path) -> Iterator["Image"]:
    require("vision")
    import PIL.Image

    try:
        with path.open("rb") as file, PIL.Image.open(file, formats=_FORMATS) as image:
            _check_header(path, image)
            yield image
    except InputError:
        raise
    except (PIL.Image.DecompressionBombError, PIL.Image.DecompressionBombWarning):
        raise InputError(f"{path}: {_TOO_LARGE}") from None
    except PIL.UnidentifiedImageError:
        raise InputError(
            f"{path}: not an image in a readable format; save it as JPEG or PNG"
        ) from None
    except (FileNotFoundError, IsADirectoryError, NotADirectoryError, PermissionError) as error:
        raise InputError(f"{path}: {error.strerror}; check the path and its permissions") from None
    # Each of Pillow's decoders has its own way to fail.
    except (OSError, SyntaxError, ValueError, RuntimeError, EOFError, struct.error) as error:
        raise InputError(
            f"{path}: the image is cut short or damaged ({error}); copy it again"
        ) from None


def _check_header(path: Path, image: "Image") -> None:
    if image.width * image.height > PIXEL_LIMIT:
        raise InputError(f"{path}: {_TOO_LARGE}")
    # Pillow holds a 16-bit PGM in 32 bits.
    if image.mode in ("I", "F") and (image.mode, image.format) != ("I", "PPM"):
        raise InputError(
            f"{path}: signed, 32-bit or floating-point pixels have no agreed white; save it with "
            "8 or 16 unsigned bits"
        )
