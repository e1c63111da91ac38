"""Exact nearest centers, the bag of words, and VLAD.

A screen first finds the few centers that may be the nearest, which has the highest x · c − ½‖c‖².
Both sides are scaled to a length of 2¹⁵ and rounded to int16, whose products run at twice the rate
of float32's. The rounding has a bound, so no candidate is lost. It is no BLAS call, since BLAS
starts threads that fight the pool's.
"""

import math
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..reference import checks
from ..reference.types import Floats, Ints
from .jit import is_single, kernel, kernel_input, remembered, subkernel
from .jit.simd import (
    as_singles,
    larger,
    load,
    lowest_bit,
    not_below,
    pair_products,
    spread,
    store,
    total,
)
from .jit.wide import (
    SINGLES,
    as_shorts,
    converted,
    load_clipped,
    padded,
    store_clipped,
    transpose,
    width,
)
from .moments import by_owner
from .threads import parallel_for, pieces

Pairs: TypeAlias = NDArray[np.int32]  # two int16 in each

TILE = 4  # centers whose products are held in registers
_LENGTH = 32767.0
# Shorter vectors are scaled as if they had this length. For longer ones nothing is ruled out, as
# float64 itself may take two of their scores for equal.
_SHORTEST, _LONGEST = 1e-3, 1e6


class Screen(NamedTuple):
    """K centers rounded to int16, as (c − origin) / unit. The last repeats to fill a tile."""

    origin: Floats  # (≥ d,)
    inverse_unit: float
    fits_single: bool  # whether float32 can hold the origin and the unit
    centers: Pairs  # (K / TILE, ⌈d / 2⌉, TILE)
    units: Floats  # (K,) the value of one integer step in each center
    low: Floats  # (K,) −½‖c‖², rounded down
    high: Floats  # (K,) the same, rounded up


