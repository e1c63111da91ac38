"""Descriptors from images: dense SIFT at several scales, and the settings that a model keeps."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from ...datasets.capacity import check_memory
from ...datasets.descriptors import Descriptors
from ...media.image import PIXEL_LIMIT, probe_image, read_image
from .kernels import SIFT_LENGTH, Singles, describe_grid, grid_starts

_LARGEST_SPACING = 256  # of bins and of descriptors, in pixels
_MOST_SCALES = 64
_BYTES_PER_PIXEL = 100  # for the orientations, before and after pooling


@dataclass(frozen=True)
class DenseSift:
    """Upright SIFT of 4 × 4 bins, on one grid for each of `bin_sizes`, `steps` pixels apart.

    Both are in pixels of the picture after it is shrunk to about `most_pixels`. A patch that is
    flat, or whose contrast is below `least_contrast`, is described by zeros. `root` gives RootSIFT.
    """

    bin_sizes: tuple[int, ...] = (2, 3, 4, 6, 8, 12, 16)
    steps: tuple[int, ...] = (6, 6, 6, 6, 6, 6, 8)
    most_pixels: int = 120_000
    least_contrast: float = 0.0
    root: bool = True

    def __post_init__(self) -> None:
        for name in ("bin_sizes", "steps"):
            values = getattr(self, name)
            if not isinstance(values, tuple | list) or not 0 < len(values) <= _MOST_SCALES:
                raise ValueError(
                    f"{name} must be a list of 1 to {_MOST_SCALES} whole numbers, not {values!r}"
                )
            for value in values:
                _check_whole(f"each of {name}", value, _LARGEST_SPACING)
            object.__setattr__(self, name, tuple(values))  # JSON gives lists
        if len(self.steps) != len(self.bin_sizes):
            raise ValueError(f"steps must be one for each of {self.bin_sizes}, not {self.steps}")
        _check_whole("most_pixels", self.most_pixels, PIXEL_LIMIT)
        if type(self.least_contrast) not in (int, float) or not 0 <= self.least_contrast <= 1:
            raise ValueError(f"least_contrast must be from 0 to 1, not {self.least_contrast!r}")
        if not isinstance(self.root, bool):
            raise ValueError(f"root must be True or False, not {self.root!r}")

    def check(self, path: Path) -> None:
        """Refuse, from its header, an image that `describe` cannot take."""
        self.check_room(path, min(math.prod(probe_image(path)), self.most_pixels))

    def check_room(self, path: Path, pixels: float) -> None:
        """Refuse an image whose descriptors, from this many pixels, would not fit in memory."""
        descriptors = pixels * sum(step**-2.0 for step in self.steps)
        needed = _BYTES_PER_PIXEL * pixels + 4 * SIFT_LENGTH * descriptors
        what = f"{descriptors:,.0f} descriptors"
        check_memory(path, what, needed, "shrink it, or use larger steps")

    def describe(self, path: Path) -> Iterator[Descriptors]:
        """One set, with positions in pixels of the upright picture before it was shrunk."""
        self.check(path)
        gray, size = read_image(path, self.most_pixels)
        values, positions = self.describe_gray(gray)
        positions *= np.divide(size, gray.shape[::-1])
        yield Descriptors({"sift": values}, positions, "xy", size)

    def describe_gray(self, gray: ArrayLike) -> tuple[Singles, Singles]:
        """Descriptors (N, 128) and their centres (N, 2) as x, y, ordered by scale, y and x.

        `gray` (rows, columns) runs from 0 to 1, and is not shrunk. Its first pixel's centre is
        (0.5, 0.5). If no patch has enough contrast, N is 0.
        """
        picture = _checked_gray(gray)
        scales = list(zip(self.bin_sizes, self.steps, strict=True))
        grids = [_centres(picture.shape, *scale) for scale in scales]
        positions = np.concatenate([grid.reshape(-1, 2) for grid in grids], dtype=np.float32)
        values = np.empty((len(positions), SIFT_LENGTH), np.float32)
        parts = np.split(values, np.cumsum([grid.size // 2 for grid in grids[:-1]], dtype=int))
        for (bin_size, step), grid, part in zip(scales, grids, parts, strict=True):
            if len(part):
                out = part.reshape(*grid.shape[:2], SIFT_LENGTH)
                describe_grid(picture, bin_size, step, self.least_contrast, self.root, out)
        count = len(values) if values.max(initial=0) > 0 else 0
        return values[:count], positions[:count]


def _centres(shape: tuple[int, ...], bin_size: int, step: int) -> Singles:
    """(rows, columns, 2), as x, y."""
    y, x = (np.array(grid_starts(length, bin_size, step), np.float32) for length in shape)
    return np.stack(np.meshgrid(x, y), axis=-1) + np.float32(1.5 * bin_size + 0.5)


def _checked_gray(gray: ArrayLike) -> Singles:
    picture = np.asarray(gray, np.float32)
    if picture.ndim != 2:
        raise ValueError(f"gray must have the shape (rows, columns), not {picture.shape}")
    if picture.size and not 0 <= picture.min() <= picture.max() <= 1:
        raise ValueError(f"gray must be from 0 to 1, not {picture.min()} to {picture.max()}")
    return picture


def _check_whole(name: str, value: object, most: int) -> None:
    if type(value) is not int or not 1 <= value <= most:
        raise ValueError(f"{name} must be a whole number from 1 to {most}, not {value!r}")


# vl_phow's defaults, at the step that the code of Chatfield et al. (2011) sets. No picture of
# PASCAL VOC, up to 500 × 500, is shrunk.
PHOW = DenseSift((4, 6, 8, 10), (3, 3, 3, 3), most_pixels=250_000, least_contrast=0.005, root=False)
