"""From a stream of descriptors to tables of integral sums, a stretch of the file at a time.

Two features join the Fisher vector. Both are sums over cells, so search treats them like the rest.

- Each component's 2d gradients are followed by its mass. Gradients sum to zero over the
  descriptors that a component was fitted to, so alone they miss a component that only one kind of
  event uses.
- One more component takes a video's cells without descriptors. Otherwise stillness would cost a
  window nothing, and the best window would join two events across the pause between them.
"""

import itertools
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .. import fast
from ..features.base import BATCH, Descriptors, join
from ..reference.types import Floats, Ints, Mixture
from .grid import Cells, Grid
from .tables import Table, add_cells, integrate

ENTRIES_PER_TABLE, _ENTRIES_PER_RUN = 2**25, 2**20
# A cell's entries are cut off at this many times the usual number of descriptors in it.
_LARGEST_ENTRY = 1024


class Reach(NamedTuple):
    """What a table must hold: rows `before` and `after` its core, and windows up to `largest`."""

    before: int
    after: int
    largest: Ints  # (D,)

    @classmethod
    def without_context(cls, largest: Ints) -> "Reach":
        return cls(0, int(largest[0]), largest)

    @property
    def rows(self) -> int:
        """In the smallest table that serves: its core is as long as what follows it."""
        return self.before + 2 * self.after


@dataclass(frozen=True)
class Encoder:
    """Works on projected descriptors."""

    mixture: Mixture
    cells: Cells
    density: float  # the mean number of descriptors in a cell that has any
    mass_weight: float  # the mass feature is mass_weight · Q_k / √π_k
    still_mass: float  # what a cell without descriptors counts for
    margin: float  # seconds at a recording's ends that lack descriptors without being still

    @property
    def shape(self) -> tuple[int, int]:
        """Of a window's vector, and of a classifier: (K + 1, 2d + 1)."""
        components, d = self.mixture.means.shape
        return components + 1, 2 * d + 1

    def tables(self, batches: Iterable[Descriptors], grid: Grid, reach: Reach) -> Iterator[Table]:
        """Their cores cover the grid, in order. Each table overwrites the one before it."""
        rows, section = grid.shape[0], (*(*grid.shape, 1, 1)[1:3], math.prod(self.shape))
        around, run = reach.before + reach.after, max(_ENTRIES_PER_RUN // math.prod(section), 1)
        step = max(ENTRIES_PER_TABLE // math.prod(section) - around, reach.after)
        unit = _LARGEST_ENTRY * self.density * int(reach.largest.prod()) / (2**31 - 1)
        weights = np.append(self.mixture.weights, self.mixture.weights.mean())
        scale = np.full(self.shape, unit, np.float32)
        scale[:, -1] = unit * (self.mass_weight / np.sqrt(weights))
        sums = np.zeros((min(step + around + run, rows) + 1, *section), np.int32)
        runs, first, done = _runs(batches, grid, run), 0, 0
        step = rows if rows < len(sums) else step
        for start in range(0, rows, step):
            dropped = max(start - reach.before, 0) - first
            if dropped:
                sums[: done - first - dropped + 1] = sums[dropped : done - first + 1]
                first += dropped
            while done < min(start + step + reach.after, rows):
                stop, (positions, x) = next(runs)
                new = sums[done - first + 1 : stop - first + 1]
                self._fill(new, range(done, stop), grid.cells_of(positions), x, grid, unit)
                integrate(sums[done - first], new)
                done = stop
            core = range(start, min(start + step, rows))
            yield Table(sums[: done - first + 1], first, core, grid.shape, unit, scale)

    def _fill(
        self, out: Ints, rows: range, cells: Ints, x: Floats, grid: Grid, unit: float
    ) -> None:
        """Write the vectors of these rows' cells, in units."""
        out[:] = 0
        if self.still_mass:
            blind = math.ceil(self.margin / self.cells.seconds - 1e-6)
            seen = np.array([blind <= row < grid.shape[0] - blind for row in rows])
            out[seen, ..., -1] = round(self.still_mass / unit)
        if len(x):
            flat = np.ravel_multi_index(tuple(cells.T), grid.shape)
            occupied, owner = np.unique(flat, return_inverse=True)
            occupied -= rows.start * math.prod(grid.shape[1:])
            mass, gradients = fast.cell_gradients(x, owner, len(occupied), *self.mixture)
            by_cell, most = out.reshape(-1, out.shape[-1]), _LARGEST_ENTRY * self.density / unit
            add_cells(
                by_cell, occupied, mass, gradients.reshape(*mass.shape, -1), 1 / unit, most - 1
            )
            by_cell[occupied, -1] = 0


def _runs(
    batches: Iterable[Descriptors], grid: Grid, longest: int
) -> Iterator[tuple[int, Descriptors]]:
    """Consecutive runs of whole rows: where each stops, and its descriptors."""
    pending, done, count = [], 0, 0
    for batch in itertools.chain((b for b in batches if len(b.values)), [None]):
        complete = grid.shape[0]
        if batch is not None:
            pending.append(batch)
            count += len(batch.values)
            complete = int(grid.cells_of(batch.positions[-1:])[0, 0])
        while done < complete and (batch is None or count >= BATCH or complete - done >= longest):
            positions, x = join(pending) if pending else np.empty((2, 0, len(grid.shape)))
            done = min(complete, done + longest)
            n = int(np.searchsorted(grid.cells_of(positions)[:, 0], done))
            yield done, Descriptors(positions[:n], x[:n])
            pending, count = [Descriptors(positions[n:], x[n:])], count - n
