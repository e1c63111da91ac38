"""HOG, HOF and MBH: histograms of orientation in the 2 × 2 cells of a patch."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from ...fast.jit import kernel
from ...fast.jit.simd import larger, load, root, spread, store, total
from ...media.base import Frame
from ...reference.types import Floats, Ints
from . import HISTOGRAMS, SPACE_CELLS, TIME_CELLS, Tracking
from .flow import Size

_STILL_FLOW = 0.4 / 32  # patches a frame
_DIRECTIONS = np.arange(8, dtype=np.float32)
_FLOOR = 0.05  # added to each bin of a 32-pixel patch, so that noise is not normalized into signal


class Tubes(NamedTuple):
    """The tracks under way. Each has a row in `points`, `ages` and `sums`."""

    rows: Ints
    points: Floats  # (…, steps + 1, 2)
    ages: Ints
    shares: Floats  # (steps, time cell) the weight of a frame, by the track's age
    sums: Floats  # (…, time cell, space cell, bin)


class Histograms:
    """A frame's histograms at one size, with the bins of all channels side by side."""

    def __init__(self, size: Size, settings: Tracking) -> None:
        width, height = size
        self._patch = settings.patch
        self._names = [name for name in settings.channels if HISTOGRAMS[name]]
        self._edges = np.cumsum([0, *(bins for name in self._names for bins in HISTOGRAMS[name])])
        fields = [name for name in self._names for _ in HISTOGRAMS[name]]
        self._firsts = tuple(fields.index(n) if n in fields else -1 for n in ("hog", "hof", "mbh"))
        self.bins = int(self._edges[-1])
        self._vectors = np.empty((2, len(self._edges) - 1, height, width), np.float32)
        self._polar = np.empty_like(self._vectors)

    def add(self, frame: Frame, flow: Floats, tubes: Tubes) -> None:
        """Add the histograms of the patch around each track's newest point to the track's sums."""
        if self.bins and len(tubes.rows):
            self._to_polar(frame, flow)
            _sweep(self._polar, self._edges, self._patch, tubes)

    def channels(self, sums: Floats, rows: Ints) -> dict[str, Floats]:
        """Return these rows' descriptors by channel, ordered by histogram, t, x, y and bin."""
        channels, first = {}, 0
        for name in self._names:
            count, bins = len(HISTOGRAMS[name]), HISTOGRAMS[name][0]
            channels[name] = _channel(sums, rows, first, count, bins)
            first += count * bins
        return channels

    def _to_polar(self, frame: Frame, flow: Floats) -> None:
        _fill_vectors(frame, flow.reshape(len(flow), -1), self._firsts, *self._vectors)
        fields = len(self._edges) - 1
        cv2.cartToPolar(*self._vectors.reshape(2, fields, -1), *self._polar.reshape(2, fields, -1))


@kernel
def _channel(sums: Floats, rows: Ints, first: int, count: int, bins: int) -> Floats:
    cells = TIME_CELLS * SPACE_CELLS
    source = sums.reshape(len(sums), cells, sums.shape[3])
    out = np.empty((len(rows), count * cells * bins), np.float32)
    for n, row in enumerate(rows):
        for histogram in range(count):
            for cell in range(cells):
                for skip in (0, bins - 8):  # the second load reaches a ninth bin
                    eight = load(source, (row, cell, first + histogram * bins + skip), 8)
                    store(out, (n, (histogram * cells + cell) * bins + skip), eight)
    return out


