"""From a stream of descriptors to sums over cells of time, a few cells at a time.

Two features join the Fisher vector. Both are sums over cells, so search treats them like the rest.

- Each component's 2d gradients are followed by its mass. Gradients sum to zero over the
  descriptors that a component was fitted to, so alone they miss a component that only one kind of
  event uses.
- One more component takes the cells without descriptors. Otherwise stillness would cost a window
  nothing, and the best window would join two events across the pause between them.
"""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from .. import fast
from ..features.base import BATCH, Descriptors, Facts, join
from ..reference.types import CellSums, Floats, Ints, Mixture


@dataclass(frozen=True)
class Encoder:
    """Works on projected descriptors. Cell 0 begins where the recording does."""

    mixture: Mixture
    cell_seconds: float
    rho: float
    mass_weight: float  # the mass feature is mass_weight · Q_k / √π_k
    still_mass: float  # what a cell without descriptors counts for
    margin: float  # seconds at a recording's ends that lack descriptors without being still

    @property
    def shape(self) -> tuple[int, int]:
        """Of a window's vector, and of a classifier: (K + 1, 2d + 1)."""
        components, d = self.mixture.means.shape
        return components + 1, 2 * d + 1

    def cell_count(self, facts: Facts) -> int:
        return max(math.ceil((facts.end - facts.start) / self.cell_seconds - 1e-6), 1)

    def cell_sums(self, batches: Iterable[Descriptors], facts: Facts, w: Floats) -> CellSums:
        """Mass and sqnorm (cells, K + 1), and the scores (C, cells, K + 1) of C classifiers."""
        mass, sqnorm = np.zeros((2, self.cell_count(facts), self.shape[0]))
        score = np.zeros((len(w), *mass.shape))
        on_gradients = w[:, :-1, :-1].reshape(len(w), 2 * self.mixture.means.size)
        for cells, owner, x in self._whole_cells(batches, facts):
            sums = fast.cell_sums(x, owner, len(cells), *self.mixture, on_gradients)
            mass[cells, :-1], score[:, cells, :-1], sqnorm[cells, :-1] = sums
        feature = self._add_mass_features(mass, sqnorm)
        return CellSums(mass, score + w[:, None, :, -1] * feature, sqnorm)

    def window_vectors(self, batches: Iterable[Descriptors], facts: Facts, windows: Ints) -> Floats:
        """The flat float32 vectors of windows (W, 2), normalized just as search does it."""
        mass, sqnorm = np.zeros((2, self.cell_count(facts), self.shape[0]))
        vectors = np.zeros((len(windows), *self.shape))
        for cells, owner, x in self._whole_cells(batches, facts):
            mass[cells, :-1], flat = fast.cell_gradients(x, owner, len(cells), *self.mixture)
            gradients = flat.reshape(len(cells), self.shape[0] - 1, -1)
            sqnorm[cells, :-1] = np.einsum("ckj,ckj->ck", gradients, gradients)
            first, last = np.searchsorted(cells, windows.T)
            for n in np.flatnonzero(first < last):
                vectors[n, :-1, :-1] += gradients[first[n] : last[n]].sum(axis=0)
        feature = self._add_mass_features(mass, sqnorm)
        q, vectors[:, :, -1], m = (fast.window_sums(v, *windows.T) for v in (mass, feature, sqnorm))
        flat = vectors.reshape(len(windows), math.prod(self.shape))
        return fast.approximate_normalize(q, flat, m, rho=self.rho).astype(np.float32)

    def _add_mass_features(self, mass: Floats, sqnorm: Floats) -> Floats:
        """Fill in the still cells' mass and the features' share of sqnorm. Returns the features."""
        blind = math.ceil(self.margin / self.cell_seconds - 1e-6)
        seen = mass[blind : max(len(mass) - blind, 0)]
        seen[~seen.any(axis=1), -1] = self.still_mass
        weights = np.append(self.mixture.weights, self.mixture.weights.mean())
        feature: Floats = self.mass_weight * mass / np.sqrt(weights)
        sqnorm += feature**2
        return feature

    def _whole_cells(
        self, batches: Iterable[Descriptors], facts: Facts
    ) -> Iterator[tuple[Ints, Ints, Floats]]:
        """Occupied cells, each descriptor's place among them, and the descriptors.

        No cell is split between two blocks: its sqnorm is not the sum of its parts'.
        """
        pending: list[Descriptors] = []
        for batch in batches:
            pending += [batch] if len(batch.times) else []
            if sum(len(part.times) for part in pending) < BATCH:
                continue
            if np.ptp(self._cell_of(np.array([pending[0].times[0], pending[-1].times[-1]]), facts)):
                times, x = join(pending)
                cells = self._cell_of(times, facts)
                done = np.searchsorted(cells, cells[-1])
                yield *np.unique(cells[:done], return_inverse=True), x[:done]
                pending = [Descriptors(times[done:], x[done:])]
        if pending:
            times, x = join(pending)
            yield *np.unique(self._cell_of(times, facts), return_inverse=True), x

    def _cell_of(self, times: Floats, facts: Facts) -> Ints:
        # Descriptors often fall right on a cell's edge, where rounding must not pick the side.
        cells = ((times - facts.start) / self.cell_seconds + 1e-3).astype(np.int64)
        return cells.clip(0, self.cell_count(facts) - 1)
