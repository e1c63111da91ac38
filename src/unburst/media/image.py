"""`Image`: a picture as a viewer shows it. Pillow is imported only when pixels are wanted."""

import io
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ..datasets.errors import InputError
from ..datasets.pictures import PIXEL_LIMIT, UPRIGHTING, PictureHeader, open_picture, picture_header
from ..datasets.reading import Reading
from ..runtime.extras import require
from .base import Media
from .jpeg_end import completed_jpeg

__all__ = ["PIXEL_LIMIT", "Image"]

_Resize: TypeAlias = Callable[[Any, float], NDArray[Any]]


@dataclass(eq=False, kw_only=True)
class Image(Media):
    """The first picture of a file, or an array. Its one chunk is `color(1)`."""

    kind = "image"

    pixels: NDArray[Any] | None = field(default=None, repr=False)  # of an image in memory

    @classmethod
    def from_file(cls, path: Path, reading: Reading) -> Self:
        require("vision")
        return cls(name=str(path), path=path, size=picture_header(path).size)

    @classmethod
    def from_chunks(cls, name: str, chunks: Iterable[Any], reading: Reading) -> Self:
        """One array (rows, columns) or (rows, columns, 3), of uint8 or of floats from 0 to 1."""
        require("vision")
        arrays = [np.asarray(chunk) for chunk in chunks]
        if len(arrays) != 1:
            raise InputError(f"{name}: an image cannot come in chunks; give it as one array")
        pixels = _checked(name, arrays[0])
        return cls(name=name, size=(pixels.shape[1], pixels.shape[0]), pixels=pixels)

    def chunks(self) -> Iterator[NDArray[np.uint8]]:
        yield self.color(1)

    def gray(self, scale: float) -> NDArray[np.float32]:
        """(rows, columns) from 0 for black to 1 for white, with the sides multiplied by `scale`."""
        from .pixels import resized_gray

        return self._read(resized_gray, scale)

    def color(self, scale: float) -> NDArray[np.uint8]:
        """As `gray`, but RGB (rows, columns, 3) from 0 to 255."""
        from .pixels import resized_color

        return self._read(resized_color, scale)

    def _read(self, resize: _Resize, scale: float) -> NDArray[Any]:
        from .pixels import from_array

        if self.path is None:
            return resize(from_array(np.asarray(self.pixels)), scale)
        try:
            return _upright(self.path, None, resize, scale)
        except InputError:
            if (content := completed_jpeg(self.path)) is None:
                raise
        return _upright(self.path, io.BytesIO(content), resize, scale)


def _upright(path: Path, content: io.BytesIO | None, resize: _Resize, scale: float) -> NDArray[Any]:
    from .deep_pixels import deep_pixels

    with open_picture(path, content) as image:
        # A TIFF is turned as it is decoded.
        orientation = 1 if image.format == "TIFF" else PictureHeader.of(image).orientation
        pixels = resize(deep_pixels(image) or image, scale)
    mirror, turns = UPRIGHTING[orientation]
    return np.ascontiguousarray(np.rot90(pixels[:, ::-1] if mirror else pixels, turns))


def _checked(name: str, pixels: NDArray[Any]) -> NDArray[Any]:
    if pixels.ndim < 2 or pixels.shape[2:] not in ((), (3,)) or not pixels.size:
        raise InputError(
            f"{name}: an array of shape {pixels.shape} is no image; give rows × columns, or "
            "rows × columns × 3 for RGB"
        )
    if pixels.shape[0] * pixels.shape[1] > PIXEL_LIMIT:
        raise InputError(f"{name}: more than {PIXEL_LIMIT // 10**6} megapixels; shrink it")
    if pixels.dtype != np.uint8 and not (
        pixels.dtype.kind == "f" and 0 <= pixels.min() <= pixels.max() <= 1
    ):
        raise InputError(
            f"{name}: these pixels of {pixels.dtype} have no agreed white; give uint8, or floats "
            "from 0 to 1"
        )
    return pixels
