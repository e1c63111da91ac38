"""The examples as templates: a window scores by how much its picture correlates with theirs.

A Fisher vector counts what small patches a window holds, and hardly sees where they lie. A
template sees only that. So it wins on stereotyped events and in crowds, and loses on varied ones.
"""

import math
from dataclasses import dataclass

import numpy as np

from ...fast.threads import pieces
from ...learning.vocabulary import Projection
from ...reference.types import Floats, Ints
from ..encoder import CellTable

_SAMPLES = 8  # across the window itself, on each axis
_VOLUME = 1.7  # of a thumbnail with its context, in windows
_SHARPNESS = 4  # the likeness of two thumbnails falls by e for each 1/4 that they correlate less
_PAIRS_AT_A_TIME = 2**18


def thumbnail_size(axes: int) -> int:
    """Samples on each axis."""
    return round(_SAMPLES * math.pow(_VOLUME, 1 / axes))


def thumbnails(table: CellTable, windows: Ints) -> Floats:
    """(W, L): each window with its context, with a mean of 0 and a length of 1."""
    assert table.picture
    axes = len(table.shape)
    context = (_VOLUME ** (1 / axes) - 1) / 2
    x = table.picture.thumbnails(windows, thumbnail_size(axes), context).reshape(len(windows), -1)
    x -= x.mean(axis=1, keepdims=True)
    return unit_length(x)


def unit_length(x: Floats) -> Floats:
    """What is flat but for rounding stays near 0."""
    return np.asarray(x / np.sqrt(np.einsum("ij,ij->i", x, x) + 1e-6)[:, None])


def likeness(a: Floats, b: Floats) -> Floats:
    """(n, m) from 0 to 1, for whitened thumbnails of length 1. It is a Gaussian kernel."""
    return np.asarray(np.exp((a @ b.T - 1) * _SHARPNESS))


@dataclass(frozen=True)
class Templates:
    """An SVM for each label. Its templates are examples, and with negative weights, mistakes."""

    whitening: Projection  # weakens what any thumbnail has much of
    templates: Floats  # (n, d) whitened, float32
    weights: Floats  # (C, n), of which most are 0
    bias: Floats  # (C,)
    shares: Floats  # (C,) of a window's score. The rest is that of its Fisher vectors

    def mix(self, table: CellTable, windows: Ints, label: int, scores: Floats) -> Floats:
        """The label's final scores of these windows, from those of their Fisher vectors."""
        own = np.flatnonzero(self.weights[label])
        templates, weights = self.templates[own], self.weights[label, own].astype(np.float32)
        matches = np.empty(len(windows))
        for rows in pieces(len(windows), _PAIRS_AT_A_TIME // max(len(own), 256)):
            x = unit_length(self.whitening.apply(thumbnails(table, windows[rows])))
            matches[rows] = likeness(x, templates) @ weights + self.bias[label]
        return np.asarray(scores + self.shares[label] * (matches - scores))
