"""Descriptors from images: upright SIFT on a grid, at several scales.

Neighbouring descriptors share their spatial bins. So each orientation is pooled over the picture
once, and a descriptor is 16 look-ups. Inner loops run along whole rows, so that they vectorize.
"""

import math
import statistics
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..datasets.capacity import check_memory
from ..datasets.descriptors import Descriptors
from ..datasets.pictures import PIXEL_LIMIT
from ..datasets.reading import Reading
from ..fast.jit import kernel, kernel_input, summing_kernel
from ..media.base import Media
from ..media.image import Image
from ..reference import checks
from ..reference.types import Floats
from ..runtime.errors import InputError, PathLike, whole_number
from .base import Extractor, Scale, check_elongation, in_frames
from .tracks.filtering import filter_rows

Singles = NDArray[np.float32]

_SIFT_LENGTH = 128  # ordered by y, x and 8 orientations
_BINS_PER_BLUR = 6  # the picture is smoothed with a deviation of bin size / 6
_WINDOW = 1.5  # the deviation of the descriptor's Gaussian window, in bins
_CLAMP = np.float32(0.2)

# These give atan(t) in eighths of a turn, as t · polynomial(t²). The fit is exact at 0 and 1.
_ARCTANGENT = tuple(
    np.float32(c) for c in (1.2732053, -0.4233971, 0.2457657, -0.1466592, 0.0653765, -0.0142911)
)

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
        return {"sift": _SIFT_LENGTH, "color": 3} if self.color else {"sift": _SIFT_LENGTH}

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
        needed = _BYTES_PER_PIXEL * pixels + 4 * _SIFT_LENGTH * self.count(media)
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
        return values[:, :_SIFT_LENGTH], values[:, _SIFT_LENGTH:]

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
        values = np.empty((len(positions), _SIFT_LENGTH), np.float32)
        parts = np.split(values, np.cumsum([grid.size // 2 for grid in grids[:-1]], dtype=int))
        for (bin_size, step), grid, part in zip(scales, grids, parts, strict=True):
            if len(part):
                out = part.reshape(*grid.shape[:2], _SIFT_LENGTH)
                _describe_grid(picture, bin_size, step, self.least_contrast, self.root, out)
        count = len(values) if values.max(initial=0) > 0 else 0
        return values[:count], positions[:count]


# These are vl_phow's defaults, with the step of Chatfield et al. (2011). No picture of PASCAL VOC,
# up to 500 × 500, is shrunk.
PHOW = DenseSift((4, 6, 8, 10), (3, 3, 3, 3), most_pixels=250_000, least_contrast=0.005, root=False)


def _centres(shape: tuple[int, ...], bin_size: int, step: int) -> Singles:
    """Return the centres of one grid's descriptors as (rows, columns, 2), with x before y."""
    y, x = (np.array(_grid_starts(length, bin_size, step), np.float32) for length in shape)
    return np.stack(np.meshgrid(x, y), axis=-1) + np.float32(1.5 * bin_size + 0.5)


def _checked_gray(gray: ArrayLike) -> Singles:
    picture = np.asarray(gray, np.float32)
    if picture.ndim != 2:
        raise ValueError(f"gray must have the shape (rows, columns), not {picture.shape}")
    if picture.size and not 0 <= picture.min() <= picture.max() <= 1:
        raise ValueError(f"gray must be from 0 to 1, not {picture.min()} to {picture.max()}")
    return picture


def _grid_starts(length: int, bin_size: int, step: int) -> range:
    """Return where the descriptors' first bins are centred. Spare pixels go to both ends."""
    last = length - 1 - 3 * bin_size
    return range(last % step // 2, last + 1, step)


def _describe_grid(
    gray: Singles, bin_size: int, step: int, least_contrast: float, root: bool, out: Singles
) -> None:
    """Fill `out` (rows, columns, 128) at `_grid_starts`, with zeros where contrast is too low."""
    top, left = (_grid_starts(length, bin_size, step).start for length in gray.shape)
    stride = math.gcd(bin_size, step)  # of the rows on which some bin is centred
    smooth = _filtered(gray, 1, _gaussian(bin_size / _BINS_PER_BLUR))
    pooled = _filtered(_orientations(smooth), 8, _triangle(bin_size), top, stride)
    _gather(pooled, left, bin_size, step, stride, _window(bin_size), out)
    _normalize(out.reshape(-1, _SIFT_LENGTH), least_contrast * (3 * bin_size + 1) ** 2, root)


def _gaussian(deviation: float) -> Singles:
    radius = math.ceil(4 * deviation)
    taps = np.exp(-0.5 * (np.arange(-radius, radius + 1) / deviation) ** 2)
    return np.asarray(taps / taps.sum(), np.float32)


def _triangle(bin_size: int) -> Singles:
    return np.asarray(1 - abs(np.arange(1 - bin_size, bin_size)) / bin_size, np.float32)


def _window(bin_size: int) -> Singles:
    """Return the Gaussian window's mean over each bin, as weights for the 128 numbers."""
    in_bins = np.arange(-1.5, 2)[:, None] + np.arange(1 - bin_size, bin_size) / bin_size
    means = np.exp(-0.5 * (in_bins / _WINDOW) ** 2).mean(axis=1)
    return np.outer(means, means).repeat(8).astype(np.float32)


def _filtered(image: Singles, depth: int, taps: Singles, top: int = 0, stride: int = 1) -> Singles:
    out = np.empty(image[top::stride].shape, np.float32)
    filter_rows(kernel_input(image, np.float32), depth, taps, taps, top, stride, out)
    return out


@kernel
def _orientations(gray: Singles) -> Singles:
    """Return (rows, columns · 8), with each gradient's length split between two of 8 bins."""
    height, width = gray.shape
    out = np.zeros((height, 8 * width), np.float32)
    along_x, along_y = np.empty(width, np.float32), np.empty(width, np.float32)
    length, angle = np.empty(width, np.float32), np.empty(width, np.float32)
    for y in range(height):
        above, below, row = max(y - 1, 0), min(y + 1, height - 1), gray[y]
        _slope(gray[above], gray[below], below - above, along_y)
        _slope(row, row[2:], 2, along_x[1:-1])
        along_x[0], along_x[-1] = row[1] - row[0], row[-1] - row[-2]
        _to_polar(along_x, along_y, length, angle)
        for x in range(width):
            lower = int(angle[x])
            upper_share = length[x] * (angle[x] - np.float32(lower))
            out[y, 8 * x + (lower & 7)] = length[x] - upper_share
            out[y, 8 * x + (lower + 1 & 7)] = upper_share
    return out


@kernel
def _slope(before: Singles, after: Singles, distance: int, out: Singles) -> None:
    per_pixel = np.float32(1 / distance)
    for i in range(len(out)):
        out[i] = (after[i] - before[i]) * per_pixel


@kernel
def _to_polar(along_x: Singles, along_y: Singles, length: Singles, angle: Singles) -> None:
    """Write each vector's length, and its angle from 0 to 8. Unlike atan2, this vectorizes."""
    c0, c1, c2, c3, c4, c5 = _ARCTANGENT
    for i in range(len(length)):
        x, y = along_x[i], along_y[i]
        length[i] = np.sqrt(x * x + y * y)
        steep = abs(y) > abs(x)
        short, long = (abs(x), abs(y)) if steep else (abs(y), abs(x))
        t = short / (long + np.float32(1e-30))
        s = t * t
        eighths = t * (c0 + s * (c1 + s * (c2 + s * (c3 + s * (c4 + s * c5)))))
        eighths = np.float32(2) - eighths if steep else eighths
        eighths = np.float32(4) - eighths if x < 0 else eighths
        angle[i] = np.float32(8) - eighths if y < 0 else eighths


@kernel
def _gather(
    pooled: Singles, left: int, bin_size: int, step: int, stride: int, window: Singles, out: Singles
) -> None:
    for row in range(out.shape[0]):
        for down in range(4):
            source = pooled[(row * step + down * bin_size) // stride]
            for column in range(out.shape[1]):
                for across in range(4):
                    # An unsigned index spares numba the test for negative indices.
                    start = np.uint64(8 * (left + column * step + across * bin_size))
                    first = np.uint64(32 * down + 8 * across)
                    weight = window[first]
                    for b in range(8):
                        out[row, column, first + np.uint64(b)] = (
                            weight * source[start + np.uint64(b)]
                        )


@summing_kernel
def _normalize(histograms: Singles, least_mass: float, root: bool) -> None:
    """Normalize in place by l2, clamp, and then apply either l2 again or l1 and a square root."""
    for n in range(len(histograms)):
        values = histograms[n]
        mass = square = np.float32(0)
        for i in range(len(values)):
            mass += values[i]
            square += values[i] * values[i]
        if mass < least_mass or square < 1e-20:
            values[:] = 0
            continue
        ceiling, total = _CLAMP * np.sqrt(square), np.float32(0)
        for i in range(len(values)):
            clamped = values[i] if values[i] < ceiling else ceiling
            value = np.sqrt(clamped) if root else clamped
            values[i] = value
            total += value * value
        scale = np.float32(1) / np.sqrt(total)
        for i in range(len(values)):
            values[i] *= scale
