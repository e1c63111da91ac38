import pickle

import numpy as np
import pytest
from scipy import io, sparse
from sklearn.base import clone, is_classifier
from sklearn.cluster import KMeans
from sklearn.exceptions import NotFittedError
from sklearn.mixture import GaussianMixture
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC
from sklearn.utils import estimator_html_repr
from sklearn.utils.estimator_checks import check_estimator
from sklearn.utils.validation import check_is_fitted
from synthetic import descriptor_sets

from unburst import (
    VLAD,
    BagOfWords,
    Classifier,
    FisherVector,
    GaussianNormalizer,
    InputWarning,
    Localizer,
    Weighted,
    reference,
)

X, Y = descriptor_sets(10, seed=0)
ALL = np.concatenate(X)
encoders = pytest.mark.parametrize("kind", [BagOfWords, FisherVector, VLAD])


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
def test_normalizer_passes_scikit_learns_checks():
    check_estimator(GaussianNormalizer())


def test_normalizer_keeps_sparse_input_sparse():
    x = sparse.random_array((6, 50), density=0.2, rng=0, format="csc")
    found = GaussianNormalizer(0.05, 0.02).fit_transform(x)
    assert (found.format, found.nnz) == ("csr", x.nnz)
    expected = reference.gaussian_normalize(x.toarray(), 0.05, epsilon=0.02)
    np.testing.assert_allclose(found.toarray(), expected)


@encoders
def test_grid_search_over_a_pipeline(kind):
    pipeline = make_pipeline(kind(16), GaussianNormalizer(), LinearSVC())
    search = GridSearchCV(pipeline, {"gaussiannormalizer__variance": [0.02, 0.5]}, cv=2).fit(X, Y)
    assert pickle.loads(pickle.dumps(search)).score(*descriptor_sets(5, seed=1)) > 0.9


def test_grid_search_over_a_classifier():
    numbers = np.unique(Y, return_inverse=True)[1] * 5  # 10 sorts before 5 as text
    search = GridSearchCV(Classifier(normalization="power"), {"components": [1, 4]}, cv=2)
    assert search.fit(X, numbers).classes_.tolist() == [0, 5, 10]
    np.testing.assert_array_equal(search.predict(X), numbers)


def test_encoders_give_the_references_sums():
    fisher, words, vlad = FisherVector(3).fit(X), BagOfWords(5).fit(X), VLAD(5).fit(X)
    for encoder, expected in (
        (fisher, reference.fisher_vector(X[1], *fisher.mixture_)),
        (words, reference.bag_of_words(X[1], words.centers_)),
        (vlad, reference.vlad(X[1], vlad.centers_)),
    ):
        np.testing.assert_allclose(encoder.transform(X)[1], expected, atol=1e-4)
        powered = reference.l2_normalize(reference.power_normalize(encoder.transform(X)))
        np.testing.assert_allclose(encoder.set_params(normalization="power").transform(X), powered)


def test_centers_are_as_good_as_scikit_learns():
    for words in (8, 300):
        theirs = KMeans(words, n_init=1, random_state=0).fit(ALL)
        centers = BagOfWords(words).fit(X).centers_
        inertia = np.sum((ALL - centers[reference.nearest_center(ALL, centers)]) ** 2)
        assert inertia < 1.2 * theirs.inertia_


@encoders
def test_weights_count_as_repeats(kind):
    encoder, repeats = kind(4).fit(X), np.arange(len(X[0])) % 3
    found = encoder.transform([Weighted(X[0], repeats), np.repeat(X[0], repeats, axis=0)])
    np.testing.assert_allclose(*found, atol=1e-9)


def test_a_vocabulary_ignores_what_has_no_weight():
    encoder = BagOfWords(4).fit([Weighted(X[0] + 1000, np.zeros(len(X[0]))), *X])
    assert np.abs(encoder.centers_).max() < 100


