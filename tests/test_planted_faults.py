"""The properties must be able to fail."""

from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import Phase, given, seed, settings

from unburst import reference
from unburst.reference.integral import sum_from_corners
from unburst.reference.scores import approximate_score, rescale
from unburst.reference.types import Scoring
from unburst.verify import PROPERTIES


def deviations_for_variances(x, weights, means, variances):
    return reference.fisher_vector(x, weights, means, np.sqrt(variances))


def rescaled_large_bins(x, variance, **options):
    result = reference.gaussian_normalize(x, variance, **options)
    return reference.l2_normalize(result * (1 + np.abs(result)))


def ties_never_averaged(x, variance, *, epsilon, ties):
    return reference.gaussian_normalize(x, variance, epsilon=epsilon, ties="ordinal")


def plain_integral_sums(mass, score, sqnorm, start, stop, **scoring):
    tables = [reference.integral_sums(values) for values in (mass, score, sqnorm)]
    scores = []
    for ends in zip(start, stop, strict=True):
        q, s, m = (sum_from_corners(table, *ends) for table in tables)
        f = approximate_score(q.clip(0), s, m.clip(0), scoring["rho"])
        scores.append(rescale(f, ends[1] - ends[0], Scoring(**scoring)))
    return np.array(scores)


def score_of_the_union(mass, score, sqnorm, start_low, start_high, stop_low, stop_high, **scoring):
    return reference.window_scores(mass, score, sqnorm, [start_low], [stop_high], **scoring)[0]


def overlap_ignored(*sums, **options):
    return reference.search(*sums, **options | {"max_overlap": 0.0})


def pruning_that_loses_windows(*sums, method, **options):
    longest = options["max_size"] if method == "exhaustive" else options["min_size"]
    return reference.search(*sums, **options | {"max_size": longest})


@pytest.mark.parametrize(
    ("name", "function", "fault"),
    [
        ("fisher_vector_equals_reference", "fisher_vector", deviations_for_variances),
        ("gaussian_keeps_sum", "gaussian_normalize", rescaled_large_bins),
        ("gaussian_keeps_order", "gaussian_normalize", ties_never_averaged),
        ("window_scores_equal_reference", "window_scores", plain_integral_sums),
        ("no_window_exceeds_its_bound", "upper_bound", score_of_the_union),
        ("search_finds_the_best_windows", "search", overlap_ignored),
        ("branch_and_bound_equals_exhaustive", "search", pruning_that_loses_windows),
    ],
)
def test_fault_is_caught(name, function, fault):
    @seed(0)
    @settings(max_examples=500, deadline=None, database=None, phases=[Phase.generate])
    @given(PROPERTIES[name].cases)
    def holds(case):
        PROPERTIES[name].check(SimpleNamespace(**{function: fault}), case)

    with pytest.raises(AssertionError):
        holds()
