"""The posteriors and gradients of descriptors, a block at a time, in the descriptors' own type.

For the posteriors, each lane of a vector holds one descriptor. Every component is measured, from z
= (x − μ) / √σ. That takes the two operations of a product with [x, x²], and no expanded square can
cancel. It is no BLAS call, since the softmax must follow while the costs are in the cache, and BLAS
starts threads that fight the pool's.

Gradients are added up for each owner, which is the cell or file that a descriptor belongs to. A
component visits only the descriptors whose posterior passed the cut, and keeps its sums in
registers. They are sums of x − μ, so nothing cancels, and each block adds them to float64 totals.
Blocks begin at an owner's first descriptor, so other owners cannot change its result.
"""

import functools
import math
import threading
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ..reference.types import Floats, Ints
from .jit import inlined_subkernel, kernel, subkernel
from .jit.simd import Lanes, aligned_zeros, larger, load, spread, store, total
from .jit.wide import (
    SINGLES,
    WIDE_BYTES,
    converted,
    first_lanes,
    load_clipped,
    nonzero,
    smaller,
    store_clipped,
    transpose,
    two_to_the,
    width,
    zero_below,
)
from .prepared_mixture import STRETCH, TILE, USUAL_COST, Densities, Form, Whitening

Flags: TypeAlias = NDArray[np.bool_]

BLOCK = 256  # descriptors at a time: a byte can number them

# A float32 descriptor is done again in float64 if its posteriors may be off by more than this,
_DOUBT = 4e-5
# if its cost is this many bits from the usual, or if its weight is beyond this or its inverse.
_FARTHEST, _HEAVIEST = 1e4, 1e12


class Block(NamedTuple):
    """Scratch arrays for one thread. W is the number of lanes in a vector."""

    x: Floats  # (D / W, BLOCK, W) so that the same few dimensions of all stay in the L1 cache
    q: Floats  # (K, > BLOCK) posteriors times weights
    columns: Floats  # (D, W)
    costs: Floats  # (K, W)
    notes: Floats  # (4, W) each descriptor's least cost, sum of powers, doubt and weight
    listed: NDArray[np.uint8]  # (K, > BLOCK) the descriptors that matter to each component
    counts: Ints  # (K,) how many descriptors are listed
    masses: Floats  # (K,)


def empty_block(model: Densities) -> Block:
    """Return the calling thread's scratch arrays, which may hold values from an earlier call."""
    shape = model.origin.dtype, len(model.origin), model.ends.shape[1]
    return _block(*shape, threading.get_ident())


