"""What the papers state, on the parts of the reference that have no fast twin."""

import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from sklearn.metrics.pairwise import chi2_kernel

from unburst import fast, reference
from unburst.reference import additive, approximation, bounds, gaussian, printed, variants
from unburst.reference.burstiness import burstiness, equally_bursty, keeps_order, sums_to_one
from unburst.reference.integral import cells_in
from unburst.reference.types import CellSums, WindowSet
from unburst.verify import strategies
from unburst.verify.scores import windows_of

repeatable = settings(max_examples=60, deadline=None, database=None, derandomize=True)
COUNTS = np.random.default_rng(0).geometric(0.3, 100) - 1.0
SIGNED = np.random.default_rng(1).normal(size=24) ** 3


def members(case):
    ends = zip(*windows_of(case.sums.mass.shape[:-1], within=case.windows), strict=True)
    return [CellSums(*(cells_in(values, *window) for values in case.sums)) for window in ends]


def test_profile_is_half_a_gaussian():
    ranks = np.arange(4000)
    density = gaussian.normal_density(ranks / 4000, 2 * 0.8)
    np.testing.assert_allclose(density, stats.norm.pdf(ranks / 4000, scale=1.6**0.5))
    np.testing.assert_allclose(gaussian.gaussian_profile(ranks, 0.8), density / density[0])
    assert gaussian.normal_density(ranks / 4000 / 2**0.5, 0.8).sum() == pytest.approx(
        1600, rel=0.01
    )


@pytest.mark.parametrize("epsilon", [0, 0.001, 0.02, 0.9])
def test_shares_keep_sum_and_order(epsilon):
    shares = gaussian.gaussian_shares(COUNTS, 0.1, epsilon)
    assert sums_to_one(shares)
    assert keeps_order(COUNTS, shares)


def test_burstiness_is_equal_but_not_the_variance():
    first, second = (gaussian.gaussian_shares(np.abs(SIGNED) ** power, 0.8) for power in (1, 5))
    assert equally_bursty(first, second)
    assert not equally_bursty(first, reference.la_normalize(np.abs(SIGNED), 1))
    assert burstiness(first) < 1 / len(first) < 0.8


def test_printed_rules_break_the_order():
    histogram = np.array([5.0, 3.0, 2.0])
    assert not keeps_order(histogram, variants.printed_normalize(histogram, 0.0047, 0.25))
    assert keeps_order(histogram, reference.gaussian_normalize(histogram, 0.0047, epsilon=0.25))
    ordinal = reference.gaussian_normalize(COUNTS, 0.1, ties="ordinal")
    assert not keeps_order(COUNTS, ordinal)
    np.testing.assert_allclose(variants.printed_normalize(COUNTS, 0.1), ordinal)


def test_variants_meet_the_plain_form():
    plain = reference.gaussian_normalize(SIGNED, 0.09)
    np.testing.assert_allclose(variants.weibull_normalize(SIGNED, 2, 0.6), plain)
    np.testing.assert_allclose(variants.signed_normalize(np.abs(SIGNED), 0.09), np.abs(plain))
    assert keeps_order(SIGNED, variants.signed_normalize(SIGNED, 0.09))
    np.testing.assert_allclose(variants.blend(SIGNED, 0.09, 1), plain)
    np.testing.assert_allclose(variants.blend(SIGNED, 0.09, 0), reference.l2_normalize(SIGNED))
    np.testing.assert_allclose(variants.intra_then_gaussian(SIGNED, 0.09, 24), plain)
    blocks = variants.gaussian_then_intra(SIGNED, 0.09, 6).reshape(4, 6)
    np.testing.assert_allclose(np.linalg.norm(blocks, axis=1), 0.5)


@pytest.mark.parametrize("impl", [reference, fast], ids=["reference", "fast"])
def test_chi2_equals_scikit_learn(impl):
    x = np.random.default_rng(0).poisson(0.5, (140, 270)).astype(np.float32)
    expected = chi2_kernel(x.astype(float), gamma=0.01)
    np.testing.assert_allclose(impl.chi2_kernel(x, gamma=0.01), expected)
    np.testing.assert_allclose(impl.chi2_kernel(x[:3], x, gamma=0.01), expected[:3])


