"""Opening a picture: its formats, its limits, and the way that it is turned for viewing."""

import struct
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO, NamedTuple, Self, TypeAlias

from ..runtime.errors import InputError

if TYPE_CHECKING:
    from PIL.Image import Image
    from PIL.ImageFile import ImageFile

Corners: TypeAlias = tuple[float, float, float, float]  # xmin, ymin, xmax, ymax

PIXEL_LIMIT = 120_000_000

# Pillow's other formats are not photos, and one of them starts an outside program.
_FORMATS = ("JPEG", "PNG", "TIFF", "BMP", "GIF", "WEBP", "AVIF", "PPM", "JPEG2000")
_TOO_LARGE = f"more than {PIXEL_LIMIT // 10**6} megapixels; save a smaller copy"
_ORIENTATION_TAG = 0x0112
# For each EXIF orientation: whether to mirror, and then the quarter turns to the left.
UPRIGHTING = {
    1: (False, 0),
    2: (True, 0),
    3: (False, 2),
    4: (True, 2),
    5: (True, 1),
    6: (False, 3),
    7: (True, 3),
    8: (False, 1),
}


class PictureHeader(NamedTuple):
    """Sizes are width and height."""

    size: tuple[int, int]  # upright, as a viewer shows it
    stored_size: tuple[int, int]
    orientation: int  # EXIF's, from 1 to 8; 1 is stored upright

    @classmethod
    def of(cls, image: "Image") -> Self:
        from PIL.Image import Image

        # PNG's own method would decode the picture, to look for tags behind it.
        orientation = Image.getexif(image).get(_ORIENTATION_TAG, 1)
        orientation = orientation if orientation in UPRIGHTING else 1
        other = image.size[::-1] if UPRIGHTING[orientation][1] % 2 else image.size
        if image.format == "TIFF":  # Pillow turns these itself
            return cls(image.size, other, orientation)
        return cls(other, image.size, orientation)

    def upright_box(self, box: Corners) -> Corners:
        """Move a box from the stored picture to the upright one. (0, 0) is the top left."""
        (left, top, right, bottom), (width, height) = box, self.stored_size
        mirror, turns = UPRIGHTING[self.orientation]
        if mirror:
            left, right = width - right, width - left
        for _ in range(turns):
            left, top, right, bottom = top, width - right, bottom, width - left
            width, height = height, width
        return left, top, right, bottom


def picture_header(path: Path) -> PictureHeader:
    """Read the header with Pillow. No pixel is decoded, so damage further on is not seen."""
    with open_picture(path) as image:
        return PictureHeader.of(image)


@contextmanager
def open_picture(path: Path, content: BinaryIO | None = None) -> Iterator["ImageFile"]:
    """Open a file, or `content` in its place. Any failure to decode becomes an InputError."""
    import PIL.Image

    try:
        with content or path.open("rb") as file, _identified(file) as image:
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


def _identified(file: BinaryIO) -> "ImageFile":
    import PIL.Image

    try:
        return PIL.Image.open(file, formats=_FORMATS)
    except PIL.UnidentifiedImageError:
        file.seek(0)
        with suppress(SyntaxError):  # Pillow's way to say that it is of another format
            return _open_deep_tiff(file)
        raise


def _open_deep_tiff(file: BinaryIO) -> "ImageFile":
    """Open a scientific camera's TIFF, which Pillow refuses, as if it were plain 16-bit.

    It may have packed 10, 12 or 14 bits, or be big-endian with white as 0. Its size and tags stay
    true. The caller must unpack and invert its pixels.
    """
    from PIL.TiffImagePlugin import BITSPERSAMPLE, PHOTOMETRIC_INTERPRETATION, TiffImageFile

    class DeepTiff(TiffImageFile):
        def _setup(self) -> None:
            tags = BITSPERSAMPLE, PHOTOMETRIC_INTERPRETATION
            true = {tag: self.tag_v2.get(tag) for tag in tags}
            bits, photometric = true.values()
            if not bits or bits[0] not in (10, 12, 14, 16) or photometric not in (0, 1, 2):
                raise SyntaxError("not a deep TIFF")
            self.tag_v2[BITSPERSAMPLE] = (16,) * len(bits)
            self.tag_v2[PHOTOMETRIC_INTERPRETATION] = photometric or 1
            super()._setup()
            self.tag_v2.update(true)

    return DeepTiff(file)


def _check_header(path: Path, image: "Image") -> None:
    if image.width * image.height > PIXEL_LIMIT:
        raise InputError(f"{path}: {_TOO_LARGE}")
    # Pillow holds a 16-bit PGM in 32 bits.
    if image.mode in ("I", "F") and (image.mode, image.format) != ("I", "PPM"):
        raise InputError(
            f"{path}: signed, 32-bit or floating-point pixels have no agreed white; save it with "
            "8 or 16 unsigned bits"
        )
