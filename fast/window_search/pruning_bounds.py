"""Bounds on many sets of one lane. The lane's sums are taken once for each place that they need."""

import math
from typing import NamedTuple

import numpy as np

from ...reference.types import Floats, Ints
from ..jit import kernel
from ..jit.subkernels import ONE, subkernel
from .checked_cells import Cells, promise_in
from .costs import bounding_cost
from .quantized_sums import COLUMNS, GAIN, MASS, Quantized, set_terms, sum_across, window_terms
from .window_sets import START_HIGH, START_LOW, STOP_HIGH, STOP_LOW

MOST_SETS = 4096

_ROUNDING = 1 + 1e-6


class Batch(NamedTuple):
    """Sets of one lane, and room to bound them."""

    ends: Ints  # (MOST_SETS, 4) on the last axis
    terms: Floats  # (MOST_SETS, 2) the most N and the least L
    lines: Ints  # (2, places, COLUMNS, K) of the lane's intersection and union
    places: Ints  # (2, places + 1) which are listed, and the list
    parts: Floats  # (2, K)


@kernel
def empty_batch(shape: tuple[int, int, int], components: int) -> Batch:
    places = shape[2] + 1 if shape[1] > 1 else 0
    return Batch(
        np.empty((MOST_SETS, 4), np.int64),
        np.empty((MOST_SETS, 2), np.float32),
        np.empty((2, places, COLUMNS, components), np.int32),
        np.zeros((2, places + 1), np.int64),
        np.empty((2, components), np.float32),
    )


@kernel
def search_bound(cells: Cells, sums: Quantized, s: Ints) -> float:
    """The bound on f that a search would give the set (12,)."""
    meets = single = True
    for axis in range(3):
        common = s[STOP_LOW + axis] - s[START_HIGH + axis]
        meets &= common > 0
        single &= common == s[STOP_HIGH + axis] - s[START_LOW + axis]
    f = promise_bound(promise_in(cells.promise, s, s[2], s[11]), cells.promise_unit)
    if not meets:
        return f
    batch = empty_batch(cells.axes.shape, sums.table.shape[2])
    for end in range(4):
        batch.ends[0, end] = s[3 * end + 2]
    bound_terms(sums, cells.axes.shape, s, ONE, single, batch)
    return min(f, quotient_bound(sums, batch.terms[0, 0], batch.terms[0, 1]))


@subkernel
def promise_bound(promise: int, unit: float) -> float:
    """The bound on f from one number for each cell."""
    return math.sqrt(promise * unit) * _ROUNDING if promise > 0 else 0.0


@subkernel
def quotient_bound(sums: Quantized, dot: float, norm: float) -> float:
    """The bound on f, from an upper bound on N and a lower bound on L."""
    if dot < 0:
        return sums.unit * dot / math.sqrt(sums.largest_norm)
    return sums.unit * dot / math.sqrt(np.float64(norm)) if norm > 0 else math.inf


@subkernel
def bound_terms(
    sums: Quantized, shape: tuple[int, int, int], lane: Ints, count: int, single: bool, batch: Batch
) -> float:
    """Write the terms of the first sets, which have intersections. Returns the cost."""
    ends, (listed, places) = batch.ends[:count], (batch.places[0], batch.places[1])
    summed = 0
    common = union = sums.table  # on one axis it is its own line
    if shape[1] > 1:
        common, union = batch.lines[0], batch.lines[0 if single else 1]
        for side in range(1 if single else 2):
            start, stop = (START_LOW, STOP_HIGH) if side else (START_HIGH, STOP_LOW)
            needed = 0
            for n in range(2 * count):
                places[needed] = place = ends[n >> 1, (stop if n & 1 else start) // 3]
                needed += 1 - listed[place]
                listed[place] = 1
            for n in range(needed):
                listed[places[n]] = 0
            section = lane[start], lane[start + 1], lane[stop], lane[stop + 1]
            columns = MASS if side else 0, GAIN if single else COLUMNS
            sum_across(sums.table, shape, section, places[:needed], columns, batch.lines[side])
            summed += needed * (columns[1] - columns[0])
    if single:
        window_terms(common, ends, sums.weights, sums.rho, batch.terms)
    else:
        set_terms(common, union, ends, sums.weights, sums.rho, batch.parts, batch.terms)
    return bounding_cost(sums.table.shape[2], sums.rho, count, single, summed)
