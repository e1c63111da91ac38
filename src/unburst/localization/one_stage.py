"""The paper's detector: the approximate score alone, in time, with zero-overlap suppression."""

from dataclasses import dataclass

import numpy as np

from .. import fast
from ..reference.types import Floats, Ints
from .candidates import Candidates, thin
from .encoder import Reach
from .grid import sizes
from .limits import Limits
from .proposals import approximate_vectors
from .tables import CellTable


@dataclass(frozen=True)
class OneStage:
    limits: Limits
    w: Floats  # (C, K + 1, 2d + 1)
    bias: Floats  # (C,)
    size_power: float

    def reach(self, largest: Ints) -> Reach:
        return Reach.without_context(largest)

    def search(self, table: CellTable) -> Candidates:
        """For each label, all windows with descriptors that overlap no better one."""
        rows = table.rows_under(self.limits.largest)
        mass, sqnorm, *scores = table.cell_columns(rows, self.w)[1:, 0, 0].swapaxes(0, 1)
        occupied_before, found = np.append(0, np.cumsum(mass[:, :-1].any(axis=1))), []
        smallest, largest, _ = self.limits.within(table.shape)
        for c in np.flatnonzero(np.isfinite(self.bias) & (smallest[:, 0] <= len(rows))):
            start, stop, values = fast.search(
                mass,
                scores[c],
                sqnorm,
                min_size=smallest[c],
                max_size=largest[c],
                top=None,
                bias=self.bias[c],
                size_power=self.size_power,
            )
            windows, labels = np.hstack([start, stop]) + rows.start, np.full(len(values), c)
            kept = (occupied_before[stop] > occupied_before[start])[:, 0] & table.holds(windows)
            found.append(Candidates(windows, labels, values / self._unit[c]).take(kept))
        return Candidates.join(found, 1)

    def separate(self, found: Candidates) -> Candidates:
        return thin(found, 0.0)

    def score(self, table: CellTable, windows: Ints) -> Floats:
        f = approximate_vectors(table, windows) @ self.w.reshape(len(self.w), -1).T
        scores: Floats = (f + self.bias) * sizes(windows) ** self.size_power / self._unit
        return scores

    @property
    def _unit(self) -> Floats:
        """Scores are in units of a middling window, so that one threshold serves every label."""
        middling: Floats = np.sqrt(self.limits.smallest * self.limits.largest)[:, 0]
        return middling**self.size_power
