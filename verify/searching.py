"""Properties of the upper bound and of search.

Any valid bound passes, however it is computed. Rounding decides near-ties, so a search may return
any window that is within rounding of the best.
"""

import functools
import itertools
import zlib
from typing import Any

import numpy as np

from .. import reference
from ..reference.types import CellSums, Floats, Ints, Windows, WindowSet
from .registry import holds_for
from .scores import Listing, list_approximate, list_exact, windows_of
from .strategies import Options, SumsCase, VectorsCase, large_sums_cases, sums_cases, vectors_cases
from .subject import Subject, parts, require, shaped
from .tolerances import window_rounding

SETS_PER_CASE = 200


def _bound(subject: Subject, case: SumsCase, windows: WindowSet) -> float:
    return float(shaped("the bound", subject.upper_bound(*case.sums, *windows, **case.scoring), ()))


def _must_be_bounded(subject: Subject, listed: Listing) -> Listing:
    """Return the windows that a bound must cover. It may ignore those that no search reports."""
    return listed if subject.domain.extreme else listed.where(listed.reported)


def _require_valid(subject: Subject, case: SumsCase, windows: WindowSet, listed: Listing) -> None:
    allowed = window_rounding(subject.domain, case.sums.mass.shape)
    problem = "the bound is {high}, but a window of the set scores {low}"
    subject.at_most(problem, listed.score, _bound(subject, case, windows), allowed, listed.gross)


@holds_for(sums_cases, "upper_bound")
def no_window_exceeds_its_bound(subject: Subject, case: SumsCase) -> None:
    listed = list_approximate(case.sums, case.scoring, within=case.windows)
    _require_valid(subject, case, case.windows, _must_be_bounded(subject, listed))


@holds_for(large_sums_cases, "upper_bound", cost=4)
def bound_holds_on_many_sets(subject: Subject, case: SumsCase) -> None:
    """Each case is SETS_PER_CASE different sets on one grid."""
    chosen = _some_sets(case, SETS_PER_CASE, without_intersection=0.25)
    for number, sums in enumerate(variants := _variants(case.sums)):
        variant = case._replace(sums=sums)
        listed = _must_be_bounded(subject, list_approximate(sums, case.scoring))
        for windows in chosen[number :: len(variants)]:
            subject.calls.clear()
            _require_valid(subject, variant, windows, listed.where(listed.within(windows)))


@holds_for(large_sums_cases, "upper_bound", cost=4)
def bound_holds_if_a_component_may_be_absent(subject: Subject, case: SumsCase) -> None:
    """One component lies only outside the intersection, and a second only inside it.

    The second dominates either the norm or the numerator. That leaves no slack to hide a fault in
    the first component's term of the other.
    """
    for windows in _some_sets(case, 8, without_intersection=0):
        inside = (slice(None), *map(slice, windows.start_high, windows.stop_low))
        for companion, score in (((1, 0, 4096), 1), ((1, -1, 1), 0)):
            sums = np.array(case.sums)[..., [0, 0]] * [1, 0]
            sums[1] *= score
            sums[inside] = 0
            if not score:  # the largest norm is at stake, and the faintest cells decide it
                near = sums[(0, *map(slice, windows.start_low, windows.stop_high))]
                sums[2] *= sums[0] <= near[near > 0].min(initial=np.inf)
            np.moveaxis(sums[inside], 0, -1)[..., 1, :] = companion
            variant = case._replace(sums=CellSums(*sums))
            listed = list_approximate(variant.sums, case.scoring, within=windows)
            subject.calls.clear()
            _require_valid(subject, variant, windows, listed)


