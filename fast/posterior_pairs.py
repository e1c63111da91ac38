"""Posteriors and sums for the pairs of a descriptor and a component that screening lets through.

A block of descriptors stays in the L1 cache while the components go by. A component's pairs come in
fours, which share the loads of its parameters and sums. A four is filled up with row BLOCK.
"""

import math
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ..reference.types import Floats, Ints
from .jit import kernel, summing_kernel
from .jit.simd import load, lowest_bit, spread, store, total
from .screening import BLOCK, Bits

# Unsigned, an index needs no test for counting from the end.
Indices: TypeAlias = NDArray[np.uint32]

LANES = 4  # rows are padded with zeros to a multiple of this

_TAYLOR = tuple(1 / math.factorial(n) for n in range(12, -1, -1))
_LEAST_EXPONENT = -700.0


class Fours(NamedTuple):
    """Each four's component, and the rows and values of its descriptors, which have one owner."""

    components: Indices  # (F,)
    rows: Indices  # (4 F,)
    values: Floats  # (4 F,)


@kernel
def empty_fours(components: int) -> Fours:
    most = BLOCK * components
    return Fours(np.empty(most, np.uint32), np.empty(4 * most, np.uint32), np.empty(4 * most))


@kernel
def list_fours(passed: Bits, owner: Ints, scratch: Fours) -> Fours:
    """The pairs whose bits are set, by runs of one owner and then by component."""
    components, rows, values = scratch
    count, run = 0, np.uint64(0)
    for n in range(len(owner)):
        run |= np.uint64(1) << np.uint64(n)
        if n + 1 < len(owner) and owner[n + 1] == owner[n]:
            continue
        for k in range(len(passed)):
            bits = passed[k] & run
            while bits:
                components[np.uint64(count)] = k
                for i in range(4):
                    rows[np.uint64(4 * count + i)] = lowest_bit(bits)
                    bits &= bits - np.uint64(1)
                count += 1
        run = np.uint64(0)
    return Fours(components[:count], rows[: 4 * count], values[: 4 * count])


@kernel
def log_densities(
    x: Floats, means: Floats, precisions: Floats, log_peak: Floats, fours: Fours
) -> Floats:
    """Set each value to log_peak − ½ Σ precision · (x − mean)². Returns each row's highest."""
    components, rows, values = fours
    highest = np.full(BLOCK + 1, -np.inf)
    for four in range(len(components)):
        k, at = components[four], 4 * four
        n0, n1, n2, n3 = rows[at], rows[at + 1], rows[at + 2], rows[at + 3]
        s0 = s1 = s2 = s3 = spread(0.0, LANES)
        for j in range(0, x.shape[1], LANES):
            mean, precision = load(means, (k, j), LANES), load(precisions, (k, j), LANES)
            # In this order, the subtraction takes its operand straight from memory.
            t0, t1 = mean - load(x, (n0, j), LANES), mean - load(x, (n1, j), LANES)
            t2, t3 = mean - load(x, (n2, j), LANES), mean - load(x, (n3, j), LANES)
            s0, s1 = s0 + t0 * precision * t0, s1 + t1 * precision * t1
            s2, s3 = s2 + t2 * precision * t2, s3 + t3 * precision * t3
        peak, squares = log_peak[k], (total(s0), total(s1), total(s2), total(s3))
        for i in range(4):
            n, value = rows[at + i], peak - 0.5 * squares[i]
            values[at + i], highest[n] = value, value if value > highest[n] else highest[n]
    return highest


@kernel
def exponentiate(fours: Fours, highest: Floats, count: int) -> tuple[Floats, float]:
    """Leave values that are the posteriors, but for a factor in each of `count` rows.

    Returns those factors, and the log-likelihood.
    """
    _, rows, values = fours
    for i in range(len(rows)):
        values[i] -= highest[rows[i]]
    _exponentials(values)
    sums, factors, likelihood = np.zeros(BLOCK + 1), np.zeros(BLOCK + 1), 0.0
    for i in range(len(rows)):
        sums[rows[i]] += values[i]
    for n in range(count):
        factors[n] = 1 / sums[n]
        likelihood += highest[n] + math.log(sums[n])
    return factors, likelihood


@summing_kernel
def _exponentials(values: Floats) -> None:
    """exp of values ≤ 0, as 2ⁿ times a polynomial. The library's would not vectorize."""
    for i in range(len(values)):
        visible = values[i] > _LEAST_EXPONENT
        exponent = values[i] if visible else 0.0
        twos = np.rint(exponent * (1 / math.log(2)))
        rest, series = exponent - twos * math.log(2), _TAYLOR[0]
        for n in range(1, len(_TAYLOR)):
            series = series * rest + _TAYLOR[n]
        power = np.int64((np.int64(np.int32(twos)) + 1023) << 52).view(np.float64)
        values[i] = series * power if visible else 0.0


@kernel
def add_tags(
    fours: Fours, factors: Floats, cut: Floats, tags: Floats, owner: Ints, totals: Floats
) -> None:
    """Add q · tags (BLOCK + 1, T) to the totals, and leave q times the first tag as the value."""
    components, rows, values = fours
    for four in range(len(components)):
        k, at = components[four], 4 * four
        whose, least, mass = np.uint64(owner[rows[at]]), cut[k], 0.0
        for i in range(4):
            n = rows[at + i]
            q = values[at + i] * factors[n]
            q *= not q < least
            values[at + i] = q * tags[n, 0]
            mass += values[at + i]
            for tag in range(1, tags.shape[1]):
                totals[whose, k, tag] += q * tags[n, tag]
        totals[whose, k, 0] += mass


@kernel
def add_powers(x: Floats, means: Floats, fours: Fours, owner: Ints, sums: Floats) -> None:
    """Add value · (x − mean) and value · (x − mean)² to sums (owners, K, 2, d)."""
    components, rows, values = fours
    for four in range(len(components)):
        k, at = components[four], 4 * four
        n0, n1, n2, n3 = rows[at], rows[at + 1], rows[at + 2], rows[at + 3]
        q0, q1, q2, q3 = values[at], values[at + 1], values[at + 2], values[at + 3]
        whose = owner[n0]
        for j in range(0, x.shape[1], LANES):
            mean = load(means, (k, j), LANES)
            t0, t1 = mean - load(x, (n0, j), LANES), mean - load(x, (n1, j), LANES)
            t2, t3 = mean - load(x, (n2, j), LANES), mean - load(x, (n3, j), LANES)
            u0, u1, u2, u3 = q0 * t0, q1 * t1, q2 * t2, q3 * t3
            first, second = load(sums, (whose, k, 0, j), LANES), load(sums, (whose, k, 1, j), LANES)
            store(sums, (whose, k, 0, j), first - ((u0 + u1) + (u2 + u3)))
            store(sums, (whose, k, 1, j), second + u0 * t0 + u1 * t1 + u2 * t2 + u3 * t3)
