"""Hypothesis strategies for the inputs that break implementations.

They give negative scores, empty cells, empty intersections, ties, unequal weights and variances,
and far descriptors. An `extreme` domain adds empty input, very faint cells, vast and tiny numbers,
large offsets, and ρ near 0. Arrays are float64, with values that the domain's type holds exactly.
"""

import functools
import math
from typing import Any, NamedTuple

import numpy as np
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from ..reference.types import CellSums, Floats, Ints, Mixture, WindowSet
from .domain import Domain

Options = dict[str, Any]
Grid = tuple[int, ...]
ORDINARY = Domain()


class Encoding(NamedTuple):
    descriptors: Floats
    mixture: Mixture
    cells: Ints
    grid: Grid
    w: Floats


class PyramidCase(NamedTuple):
    descriptors: Floats
    positions: Floats
    levels: Ints
    mixture: Mixture
    options: Options  # spatial, sample_weight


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


def representable(values: Floats, domain: Domain) -> Floats:
    """Round values to the domain's type, so that reference and implementation get the same."""
    return np.asarray(values).astype(domain.dtype).astype(np.float64)


@functools.lru_cache(maxsize=None, typed=True)
def _among(*values: Any) -> st.SearchStrategy[Any]:
    """Strategies are cached, since Hypothesis takes longer to validate one than to draw from it."""
    return st.sampled_from(values)


@functools.cache
def rhos(domain: Domain = ORDINARY) -> st.SearchStrategy[float]:
    usual = _among(0.5, 1.0) | st.floats(0.05, 1)
    any_rho = usual | st.floats(0, 1, exclude_min=True) if domain.extreme else usual
    return any_rho.map(lambda rho: domain.restrict({"rho": rho})["rho"])


