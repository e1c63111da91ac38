"""The oracle must be able to fail: each fault is caught at the default effort, on every seed."""

import math
import os
import re
from types import SimpleNamespace

import numpy as np
import pytest

from unburst import reference
from unburst.reference import bounds, checks, printed, variants
from unburst.reference.approximation import approximate_score
from unburst.reference.integral import sum_from_corners
from unburst.reference.mixture import log_joint
from unburst.reference.scores import rescale
from unburst.reference.types import Scoring, Windows
from unburst.verify import Domain, properties_for

SEEDS = range(int(os.environ.get("UNBURST_FAULT_SEEDS", "3")))
FAULTS = {}


def fault(function, **domain):
    def plant(wrong):
        FAULTS[wrong.__name__] = (function, wrong, Domain(**domain))
        return wrong

    return plant


def ignoring(function, keyword):
    def wrong(*arguments, **options):
        options.pop(keyword, None)
        return getattr(reference, function)(*arguments, **options)

    wrong.__name__ = f"{function}_ignores_{keyword}"
    fault(function)(wrong)


for function, keywords in {
    "gaussian_normalize": ["epsilon", "ties"],
    "window_scores": ["rho", "bias", "size_power"],
    "upper_bound": ["rho", "bias", "size_power"],
    "search": ["min_size", "max_size", "top", "max_overlap", "size_power"],
    "exact_search": ["rho", "max_size", "max_overlap"],
}.items():
    for keyword in keywords:
        ignoring(function, keyword)


def bound_from(score_bound, size=max):
    def upper_bound(mass, score, sqnorm, *ends, rho=0.5, bias=0.0, size_power=0.0):
        windows = checks.window_set(ends, mass.shape[:-1])
        cells = bounds.union_and_intersection(checks.cell_sums(mass, score, sqnorm), windows)
        f, scoring = score_bound(*cells, rho), Scoring(rho, bias, size_power)
        lengths = np.maximum(ends[2] - ends[1], 1), ends[3] - ends[0]
        return size([rescale(f, each, scoring) for each in lengths])

    upper_bound.__name__ = score_bound.__name__
    return fault("upper_bound")(upper_bound)


def over(dot, sqnorm):
    return dot and (dot / math.sqrt(sqnorm) if sqnorm > 0 and dot < math.inf else math.inf)


def over_valid_norm(dot, *cells_and_rho):
    sqnorm = bounds.sqnorm_lower_bound if dot > 0 else bounds.sqnorm_upper_bound
    return over(dot, sqnorm(*cells_and_rho))


# Each of these is the valid bound with one printed part in it.
@bound_from
def printed_f1(union, common, rho):
    dot = printed.printed_f1(union, common, rho)
    return over_valid_norm(min(dot, bounds.dot_bound(union, common, rho)), union, common, rho)


@bound_from
def printed_f2(union, common, rho):
    if len(common.mass):
        return bounds.score_bound(union, common, rho)
    return over_valid_norm(printed.printed_f2(union, rho), union, common, rho)


@bound_from
def printed_l1_for_a_loss(union, common, rho):
    return over(bounds.dot_bound(union, common, rho), printed.printed_l1(union, common, rho))


@bound_from
def printed_f2_over_l2(union, common, rho):
    whole = bounds.score_bound if len(common.mass) else printed.printed_score_bound
    return whole(union, common, rho)


bound_from(printed.printed_score_bound)


@bound_from
def score_of_the_union(union, _, rho):
    return approximate_score(*(values.sum(axis=0) for values in union), rho)


@bound_from
def absent_components_left_out_of_the_largest_norm(union, common, rho):
    dot, present = bounds.dot_bound(union, common, rho), common.mass.any(axis=0)
    if dot >= 0:
        return bounds.score_bound(union, common, rho)
    return over(
        dot, bounds.sqnorm_upper_bound(union._replace(sqnorm=union.sqnorm * present), common, rho)
    )


@bound_from
def bound_that_says_nothing(*_):
    return math.inf


def rescaled_at_the_largest_size_only(*cells_and_rho):
    return bounds.score_bound(*cells_and_rho)


bound_from(rescaled_at_the_largest_size_only, size=lambda values: values[-1])


def scores_from_corners(sums, start, stop, shift=0, rho=0.5, bias=0.0, size_power=0.0):
    tables, scores = [reference.integral_sums(values) for values in sums], []
    for first, last in zip(start, stop, strict=True):
        q, s, m = (sum_from_corners(table, (first - shift).clip(0), last) for table in tables)
        f = approximate_score(q.clip(0), s, m.clip(0), rho)
        scores.append(rescale(f, last - first, Scoring(rho, bias, size_power)))
    return np.array(scores)


@fault("window_scores", axes=1)
def integral_sums_off_by_one(mass, score, sqnorm, start, stop, **scoring):
    return scores_from_corners((mass, score, sqnorm), start, stop, shift=1, **scoring)


