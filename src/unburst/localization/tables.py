"""The integral sums of a stretch of a file, and the windows that they answer for."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..fast.window_search.corner_sums import boxes_in, sum_boxes
from ..fast.window_search.label_scores import LabelScores
from ..fast.window_search.vector_table import VectorTable
from ..reference.types import Floats, Ints
from .grid import Numbers


class CellTable(NamedTuple):
    """Answers for the windows that start in `core` on the first axis, and for their surroundings.

    A vector has K + 1 components of 2d + 1 entries: see `Encoder`.
    """

    vectors: VectorTable
    core: range
    shape: tuple[int, ...]  # of the whole grid

    def holds(self, windows: Ints) -> NDArray[np.bool_]:
        """Whether each window starts in the core."""
        return (self.core.start <= windows[:, 0]) & (windows[:, 0] < self.core.stop)

    def rows_under(self, largest: Ints) -> range:
        """Those that the core's windows cover, if none is larger than any of these (C, D)."""
        return range(self.core.start, min(self.core.stop + largest[:, 0].max(), self.shape[0]))

    def clip(self, windows: Numbers) -> Numbers:
        """To the grid."""
        return windows.clip(0, 2 * self.shape)

    def exact_vectors(self, windows: Ints, *, power: bool = True, l2: bool = True) -> Floats:
        """With the signed root, and with l2: (W, F) float32. An empty window gives zeros."""
        return self.vectors.normalized(windows, power=power, l2=l2)

    def approximate_scores(self, rows: range, w: Floats) -> LabelScores:
        """For the windows within these rows. One that holds only still cells gets none."""
        return LabelScores(self.vectors, rows, w, len(self.vectors.scale) - 1)

    def is_described(self, windows: Ints) -> NDArray[np.bool_]:
        """Whether each window holds any descriptor."""
        sums, first, scale = self.vectors
        masses = np.ascontiguousarray(sums[..., scale.shape[1] - 1 : -1 : scale.shape[1]])
        return np.asarray(sum_boxes(masses, boxes_in(masses, windows, first)).any(axis=1))

    def cell_columns(self, rows: range, w: Floats) -> Floats:
        """Each cell's mass, sqnorm and scores for w (C, K + 1, 2d + 1), after a row of zeros."""
        return self.vectors.cell_sums(rows, w)
