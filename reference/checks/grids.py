"""Checks of grids, the sums in their cells, and windows on them."""

import math
import numbers
import sys
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..types import CellSums, Floats, Ints, Query, Scoring, WindowSet
from .values import finite, floats, integers, not_negative, number, rho

# Limit on cell sums, and on a cell's gradient per unit of mass: squares must fit in float64.
LARGEST_SUM = 1e140
MOST_GRID_CELLS, MOST_GRID_NUMBERS = 10**8, 4 * 10**9


def cells(value: ArrayLike, grid: ArrayLike, count: int) -> tuple[Ints, tuple[int, ...]]:
    """Check and return each descriptor's cell (N, D), and the grid's shape."""
    shape = np.atleast_1d(integers("grid", grid))
    if shape.ndim != 1 or not 1 <= len(shape) <= 3 or shape.min() < 1:
        raise ValueError(f"grid must be 1, 2 or 3 positive lengths, got {grid!r}")
    if shape.prod(dtype=float) > MOST_GRID_CELLS:
        raise ValueError(f"grid may have {MOST_GRID_CELLS:,} cells at most, got {grid!r}")
    index = _points("cells", value, len(shape))
    if len(index) != count:
        raise ValueError(f"cells needs a row for each of {count} descriptors, got {len(index)}")
    outside = ((index < 0) | (index >= shape)).any(axis=1)
    if outside.any():
        row = outside.argmax()
        raise ValueError(f"cells[{row}] = {index[row]} lies outside the grid {shape}")
    return index, tuple(shape.tolist())


def room_on_grid(grid: tuple[int, ...], per_cell: int) -> None:
    if math.prod(grid) * per_cell > MOST_GRID_NUMBERS:
        raise ValueError(
            f"the grid {grid} with {per_cell:,} numbers in each cell would hold more than "
            f"{MOST_GRID_NUMBERS:,}; use larger cells, or work on a part at a time"
        )


def on_grid(name: str, value: ArrayLike) -> NDArray[Any]:
    """Check that there is a vector for each cell of a grid with 1, 2 or 3 axes."""
    array = finite(name, value)
    if not 2 <= array.ndim <= 4 or array.size == 0:
        raise ValueError(
            f"{name} must have shape (*grid, K), with 1 to 3 grid axes and none of length 0, "
            f"got {array.shape}"
        )
    return array


def cell_vectors(value: ArrayLike) -> NDArray[Any]:
    vectors = on_grid("cell_vectors", value)
    if vectors.dtype.kind == "f" and vectors.itemsize > 4:
        peaks = np.maximum(vectors.max(axis=-1), -vectors.min(axis=-1))
        if ((peaks > LARGEST_SUM) | ((peaks > 0) & (peaks < 1 / LARGEST_SUM))).any():
            raise ValueError(
                f"the largest magnitude in each of cell_vectors must be 0, or lie between "
                f"{1 / LARGEST_SUM:.0e} and {LARGEST_SUM}"
            )
    return vectors


def cell_sums(mass: ArrayLike, score: ArrayLike, sqnorm: ArrayLike) -> CellSums:
    named = {"mass": mass, "score": score, "sqnorm": sqnorm}
    sums = CellSums(*(np.asarray(on_grid(*item), dtype=np.float64) for item in named.items()))
    if len({array.shape for array in sums}) > 1:
        raise ValueError(f"mass, score and sqnorm differ in shape: {[a.shape for a in sums]}")
    not_negative(mass=sums.mass, sqnorm=sums.sqnorm)
    stray = (sums.score != 0) & ((sums.mass == 0) | (sums.sqnorm == 0))
    if stray.any():
        index = tuple(np.argwhere(stray)[0].tolist())
        raise ValueError(
            f"score must be 0 wherever mass or sqnorm is 0, got {sums.score[index]} at {index}"
        )
    gradient = np.maximum(np.sqrt(sums.sqnorm), np.abs(sums.score))
    too_large = max(gradient.max(), sums.mass.max()) > LARGEST_SUM
    if too_large or ((sums.mass > 0) & (gradient > LARGEST_SUM * sums.mass)).any():
        raise ValueError(
            f"mass, |score| and √sqnorm must stay below {LARGEST_SUM}, also per unit of mass"
        )
    return sums