@repeatable
@given(strategies.numbers((5,), 0, 1), strategies.numbers((5, 3), -2, 2), strategies.rhos())
def test_true_sqnorm_is_that_of_eq_4(q, g, rho):
    mass, average = approximation.mass_and_average(q, g)
    np.testing.assert_allclose(mass * average, q @ g, atol=1e-12)
    vector = approximation.discount(q @ g, mass, rho)
    assert approximation.true_sqnorm(q, g, rho) == pytest.approx(vector @ vector, abs=1e-9)


@repeatable
@given(st.integers(1, 12).flatmap(lambda cells: strategies.numbers((cells, 2), -3, 2)))
def test_maximum_subarray_is_the_best_window(score):
    start, stop, value = additive.maximum_subarray(score)
    windows = itertools.combinations(range(len(score) + 1), 2)
    assert value == pytest.approx(max(additive.additive_score(score[a:b]) for a, b in windows))
    assert value == pytest.approx(score[start:stop].sum())


@repeatable
@given(strategies.sums_cases())
def test_both_forms_of_the_score_agree(case):
    arguments = (*members(case)[-1][:2], case.scoring["rho"])
    assert printed.dot_as_average(*arguments) == pytest.approx(
        printed.dot_as_sum(*arguments), abs=1e-9
    )


@repeatable
@given(strategies.sums_cases())
def test_bounds_that_hold_as_printed(case):
    """Eq. 10, 15 and 16 always do, and f₁ and f₂ where no score is negative."""
    gains = case._replace(sums=case.sums._replace(score=np.abs(case.sums.score)))
    union, common = bounds.union_and_intersection(case.sums, case.windows)
    all_gains, rho = bounds.union_and_intersection(gains.sums, case.windows), case.scoring["rho"]
    most = additive.additive_bound(union.score, common.score).sum()
    least = max(printed.printed_l1(union, common, rho), printed.printed_l2(union, rho))
    dot = min(printed.printed_f1(*all_gains, rho), printed.printed_f2(all_gains[0], rho))
    for mass, score, sqnorm in members(case):
        assert additive.additive_score(score) <= most + 1e-9
        assert printed.dot_as_sum(mass, np.abs(score), rho) <= dot + 1e-9
        assert approximation.approximate_sqnorm(mass.sum(0), sqnorm.sum(0), rho) >= least - 1e-9


def test_printed_bound_fails():
    """The counterexamples of docs/theory/errata.md."""

    def cells(rows, ends):
        sums = CellSums(*np.array(rows, float).T[..., None])
        return sums, *bounds.union_and_intersection(sums, WindowSet(*np.array(ends)[:, None]))

    sums, union, common = cells([(1, -1, 1), (3, 0, 0)], [0, 0, 1, 2])
    assert printed.printed_f1(union, common, 0.5) == -1
    assert printed.dot_as_sum(*sums[:2], 0.5) == bounds.dot_bound(union, common, 0.5) == -0.5
    assert printed.printed_score_bound(union, common, 0.5) == -2
    assert (
        reference.window_scores(*sums, [0, 0], [1, 2]).max()
        == -1
        <= bounds.score_bound(union, common, 0.5)
    )

    sums, union, common = cells([(1, -1, 1), (1, -1, 1)], [0, 1, 1, 2])
    assert printed.printed_f2(union, 0.5) == pytest.approx(-(2**0.5))
    assert printed.dot_as_sum(sums.mass[:1], sums.score[:1], 0.5) == -1
    assert bounds.dot_bound(union, common, 0.5) >= -1


@pytest.mark.parametrize(("shift", "low", "high"), [(0, 0.8, 1.25), (0.5, 0, 0.2)])
def test_independence_alone_does_not_make_the_norm_right(shift, low, high):
    rng = np.random.default_rng(0)
    mixture = np.full(4, 0.25), rng.normal(0, 3, (4, 8)), np.ones((4, 8))
    x = mixture[1][rng.integers(4, size=(20, 400))] + rng.normal(shift, 1, (20, 400, 8))
    cells = np.array(
        [reference.cell_gradients(clip, np.arange(400) // 20, 20, *mixture)[1] for clip in x]
    )
    assert low < np.sum(cells**2) / np.sum(cells.sum(axis=1) ** 2) < high


def test_the_papers_setting_has_804000_entries():
    rng = np.random.default_rng(0)
    mixture = np.full(1000, 1e-3), rng.normal(size=(1000, 64)), np.ones((1000, 64))
    levels = [(1, 1, 1), (1, 1, 2), (1, 3, 1)]
    found = fast.pyramid_gradients(
        mixture[1][:3], rng.random((3, 3)), levels, *mixture, spatial=True
    )
    assert found.vectors.size == 804_000