def _some_sets(case: SumsCase, count: int, without_intersection: float) -> list[WindowSet]:
    """Draw different sets, mostly narrow ones, since a loose bound on a wide set hides faults."""
    along = [_sets_on_one_axis(cells) for cells in case.sums.mass.shape[:-1]]
    chances = [
        np.where(s[:, 1] < s[:, 2], 1, without_intersection) / (1 + s @ [-1, 1, -1, 1]) ** 2
        for s in along
    ]
    odds = functools.reduce(np.multiply.outer, chances)
    random = np.random.default_rng(zlib.crc32(np.array(case.sums).tobytes()))
    chosen = random.choice(odds.size, count, False, odds.ravel() / odds.sum())
    picks = zip(along, np.unravel_index(chosen, odds.shape), strict=True)
    return [WindowSet(*ends) for ends in np.stack([sets[n] for sets, n in picks], axis=2)]


def _variants(sums: CellSums) -> list[CellSums]:
    """Return the sums as drawn and with all scores negative, and then both with a fixed norm.

    For the last two, the first component is paired with one that dominates the norm. They test the
    numerator's bound alone, since slack in the norm's bound would hide a fault in it.
    """
    whole = [sums, sums._replace(score=-np.abs(sums.score))]
    steady = np.multiply.outer([1, 0, 4096], np.ones_like(sums.mass[..., :1]))
    return whole + [CellSums(*np.append(np.array(s)[..., :1], steady, axis=-1)) for s in whole]


@functools.cache
def _sets_on_one_axis(cells: int) -> Ints:
    """List all ranges of starts and of stops that hold a window: (sets, 4)."""
    starts = itertools.combinations_with_replacement(range(cells), 2)
    stops = itertools.combinations_with_replacement(range(1, cells + 1), 2)
    sets = np.array([first + last for first, last in itertools.product(starts, stops)])
    held: Ints = sets[sets[:, 0] < sets[:, 3]]
    return held


@holds_for(sums_cases, "upper_bound")
def bound_is_exact_on_one_window(subject: Subject, case: SumsCase) -> None:
    start, stop = case.windows.start_low, case.windows.stop_high
    one = WindowSet(start, start, stop, stop)
    listed = _must_be_bounded(subject, list_approximate(case.sums, case.scoring, within=one))
    allowed = window_rounding(subject.domain, case.sums.mass.shape)
    for score, gross in zip(listed.score, listed.gross, strict=True):
        subject.close("the bound", _bound(subject, case, one), score, allowed, gross)


def _windows(result: Any, axes: int) -> Windows:
    """Return a search's result as arrays of the right shapes. An empty one may have any shape."""
    found = Windows(*parts(result, Windows._fields))
    count = np.size(found.score)
    start, stop = (
        shaped(name, getattr(found, name) if count else np.zeros((0, axes)), (count, axes))
        for name in ("start", "stop")
    )
    return Windows(start.astype(int), stop.astype(int), shaped("score", found.score, (count,)))


def _require_greedy(
    subject: Subject, result: Any, listed: Listing, limits: Options, shape: tuple[int, ...]
) -> None:
    """Require each result to be within rounding of the best window left, and none to be missing."""
    start, stop, scores, gross, left = listed
    found, allowed = _windows(result, start.shape[1]), window_rounding(subject.domain, shape)
    require(len(found.score) <= limits["top"], f"{len(found.score)} windows are more than top")
    size = np.prod(stop - start, axis=1)
    for first, last, value in zip(*found, strict=True):
        name = f"the window from {first} to {last}"
        this = np.all((start == first) & (stop == last), axis=1)
        require(np.any(this & left), f"{name} is empty, suppressed or of a wrong size")
        subject.close(f"the score of {name}", value, scores[this][0], allowed, gross[this][0])
        problem = f"{name} scores {{high}}, but one that is left scores {{low}}"
        subject.at_most(problem, scores[left], scores[this], allowed, gross[left] + gross[this])
        shared = np.prod((np.minimum(stop, last) - np.maximum(start, first)).clip(0), axis=1)
        left = left & ~this & (shared / (size + size[this] - shared) <= limits["max_overlap"])
    complete = len(found.score) == limits["top"] or not left.any()
    require(complete, f"only {len(found.score)} windows are given, though more are left")