def window_totals(
    mass: ArrayLike, vectors: ArrayLike, sqnorm: ArrayLike
) -> tuple[Floats, Floats, Floats]:
    """Check sums over windows: mass (…, K), vectors (…, F) with K dividing F, sqnorm (…, K)."""
    q, g, m = floats("mass", mass), floats("vectors", vectors), floats("sqnorm", sqnorm)
    fit = q.ndim == g.ndim > 0 and q.shape == m.shape and q.shape[:-1] == g.shape[:-1]
    if not fit or q.shape[-1] == 0 or g.shape[-1] % q.shape[-1]:
        raise ValueError(
            "mass, vectors and sqnorm must have shapes (…, K), (…, F) and (…, K), with F a "
            f"multiple of K, got {q.shape}, {g.shape} and {m.shape}"
        )
    not_negative(mass=q, sqnorm=m)
    return q, g, m


def windows(start: ArrayLike, stop: ArrayLike, grid: tuple[int, ...]) -> tuple[Ints, Ints]:
    first, last = _points("start", start, len(grid)), _points("stop", stop, len(grid))
    if first.shape != last.shape:
        raise ValueError(f"start and stop differ in shape: {first.shape} and {last.shape}")
    bad = (first < 0) | (first >= last) | (last > grid)
    if bad.any():
        row = bad.any(axis=1).argmax()
        raise ValueError(
            f"window {row} needs 0 ≤ start < stop ≤ {grid}, got {first[row]} and {last[row]}"
        )
    return first, last


def window_set(ends: tuple[ArrayLike, ...], grid: tuple[int, ...]) -> WindowSet:
    named = zip(WindowSet._fields, ends, strict=True)
    found = WindowSet(*(np.atleast_1d(integers(name, end)) for name, end in named))
    if any(end.shape != (len(grid),) for end in found):
        raise ValueError(f"each end of a window set must have shape ({len(grid)},), got {found}")
    if any(((end < 0) | (end > grid)).any() for end in found):
        raise ValueError(f"a window set must lie in the grid {grid}, got {found}")
    ordered = (found.start_low <= found.start_high) & (found.stop_low <= found.stop_high)
    if not (ordered & (found.start_low < found.stop_high)).all():
        raise ValueError(f"the set holds no window: {found}")
    return found


def scoring(rho_value: float, bias: float, size_power: float) -> Scoring:
    return Scoring(rho(rho_value), number("bias", bias), number("size_power", size_power, -16, 16))


def query(
    grid: tuple[int, ...],
    min_size: ArrayLike,
    max_size: ArrayLike | None,
    top: int | None,
    max_overlap: float,
) -> Query:
    low = _sizes("min_size", min_size, len(grid))
    high = np.maximum(grid, low) if max_size is None else _sizes("max_size", max_size, len(grid))
    if (low > high).any():
        raise ValueError(f"min_size {low} exceeds max_size {high}")
    if top is not None and (not isinstance(top, numbers.Integral) or top < 1):
        raise ValueError(f"top must be a positive whole number, or None for all, got {top!r}")
    return Query(
        np.array(grid, dtype=np.int64),
        low,
        np.minimum(high, grid),
        sys.maxsize if top is None else min(int(top), sys.maxsize),
        number("max_overlap", max_overlap, 0, 1),
    )


def _points(name: str, value: ArrayLike, axes: int) -> Ints:
    """Return integers (n, D). A flat array is n points on one axis, or one point on several."""
    array = integers(name, value)
    if array.ndim < 2 and (axes == 1 or array.size in (0, axes)):
        return array.reshape(-1, axes)
    if array.ndim != 2 or array.shape[1] != axes:
        raise ValueError(f"{name} must have shape (n, {axes}), got {array.shape}")
    return array


def _sizes(name: str, value: ArrayLike, axes: int) -> Ints:
    array = integers(name, value)
    if array.shape not in ((), (axes,)) or array.min() < 1:
        raise ValueError(f"{name} must be one positive size, or one for each axis, got {value!r}")
    return np.full(axes, array, dtype=np.int64)
