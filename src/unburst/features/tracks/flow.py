"""Optical flow at each of the sizes at which a video is tracked.

Farnebäck's method is written out here. OpenCV's function returns only the finest scale, and takes
no median between scales. Called once for each scale, it smooths the coarse ones too much.
"""

import math
from typing import TypeAlias, cast

import cv2
import numpy as np

from ...fast.jit import ONE, kernel, subkernel
from ...fast.jit.simd import lane, larger, load, store
from ...media.base import Frame
from ...reference.types import Floats, Ints
from .filtering import repeat_edges, rows_around, weighted_sum

Size: TypeAlias = tuple[int, int]  # width, height

SCALE_FACTOR = math.sqrt(2)
_MOST_SCALES = 8
_ITERATIONS = 2
_WINDOW = np.asarray(cv2.getGaussianKernel(11, 1.5, cv2.CV_32F), np.float32).ravel()
_EDGE_TRUST = (0.14, 0.14, 0.4472, 0.4472, 0.4472)  # by pixels from the picture's edge
_RIDGE = 1e-3
_LANES = 8  # numbers in a vector: a pixel's five coefficients fit, and no picture is narrower
_HELD_ROWS = 16  # only this many rows of equations are kept, so that they stay in the cache
# An equation takes the differences of two frames' slopes, and the sums of their curvatures.
_SIGNS = np.array([-1, -1, 1, 1, 1, 0, 0, 0], np.float32)


def scale_sizes(frame: Frame, patch: int) -> list[Size]:
    """Return the frame's size and ever smaller ones, as long as a patch fits."""
    height, width = frame.shape
    factors = [SCALE_FACTOR**level for level in range(_MOST_SCALES)]
    sizes = [(round(width / factor), round(height / factor)) for factor in factors]
    return [size for size in sizes if min(size) >= patch]


def frame_pyramid(frame: Frame, sizes: list[Size]) -> list[Frame]:
    frames = [frame]
    for size in sizes[1:]:
        frames.append(cast(Frame, cv2.resize(frames[-1], size)))
    return frames


def flow_pyramid(flow: Floats, sizes: list[Size]) -> list[Floats]:
    flows = [flow]
    for size in sizes[1:]:
        flows.append(cv2.resize(flows[-1], size) * np.float32(1 / SCALE_FACTOR))
    return flows


class InverseSearch:
    """OpenCV's DIS flow at half the resolution, with which models of format 1 were trained."""

    def __init__(self, first: Frame, sizes: list[Size]) -> None:
        self._previous, self._sizes = first, sizes
        self._search = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_FAST)
        self._search.setFinestScale(1)  # the preset's two halvings blur motion boundaries

    def to(self, frame: Frame) -> list[Floats]:
        flow = self._search.calc(self._previous, frame, None)  # type: ignore[call-overload]
        self._previous = frame
        return flow_pyramid(cv2.medianBlur(flow, 5), self._sizes)


class Farneback:
    """The median-filtered flow at each size, from each frame to the next.

    Where flow leads out of the picture, the next frame is taken to look like this one. With
    `flat_outside` it has no slope there, so the edge of a still picture seems to move.
    """

    def __init__(self, first: Frame, sizes: list[Size], flat_outside: bool) -> None:
        self._sizes, self._flat_outside = sizes, flat_outside
        self._trust = [np.outer(_trust(height), _trust(width)) for width, height in sizes]
        self._basis = _basis()
        self._polynomials = self._expand(first)

    def to(self, frame: Frame) -> list[Floats]:
        before, self._polynomials = self._polynomials, self._expand(frame)
        flow: Floats = np.zeros((1, 1, 2), np.float32)
        flows: list[Floats] = []
        for level in reversed(range(len(self._sizes))):
            flow = cv2.resize(flow, self._sizes[level]) * np.float32(SCALE_FACTOR)
            pair = before[level], self._polynomials[level]
            _refine(*pair, self._trust[level], _WINDOW, self._flat_outside, flow)
            flow = cast(Floats, cv2.medianBlur(flow, 5))
            flows.insert(0, flow)
        return flows

    def _expand(self, frame: Frame) -> list[Floats]:
        picture, polynomials = frame.astype(np.float32), []
        for level, size in enumerate(self._sizes):
            sigma = (SCALE_FACTOR**level - 1) / 2
            taps = max(round(5 * sigma) | 1, 3)
            smooth = cv2.resize(cv2.GaussianBlur(picture, (taps, taps), sigma), size)
            polynomials.append(_quadratic_fit(cast(Floats, smooth), self._basis))
        return polynomials


