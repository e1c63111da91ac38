"""Projection in one pass. Unlike with BLAS, a row's result does not depend on the other rows."""

import numpy as np

from ..reference.types import Floats
from .jit import is_single, kernel, kernel_input
from .jit.simd import larger, load, spread, store
from .jit.wide import load_clipped, padded, smaller, store_clipped, width
from .threads import parallel_for

_ROWS, _ROWS_PER_TASK = 4, 8192


def project(x: Floats, mean: Floats, axes: Floats, limit: float) -> Floats:
    """Return (x − mean) @ axes, clipped to ±limit, in float32 if x is. NaN becomes −limit."""
    if x.ndim != 2 or x.shape[1:] != mean.shape or axes.shape[:1] != mean.shape:
        raise ValueError(f"cannot project descriptors of shape {x.shape} on axes {axes.shape}")
    result = np.float32 if is_single(x) else np.float64
    dtype = result if max(np.abs(axes).max(), np.abs(mean).max()) < 1e30 else np.float64
    rounded, out = padded(mean, dtype), np.empty((len(x), axes.shape[1]), dtype)
    # Far from the origin, the mean's rounding is no small share of the spread.
    rest = padded(np.einsum("i,ij->j", rounded[: len(mean)] - mean, axes), dtype)
    model = rounded, padded(axes, dtype), rest, limit

    def fill(rows: slice) -> None:
        _project(kernel_input(x[rows], dtype), *model, out[rows])

    parallel_for(fill, len(x), _ROWS_PER_TASK)
    return out.astype(result, copy=False)


@kernel
def _project(
    x: Floats, mean: Floats, axes: Floats, rest: Floats, limit: float, out: Floats
) -> None:
    lanes, rows = width(x), np.zeros((_ROWS, len(mean)), x.dtype)
    highest = spread(x.dtype.type(limit), lanes)
    for first in range(0, len(x), _ROWS):
        count = min(_ROWS, len(x) - first)
        for n in range(count):
            for i in range(0, x.shape[1], lanes):
                store(
                    rows, (n, i), load_clipped(x, (first + n, i), lanes) - load(mean, (i,), lanes)
                )
        for j in range(0, out.shape[1], lanes):
            a = b = c = d = load(rest, (j,), lanes)
            for i in range(len(axes)):
                axis = load(axes, (i, j), lanes)
                a, b = a + axis * rows[0, i], b + axis * rows[1, i]
                c, d = c + axis * rows[2, i], d + axis * rows[3, i]
            sums = a, b, c, d
            for n in range(count):
                store_clipped(out, (first + n, j), smaller(larger(sums[n], 0 - highest), highest))
