import numpy as np
import pytest
from sklearn.decomposition import PCA
from sklearn.mixture import GaussianMixture

from unburst import VLAD, BagOfWords, FisherVector, fast
from unburst.learning.vocabulary import converge, fit_centers, fit_mixture, fit_projection, merge
from unburst.reference.types import Mixture
from unburst.runtime.progress import Progress


def clusters(count=24, d=16, size=150):
    rng = np.random.default_rng(0)
    centers = rng.normal(0, 1.5, (count, d))
    return rng.normal(centers.repeat(size, axis=0)).astype(np.float32), centers


@pytest.mark.parametrize("unit", [1, 1e-33, 1e33])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_projection_is_the_whitened_pca_of_the_standardized_sample(dtype, unit):
    rng = np.random.default_rng(0)
    x = (unit * (1e3 + rng.normal(size=(3000, 6)) @ rng.normal(size=(6, 6)))).astype(dtype)
    plain = x.astype(float)
    expected = PCA(3, whiten=True).fit_transform((plain - plain.mean(0)) / plain.std(0))
    np.testing.assert_allclose(fit_projection(x, 3).apply(x), expected, atol=1e-4)


def test_projection_drops_directions_that_do_not_vary():
    x = np.random.default_rng(0).integers(0, 99, (3000, 2)) @ [[1, 0, 3, 0], [0, 1, 7, 0]] + 0.25
    assert fit_projection(x.astype(np.float32), 4).axes.shape == (4, 2)


@pytest.mark.parametrize("seed", range(3))
def test_mixture_finds_every_cluster(seed):
    x, centers = clusters()
    found = fit_mixture(1e7 + x.astype(float), len(centers), seed, Progress(False))
    assert len(set(fast.nearest_center(found.means - 1e7, centers))) == len(centers)
    np.testing.assert_allclose(found.weights, 1 / len(centers), rtol=0.1)


def test_fit_is_no_worse_than_scikit_learns():
    x, _ = clusters()
    theirs = GaussianMixture(24, covariance_type="diag", random_state=0).fit(x).score(x)
    assert fast.log_likelihood(x, *FisherVector(24).fit([x]).mixture_) / len(x) > theirs - 1e-4


def test_centers_are_their_descriptors_means():
    x = np.float32([[0, 0], [0, 2], [50, 50], [52, 50], [54, 50]])
    assert sorted(fit_centers(x, 2, 0, Progress(False)).tolist()) == [[0, 1], [52, 50]]


def test_rare_descriptors_are_found_among_repeated_ones():
    x = np.zeros((60_000, 1))
    x[[7, 40_000], 0] = 1, 2
    assert sorted(fit_centers(x, 3, 0, Progress(False))[:, 0]) == [0, 1, 2]


def test_merging_keeps_the_moments_of_the_closest_pair():
    three = Mixture(np.array([0.2, 0.6, 0.2]), np.array([[0.0], [9], [2]]), np.ones((3, 1)))
    np.testing.assert_allclose(np.column_stack(merge(three, 2)), [[0.4, 1, 2], [0.6, 9, 1]])


def test_lengthened_steps_get_further_than_plain_ones():
    x = np.random.default_rng(0).standard_t(3, (3000, 4))
    start = plain = Mixture(np.full(5, 0.2), x[:5], np.full((5, 4), 3.0))
    for _ in range(10):
        plain = fast.em_step(x, *plain)
    ours = converge(x, start, 1e-6, range(10))
    assert fast.log_likelihood(x, *ours) > fast.log_likelihood(x, *plain)


@pytest.mark.parametrize("kind", [BagOfWords, VLAD, FisherVector])
def test_a_sets_vector_does_not_depend_on_its_batch(kind):
    x, _ = clusters(size=400)
    sets = np.split(x, [5, 5, 300, 301, 5000, 5100, 5150, 9000])
    sets[6] = sets[6].astype(float)
    encoder = kind(4, normalization="power").fit(sets)
    with pytest.warns(UserWarning, match=r"X\[1\]"):
        together = encoder.transform(sets)
    assert not together[1].any()
    for row, each in zip(together, sets, strict=True):
        np.testing.assert_array_equal(row, encoder.normalize(encoder.sums([each])))
    sets[3] = np.full((2, 16), np.nan, np.float32)
    with pytest.raises(ValueError, match=r"X\[1\] must be finite"):
        encoder.transform(sets[2:])
