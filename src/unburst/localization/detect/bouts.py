"""The detector for an extractor that `gives_odds`. A bout is a run of positive log odds.

Bouts of a behaviour last from a moment to minutes, and a piece of a long one looks like a short
one. A classifier of windows would report such pieces, whereas a run of frames covers the bout.
"""

from dataclasses import dataclass

import numpy as np

from ...learning.vocabulary import Projection
from ...reference.types import Floats, Ints, Mixture
from ..candidates import Candidates
from ..encoder import CellTable, Encoder, Reach
from ..grid import sizes
from ..limits import Limits

# Both are shares of a typical event's length. A pause up to _PAUSE does not end a bout. Each bout
# is averaged with _EVEN of even odds, so that a flicker does not outrank a long one.
_PAUSE, _EVEN = 0.1, 0.25


def plain_vocabulary(labels: int) -> tuple[Projection, Mixture]:
    """Return one standard Gaussian, so that a cell's vector begins with its descriptors' sum."""
    zeros = np.zeros((1, labels))
    return Projection(zeros[0], np.eye(labels)), Mixture(np.ones(1), zeros, zeros + 1)


@dataclass(frozen=True)
class Bouts:
    """Finds runs of cells with positive log odds, and scores each by their mean."""

    limits: Limits  # used only for the length of a typical event
    w: Floats  # (C, K + 1, 2d + 1) gives a cell's log odds

    @classmethod
    def of(cls, encoder: Encoder, limits: Limits) -> "Bouts":
        """Return the detector for an encoder that has the `plain_vocabulary`."""
        labels = len(limits.largest)
        w = np.zeros((labels, *encoder.shape))
        w[:, 0, :labels] = np.eye(labels) / encoder.density
        return cls(limits, w)

    def reach(self, largest: Ints) -> Reach:
        return Reach.without_context(largest)

    def search(self, table: CellTable) -> Candidates:
        """Return the runs in the table's core. `separate` joins them with the next table's."""
        odds = self._odds(table, table.core)
        changes = np.diff(odds > 0, axis=0, prepend=False, append=False)
        labels, rows = np.nonzero(changes.T)
        windows, labels = rows.reshape(-1, 2), labels[::2]
        evidence = _sums(odds, windows)[np.arange(len(labels)), labels]
        scores = _scores(evidence / self._weights(windows, labels))
        return Candidates(windows + table.core.start, labels, scores)

    def separate(self, found: Candidates) -> Candidates:
        """Join runs across short pauses, and sort them best first."""
        if not len(found.labels):
            return found
        runs, labels, scores = found.take(np.lexsort([found.windows[:, 0], found.labels]))
        is_close = runs[1:, 0] - runs[:-1, 1] <= _PAUSE * self._middling[labels[1:]]
        goes_on = is_close & (labels[1:] == labels[:-1])
        firsts = np.flatnonzero(np.append(True, ~goes_on))
        evidence = np.add.reduceat(np.sinh(scores + 1) * self._weights(runs, labels), firsts)
        bouts = np.column_stack([runs[firsts, 0], np.maximum.reduceat(runs[:, 1], firsts)])
        scores = _scores(evidence / self._weights(bouts, labels[firsts]))
        return Candidates(bouts, labels[firsts], scores).take(np.argsort(-scores, kind="stable"))

    def score(self, table: CellTable, windows: Ints) -> Floats:
        rows = range(windows[:, 0].min(), windows[:, 1].max())
        evidence = _sums(self._odds(table, rows), windows - rows.start)
        return _scores(evidence / self._weights(windows[:, None], np.arange(len(self.w))))

    def _weights(self, windows: Ints, labels: Ints) -> Floats:
        """Return the number of cells over which each window's odds are averaged."""
        return np.asarray(sizes(windows)[..., 0] + _EVEN * self._middling[labels])

    def _odds(self, table: CellTable, rows: range) -> Floats:
        """Return the log odds (rows, C). They are 0 in a gap."""
        return np.asarray(table.cell_columns(rows, self.w)[1:, 0, 0, 2:].sum(axis=-1))

    @property
    def _middling(self) -> Floats:
        """Each label's typical length in cells: the geometric mean of its limits."""
        return np.asarray(np.sqrt(self.limits.smallest * self.limits.largest)[:, 0])


def _scores(odds: Floats) -> Floats:
    """Put log odds on an SVM's scale, as calibration expects: −1 if even, about 1 if sure."""
    return np.asarray(np.arcsinh(odds) - 1)


def _sums(odds: Floats, windows: Ints) -> Floats:
    before = np.vstack([np.zeros(odds.shape[1]), odds.cumsum(axis=0)])
    return np.asarray(before[windows[:, 1]] - before[windows[:, 0]])