def make_screen(centers: Floats) -> Screen:
    (count, d), origin = centers.shape, centers.mean(axis=0)
    unit = float(np.abs(centers - origin).max()) or 1.0
    if fits_single := 1e-30 < unit < 1e30 and bool(np.abs(origin).max() < 1e6 * unit):
        origin = origin.astype(np.float32).astype(np.float64)
    inverse_unit = float(np.float32(1 / unit)) if fits_single else 1 / unit
    shifted = (
        centers[np.arange(count + -count % TILE).clip(max=count - 1)] - origin
    ) * inverse_unit
    squares = np.einsum("kj,kj->k", shifted, shifted)
    units = np.sqrt(squares).clip(_SHORTEST) / _LENGTH
    rounded = np.zeros((len(shifted), d + d % 2), np.int16)
    rounded[:, :d] = np.rint(shifted / units[:, None])
    tiles = rounded.view(np.int32).reshape(len(rounded) // TILE, TILE, -1).swapaxes(1, 2).copy()
    offsets = -0.5 * squares * (1 + 2.0**-21), -0.5 * squares * (1 - 2.0**-21)
    return Screen(
        padded(origin), inverse_unit, fits_single, tiles, *np.array([units, *offsets], np.float32)
    )


@subkernel
def round_rows(
    x: Floats,
    origin: Floats,
    inverse_unit: float,
    shifted: Floats,
    rounded: NDArray[np.int16],
    scales: Floats,
) -> bool:
    """Round up to SINGLES rows to int16.

    Return False if one is too long or not finite. Such a row gets a scale of 0.
    """
    lanes, all_fit = width(x), True
    for n in range(len(x)):
        squares = spread(x.dtype.type(0), lanes)
        for j in range(0, x.shape[1], lanes):
            part = (load_clipped(x, (n, j), lanes) - load(origin, (j,), lanes)) * inverse_unit
            store(shifted, (j,), part)
            squares = squares + part * part
        square = total(squares)
        scales[n] = _LENGTH / max(math.sqrt(square), _SHORTEST) if square < _LONGEST**2 else 0
        scale = scales[n]
        all_fit &= scale > 0
        for j in range(0, x.shape[1], lanes):
            part = load(shifted, (j,), lanes) * scale
            store(rounded, (n, j), as_shorts(part if scale else spread(x.dtype.type(0), lanes)))
    return all_fit


@subkernel
def sift(
    rows: Pairs, scales: Floats, screen: Screen, columns: Pairs, tiles: Ints, highest: Floats
) -> int:
    """List the tiles that may hold a row's nearest center, and return their number.

    `highest` (tiles · TILE + 1, SINGLES) gets the most that their centers' scores may be, and in
    its last row the least that the best score is. Scores are multiplied by the rows' `scales`.
    """
    centers, pairs = screen.centers, screen.centers.shape[1]
    for j in range(0, pairs, SINGLES // 2):
        for n in range(0, SINGLES, SINGLES // 2):
            transpose(rows, n, j, columns, n)
    # Rounding moves a vector by ½√d at most. The last term is for float32's own rounding.
    slip = 0.5 * math.sqrt(2 * pairs)
    error = np.int32(slip * (2 * _LENGTH + slip) + 2.0**-19 * _LENGTH**2)
    scale, least, count = load(scales, (0,), SINGLES), spread(np.float32(-np.inf), SINGLES), 0
    for tile in range(len(centers)):
        a = b = c = d = spread(error, SINGLES)
        for j in range(pairs):
            x, four = load(columns, (j, 0), SINGLES), centers[np.uint64(tile), np.uint64(j)]
            a, b = a + pair_products(x, four[0]), b + pair_products(x, four[1])
            c, d = c + pair_products(x, four[2]), d + pair_products(x, four[3])
        span = slice(TILE * tile, TILE * tile + TILE)
        units, low, high = screen.units[span], screen.low[span], screen.high[span]
        dots = as_singles(a), as_singles(b), as_singles(c), as_singles(d)
        most = (
            dots[0] * units[0] + scale * high[0],
            dots[1] * units[1] + scale * high[1],
            dots[2] * units[2] + scale * high[2],
            dots[3] * units[3] + scale * high[3],
        )
        if not_below(larger(larger(most[0], most[1]), larger(most[2], most[3])), least):
            for i in range(TILE):
                store(highest, (TILE * count + i, 0), most[i])
                least = larger((dots[i] - 2 * np.float32(error)) * units[i] + scale * low[i], least)
            tiles[count] = tile
            count += 1
    store(highest, (len(highest) - 1, 0), least)
    return count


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
    """Return the index of each descriptor's nearest center, the lowest on a tie: (N,) int64."""
    words = remembered(Words, checks.centers(centers))
    return words.nearest(checks.unread_descriptors(descriptors, words.centers))


def bag_of_words(descriptors: ArrayLike, centers: ArrayLike) -> Ints:
    """Count the descriptors that are nearest to each center: (K,) int64."""
    words = checks.centers(centers)
    return np.bincount(nearest_center(descriptors, words), minlength=len(words))


def vlad(
    descriptors: ArrayLike, centers: ArrayLike, *, sample_weight: ArrayLike | None = None
) -> Floats:
    """Return each center's summed residuals, not normalized: (K·d,) float64."""
    words = remembered(Words, checks.centers(centers))
    x = checks.unread_descriptors(descriptors, words.centers)
    weight, out = checks.sample_weight(sample_weight, len(x)), np.zeros((1, *words.centers.shape))
    words.add_residuals(x, words.nearest(x), np.zeros(len(x), np.int64), weight, out)
    return out.ravel()


@kernel
def _add_residuals(
    x: Floats, order: Ints, bins: Ints, weight: Floats, centers: Floats, out: Floats
) -> None:
    """Add each weighted residual to its bin. Up to 8 rows of a bin share the loads and stores."""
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
    """Write each descriptor's nearest center. Return False if one is huge or not finite."""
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
    """Pick each row's nearest candidate. Distances are measured only where it has several."""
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
