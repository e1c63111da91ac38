"""Argument checks for the reference and the fast path. They convert, and compute nothing."""

import math
import numbers
import sys
from typing import Any, TypeVar, get_args

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .types import CellSums, Floats, Ints, Layout, Method, Mixture, Query, Scoring, Ties, WindowSet

Word = TypeVar("Word", bound=str)

# Limit on cell sums, and on a cell's gradient per unit of mass: squares must fit in float64.
LARGEST_SUM = 1e140
MOST_REGIONS = 1024
MOST_GRID_CELLS, MOST_GRID_NUMBERS = 10**8, 4 * 10**9


def real(name: str, value: ArrayLike) -> NDArray[Any]:
    """Real numbers in the type they came in, so that large inputs are not copied."""
    if np.ma.is_masked(value):
        raise ValueError(f"{name} has masked entries; fill or drop them")
    array = np.asarray(value)
    if array.dtype.kind not in "biuf":
        raise ValueError(f"{name} must be a dense array of real numbers, got dtype {array.dtype}")
    if array.itemsize > 8:  # what overflows float64 must be seen as infinite by the checks
        with np.errstate(over="ignore"):
            return array.astype(np.float64)
    return array


def finite(name: str, value: ArrayLike) -> NDArray[Any]:
    array = real(name, value)
    if array.dtype.kind == "f" and not np.isfinite(array).all():
        index = tuple(np.argwhere(~np.isfinite(array))[0].tolist())
        raise ValueError(f"{name} must be finite, got {array[index]} at index {index}")
    return array


def floats(name: str, value: ArrayLike) -> Floats:
    return np.asarray(finite(name, value), dtype=np.float64)


def integers(name: str, value: ArrayLike) -> Ints:
    array, largest = finite(name, value), np.float64(2**53)  # a plain float would become float16
    if array.dtype.kind == "f" and ((array % 1 != 0).any() or (np.abs(array) > largest).any()):
        raise ValueError(f"{name} must hold whole numbers, got {array}")
    return array.astype(np.int64)


def number(name: str, value: float, low: float = -math.inf, high: float = math.inf) -> float:
    if not isinstance(value, numbers.Real) or not math.isfinite(value):
        raise ValueError(f"{name} must be a finite number, got {value!r}")
    if not low <= value <= high:
        raise ValueError(f"{name} must lie in [{low}, {high}], got {value!r}")
    return float(value)


def positive(name: str, value: float, high: float = math.inf) -> float:
    if not 0 < number(name, value) <= high:
        raise ValueError(f"{name} must lie in (0, {high}], got {value!r}")
    return float(value)


def rho(value: float) -> float:
    return positive("rho", value, 1)


def norm_order(value: float) -> float:
    return number("a", value, 0.25)


def ties(value: Ties) -> Ties:
    return _one_of("ties", value, Ties)


def method(value: Method) -> Method:
    return _one_of("method", value, Method)


def layout(value: Layout) -> Layout:
    return _one_of("layout", value, Layout)


def rows(value: ArrayLike) -> NDArray[Any]:
    """Vectors along the last axis."""
    return unread_rows(finite("x", value))


def unread_rows(value: ArrayLike) -> NDArray[Any]:
    """As `rows`, for a caller that looks for NaN and infinity as it goes."""
    x = real("x", value)
    if x.ndim == 0 or x.shape[-1] == 0:
        raise ValueError(f"x needs at least one bin on its last axis, got shape {x.shape}")
    return x


