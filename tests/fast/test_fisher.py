import numpy as np
import pytest
from skimage.feature import fisher_vector as skimage_fisher_vector
from sklearn.mixture import GaussianMixture

from unburst import fast, reference

both = pytest.mark.parametrize("impl", [reference, fast], ids=["reference", "fast"])


def relative_error(found, expected):
    return np.linalg.norm(found - expected) / np.linalg.norm(expected)


def means_then_variances(vector, components):
    """The peers' layout, [M, S]."""
    return vector.reshape(components, 2, -1).swapaxes(0, 1)


def sample(count=500, components=5, d=4, seed=0):
    rng = np.random.default_rng(seed)
    weights, means = rng.dirichlet(np.full(components, 3)), rng.normal(0, 2, (components, d))
    variances = rng.uniform(0.3, 3, (components, d))
    k = rng.choice(components, count, p=weights)
    return rng.normal(means[k], np.sqrt(variances[k])), reference.Mixture(weights, means, variances)


@both
def test_equals_vlfeat(impl, data):
    peers = np.load(data / "formats" / "fisher_peers.npz")
    vector = impl.fisher_vector(*(peers[name] for name in ("X", "weights", "means", "variances")))
    assert relative_error(vector, peers["paper"]) < 1e-6
    plain = means_then_variances(vector, len(peers["weights"])).ravel() / len(peers["X"])
    assert relative_error(plain, peers["vlfeat_plain_f64"]) < 1e-5
    improved = impl.l2_normalize(impl.power_normalize(plain))
    assert relative_error(improved, peers["vlfeat_improved_f64"]) < 1e-4


@both
@pytest.mark.parametrize("d", [4, 5], ids=["K > d", "K = d"])
def test_equals_scikit_image(impl, d):
    x, _ = sample(d=d)
    gmm = GaussianMixture(5, covariance_type="diag", random_state=0).fit(x[:200])
    theirs = skimage_fisher_vector(x, gmm)[5:]
    m, s = means_then_variances(
        impl.fisher_vector(x, gmm.weights_, gmm.means_, gmm.covariances_), 5
    )
    assert relative_error(np.concatenate([m, -s]).ravel() / len(x), theirs) < 1e-6


@both
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_em_step_equals_scikit_learn(impl):
    x, start = sample()
    gmm = GaussianMixture(5, covariance_type="diag", max_iter=1, reg_covar=0)
    gmm.set_params(weights_init=start.weights, means_init=start.means)
    gmm.set_params(precisions_init=1 / start.variances).fit(x)
    new = impl.em_step(x, *start)
    for ours, theirs in zip(new, (gmm.weights_, gmm.means_, gmm.covariances_), strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-5)
    assert impl.log_likelihood(x, *new) == pytest.approx(gmm.score(x) * len(x))


@pytest.mark.large
def test_dropped_posteriors_do_not_add_up():
    """Samples of the mixture itself have the shortest vector for their number."""
    x, mixture = sample(100_000, components=32, d=8)
    expected = reference.fisher_vector(x, *mixture)
    assert relative_error(fast.fisher_vector(x, *mixture), expected) < 1e-5


@pytest.mark.parametrize("far", [100, 1e6, 1e25])
def test_far_descriptor(far):
    x, mixture = sample(3)
    expected = reference.fisher_vector(x + far, *mixture)
    assert np.isfinite(expected).all()
    assert relative_error(fast.fisher_vector(x + far, *mixture), expected) < 1e-6


@pytest.mark.parametrize("spacing", [1e3, 1e6, 1e12])
def test_near_neighbours_among_distant_components(spacing):
    """float32 cannot tell the neighbours apart, so screening must keep them all."""
    x, (weights, means, variances) = sample(components=20)
    means[::2] += spacing
    x[::2] += spacing
    expected = reference.fisher_vector(x, weights, means, variances)
    assert relative_error(fast.fisher_vector(x, weights, means, variances), expected) < 1e-6
    np.testing.assert_array_equal(fast.nearest_center(x, means), reference.nearest_center(x, means))


@both
@pytest.mark.parametrize(
    ("dtype", "offset"), [("uint8", 100), ("float16", 0), ("float32", 1e6), (">f8", 0), (">i2", 0)]
)
def test_any_number_type(impl, dtype, offset):
    x, (weights, means, variances) = sample()
    x, means = (x + offset).astype(dtype), means + offset
    expected = reference.fisher_vector(x.astype(float), weights, means, variances)
    allowed = 1e-5 if dtype == "float32" else 1e-6
    assert relative_error(impl.fisher_vector(x, weights, means, variances), expected) < allowed
    counts = reference.bag_of_words(x.astype(float), means)
    np.testing.assert_array_equal(impl.bag_of_words(x, means), counts)


def test_any_memory_layout(tmp_path):
    x, mixture = sample()
    np.save(tmp_path / "x.npy", x)
    mapped = np.load(tmp_path / "x.npy", mmap_mode="r")
    for form in (np.asfortranarray(x), np.repeat(x, 2, axis=1)[:, ::2], mapped, x.tolist()):
        found = fast.fisher_vector(form, *map(np.asfortranarray, mixture))
        np.testing.assert_allclose(found, fast.fisher_vector(x, *mixture), rtol=1e-12)


@both
def test_classifiers_share_one_pass(impl):
    x, mixture = sample()
    rng = np.random.default_rng(1)
    cells, w = rng.integers(0, 3, (len(x), 2)), rng.normal(size=(3, 40))
    together = impl.cell_sums(x, cells, (3, 4), *mixture, w)
    alone = [impl.cell_sums(x, cells, (3, 4), *mixture, row).score for row in w]
    np.testing.assert_allclose(together.score, alone)


@pytest.mark.large
def test_cells_of_many_descriptors_add_up_to_the_whole():
    x, mixture = sample(20_000)
    cells = np.random.default_rng(1).geometric(0.5, len(x)).clip(max=9)
    mass, vectors = fast.cell_gradients(x, cells, 10, *mixture)
    np.testing.assert_allclose(mass.sum(axis=1), np.bincount(cells, minlength=10), rtol=1e-6)
    assert relative_error(vectors.sum(axis=0), fast.fisher_vector(x, *mixture)) < 1e-10


@pytest.mark.parametrize("d", [1, 7, 64])
def test_screening_keeps_centers_that_int16_cannot_tell_apart(d):
    rng = np.random.default_rng(d)
    centers = rng.normal(size=(5, d)).repeat(7, axis=0) + rng.normal(0, 3e-5, (35, d))
    x = rng.normal(size=(150, d))
    expected = reference.nearest_center(x, centers)
    np.testing.assert_array_equal(fast.nearest_center(x, centers), expected)
