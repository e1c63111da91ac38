"""Properties of window sums, scores, bounds and search."""

from typing import Any

import numpy as np

from .. import reference
from ..reference import checks
from ..reference.types import CellSums, Floats, Ints, Windows, WindowSet
from ..reference.windows import all_windows, members
from .registry import holds_for, require, require_close
from .strategies import Options, SumsCase, VectorsCase, sums_cases, vectors_cases

ROUNDING = 1e-8


def _listed(
    grid: tuple[int, ...], limits: Options | None = None, within: WindowSet | None = None
) -> tuple[Ints, Ints]:
    """Start and stop of every window that has an allowed size and lies in the set."""
    low, high = (limits["min_size"], limits["max_size"]) if limits else (1, None)
    query = checks.query(grid, low, high, 1, 0.0)
    ends = np.array(list(members(within or all_windows(query), query)), dtype=np.int64)
    start, stop = ends.reshape(-1, 2, len(grid)).swapaxes(0, 1)
    return start, stop


def _tolerance(gross: Floats, start: Ints, stop: Ints, scoring: Options) -> Floats:
    """Rounding scales with `gross`, the value of f if none of its terms cancelled."""
    rescaling = np.prod(stop - start, axis=1, dtype=float) ** scoring["size_power"]
    tolerance: Floats = ROUNDING * (gross + abs(scoring["bias"])) * rescaling + 1e-300
    return tolerance


def _approximate(
    sums: CellSums, start: Ints, stop: Ints, scoring: Options
) -> tuple[Floats, Floats]:
    """The reference's scores, and their tolerances."""
    magnitudes = sums._replace(score=np.abs(sums.score))
    gross = reference.window_scores(*magnitudes, start, stop, rho=scoring["rho"])
    scores = reference.window_scores(*sums, start, stop, **scoring)
    return scores, _tolerance(gross, start, stop, scoring)


def _exact(case: VectorsCase, start: Ints, stop: Ints) -> tuple[Floats, Floats]:
    scores = reference.exact_window_scores(case.cell_vectors, case.w, start, stop, **case.scoring)
    gross = np.full(len(start), np.linalg.norm(case.w))
    return scores, _tolerance(gross, start, stop, case.scoring)


def _require_greedy(
    found: Windows, start: Ints, stop: Ints, scored: tuple[Floats, Floats], limits: Options
) -> None:
    """Each result is within rounding of the best window left, and none is missing."""
    scores, tolerance = scored
    require(found.start.shape == found.stop.shape == (len(found.score), start.shape[1]), "shapes")
    require(len(found.score) <= limits["top"], f"{found} has more than {limits['top']} windows")
    left, size = np.ones(len(start), dtype=bool), np.prod(stop - start, axis=1)
    for first, last, value in zip(found.start, found.stop, found.score, strict=True):
        this = np.all((start == first) & (stop == last), axis=1)
        require(np.any(this & left), f"[{first}, {last}) is empty, suppressed or of a wrong size")
        require_close([value], scores[this], tolerance[this])
        best = np.max((scores - tolerance)[left])
        require(value + tolerance[this] >= best, f"[{first}, {last}) scores {value}, not {best}")
        shared = np.prod((np.minimum(stop, last) - np.maximum(start, first)).clip(0), axis=1)
        left &= ~this & (shared / (size + size[this] - shared) <= limits["max_overlap"])
    require(len(found.score) == limits["top"] or not left.any(), f"{found} stops early")


@holds_for(sums_cases())
def window_sums_equal_direct_sums(candidate: Any, case: SumsCase) -> None:
    values = case.sums.score
    start, stop = _listed(values.shape[:-1])
    gross = reference.window_sums(np.abs(values), start, stop)
    expected = reference.window_sums(values, start, stop)
    require_close(candidate.window_sums(values, start, stop), expected, ROUNDING * gross)
    gross = reference.integral_sums(np.abs(values))
    require_close(candidate.integral_sums(values), reference.integral_sums(values), 1e-12 * gross)


