"""The examples as templates: a window scores by how much its picture correlates with theirs.

A Fisher vector counts what small patches a window holds, and hardly sees where they lie. A
template sees only that. So it wins on stereotyped events and in crowds, and loses on varied ones.
"""

import functools
import math
from dataclasses import dataclass

import numpy as np

from ...fast.threads import pieces
from ...learning.vocabulary import Projection
from ...reference.types import Floats, Ints
from ..encoder import CellTable
from ..grid import distinct

_SAMPLES = 8  # across the window itself, on each axis
_VOLUME = 1.7  # of a thumbnail with its context, in windows
_SHARPNESS = 4  # two thumbnails' likeness is exp(_SHARPNESS · (correlation − 1))
_WINDOWS_AT_A_TIME = 256
# Between intervals in one place, templates seldom change the order by more than this much score.
_USUAL_ADVANTAGE, _LEAST_LEEWAY = 0.3, 0.1


def thumbnail_size(axes: int) -> int:
    """Return the number of samples on each axis of a thumbnail."""
    return round(_SAMPLES * math.pow(_VOLUME, 1 / axes))


def thumbnails(table: CellTable, windows: Ints) -> Floats:
    """Return a small picture (W, L) of each window and its context, with mean 0 and length 1."""
    assert table.picture
    axes = len(table.shape)
    context = (_VOLUME ** (1 / axes) - 1) / 2
    x = table.picture.thumbnails(windows, thumbnail_size(axes), context).reshape(len(windows), -1)
    x -= x.mean(axis=1, keepdims=True)
    return unit_length(x)


def unit_length(x: Floats) -> Floats:
    """Scale rows to length 1. A row that is 0 but for rounding stays near 0."""
    return np.asarray(x / np.sqrt(np.einsum("ij,ij->i", x, x) + 1e-6)[:, None])


def likeness(a: Floats, b: Floats) -> Floats:
    """Return a Gaussian kernel (n, m) between whitened thumbnails of length 1."""
    exponents = (_SHARPNESS * a) @ b.T
    exponents -= _SHARPNESS
    return np.asarray(np.exp(exponents, out=exponents))


@dataclass(frozen=True)
class Templates:
    """An SVM on thumbnails for each label. Its templates are examples and false alarms."""

    whitening: Projection  # weakens the patterns that all thumbnails share
    templates: Floats  # (n, d) whitened, float32
    weights: Floats  # (C, n) float32, of which most are 0
    bias: Floats  # (C,)
    shares: Floats  # (C,) of a window's score. The rest is that of its Fisher vectors

    @property
    def leeway(self) -> Floats:
        """For each label, the largest deficit in Fisher score that templates can make up for."""
        odds = self.shares / (1 - self.shares).clip(1e-9)
        return np.asarray(_LEAST_LEEWAY + _USUAL_ADVANTAGE * odds)

    def mix(self, table: CellTable, windows: Ints, labels: Ints, scores: Floats) -> Floats:
        """Return the windows' final scores: a blend of their Fisher `scores` and the templates'."""
        windows, places = distinct(windows)
        x = np.empty((len(windows), self.templates.shape[1]), np.float32)
        mean, axes = self._whitening
        for rows in pieces(len(windows), _WINDOWS_AT_A_TIME):
            x[rows] = unit_length((thumbnails(table, windows[rows]) - mean) @ axes)
        matches = self.bias[labels]
        for label, (templates, weights) in enumerate(self._by_label):
            own = np.flatnonzero(labels == label)
            for rows in pieces(len(own), _WINDOWS_AT_A_TIME):
                matches[own[rows]] += likeness(x[places[own[rows]]], templates) @ weights
        return np.asarray(scores + self.shares[labels] * (matches - scores))

    @functools.cached_property
    def _whitening(self) -> list[Floats]:
        return [each.astype(np.float32) for each in self.whitening]

    @functools.cached_property
    def _by_label(self) -> list[tuple[Floats, Floats]]:
        """Each label's templates, and their weights."""
        return [(self.templates[its != 0], its[its != 0]) for its in self.weights]