def test_vocabularies_fitted_elsewhere_survive_cloning():
    gmm = GaussianMixture(3, covariance_type="diag", random_state=0).fit(ALL)
    expected = reference.fisher_vector(X[0], gmm.weights_, gmm.means_, gmm.covariances_)
    for given in (gmm, (gmm.weights_, gmm.means_, gmm.covariances_)):
        found = clone(FisherVector(mixture=given)).fit_transform(X[:1])[0]
        np.testing.assert_allclose(found, expected, atol=1e-4)
    kmeans = KMeans(4, n_init=1, random_state=0).fit(ALL)
    counts = clone(BagOfWords(centers=kmeans)).fit_transform(X[:1])[0]
    np.testing.assert_array_equal(counts, np.bincount(kmeans.predict(X[0]), minlength=4))


def test_vlfeats_mixture(data):
    saved = io.loadmat(data / "formats" / "vlfeat_gmm.mat")
    x = saved["means"].T[:5] + 0.1 * np.sqrt(saved["covariances"].T[:5])
    expected = reference.fisher_vector(
        x, saved["priors"][:, 0], saved["means"].T, saved["covariances"].T
    )
    found = FisherVector(mixture=saved).fit_transform([x])[0]
    assert np.linalg.norm(found - expected) < 1e-4 * np.linalg.norm(expected)


def test_units_do_not_change_the_fisher_vector():
    units = 10.0 ** np.arange(-3, 3)
    plain, scaled = (FisherVector(3).fit_transform([x * u for x in X]) for u in (1, units))
    np.testing.assert_allclose(scaled, plain, atol=1e-3)


@encoders
def test_no_descriptors_give_zeros_and_a_warning(kind):
    with pytest.warns(InputWarning, match=r"X\[0, 1, 2\]"):
        assert not kind(4).fit([None, *X]).transform([X[0][:0], [], None]).any()


@encoders
def test_repeated_and_too_few_descriptors(kind):
    with pytest.warns(InputWarning, match="differ"):
        assert np.isfinite(kind(4).fit_transform([np.eye(101, 2)[:, :1]])).all()
    with pytest.raises(ValueError, match="3 descriptors cannot fit 4"):
        kind(4).fit([X[0][:3]])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: VLAD(2).fit(X[0]), r"list of arrays.*X\[0\] has shape \(6,\)"),
        (lambda: VLAD(2).fit(X).transform([X[0][:, :3]]), r"\(N, 6\)"),
        (lambda: VLAD(2).fit([X[0], X[1] * np.nan]), r"X\[1\] must be finite"),
        (lambda: VLAD(0).fit(X), "n_words must be"),
        (lambda: VLAD().transform(X), "not fitted"),
        (lambda: BagOfWords(normalization="intra").fit(X), "normalization must be"),
        (lambda: FisherVector(mixture=GaussianMixture().fit(ALL)).fit(X), "covariance_type"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.parametrize("kind", [BagOfWords, VLAD, FisherVector])
def test_sums_of_chunks_merge(kind):
    rng = np.random.default_rng(0)
    x, weights = rng.normal(2, 3, (300, 4)), rng.random(300)
    encoder = kind(3, normalization="power").fit([x])
    chunks = (Weighted(x[rows], weights[rows]) for rows in np.split(np.arange(300), [0, 70, 200]))
    merged = encoder.sums([next(chunks), next(chunks)]) + encoder.sums(chunks) + encoder.sums([])
    assert encoder.normalize(merged) == pytest.approx(encoder.transform([Weighted(x, weights)])[0])
    with pytest.raises(ValueError, match=r"X\[1\] has shape"):
        encoder.sums([x, x[:, :2]])
    with pytest.raises(ValueError, match="sums must have shape"):
        encoder.normalize(merged[1:])


def test_scikit_learn_takes_the_two_models_for_its_own():
    classifier = Classifier(components=4)
    assert (is_classifier(classifier), is_classifier(Localizer())) == (True, False)
    assert repr(clone(classifier).set_params(seed=3)) == "Classifier(components=4, seed=3)"
    assert "Classifier(components=4)" in estimator_html_repr(make_pipeline(classifier))
    with pytest.raises(NotFittedError):
        check_is_fitted(classifier)
    with pytest.raises(ValueError, match="no parameter 'component'"):
        classifier.set_params(component=3)
    assert classifier.get_metadata_routing().consumes("fit", ["rate", "other"]) == {"rate"}
