import numpy as np
import pytest
from scipy import sparse

from unburst import fast, reference


@pytest.mark.parametrize("impl", [reference, fast], ids=["reference", "fast"])
@pytest.mark.parametrize(
    ("x", "variance", "epsilon", "expected"),
    [
        ([0, 7, 2, 2, 40], 0.1, 0, [0, 0.584243, 0.347668, 0.347668, 0.645689]),
        ([-3, 1, 0, 2], 0.5, 0, [-0.606538, 0.535268, 0, 0.587877]),
        ([1, 9, 90, 0], 0.05, 0.02, [0.014128, 0.595331, 0.803356, 0]),
        ([0, 0], 0.5, 0.1, [0, 0]),
    ],
)
def test_known_values(impl, x, variance, epsilon, expected):
    found = impl.gaussian_normalize(x, variance, epsilon=epsilon)
    np.testing.assert_allclose(found, expected, atol=1e-6)


@pytest.mark.parametrize("ties", ["average", "ordinal"])
@pytest.mark.parametrize("kind", [sparse.csr_array, sparse.csr_matrix, sparse.coo_array])
@pytest.mark.parametrize("unit", [1, 0.37])
def test_sparse_stays_sparse(kind, ties, unit):
    x = unit * np.random.default_rng(0).integers(-3, 4, (9, 40)) * (np.arange(40) % 3 == 0)
    x[4] = 0
    given = kind(x)
    found = fast.gaussian_normalize(given, 0.1, epsilon=0.05, ties=ties)
    assert (found.format, found.nnz) == ("csr", given.nnz)
    expected = reference.gaussian_normalize(x, 0.1, epsilon=0.05, ties=ties)
    np.testing.assert_allclose(found.toarray(), expected, atol=1e-12)
    np.testing.assert_array_equal(given.toarray(), x)


def test_sparse_duplicates_and_stored_zeros():
    x = sparse.csr_array(([1.0, 0.0, 2.0, 2.0], [3, 1, 0, 3], [0, 4]), shape=(1, 5))
    expected = reference.gaussian_normalize([[2, 0, 0, 3, 0]], 0.1)
    np.testing.assert_allclose(fast.gaussian_normalize(x, 0.1).toarray(), expected)


@pytest.mark.parametrize("dtype", ["int32", "float32", "float64"])
@pytest.mark.large
def test_long_rows_in_several_tasks(dtype):
    x = np.random.default_rng(0).normal(0, 30, (70, 4000)).astype(dtype)
    expected = reference.gaussian_normalize(x, 0.05, epsilon=1e-4)
    np.testing.assert_allclose(fast.gaussian_normalize(x, 0.05, epsilon=1e-4), expected, rtol=1e-9)


@pytest.mark.parametrize("dtype", ["int32", "float32", "float64"])
def test_one_ranking_serves_every_setting(dtype):
    x = np.random.default_rng(0).normal(0, 3, (2, 3, 40)).astype(dtype)
    x[0, 0] = 1 + np.arange(40) % 7 * 2.0**-52  # as float64, these differ only in their last bits
    ranking, kept = fast.Ranking(x), x.copy()
    x[:] = 0
    for variance, options in ((0.02, {}), (1, {"epsilon": 0.02}), (0.1, {"ties": "ordinal"})):
        expected = reference.gaussian_normalize(kept, variance, **options)
        np.testing.assert_allclose(ranking.gaussian_normalize(variance, **options), expected)


@pytest.mark.parametrize("outlier", [1, 1e100])
def test_values_that_share_their_leading_bits(outlier):
    """The outlier leaves the radix sort no bits for the others."""
    x = 1 + np.random.default_rng(0).integers(0, 150, (2, 300)) * 2.0**-52
    x[1, :2] = outlier, 0
    for ties in ("average", "ordinal"):
        expected = reference.gaussian_normalize(x, 0.1, ties=ties)
        np.testing.assert_allclose(fast.gaussian_normalize(x, 0.1, ties=ties), expected)


@pytest.mark.parametrize("bad", [np.nan, -np.inf])
@pytest.mark.large
def test_a_bad_value_among_counts_is_named_by_its_place(bad):
    x = np.ones((3, 30, 4000))
    x[2, 20, 7] = bad
    with pytest.raises(ValueError, match=r"finite.*\(2, 20, 7\)"):
        fast.gaussian_normalize(x, 0.1)
