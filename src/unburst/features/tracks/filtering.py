"""Separable filters on float32 pictures. At these sizes, OpenCV's are mostly overhead."""

import numpy as np

from ...fast.jit import kernel
from ...fast.jit.simd import load, spread, store
from ...reference.types import Floats, Ints

_WIDE, _NARROW = 32, 8  # lanes


@kernel
def filter_rows(
    image: Floats, depth: int, across: Floats, down: Floats, top: int, stride: int, out: Floats
) -> None:
    """Fill `out` with rows top, top + stride, … of the filtered image (rows, columns · depth).

    The taps are odd in number, and are not flipped. The border pixels repeat outwards.
    """
    height, length = image.shape
    margin = len(across) // 2 * depth
    source, target = image.reshape(-1), out.reshape(-1)
    padded = np.empty(length + 2 * margin, np.float32)
    rows, columns = np.empty(len(down), np.int64), np.arange(len(across)) * depth
    for n in range(len(out)):
        for t in range(len(down)):
            rows[t] = length * min(max(top + n * stride + t - len(down) // 2, 0), height - 1)
        _weighted_sum(source, rows, down, length, padded, margin)
        for i in range(depth):
            first, last = padded[margin + i], padded[margin + length - depth + i]
            for at in range(i, margin, depth):
                padded[at], padded[margin + length + at] = first, last
        _weighted_sum(padded, columns, across, length, target, n * length)


@kernel
def _weighted_sum(
    source: Floats, starts: Ints, taps: Floats, length: int, out: Floats, first: int
) -> None:
    """out[first + x] = Σ taps[t] · source[starts[t] + x], for x below `length`."""
    for chunk in range(length // _WIDE):
        wide = spread(np.float32(0), _WIDE)
        for t in range(len(taps)):
            wide += taps[t] * load(source, (starts[t] + chunk * _WIDE,), _WIDE)
        store(out, (first + chunk * _WIDE,), wide)
    if length < _NARROW:
        for x in range(length):
            out[first + x] = 0
            for t in range(len(taps)):
                out[first + x] += taps[t] * source[starts[t] + x]
        return
    for rest in range(length - length % _WIDE, length, _NARROW):
        x, narrow = min(rest, length - _NARROW), spread(np.float32(0), _NARROW)
        for t in range(len(taps)):
            narrow += taps[t] * load(source, (starts[t] + x,), _NARROW)
        store(out, (first + x,), narrow)
