"""Descriptors from images: dense SIFT at several scales, and the settings that a model keeps."""

import math
import statistics
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from ...datasets.capacity import check_memory
from ...datasets.descriptors import Descriptors
from ...datasets.pictures import PIXEL_LIMIT
from ...datasets.reading import Reading
from ...media.base import Media
from ...media.image import Image
from ...reference import checks
from ...reference.types import Floats
from ...runtime.errors import InputError, PathLike, whole_number
from ..base import Extractor, Scale, check_elongation, in_frames
from .kernels import SIFT_LENGTH, Singles, describe_grid, grid_starts

_PIXELS_PER_SMALL_BOX, _MOST_ZOOM, _LEAST_CELL, _MOST_ZOOMED_PIXELS = 100, 4, 8, 4_000_000
# A picture with many small boxes is shrunk to about _AMPLE_PIXELS, but only so far that a small box
# keeps _LEAST_PIXELS_PER_SMALL_BOX on its side.
_AMPLE_PIXELS, _LEAST_PIXELS_PER_SMALL_BOX = 200_000, 32
_AMPLE_PIXELS_IN_ALL = 2_000_000  # if there are few pictures, each may have more
_COLOR_PIXEL = 4  # pixels of the zoomed picture, over which a colour is averaged
_LARGEST_SPACING = 256  # of bins and of descriptors, in pixels
_MOST_SCALES = 64
_BYTES_PER_PIXEL = 100  # for the orientations, before and after pooling


