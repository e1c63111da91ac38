"""Gaussian normalization: a counting sort for counts, and a radix sort for other values.

The radix sort is stable, and several times faster than numpy's. Two passes order a row by the
leading bits of its magnitudes, and insertion settles the few neighbours that share those bits.
"""

import math
import sys
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias, TypeVar, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..reference import checks
from ..reference.types import EPSILON_SLACK, Floats, Ints, Ties
from .jit import kernel, kernel_input, summing_kernel
from .normalization import ENTRIES_PER_TASK, map_rows
from .threads import parallel_for

Order: TypeAlias = NDArray[np.unsignedinteger[Any]]

_MOST_DIGIT_BITS = 12  # so that the counts stay in the L1 cache
_MOVES_PER_ENTRY = 16  # beyond this, numpy is faster than insertion


def order_type(width: int) -> type[np.uint32 | np.uint64]:
    return np.uint32 if width < 2**32 else np.uint64


def descending_order(x: Floats) -> Order:
    """Return the order of each row (N, n) by falling magnitude. x comes from `kernel_input`."""
    order = np.empty(x.shape, order_type(x.shape[1]))
    digit_bits = min(x.shape[1].bit_length() // 2 + 4, _MOST_DIGIT_BITS)
    for row in _sort_rows(x.view(np.int64), digit_bits, order):
        order[row] = np.argsort(-np.abs(x[row]), kind="stable")
    return order


@kernel
def _sort_rows(bits: Ints, digit_bits: int, order: Order) -> Ints:
    """Sort each row by magnitude, and return the rows that took too long and are left unsorted.

    Without its sign, a float's bit pattern sorts in the same order as its value.
    """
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
    """Write two digits of each entry's distance from the largest. Zeros get the last key."""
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
    """Write the position at which the entries with each digit begin."""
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
    """Sort nearly sorted sizes along with their order. Return False if that takes too long."""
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


if TYPE_CHECKING:
    from scipy.sparse import csr_array, csr_matrix

Sparse = TypeVar("Sparse", "csr_array", "csr_matrix")

_MOST_COUNT = 2**16


class _Rule(NamedTuple):
    profile: Floats  # (n,) the Gaussian's height at each rank
    epsilon: float
    threshold: float  # shares up to this are kept
    average_ties: bool


@overload
def gaussian_normalize(
    x: Sparse, variance: float, *, epsilon: float = ..., ties: Ties = ...
) -> Sparse: ...
@overload
def gaussian_normalize(
    x: ArrayLike, variance: float, *, epsilon: float = ..., ties: Ties = ...
) -> Floats: ...
def gaussian_normalize(
    x: Any, variance: float, *, epsilon: float = 0.0, ties: Ties = "average"
) -> Any:
    """Gaussian normalization along the last axis, as float64. Sparse input gives CSR.

    See `unburst.reference.gaussian_normalize` for the definition.
    """
    # A sparse x implies that scipy.sparse is loaded, so other callers are spared its slow import.
    is_sparse = "scipy.sparse" in sys.modules and sys.modules["scipy.sparse"].issparse(x)
    x = x if is_sparse else checks.unread_rows(x)
    rule = _rule(x.shape[-1], variance, epsilon, ties)
    if is_sparse:
        return _normalize_sparse(x, rule)
    return map_rows(x, lambda rows, out: _normalize(rows, rule, out, x))


class Ranking:
    """Vectors (…, n) that are sorted once, to be normalized with many settings."""

    def __init__(self, x: ArrayLike) -> None:
        x = checks.rows(x)
        self._shape: tuple[int, ...] = x.shape
        dtype = np.float32 if x.dtype == np.float32 else np.float64
        self._x = kernel_input(np.array(x.reshape(-1, x.shape[-1]), dtype), dtype)
        self._order = np.empty(self._x.shape, order_type(x.shape[-1]))

        def rank(rows: slice) -> None:
            self._order[rows] = descending_order(kernel_input(self._x[rows]))

        parallel_for(rank, len(self._x), ENTRIES_PER_TASK // x.shape[-1])

    def gaussian_normalize(
        self, variance: float, *, epsilon: float = 0.0, ties: Ties = "average"
    ) -> Floats:
        """Normalize as the function `gaussian_normalize` does, without sorting again."""
        rule, out = _rule(self._shape[-1], variance, epsilon, ties), np.empty(self._x.shape)

        def write(rows: slice) -> None:
            _write_ranked(kernel_input(self._x[rows]), self._order[rows], rule, out[rows])

        parallel_for(write, len(out), ENTRIES_PER_TASK // self._shape[-1])
        return out.reshape(self._shape)


def _rule(bins: int, variance: float, epsilon: float, ties: Ties) -> _Rule:
    epsilon = checks.number("epsilon", epsilon, 0)
    position = np.linspace(0, 1, bins, endpoint=False)
    return _Rule(
        np.exp(np.square(position) / (-4 * checks.positive("variance", variance))),
        epsilon,
        epsilon * (1 + EPSILON_SLACK),
        checks.ties(ties) == "average",
    )


def _normalize_sparse(x: Any, rule: _Rule) -> Any:
    """Normalize only the stored values of each row, since zeros rank last and stay zero."""
    checks.finite("x", x.tocsr().data)
    result = x.tocsr().astype(np.float64)
    result.sum_duplicates()
    lengths = np.diff(result.indptr)

    def normalize(rows: slice) -> None:
        stored = result.data[result.indptr[rows.start] : result.indptr[rows.stop]]
        filled = np.arange(max(lengths[rows].max(), 1)) < lengths[rows, None]
        packed, out = np.zeros((2, *filled.shape))
        packed[filled] = stored
        _normalize(packed, rule, out, result.data)
        stored[:] = out[filled]

    if result.nnz:
        parallel_for(normalize, len(lengths), ENTRIES_PER_TASK // int(lengths.max()))
    return result


def _normalize(rows: Floats, rule: _Rule, out: Floats, whole: Floats) -> None:
    """Check and normalize some rows of `whole`. An error names the position in `whole`."""
    x = kernel_input(rows)
    if not (rule.average_ties and _write_counted(x, rule, out)):
        if not np.isfinite(x).all():
            checks.finite("x", whole)
        _write_ranked(x, descending_order(x), rule, out)


@kernel
def _write_counted(x: Floats, rule: _Rule, out: Floats) -> bool:
    """Write the result by a counting sort, or return False if these are not smallish counts."""
    width = x.shape[1]
    limit, whole = min(8 * width + 256, _MOST_COUNT), np.empty(width, np.uint32)
    if _as_counts(x[0], limit, whole) == limit:  # give up before allocating the tables
        return False
    # Neighbours take turns at four tallies, since an addition to memory waits for the one before.
    tallies, value_of = np.zeros((limit, 4), np.int64), np.empty(limit)
    levels, sizes, values = np.empty(width + 1), np.empty(width + 1), np.empty(width)
    for i in range(len(x)):
        largest = _as_counts(x[i], limit, whole)
        if largest == limit:
            return False
        for j in range(width):
            tallies[whole[j], j & 3] += 1
        found = 0
        for level in range(largest, -1, -1):
            size = 0
            for turn in range(4):
                size += tallies[np.uint64(level), turn]
                tallies[np.uint64(level), turn] = 0
            levels[np.uint64(found)], sizes[np.uint64(found)] = level, size
            found += size > 0
        _level_values(levels[:found], sizes, rule, values)
        for level in range(found):
            value_of[int(levels[level])] = values[level]
        for j in range(width):
            out[i, j] = math.copysign(value_of[whole[j]], x[i, j])
    return True


@kernel
def _as_counts(row: Floats, limit: int, whole: Order) -> int:
    """Write the magnitudes, with `limit` for any that is no small count. Return the largest."""
    largest = np.int32(0)
    for j in range(len(row)):
        size = abs(row[j])
        count = np.int32(size if (size < limit) & (np.floor(size) == size) else np.float64(limit))
        whole[j], largest = count, max(largest, count)
    return int(largest)


@kernel
def _write_ranked(x: Floats, order: Order, rule: _Rule, out: Floats) -> None:
    width = x.shape[1]
    levels, sizes, values = np.empty(width), np.empty(width), np.empty(width)
    level_of = np.empty(width, order.dtype)
    for i in range(len(x)):
        found = _list_levels(x[i], order[i], rule.average_ties, levels, sizes, level_of)
        _level_values(levels[:found], sizes, rule, values)
        for j in range(width):
            out[i, j] = math.copysign(values[level_of[j]], x[i, j])


@kernel
def _list_levels(
    row: Floats, order: Order, merge: bool, levels: Floats, sizes: Floats, level_of: Order
) -> int:
    """Write the falling magnitudes, their frequencies and each bin's level. Count the levels."""
    found, size, previous = 0, 0, -1.0
    for rank in range(len(row)):
        level = abs(row[order[rank]])
        tied, previous = merge & (level == previous), level
        found, size = found + 1 - tied, size * tied + 1
        levels[np.uint64(found - 1)], sizes[np.uint64(found - 1)] = level, size
        level_of[order[rank]] = found - 1
    return found


@summing_kernel
def _level_values(levels: Floats, sizes: Floats, rule: _Rule, values: Floats) -> None:
    """Write the result for each distinct magnitude. They come in falling order, with frequencies.

    Frequencies are floats, since AVX2 cannot convert int64 in vectors.
    """
    profile, epsilon, threshold, _ = rule
    largest, total = levels[0], 0.0
    if largest == 0:
        values[: len(levels)] = 0
        return
    for level in range(len(levels)):
        values[level] = levels[level] / largest
        total += sizes[level] * values[level]
    large, excess, per_total = 0, 0.0, 1 / total
    for level in range(len(levels)):
        share = values[level] = values[level] * per_total
        above = (share > threshold) | ((epsilon == 0) & (levels[level] > 0))
        large += above
        excess += sizes[level] * (share - epsilon) if above else 0.0
    rank, heights = np.uint64(0), 0.0
    for level in range(large):
        size = int(sizes[level])
        values[level] = profile[rank] if size == 1 else _mean(profile, rank, size)
        rank += np.uint64(size)
    for level in range(large):
        heights += sizes[level] * values[level]
    for level in range(large):
        values[level] = epsilon + values[level] * (excess / heights)
    squares = 0.0
    for level in range(len(levels)):
        squares += sizes[level] * values[level] ** 2
    per_length = 1 / math.sqrt(squares)
    for level in range(len(levels)):
        values[level] *= per_length


@summing_kernel
def _mean(profile: Floats, first: np.uint64, count: int) -> float:
    total = 0.0
    for i in range(count):
        total += profile[first + np.uint64(i)]
    return total / count
