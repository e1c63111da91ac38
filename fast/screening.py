"""Finds the few candidates whose score, offset + weights · features, may be near the highest.

Both sides are scaled to a length of 2¹⁵ and rounded to int16, whose products run at twice the rate
of float32's. The rounding has a bound, so no candidate is lost; the caller measures those that
remain in float64. It is no BLAS call, since BLAS starts threads that fight the pool's.
"""

import math
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ..reference.types import Floats
from .jit import kernel, kernel_input, summing_kernel
from .jit.simd import as_singles, larger, load, not_below, pair_products, spread, store

Bits: TypeAlias = NDArray[np.uint64]
Pairs: TypeAlias = NDArray[np.int32]  # two int16 in each

BLOCK = 64  # descriptors at a time: one bit for each
_LANES, _TILE = 16, 4  # descriptors and candidates whose products are held in registers
_LENGTH = 32767.0
# Shorter vectors are scaled as if they had this length. For longer ones nothing is ruled out, as
# float64 itself may take two of their scores for equal.
_SHORTEST, _LONGEST = 1e-3, 1e6


class Screen(NamedTuple):
    """K candidates, and a few more that never pass, to fill the last tile."""

    weights: Pairs  # (K / 4, ⌈m / 2⌉, 4)
    units: Floats  # (K,) what 1 stands for in the weights
    low: Floats  # (K,) the offsets, rounded down
    high: Floats  # (K,) rounded up, with the allowance added


def make_screen(weights: Floats, offsets: Floats, allowance: Floats | float) -> Screen:
    """For weights (K, m). A candidate passes within its allowance of the highest score."""
    count, terms = weights.shape
    padded = count + -count % _TILE
    rounded, units = np.zeros((padded, terms + terms % 2), np.int16), np.zeros(padded, np.float32)
    _round(kernel_input(weights), rounded, units)
    doubt = np.where(np.abs(offsets) < 1e30, 2.0**-21 * (np.abs(offsets) + allowance), np.nan)
    low, high = np.full((2, padded), -np.inf, np.float32)
    low[:count], high[:count] = offsets - doubt, offsets + allowance + doubt
    tiles = rounded.view(np.int32).reshape(padded // _TILE, _TILE, -1).swapaxes(1, 2)
    return Screen(kernel_input(tiles, np.int32), units, low, high)


@kernel
def sift(features: Floats, screen: Screen, passed: Bits) -> None:
    """Set bit n of passed[k] if candidate k passes for row n of features (up to BLOCK, m)."""
    pairs = screen.weights.shape[1]
    rounded, units = np.zeros((_LANES, 2 * pairs), np.int16), np.zeros(_LANES, np.float32)
    rows, columns = rounded.view(np.int32), np.empty((pairs, _LANES), np.int32)
    highest = np.empty((len(screen.units) + 1, _LANES), np.float32)
    passed[:] = 0
    for first in range(0, len(features), _LANES):
        count = min(_LANES, len(features) - first)
        _round(features[first : first + count], rounded, units)
        for j in range(pairs):
            for n in range(_LANES):
                columns[j, n] = rows[n, j]
        _bracket(columns, units, screen, highest)
        least, present = load(highest, (len(highest) - 1, 0), _LANES), np.uint64((1 << count) - 1)
        for k in range(len(passed)):
            bits = not_below(load(highest, (k, 0), _LANES), least)
            passed[k] |= (bits & present) << np.uint64(first)


@summing_kernel
def _round(rows: Floats, rounded: NDArray[np.int16], units: Floats) -> None:
    for n in range(len(rows)):
        square = 0.0
        for j in range(rows.shape[1]):
            square += rows[n, j] * rows[n, j]
        if not square < _LONGEST**2:
            units[n] = np.nan
            continue
        unit = max(math.sqrt(square), _SHORTEST) / _LENGTH
        units[n], per_unit = unit, 1 / unit
        for j in range(rows.shape[1]):
            rounded[n, j] = np.int32(np.rint(rows[n, j] * per_unit))


@kernel
def _bracket(columns: Pairs, their_units: Floats, screen: Screen, highest: Floats) -> None:
    """The most that each candidate's score may be, and in a last row the least of the best."""
    weights, units, low, high = screen
    # Rounding moves a vector by ½√m at most. The last term is for float32's own rounding.
    slip = 0.5 * math.sqrt(2 * len(columns))
    error = np.float32(slip * (2 * _LENGTH + slip) + 2.0**-20 * _LENGTH**2)
    scale, least = load(their_units, (0,), _LANES), spread(np.float32(-np.inf), _LANES)
    for tile in range(len(weights)):
        a = b = c = d = spread(np.int32(0), _LANES)
        for j in range(len(columns)):
            pairs = load(columns, (j, 0), _LANES)
            a = a + pair_products(pairs, weights[tile, j, 0])
            b = b + pair_products(pairs, weights[tile, j, 1])
            c = c + pair_products(pairs, weights[tile, j, 2])
            d = d + pair_products(pairs, weights[tile, j, 3])
        dots = a, b, c, d
        for i in range(_TILE):
            k = _TILE * tile + i
            products, unit = as_singles(dots[i]), scale * units[k]
            least = larger((products - error) * unit + low[k], least)
            store(highest, (k, 0), (products + error) * unit + high[k])
    store(highest, (len(units), 0), least)
