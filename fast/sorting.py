"""A stable argsort by descending magnitude, several times faster than numpy's.

Two passes of a radix sort order a row by the leading bits of its range. Insertion settles the few
neighbours that share those bits.
"""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ..reference.types import Floats, Ints
from .jit import kernel

Order: TypeAlias = NDArray[np.unsignedinteger[Any]]

_MOST_DIGIT_BITS = 12  # so that the counts stay in the L1 cache
_MOVES_PER_ENTRY = 16  # beyond this, numpy is faster than insertion


def order_type(width: int) -> type[np.uint32 | np.uint64]:
    return np.uint32 if width < 2**32 else np.uint64


def descending_order(x: Floats) -> Order:
    """For float64 rows (N, n) that are ready for a kernel."""
    order = np.empty(x.shape, order_type(x.shape[1]))
    digit_bits = min(x.shape[1].bit_length() // 2 + 4, _MOST_DIGIT_BITS)
    for row in _sort_rows(x.view(np.int64), digit_bits, order):
        order[row] = np.argsort(-np.abs(x[row]), kind="stable")
    return order


@kernel
def _sort_rows(bits: Ints, digit_bits: int, order: Order) -> Ints:
    """Returns the rows that it gave up on. Without the sign, a float's bits sort as it does."""
    width = bits.shape[1]
    digits, by_low = np.empty((2, width), np.uint16), np.empty(width, order.dtype)
    starts, sizes = np.empty((2, 1 << digit_bits), order.dtype), np.empty(width, np.int64)
    failed = np.zeros(len(bits), np.bool_)
    for i in range(len(bits)):
        _digits(bits[i], digit_bits, digits)
        _starts(digits, starts)
        for j in range(width):
            by_low[starts[0, digits[0, j]]] = j
            starts[0, digits[0, j]] += 1
        for index in by_low:
            digit = digits[1, index]
            order[i, starts[1, digit]] = index
            starts[1, digit] += 1
        for rank in range(width):
            sizes[rank] = bits[i, order[i, rank]] & (2**63 - 1)
        failed[i] = not _insert(sizes, order[i])
    return np.flatnonzero(failed)


@kernel
def _digits(bits: Ints, digit_bits: int, digits: NDArray[np.uint16]) -> None:
    """The low and high digit of each distance from the largest. Zeros do not widen the range."""
    largest, least = 0, 2**63 - 1
    for j in range(len(bits)):
        size = int(bits[j]) & (2**63 - 1)
        largest, least = max(largest, size), min(least, size if size else 2**63 - 1)
    last, shift = (1 << 2 * digit_bits) - 1, 0
    while (largest - least) >> shift >= last:
        shift += 1
    for j in range(len(bits)):
        size = int(bits[j]) & (2**63 - 1)
        key = (largest - size) >> shift if size else last
        digits[0, j], digits[1, j] = key & ((1 << digit_bits) - 1), key >> digit_bits


@kernel
def _starts(digits: NDArray[np.uint16], starts: Order) -> None:
    """Where the entries with each digit begin."""
    starts[:] = 0
    for j in range(digits.shape[1]):
        starts[0, digits[0, j]] += 1
        starts[1, digits[1, j]] += 1
    for place in range(2):
        before = 0
        for digit in range(starts.shape[1]):
            starts[place, digit], before = before, before + int(starts[place, digit])


@kernel
def _insert(sizes: Ints, order: Order) -> bool:
    """Sort nearly sorted sizes, and their order with them. False if that takes too many moves."""
    moves = _MOVES_PER_ENTRY * len(sizes)
    for rank in range(len(sizes) - 1):
        if sizes[rank] < sizes[rank + 1]:
            size, index, place = sizes[rank + 1], order[rank + 1], rank + 1
            while place and sizes[place - 1] < size:
                sizes[place], order[place] = sizes[place - 1], order[place - 1]
                place -= 1
            sizes[place], order[place] = size, index
            moves -= rank + 1 - place
            if moves < 0:
                return False
    return True
