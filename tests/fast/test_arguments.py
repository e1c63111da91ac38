import inspect
import multiprocessing
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from unburst import fast, reference

X, ONES = np.arange(15.0).reshape(5, 3), np.ones((4, 2))
MIXTURE = (np.array([0.4, 0.6]), X[:2], 1 + X[:2])
SUMS = (ONES, ONES, ONES)


def spoiled(array, value):
    array = array.copy()
    array[-1, 1] = value
    return array


@pytest.mark.parametrize("impl", [reference, fast], ids=["reference", "fast"])
@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m: m.fisher_vector(spoiled(X, np.nan), *MIXTURE), r"nan at index \(4, 1\)"),
        (lambda m: m.fisher_vector(X.T, *MIXTURE), r"shape \(N, 3\).*got \(3, 5\)"),
        (lambda m: m.fisher_vector(X, MIXTURE[0], X[:2].T, MIXTURE[2].T), "must have shapes"),
        (lambda m: m.posteriors(X, MIXTURE[0], X[:2], X[:2]), "variances must be positive"),
        (lambda m: m.em_step(X, [1, 0], *MIXTURE[1:]), "weights must be positive"),
        (lambda m: m.bag_of_words(X + 1j, X), "real numbers"),
        (lambda m: m.bag_of_words(np.ma.masked_equal(X, 4), X), "masked"),
        (lambda m: m.bag_of_words(X, X[:0]), "centers must have shape"),
        (lambda m: m.gaussian_normalize(spoiled(X, np.inf), 0.5), "finite"),
        (lambda m: m.gaussian_normalize(X, 0), "variance must lie in"),
        (lambda m: m.gaussian_normalize(X, 1, epsilon=-1), "epsilon"),
        (lambda m: m.gaussian_normalize(X, 1, ties="dense"), "ties must be one of"),
        (lambda m: m.l2_normalize(3.0), "at least one bin"),
        (lambda m: m.power_normalize(X, 1.5), "rho"),
        (lambda m: m.cell_sums(X, np.arange(5), 4, *MIXTURE, np.ones(12)), "outside the grid"),
        (lambda m: m.cell_sums(X, np.arange(4), 4, *MIXTURE, np.ones(12)), "a row for each"),
        (lambda m: m.cell_sums(X, np.arange(5) / 2, 5, *MIXTURE, np.ones(12)), "whole numbers"),
        (lambda m: m.cell_sums(X, np.arange(5), 5, *MIXTURE, np.ones(6)), r"w must.*\(12,\)"),
        (lambda m: m.window_scores(*SUMS, [[2]], [[2]]), "window 0 needs"),
        (lambda m: m.window_scores(*SUMS, [[-1]], [[2]]), "window 0 needs"),
        (lambda m: m.window_scores(*SUMS, [[0]], [[5]]), "window 0 needs"),
        (lambda m: m.window_scores(*SUMS, [[0, 0]], [[1, 1]]), r"shape \(n, 1\)"),
        (lambda m: m.upper_bound(*SUMS, [2], [3], [1], [2]), "no window"),
        (lambda m: m.upper_bound(*SUMS, [0], [0], [1], [5]), "lie in the grid"),
        (lambda m: m.search(ONES, ONES[:3], ONES), "differ in shape"),
        (lambda m: m.search(-ONES, ONES, ONES), "mass must not be negative"),
        (lambda m: m.search(spoiled(ONES, 0), ONES, ONES), "score must be 0"),
        (lambda m: m.search(1e-200 * ONES, ONES, ONES), "per unit of mass"),
        (lambda m: m.search(*SUMS, rho=0), "rho"),
        (lambda m: m.search(*SUMS, bias=np.nan), "bias"),
        (lambda m: m.search(*SUMS, top=0), "top"),
        (lambda m: m.search(*SUMS, min_size=3, max_size=2), "exceeds"),
        (lambda m: m.search(*SUMS, min_size=(1, 1)), "one for each axis"),
        (lambda m: m.search(*SUMS, method="greedy"), "method must be one of"),
        (lambda m: m.exact_search(np.ones((2,) * 5), [1, 1]), "1 to 3 grid axes"),
        (lambda m: m.exact_search(1e-170 * ONES, [1, 1]), "largest magnitude"),
        (lambda m: m.exact_search(ONES, [1, 1, 1]), "w must have shape"),
    ],
)
def test_bad_argument_is_named(impl, call, message):
    with pytest.raises(ValueError, match=message):
        call(impl)


@pytest.mark.parametrize("name", [name for name in reference.__all__ if name.islower()])
def test_same_signature(name):
    def parameters(module):
        found = inspect.signature(getattr(module, name)).parameters.values()
        return [(each.name, each.kind, each.default) for each in found]

    assert parameters(fast) == parameters(reference)


def large_vector():
    return fast.fisher_vector(np.random.default_rng(0).normal(3, 3, (30_000, 3)), *MIXTURE)


def test_threads_do_not_change_a_bit():
    results = []
    try:
        for count in (1, 2, 5):
            fast.set_num_threads(count)
            assert fast.get_num_threads() == count
            results.append(large_vector())
        with ThreadPoolExecutor(3) as callers:
            results += callers.map(lambda _: large_vector(), range(3))
    finally:
        fast.set_num_threads(None)
    assert len({result.tobytes() for result in results}) == 1


@pytest.mark.skipif(sys.platform != "linux", reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_works_after_fork():
    expected = large_vector()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        np.testing.assert_array_equal(pool.apply_async(large_vector).get(60), expected)


@pytest.mark.parametrize(
    ("module", "unwanted"),
    [
        ("unburst.reference", {"numba", "sklearn", "scipy"}),
        ("unburst.cli.messages", {"numba", "sklearn"}),
        ("unburst.fast", {"sklearn"}),
        ("unburst.localizer", {"av", "cv2", "matplotlib", "hypothesis"}),
    ],
)
def test_imports_stay_light(module, unwanted):
    code = f"import sys, {module}; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not unwanted & set(loaded)
