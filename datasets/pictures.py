"""Opening a picture, and placing boxes that a tool drew on a turned or resized view of it."""

import math
import struct
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO, NamedTuple, Self

from ..runtime.errors import InputError, warn
from .annotations import Box, Corners, Recording
from .checking import first_of

if TYPE_CHECKING:
    from PIL.Image import Image
    from PIL.ImageFile import ImageFile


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
Size = tuple[float, float]
_UNDONE_BY = {6: 8, 8: 6}  # EXIF's other orientations undo themselves


class PictureHeader(NamedTuple):
    """What a picture's header says. Each size is a width and a height."""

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

    It may have packed 10, 12 or 14 bits, or be big-endian with white as 0. Its size and tags are
    kept as they are. The caller must unpack and invert its pixels.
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


class Placement(NamedTuple):
    """The scaling and turn that take the picture as labelled to the one that a viewer shows."""

    scale: Size = (1.0, 1.0)
    turn: PictureHeader | None = None

    def upright(self, box: Corners) -> Corners:
        box = scaled(box, *self.scale)
        return self.turn.upright_box(box) if self.turn else box

    def as_labelled(self, box: Corners) -> Corners:
        if self.turn:
            size, stored_size, orientation = self.turn
            undo = PictureHeader(stored_size, size, _UNDONE_BY.get(orientation, orientation))
            box = undo.upright_box(box)
        return scaled(box, 1 / self.scale[0], 1 / self.scale[1])


def place_boxes(labelled: Sequence[tuple[Recording, Size]], problems: list[str]) -> list[Placement]:
    """Move each picture's boxes from the size that its labels state onto the upright picture."""
    headers = [_header(recording, size) for recording, size in labelled]
    views = [_views(h, size) if h else [] for h, (_, size) in zip(headers, labelled, strict=True)]
    # A half turn keeps the size, so only other pictures can show whether the tool follows EXIF.
    habits = {v[0].turn is not None for v, h in zip(views, headers, strict=True) if _shows(v, h)}
    placements, resized, doubted = [], [], []
    for (recording, size), header, fitting in zip(labelled, headers, views, strict=True):
        placement = fitting[-1 if habits == {True} else 0] if fitting else Placement()
        placements.append(placement)
        if header is None or not recording.events:
            continue
        if not fitting:
            problems.append(
                f"{recording.source}: states {size[0]:g} × {size[1]:g} pixels, but "
                f"{recording.name} has {header.size[0]} × {header.size[1]}; give the picture that "
                "was labelled, or correct the size"
            )
            recording.events = []
        resized += [recording] * (placement.scale != (1, 1))
        doubted += [recording] * (len(fitting) > 1 and len(habits) != 1)
        recording.events = [
            Box(box.label, *placement.upright(box[1:5]), *box[5:])
            for box in recording.events
            if isinstance(box, Box)
        ]
    _tell(resized, "the labels state another size, so the boxes are scaled to the picture")
    _tell(doubted, "EXIF turns the picture; the boxes are taken as drawn on the upright one")
    return placements


def scaled(box: Corners, x: float, y: float) -> Corners:
    return box[0] * x, box[1] * y, box[2] * x, box[3] * y


def enclosing(xs: Sequence[float], ys: Sequence[float]) -> Corners:
    return min(xs), min(ys), max(xs), max(ys)


def around_rotated(box: Corners, radians: float, size: Size) -> Corners:
    """Return the upright box around one that is turned about its centre, clipped to `size`."""
    if not math.isfinite(radians):
        raise InputError("the rotation is not a number; correct it")
    if not radians:
        return box
    x, y = (box[0] + box[2]) / 2, (box[1] + box[3]) / 2
    cos, sin, across, down = abs(math.cos(radians)), abs(math.sin(radians)), box[2] - x, box[3] - y
    dx, dy = round(across * cos + down * sin, 6), round(across * sin + down * cos, 6)
    right, bottom = (side if side > 0 else math.inf for side in size)
    return max(x - dx, 0.0), max(y - dy, 0.0), min(x + dx, right), min(y + dy, bottom)


def _header(recording: Recording, size: Size) -> PictureHeader | None:
    # A size that does not hold its own boxes is a tool's placeholder, and says nothing.
    ends = [(box.xmax, box.ymax) for box in recording.events if isinstance(box, Box)]
    holds_boxes = all(x <= 1.1 * size[0] and y <= 1.1 * size[1] for x, y in ends)
    if not (holds_boxes and all(0 < side < math.inf for side in size)):
        return None
    try:
        return picture_header(recording.path)
    except (InputError, ModuleNotFoundError):  # reported when the picture is used
        return None


def _views(header: PictureHeader, stated: Size) -> list[Placement]:
    """Return the views of the picture, upright or as stored, that have the stated shape."""
    views = [(header.size, None), *[(header.stored_size, header)] * (header.orientation != 1)]
    if exact := [Placement(turn=turn) for size, turn in views if size == stated]:
        return exact
    scales = [((size[0] / stated[0], size[1] / stated[1]), turn) for size, turn in views]
    # Resizing rounds each side to whole pixels.
    slack = 2 / min(*stated, *header.size)
    return [Placement(scale, turn) for scale, turn in scales if math.isclose(*scale, rel_tol=slack)]


def _shows(views: list[Placement], header: PictureHeader | None) -> bool:
    """Return whether this picture's stated size reveals if the tool follows EXIF's orientation."""
    return header is not None and header.orientation != 1 and len(views) == 1


def _tell(recordings: list[Recording], what: str) -> None:
    if recordings:
        warn(f"{first_of([each.name for each in recordings])}: {what}")
