"""Detectors that score every window: under each normalization of Oneata's Table 2, or in full."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .. import fast
from ..fast.threads import pieces
from ..localization.candidates import Candidates, peaks, thin
from ..localization.detect.detector import APART, TwoStages
from ..localization.detect.propose import approximate_vectors
from ..localization.encoder import CellTable
from ..localization.grid import ends, sizes
from ..localization.limits import Limits, all_windows
from ..reference.types import Floats, Ints

Scorer = Callable[
    [Ints, NDArray[np.bool_]], Floats
]  # windows, the labels that allow each -> (W, C)
_ENTRIES_PER_PRODUCT = 2**19


class Normalization(NamedTuple):
    """Each is "no", "exact" or, for both at once, "approximate"."""

    power: str
    l2: str

    def vectors(self, table: CellTable, windows: Ints) -> Floats:
        if self.power == "approximate":
            return approximate_vectors(table, windows)
        return table.exact_vectors(windows, power=self.power == "exact", l2=self.l2 == "exact")

    def scorer(self, table: CellTable, rows: range, w: Floats) -> Scorer:
        """By the cheapest sums that this normalization allows."""
        if self.power == "approximate":
            return table.approximate_scores(rows, w)
        if self == ("no", "no"):
            by_cell = table.cell_columns(rows, w)[1:, :, :, 2:].sum(axis=-1)
            by_cell = by_cell.reshape(len(rows), *table.shape[1:], len(w))
            origin = rows.start * np.eye(len(table.shape), dtype=np.int64)[0]
            return lambda windows, _: fast.window_sums(
                by_cell, *(e - origin for e in ends(windows))
            )
        flat = w.reshape(len(w), -1).T
        return lambda windows, _: np.vstack(
            [
                self.vectors(table, windows[part]) @ flat
                for part in pieces(len(windows), _ENTRIES_PER_PRODUCT // len(flat))
            ]
        )

    def bytes_per_cell(self, labels: int, shape: tuple[int, int]) -> int:
        if self.power == "approximate":
            return 8 * (2 + labels) * shape[0]
        return 8 * labels if self == ("no", "no") else 4 * shape[0] * shape[1]


@dataclass
class Exhaustive:
    """The paper's search with zero-overlap suppression. `seconds` adds up its scoring time."""

    limits: Limits
    normalization: Normalization
    spacing: float
    w: Floats
    bias: Floats
    size_power: float = 0.0
    seconds: list[float] = field(default_factory=list)

    def search(self, table: CellTable) -> Candidates:
        began, parts = time.thread_time(), []
        score = self.normalization.scorer(table, table.rows_under(self.limits.largest), self.w)
        batches = all_windows(self.limits, table.shape, table.core, self.spacing)
        scored = [(windows, allowed, score(windows, allowed)) for windows, allowed in batches]
        self.seconds.append(time.thread_time() - began)
        for windows, allowed, f in scored:
            scores = (f + self.bias) * sizes(windows).prod(axis=1, keepdims=True) ** self.size_power
            parts.append(_allowed(table, windows, allowed, scores))
        return thin(Candidates.join(parts, len(table.shape)), 0.0)

    def separate(self, found: Candidates) -> Candidates:
        return thin(found, 0.0)


@dataclass
class Timed:
    """Two stages or, with a `spacing`, the second on every window. Both are timed in full."""

    stages: TwoStages
    spacing: float | None = None
    seconds: list[float] = field(default_factory=list)

    def search(self, table: CellTable) -> Candidates:
        began = time.thread_time()
        if self.spacing is None:
            found = self.stages.search(table)
            self.seconds.append(time.thread_time() - began)
            return found
        batches = all_windows(self.stages.limits, table.shape, table.core, self.spacing)
        scored = [(at, allowed, self.stages.score(table, at)) for at, allowed in batches]
        self.seconds.append(time.thread_time() - began)
        found = Candidates.join([_allowed(table, *each) for each in scored], len(table.shape))
        return peaks(found, APART[len(table.shape)])[0]

    def separate(self, found: Candidates) -> Candidates:
        return self.stages.separate(found)

    @property
    def limits(self) -> Limits:
        return self.stages.limits


def _allowed(
    table: CellTable, windows: Ints, allowed: NDArray[np.bool_], scores: Floats
) -> Candidates:
    row, label = np.nonzero(allowed & table.is_described(windows)[:, None] & (scores > -np.inf))
    return Candidates(windows[row], label, scores[row, label])
