"""The exact score: power and l2 normalization of each window's whole vector."""

import math

import numpy as np
from numpy.typing import ArrayLike

from ...reference import checks
from ...reference.types import Floats, Ints, Windows
from ..jit import kernel
from ..jit.subkernels import TWO
from ..threads import parallel_for
from .axes import in_running_order
from .cell_vectors import Vectors, checked_vectors, exact_scores, score_ranges
from .greedy_search import Exhaustive, Scan, choose_from_tiles, find_windows, rescale_all
from .suppression import Chosen, find_rivals, suppresses
from .window_sets import (
    START_HIGH,
    START_LOW,
    Limits,
    copy,
    first_lane,
    most_windows,
    next_lane,
    precedes,
    stop_range,
)

_ENTRIES_PER_TASK, _MOST_WINDOWS_PER_TASK = 2**25, 2**16


def exact_window_scores(
    cell_vectors: ArrayLike,
    w: ArrayLike,
    start: ArrayLike,
    stop: ArrayLike,
    *,
    rho: float = 0.5,
    bias: float = 0.0,
    size_power: float = 0.0,
) -> Floats:
    """The exact score of each window [start, stop), both (W, D): (W,) float64."""
    scoring = checks.scoring(rho, bias, size_power)
    grid, vectors = checked_vectors(cell_vectors, w, scoring.rho)
    boxes, order = in_running_order(vectors.axes, *checks.windows(start, stop, grid))
    scores = np.empty(len(boxes))

    def score(rows: slice) -> None:
        f = exact_scores(vectors, boxes[rows])
        scores[order[rows]] = rescale_all(f, boxes[rows], scoring.bias, scoring.size_power)

    parallel_for(score, len(boxes), _ENTRIES_PER_TASK // len(vectors.w))
    return scores


def exact_search(
    cell_vectors: ArrayLike,
    w: ArrayLike,
    *,
    min_size: ArrayLike = 1,
    max_size: ArrayLike | None = None,
    top: int | None = 1,
    rho: float = 0.5,
    bias: float = 0.0,
    size_power: float = 0.0,
    max_overlap: float = 0.0,
) -> Windows:
    """The `top` best windows by exact score. See `unburst.reference.exact_search`."""
    scoring = checks.scoring(rho, bias, size_power)
    grid, vectors = checked_vectors(cell_vectors, w, scoring.rho)
    query = checks.query(grid, min_size, max_size, top, max_overlap)

    windows = min(_ENTRIES_PER_TASK / len(vectors.w), _MOST_WINDOWS_PER_TASK)

    def method(limits: Limits, chosen: Chosen) -> Chosen:
        scan = Scan(lambda *task: _scan(vectors, limits, *task), limits, windows)
        return choose_from_tiles(Exhaustive(vectors.axes, scan), limits, chosen, query.top)

    return find_windows(vectors.axes, query, scoring, method)


def _scan(
    vectors: Vectors, limits: Limits, sets: Ints, chosen: Chosen, values: Floats, best: Ints
) -> None:
    def rescaled(f: Floats) -> Floats:
        never = f == -math.inf
        return np.where(never, -math.inf, rescale_all(f, boxes, limits.bias, limits.size_power))

    boxes, owners = _free_windows(sets, chosen, limits, int(most_windows(sets, limits).sum()))
    (low, high), floors = map(rescaled, score_ranges(vectors, boxes)), np.full(len(sets), -math.inf)
    np.maximum.at(floors, owners, low)
    contends = high >= floors[owners]
    boxes, owners = boxes[contends], owners[contends]
    _keep_best(rescaled(exact_scores(vectors, boxes)), boxes, owners, limits, values, best)


@kernel
def _free_windows(sets: Ints, chosen: Chosen, limits: Limits, most: int) -> tuple[Ints, Ints]:
    """The windows (W, 6) that are not suppressed, in running order, and the set of each."""
    boxes, owners = np.empty((most, 6), np.int64), np.empty(most, np.int64)
    lane, scratch, count = np.empty(12, np.int64), np.empty((chosen.length[0], 4), np.int64), 0
    for n in range(len(sets)):
        first_lane(sets[n], lane)
        while next_lane(sets[n], limits, lane):
            near, area = (
                scratch[: find_rivals(chosen, lane, limits, scratch)],
                (lane[6] - lane[0]) * (lane[7] - lane[1]),
            )
            for start in range(lane[START_LOW + 2], lane[START_HIGH + 2] + 1):
                first, last = stop_range(lane, TWO, start, limits)
                for stop in range(first, last + 1):
                    for i, end in enumerate((lane[0], lane[1], start, lane[6], lane[7], stop)):
                        boxes[count, i] = end
                    owners[count], length = n, stop - start
                    count += not suppresses(near, start, stop, length, area * length, limits)
    return boxes[:count], owners[:count]


@kernel
def _keep_best(
    scores: Floats, boxes: Ints, owners: Ints, limits: Limits, values: Floats, best: Ints
) -> None:
    for n, owner in enumerate(owners):
        if precedes(scores[n], boxes[n], values[owner], best[owner], limits):
            values[owner] = scores[n]
            copy(boxes[n], best[owner])