@holds_for(sums_cases, "search")
def search_finds_the_best_windows(subject: Subject, case: SumsCase) -> None:
    found = subject.search(*case.sums, **case.scoring, **case.limits)
    listed = list_approximate(case.sums, case.scoring, case.limits)
    _require_greedy(subject, found, listed, case.limits, case.sums.mass.shape)


@holds_for(sums_cases, "search", keywords=("method",))
def branch_and_bound_equals_exhaustive(subject: Subject, case: SumsCase) -> None:
    """Both methods must be right. In an extreme domain they must also agree on near-ties."""
    listed, results = list_approximate(case.sums, case.scoring, case.limits), []
    for method in ("exhaustive", "branch_and_bound"):
        results.append(subject.search(*case.sums, **case.scoring, **case.limits, method=method))
        _require_greedy(subject, results[-1], listed, case.limits, case.sums.mass.shape)
    full, pruned = (np.hstack(_windows(each, listed.start.shape[1])[:2]) for each in results)
    require(not subject.domain.extreme or np.array_equal(full, pruned), "the windows differ")


@holds_for(sums_cases, "search", cost=2)
def ties_go_to_the_smallest_then_the_first(subject: Subject, case: SumsCase) -> None:
    """Windows with the same sums tie. The sums here are exact, so rounding cannot part them."""
    mass = np.ceil(3 * case.sums.mass / (case.sums.mass.max() or 1))
    occupied = np.sign(mass[..., :1])  # with a loss in each, all occupied cells tie
    for sums in ((mass, mass * np.sign(case.sums.score), mass**2), (occupied, -occupied, occupied)):
        for method in ("exhaustive", "branch_and_bound"):
            subject.calls.clear()
            options = subject.domain.restrict(
                {"rho": case.scoring["rho"], "top": 3, "method": method}
            )
            _require_tie_rule(subject.search(*sums, **options), np.concatenate(sums, axis=-1))


@holds_for(vectors_cases, "exact_search", cost=2)
def exact_search_breaks_ties_and_skips_zeros(subject: Subject, case: VectorsCase) -> None:
    options = subject.domain.restrict({"rho": case.scoring["rho"], "top": 3})
    _require_tie_rule(subject.exact_search(case.cell_vectors, case.w, **options), case.cell_vectors)
    subject.calls.clear()
    first = case.cell_vectors[(slice(1),) * (case.cell_vectors.ndim - 1)]
    opposite = case._replace(cell_vectors=np.concatenate([first, -first], axis=-2))
    limits = {"min_size": 1, "max_size": None, "top": 3, "max_overlap": 0.5}
    limits = subject.domain.restrict(limits)
    found = subject.exact_search(opposite.cell_vectors, case.w, **case.scoring, **limits)
    _require_greedy(subject, found, list_exact(opposite, limits), limits, case.cell_vectors.shape)


def _require_tie_rule(result: Any, columns: Floats) -> None:
    axes = columns.ndim - 1
    start, stop = windows_of(columns.shape[:-1])
    totals = reference.window_sums(columns, start, stop)
    keys, left = (
        np.column_stack([np.prod(stop - start, axis=1), start, stop]),
        np.ones(len(start), bool),
    )
    for first, last, _ in zip(*_windows(result, axes), strict=True):
        this = left & np.all((start == first) & (stop == last), axis=1)
        require(this.any(), f"the window from {first} to {last} is empty or suppressed")
        tied = left & np.all(totals == totals[this], axis=1)
        winner = min(keys[tied].tolist())[1:]
        problem = f"{first} to {last} ties with {winner[:axes]} to {winner[axes:]}, which wins"
        require(winner == [*first, *last], problem)
        left &= np.any((stop <= first) | (start >= last), axis=1)


@holds_for(vectors_cases, "exact_search")
def exact_search_finds_the_best_windows(subject: Subject, case: VectorsCase) -> None:
    found = subject.exact_search(case.cell_vectors, case.w, **case.scoring, **case.limits)
    listed = list_exact(case, case.limits)
    _require_greedy(subject, found, listed, case.limits, case.cell_vectors.shape)