@functools.cache
def grids(domain: Domain = ORDINARY, *, large: bool = False) -> st.SearchStrategy[Grid]:
    """Draw grids small enough to list every window, and large enough that a search must split."""
    shapes = {1: [14], 2: [5, 4], 3: [3, 3, 3]}

    def lengths(most: int) -> st.SearchStrategy[int]:
        long = st.integers(most - most // 3, most)
        return long if large else st.integers(1, most) | long

    axes = np.atleast_1d(domain.axes).tolist()
    return st.one_of([st.tuples(*map(lengths, shapes[count])) for count in axes])


@functools.cache
@st.composite
def numbers(draw: st.DrawFn, shape: tuple[int, ...], low: float, high: float) -> Floats:
    """Draw an array that is either full of ties and round values, or has none."""
    # The round kind comes first, so that a failure shrinks towards it.
    kind, seed = draw(st.integers(0, 3)), draw(st.integers(0, 2**16))
    random = np.random.default_rng(seed)
    if kind > 1 or math.prod(shape) > 500:
        return random.uniform(low, high, shape)
    repeating = arrays(np.int64, shape, elements=st.integers(0, 8))
    steps = draw(repeating) if kind else random.integers(0, 9, shape)
    return high - (high - low) * steps / 8


@st.composite
def encodings(
    draw: st.DrawFn, domain: Domain = ORDINARY, shape: tuple[int, int, int] | None = None
) -> Encoding:
    """Draw descriptors in cells, a mixture and a classifier. `shape` fixes N, K and d."""
    least = 0 if domain.extreme and not domain.layout else 1  # other layouts divide by N
    count, components, d = shape or [draw(st.integers(*n)) for n in ((least, 40), (1, 6), (1, 6))]
    weights = 10 ** draw(numbers((components,), -3, 0))
    offset = draw(_among(0.0, -2.0))
    unit = 2.0**-8 if shape else draw(_among(1, 64, 2.0**-8))
    if domain.extreme and draw(st.booleans()):
        offset, unit = 1e6 / 3, draw(_among(1, 2.0**-20))
    means = unit * (offset + draw(numbers((components, d), -4, 4)))
    variances = unit**2 * 4 ** draw(numbers((components, d), -2, 2))
    spread = 4 if shape else draw(_among(4, 4, 400 if domain.dtype == "float64" else 40))
    x = unit * (offset + draw(numbers((count, d), -spread, spread)))
    grid = draw(grids(domain))
    cells = (draw(numbers((count, len(grid)), 0, 0.999)) * grid).astype(np.int64)
    w = draw(numbers((2 * components * d,), -1, 1))
    mixture = (representable(each, domain) for each in (weights / weights.sum(), means, variances))
    return Encoding(
        representable(x, domain), Mixture(*mixture), cells, grid, representable(w, domain)
    )


@st.composite
def pyramid_cases(draw: st.DrawFn, domain: Domain = ORDINARY) -> PyramidCase:
    x, mixture, _, grid, _ = draw(encodings(domain))
    positions = np.round(256 * draw(numbers((len(x), len(grid)), 0, 1))) / 256
    shape = (draw(st.integers(1, 3)), len(grid))
    levels = draw(arrays(np.int64, shape, elements=st.integers(1, 3 if len(grid) < 3 else 2)))
    weight = representable(draw(numbers((len(x),), 0, 2)), domain)
    options = {
        "spatial": draw(st.booleans()),
        "sample_weight": weight if draw(st.booleans()) else None,
    }
    return PyramidCase(x, positions, levels, mixture, domain.restrict(options))


@st.composite
def populations(draw: st.DrawFn, domain: Domain = ORDINARY) -> tuple[Floats, Mixture]:
    """Draw a few descriptors in far-apart clusters, and the mixture that fits them exactly.

    Over such a population every gradient has mean zero.
    """
    components, d, size = draw(st.integers(1, 2)), draw(st.integers(1, 3)), draw(st.integers(2, 4))
    spread = np.round(4 * draw(numbers((components, size, d), 0, 0.75))) / 4
    clusters = spread + np.arange(size)[:, None] + 32.0 * np.arange(components)[:, None, None]
    parameters = np.full(components, 1 / components), clusters.mean(axis=1), clusters.var(axis=1)
    return clusters.reshape(-1, d), Mixture(*(representable(p, domain) for p in parameters))


@st.composite
def vectors(draw: st.DrawFn, domain: Domain = ORDINARY) -> Floats:
    """Draw rows of counts, of signed values, or of values that differ only in their last bits."""
    shape = (*draw(_among((), (3,), (2, 2))), draw(st.integers(1, 24)))
    values = draw(numbers(shape, -4, 4))
    kinds = [np.floor(np.abs(values)) ** draw(_among(1, 3, 12)), values, values]
    small = 2.0**-30 if domain.dtype == "float64" else 2.0**-8  # less counts as 0 in some libraries
    kinds += [values * small, 1 + np.round(values) * 2.0**-30]
    if domain.extreme:
        kinds += [values * 1e-200, values * 1e200, 1 + np.round(values) * 2.0**-52]
    return representable(kinds[draw(st.integers(0, len(kinds) - 1))], domain)


@st.composite
def gaussian_cases(draw: st.DrawFn, domain: Domain = ORDINARY) -> GaussianCase:
    x = draw(vectors(domain))
    options = {
        "epsilon": draw(_among(0, 0, 0.25, 0.5, 1, 1, 2, 8)) / x.shape[-1],
        "ties": draw(_among("average", "ordinal")),
    }
    variance = draw(_among(0.5, 0.05) | st.floats(0.005, 2))
    return GaussianCase(x, variance, domain.restrict(options))


@functools.cache
@st.composite
def cell_sums(draw: st.DrawFn, grid: Grid, domain: Domain = ORDINARY) -> CellSums:
    """Draw mass, score and sqnorm. Each score is at most 2·√sqnorm, as for ‖w_k‖ ≤ 2."""
    shape = (*grid, draw(st.integers(1, 5)))
    mass, ratio = draw(numbers(shape, -1, 3)), draw(numbers(shape, -0.5, 3.5))
    mass = np.where((mass >= 0.125) & (draw(numbers((*grid, 1), -1, 3)) > 0), mass, 0.0)
    mass, stray_sqnorm = mass * draw(_among(1, 1, 2.0**-8, 2.0**-24)), np.zeros(shape)
    if domain.extreme:
        stray_sqnorm += (mass == 0) * draw(_among(0, 0, 0, 1))
        if draw(st.booleans()):  # posteriors span many orders of magnitude
            mass = mass * 10 ** draw(numbers(shape, -40, 8))
    length = mass * np.where(ratio >= 0.25, ratio, 0.0)
    rate = draw(numbers(shape, *draw(_among((-2, 2), (-2, 0.5), (-2, -0.25)))))
    sums = (mass, length * rate + 0.0, length**2 + stray_sqnorm)
    return CellSums(*(representable(values, domain) for values in sums))


@st.composite
def window_sets(draw: st.DrawFn, grid: Grid) -> WindowSet:
    """Draw a set of windows around one window. Its intersection may be empty."""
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


@functools.cache
def scorings(domain: Domain = ORDINARY) -> st.SearchStrategy[Options]:
    options = {
        "rho": rhos(domain),
        "bias": _among(0.0, -1.0) | st.floats(-3, 3, width=32, allow_subnormal=False),
        "size_power": _among(0.0, 0.0, 1.0) | st.floats(-1, 1),
    }
    return st.fixed_dictionaries(options).map(domain.restrict)


@functools.cache
def _sizes(grid: Grid, least: int) -> st.SearchStrategy[Any]:
    each = st.tuples(*(st.integers(least, n) for n in grid))
    return st.integers(least, 2) | each.map(lambda found: found if found[1:] else found[0])


@st.composite
def limits(draw: st.DrawFn, grid: Grid, domain: Domain = ORDINARY) -> Options:
    """Draw a search's limits: `top`, the overlap, and sizes, which may exceed the grid."""
    low = draw(_among(1) | _sizes(grid, 1))
    if not domain.extreme and np.any(np.greater(low, grid)):  # no window would fit
        low = 1
    low = domain.restrict({"min_size": low})["min_size"]
    high = np.add(low, draw(_sizes(grid, 0))).tolist()
    high = tuple(high) if isinstance(high, list) else high
    # No ratio of small whole numbers is near these, unless it is exact.
    overlaps = _among(0.0, 0.0, 0.5, 0.25, 0.3071, 0.7071)
    options = {
        "min_size": low,
        "max_size": high if draw(_among(False, True, True)) else None,
        "top": draw(_among(1, 3, 25)),
        "max_overlap": draw(overlaps | st.floats(0, 1) if domain.extreme else overlaps),
    }
    return domain.restrict(options)


@st.composite
def sums_cases(draw: st.DrawFn, domain: Domain = ORDINARY, *, large: bool = False) -> SumsCase:
    grid = draw(grids(domain, large=large))
    sums, windows = draw(cell_sums(grid, domain)), draw(window_sets(grid))
    return SumsCase(sums, windows, draw(scorings(domain)), draw(limits(grid, domain)))


def large_sums_cases(domain: Domain = ORDINARY) -> st.SearchStrategy[SumsCase]:
    """Draw cases on the larger grids only, on which differences of integral sums can cancel."""
    return sums_cases(domain, large=True)


@st.composite
def vectors_cases(draw: st.DrawFn, domain: Domain = ORDINARY) -> VectorsCase:
    """Draw cell vectors whose sums are exact, since near zero |G|^ρ would magnify any rounding."""
    grid, length = draw(grids(domain)), draw(st.integers(1, 9))
    values = np.round(64 * draw(numbers((*grid, length), -2, 2))) / 64
    values = np.where(draw(numbers((*grid, 1), -1, 3)) > 0, values, 0.0)
    w = representable(draw(numbers((length,), -1, 1)), domain)
    return VectorsCase(values, w, draw(scorings(domain)), draw(limits(grid, domain)))
