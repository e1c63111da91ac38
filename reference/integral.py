"""Sums over windows: directly, and in constant time from integral sums (section 3.4)."""

import itertools

import numpy as np
from numpy.typing import ArrayLike

from . import checks
from .types import Floats, Ints


def cells_in(values: Floats, start: Ints, stop: Ints) -> Floats:
    """The cells of the window [start, stop), one to a row. There may be none.

    (*grid, K), (D,), (D,) -> (size, K)
    """
    return values[tuple(map(slice, start, stop))].reshape(-1, values.shape[-1])


def window_sum(values: Floats, start: Ints, stop: Ints) -> Floats:
    """The sum of a window's cells.

    They are added strictly in order, unlike in `np.sum`, so that empty cells cannot change the
    rounding: windows that differ only by empty cells tie exactly.

    (*grid, K), (D,), (D,) -> (K,)
    """
    total = np.zeros(values.shape[-1])
    for cell in cells_in(values, start, stop):
        total += cell
    return total


def window_sums(values: ArrayLike, start: ArrayLike, stop: ArrayLike) -> Floats:
    """The sum of each window's cells.

    (*grid, K), (W, D), (W, D) -> (W, K) float64

    >>> window_sums([[1], [2], [4]], [[0], [1]], [[2], [3]]).tolist()
    [[3.0], [6.0]]
    """
    values = checks.on_grid("values", values)
    windows = zip(*checks.windows(start, stop, values.shape[:-1]), strict=True)
    return np.reshape([window_sum(values, *ends) for ends in windows], (-1, values.shape[-1]))


def integral_sums(values: ArrayLike) -> Floats:
    """I[p] = the sum of the window [0, p). Every grid axis grows by one.

    (*grid, K) -> (*(grid + 1), K) float64

    >>> integral_sums([[1], [2], [4]]).ravel().tolist()
    [0.0, 1.0, 3.0, 7.0]
    """
    table = checks.on_grid("values", values).astype(np.float64)
    for axis in range(table.ndim - 1):
        table = np.insert(np.cumsum(table, axis=axis), 0, 0.0, axis=axis)
    return table


def sum_from_corners(table: Floats, start: Ints, stop: Ints) -> Floats:
    """A window's sum from the 2^D corners of integral sums, by inclusion and exclusion.

    The corners cancel, so a faint window among strong ones drowns in their rounding. That is
    why the reference scores by `window_sum`, and the fast path keeps its integral sums exact.

    >>> sum_from_corners(integral_sums([[1], [2], [4]]), np.array([1]), np.array([3])).tolist()
    [6.0]
    """
    total = np.zeros(table.shape[-1])
    for at_start in itertools.product([False, True], repeat=len(start)):
        total += (-1) ** sum(at_start) * table[tuple(np.where(at_start, start, stop))]
    return total