@dataclass(frozen=True)
class DenseSift(Extractor):
    """Upright SIFT of 4 × 4 bins, on one grid for each of `bin_sizes`, `steps` pixels apart.

    Both are in pixels of the picture after it is shrunk to about `most_pixels`. A patch that is
    flat, or whose contrast is below `least_contrast`, is described by zeros. `root` gives RootSIFT.

    For boxes, training sets the rest: a picture is scaled by `zoom` or, if sizes are `relative`,
    to zoom × zoom pixels in all. `elongation` is the largest ratio of sides that it saw.
    `color` adds the colour at each descriptor, for templates.
    """

    name, kind, try_mean = "sift", "image", False

    bin_sizes: tuple[int, ...] = (2, 3, 4, 6, 8, 12, 16)
    steps: tuple[int, ...] = (6, 6, 6, 6, 6, 6, 8)
    most_pixels: int = 120_000
    least_contrast: float = 0.0
    root: bool = True
    zoom: float | None = None
    relative: bool = False
    elongation: float = 1.0
    color: bool = False

    def __post_init__(self) -> None:
        for name in ("bin_sizes", "steps"):
            values = getattr(self, name)
            if not isinstance(values, tuple | list) or not 0 < len(values) <= _MOST_SCALES:
                raise ValueError(
                    f"{name} must be a list of 1 to {_MOST_SCALES} whole numbers, not {values!r}"
                )
            checked = (whole_number(f"each of {name}", x, 1, _LARGEST_SPACING) for x in values)
            object.__setattr__(self, name, tuple(checked))  # JSON gives lists
        if len(self.steps) != len(self.bin_sizes):
            raise ValueError(f"steps must be one for each of {self.bin_sizes}, not {self.steps}")
        whole_number("most_pixels", self.most_pixels, 1, PIXEL_LIMIT)
        if type(self.least_contrast) not in (int, float) or not 0 <= self.least_contrast <= 1:
            raise ValueError(f"least_contrast must be from 0 to 1, not {self.least_contrast!r}")
        if not isinstance(self.root, bool):
            raise ValueError(f"root must be True or False, not {self.root!r}")
        if self.zoom is not None:
            checks.number("zoom", self.zoom, 1e-6, _MOST_ZOOMED_PIXELS**0.5)
        checks.number("elongation", self.elongation, 1)

    @property
    def widths(self) -> dict[str, int]:
        return {"sift": SIFT_LENGTH, "color": 3} if self.color else {"sift": SIFT_LENGTH}

    def adapted(self, media: Sequence[Media], scale: Scale | None) -> Self:
        if scale is None:
            return self
        usual = statistics.median(each.side for each in media)
        most = min(_MOST_ZOOM * usual, _MOST_ZOOMED_PIXELS**0.5) if scale.relative else _MOST_ZOOM
        pixels = max(_AMPLE_PIXELS, _AMPLE_PIXELS_IN_ALL / len(media))
        ample = pixels**0.5 / (1 if scale.relative else usual)
        ample = max(ample, _LEAST_PIXELS_PER_SMALL_BOX / scale.side)
        chosen = self if self != type(self)() else type(self)((3, 4, 6, 8), (4, 4, 4, 4))
        return replace(
            chosen,
            zoom=min(_PIXELS_PER_SMALL_BOX / scale.side, most, ample),
            relative=scale.relative,
            elongation=max(max(each.size) / min(each.size) for each in media),
            color=True,
        )

    def check(self, media: Image) -> None:
        pixels = (self._scale(media) * media.side) ** 2
        if self.zoom and pixels > 1.01 * _MOST_ZOOMED_PIXELS:
            raise InputError(
                f"{media.name}: more than {_MOST_ZOOMED_PIXELS / self.zoom**2 / 1e6:.3g} "
                "megapixels, which is too large for boxes this small; cut the image into tiles"
            )
        if self.relative:
            check_elongation(media, self.elongation)
        needed = _BYTES_PER_PIXEL * pixels + 4 * SIFT_LENGTH * self.count(media)
        what = f"{self.count(media):,.0f} descriptors"
        check_memory(media.name, what, needed, "shrink it, or use larger steps")

    def extract(self, media: Image) -> Iterator[Descriptors]:
        values, centres = self.describe_gray(gray := media.gray(self._scale(media)))
        channels = {"sift": values}
        if self.color:
            colors = media.color(self._scale(media) / _COLOR_PIXEL)
            x, y = (centres * np.divide(colors.shape[1::-1], gray.shape[::-1])).astype(int).T
            channels["color"] = colors[y, x].astype(np.float32)
        yield Descriptors(channels, centres * np.divide(media.size, gray.shape[::-1]), "xy")

    def split(self, values: Floats) -> tuple[Floats, Floats]:
        return values[:, :SIFT_LENGTH], values[:, SIFT_LENGTH:]

    def describe(self, path: PathLike) -> Iterator[Descriptors]:
        """Yield an image file's descriptors, placed in pixels of the upright original."""
        self.check(image := Image.from_file(Path(path), Reading()))
        return in_frames(self.extract(image), image)

    def count(self, media: Media) -> float:
        return float((self._scale(media) * media.side) ** 2 * sum(s**-2.0 for s in self.steps))

    def least_cell(self, media: Media) -> float:
        return _LEAST_CELL / self._scale(media)

    def __str__(self) -> str:
        if not self.zoom:
            return f"images at up to {self.most_pixels:,} pixels"
        if self.relative:
            return f"images at about {self.zoom:.0f} × {self.zoom:.0f} pixels"
        return f"images at {self.zoom:.3g} times their size"

    def _scale(self, media: Media) -> float:
        if not self.zoom:
            return min(math.sqrt(self.most_pixels / math.prod(media.size)), 1)
        return self.zoom / media.side if self.relative else self.zoom

    def describe_gray(self, gray: ArrayLike) -> tuple[Singles, Singles]:
        """Return descriptors (N, 128) and their centres (N, 2) as x, y, ordered by scale, y and x.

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
    """Return the centres of one grid's descriptors as (rows, columns, 2), with x before y."""
    y, x = (np.array(grid_starts(length, bin_size, step), np.float32) for length in shape)
    return np.stack(np.meshgrid(x, y), axis=-1) + np.float32(1.5 * bin_size + 0.5)


def _checked_gray(gray: ArrayLike) -> Singles:
    picture = np.asarray(gray, np.float32)
    if picture.ndim != 2:
        raise ValueError(f"gray must have the shape (rows, columns), not {picture.shape}")
    if picture.size and not 0 <= picture.min() <= picture.max() <= 1:
        raise ValueError(f"gray must be from 0 to 1, not {picture.min()} to {picture.max()}")
    return picture


# vl_phow's defaults, at the step that the code of Chatfield et al. (2011) sets. No picture of
# PASCAL VOC, up to 500 × 500, is shrunk.
PHOW = DenseSift((4, 6, 8, 10), (3, 3, 3, 3), most_pixels=250_000, least_contrast=0.005, root=False)
