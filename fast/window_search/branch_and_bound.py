"""Branch-and-bound over the tiles: which to descend into, and which windows to score exactly.

A floor guesses the value of the next result. It only decides how deep a descent goes: a tile counts
as solved when a scored window exceeds the bounds on all the others.
"""

import math

import numpy as np
from numpy.typing import NDArray

from ...reference.types import Ints
from ..jit import kernel
from ..threads import parallel_for
from .costs import RESULT_COST, handicap, window_cost
from .greedy_search import Scan
from .suppression import Chosen, is_free, none_chosen
from .tile_descent import Findings, Problem, descend
from .tile_queue import Heap
from .tiles import tiles_of
from .window_sets import Limits, most_windows, window_count

_FEW_TILES, _MOST_TILES, _MOST_WINDOWS_PER_TILE = 2**10, 2**16, 2**22
_TILE_WIDTHS = [(4, 4), (4, 4), (64, 64)]  # of starts and stops, on each axis
_SCANS_PER_TASK = 4  # a descent skips most windows, so its tasks can be larger
_MOST_SCANS_PER_TILE = 8  # Ctrl-C waits for a whole tile
_MOST_PROBES, _LEAST_WINDOWS_PER_PROBE = 2**13, 2**10
_TRIAL_STEP = 12  # one tile in so many shows what the bounds are worth
# As shares of a scan: descents that surely pay, the dearest ones, and what a trial may waste.
_CLEAR_GAIN, _WORST_COST, _TRIAL_SHARE = 0.3, 3, 0.02