def blocks(value: ArrayLike, block: int) -> NDArray[Any]:
    """(…, K·block) -> (…, K, block)."""
    x = rows(value)
    if not isinstance(block, numbers.Integral) or block < 1 or x.shape[-1] % int(block):
        raise ValueError(f"block must be a whole number that divides {x.shape[-1]}, got {block!r}")
    return x.reshape(*x.shape[:-1], x.shape[-1] // int(block), int(block))


def deviations(value: ArrayLike, length: int) -> Floats:
    return _amounts("deviations", value, length)


def sample_weight(value: ArrayLike | None, count: int) -> Floats:
    return np.ones(count) if value is None else _amounts("sample_weight", value, count)


def histograms(x: ArrayLike, y: ArrayLike | None) -> tuple[NDArray[Any], NDArray[Any]]:
    """Two sets of non-negative rows of one length. Without y, the same array twice."""
    first = finite("x", x)
    second = first if y is None else finite("y", y)
    if first.ndim != 2 or second.ndim != 2 or not 0 < first.shape[1] == second.shape[1]:
        raise ValueError(
            f"x and y must have shapes (N, n) and (M, n), got {first.shape} and {second.shape}"
        )
    _not_negative(x=first, y=second)
    if float(max(first.max(initial=0), second.max(initial=0))) * first.shape[1] > 1e300:
        raise ValueError("the rows of x and y must add up to less than 1e300")
    return first, second


def pyramid(
    positions: ArrayLike, levels: ArrayLike, count: int | None = None
) -> tuple[Floats, Ints]:
    """`count` positions (N, D) from 0 to 1, and the parts (L, D) of each level on each axis."""
    where, parts = floats("positions", positions), integers("levels", levels)
    if parts.ndim != 2 or parts.size == 0 or parts.min() < 1:
        raise ValueError(f"levels must be positive, with shape (L, D), got {levels!r}")
    if parts.prod(axis=1, dtype=float).sum() > MOST_REGIONS:
        raise ValueError(f"levels may hold {MOST_REGIONS} regions at most, got {levels!r}")
    if where.ndim != 2 or where.shape[1] != parts.shape[1] or count not in (None, len(where)):
        raise ValueError(
            f"positions must have shape ({'N' if count is None else count}, {parts.shape[1]}), "
            f"got {where.shape}"
        )
    if where.min(initial=0) < 0 or where.max(initial=0) > 1:
        raise ValueError(f"positions must lie in [0, 1], got {where.min()} to {where.max()}")
    return where, parts


def descriptors(value: ArrayLike, model: Floats) -> NDArray[Any]:
    """(N, d) descriptors for (K, d) means or centers. N may be 0."""
    return unread_descriptors(finite("descriptors", value), model)


def unread_descriptors(value: ArrayLike, model: Floats) -> NDArray[Any]:
    """As `descriptors`, for a caller that looks for NaN and infinity as it goes."""
    x = real("descriptors", value)
    if x.ndim != 2 or x.shape[1] != model.shape[1]:
        raise ValueError(
            f"descriptors must have shape (N, {model.shape[1]}) to fit a vocabulary of shape "
            f"{model.shape}, got {x.shape}"
        )
    return x


def centers(value: ArrayLike, name: str = "centers") -> Floats:
    array = floats(name, value)
    if array.ndim != 2 or array.size == 0:
        raise ValueError(f"{name} must have shape (K, d) with K, d ≥ 1, got {array.shape}")
    return array


def mixture(weights: ArrayLike, means: ArrayLike, variances: ArrayLike) -> Mixture:
    model = Mixture(
        floats("weights", weights), centers(means, "means"), floats("variances", variances)
    )
    if model.weights.shape != model.means.shape[:1] or model.variances.shape != model.means.shape:
        raise ValueError(
            "weights, means and variances must have shapes (K,), (K, d) and (K, d), got "
            f"{model.weights.shape}, {model.means.shape} and {model.variances.shape}"
        )
    for name, array in (("weights", model.weights), ("variances", model.variances)):
        if array.min() <= 0:
            raise ValueError(f"{name} must be positive, got {array.min()}")
    return model


def classifier(w: ArrayLike, length: int) -> Floats:
    array = floats("w", w)
    if array.shape != (length,):
        raise ValueError(f"w must have shape ({length},), got {array.shape}")
    return array


def classifiers(w: ArrayLike, length: int) -> Floats:
    """One classifier (F,), or several (C, F)."""
    array = floats("w", w)
    if array.ndim not in (1, 2) or array.shape[-1] != length:
        raise ValueError(f"w must have shape ({length},) or (C, {length}), got {array.shape}")
    return array


def cells(value: ArrayLike, grid: ArrayLike, count: int) -> tuple[Ints, tuple[int, ...]]:
    """The (N, D) cell of each descriptor, and the grid's shape."""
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
    """A vector for each cell of a grid with 1, 2 or 3 axes."""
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
    _not_negative(mass=sums.mass, sqnorm=sums.sqnorm)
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
    """Sums over windows: mass (…, K), vectors (…, F) with K dividing F, and sqnorm (…, K)."""
    q, g, m = floats("mass", mass), floats("vectors", vectors), floats("sqnorm", sqnorm)
    fit = q.ndim == g.ndim > 0 and q.shape == m.shape and q.shape[:-1] == g.shape[:-1]
    if not fit or q.shape[-1] == 0 or g.shape[-1] % q.shape[-1]:
        raise ValueError(
            "mass, vectors and sqnorm must have shapes (…, K), (…, F) and (…, K), with F a "
            f"multiple of K, got {q.shape}, {g.shape} and {m.shape}"
        )
    _not_negative(mass=q, sqnorm=m)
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


def _one_of(name: str, value: Word, words: object) -> Word:
    if value not in get_args(words):
        raise ValueError(f"{name} must be one of {get_args(words)}, got {value!r}")
    return value


def _amounts(name: str, value: ArrayLike, length: int) -> Floats:
    array = floats(name, value)
    if array.shape != (length,):
        raise ValueError(f"{name} must have shape ({length},), got {array.shape}")
    _not_negative(**{name: array})
    return array


def _not_negative(**arrays: Floats) -> None:
    for name, array in arrays.items():
        if array.min(initial=0) < 0:
            raise ValueError(f"{name} must not be negative, got {array.min()}")


def _points(name: str, value: ArrayLike, axes: int) -> Ints:
    """(n, D) integers. A flat array is n points on one axis, or one point on several."""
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
