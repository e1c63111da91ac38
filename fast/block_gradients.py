"""Adds up the gradients of descriptors, a block at a time, for the owners that they belong to.

A component visits only the descriptors whose posterior passed the cut, with its sums in registers.
Those are sums of x − μ, so nothing cancels, and each block's go to float64 totals. An owner's
descriptors are cut into blocks from its own first one, so its neighbours change no bit of it.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..reference.types import Floats, Ints
from .block_posteriors import BLOCK, Block, Flags, fill_block
from .jit import kernel
from .jit.simd import Lanes, load, spread, store, total
from .jit.subkernels import inlined_subkernel, subkernel
from .jit.wide import converted, first_lanes, load_clipped, nonzero, store_clipped, width
from .prepared_mixture import Form, Whitening

_TAGS = 8  # at a time
# For each byte, how many of its bits are set, and their positions.
_BITS = np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], axis=1, bitorder="little")
_COUNTS = _BITS.sum(axis=1, dtype=np.uint8)
_POSITIONS = np.argsort(1 - _BITS, axis=1, kind="stable").astype(np.uint8)


class Members(NamedTuple):
    """Descriptors x[rows], sorted by owner."""

    x: Floats  # (N, d)
    tags: Floats  # (N, T) float64, the first of which is the weight; or (0, 1) if all are 1
    rows: Ints  # (n,)
    owner: Ints  # (n,)


class Sums(NamedTuple):
    """In float64. The first total is the mass."""

    totals: Floats  # (owners, K, T) Σ q · weight, and Σ q · weight · tag for the other tags
    gradients: Floats  # (owners, K, 2, d) Eq. 1 and 2


@kernel
def accumulate(
    members: Members, form: Form, gain: float, block: Block, clear: bool, sums: Sums, left: Flags
) -> float:
    """Add to the owners' sums, or replace them. Returns the log-likelihood, without weights."""
    x, tags, rows, owner = members
    first, likelihood = 0, 0.0
    while first < len(rows):
        last = _end_of_run(owner, first)
        while last < len(rows) and _end_of_run(owner, last) <= first + BLOCK:
            last = _end_of_run(owner, last)
        theirs = rows[first:last]
        likelihood += fill_block(x, theirs, tags, form.densities, gain, block, left[first:last])
        start = first
        while start < last:
            stop, whose = _end_of_run(owner, start), owner[start]
            totals, gradients = sums.totals[whose], sums.gradients[whose]
            fresh = clear and (start == 0 or owner[start - 1] != whose)
            _list_rows(block, start - first, stop - first)
            _add_totals(block, tags, theirs, fresh, totals)
            _add_gradients(block, form.whitening, fresh, gradients)
            start = stop
        first = last
    return likelihood


@subkernel
def _end_of_run(owner: Ints, start: int) -> int:
    stop, limit = start + 1, min(start + BLOCK, len(owner))
    if owner[limit - 1] == owner[start]:
        return limit
    while owner[stop] == owner[start]:
        stop += 1
    return stop


@subkernel
def _list_rows(block: Block, start: int, stop: int) -> None:
    """List the rows whose q is not 0, without a branch on any of them, and add up their q."""
    q, lanes = block.q, width(block.q)
    for k in range(len(q)):
        count, mass = np.int64(0), spread(q.dtype.type(0), lanes)
        for first in range(start, stop, lanes):
            values = first_lanes(load(q, (k, first), lanes), stop - first)
            mass, bits = mass + values, nonzero(values)
            for part in range(0, lanes, 8):
                byte = (bits >> np.uint64(part)) & np.uint64(255)
                found = load(_POSITIONS, (byte, 0), 8) + np.uint8((first + part) & 255)
                store(block.listed, (k, count), found)
                count += np.int64(_COUNTS[byte])
        block.counts[k], block.masses[k] = count, total(mass)


@subkernel
def _add_totals(block: Block, tags: Floats, rows: Ints, fresh: bool, totals: Floats) -> None:
    for k in range(len(totals)):
        totals[k, 0] = block.masses[k] + (0.0 if fresh else totals[k, 0])
        for tag in range(1, totals.shape[1], _TAGS):
            sums = spread(0.0, _TAGS) if fresh else load_clipped(totals, (k, tag), _TAGS)
            for i in range(block.counts[k]):
                n = block.listed[k, i]
                sums = sums + load_clipped(tags, (rows[n], tag), _TAGS) * block.q[k, n]
            store_clipped(totals, (k, tag), sums)


@subkernel
def _add_gradients(block: Block, whitening: Whitening, fresh: bool, out: Floats) -> None:
    (centers, scales, factors), lanes = whitening, width(block.x)
    zero = spread(block.x.dtype.type(0), lanes)
    for part in range(len(block.x)):
        j = part * lanes
        for k in range(len(out)):
            q, listed, count, mass = block.q[k], block.listed[k], block.counts[k], block.masses[k]
            first = second = converted(zero, out)
            if not fresh:
                if not count:
                    continue
                first = load_clipped(out, (k, 0, j), lanes)
                second = load_clipped(out, (k, 1, j), lanes)
            if count:
                center = load(centers, (k, j), lanes)
                plain, squares = _moments(block.x[part], center, q, listed, count)
                rest, inverse = load(scales, (k, 0, j), lanes), load(scales, (k, 1, j), lanes)
                rounded = converted(plain, out)
                moved = rounded - rest * mass
                spreads = (converted(squares, out) - rest * (rounded + moved)) * inverse * inverse
                first = first + moved * inverse * factors[k, 0]
                second = second + (spreads - mass) * factors[k, 1]
            store_clipped(out, (k, 0, j), first)
            store_clipped(out, (k, 1, j), second)


@inlined_subkernel
def _moments(
    x: Floats, center: Lanes, q: Floats, listed: NDArray[np.uint8], count: int
) -> tuple[Lanes, Lanes]:
    """Σ q (x − μ) and Σ q (x − μ)², two rows at a time, since each sum waits for the one before."""
    lanes = width(x)
    plain = even = odd = spread(x.dtype.type(0), lanes)
    for pair in range(count // 2):
        n, m = listed[np.uint64(2 * pair)], listed[np.uint64(2 * pair + 1)]
        # In this order, a subtraction takes its operand straight from memory.
        s, t = center - load(x, (n, 0), lanes), center - load(x, (m, 0), lanes)
        u, v = s * q[n], t * q[m]
        plain, even, odd = plain - (u + v), even + u * s, odd + v * t
    if count % 2:
        n = listed[np.uint64(count - 1)]
        s = center - load(x, (n, 0), lanes)
        plain, even = plain - s * q[n], even + s * q[n] * s
    return plain, even + odd