@functools.lru_cache(maxsize=64)
def _block(dtype: np.dtype[Any], d: int, components: int, thread: int) -> Block:
    lanes = WIDE_BYTES // dtype.itemsize
    parts = -(-d // lanes)
    # The odd length of q's rows lets a vector start anywhere, and spreads them over the cache.
    shapes = (parts, BLOCK, lanes), (components, BLOCK + 3 * lanes // 2)
    more = (parts * lanes, lanes), (components, lanes), (4, lanes)
    x, q, columns, costs, notes = (aligned_zeros(shape, dtype) for shape in (*shapes, *more))
    listed, counts = np.empty((components, BLOCK + 8), np.uint8), np.empty(components, np.int64)
    return Block(x, q, columns, costs, notes, listed, counts, np.empty(components))


@subkernel
def fill_block(
    x: Floats, rows: Ints, tags: Floats, model: Densities, gain: float, block: Block, left: Flags
) -> float:
    """Set block.x and block.q for x[rows], weighted by their first tag. Returns the likelihood.

    Rows for which float32 is too coarse add nothing, and are marked in `left`. `gain` says how much
    more a systematic rounding error matters than a random one.
    """
    lanes, notes, bits = width(x), block.notes, 0.0
    for first in range(0, len(rows), lanes):
        count = min(lanes, len(rows) - first)
        for n in range(count):
            row = rows[first + n]
            notes[3, n] = tags[row, 0] if len(tags) else 1.0
            for part in range(len(block.x)):
                store(block.x, (part, first + n, 0), load_clipped(x, (row, part * lanes), lanes))
        _turn(block.x, first, model.origin, block.columns)
        _costs(block.columns, model, block.costs, notes)
        _softmax(model, gain, block, first)
        product = 1.0
        for n in range(count):
            weight = tags[rows[first + n], 0] if len(tags) else 1.0
            usual = weight == 0 or 1 / _HEAVIEST < weight < _HEAVIEST
            sure = usual and abs(notes[0, n]) < _FARTHEST and notes[2, n] < _DOUBT
            left[first + n] = lanes == SINGLES and not sure
            if left[first + n]:
                for k in range(len(block.q)):
                    block.q[k, first + n] = 0
            else:
                product *= notes[1, n]
                bits += notes[0, n] + model.base
        bits -= math.log2(product)
    return -math.log(2) * bits


@subkernel
def _turn(x: Floats, first: int, origin: Floats, columns: Floats) -> None:
    lanes = width(x)
    for j in range(0, len(origin), lanes // 2):
        for n in range(0, lanes, lanes // 2):
            transpose(x[j // lanes], first + n, j % lanes, columns[j - j % lanes :], n)
    for j in range(len(origin)):
        store(columns, (j, 0), load(columns, (j, 0), lanes) - origin[np.uint64(j)])


@subkernel
def _costs(columns: Floats, model: Densities, costs: Floats, notes: Floats) -> None:
    lines, ends = model.lines, model.ends
    lanes, dimensions = width(columns), lines.shape[1]
    least = spread(ends[0, 0], lanes) + np.inf
    for tile in range(len(lines)):
        k = TILE * tile
        a, b = spread(ends[0, k], lanes), spread(ends[0, k + 1], lanes)
        c = spread(ends[0, k + 2], lanes)
        for first in range(0, dimensions, STRETCH):
            count = min(STRETCH, dimensions - first)
            for i in range(count):
                j = np.uint64(first + i)
                x, line = load(columns, (j, 0), lanes), lines[np.uint64(tile), j]
                if lanes == SINGLES or not model.far_apart:
                    s, t = x * line[0, 0] - line[1, 0], x * line[0, 1] - line[1, 1]
                    u = x * line[0, 2] - line[1, 2]
                else:
                    s, t = (x - line[1, 0]) * line[0, 0], (x - line[1, 1]) * line[0, 1]
                    u = (x - line[1, 2]) * line[0, 2]
                a, b, c = a + s * s, b + t * t, c + u * u
            usual = USUAL_COST * count
            a, b, c = a - usual, b - usual, c - usual
        a, b, c = a + ends[1, k], b + ends[1, k + 1], c + ends[1, k + 2]
        store(costs, (k, 0), a)
        store(costs, (k + 1, 0), b)
        store(costs, (k + 2, 0), c)
        least = smaller(a, smaller(b, smaller(c, least)))
    store(notes, (0, 0), least)


@subkernel
def _softmax(model: Densities, gain: float, block: Block, first: int) -> None:
    """Turn costs into posteriors, and note how far rounding may have moved them.

    An error e in a cost moves a posterior by q (1 − q) e, so a clear winner is certain.
    """
    costs, notes, lanes = block.costs, block.notes, width(block.costs)
    least, weights = load(notes, (0, 0), lanes), load(notes, (3, 0), lanes)
    powers = doubt = spread(costs.dtype.type(0), lanes)
    for k in range(len(model.cut)):
        power = two_to_the(least - load(costs, (k, 0), lanes))
        store(costs, (k, 0), power)
        powers = powers + power
    highest = 1 / powers
    for k in range(len(model.cut)):
        q = zero_below(load(costs, (k, 0), lanes) * highest, model.cut[k])
        doubt = doubt + (q - q * q) * (model.noise[k] + gain * model.bias[k])
        store(block.q, (k, first), q * weights)
    store(notes, (1, 0), powers)
    store(notes, (2, 0), doubt + (1 - highest) * larger(least, 0 - least) * model.noise_per_bit)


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
    """Each owner's sums, in float64. The first of its totals is the mass."""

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
    """Return Σ q (x − μ) and Σ q (x − μ)². Taking two rows at a time lets additions overlap."""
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
