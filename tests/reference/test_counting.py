"""The audit's estimator, averaged over every sample that could be drawn."""

import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from unburst.reference import counting

COUNTS = st.tuples(st.integers(0, 9), st.integers(0, 9))  # the person's and the model's
STRATA = st.lists(
    st.lists(COUNTS, min_size=1, max_size=5).flatmap(
        lambda rows: st.tuples(st.just(np.array(rows, float)), st.integers(1, len(rows)))
    ),
    min_size=1,
    max_size=3,
)


def every_audit(strata, crowd=1.0):
    """Each stratum is its stretches' counts (N, 2), and the number that is drawn."""
    sizes, totals = np.array([(len(rows), rows[:, 1].sum()) for rows, _ in strata]).T
    stratum = np.repeat(range(len(strata)), [drawn for _, drawn in strata])
    for picks in itertools.product(*(itertools.combinations(*each) for each in strata)):
        yield counting.Audit(*np.vstack(picks).T, stratum, sizes, totals, crowd)


@settings(max_examples=60, deadline=None, database=None, derandomize=True)
@given(STRATA, st.floats(1, 9))
def test_the_total_is_unbiased_whatever_the_model_counts(strata, crowd):
    totals = [counting.total(each, counting.slopes(each)) for each in every_audit(strata, crowd)]
    assert np.mean(totals) == pytest.approx(sum(rows[:, 0].sum() for rows, _ in strata), abs=1e-9)


EXAMPLE = [
    (np.array([[0, 0], [1, 0], [0, 1], [2, 1], [0, 0]], float), 2),
    (np.array([[1, 2], [3, 3], [2, 6], [9, 8]], float), 3),
]


def test_a_slope_that_sees_its_own_stretch_is_biased():
    totals = [
        counting.total(each, np.full(5, counting.slope(each.y, each.x, 1)))
        for each in every_audit(EXAMPLE)
    ]
    assert abs(np.mean(totals) - 18) > 0.05


@pytest.mark.parametrize("slope", [0, 0.4, 1])
def test_the_variance_is_unbiased_for_a_fixed_slope(slope):
    audits, b = list(every_audit(EXAMPLE)), np.full(5, slope)
    spread = np.var([counting.total(each, b) for each in audits])
    assert np.mean([counting.variance(each, b) for each in audits]) == pytest.approx(spread)


def test_the_margin_is_the_score_interval_of_a_poisson_count():
    assert 10 + counting.margin(10, 1) == pytest.approx(18.41, abs=0.01)
    assert 10 - counting.margin(10, -1) == pytest.approx(5.43, abs=0.01)


def test_an_empty_sample_allows_for_misses_that_cluster_as_the_detections_do():
    empty = counting.Audit(*np.zeros((2, 10)), np.zeros(10, int), np.array([110]), np.zeros(1))
    highs = [counting.interval(empty._replace(crowd=c), np.zeros(10))[1] for c in (1, 5)]
    assert highs == pytest.approx([38.4, 192], rel=0.01)
