"""The posteriors of a block of descriptors, in their own type. A lane is a descriptor.

Every component is measured, from z = (x − μ) / √σ. That takes the two operations of a product with
[x, x²], and no expanded square can cancel. It is no BLAS call, since the softmax must follow while
the costs are in the cache, and BLAS starts threads that fight the pool's.
"""

import functools
import math
import threading
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ..reference.types import Floats, Ints
from .jit.simd import aligned_zeros, larger, load, spread, store
from .jit.subkernels import subkernel
from .jit.wide import (
    SINGLES,
    WIDE_BYTES,
    load_clipped,
    smaller,
    transpose,
    two_to_the,
    width,
    zero_below,
)
from .prepared_mixture import STRETCH, TILE, USUAL_COST, Densities

Flags: TypeAlias = NDArray[np.bool_]

BLOCK = 256  # descriptors at a time: a byte can number them

# float32 leaves a descriptor to float64 if its posteriors may be off by more than this in all,
_DOUBT = 4e-5
# if it lies this many bits from the usual cost, or if its weight is beyond this or its inverse.
_FARTHEST, _HEAVIEST = 1e4, 1e12


class Block(NamedTuple):
    """Room for one thread's work. W is the width of a vector."""

    x: Floats  # (D / W, BLOCK, W) so that the same few dimensions of all stay in the L1 cache
    q: Floats  # (K, > BLOCK) posteriors times weights
    columns: Floats  # (D, W)
    costs: Floats  # (K, W)
    notes: Floats  # (4, W) each descriptor's least cost, sum of powers, doubt and weight
    listed: NDArray[np.uint8]  # (K, > BLOCK) the descriptors that matter to each component
    counts: Ints  # (K,) how many they are
    masses: Floats  # (K,)


def empty_block(model: Densities) -> Block:
    """The calling thread's own, which it may have used before."""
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

    Rows that float32 cannot do count for nothing, and are marked in `left`. `gain` says how much
    more a bias matters than noise.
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
    """An error e in a cost moves the posterior by q (1 − q) e: a clear winner leaves no doubt."""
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
