"""Separable filters on float32 pictures. At these sizes, OpenCV's are mostly overhead."""

import numpy as np

from ...fast.jit import kernel, subkernel
from ...fast.jit.simd import load, spread, store
from ...reference.types import Floats, Ints

_WIDE, _NARROW = 64, 16  # lanes


@kernel
def filter_rows(
    image: Floats, depth: int, across: Floats, down: Floats, top: int, stride: int, out: Floats
) -> None:
    """Fill `out` with rows top, top + stride, … of the filtered image (rows, columns · depth).

    The taps are odd in number, and are not flipped. The border pixels repeat outwards.
    """
    height, length = image.shape
    margin = len(across) // 2 * depth
    source, padded = image.reshape(-1), np.empty(length + 2 * margin, np.float32)
    rows, columns = np.empty(len(down), np.int64), np.arange(len(across)) * depth
    for n in range(len(out)):
        rows_around(top + n * stride, height, rows)
        weighted_sum(source, rows, length, down, padded[margin : margin + length])
        repeat_edges(padded, depth, margin)
        weighted_sum(padded, columns, 1, across, out[n])


@subkernel
def rows_around(y: int, height: int, rows: Ints) -> None:
    for t in range(len(rows)):
        rows[t] = min(max(y + t - len(rows) // 2, 0), height - 1)


@subkernel
def repeat_edges(line: Floats, depth: int, margin: int) -> None:
    """Fill the margin at each end with the nearest pixel."""
    end = len(line) - margin
    for i in range(depth):
        first, last = line[margin + i], line[end - depth + i]
        for at in range(i, margin, depth):
            line[np.uint64(at)], line[np.uint64(end + at)] = first, last


@subkernel
def weighted_sum(source: Floats, starts: Ints, unit: int, taps: Floats, out: Floats) -> None:
    """Compute out[x] = Σ taps[t] · source[starts[t] · unit + x]."""
    length = len(out)
    for chunk in range(length // _WIDE):
        wide = spread(np.float32(0), _WIDE)
        for t in range(len(taps)):
            wide += taps[t] * load(source, (starts[t] * unit + chunk * _WIDE,), _WIDE)
        store(out, (chunk * _WIDE,), wide)
    if length < _NARROW:
        for x in range(length):
            out[x] = 0
            for t in range(len(taps)):
                out[x] += taps[t] * source[starts[t] * unit + x]
        return
    for rest in range(length - length % _WIDE, length, _NARROW):
        x, narrow = min(rest, length - _NARROW), spread(np.float32(0), _NARROW)
        for t in range(len(taps)):
            narrow += taps[t] * load(source, (starts[t] * unit + x,), _NARROW)
        store(out, (x,), narrow)
