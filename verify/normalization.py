"""Properties of Gaussian normalization, of the usual normalizations, and of the χ² kernel."""

from collections.abc import Iterator

import numpy as np
from hypothesis import strategies as st

from .. import reference
from ..reference.burstiness import burstiness
from ..reference.types import EPSILON_SLACK, Floats
from .domain import Domain
from .registry import holds_for
from .strategies import GaussianCase, gaussian_cases, representable, rhos, vectors
from .subject import Subject, require, shaped
from .tolerances import rounding

Case = tuple[Floats, float]


def _normalized(subject: Subject, case: GaussianCase) -> Floats:
    result = subject.gaussian_normalize(case.x, case.variance, **case.options)
    return shaped("the result", result, case.x.shape)


def _rows(subject: Subject, case: GaussianCase) -> list[tuple[Floats, Floats]]:
    """Pair each row of the input with its normalized form."""
    rows = (values.reshape(-1, case.x.shape[-1]) for values in (case.x, _normalized(subject, case)))
    return list(zip(*rows, strict=True))


def _allowed(subject: Subject, case: GaussianCase) -> float:
    """Return the allowed error, which is wide because sums are subtracted and exp magnifies it."""
    return rounding(subject.domain, case.x.shape[-1] ** 2 + round(1 / case.variance))


@holds_for(gaussian_cases, "gaussian_normalize")
def gaussian_equals_reference(subject: Subject, case: GaussianCase) -> None:
    for ties in ("average", "ordinal"):
        subject.calls.clear()
        case = case._replace(options=subject.domain.restrict(case.options | {"ties": ties}))
        found = _normalized(subject, case)
        expected = reference.gaussian_normalize(case.x, case.variance, **case.options)
        scale = np.abs(expected) if subject.domain.extreme else expected != 0
        subject.close("the result", found, expected, _allowed(subject, case), scale)


@holds_for(gaussian_cases, "gaussian_normalize")
def gaussian_keeps_order(subject: Subject, case: GaussianCase) -> None:
    """Magnitudes keep their order (Trichet, Eq. 3). Rounding may merge two, but not swap them."""
    allowed = _allowed(subject, case)
    for x, result in _rows(subject, case):
        subject.at_most("{high} has the wrong sign", 0, result * np.sign(x), allowed, 1)
        order = np.argsort(-np.abs(x), kind="stable")
        tied, size = np.diff(np.abs(x)[order]) == 0, np.abs(result)[order]
        problem = "a later rank gets {low}, and an earlier one only {high}"
        subject.at_most(problem, size[1:], size[:-1], allowed, 1)
        if case.options["ties"] == "average":
            subject.close("among equal bins, one", size[1:][tied], size[:-1][tied], allowed, 1)
        if subject.domain.extreme and case.options["epsilon"] == 0:
            require(np.all(np.diff(size)[~tied] < 0), f"{result} merges unequal bins")


@holds_for(gaussian_cases, "gaussian_normalize")
def gaussian_keeps_sum(subject: Subject, case: GaussianCase) -> None:
    """Trichet's Eq. 2: before l2 the shares sum to 1.

    The final l2 hides the sum. It shows in the bins up to ε, which keep their share of the input
    only if the other bins keep theirs in total.
    """
    allowed = _allowed(subject, case)
    for x, result in _rows(subject, case):
        subject.close("the l2 norm", np.linalg.norm(result), float(x.any()), allowed, 1)
        before, after = (reference.la_normalize(np.abs(values), 1) for values in (x, result))
        small = before <= case.options["epsilon"] * (1 + EPSILON_SLACK)
        subject.close("the share of a bin up to ε", after[small], before[small], allowed, 1)


@holds_for(gaussian_cases, "gaussian_normalize")
def gaussian_gives_equal_burstiness(subject: Subject, case: GaussianCase) -> None:
    """Rows without ties or bins up to ε end up equally bursty (Trichet, Eq. 4)."""
    ranks = 1.0 + np.argsort(case.x.reshape(-1, case.x.shape[-1])[0])
    rows = GaussianCase(np.stack([ranks, ranks[::-1] ** 3]), case.variance, {})
    flat, bursty = burstiness(_normalized(subject, rows))
    subject.close("the second row's variance", bursty, flat, 4 * _allowed(subject, case), 1)