def start_flow(method: str, first: Frame, sizes: list[Size]) -> InverseSearch | Farneback:
    """Return an estimator whose `to(frame)` gives the flow (height, width, 2) to that frame."""
    if method == "dis-half":
        return InverseSearch(first, sizes)
    return Farneback(first, sizes, flat_outside=method == "farneback-inria")


def _basis() -> Floats:
    """Return the filter taps that fit 1, x and x² − E[x²] by Gaussian least squares."""
    x = np.arange(-7.0, 8.0)
    flat = np.exp(-(x**2) / (2 * 1.5**2))
    flat /= flat.sum()
    slope, curve = (flat * basis / (flat @ basis**2) for basis in (x, x**2 - flat @ x**2))
    return np.array([flat, slope, curve], np.float32)


def _trust(length: int) -> Floats:
    trust = np.ones(length, np.float32)
    trust[: len(_EDGE_TRUST)] = _EDGE_TRUST
    return trust * trust[::-1]


@kernel
def _quadratic_fit(picture: Floats, basis: Floats) -> Floats:
    """Return each pixel's coefficients of x, y, x², y² and xy, and three zeros at the end.

    The zeros let the last pixel be loaded as a whole vector. The basis is orthogonal under the
    weights, so each coefficient is one filter.
    """
    (height, width), reach = picture.shape, basis.shape[1] // 2
    pixels, terms = np.empty(5 * picture.size + 3, np.float32), np.empty((5, width), np.float32)
    lines = np.empty((3, width + 2 * reach), np.float32)
    source, rows, columns = picture.reshape(-1), np.arange(2 * reach + 1), np.arange(2 * reach + 1)
    pixels[-3:] = 0
    for y in range(height):
        rows_around(y, height, rows)
        for down in range(3):
            weighted_sum(source, rows, width, basis[down], lines[down][reach:-reach])
            repeat_edges(lines[down], ONE, reach)
        for term, (across, down) in enumerate(((1, 0), (0, 1), (2, 0), (0, 2), (1, 1))):
            weighted_sum(lines[down], columns, ONE, basis[across], terms[term])
        for x in range(width):
            for term in range(5):
                pixels[np.uint64(5 * (y * width + x) + term)] = terms[term, x]
    return pixels


@kernel
def _refine(
    before: Floats, after: Floats, trust: Floats, window: Floats, flat_outside: bool, flow: Floats
) -> None:
    """Improve the flow in place, from the coefficients of one frame and the next.

    The five terms of a row's equations are laid end to end with gaps, so one pass smooths them all.
    """
    (height, width), reach = trust.shape, len(window) // 2
    pitch = (width + 2 * reach + 15) // 16 * 16
    terms, pooled = np.zeros((_HELD_ROWS, 5, pitch), np.float32), np.empty((5, pitch), np.float32)
    held, sums = terms.reshape(-1), pooled.reshape(-1)
    line = np.zeros(len(sums) + 2 * reach, np.float32)
    found, cells = np.empty((9, width), np.float32), np.empty(width, np.int32)
    steps, rows, columns = flow.reshape(height, -1), np.arange(len(window)), np.arange(len(window))
    for _ in range(_ITERATIONS):
        for y in range(height + reach):
            if y < height:
                _aim(steps[y], y, height, cells, found)
                _follow(before[5 * y * width :], after, cells, flat_outside, found)
                _equations(found, trust[y], terms[y % _HELD_ROWS])
            if y >= reach:
                rows_around(y - reach, height, rows)
                rows &= _HELD_ROWS - 1
                weighted_sum(held, rows, len(sums), window, line[reach:-reach])
                for first in range(0, len(sums), pitch):
                    repeat_edges(line[first : first + width + 2 * reach], ONE, reach)
                weighted_sum(line, columns, ONE, window, sums)
                _solve(pooled, steps[y - reach])


