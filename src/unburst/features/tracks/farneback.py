"""Farnebäck's optical flow, coarse to fine over the scales that are tracked.

OpenCV's function returns only the finest scale, and has no median between scales. Called once a
scale, it smooths the coarse ones too much and expands every frame twice.
"""

from typing import NamedTuple, cast

import cv2
import numpy as np

from ...fast.jit import kernel
from ...fast.jit.simd import lane, load, store
from ...media.video import Frame
from ...reference.types import Floats, Ints
from .filtering import filter_rows
from .scales import SCALE_FACTOR, Size

_ITERATIONS = 2
_WINDOW = np.asarray(cv2.getGaussianKernel(11, 1.5, cv2.CV_32F), np.float32).ravel()
_EDGE_TRUST = (0.14, 0.14, 0.4472, 0.4472, 0.4472)  # by pixels from the picture's edge
_RIDGE = 1e-3
_LANES = 8  # for a pixel's five coefficients, or for a run of pixels: no patch is narrower


class _Polynomials(NamedTuple):
    """Each pixel's coefficients of x, y, x², y² and xy, in two layouts."""

    planes: Floats  # (5, height, width)
    pixels: Floats  # (height, width, _LANES)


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
            planes, pixels = before[level].planes, self._polynomials[level].pixels
            _refine(planes, pixels, self._trust[level], _WINDOW, self._flat_outside, flow)
            flow = cast(Floats, cv2.medianBlur(flow, 5))
            flows.insert(0, flow)
        return flows

    def _expand(self, frame: Frame) -> list[_Polynomials]:
        picture, polynomials = frame.astype(np.float32), []
        for level, size in enumerate(self._sizes):
            sigma = (SCALE_FACTOR**level - 1) / 2
            taps = max(round(5 * sigma) | 1, 3)
            smooth = cv2.resize(cv2.GaussianBlur(picture, (taps, taps), sigma), size)
            polynomials.append(_Polynomials(*_quadratic_fit(cast(Floats, smooth), self._basis)))
        return polynomials


def _basis() -> Floats:
    """The taps that fit 1, x and x² − E[x²] by Gaussian least squares."""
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
def _quadratic_fit(picture: Floats, basis: Floats) -> tuple[Floats, Floats]:
    """The basis is orthogonal under the weights, so each coefficient is one filter."""
    height, width = picture.shape
    planes = np.empty((5, height, width), np.float32)
    for term, (across, down) in enumerate(((1, 0), (0, 1), (2, 0), (0, 2), (1, 1))):
        filter_rows(picture, 1, basis[across], basis[down], 0, 1, planes[term])
    pixels = np.zeros((height, width, _LANES), np.float32)
    for y in range(height):
        for x in range(width):
            for term in range(5):
                pixels[y, x, term] = planes[term, y, x]
    return planes, pixels


@kernel
def _refine(
    before: Floats, after: Floats, trust: Floats, window: Floats, flat_outside: bool, flow: Floats
) -> None:
    """Improve the flow in place, from the planes of one frame and the pixels of the next."""
    terms, pooled = np.empty_like(before), np.empty_like(before)
    height, width = trust.shape
    found, cells = np.empty((7, width), np.float32), np.empty((height, width), np.int32)
    steps, shares = flow.reshape(height, -1), np.empty((height, 2 * width), np.float32)
    for _ in range(_ITERATIONS):
        _aim(steps, cells, shares)
        for y in range(height):
            _follow(before, after, cells, shares, y, flat_outside, found)
            for x in range(width):
                found[5, x], found[6, x] = steps[y, 2 * x], steps[y, 2 * x + 1]
            _equations(before, found, trust, y, terms)
        for term in range(5):
            filter_rows(terms[term], 1, window, window, 0, 1, pooled[term])
        _solve(pooled.reshape(5, -1), flow.reshape(-1))


@kernel
def _aim(steps: Floats, cells: Ints, shares: Floats) -> None:
    """The pixel that each step leads into, or −1 outside, and how far across and down in it."""
    height, width = cells.shape
    zero, right, bottom = np.float32(0), np.float32(width - 1), np.float32(height - 1)
    for y in range(height):
        for x in range(width):
            to_x = np.float32(np.int32(x)) + steps[y, 2 * x]
            to_y = np.float32(y) + steps[y, 2 * x + 1]
            inside = (zero <= to_x) & (to_x < right) & (zero <= to_y) & (to_y < bottom)
            left, top = np.floor(to_x if inside else zero), np.floor(to_y if inside else zero)
            cells[y, x] = np.int32(top) * width + np.int32(left) if inside else -1
            shares[y, 2 * x], shares[y, 2 * x + 1] = to_x - left, to_y - top


@kernel
def _follow(
    before: Floats, after: Floats, cells: Ints, shares: Floats, y: int, flat: bool, found: Floats
) -> None:
    """A row's coefficients: of `after` where the flow leads, of `before` where it leads outside."""
    pixels, row = after.reshape(-1), cells.shape[1] * _LANES
    for x in range(cells.shape[1]):
        at, across, down = cells[y, x] * _LANES, shares[y, 2 * x], shares[y, 2 * x + 1]
        if at < 0:
            for term in range(5):
                found[term, x] = 0 if flat and term < 2 else before[term, y, x]
            continue
        above, below = load(pixels, (at,), _LANES), load(pixels, (at + row,), _LANES)
        above += across * (load(pixels, (at + _LANES,), _LANES) - above)
        below += across * (load(pixels, (at + row + _LANES,), _LANES) - below)
        between = above + down * (below - above)
        for term in range(5):
            found[term, x] = lane(between, term)


@kernel
def _equations(before: Floats, found: Floats, trust: Floats, y: int, terms: Floats) -> None:
    """A displacement d solves A d = b. Writes row y of AᵀA's three entries and Aᵀb's two.

    `found` holds the row's five coefficients from `_follow`, and then its flow.
    """
    width = trust.shape[1]
    for first in range(0, width, _LANES):
        x = min(first, width - _LANES)
        u, v = load(found, (5, x), _LANES), load(found, (6, x), _LANES)
        weight = 0.5 * load(trust, (y, x), _LANES)
        xx = weight * (load(before, (2, y, x), _LANES) + load(found, (2, x), _LANES))
        yy = weight * (load(before, (3, y, x), _LANES) + load(found, (3, x), _LANES))
        xy = weight * (load(before, (4, y, x), _LANES) + load(found, (4, x), _LANES)) * 0.5
        bx = weight * (load(before, (0, y, x), _LANES) - load(found, (0, x), _LANES))
        by = weight * (load(before, (1, y, x), _LANES) - load(found, (1, x), _LANES))
        bx, by = bx + xx * u + xy * v, by + xy * u + yy * v
        store(terms, (0, y, x), xx * xx + xy * xy)
        store(terms, (1, y, x), yy * yy + xy * xy)
        store(terms, (2, y, x), xy * (xx + yy))
        store(terms, (3, y, x), xx * bx + xy * by)
        store(terms, (4, y, x), xy * bx + yy * by)


@kernel
def _solve(terms: Floats, flow: Floats) -> None:
    for i in range(terms.shape[1]):
        xx, yy = np.float64(terms[0, i]), np.float64(terms[1, i])
        xy, bx, by = np.float64(terms[2, i]), terms[3, i], terms[4, i]
        inverse = 1 / (xx * yy - xy * xy + _RIDGE)
        flow[2 * i] = (yy * bx - xy * by) * inverse
        flow[2 * i + 1] = (xx * by - xy * bx) * inverse
