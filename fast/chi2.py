"""χ² distances, from (x − y)² / (x + y) = x + y − 4 / (1/x + 1/y).

The last term is 0 wherever x is, so empty bins cost nothing. The price is an error of a few
roundings of Σx + Σy, not of the distance itself.
"""

import numpy as np
from numpy.typing import ArrayLike

from ..reference import checks
from ..reference.types import Floats, Ints
from .jit import kernel, kernel_input
from .jit.simd import load, store
from .threads import parallel_map, pieces

# The rows of y, and the bins, whose reciprocals stay in the L2 cache while all of x goes by.
_COLUMNS, _BINS = 128, 256
_LANES = 4
_ENTRIES_PER_TASK = 2**23  # entries of x; Ctrl-C must wait until a kernel ends
# Four terms share one division, so a product of four reciprocals must fit in float64. If all values
# lie in this range, it does, and _HUGE can stand for 1/0.
_TAME, _HUGE = (1e-45, 1e45), 1e75


def chi2_distances(x: ArrayLike, y: ArrayLike | None = None) -> Floats:
    """Return Σ (x − y)² / (x + y) for non-negative rows (N, n) and (M, n): (N, M) float64."""
    # Histograms are large, so float32 is read as it is. The arithmetic is float64 either way.
    first, second = (
        kernel_input(rows, np.float32 if rows.dtype == np.float32 else np.float64)
        for rows in checks.histograms(x, y)
    )
    shared = np.zeros((len(first), len(second)))
    tame = _is_tame(first) and _is_tame(second)

    def fill(block: tuple[slice, slice]) -> None:
        shared[block] = _harmonic_sums(first[block[0]], second[block[1]], tame)

    height = max(_ENTRIES_PER_TASK // first.shape[1], _COLUMNS)
    blocks = [
        (rows, columns)
        for columns in pieces(len(second), _COLUMNS)
        for rows in pieces(columns.stop if y is None else len(first), height)  # the rest mirrors
    ]
    list(parallel_map(fill, blocks))
    totals = [rows.sum(axis=1, dtype=np.float64) for rows in (first, second)]
    distances: Floats = (np.add.outer(*totals) - 4 * shared).clip(0)
    if y is None:
        distances = np.triu(distances, 1)
        distances = distances + distances.T
    return distances


def chi2_kernel(x: ArrayLike, y: ArrayLike | None = None, *, gamma: float = 1.0) -> Floats:
    """Return exp(−γ χ²) for non-negative rows (N, n) and (M, n): (N, M) float64."""
    factor = -checks.positive("gamma", gamma)
    exponents = chi2_distances(x, y)
    exponents *= factor
    return np.exp(exponents, out=exponents)


def _is_tame(rows: Floats) -> bool:
    if rows.dtype == np.float32:
        return True
    least, most = _TAME
    return bool(rows.max(initial=0) < most and not np.any((rows > 0) & (rows < least)))


@kernel
def _harmonic_sums(x: Floats, y: Floats, tame: bool) -> Floats:
    """Return Σ 1 / (1/x + 1/y) for each pair of rows."""
    width = len(y) + -len(y) % _LANES
    sums, theirs = np.zeros((len(x), width)), np.ones((_BINS, width))
    filled, mine = np.empty(_BINS, np.int64), np.empty(_BINS)
    for first in range(0, x.shape[1], _BINS):
        bins = min(_BINS, x.shape[1] - first)
        for j in range(bins):
            for m in range(len(y)):
                theirs[j, m] = y[m, np.uint64(first + j)]
            for m in range(len(y)):
                theirs[j, m] = min(1 / abs(theirs[j, m]), _HUGE if tame else np.inf)
        for n in range(len(x)):
            count = np.uint64(0)
            for j in range(bins):
                filled[count], mine[count] = j, x[n, np.uint64(first + j)]
                count += np.uint64(x[n, np.uint64(first + j)] > 0)
            _add_terms(mine[:count], filled, theirs, tame, sums[n])
    return sums[:, : len(y)]


@kernel
def _add_terms(mine: Floats, bins: Ints, theirs: Floats, tame: bool, sums: Floats) -> None:
    """Add 1 / (1/mine[i] + theirs[bins[i]]) for every i, with as few divisions as possible."""
    for i in range(len(mine)):
        mine[i] = 1 / mine[i]
    fours = len(mine) // 4 if tame else 0
    for four in range(fours):
        i = 4 * four
        j0, j1, j2, j3 = bins[i], bins[i + 1], bins[i + 2], bins[i + 3]
        r0, r1, r2, r3 = mine[i], mine[i + 1], mine[i + 2], mine[i + 3]
        for m in range(0, len(sums), _LANES):
            a, b = r0 + load(theirs, (j0, m), _LANES), r1 + load(theirs, (j1, m), _LANES)
            c, d = r2 + load(theirs, (j2, m), _LANES), r3 + load(theirs, (j3, m), _LANES)
            ab, cd = a * b, c * d
            terms = ((a + b) * cd + (c + d) * ab) / (ab * cd)
            store(sums, (m,), load(sums, (m,), _LANES) + terms)
    for i in range(4 * fours, len(mine)):
        for m in range(len(sums)):
            sums[m] += 1 / (mine[i] + theirs[bins[i], m])
