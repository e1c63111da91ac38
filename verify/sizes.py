"""A few large cases, which cross block boundaries and make small number types overflow."""

import numpy as np
from hypothesis import strategies as st

from .cells import cell_sums_equal_reference
from .domain import Domain
from .encoding import fisher_vector_equals_reference, words_are_counted_once
from .normalization import gaussian_equals_reference
from .registry import holds_for
from .searching import exact_search_finds_the_best_windows
from .strategies import (
    Encoding,
    GaussianCase,
    VectorsCase,
    encodings,
    gaussian_cases,
    representable,
    vectors_cases,
)
from .subject import Subject

_SHAPES = ((4200, 12, 2), (20, 8, 128), (300, 300, 3))  # N, K, d
_COST = 34


def _large_encodings(domain: Domain) -> st.SearchStrategy[tuple[Encoding, ...]]:
    return st.tuples(*(encodings(domain, shape) for shape in _SHAPES))


@holds_for(_large_encodings, "bag_of_words", cost=_COST)
def large_bags_equal_reference(subject: Subject, cases: tuple[Encoding, ...]) -> None:
    for case in cases:
        subject.calls.clear()
        words_are_counted_once(subject, case)


@holds_for(_large_encodings, "fisher_vector", cost=_COST)
def large_fisher_vectors_equal_reference(subject: Subject, cases: tuple[Encoding, ...]) -> None:
    for case in cases:
        subject.calls.clear()
        fisher_vector_equals_reference(subject, case)


@holds_for(_large_encodings, "cell_sums", cost=_COST)
def large_cell_sums_equal_reference(subject: Subject, cases: tuple[Encoding, ...]) -> None:
    for case in cases:
        subject.calls.clear()
        cell_sums_equal_reference(subject, case)


@holds_for(gaussian_cases, "gaussian_normalize", cost=10)
def long_rows_equal_reference(subject: Subject, case: GaussianCase) -> None:
    x = representable(np.resize(case.x, 700) * (1 + np.arange(700) % 31), subject.domain)
    options = case.options | {"epsilon": case.options["epsilon"] * case.x.shape[-1] / len(x)}
    gaussian_equals_reference(subject, GaussianCase(x, case.variance, options))


@holds_for(vectors_cases, "exact_search", cost=10)
def long_vectors_equal_reference(subject: Subject, case: VectorsCase) -> None:
    entry, factor = np.arange(600) % len(case.w), 1 + np.arange(600) % 7
    longer = case._replace(cell_vectors=case.cell_vectors[..., entry] * factor, w=case.w[entry])
    exact_search_finds_the_best_windows(subject, longer)
