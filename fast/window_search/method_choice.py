"""Which method searches by the approximate score. All give the same windows."""

import math

import numpy as np

from ...reference.types import Method
from .branch_and_bound import BranchAndBound
from .checked_cells import Cells
from .costs import RESULT_COST, window_cost
from .exhaustive_scan import scanner
from .greedy_search import Exhaustive, choose_from_tiles
from .quantized_sums import Quantized, quantize
from .suppression import Chosen
from .tile_descent import Problem
from .window_list import choose_from_list, list_cost
from .window_sets import Limits, length_powers, window_count

# What the table for bounds costs, in windows scanned. A search for several results saves less.
_WINDOWS_PER_TABLE_CELL = 25
_LEAST_SHAPES = 16
# Below this, rounded masses make a box's guesses too high, and each one costs another descent.
_LEAST_RHO_FOR_BOXES = 0.2


class Searcher:
    """Searches one grid of cells, and keeps the table for bounds from call to call."""

    # What this process may still spend on lists, in components scored: about 0.2 s. The other
    # methods' kernels take many seconds to compile, which a few small searches never win back.
    list_allowance = 2.0**26

    def __init__(self, cells: Cells) -> None:
        self._cells, self._scanned = cells, 0.0
        self._latest_quantized: Quantized | None = None

    def choose(
        self, limits: Limits, chosen: Chosen, *, rho: float, top: int, method: Method
    ) -> Chosen:
        cells, auto = self._cells, method == "auto"
        Searcher.list_allowance -= list_cost(cells, limits) if auto else math.inf
        if Searcher.list_allowance >= 0:
            return choose_from_list(cells, limits, rho, top)
        if method == "branch_and_bound" or (auto and self._may_branch(limits, rho, top)):
            bounded = self.branch_and_bound(limits, rho, top if auto else None)
            chosen = choose_from_tiles(bounded, limits, chosen, top)
            if not bounded.gave_up:
                return chosen
        earlier = int(chosen.length[0])
        scan = scanner(cells, limits, rho, top=top - earlier, earlier=earlier)
        return choose_from_tiles(Exhaustive(cells.axes, scan), limits, chosen, top)

    def branch_and_bound(self, limits: Limits, rho: float, top: int | None) -> BranchAndBound:
        problem = Problem(self._cells, self.quantized(rho), limits, length_powers(limits))
        return BranchAndBound(problem, scanner(self._cells, limits, rho), top)

    def quantized(self, rho: float) -> Quantized:
        latest = self._latest_quantized
        if latest is None or latest.rho != rho:
            latest = self._latest_quantized = quantize(self._cells, rho)
        return latest

    def _may_branch(self, limits: Limits, rho: float, top: int) -> bool:
        """The table is built once the scans so far have cost as much."""
        shapes = np.prod(np.subtract(limits.max_size, limits.min_size) + 1.0)
        (count, components), shape = self._cells.sums[0].shape, self._cells.axes.shape
        windows = window_count(shape, limits)
        scan = windows * window_cost(components, rho)
        if shapes < _LEAST_SHAPES or scan < (top + 2) * RESULT_COST:
            return False
        if shape[1] > 1 and rho < _LEAST_RHO_FOR_BOXES:
            return False
        self._scanned += windows
        table_cost = _WINDOWS_PER_TABLE_CELL * count * (1 if top == 1 else 2)
        return self._latest_quantized is not None or self._scanned >= table_cost
