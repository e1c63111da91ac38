"""What the second stage sees of a window: its parts, its context and its shape."""

import numpy as np

from ..reference.types import Floats, Ints
from .grid import ends, sizes
from .limits import Limits

_RIM = 0.25
_SHAPE_WEIGHT = 0.3  # beside the parts, which have length 1 together


def part_shares(axes: int) -> Floats:
    """Parts (P, 2D) of the window from 0 to 1: its middle, each side's rim, and what lies beyond.

    A rim and the context next to it differ most when that side of the window is in place.
    """
    spans = [(0, _RIM), (1 - _RIM, 1)], [(-_RIM, 0), (1, 1 + _RIM)]
    cuts = [(axis, span) for pair in spans for axis in range(axes) for span in pair]
    shares = np.tile(np.repeat([0.0, 1.0], axes), (len(cuts) + 1, 1))
    shares[0] = np.repeat([_RIM, 1 - _RIM], axes)
    for part, (axis, span) in zip(shares[1:], cuts, strict=True):
        part[axis::axes] = span
    return shares


def parts_at_sides(axes: int) -> Ints:
    """(2D, 2): the numbers of each side's rim and context, in the order of a window's ends."""
    rims = 1 + np.arange(2 * axes).reshape(axes, 2).T.ravel()
    return np.column_stack([rims, rims + 2 * axes])


def inner_parts(shares: Floats) -> int:
    """How many of the first parts lie inside the window."""
    return int(((shares >= 0) & (shares <= 1)).all(axis=1).sum())


def parts_of(windows: Ints, shares: Floats) -> Ints:
    """(W · P, 2D), each rounded outwards to whole cells. They may reach beyond the grid."""
    start, size = ends(windows)[0][:, None], sizes(windows)[:, None]
    low, high = (start + size * share for share in ends(shares))
    parts = np.concatenate([np.floor(low), np.ceil(high)], axis=2)
    return parts.astype(np.int64).reshape(-1, windows.shape[1])


def shape_features(size: Ints, limits: Limits) -> Floats:
    """(…, 2D + 1): each log size from −1 to 1 within its limits, its square, and the aspect's.

    With them a label learns how to rescale scores by size, and which shapes are unusual.
    """
    low, high = np.log(limits.smallest - 0.5), np.log(limits.largest + 0.5)
    scaled = ((2 * np.log(size) - low - high) / (high - low)).clip(-2, 2)
    skew = scaled[..., -1:] - scaled[..., -2:][..., :1]
    return np.asarray(_SHAPE_WEIGHT * np.concatenate([scaled, scaled**2, skew**2], axis=-1))