@fault("window_scores")
def integral_sums_leave_a_residue(mass, score, sqnorm, start, stop, **scoring):
    return scores_from_corners((mass, score, sqnorm), start, stop, **scoring)


@fault("window_scores")
def bias_after_rescaling(*arguments, bias=0.0, **scoring):
    return reference.window_scores(*arguments, **scoring) + bias


@fault("window_scores")
def small_constant_added_to_the_mass(mass, *rest, **scoring):
    return reference.window_scores(mass + 1e-8 * (mass > 0), *rest, **scoring)


@fault("window_scores")
def wrong_default(*arguments, rho=1.0, **scoring):
    return reference.window_scores(*arguments, rho=rho, **scoring)


@fault("fisher_vector")
def deviations_for_variances(x, weights, means, variances):
    return reference.fisher_vector(x, weights, means, np.sqrt(variances))


@fault("fisher_vector")
def variance_gradient_with_the_other_sign(x, *mixture):
    return (reference.fisher_vector(x, *mixture).reshape(-1, 2, x.shape[1]) * [[1], [-1]]).ravel()


@fault("fisher_vector")
def averaged(x, *mixture):
    return reference.fisher_vector(x, *mixture) / max(len(x), 1)


@fault("fisher_vector")
def means_before_all_variances(x, *mixture):
    return reference.fisher_vector(x, *mixture).reshape(-1, 2, x.shape[1]).swapaxes(0, 1).ravel()


