"""Cell sums as search takes them: checked and measured in one pass."""

import math
from typing import NamedTuple, TypeAlias, TypeGuard

import numpy as np
from numpy.typing import ArrayLike

from ...reference import checks
from ...reference.types import Floats, Ints
from ..jit import summing_kernel
from ..jit.subkernels import subkernel
from ..threads import parallel_map, pieces
from .axes import Axes, axes_of, three_axes

Sums: TypeAlias = tuple[Floats, Floats, Floats]  # mass q, score s and sqnorm m, (rows, K) each

# Over a component's cells: Σq, Σ|s|, Σm, then the largest |s|/q, m/q, m/q² and −q where q ≠ 0.
# A negative m counts as a negative q, so that the last measure shows both faults.
TOTAL_MASS, TOTAL_SCORE, TOTAL_SQNORM, RATE, RATIO, SQUARED_RATE, NEGATIVE = range(7)

_ENTRIES_PER_TASK = 2**19
_LIFT = 2.0**100  # keeps the reciprocal of any mass finite
_UNDERFLOW = 1e-200  # more than underflow takes from any quotient here


class Cells(NamedTuple):
    sums: Sums
    axes: Axes
    measures: Floats  # (7, K)
    strength: float  # the largest Σ_k s²/m of a cell
    # Integral sums on `axes` of Σ_k (s⁺)²/m, rounded up to whole units. Only mass adds to them.
    promise: Ints
    promise_unit: float


def checks_can_wait(value: ArrayLike) -> TypeGuard[Floats]:
    """Whether these are floats on a grid, so that only their values can be wrong."""
    if type(value) is not np.ndarray:
        return False
    return value.dtype in (np.float32, np.float64) and 2 <= value.ndim <= 4 and value.size > 0


def checked_cells(
    mass: ArrayLike, score: ArrayLike, sqnorm: ArrayLike, *, copy: bool
) -> tuple[tuple[int, ...], Cells]:
    """The grid and its cells. The reference's checks run only on input that looks wrong."""
    given = [each for each in (mass, score, sqnorm) if checks_can_wait(each)]
    if len(given) < 3 or len({each.shape for each in given}) > 1:
        given = list(checks.cell_sums(mass, score, sqnorm))
    grid, components = given[0].shape[:-1], given[0].shape[-1]
    # Kernels never write to these, but one type must serve them and their running sums.
    q, s, m = (
        np.array(each, np.float64, order="C")
        if copy
        else np.require(each, np.float64, ["C", "A", "W", "E"])
        for each in given
    )
    sums = q.reshape(-1, components), s.reshape(-1, components), m.reshape(-1, components)
    measures, strength, promise = _measured(sums)
    limits = checks.LARGEST_SUM ** np.array([1, 1, 2, 1, 2, 2]) / 2
    within = (measures[:NEGATIVE] < limits[:, None]).all() and strength < math.inf
    if not within or measures[NEGATIVE].max() > 0:
        checks.cell_sums(mass, score, sqnorm)
    measures[RATE:NEGATIVE] += _UNDERFLOW
    axes = axes_of(grid)
    table, unit = _integral(promise.reshape(three_axes(grid)).transpose(axes.order))
    return grid, Cells(sums, axes, measures, strength + _UNDERFLOW, table, unit)


@subkernel
def promise_in(promise: Ints, s: Ints, start: int, stop: int) -> int:
    """The sum over a set's union on the first two axes, and [start, stop) on the last."""
    total = 0
    for i, j, sign in ((s[9], s[10], 1), (s[0], s[10], -1), (s[9], s[1], -1), (s[0], s[1], 1)):
        total += sign * (promise[i, j, stop] - promise[i, j, start])
    return total


def _measured(sums: Sums) -> tuple[Floats, float, Floats]:
    count, components = sums[0].shape
    strength, promise = np.empty((2, count))
    parts = parallel_map(
        lambda rows: _measure(
            sums[0][rows], sums[1][rows], sums[2][rows], strength[rows], promise[rows]
        ),
        pieces(count, _ENTRIES_PER_TASK // components),
    )
    with np.errstate(all="ignore"):  # nothing is checked yet
        stacked = np.array(list(parts))
        measures = np.vstack([stacked[:, :RATE].sum(axis=0), stacked[:, RATE:].max(axis=0)])
        return measures, float(strength.max()), promise


def _integral(values: Floats) -> tuple[Ints, float]:
    unit = float(values.max()) * 2.0**-60 * values.size
    counts = np.ceil(values / unit) if 0 < unit < math.inf else 0 * (values > 0)
    table = np.zeros(np.add(values.shape, 1), np.int64)
    table[1:, 1:, 1:] = counts + (values > 0)
    return table.cumsum(axis=0).cumsum(axis=1).cumsum(axis=2), unit


@summing_kernel
def _measure(
    mass: Floats, score: Floats, sqnorm: Floats, strength: Floats, promise: Floats
) -> Floats:
    out = np.zeros((7, mass.shape[1]))
    for k in range(mass.shape[1]):
        out[NEGATIVE, k] = -math.inf
    for row in range(len(mass)):
        total = squares = gains = 0.0
        for k in range(mass.shape[1]):
            q, s, m = mass[row, k], score[row, k], sqnorm[row, k]
            rate, ratio, squared_rate, square = _quotients(q, s, m)
            total += q
            squares += square
            gains += square if s > 0 else 0.0
            out[TOTAL_MASS, k] += q
            out[TOTAL_SCORE, k] += abs(s)
            out[TOTAL_SQNORM, k] += m
            out[RATE, k] = max(out[RATE, k], rate)
            out[RATIO, k] = max(out[RATIO, k], ratio)
            out[SQUARED_RATE, k] = max(out[SQUARED_RATE, k], squared_rate)
            out[NEGATIVE, k] = max(out[NEGATIVE, k], -m if m < 0 else -q if q != 0 else -math.inf)
        strength[row], promise[row] = squares, gains + _UNDERFLOW if total > 0 else 0.0
    return out


@subkernel
def _quotients(q: float, s: float, m: float) -> tuple[float, float, float, float]:
    """|s|/q, m/q, m/q² and s²/m, where 0/0 is 0."""
    per_mass = np.float64(1) / (abs(q) * _LIFT)
    ratio = m * per_mass * _LIFT
    return (
        abs(s) * per_mass * _LIFT if s != 0 else 0.0,
        ratio if m != 0 else 0.0,
        ratio * per_mass * _LIFT if m != 0 else 0.0,
        s / abs(m) * s if s != 0 else 0.0,
    )
