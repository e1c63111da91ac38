"""From a stream of descriptors to tables of integral sums, a stretch of the file at a time.

Two features join the Fisher vector. Both are sums over cells, so search treats them like the rest.

- Each component's 2d gradients are followed by its mass. Gradients sum to zero over the
  descriptors that a component was fitted to, so alone they miss a component that only one kind of
  event uses.
- One more component takes a video's cells without descriptors. Otherwise stillness would cost a
  window nothing, and the best window would join two events across the pause between them.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..datasets.descriptors import Descriptors
from ..fast.fisher import visit_cells
from ..fast.window_search.corner_sums import integrate
from ..fast.window_search.vector_table import VectorTable, write_cells
from ..reference.types import Floats, Ints, Mixture
from .grid import Cells, Grid
from .rows import Rows
from .tables import CellTable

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

    @property
    def blind(self) -> int:
        """The rows of the `margin`."""
        return math.ceil(self.margin / self.cells.seconds - 1e-6) if self.still_mass else 0

    def tables(self, rows: Rows, reach: Reach, stretch: int | None = None) -> Iterator[CellTable]:
        """In order, with cores of at most `stretch` rows. Each overwrites the one before it.

        Long runs of rows without any descriptor are passed over.
        """
        length, *across = rows.grid.shape
        section = (*(*across, 1, 1)[:2], math.prod(self.shape))
        around, run = reach.before + reach.after, max(_ENTRIES_PER_RUN // math.prod(section), 1)
        step = min(
            max(ENTRIES_PER_TABLE // math.prod(section) - around, reach.after), stretch or length
        )
        step = length if length <= step + around + run else step
        unit = _LARGEST_ENTRY * self.density * int(reach.largest.prod()) / (2**31 - 1)
        weights = np.append(self.mixture.weights, self.mixture.weights.mean())
        scale = np.full(self.shape, unit, np.float32)
        scale[:, -1] = unit * (self.mass_weight / np.sqrt(weights))
        sums = np.zeros((min(step + around, length) + 1, *section), np.int32)
        start = first = done = described = 0
        while start < rows.grid.shape[0]:
            ahead = start + (rows.next_occupied() - reach.after - start - step) // step * step
            if described <= start and ahead - reach.before > done:
                start, sums[0] = ahead, 0
                first = done = start - reach.before
            if dropped := max(start - reach.before, 0) - first:
                sums[: done - first - dropped + 1] = sums[dropped : done - first + 1]
                first += dropped
            while done < min(needed := start + step + reach.after, rows.grid.shape[0]):
                stop, found = rows.take(done, min(done + run, needed))
                new = sums[done - first + 1 : stop - first + 1]
                self._fill(new, range(done, stop), found, rows.grid, unit)
                integrate(sums[: stop - first + 1], done - first + 1)
                done, described = stop, stop if found else described
            # What is found must not depend on how soon the end became known.
            shape = (done if rows.is_endless else length, *across)
            core = range(start, min(start + step, done))
            yield CellTable(VectorTable(sums[: done - first + 1], first, scale), core, shape)
            start += step

    def _fill(
        self, out: Ints, rows: range, found: Descriptors | None, grid: Grid, unit: float
    ) -> None:
        """Write the vectors of these rows' cells, in units."""
        out[:] = 0
        if self.still_mass:
            seen = np.array([self.blind <= row < grid.shape[0] - self.blind for row in rows], bool)
            out[seen, ..., -1] = round(self.still_mass / unit)
        if found:
            cells = grid.cells_of(found.positions)
            cells[:, 0] -= rows.start
            flat = np.ravel_multi_index(tuple(cells.T), (len(rows), *grid.shape[1:]), mode="clip")
            by_cell, most = out.reshape(-1, out.shape[-1]), _LARGEST_ENTRY * self.density / unit - 1

            def write(occupied: Ints, mass: Floats, gradients: Floats) -> None:
                blocks = gradients.reshape(*mass.shape, -1)
                write_cells(by_cell, occupied, mass, blocks, 1 / unit, most)
                by_cell[occupied, -1] = 0

            visit_cells(np.ascontiguousarray(found.values), flat, self.mixture, write)
