"""Upright SIFT on a grid, at one scale.

Neighbouring descriptors share their spatial bins. So each orientation is pooled over the picture
once, and a descriptor is 16 look-ups. Inner loops run along whole rows, so that they vectorize.
"""

import math

import numpy as np
from numpy.typing import NDArray

from ...fast.jit import kernel, kernel_input, summing_kernel
from ..tracks.filtering import filter_rows

Singles = NDArray[np.float32]

SIFT_LENGTH = 128  # ordered by y, x and 8 orientations
_BINS_PER_BLUR = 6  # the picture is smoothed with a deviation of bin size / 6
_WINDOW = 1.5  # the deviation of the descriptor's Gaussian window, in bins
_CLAMP = np.float32(0.2)

# atan(t) in eighths of a turn, as t · polynomial(t²): a fit on [0, 1] that is exact at both ends.
_ARCTANGENT = tuple(
    np.float32(c) for c in (1.2732053, -0.4233971, 0.2457657, -0.1466592, 0.0653765, -0.0142911)
)


def grid_starts(length: int, bin_size: int, step: int) -> range:
    """The pixels on which the descriptors' first bins are centred. Spare pixels go to both ends."""
    last = length - 1 - 3 * bin_size
    return range(last % step // 2, last + 1, step)


def describe_grid(
    gray: Singles, bin_size: int, step: int, least_contrast: float, root: bool, out: Singles
) -> None:
    """Fill `out` (rows, columns, 128) at `grid_starts`, with zeros where contrast is too low."""
    top, left = (grid_starts(length, bin_size, step).start for length in gray.shape)
    stride = math.gcd(bin_size, step)  # of the rows on which some bin is centred
    smooth = _filtered(gray, 1, _gaussian(bin_size / _BINS_PER_BLUR))
    pooled = _filtered(_orientations(smooth), 8, _triangle(bin_size), top, stride)
    _gather(pooled, left, bin_size, step, stride, _window(bin_size), out)
    _normalize(out.reshape(-1, SIFT_LENGTH), least_contrast * (3 * bin_size + 1) ** 2, root)


def _gaussian(deviation: float) -> Singles:
    radius = math.ceil(4 * deviation)
    taps = np.exp(-0.5 * (np.arange(-radius, radius + 1) / deviation) ** 2)
    return np.asarray(taps / taps.sum(), np.float32)


def _triangle(bin_size: int) -> Singles:
    return np.asarray(1 - abs(np.arange(1 - bin_size, bin_size)) / bin_size, np.float32)


def _window(bin_size: int) -> Singles:
    """The Gaussian window's mean over each bin, as a weight for each of the 128 numbers."""
    in_bins = np.arange(-1.5, 2)[:, None] + np.arange(1 - bin_size, bin_size) / bin_size
    means = np.exp(-0.5 * (in_bins / _WINDOW) ** 2).mean(axis=1)
    return np.outer(means, means).repeat(8).astype(np.float32)


def _filtered(image: Singles, depth: int, taps: Singles, top: int = 0, stride: int = 1) -> Singles:
    out = np.empty(image[top::stride].shape, np.float32)
    filter_rows(kernel_input(image, np.float32), depth, taps, taps, top, stride, out)
    return out


@kernel
def _orientations(gray: Singles) -> Singles:
    """Each gradient's length, shared by the two nearest of 8 directions: (rows, columns · 8)."""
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
    """Angles are in eighths of a turn, from 0 to 8. The library's atan2 would not vectorize."""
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
                    # Unsigned, an index needs no test for counting from the end.
                    start = np.uint64(8 * (left + column * step + across * bin_size))
                    first = np.uint64(32 * down + 8 * across)
                    weight = window[first]
                    for b in range(8):
                        out[row, column, first + np.uint64(b)] = (
                            weight * source[start + np.uint64(b)]
                        )


@summing_kernel
def _normalize(histograms: Singles, least_mass: float, root: bool) -> None:
    """In place: l2, clamp, and then either l2 again or l1 and a square root."""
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
