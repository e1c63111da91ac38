"""Properties of search. Rounding decides near-ties, so any window that near the best is right."""

from typing import Any

import numpy as np

from .. import reference
from ..reference.types import Floats, Windows
from .listing import Listing, list_approximate, list_exact, windows_of
from .registry import holds_for
from .strategies import Options, SumsCase, VectorsCase, sums_cases, vectors_cases
from .subject import Subject, parts, require, shaped
from .tolerances import window_rounding


def _windows(result: Any, axes: int) -> Windows:
    """An empty result may have any shape."""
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
    """Each result is within rounding of the best window left, and none is missing."""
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
    """Both must be right. In an extreme domain they must also agree on near-ties."""
    listed, results = list_approximate(case.sums, case.scoring, case.limits), []
    for method in ("exhaustive", "branch_and_bound"):
        results.append(subject.search(*case.sums, **case.scoring, **case.limits, method=method))
        _require_greedy(subject, results[-1], listed, case.limits, case.sums.mass.shape)
    full, pruned = (np.hstack(_windows(each, listed.start.shape[1])[:2]) for each in results)
    require(not subject.domain.extreme or np.array_equal(full, pruned), "the windows differ")


@holds_for(sums_cases, "search", cost=2)
def ties_go_to_the_smallest_then_the_first(subject: Subject, case: SumsCase) -> None:
    """Windows with the same sums tie. The sums here are exact, so rounding cannot tell."""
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
