"""Hypothesis strategies for the inputs that break implementations.

They give negative scores, empty and very faint cells, empty intersections, ties, unequal weights
and variances, far descriptors, large offsets, and all of 0 < ρ ≤ 1.
"""

from typing import Any, NamedTuple

import numpy as np
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from ..reference.types import CellSums, Floats, Ints, Mixture, WindowSet

Options = dict[str, Any]


class Encoding(NamedTuple):
    descriptors: Floats
    mixture: Mixture
    cells: Ints
    grid: tuple[int, ...]
    w: Floats


class GaussianCase(NamedTuple):
    x: Floats
    variance: float
    options: Options  # epsilon, ties


class SumsCase(NamedTuple):
    sums: CellSums
    windows: WindowSet
    scoring: Options  # rho, bias, size_power
    limits: Options  # min_size, max_size, top, max_overlap


class VectorsCase(NamedTuple):
    cell_vectors: Floats
    w: Floats
    scoring: Options
    limits: Options


def rhos() -> st.SearchStrategy[float]:
    return st.sampled_from([0.5, 1.0]) | st.floats(0.05, 1) | st.floats(0, 1, exclude_min=True)


def grids() -> st.SearchStrategy[tuple[int, ...]]:
    """Small enough to list every window, large enough that a search must split sets."""
    shapes = ([14], [5, 4], [3, 3, 3])
    return st.one_of([st.tuples(*(st.integers(1, n) for n in shape)) for shape in shapes])


@st.composite
def numbers(draw: st.DrawFn, shape: tuple[int, ...], low: float, high: float) -> Floats:
    """Arrays that are either full of ties and round values, or have none."""
    if draw(st.booleans()):
        steps = draw(arrays(np.int64, shape, elements=st.integers(0, 8)))
        return low + (high - low) * steps / 8
    return np.random.default_rng(draw(st.integers(0, 2**16))).uniform(low, high, shape)


@st.composite
def encodings(draw: st.DrawFn) -> Encoding:
    """Descriptors in cells, with a mixture and a classifier."""
    count, components, d = (
        draw(st.integers(0, 40)),
        draw(st.integers(1, 6)),
        draw(st.integers(1, 6)),
    )
    weights = 10 ** draw(numbers((components,), -3, 0))
    offset, unit = draw(st.sampled_from([(0, 1), (0, 2.0**-20), (2**20, 1), (-512, 64)]))
    mixture = Mixture(
        weights / weights.sum(),
        offset + unit * draw(numbers((components, d), -4, 4)),
        unit**2 * 10 ** draw(numbers((components, d), -1, 1)),
    )
    spread = draw(st.sampled_from([4, 4, 400]))
    grid = draw(grids())
    cells = (draw(numbers((count, len(grid)), 0, 0.999)) * grid).astype(np.int64)
    descriptors = offset + unit * draw(numbers((count, d), -spread, spread))
    return Encoding(descriptors, mixture, cells, grid, draw(numbers((2 * components * d,), -1, 1)))


@st.composite
def vectors(draw: st.DrawFn) -> Floats:
    """Rows of counts, of signed values, or of values that differ only in their last bits."""
    shape = (*draw(st.sampled_from([(), (3,), (2, 2)])), draw(st.integers(1, 24)))
    values = draw(numbers(shape, -4, 4))
    kinds = {
        "signed": values * draw(st.sampled_from([1, 1e-200, 1e200])),
        "counts": np.floor(np.abs(values)) ** draw(st.sampled_from([1, 3, 12])),
        "nearly equal": 1 + np.round(values) * 2.0**-52,
    }
    chosen: Floats = kinds[draw(st.sampled_from(list(kinds)))]
    return chosen


@st.composite
def gaussian_cases(draw: st.DrawFn) -> GaussianCase:
    x = draw(vectors())
    options = {
        "epsilon": draw(st.sampled_from([0, 0, 0.25, 0.5, 1, 2, 8])) / x.shape[-1],
        "ties": draw(st.sampled_from(["average", "ordinal"])),
    }
    return GaussianCase(x, draw(st.floats(0.005, 2)), options)


@st.composite
def cell_sums(draw: st.DrawFn, grid: tuple[int, ...]) -> CellSums:
    """Mass, score and sqnorm. Each score is at most 2·√sqnorm, as for ‖w_k‖ ≤ 2."""
    shape = (*grid, draw(st.integers(1, 5)))
    mass = draw(numbers(shape, -1, 3)).clip(0) * (draw(numbers((*grid, 1), -1, 3)) > 0)
    if draw(st.booleans()):  # posteriors span many orders of magnitude
        mass = mass * 10 ** draw(numbers(shape, -40, 8))
    length = mass * draw(numbers(shape, -0.5, 3.5)).clip(0)
    low, high = draw(st.sampled_from([(-2, 2), (-2, 0.5), (-2, -0.25)]))
    stray_sqnorm = (mass == 0) * draw(st.sampled_from([0, 0, 0, 1]))
    return CellSums(mass, length * draw(numbers(shape, low, high)), length**2 + stray_sqnorm)


@st.composite
def window_sets(draw: st.DrawFn, grid: tuple[int, ...]) -> WindowSet:
    """A set around one window. Its intersection may be empty."""
    ends = []
    for cells in grid:
        start = draw(st.integers(0, cells - 1))
        stop = draw(st.integers(start + 1, cells))
        ranges = [(0, start), (start, cells - 1), (1, stop), (stop, cells)]
        narrow = draw(st.booleans())
        ends.append(
            [
                np.clip(near + draw(st.integers(-1, 1)), *span)
                if narrow
                else draw(st.integers(*span))
                for near, span in zip((start, start, stop, stop), ranges, strict=True)
            ]
        )
    return WindowSet(*np.array(ends).T)


def scorings() -> st.SearchStrategy[Options]:
    return st.fixed_dictionaries(
        {
            "rho": rhos(),
            "bias": st.sampled_from([0.0, -1.0]) | st.floats(-3, 3),
            "size_power": st.sampled_from([0.0, 0.0, 1.0]) | st.floats(-1, 1),
        }
    )


@st.composite
def limits(draw: st.DrawFn, grid: tuple[int, ...]) -> Options:
    """Sizes (one number or one for each axis, also past the grid), top and overlap."""
    low = draw(st.sampled_from([1, 1, 2]) | st.tuples(*(st.integers(1, n) for n in grid)))
    extra = st.tuples(*(st.integers(0, n) for n in grid))
    return {
        "min_size": low,
        "max_size": draw(st.none() | extra.map(lambda more: np.add(low, more))),
        "top": draw(st.sampled_from([1, 3, 25])),
        "max_overlap": draw(st.sampled_from([0.0, 0.0, 0.5, 1.0]) | st.floats(0, 1)),
    }


@st.composite
def sums_cases(draw: st.DrawFn) -> SumsCase:
    grid = draw(grids())
    return SumsCase(
        draw(cell_sums(grid)), draw(window_sets(grid)), draw(scorings()), draw(limits(grid))
    )


@st.composite
def vectors_cases(draw: st.DrawFn) -> VectorsCase:
    """Cell vectors whose sums are exact: near zero, |G|^ρ would magnify any rounding."""
    grid, length = draw(grids()), draw(st.integers(1, 9))
    values = np.round(64 * draw(numbers((*grid, length), -2, 2))) / 64
    values = values * (draw(numbers((*grid, 1), -1, 3)) > 0)
    return VectorsCase(
        values, draw(numbers((length,), -1, 1)), draw(scorings()), draw(limits(grid))
    )