@kernel
def _fill_vectors(
    frame: Frame, flow: Floats, firsts: tuple[int, ...], along_x: Floats, along_y: Floats
) -> None:
    """Write the vector fields whose orientations are counted. Flow is (height, width · 2).

    `firsts` are the numbers of the first field of HOG, HOF and MBH, or −1 for one not wanted.
    """
    hog, hof, mbh = firsts
    if hog >= 0:
        _gradient(frame.astype(np.float32), along_x[hog], along_y[hog])
    u, v = np.empty(frame.shape, np.float32), np.empty(frame.shape, np.float32)
    if hof >= 0:
        u, v = along_x[hof], along_y[hof]
    for y in range(len(flow)):
        for x in range(flow.shape[1] // 2):
            u[y, x], v[y, x] = flow[y, 2 * x], flow[y, 2 * x + 1]
    if mbh >= 0:
        _gradient(u, along_x[mbh], along_y[mbh])
        _gradient(v, along_x[mbh + 1], along_y[mbh + 1])


@kernel
def _gradient(image: Floats, along_x: Floats, along_y: Floats) -> None:
    """Write central differences, with 0 at the edge. At these sizes it beats cv2.Sobel."""
    height, width = image.shape
    for y in range(height):
        for x in range(width - 2):
            along_x[y, x + 1] = image[y, x + 2] - image[y, x]
        along_x[y, 0] = along_x[y, width - 1] = 0
    for y in range(height - 2):
        for x in range(width):
            along_y[y + 1, x] = image[y + 2, x] - image[y, x]
    along_y[0] = along_y[height - 1] = 0


@kernel
def _sweep(polar: Floats, edges: Ints, patch: int, tubes: Tubes) -> None:
    """Go down the picture, and add each patch as soon as its last row is integrated.

    Row y of the integral table is held at y % (patch + 1), so that the table stays in the cache.
    """
    _, fields, height, width = polar.shape
    table = np.zeros((patch + 1, width + 1, edges[-1]), np.float32)
    columns, stills = np.zeros((fields, width, 8), np.float32), np.zeros(width, np.float32)
    # Patches with the same top row form a linked list. A link is the next patch and a left column.
    firsts, links = np.full(height, -1), np.empty((len(tubes.rows), 2), np.int64)
    for n, row in enumerate(tubes.rows):
        age = tubes.ages[row]
        top = min(max(int(tubes.points[row, age, 1] + 0.5) - patch // 2, 0), height - patch)
        left = min(max(int(tubes.points[row, age, 0] + 0.5) - patch // 2, 0), width - patch)
        links[n, 0], links[n, 1], firsts[top] = firsts[top], left, n
    for y in range(height):
        _integrate(polar, y, edges, columns, stills, table)
        if y + 1 >= patch:
            _add_patches(table, y + 1 - patch, edges, firsts[y + 1 - patch], links, tubes)


@kernel
def _integrate(
    polar: Floats, y: int, edges: Ints, columns: Floats, stills: Floats, table: Floats
) -> None:
    """Add row y to the integral table.

    A vector's length is shared between two of 8 bins. A ninth bin counts still pixels.
    """
    patch, row, width = len(table) - 1, (y + 1) % len(table), len(stills)
    directions, zero = load(_DIRECTIONS, (0,), 8), spread(np.float32(0), 8)
    still_weight = np.float32(patch / 32)  # shrinks with the flow that it is weighed against
    for field in range(len(columns)):
        first, ninth = edges[field], edges[field + 1] - edges[field] == 9
        still, running = np.float32(_STILL_FLOW * patch if ninth else -1), zero
        for x in range(width):
            size = polar[0, field, y, x] * np.float32(polar[0, field, y, x] > still)
            turn = polar[1, field, y, x] * np.float32(4 / math.pi) - directions
            apart = larger(turn, zero - turn)
            share = larger(larger(1 - apart, apart - 7), zero)
            column = load(columns, (field, x, 0), 8) + size * share
            running = running + column
            store(columns, (field, x, 0), column)
            store(table, (row, x + 1, first), running)
        count = np.float32(0)
        for x in range(width if ninth else 0):
            stills[x] += still_weight * np.float32(polar[0, field, y, x] <= still)
            count += stills[x]
            table[row, x + 1, np.uint64(first + 8)] = count


@kernel
def _add_patches(table: Floats, top: int, edges: Ints, n: int, links: Ints, tubes: Tubes) -> None:
    """Add each patch of the list that begins at n to its track's sums.

    A histogram's four cells are raised by the floor, l1-normalized together, and square-rooted.
    """
    rows, _, ages, shares, sums = tubes
    half, bins, zero = len(table) // 2, table.shape[2], spread(np.float32(0), 8)
    floor, cells = np.float32(_FLOOR * (half / 16) ** 2), np.empty((SPACE_CELLS, bins), np.float32)
    lines = top % len(table), (top + half) % len(table), (top + 2 * half) % len(table)
    while n >= 0:
        row, age = np.uint64(rows[n]), ages[rows[n]]
        for cell in range(SPACE_CELLS):
            x, y, far = links[n, 1] + half * (cell // 2), lines[cell % 2], lines[cell % 2 + 1]
            for eighth in range((bins + 7) // 8):
                b = min(8 * eighth, bins - 8)
                below = load(table, (far, x + half, b), 8) - load(table, (far, x, b), 8)
                above = load(table, (y, x + half, b), 8) - load(table, (y, x, b), 8)
                store(cells, (cell, b), larger(below - above, zero) + floor)
        for field in range(len(edges) - 1):
            first, ninth = edges[field], edges[field + 1] - edges[field] == 9
            eights, ninths, last = zero, np.float32(0), np.uint64(first + 8)
            for cell in range(SPACE_CELLS):
                eights = eights + load(cells, (cell, first), 8)
                ninths += cells[cell, last] if ninth else np.float32(0)
            inverse = np.float32(1) / (total(eights) + ninths)
            for time_cell in range(TIME_CELLS):
                share = shares[age, time_cell]
                begun = age > 0 and shares[age - 1, time_cell] > 0
                for cell in range(SPACE_CELLS if share > 0 else 0):
                    at = row, time_cell, cell, first
                    roots = root(load(cells, (cell, first), 8) * inverse)
                    store(sums, at, (load(sums, at, 8) if begun else zero) + share * roots)
                    if ninth:
                        rest = share * np.sqrt(cells[cell, last] * inverse)
                        rest += sums[row, time_cell, cell, last] if begun else np.float32(0)
                        sums[row, time_cell, cell, last] = rest
        n = links[n, 0]
