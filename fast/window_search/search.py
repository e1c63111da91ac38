"""Greedy search for the best windows, by a scan or by branch-and-bound.

Sets of windows wait in one queue. A set is ranked by an upper bound until it is solved, and then by
its best window. If a solved set heads the queue, its window is the next result. Otherwise the sets
ahead of it are refined. They are taken in batches, which the threads share.
"""

import sys
from collections.abc import Callable, Iterator

import numpy as np
from numpy.typing import NDArray

from ...reference.types import Floats, Ints, Query, Scoring, Windows
from ..jit import kernel, subkernel
from ..threads import parallel_map, plain_interrupts
from .bounds import SearchBounds, bound_on_scores
from .list_suppression import ranking
from .window_sets import (
    START_HIGH,
    START_LOW,
    STOP_HIGH,
    Axes,
    all_windows,
    are_suppressed,
    box_size,
    copy,
    free_windows,
    halves,
    most_windows,
    rescaled,
    runs,
    tiles,
    window_count,
)

_WINDOWS_PER_TASK = 2**15
_LEAST_BATCH, _BATCH_SHARE = 128, 1 / 8  # of the sets in the queue
# A leaf is a set that is not split further. Leaves grow with the search, to limit the queue.
_SMALLEST_LEAF, _LARGEST_LEAF, _LEAVES = 64, 2**16, 2**17
_ADDITIONS_PER_WINDOW = 4  # scoring a window takes about as long as adding this many cells


class _Queue:
    """Sets with their values, in no order. A place whose value is −∞ is vacant."""

    def __init__(self, sets: Ints) -> None:
        self.sets, self.values = sets, np.full(len(sets), np.inf)
        self.boxes = np.zeros((len(sets), 6), np.int64)  # the best window, or zeros if unsolved
        self.screened = np.zeros(len(sets), bool)  # each window of the set has been bounded

    def add(self, sets: Ints, values: Floats) -> None:
        places = np.flatnonzero(self.values == -np.inf)[: len(sets)]
        if len(places) < len(sets):
            self._grow(max(len(self.sets), len(sets)))
            self.add(sets, values)
            return
        self.sets[places], self.values[places] = sets, values
        self.boxes[places], self.screened[places] = 0, False

    def head(self, axes: Axes) -> Ints:
        """Return the places of the best sets, best first. On a tie, unsolved sets come first."""
        places = np.flatnonzero(self.values > -np.inf)
        count = max(_LEAST_BATCH, int(_BATCH_SHARE * len(places)))
        if len(places) > count:
            values = self.values[places]
            places = places[values >= np.partition(values, -count)[-count]]
        return places[ranking(*axes.ends(self.boxes[places]), self.values[places])]

    def _grow(self, count: int) -> None:
        self.sets = np.concatenate([self.sets, np.zeros((count, 4, 3), np.int64)])
        self.values = np.concatenate([self.values, np.full(count, -np.inf)])
        self.boxes = np.concatenate([self.boxes, np.zeros((count, 6), np.int64)])
        self.screened = np.concatenate([self.screened, np.zeros(count, bool)])