@holds_for(sums_cases())
def window_scores_equal_reference(candidate: Any, case: SumsCase) -> None:
    start, stop = _listed(case.sums.mass.shape[:-1])
    found = candidate.window_scores(*case.sums, start, stop, **case.scoring)
    require_close(found, *_approximate(case.sums, start, stop, case.scoring))


@holds_for(sums_cases())
def training_vectors_score_like_windows(candidate: Any, case: SumsCase) -> None:
    """With one feature to a component and w = 1, the cell's score is its gradient."""
    start, stop = _listed(case.sums.mass.shape[:-1], within=case.windows)
    totals = [reference.window_sums(values, start, stop) for values in case.sums]
    vectors = candidate.approximate_normalize(*totals, rho=case.scoring["rho"])
    plain = case.scoring | {"bias": 0.0, "size_power": 0.0}
    require_close(vectors.sum(axis=1), *_approximate(case.sums, start, stop, plain))


@holds_for(vectors_cases())
def exact_scores_equal_reference(candidate: Any, case: VectorsCase) -> None:
    start, stop = _listed(case.cell_vectors.shape[:-1])
    found = candidate.exact_window_scores(case.cell_vectors, case.w, start, stop, **case.scoring)
    require_close(found, *_exact(case, start, stop))


@holds_for(sums_cases())
def no_window_exceeds_its_bound(candidate: Any, case: SumsCase) -> None:
    start, stop = _listed(case.sums.mass.shape[:-1], within=case.windows)
    scores, tolerance = _approximate(case.sums, start, stop, case.scoring)
    bound = candidate.upper_bound(*case.sums, *case.windows, **case.scoring)
    require(np.all(bound >= scores - tolerance), f"the bound {bound} is below {scores.max()}")


@holds_for(sums_cases())
def bound_is_exact_on_one_window(candidate: Any, case: SumsCase) -> None:
    start, stop = case.windows.start_low, case.windows.stop_high
    bound = candidate.upper_bound(*case.sums, start, start, stop, stop, **case.scoring)
    require_close([bound], *_approximate(case.sums, start[None], stop[None], case.scoring))


@holds_for(sums_cases())
def search_finds_the_best_windows(candidate: Any, case: SumsCase) -> None:
    start, stop = _listed(case.sums.mass.shape[:-1], case.limits)
    has_mass = reference.window_sums(case.sums.mass, start, stop).any(axis=1)
    start, stop = start[has_mass], stop[has_mass]
    found = candidate.search(*case.sums, **case.scoring, **case.limits)
    scored = _approximate(case.sums, start, stop, case.scoring)
    _require_greedy(found, start, stop, scored, case.limits)


@holds_for(sums_cases())
def branch_and_bound_equals_exhaustive(candidate: Any, case: SumsCase) -> None:
    pruned, full = (
        candidate.search(*case.sums, **case.scoring, **case.limits, method=method)
        for method in ("branch_and_bound", "exhaustive")
    )
    require_close(pruned.start, full.start, 0)
    require_close(pruned.stop, full.stop, 0)
    require_close(pruned.score, full.score, ROUNDING * np.abs(full.score))


@holds_for(sums_cases())
def best_window_has_no_empty_edge(candidate: Any, case: SumsCase) -> None:
    """Empty cells leave the score as it is, and on a tie the smaller window wins."""
    mass, score, sqnorm = case.sums
    found = candidate.search(mass, score, sqnorm * (mass > 0), rho=case.scoring["rho"])
    for start, stop in zip(found.start, found.stop, strict=True):
        occupied = np.argwhere(mass[tuple(map(slice, start, stop))].any(axis=-1))
        require_close(np.ptp(occupied, axis=0) + 1, stop - start, 0)


@holds_for(vectors_cases())
def exact_search_finds_the_best_windows(candidate: Any, case: VectorsCase) -> None:
    start, stop = _listed(case.cell_vectors.shape[:-1], case.limits)
    not_zero = reference.window_sums(case.cell_vectors, start, stop).any(axis=1)
    start, stop = start[not_zero], stop[not_zero]
    found = candidate.exact_search(case.cell_vectors, case.w, **case.scoring, **case.limits)
    _require_greedy(found, start, stop, _exact(case, start, stop), case.limits)
