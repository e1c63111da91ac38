"""Properties of the usual normalizations, and of the χ² kernel."""

from collections.abc import Iterator

import numpy as np
from hypothesis import strategies as st

from .. import reference
from ..reference.types import Floats
from .domain import Domain
from .registry import holds_for
from .strategies import representable, rhos, vectors
from .subject import Subject
from .tolerances import rounding

Case = tuple[Floats, float]


def _cases(domain: Domain) -> st.SearchStrategy[Case]:
    return st.tuples(vectors(domain), rhos(domain))


def _require_equal(
    subject: Subject, name: str, x: Floats, *more: object, terms: int = 0, **keywords: object
) -> None:
    """Each entry is a few operations on a sum of non-negative terms, so nothing cancels."""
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
    """x and y, also x alone, with each pair's Σx + Σy."""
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
