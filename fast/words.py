"""Exact nearest centers, the bag of words, and VLAD."""

import numpy as np
from numpy.typing import ArrayLike

from ..reference import checks
from ..reference.types import Floats, Ints
from .jit import is_single, kernel, kernel_input
from .jit.simd import load, lowest_bit, not_below, spread, total
from .jit.subkernels import subkernel
from .jit.wide import SINGLES, converted, load_clipped, store_clipped, width
from .moments import by_owner
from .remembering import remembered
from .screening import TILE, Screen, make_screen, round_rows, sift
from .threads import parallel_for, pieces

_ROWS_PER_TASK = 4096


class Words:
    """Checked centers, prepared for many calls. Descriptors need only have the right shape."""

    def __init__(self, centers: Floats) -> None:
        self.centers, self._screen = kernel_input(centers), make_screen(centers)

    def nearest(self, x: Floats) -> Ints:
        nearest = np.empty(len(x), np.int64)

        def assign(rows: slice) -> None:
            if not _assign(self._typed(x[rows]), self.centers, self._screen, nearest[rows]):
                checks.finite("descriptors", x)

        parallel_for(assign, len(x), _ROWS_PER_TASK)
        return nearest

    def add_residuals(
        self, x: Floats, nearest: Ints, owner: Ints, weight: Floats, out: Floats
    ) -> None:
        """Add weight · (x − center) to out (owners, K, d), in float64."""
        bins, sums = owner * len(self.centers) + nearest, out.reshape(-1, x.shape[1])
        for rows in pieces(len(x), _ROWS_PER_TASK):
            order, theirs = by_owner(bins[rows], len(sums)), kernel_input(weight[rows])
            _add_residuals(self._typed(x[rows]), order, bins[rows], theirs, self.centers, sums)

    def _typed(self, x: Floats) -> Floats:
        return kernel_input(x, np.float32 if is_single(x) and self._screen.fits_single else float)


def nearest_center(descriptors: ArrayLike, centers: ArrayLike) -> Ints:
    """The index of each descriptor's nearest center, the lowest on a tie: (N,) int64."""
    words = remembered(Words, checks.centers(centers))
    return words.nearest(checks.unread_descriptors(descriptors, words.centers))


def bag_of_words(descriptors: ArrayLike, centers: ArrayLike) -> Ints:
    """How many descriptors are nearest to each center: (K,) int64."""
    words = checks.centers(centers)
    return np.bincount(nearest_center(descriptors, words), minlength=len(words))


def vlad(
    descriptors: ArrayLike, centers: ArrayLike, *, sample_weight: ArrayLike | None = None
) -> Floats:
    """Each center's summed residuals, not normalized: (K·d,) float64."""
    words = remembered(Words, checks.centers(centers))
    x = checks.unread_descriptors(descriptors, words.centers)
    weight, out = checks.sample_weight(sample_weight, len(x)), np.zeros((1, *words.centers.shape))
    words.add_residuals(x, words.nearest(x), np.zeros(len(x), np.int64), weight, out)
    return out.ravel()


@kernel
def _add_residuals(
    x: Floats, order: Ints, bins: Ints, weight: Floats, centers: Floats, out: Floats
) -> None:
    """A few rows of one bin share the loads of its center and its sums."""
    lanes, start = width(centers), 0
    while start < len(x):
        whose, stop = bins[order[start]], start + 1
        while stop < min(start + 8, len(x)) and bins[order[stop]] == whose:
            stop += 1
        k = whose % len(centers)
        for j in range(0, x.shape[1], lanes):
            center, sums = (
                load_clipped(centers, (k, j), lanes),
                load_clipped(out, (whose, j), lanes),
            )
            for i in range(start, stop):
                n = order[np.uint64(i)]
                row = converted(load_clipped(x, (n, j), lanes), centers)
                sums = sums + (row - center) * weight[np.uint64(n)]
            store_clipped(out, (whose, j), sums)
        start = stop


@kernel
def _assign(x: Floats, centers: Floats, screen: Screen, nearest: Ints) -> bool:
    """Returns False if a descriptor may not be finite."""
    padded_d, all_fit = len(screen.origin), True
    shifted, rounded = (
        np.empty(padded_d, x.dtype),
        np.zeros((SINGLES, padded_d), np.int16),
    )
    rows, columns = rounded.view(np.int32), np.empty((padded_d // 2, SINGLES), np.int32)
    origin = screen.origin.astype(x.dtype)
    scales, distances = np.ones(SINGLES, np.float32), np.empty(SINGLES)
    tiles = np.empty(len(screen.centers), np.int64)
    highest = np.empty((TILE * len(tiles) + 1, SINGLES), np.float32)
    for first in range(0, len(x), SINGLES):
        group = x[first : first + SINGLES]
        all_fit &= round_rows(group, origin, screen.inverse_unit, shifted, rounded, scales)
        count = sift(rows, scales, screen, columns, tiles, highest)
        _choose(group, centers, tiles[:count], highest, distances, nearest[first:])
    return all_fit


@subkernel
def _choose(
    x: Floats, centers: Floats, tiles: Ints, highest: Floats, distances: Floats, nearest: Ints
) -> None:
    """Most rows have one candidate, and nothing is measured for them."""
    least = load(highest, (len(highest) - 1, 0), SINGLES)
    for row in range(len(x)):
        nearest[row], distances[row] = -1, -1.0
    for i in range(TILE * len(tiles)):
        k = TILE * tiles[i // TILE] + i % TILE
        if k >= len(centers):
            break
        bits = not_below(load(highest, (i, 0), SINGLES), least)
        bits &= (np.uint64(1) << np.uint64(len(x))) - np.uint64(1)
        while bits:
            n = lowest_bit(bits)
            bits &= bits - np.uint64(1)
            if nearest[n] < 0:
                nearest[n] = k
                continue
            if distances[n] < 0:
                distances[n] = _distance(x[n], centers[nearest[n]])
            distance = _distance(x[n], centers[k])
            if distance < distances[n]:
                nearest[n], distances[n] = k, distance


@subkernel
def _distance(x: Floats, center: Floats) -> float:
    lanes = width(center)
    squares = spread(0.0, lanes)
    for j in range(0, len(x), lanes):
        step = converted(load_clipped(x, (j,), lanes), center) - load_clipped(center, (j,), lanes)
        squares = squares + step * step
    return float(total(squares))