class WindowSearch:
    """One search. `score` returns f of boxes in running order, or −∞ to rule one out."""

    def __init__(
        self, axes: Axes, query: Query, scoring: Scoring, score: Callable[[Ints], Floats]
    ) -> None:
        self._axes, self._limits, self._top = axes, axes.limits(query), query.top
        self._scoring, self._score = scoring, score
        self._chosen: Ints = np.empty((0, 6), np.int64)  # ascending on axis 0
        self._values: Floats = np.empty(0)
        fits = (query.min_size <= query.grid).all()
        self.windows = window_count(axes.shape, self._limits) if fits else 0.0

    @plain_interrupts()
    def scan(self) -> Windows:
        """Score every window. A tile is scored again if a result suppresses its best window."""
        if self.windows:
            queue = _Queue(tiles(self._axes.shape, self._limits))
            for due in self._batches(queue):
                self._solve(queue, np.sort(due))
        return self._results()

    @plain_interrupts()
    def branch_and_bound(self, bounds: SearchBounds, *, may_scan: bool) -> Windows:
        """Split the most promising sets, screen the leaves, and score the leaves that may win.

        With `may_scan`, a scan takes over once scoring leaves has cost as much as a scan would.
        """
        if not self.windows:
            return self._results()
        queue = _Queue(all_windows(self._axes.shape, self._limits))
        leaf = np.clip(self.windows / _LEAVES, _SMALLEST_LEAF, _LARGEST_LEAF)
        scored, additions = 0, 0.0
        for due in self._batches(queue):
            is_leaf = most_windows(queue.sets[due], self._limits) <= leaf
            # A screened value is nearly exact, so the first few leaves usually hold the result.
            contenders = due[queue.screened[due]][: 1 + scored // 4]
            scored += len(contenders)
            additions += _additions(queue.sets[contenders])
            if may_scan and additions > _ADDITIONS_PER_WINDOW * self.windows:
                return self.scan()
            self._screen(queue, np.sort(due[is_leaf & ~queue.screened[due]]), bounds)
            self._solve(queue, contenders)
            self._split(queue, np.sort(due[~is_leaf]), bounds)
        return self._results()

    def _batches(self, queue: _Queue) -> Iterator[Ints]:
        """Choose results, and yield the places, best first, that the caller must refine."""
        while len(self._values) < self._top and len(head := queue.head(self._axes)):
            boxes = queue.boxes[head]
            as_sets = boxes.reshape(-1, 2, 3).repeat(2, axis=1)
            solved = boxes.any(axis=1) & ~are_suppressed(as_sets, self._chosen, self._limits)
            if self._top == sys.maxsize:
                # All results are wanted, so those that nothing ahead can suppress need not wait.
                ready = head[solved & _lie_apart(queue.sets[head], boxes, self._axes.shape[0])]
                due = head[~solved]
            else:
                ready = head[:1][solved[:1]]
                due = head[: solved.argmax()] if solved.any() else head
            if len(ready):
                self._choose(queue.boxes[ready], queue.values[ready])
            suppressed = are_suppressed(queue.sets[due], self._chosen, self._limits)
            queue.values[due[suppressed]] = -np.inf
            if not suppressed.all():
                yield due[~suppressed]

    def _choose(self, boxes: Ints, values: Floats) -> None:
        boxes, values = np.vstack([self._chosen, boxes]), np.append(self._values, values)
        order = np.argsort(boxes[:, 0], kind="stable")
        self._chosen, self._values = boxes[order], values[order]

    def _results(self) -> Windows:
        start, stop = self._axes.ends(self._chosen)
        order = ranking(start, stop, self._values)
        return Windows(start[order], stop[order], self._values[order])

    def _split(self, queue: _Queue, due: Ints, bounds: SearchBounds) -> None:
        if len(due):
            parts = halves(halves(queue.sets[due], self._limits), self._limits)
            queue.values[due] = -np.inf
            f = bounds.of_sets(parts)
            queue.add(parts, bound_on_scores(f, parts, self._limits, self._scoring))

    def _screen(self, queue: _Queue, due: Ints, bounds: SearchBounds) -> None:
        if len(due):
            queue.values[due], _ = self._best_of(queue.sets[due], bounds.of_windows)
            queue.boxes[due], queue.screened[due] = 0, True

    def _solve(self, queue: _Queue, due: Ints) -> None:
        if len(due):
            queue.values[due], queue.boxes[due] = self._best_of(queue.sets[due], self._score)
            queue.screened[due] = False

    def _best_of(self, sets: Ints, score: Callable[[Ints], Floats]) -> tuple[Floats, Ints]:
        """Return the value and box of each set's best unsuppressed window, or −∞ for none."""
        values, best = np.full(len(sets), -np.inf), np.zeros((len(sets), 6), np.int64)
        counts = most_windows(sets, self._limits)

        def task(rows: slice) -> None:
            most = int(counts[rows].sum())
            boxes, owners = free_windows(sets[rows], self._chosen, self._limits, most)
            scores = rescaled(score(boxes), boxes, self._scoring.bias, self._scoring.size_power)
            _keep_best(scores, boxes, owners, self._axes.places, values[rows], best[rows])

        list(parallel_map(task, runs(counts, _WINDOWS_PER_TASK)))
        return values, best


def _additions(sets: Ints) -> float:
    """Estimate how many cells are added to score these sets, if each start sums the union."""
    starts = (sets[:, START_HIGH] - sets[:, START_LOW]).max(axis=1) + 1.0
    return float(np.sum(starts * np.prod(sets[:, STOP_HIGH] - sets[:, START_LOW], axis=1)))


@kernel
def _lie_apart(sets: Ints, boxes: Ints, length: int) -> NDArray[np.bool_]:
    """Return whether each box lies apart, on axis 0, from all the sets before it."""
    apart, covered = np.ones(len(sets), np.bool_), np.zeros(length, np.bool_)
    for n in range(len(sets)):
        for place in range(boxes[n, 0], boxes[n, 3]):
            apart[n] &= not covered[place]
        for place in range(sets[n, START_LOW, 0], sets[n, STOP_HIGH, 0]):
            covered[place] = True
    return apart


@kernel
def _keep_best(
    scores: Floats, boxes: Ints, owners: Ints, places: Ints, values: Floats, best: Ints
) -> None:
    for n, owner in enumerate(owners):
        is_tie = scores[n] == values[owner]
        if scores[n] > values[owner] or (is_tie and _wins_tie(boxes[n], best[owner], places)):
            values[owner] = scores[n]
            copy(boxes[n], best[owner])


@subkernel
def _wins_tie(box: Ints, other: Ints, places: Ints) -> bool:
    """The smaller box wins, and then the lower (start, stop) on the grid's own axes."""
    if box_size(box) != box_size(other):
        return box_size(box) < box_size(other)
    for end in (0, 3):
        for axis in places:
            if box[end + axis] != other[end + axis]:
                return bool(box[end + axis] < other[end + axis])
    return False