class BranchAndBound:
    """Given the number of results wanted, it gives up as soon as a scan looks cheaper."""

    def __init__(self, problem: Problem, scan: Scan, top: int | None) -> None:
        axes, limits = problem.cells.axes, problem.limits
        windows = window_count(axes.shape, limits)
        per_tile = min(_MOST_WINDOWS_PER_TILE, _MOST_SCANS_PER_TILE * scan.windows_per_task)
        most = int(np.clip(windows / per_tile, _FEW_TILES, _MOST_TILES))
        self.tiles = tiles_of(axes, limits, _TILE_WIDTHS, most)
        self.floor, self._problem, self._scan = -math.inf, problem, scan
        self.gave_up, self._top = False, top
        count, widest = len(self.tiles), int(np.ptp(self.tiles.reshape(-1, 2, 2, 3), axis=2).max())
        self._found = Findings(
            np.zeros((count, 12), np.int64),
            np.full(count, -math.inf),
            np.full(count, math.inf),
            np.full(count, -math.inf),
            np.zeros((count, 6), np.int64),
            np.zeros(count),
        )
        self._sizes = most_windows(self.tiles, limits)
        self._widths = _widths(widest, axes.shape)
        # The first descent stops at wide sets, and takes its guesses from their intersections.
        ends = 2 * max(sum(side > 1 for side in axes.shape), 1)
        width = max(windows / _MOST_PROBES, _LEAST_WINDOWS_PER_PROBE) ** (1 / ends)
        levels = np.count_nonzero(self._widths[:, 0] >= width)
        if levels > 1:
            nothing = none_chosen(axes.shape[2], limits.max_size[2])
            self._descend(np.arange(count), self._widths[:levels], nothing)

    def refine(self, batch: Ints, heap: Heap, chosen: Chosen) -> None:
        found = self._found
        self.floor = _best_free(found, chosen, self._problem.limits)
        ranked = self._ranked(batch)
        if self._top is not None and len(ranked) > _TRIAL_STEP // 2:
            ranked = self._trial(ranked, chosen, self._top)
        if self.gave_up:
            return
        self._descend(ranked, self._widths, chosen)
        heap.boxes[batch] = 0
        if len(due := self._unsettled(batch)):
            heap.boxes[due] = self._settle(due, chosen)
        heap.values[batch] = np.maximum(found.inside[batch], found.outside[batch])

    def _reaching_floor(self) -> NDArray[np.bool_]:
        return (self._found.inside >= self.floor) | (self._found.outside >= self.floor)

    def _ranked(self, batch: Ints) -> Ints:
        """Those that may reach the floor, the most promising first."""
        due = batch[self._reaching_floor()[batch]]
        ranked: Ints = due[np.argsort(-self._found.guesses[due], kind="stable")]
        return ranked

    def _trial(self, ranked: Ints, chosen: Chosen, top: int) -> Ints:
        """Descend into a sample, and give up if a scan looks cheaper. Returns the other tiles."""
        (cells, sums, limits, _), found, sizes = self._problem, self._found, self._sizes
        earlier, per_window = int(chosen.length[0]), window_cost(sums.table.shape[2], sums.rho)
        scan = window_count(cells.axes.shape, limits) * per_window
        waiting = sizes[self._reaching_floor()].sum()
        waiting *= handicap(earlier, top, cells.axes.shape, limits)
        if waiting * per_window * _WORST_COST < scan:
            return ranked
        sample = np.arange(_TRIAL_STEP // 2, len(ranked), _TRIAL_STEP)
        tried, found.costs[ranked] = np.zeros(len(ranked), bool), 0
        # The best tile comes first, as it raises the floor. A quarter of the sample may be enough.
        early = np.arange(len(sample)) % 4 == min(len(sample) // 2, 2)
        for part in (np.append(0, sample[early]), sample[~early]):
            self._descend(ranked[part], self._widths, chosen)
            tried[part] = True
            judged = ranked[tried][1:]
            spent, hulls = found.costs[judged].sum(), found.hulls[self._unsettled(judged)]
            spent += most_windows(hulls, limits).sum() * per_window
            share = (waiting * spent / sizes[judged].sum() + (top - earlier) * RESULT_COST) / scan
            dear = found.costs[ranked].sum() > _TRIAL_SHARE * scan
            if share < _CLEAR_GAIN or (share > 1 and dear):
                break
        self.gave_up = share > 1
        return ranked[~tried]

    def _unsettled(self, batch: Ints) -> Ints:
        """Those whose hulls must be scored."""
        inside = self._found.inside[batch]
        due: Ints = batch[(inside >= self.floor) & (inside > -math.inf)]
        return due

    def _descend(self, due: Ints, widths: Ints, chosen: Chosen) -> None:
        floor = np.array([self.floor])
        parallel_for(
            lambda rows: descend(
                self._problem, self.tiles, due[rows], widths, chosen, floor, self._found
            ),
            len(due),
            int(_SCANS_PER_TASK * self._scan.windows_per_task * widths[-1, 2] / self._sizes.max()),
        )
        self.floor = float(floor[0])

    def _settle(self, due: Ints, chosen: Chosen) -> Ints:
        """Score the hulls. Returns each tile's best window, or an empty box if that is open."""
        found = self._found
        values, boxes = self._scan.best_of(found.hulls[due], chosen)
        solved = values > found.outside[due]
        # A guess that was too high would stop the next descent at the same place.
        if (misled := ~solved & (found.guesses[due] >= self.floor)).any():
            values[misled], boxes[misled] = self._scan.best_of(self.tiles[due[misled]], chosen)
            solved |= misled
        found.guesses[due], found.guessed[due] = values, boxes
        found.inside[due], found.outside[due] = (
            -math.inf,
            np.where(solved, values, found.outside[due]),
        )
        return boxes * solved[:, None]


def _widths(widest: int, shape: tuple[int, int, int]) -> Ints:
    """The ranges' widths on each axis (levels, 3), from twice a tile's down to 1."""
    widths = [[2**power] * 3 for power in range(max(widest.bit_length() + 1, 2), -1, -1)]
    if shape[1] > 1:  # most sets fall between 4 and 2, so a step in between pays
        widths.insert(-2, [2, 2, 4])
    if shape[0] > 1:  # and on three axes, one before the 64 windows that are left
        widths.insert(-1, [1, 2, 2])
    return np.array(widths)


@kernel
def _best_free(found: Findings, chosen: Chosen, limits: Limits) -> float:
    """The best guess. One that is suppressed, or that a bound refutes, is forgotten."""
    guesses, best = found.guesses, -math.inf
    scratch, alone = np.empty((chosen.length[0], 4), np.int64), np.empty(12, np.int64)
    for tile in range(len(guesses)):
        if guesses[tile] > best:
            possible = guesses[tile] <= max(found.inside[tile], found.outside[tile])
            if possible and is_free(chosen, found.guessed[tile], limits, scratch, alone):
                best = guesses[tile]
            else:
                guesses[tile] = -math.inf
    return best
