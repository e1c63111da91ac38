"""The best windows, by exhaustive search or branch-and-bound (Oneata et al., section 4).

The two searches know a scorer only as functions, and work on any number of axes. Both yield
windows greedily: the best, then the best that overlaps no earlier one by more than is allowed.
"""

import heapq
import itertools
import math
from collections.abc import Callable, Iterator

import numpy as np
from numpy.typing import ArrayLike

from . import checks
from .bounds import bound_set
from .integral import window_sum
from .scores import score_window, score_window_exactly
from .types import Ints, Method, Query, Windows, WindowSet
from .windows import Window, all_windows, least_overlap, members, overlap, split, tighten

Score = Callable[[Ints, Ints], float]  # −∞ for a window that is never reported
Bound = Callable[[WindowSet], float]
Ranking = Iterator[tuple[Window, float]]

# Bounds see scores raised by this share of their size, so that rounding cannot prune the winner.
ROUNDING_MARGIN = 1e-12


def priority(value: float, start: Ints, stop: Ints) -> tuple[float, ...]:
    """A sort key that puts the best first, then the smallest, then the lowest (start, stop)."""
    return (-value, int(np.prod(stop - start)), *start.tolist(), *stop.tolist())


def exhaustive(score: Score, query: Query) -> Ranking:
    """Score every window, and go through them from the best down."""
    scored = [(window, score(*window)) for window in members(all_windows(query), query)]
    chosen: list[Window] = []
    for window, value in sorted(scored, key=lambda item: priority(item[1], *item[0])):
        if value > -math.inf and all(overlap(window, c) <= query.max_overlap for c in chosen):
            chosen.append(window)
            yield window, value


def branch_and_bound(score: Score, bound: Bound, query: Query) -> Ranking:
    """Split the most promising set, until that set is one window: nothing left can beat it.

    The best of three cells by Eq. 9, with the gains of the union as the bound:

    >>> cells = np.array([-1.0, 2.0, 3.0])
    >>> score = lambda start, stop: cells[start[0] : stop[0]].sum()
    >>> bound = lambda windows: cells[windows.start_low[0] : windows.stop_high[0]].clip(0).sum()
    >>> (start, stop), value = next(branch_and_bound(score, bound, checks.query((3,), 1, 3, 1, 0)))
    >>> start.tolist(), stop.tolist(), float(value)
    ([1], [3], 5.0)
    """
    queue: list[tuple[tuple[float, ...], int, WindowSet, bool]] = []
    arrival = itertools.count()
    chosen: list[Window] = []

    def enqueue(loose: WindowSet) -> None:
        if (windows := tighten(loose, query)) is None:
            return
        start, stop = windows.start_low, windows.stop_low
        single = bool(np.all((start == windows.start_high) & (stop == windows.stop_high)))
        # On a tie a set goes before any window, since it may hold a smaller one.
        key = priority(score(start, stop), start, stop) if single else (-bound(windows),)
        if key[0] < math.inf:
            heapq.heappush(queue, (key, next(arrival), windows, single))

    enqueue(all_windows(query))
    while queue:
        key, _, windows, single = heapq.heappop(queue)
        if any(least_overlap(windows, c) > query.max_overlap for c in chosen):
            continue
        if single:
            chosen.append((windows.start_low, windows.stop_low))
            yield chosen[-1], -key[0]
        else:
            for half in split(windows):
                enqueue(half)


def take_top(ranking: Ranking, query: Query) -> Windows:
    """The first `query.top` windows of a ranking, as arrays."""
    found = list(itertools.islice(ranking, query.top))
    ends = np.array([window for window, _ in found], dtype=np.int64).reshape(-1, 2, len(query.grid))
    return Windows(ends[:, 0], ends[:, 1], np.array([value for _, value in found]))


def search(
    mass: ArrayLike,
    score: ArrayLike,
    sqnorm: ArrayLike,
    *,
    min_size: ArrayLike = 1,
    max_size: ArrayLike | None = None,
    top: int | None = 1,
    rho: float = 0.5,
    bias: float = 0.0,
    size_power: float = 0.0,
    max_overlap: float = 0.0,
    method: Method = "auto",
) -> Windows:
    """The `top` best windows by approximate score (all, for None). "auto" is exhaustive here.

    Sizes are in cells, inclusive, one number or one for each axis. No result overlaps a better
    one by more than `max_overlap`, and a window without mass is never reported.

    >>> best = search([[1], [0], [1], [1]], [[-1], [0], [1], [1]], [[1], [0], [1], [1]])
    >>> best.start.tolist(), best.stop.tolist(), best.score.round(4).tolist()
    ([[2]], [[4]], [1.4142])
    """
    sums, scoring = checks.cell_sums(mass, score, sqnorm), checks.scoring(rho, bias, size_power)
    query = checks.query(sums.mass.shape[:-1], min_size, max_size, top, max_overlap)
    raised = sums._replace(score=sums.score + ROUNDING_MARGIN * np.abs(sums.score))

    def value(start: Ints, stop: Ints) -> float:
        has_mass = window_sum(sums.mass, start, stop).any()
        return score_window(sums, start, stop, scoring) if has_mass else -math.inf

    def bound(windows: WindowSet) -> float:
        return bound_set(raised, windows, scoring)

    if checks.method(method) == "branch_and_bound":
        return take_top(branch_and_bound(value, bound, query), query)
    return take_top(exhaustive(value, query), query)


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
    """Search as `search` does, by the exact score. A window whose vector is zero is left out.

    >>> best = exact_search([[0, 7], [9, 0], [0, 0]], [1, 0])
    >>> best.start.tolist(), best.stop.tolist(), best.score.tolist()
    ([[1]], [[2]], [1.0])
    """
    vectors = checks.cell_vectors(cell_vectors)
    weights = checks.classifier(w, vectors.shape[-1])
    scoring = checks.scoring(rho, bias, size_power)
    query = checks.query(vectors.shape[:-1], min_size, max_size, top, max_overlap)

    def value(start: Ints, stop: Ints) -> float:
        is_zero = not window_sum(vectors, start, stop).any()
        return (
            -math.inf if is_zero else score_window_exactly(vectors, weights, start, stop, scoring)
        )

    return take_top(exhaustive(value, query), query)