@subkernel
def _aim(steps: Floats, y: int, height: int, cells: Ints, found: Floats) -> None:
    """Write to `cells` the pixel that each step of row y leads into, or −1 outside the picture.

    Rows 5 and 6 of `found` get the step's x and y. Rows 7 and 8 get its end within that pixel.
    """
    width = len(cells)
    zero, right, bottom = np.float32(0), np.float32(width - 1), np.float32(height - 1)
    for x in range(width):
        found[5, x], found[6, x] = steps[2 * x], steps[2 * x + 1]
    for x in range(width):
        to_x, to_y = np.float32(np.int32(x)) + found[5, x], np.float32(y) + found[6, x]
        inside = (zero <= to_x) & (to_x < right) & (zero <= to_y) & (to_y < bottom)
        left, top = np.floor(to_x if inside else zero), np.floor(to_y if inside else zero)
        cells[x] = np.int32(top) * width + np.int32(left) if inside else -1
        found[7, x], found[8, x] = to_x - left, to_y - top


@subkernel
def _follow(before: Floats, after: Floats, cells: Ints, flat: bool, found: Floats) -> None:
    """Combine each pixel's coefficients with the next frame's at the place where the flow leads.

    Rows 0 to 4 of `found` get the result. Where the flow leaves the picture, the pixel's own
    coefficients replace the next frame's.
    """
    row, signs = 5 * len(cells), load(_SIGNS, (0,), _LANES)
    outside = larger(signs, 0 * signs) if flat else signs
    for x in range(len(cells)):
        own, at = load(before, (5 * x,), _LANES), 5 * cells[x]
        joined = own + outside * own
        if at >= 0:
            above, below = load(after, (at,), _LANES), load(after, (at + row,), _LANES)
            above += found[7, x] * (load(after, (at + 5,), _LANES) - above)
            below += found[7, x] * (load(after, (at + row + 5,), _LANES) - below)
            joined = own + signs * (above + found[8, x] * (below - above))
        for term in range(5):
            found[term, x] = lane(joined, term)


@subkernel
def _equations(found: Floats, trust: Floats, terms: Floats) -> None:
    """Write AᵀA's three entries and Aᵀb's two for a row of pixels, whose flow d solves A d = b."""
    for first in range(0, len(trust), _LANES):
        x = min(first, len(trust) - _LANES)
        u, v = load(found, (5, x), _LANES), load(found, (6, x), _LANES)
        weight = 0.5 * load(trust, (x,), _LANES)
        bx, by = weight * load(found, (0, x), _LANES), weight * load(found, (1, x), _LANES)
        xx, yy = weight * load(found, (2, x), _LANES), weight * load(found, (3, x), _LANES)
        xy = weight * load(found, (4, x), _LANES) * 0.5
        bx, by = bx + xx * u + xy * v, by + xy * u + yy * v
        store(terms, (0, x), xx * xx + xy * xy)
        store(terms, (1, x), yy * yy + xy * xy)
        store(terms, (2, x), xy * (xx + yy))
        store(terms, (3, x), xx * bx + xy * by)
        store(terms, (4, x), xy * bx + yy * by)


@subkernel
def _solve(terms: Floats, flow: Floats) -> None:
    for i in range(len(flow) // 2):
        xx, yy = np.float64(terms[0, i]), np.float64(terms[1, i])
        xy, bx, by = np.float64(terms[2, i]), terms[3, i], terms[4, i]
        inverse = 1 / (xx * yy - xy * xy + _RIDGE)
        flow[2 * i] = (yy * bx - xy * by) * inverse
        flow[2 * i + 1] = (xx * by - xy * bx) * inverse