@holds_for(gaussian_cases, "gaussian_normalize")
def gaussian_ignores_scale_and_bin_order(subject: Subject, case: GaussianCase) -> None:
    step = -1 if case.options["ties"] == "average" else 1  # ordinal ties go by the order
    plain = _normalized(subject, case)[..., ::step]
    changed = _normalized(subject, case._replace(x=case.x[..., ::step] / 64))
    subject.close("the second result", changed, plain, 2 * _allowed(subject, case), 1)


def _cases(domain: Domain) -> st.SearchStrategy[Case]:
    return st.tuples(vectors(domain), rhos(domain))


def _require_equal(
    subject: Subject, name: str, x: Floats, *more: object, terms: int = 0, **keywords: object
) -> None:
    """Compare each entry with the reference's, relative to its own size: nothing cancels here."""
    found, expected = (getattr(each, name)(x, *more, **keywords) for each in (subject, reference))
    allowed = rounding(subject.domain, terms + 4 * x.shape[-1])
    subject.close("the result", found, expected, allowed, np.abs(expected))


@holds_for(_cases, "power_normalize")
def power_equals_reference(subject: Subject, case: Case) -> None:
    (x, rho), terms = case, 500 if subject.domain.extreme else 8
    if subject.accepts("power_normalize", x, rho):
        _require_equal(subject, "power_normalize", x, rho, terms=terms)
    else:  # as a keyword, the domain can leave it out
        _require_equal(subject, "power_normalize", x, terms=terms, rho=rho)


@holds_for(vectors, "l2_normalize", cost=2)
def l2_equals_reference(subject: Subject, x: Floats) -> None:
    _require_equal(subject, "l2_normalize", x)


@holds_for(lambda domain: st.tuples(vectors(domain), st.floats(0.25, 4)), "la_normalize", cost=2)
def la_equals_reference(subject: Subject, case: Case) -> None:
    _require_equal(subject, "la_normalize", *case, terms=8)


@holds_for(vectors, "intra_normalize", cost=2)
def intra_equals_reference(subject: Subject, x: Floats) -> None:
    for block in (block for block in (1, 2, 3, 5) if x.shape[-1] % block == 0):
        subject.calls.clear()
        _require_equal(subject, "intra_normalize", x, block)


@holds_for(vectors, "standardize", cost=2)
def standardize_equals_reference(subject: Subject, x: Floats) -> None:
    least = 0 if subject.domain.extreme else 0.25  # libraries differ on an entry that never varied
    _require_equal(subject, "standardize", x, least + np.arange(x.shape[-1]) % 4 * 0.75)


def _histograms(subject: Subject, values: Floats) -> Iterator[tuple[Floats, Floats | None, Floats]]:
    """Yield x, y and each pair's Σx + Σy: first without y, then with one."""
    x = np.abs(values).reshape(-1, values.shape[-1])
    for y in (None, representable(x[:2, ::-1] / 3, subject.domain)):
        subject.calls.clear()
        yield x, y, np.add.outer(x.sum(axis=1), (x if y is None else y).sum(axis=1))


@holds_for(vectors, "chi2_distances", cost=2)
def chi2_distances_equal_reference(subject: Subject, values: Floats) -> None:
    for x, y, totals in _histograms(subject, values):
        found, allowed = subject.chi2_distances(x, y), rounding(subject.domain, 2 * x.shape[1])
        subject.close("the distance", found, reference.chi2_distances(x, y), allowed, totals)


@holds_for(vectors, "chi2_kernel", cost=2)
def chi2_kernel_equals_reference(subject: Subject, values: Floats) -> None:
    for x, y, totals in _histograms(subject, values):
        options = subject.domain.restrict({"gamma": 1 / (float(totals.max()) or 1)})
        found, expected = (each.chi2_kernel(x, y, **options) for each in (subject, reference))
        allowed = rounding(subject.domain, 4 * x.shape[1])
        subject.close(
            "the kernel", found, expected, allowed, np.maximum(options["gamma"] * totals, 1)
        )
