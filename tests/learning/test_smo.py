import numpy as np
import pytest
from sklearn.svm import SVC

from unburst import reference
from unburst.learning import smo


def problem(count, width):
    """Some files do not count, and two equal ones have different labels."""
    rng = np.random.default_rng(0)
    target = np.append([1, -1], rng.choice([-1, -1, -1, 0, 1], count - 2))
    x = reference.l2_normalize(rng.normal(size=(count, width)) + 0.3 * target[:, None])
    x[1] = x[0]
    return x @ x.T, target


def libsvm_scores(kernel, target, c):
    used = np.flatnonzero(target)
    svm = SVC(C=c, kernel="precomputed", tol=1e-4).fit(kernel[np.ix_(used, used)], target[used])
    return svm.decision_function(kernel[:, used])


@pytest.mark.parametrize(("count", "width"), [(7, 20), (64, 100), (201, 100), (90, 3)])
def test_scores_are_libsvms_from_any_start(count, width):
    kernel, target = problem(count, width)
    solver, dual = smo.Solver(kernel), np.zeros(count)
    for c in (100, 1, 0.01, 10):
        dual, bias = solver.solve(c * target.astype(float), dual)
        assert abs(dual.sum()) < 1e-9
        assert np.all((dual * target >= 0) & (abs(dual) <= c * abs(target)))
        expected = libsvm_scores(kernel, target, c)
        np.testing.assert_allclose(kernel @ dual + bias, expected, atol=0.01)


def test_a_kernel_of_zeros_gives_the_larger_class():
    limits = np.array([1.0, -1, -1])
    assert smo.Solver(np.zeros((3, 3))).solve(limits, np.zeros(3))[1] == -1
