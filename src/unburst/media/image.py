"""`Image`: a picture as a viewer shows it. Pillow is imported only when pixels are wanted."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ..datasets.pictures import PIXEL_LIMIT, picture_header
from ..datasets.reading import Reading
from ..runtime.errors import InputError
from ..runtime.extras import require
from .base import Media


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
        """Take one array (rows, columns) or (rows, columns, 3), of uint8 or floats from 0 to 1."""
        require("vision")
        arrays = [np.asarray(chunk) for chunk in chunks]
        if len(arrays) != 1:
            raise InputError(f"{name}: an image cannot come in chunks; give it as one array")
        pixels = _checked(name, arrays[0])
        return cls(name=name, size=(pixels.shape[1], pixels.shape[0]), pixels=pixels)

    def chunks(self) -> Iterator[NDArray[np.uint8]]:
        yield self.color(1)

    def gray(self, scale: float) -> NDArray[np.float32]:
        """Return (rows, columns) from 0 for black to 1 for white, with the sides times `scale`."""
        from .pixels import read, resized_gray

        return read(self.path or np.asarray(self.pixels), resized_gray, scale)

    def color(self, scale: float) -> NDArray[np.uint8]:
        """Return RGB (rows, columns, 3) from 0 to 255, with the sides times `scale`."""
        from .pixels import read, resized_color

        return read(self.path or np.asarray(self.pixels), resized_color, scale)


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
