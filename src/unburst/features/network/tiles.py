"""Cutting a large picture into tiles, because attention costs the square of the tokens."""

import itertools
import math
from typing import NamedTuple

_LONGEST, _CONTEXT = 36, 2  # tokens on a tile's side, and those at a cut that are only looked at


class Span(NamedTuple):
    """A tile on one axis, in tokens."""

    seen: slice  # of the picture
    kept: slice  # of the tile. Those of all tiles follow each other without a gap


def spans(length: int) -> list[Span]:
    """As few as can be, all of one size."""
    count = max(math.ceil((length - 2 * _CONTEXT) / (_LONGEST - 2 * _CONTEXT)), 1)
    size = math.ceil((length - 2 * _CONTEXT) / count) + 2 * _CONTEXT
    starts = [n * (length - size) // max(count - 1, 1) for n in range(count)]
    cuts = [0, *((a + size + b) // 2 for a, b in itertools.pairwise(starts)), length]
    return [
        Span(slice(start, start + size), slice(first - start, stop - start))
        for start, (first, stop) in zip(starts, itertools.pairwise(cuts), strict=True)
    ]
