"""Descriptors in the order of a grid's first axis, and taking them a few rows at a time."""

import math
from collections.abc import Callable, Iterable, Iterator

import numpy as np

from ..datasets.descriptors import Descriptors, join
from ..fast.threads import pieces
from ..features.base import BATCH
from ..reference.types import Floats
from ..runtime.errors import InputError
from .grid import ENDLESS, Grid


def plain(values: Floats, positions: Floats, axes: str, reached: float = -math.inf) -> Descriptors:
    """Return descriptors that have a single channel."""
    return Descriptors({"": values}, positions, axes, reached=reached)


def in_row_order(batches: Iterable[Descriptors], axes: str, name: str) -> Iterator[Descriptors]:
    """Yield the descriptors with positions on these axes, sorted by the first axis."""
    if "t" not in axes:
        listed = list(batches)
        batches = [join(listed)] if listed else []
    latest = -math.inf
    for found in batches:
        if not set(axes) <= set(found.axes):
            raise InputError(
                f"{name}: its descriptors lie on the axes {found.axes!r}, not {axes!r}"
            )
        positions, values = found.on(axes), found.values
        if (first := positions[:, 0]).min(initial=math.inf) < latest:
            raise InputError(f"{name}: its descriptors go back in time; give them in order")
        latest = first.max(initial=latest)
        order = np.argsort(first, kind="stable") if (first[1:] < first[:-1]).any() else None
        for rows in pieces(len(first), BATCH):
            picked = rows if order is None else order[rows]
            yield plain(values[picked], positions[picked], axes)
        if found.reached > latest:
            yield plain(values[:0], positions[:0], axes, found.reached)


class RowReader:
    """Hands out descriptors by rows of the grid. It reads no more batches than it needs.

    If the recording's end is not known, the grid is endless until the batches run out, and then
    `whole_grid` replaces it. The latest `lag` rows are held back, since they may be the last.
    """

    def __init__(
        self,
        batches: Iterable[Descriptors],
        grid: Grid,
        whole_grid: Callable[[], Grid] | None = None,
        lag: int = 0,
    ) -> None:
        self.grid, self._whole_grid, self._batches = grid, whole_grid, iter(batches)
        self.is_endless = grid.shape[0] == ENDLESS
        self._lag, self._complete, self._count = lag * self.is_endless, 0, 0
        self._pending: list[Descriptors] = []

    def next_occupied(self) -> int:
        """Return a row before which no descriptor is left."""
        if not self._pending:
            return self._complete
        return min(self._row_of(self._pending[0].positions[0]), self._complete)

    def take(self, done: int, stop: int) -> tuple[int, Descriptors | None]:
        """Take the rows from `done` to at most `stop`, and return their end and descriptors."""
        while self._complete < min(stop, self.grid.shape[0]) and not (
            self._complete > done and self._count >= BATCH
        ):
            self._pull()
        stop = min(stop, self._complete)
        if not self._pending:
            return stop, None
        waiting = join(self._pending)
        n = int(np.searchsorted(self.grid.cells_of(waiting.positions)[:, 0], stop))
        self._count -= n
        self._pending = [waiting.take(slice(n, None))] if self._count else []
        return stop, waiting.take(slice(n)) if n else None

    def _pull(self) -> None:
        if (batch := next(self._batches, None)) is None:
            self.grid = self._whole_grid() if self._whole_grid else self.grid
            self._complete = self.grid.shape[0]
            return
        reached = np.full(len(self.grid.shape), batch.reached)
        if len(batch.positions):
            self._pending.append(batch)
            self._count += len(batch.positions)
            reached = batch.positions[-1]
        self._complete = max(self._complete, self._row_of(reached) - self._lag)

    def _row_of(self, position: Floats) -> int:
        return int(self.grid.cells_of(position[None])[0, 0])
