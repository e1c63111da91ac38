"""The second stage: exact normalization of a window's parts and context, and moving its ends."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ...fast.window_search.climbing import climb, part_scores
from ...reference.types import Floats, Ints
from ..candidates import Candidates
from ..encoder import CellTable
from ..grid import distinct, ends, sizes
from ..limits import Limits

HOPELESS = -1.3  # the lowest floor, which is not far outside an SVM's margin
_RIM = 0.25
_SHAPE_WEIGHT = 0.3  # beside the parts, which have length 1 together


def part_shares(axes: int) -> Floats:
    """Return the parts (P, 2D) of a window that runs from 0 to 1 on each axis.

    They are its middle, a rim inside each side, and the context outside each side. A rim differs
    most from its context when that side of the window is in the right place.
    """
    spans = [(0, _RIM), (1 - _RIM, 1)], [(-_RIM, 0), (1, 1 + _RIM)]
    cuts = [(axis, span) for pair in spans for axis in range(axes) for span in pair]
    shares = np.tile(np.repeat([0.0, 1.0], axes), (len(cuts) + 1, 1))
    shares[0] = np.repeat([_RIM, 1 - _RIM], axes)
    for part, (axis, span) in zip(shares[1:], cuts, strict=True):
        part[axis::axes] = span
    return shares


def parts_at_sides(axes: int) -> Ints:
    """Return (2D, 2): the indices of each side's rim and context, in the order of the ends."""
    rims = 1 + np.arange(2 * axes).reshape(axes, 2).T.ravel()
    return np.column_stack([rims, rims + 2 * axes])


def inner_parts(shares: Floats) -> int:
    """Count the parts that lie inside the window. They come before the others."""
    return int(((shares >= 0) & (shares <= 1)).all(axis=1).sum())


def parts_of(windows: Ints, shares: Floats) -> Ints:
    """Return the parts (W · P, 2D), rounded outwards to cells. They may reach beyond the grid."""
    start, size = ends(windows)[0][:, None], sizes(windows)[:, None]
    low, high = (start + size * share for share in ends(shares))
    parts = np.concatenate([np.floor(low), np.ceil(high)], axis=2)
    return parts.astype(np.int64).reshape(-1, windows.shape[1])


def shape_features(size: Ints, limits: Limits) -> Floats:
    """Return features (…, 2D + 1) from which a label learns which shapes are unusual.

    They are the log of each size, scaled to run from −1 to 1 within its limits, the squares of
    those, and the square of their difference.
    """
    low, high = np.log(limits.smallest - 0.5), np.log(limits.largest + 0.5)
    scaled = ((2 * np.log(size) - low - high) / (high - low)).clip(-2, 2)
    skew = scaled[..., -1:] - scaled[..., -2:][..., :1]
    return np.asarray(_SHAPE_WEIGHT * np.concatenate([scaled, scaled**2, skew**2], axis=-1))


# These depend on the number of axes. In time, the lattice is so fine that three moves are enough.
_MOST_MOVES = {1: 3, 2: 16, 3: 16}


@dataclass(frozen=True)
class Rescorer:
    shares: Floats  # (P, 2D)
    w: Floats  # (C, P, F) float32
    shape_w: Floats  # (C, 2D + 1)
    bias: Floats  # (C,)
    floors: Floats  # (C,) a window that scores less is no event

    def scores(
        self,
        table: CellTable,
        windows: Ints,
        limits: Limits,
        allowed: NDArray[np.bool_] | bool = True,
    ) -> Floats:
        """Return each window's score for every label (W, C), or −∞ where it is not `allowed`."""
        priors = np.where(allowed, self._shape_scores(sizes(windows), limits), -np.inf)
        return part_scores(table.vectors, self.shares, self.w, windows, priors)

    def climb(self, table: CellTable, starts: Candidates, limits: Limits) -> Candidates:
        """Move each window's ends while its score rises, and return all windows on the way."""
        axes, core, sums = len(table.shape), table.core, table.vectors.sums
        largest = np.minimum(limits.largest.max(axis=0), sums.shape[:axes])
        size = np.moveaxis(np.indices(largest), 0, -1) + 1
        allowed = limits.within(table.shape).allow(size[..., None, :])
        prior = np.moveaxis(np.where(allowed, self._shape_scores(size, limits), -np.inf), -1, 0)
        rows = range(core.start - limits.slack, core.stop + limits.slack)
        scorer = table.vectors, self.shares, self.w, prior
        return Candidates(*climb(*scorer, starts.windows, starts.labels, rows, _MOST_MOVES[axes]))

    def _shape_scores(self, size: Ints, limits: Limits) -> Floats:
        """Return what a window's size (…, D) and the bias add to each label's score (…, C)."""
        shapes, places = distinct(size.reshape(-1, size.shape[-1]))
        features = shape_features(shapes[:, None], limits)
        scores = np.einsum("nce,ce->nc", features, self.shape_w) + self.bias
        return np.asarray(scores[places].reshape(*size.shape[:-1], len(self.bias)))