@fault("fisher_vector")
def last_block_dropped(x, *mixture):
    return reference.fisher_vector(x[: len(x) // 64 * 64 or None], *mixture)


@fault("fisher_vector", dtype="float32")
def one_percent_too_long(x, *mixture):
    return 1.01 * reference.fisher_vector(x, *mixture)


def fisher_from(q, x, weights, means, variances):
    z = (x[:, None] - means) / np.sqrt(variances)
    terms = np.concatenate([z, (z**2 - 1) / 2**0.5], axis=2) / np.sqrt(weights)[:, None]
    return np.einsum("nk,nkj->kj", q, terms).ravel()


@fault("fisher_vector")
def posteriors_cut_at_one_percent(x, *mixture):
    q = reference.posteriors(x, *mixture)
    return fisher_from(q * (q > 0.01), x, *mixture)


@fault("fisher_vector")
def far_descriptor_underflows(x, *mixture):
    density = np.exp(log_joint(x, mixture))
    return fisher_from(density / (density.sum(axis=1, keepdims=True) + 1e-300), x, *mixture)


@fault("fisher_vector", extreme=True)
def offset_lost_in_float32(x, weights, means, variances):
    return reference.fisher_vector(np.float32(x), weights, np.float32(means), variances)


@fault("cell_sums")
def norm_for_sqnorm(*arguments):
    sums = reference.cell_sums(*arguments)
    return sums._replace(sqnorm=np.sqrt(sums.sqnorm))


@fault("cell_sums")
def sqnorm_of_each_descriptor(x, cells, grid, *rest):
    sums = reference.cell_sums(x, cells, grid, *rest)
    alone = [reference.cell_sums(x[[n]], cells[[n]], grid, *rest).sqnorm for n in range(len(x))]
    return sums._replace(sqnorm=sum(alone, 0 * sums.sqnorm))


@fault("bag_of_words")
def nearest_by_l1(x, centers):
    return np.bincount(np.abs(x[:, None] - centers).sum(2).argmin(1), minlength=len(centers))


@fault("bag_of_words")
def unused_last_words_left_out(x, centers):
    return np.bincount(reference.nearest_center(x, centers))


@fault("gaussian_normalize")
def sign_lost(x, variance, **options):
    return np.abs(reference.gaussian_normalize(x, variance, **options))


@fault("gaussian_normalize")
def half_for_the_quarter(x, variance, **options):
    return reference.gaussian_normalize(x, variance / 2, **options)


@fault("gaussian_normalize")
def printed_epsilon_rule(x, variance, *, epsilon=0.0, ties="average"):
    if ties == "average":
        return reference.gaussian_normalize(x, variance, epsilon=epsilon)
    return np.sign(x) * np.apply_along_axis(
        variants.printed_normalize, -1, abs(x), variance, epsilon
    )


@fault("gaussian_normalize")
def counts_on_epsilon_are_changed(x, variance, *, epsilon=0.0, **options):
    return reference.gaussian_normalize(x, variance, epsilon=epsilon * (1 - 2e-6), **options)


@fault("search")
def pruning_loses_long_windows(*sums, method="auto", **options):
    if method == "branch_and_bound":
        options["max_size"] = options.get("min_size", 1)
    return reference.search(*sums, **options)


@fault("search")
def ties_go_to_the_last(mass, score, sqnorm, **options):
    flipped = (np.flip(values, tuple(range(mass.ndim - 1))) for values in (mass, score, sqnorm))
    start, stop, value = reference.search(*flipped, **options)
    return Windows(mass.shape[:-1] - stop, mass.shape[:-1] - start, value)


@fault("search")
def empty_windows_are_reported(mass, score, sqnorm, **options):
    return reference.search(mass + 1e-30 * (mass == 0), score, sqnorm, **options)


@fault("exact_search")
def inclusive_stop(*arguments, **options):
    found = reference.exact_search(*arguments, **options)
    return found._replace(stop=found.stop - 1)


@fault("exact_search", rho=0.5)
def cancelled_windows_are_reported(vectors, w, **options):
    marked = np.append(vectors, 1e-100 * vectors.any(axis=-1, keepdims=True), axis=-1)
    return reference.exact_search(marked, np.append(w, 0), **options)


@fault("window_thumbnails", also="window_thumbnails")
def samples_are_sums(picture, start, stop, **options):
    found = reference.window_thumbnails(picture, start, stop, **options)
    return (found.T * np.prod(np.subtract(stop, start), axis=1)).T


@fault("window_thumbnails", also="window_thumbnails")
def thumbnails_are_mirrored(*arguments, **options):
    return reference.window_thumbnails(*arguments, **options)[:, ::-1]


@fault("window_thumbnails", also="window_thumbnails")
def the_edge_is_repeated_beyond_the_grid(picture, start, stop, **options):
    wide = np.pad(picture, [(1, 1)] * (picture.ndim - 1) + [(0, 0)], "edge")
    return reference.window_thumbnails(wide, start + 1, stop + 1, **options)


@fault("window_thumbnails", also="window_thumbnails")
def the_context_is_left_out(*arguments, context=0.0, **options):
    return reference.window_thumbnails(*arguments, **options)


@fault("em_step", also="em_step")
def variances_about_the_old_means(x, weights, means, variances, **options):
    new = reference.em_step(x, weights, means, variances, **options)
    return new._replace(variances=new.variances + (new.means - means) ** 2)


@fault("em_step", also="em_step")
def variances_without_a_floor(*arguments, min_variance=None):
    return reference.em_step(*arguments, min_variance=1e-300)


@fault("vlad", also=["vlad", "sample_weight"])
def vlad_ignores_weights(x, centers, sample_weight=None):
    return reference.vlad(x, centers)


@fault("fisher_vector", extreme=True)
def empty_input_gives_nan(x, *mixture):
    return reference.fisher_vector(x, *mixture) * (1 if len(x) else np.nan)


def improved(vector, rho=0.5):
    return reference.l2_normalize(reference.power_normalize(vector, rho))


@fault("fisher_vector", normalized=True)
def normalized_with_another_power(*arguments):
    return improved(reference.fisher_vector(*arguments), 0.501)


@fault("fisher_vector", normalized=True)
def normalized_with_faint_posteriors_cut(*arguments):
    return improved(posteriors_cut_at_one_percent(*arguments))


@fault("fisher_vector", normalized=True)
def normalized_before_the_root_only(*arguments):
    return reference.power_normalize(reference.l2_normalize(reference.fisher_vector(*arguments)))


@fault("fisher_vector", normalized=True)
def normalized_with_the_other_sign(*arguments):
    return -improved(reference.fisher_vector(*arguments))


@fault("vlad", also="vlad", normalized=["intra", "l2"])
def blocks_are_not_normalized(x, centers):
    return reference.l2_normalize(reference.vlad(x, centers))


@fault("bag_of_words", normalized={"bag_of_words": "l1"})
def shares_of_smoothed_counts(x, centers):
    return reference.la_normalize(reference.bag_of_words(x, centers) + 1e-6, 1)


# Only to save time: these faults pass the properties that come before.
TRIED_FIRST = {
    "absent_components_left_out_of_the_largest_norm": "bound_holds_if_a_component_may_be_absent",
    "bound_that_says_nothing": "bound_is_exact_on_one_window",
    "last_block_dropped": "large_fisher_vectors_equal_reference",
    "pruning_loses_long_windows": "branch_and_bound_equals_exhaustive",
    "ties_go_to_the_last": "ties_go_to_the_smallest_then_the_first",
}


@pytest.mark.parametrize("name", FAULTS)
def test_fault_is_caught(name):
    function, wrong, domain = FAULTS[name]
    module = SimpleNamespace(**{function: wrong})
    tried = sorted(properties_for(module, domain), key=lambda c: str(c) != TRIED_FIRST.get(name))
    for seed in SEEDS:
        runs = (
            (c, c.outcome(module, random_seed=seed, domain=domain, shrink_steps=0)) for c in tried
        )
        catcher, failure = next(((c, run.failure) for c, run in runs if run.failure), (None, None))
        assert failure, f"missed with seed {seed}"
        assert not re.search(r"^# \w+Error", failure, re.MULTILINE), "a crash tests nothing"
        tried.sort(key=lambda check: check is not catcher)  # the next seed tries it first
