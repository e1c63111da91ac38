"""Branch-and-bound over the tiles: which to descend into, and which windows to score exactly.

A floor guesses the value of the next result. It only decides how deep a descent goes: a tile counts
as solved when a scored window exceeds the bounds on all the others.
"""

import math

import numpy as np

from ...reference.types import Ints
from ..jit import kernel
from ..threads import parallel_for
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


class BranchAndBound:
    def __init__(self, problem: Problem, scan: Scan) -> None:
        axes, limits = problem.cells.axes, problem.limits
        windows = window_count(axes.shape, limits)
        per_tile = min(_MOST_WINDOWS_PER_TILE, _MOST_SCANS_PER_TILE * scan.windows_per_task)
        most = int(np.clip(windows / per_tile, _FEW_TILES, _MOST_TILES))
        self.tiles = tiles_of(axes, limits, _TILE_WIDTHS, most)
        self.floor, self._problem, self._scan = -math.inf, problem, scan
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
        self._tried = np.zeros(count, bool)
        # The first descent stops at wide sets, and takes its guesses from their intersections.
        ends = 2 * max(sum(side > 1 for side in axes.shape), 1)
        width = max(windows / _MOST_PROBES, _LEAST_WINDOWS_PER_PROBE) ** (1 / ends)
        levels = np.count_nonzero(self._widths[:, 0] >= width)
        self._nothing = none_chosen(axes.shape[2], limits.max_size[2])
        if levels > 1:
            self._descend(np.arange(count), self._widths[:levels], self._nothing)

    def trial(self) -> float:
        """Search some tiles, and estimate the cost of the top window as a share of a full scan."""
        self.floor = _best_free(self._found, self._nothing, self._problem.limits)
        ranking = np.argsort(-self._found.guesses, kind="stable")
        sample = ranking[_TRIAL_STEP // 2 :: _TRIAL_STEP]
        self._tried[ranking[0]] = self._tried[sample] = True
        self._found.costs[:] = 0
        self._descend(np.flatnonzero(self._tried), self._widths, self._nothing)
        share = self._found.costs[sample].sum() / max(self._sizes[sample].sum(), 1)
        windows = window_count(self._problem.cells.axes.shape, self._problem.limits)
        return float(share * self._sizes.sum() / windows)

    def refine(self, batch: Ints, heap: Heap, chosen: Chosen) -> None:
        found = self._found
        self.floor = _best_free(found, chosen, self._problem.limits)
        self._descend(batch[~self._tried[batch]], self._widths, chosen)
        self._tried[:] = heap.boxes[batch] = 0
        due = batch[(found.inside[batch] >= self.floor) & (found.inside[batch] > -math.inf)]
        if len(due):
            heap.boxes[due] = self._settle(due, chosen)
        heap.values[batch] = np.maximum(found.inside[batch], found.outside[batch])

    def _descend(self, batch: Ints, widths: Ints, chosen: Chosen) -> None:
        due, floor = (
            batch[np.argsort(-self._found.guesses[batch], kind="stable")],
            np.array([self.floor]),
        )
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
