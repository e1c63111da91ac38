"""The usual normalizations, and the approximate power and l2."""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from ..reference import checks
from ..reference.types import Floats
from .jit import kernel, kernel_input, summing_kernel
from .threads import parallel_for

ENTRIES_PER_TASK = 2**17


def power_normalize(x: ArrayLike, rho: float = 0.5) -> Floats:
    """Return sign(x) |x|^ρ, as float64."""
    rho = checks.rho(rho)
    return map_rows(checks.rows(x), lambda rows, out: _signed_power(kernel_input(rows), rho, out))


def l2_normalize(x: ArrayLike) -> Floats:
    """Return x / ‖x‖ along the last axis, as float64. A zero vector stays zero."""

    def normalize(rows: Floats, out: Floats) -> None:
        out[:] = rows
        scale_to_unit(out)

    return map_rows(checks.rows(x), normalize)


def la_normalize(x: ArrayLike, a: float) -> Floats:
    """Divide x by its L^a norm along the last axis, as float64. A zero vector stays zero."""
    a = checks.norm_order(a)
    return map_rows(checks.rows(x), lambda rows, out: _over_norm(kernel_input(rows), a, out))


def intra_normalize(x: ArrayLike, block: int) -> Floats:
    """Apply l2 to each `block` entries of the last axis, and then to all of it, as float64."""
    blocks = checks.blocks(x, block)
    block = blocks.shape[-1]

    def normalize(rows: Floats, out: Floats) -> None:
        out[:] = rows
        scale_to_unit(out.reshape(-1, block))
        scale_to_unit(out)

    return map_rows(blocks.reshape(*blocks.shape[:-2], blocks.shape[-2] * block), normalize)


def standardize(x: ArrayLike, deviations: ArrayLike) -> Floats:
    """Return x / deviations along the last axis, and 0 where a deviation is 0, as float64."""
    x = checks.rows(x)
    divisors = checks.deviations(deviations, x.shape[-1])
    divisors = np.where(divisors > 0, divisors, np.inf)
    return map_rows(x, lambda rows, out: np.divide(rows, divisors, out=out))


def approximate_power(mass: ArrayLike, vectors: ArrayLike, *, rho: float = 0.5) -> Floats:
    """Multiply each component's part of the vectors (…, F) by its mass (…, K) to the ρ − 1."""
    return _discounted(*checks.window_totals(mass, vectors, mass), checks.rho(rho), False)


def approximate_normalize(
    mass: ArrayLike, vectors: ArrayLike, sqnorm: ArrayLike, *, rho: float = 0.5
) -> Floats:
    """Return the vectors (…, F) whose product with w is the approximate score, as float64.

    The arguments are sums over windows: (…, K), (…, F) and (…, K).
    """
    return _discounted(*checks.window_totals(mass, vectors, sqnorm), checks.rho(rho), True)


def _discounted(mass: Floats, vectors: Floats, sqnorm: Floats, rho: float, l2: bool) -> Floats:
    components = mass.shape[-1]
    q, m = kernel_input(mass.reshape(-1, components)), kernel_input(sqnorm.reshape(-1, components))
    g = kernel_input(vectors.reshape(len(q), components, vectors.shape[-1] // components))
    out = np.zeros(g.shape)

    def normalize(rows: slice) -> None:
        _approximate(q[rows], g[rows], m[rows], rho, l2, out[rows])

    parallel_for(normalize, len(q), ENTRIES_PER_TASK // max(vectors.shape[-1], 1))
    return out.reshape(vectors.shape)


def map_rows(x: Floats, fill: Callable[[Floats, Floats], object]) -> Floats:
    """Return a float64 array like x, which fill(rows, out) writes a block of rows at a time."""
    rows = x.reshape(-1, x.shape[-1])
    out = np.empty(rows.shape)
    size = ENTRIES_PER_TASK // rows.shape[1]
    parallel_for(lambda block: fill(rows[block], out[block]), len(rows), size)
    return out.reshape(x.shape)


@kernel
def scale_to_unit(rows: Floats) -> None:
    """l2-normalize each row in place."""
    for i in range(len(rows)):
        row = rows[i]
        total = _sum_of_squares(row)
        if not 1e-280 < total < 1e280:  # squares underflowed or overflowed
            factor = 2.0**600 if total < 1 else 2.0**-600
            for j in range(len(row)):
                row[j] *= factor
            total = _sum_of_squares(row)
        factor = 1 / math.sqrt(total) if total > 0 else 0.0
        for j in range(len(row)):
            row[j] *= factor


@summing_kernel
def _sum_of_squares(row: Floats) -> float:
    total = 0.0
    for j in range(len(row)):
        total += row[j] * row[j]
    return total


@kernel
def _over_norm(x: Floats, a: float, out: Floats) -> None:
    for i in range(len(x)):
        peak = total = 0.0
        for j in range(x.shape[1]):
            peak = max(peak, abs(x[i, j]))
        for j in range(x.shape[1]):
            out[i, j] = x[i, j] / peak if peak > 0 else 0.0
            if out[i, j] != 0:
                total += math.pow(abs(out[i, j]), a)
        factor = math.pow(total, -1 / a) if total > 0 else 0.0
        for j in range(x.shape[1]):
            out[i, j] *= factor


@kernel
def _signed_power(x: Floats, rho: float, out: Floats) -> None:
    for i in range(len(x)):
        if rho == 0.5:
            for j in range(x.shape[1]):
                out[i, j] = math.copysign(math.sqrt(abs(x[i, j])), x[i, j])
        else:
            for j in range(x.shape[1]):
                out[i, j] = math.copysign(abs(x[i, j]) ** rho, x[i, j])


@kernel
def _approximate(
    mass: Floats, gradients: Floats, sqnorm: Floats, rho: float, l2: bool, out: Floats
) -> None:
    factor = np.empty(mass.shape[1])
    for i in range(len(mass)):
        total = 0.0
        for k in range(len(factor)):
            factor[k] = mass_factor(mass[i, k], rho)
            total += times_squared(factor[k], sqnorm[i, k])
        inverse_norm = (1 / math.sqrt(total) if total > 0 else 0.0) if l2 else 1.0
        for k in range(len(factor)):
            for j in range(gradients.shape[2]):
                out[i, k, j] = gradients[i, k, j] * factor[k] * inverse_norm


@kernel
def mass_factor(mass: float, rho: float) -> float:
    """Return Q^(ρ−1), kept finite, or 0 for a component without mass."""
    if mass <= 0:
        return 0.0
    return 1 / math.sqrt(mass) if rho == 0.5 else min(math.pow(mass, rho - 1), 1e308)


@kernel
def times_squared(factor: float, value: float) -> float:
    """Return factor² · value, multiplied in an order that cannot overflow early."""
    return factor * (factor * value)
