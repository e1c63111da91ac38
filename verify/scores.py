"""Properties of window sums and scores, which are compared with a list of all windows."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import reference
from ..reference import checks
from ..reference.types import CellSums, Floats, Ints, WindowSet
from ..reference.windows import all_windows, members
from .registry import holds_for
from .strategies import (
    Grid,
    Options,
    SumsCase,
    VectorsCase,
    large_sums_cases,
    representable,
    sums_cases,
    vectors_cases,
)
from .subject import Subject, shaped
from .tolerances import rounding, window_rounding


class Listing(NamedTuple):
    """Windows (W, D), with their scores (W,)."""

    start: Ints
    stop: Ints
    score: Floats
    gross: Floats  # the score with all terms positive; rounding errors are relative to this
    reported: NDArray[np.bool_]  # a search may report it: its mass or vector is not 0

    def where(self, keep: NDArray[np.bool_]) -> "Listing":
        columns: list[Any] = [column[keep] for column in self]
        return Listing(*columns)

    def within(self, windows: WindowSet) -> NDArray[np.bool_]:
        starts = (windows.start_low <= self.start) & (self.start <= windows.start_high)
        stops = (windows.stop_low <= self.stop) & (self.stop <= windows.stop_high)
        inside: NDArray[np.bool_] = np.all(starts & stops, axis=1)
        return inside


def windows_of(
    grid: Grid, limits: Options | None = None, within: WindowSet | None = None
) -> tuple[Ints, Ints]:
    """Return the start and stop of every window that has an allowed size and lies in the set."""
    low, high = (limits["min_size"], limits["max_size"]) if limits else (1, None)
    query = checks.query(grid, low, high, 1, 0.0)
    ends = np.array(list(members(within or all_windows(query), query)), dtype=np.int64)
    start, stop = ends.reshape(-1, 2, len(grid)).swapaxes(0, 1)
    return start, stop


def list_approximate(
    sums: CellSums, scoring: Options, limits: Options | None = None, within: WindowSet | None = None
) -> Listing:
    start, stop = windows_of(sums.mass.shape[:-1], limits, within)
    columns = np.concatenate([*sums, np.abs(sums.score)], axis=-1)
    mass, score, sqnorm, magnitude = np.split(
        reference.window_sums(columns, start, stop), 4, axis=1
    )
    f, gross = (
        reference.approximate_normalize(mass, values, sqnorm, rho=scoring["rho"]).sum(axis=1)
        for values in (score, magnitude)
    )
    rescaling, bias = _rescaling(start, stop, scoring), scoring["bias"]
    return Listing(
        start, stop, (f + bias) * rescaling, (gross + abs(bias)) * rescaling, mass.sum(1) > 0
    )


def list_exact(case: VectorsCase, limits: Options | None = None) -> Listing:
    start, stop = windows_of(case.cell_vectors.shape[:-1], limits)
    score = reference.exact_window_scores(case.cell_vectors, case.w, start, stop, **case.scoring)
    gross = np.linalg.norm(case.w) + abs(case.scoring["bias"])
    not_zero = np.abs(reference.window_sums(case.cell_vectors, start, stop)).sum(axis=1) > 0
    return Listing(start, stop, score, gross * _rescaling(start, stop, case.scoring), not_zero)


def _rescaling(start: Ints, stop: Ints, scoring: Options) -> Floats:
    factors: Floats = np.prod(stop - start, axis=1, dtype=float) ** scoring["size_power"]
    return factors


def _require_scores(subject: Subject, found: ArrayLike, listed: Listing, allowed: float) -> None:
    """Compare scores. A window that no search reports may have either f = 0 or a score of −∞."""
    scores = shaped("the result", found, listed.score.shape)
    scores = np.where(np.isneginf(scores) & ~listed.reported, listed.score, scores)
    subject.close("the score", scores, listed.score, allowed, listed.gross)


@holds_for(sums_cases, "integral_sums", cost=2)
def integral_sums_equal_reference(subject: Subject, case: SumsCase) -> None:
    values = case.sums.score
    expected, gross = reference.integral_sums(values), reference.integral_sums(np.abs(values))
    allowed = rounding(subject.domain, values[..., 0].size)
    subject.close("the table", subject.integral_sums(values), expected, allowed, gross)


@holds_for(sums_cases, "window_sums")
def window_sums_equal_direct_sums(subject: Subject, case: SumsCase) -> None:
    values = case.sums.score
    ends = windows_of(values.shape[:-1])
    expected, gross = np.hsplit(reference.window_sums(np.append(values, abs(values), -1), *ends), 2)
    allowed = window_rounding(subject.domain, values.shape)
    subject.close("the sum", subject.window_sums(values, *ends), expected, allowed, gross)


@holds_for(sums_cases, "window_scores")
def window_scores_equal_reference(subject: Subject, case: SumsCase) -> None:
    listed = list_approximate(case.sums, case.scoring)
    found = subject.window_scores(*case.sums, listed.start, listed.stop, **case.scoring)
    _require_scores(subject, found, listed, window_rounding(subject.domain, case.sums.mass.shape))


@holds_for(large_sums_cases, "window_scores")
def window_scores_ignore_scale(subject: Subject, case: SumsCase) -> None:
    """Scaling all gradients, or all masses, does not change f."""
    listed = list_approximate(case.sums, case.scoring)
    mass, score, sqnorm = case.sums
    scaled = (mass / 1024, score / 32, sqnorm / 32**2)
    found = subject.window_scores(*scaled, listed.start, listed.stop, **case.scoring)
    _require_scores(subject, found, listed, window_rounding(subject.domain, mass.shape))


def _totals(subject: Subject, case: SumsCase) -> tuple[Floats, Floats, Floats, Floats, float]:
    """Return sums over windows, vectors whose features are ± the score, and the allowed error."""
    ends = windows_of(case.sums.mass.shape[:-1], within=case.windows)
    mass, score, sqnorm = (
        representable(reference.window_sums(v, *ends), subject.domain) for v in case.sums
    )
    vectors = np.stack([score, -score], axis=-1).reshape(len(score), -1)
    allowed = rounding(subject.domain, mass.shape[1] + (200 if subject.domain.extreme else 32))
    return mass, score, sqnorm, vectors, allowed


@holds_for(sums_cases, "approximate_power", cost=2)
def approximate_power_equals_reference(subject: Subject, case: SumsCase) -> None:
    (mass, _, _, vectors, allowed), rho = _totals(subject, case), case.scoring["rho"]
    expected = reference.approximate_power(mass, vectors, rho=rho)
    found = subject.approximate_power(mass, vectors, rho=rho)
    subject.close("the vector", found, expected, allowed, np.abs(expected))


@holds_for(sums_cases, "approximate_normalize", cost=2)
def training_vectors_score_like_windows(subject: Subject, case: SumsCase) -> None:
    (mass, score, sqnorm, vectors, allowed), rho = _totals(subject, case), case.scoring["rho"]
    found = subject.approximate_normalize(mass, vectors, sqnorm, rho=rho)
    first, second = shaped("the result", found, vectors.shape).reshape(len(mass), -1, 2).T
    cells = np.arange(len(mass))
    f = reference.window_scores(mass, score, sqnorm, cells, cells + 1, rho=rho)
    gross = np.abs(reference.approximate_normalize(mass, score, sqnorm, rho=rho)).sum(axis=1)
    subject.close("the score", [first.sum(axis=0), -second.sum(axis=0)], [f, f], allowed, gross)


@holds_for(vectors_cases, "exact_window_scores")
def exact_scores_equal_reference(subject: Subject, case: VectorsCase) -> None:
    listed, vectors = list_exact(case), case.cell_vectors
    found = subject.exact_window_scores(vectors, case.w, listed.start, listed.stop, **case.scoring)
    _require_scores(subject, found, listed, window_rounding(subject.domain, vectors.shape))
