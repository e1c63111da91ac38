"""float32 descriptors get float32 arithmetic, and still the answers of the reference."""

import numpy as np
import pytest

from unburst import fast, reference
from unburst.fast.mixture import spread_out
from unburst.fast.projection import project
from unburst.verify import PROPERTIES, Domain

PROMISE = 1e-4
ENCODERS = {"fisher_vector", "pyramid_gradients", "cell_gradients", "cell_sums", "em_step"}
ENCODERS |= {"log_likelihood", "nearest_center", "vlad"}


def relative_error(found, expected):
    return np.linalg.norm(found - expected) / np.linalg.norm(expected)


def draw(count, weights, means, variances):
    rng = np.random.default_rng(1)
    k = rng.choice(len(weights), count, p=weights)
    return rng.normal(means[k], np.sqrt(variances[k])).astype(np.float32)


def overlapping(components=6, d=5):
    rng = np.random.default_rng(d)
    means, logs = rng.normal(0, d**-0.5, (2, components, d))
    return reference.Mixture(rng.dirichlet(np.full(components, 3)), means, np.exp(logs))


def assert_right(x, mixture, allowed=PROMISE / 2, **options):
    expected = reference.fisher_vector(x.astype(float), *mixture, **options)
    assert relative_error(fast.fisher_vector(x, *mixture, **options), expected) < allowed


@pytest.mark.parametrize("name", [n for n, p in PROPERTIES.items() if ENCODERS & set(p.functions)])
def test_properties(name):
    PROPERTIES[name].run(fast, examples=20, domain=Domain(dtype="float32", also="all"))


@pytest.mark.parametrize(("components", "d"), [(1, 1), (5, 31), (9, 33), (3, 99), (2, 1500)])
def test_any_shape(components, d):
    mixture = overlapping(components, d)
    assert_right(draw(300 if d < 50 else 40, *mixture), mixture)


@pytest.mark.parametrize("count", [60, pytest.param(200_000, marks=pytest.mark.large)])
@pytest.mark.parametrize("distance", [30, 1e3, 3e4, 1e6])
def test_neighbours_far_from_the_others(distance, count):
    """Rounding moves them against each other, and well-fitted descriptors add that up."""
    weights, means, variances = overlapping(d=2)
    means[:3] += distance
    assert_right(draw(count, weights, means, variances), (weights, means, variances))


@pytest.mark.parametrize("deviations", [30, 1e3, 1e25])
def test_far_descriptors_between_two_components(deviations):
    mixture = np.array([0.5, 0.5]), np.array([[0, -0.3], [0, 0.4]]), np.ones((2, 2))
    x = draw(50, *mixture)
    x[::3, 0] += deviations
    assert_right(x, mixture)


@pytest.mark.parametrize("unit", [1e-30, 1e-7, 1e7, 1e30])
def test_units_whose_squares_leave_the_range(unit):
    weights, means, variances = overlapping()
    mixture = weights, unit * means, unit**2 * variances
    x = draw(50, *mixture)
    assert_right(x, mixture)
    expected = reference.nearest_center(x.astype(float), unit * means)
    np.testing.assert_array_equal(fast.nearest_center(x, unit * means), expected)


@pytest.mark.parametrize("weight", [1e-60, 1e-9, 1e60])
def test_weights_beyond_the_range(weight):
    mixture = overlapping()
    assert_right(draw(50, *mixture), mixture, sample_weight=weight * np.arange(50))


def test_variance_that_shrinks_onto_a_point():
    x = np.random.default_rng(0).normal(3, 1e-4, (300, 2)).astype(np.float32)
    new = fast.em_step(x, [1], [[0, 0]], [[1, 1]], min_variance=1e-12)
    np.testing.assert_allclose(new.variances[0], x.var(axis=0, dtype=float), rtol=1e-4)


def test_a_cell_does_not_depend_on_the_rest_of_the_call():
    mixture, sizes = overlapping(), [3, 300, 1, 250, 40, 7]
    x, cells = draw(sum(sizes), *mixture), np.repeat(np.arange(len(sizes)), sizes)
    x[[2, 100]] += 1e3  # left to float64
    together = fast.cell_gradients(x, cells, len(sizes) + 1, *mixture)
    for cell in range(len(sizes) + 1):
        alone = fast.cell_gradients(x[cells == cell], 0 * cells[cells == cell], 1, *mixture)
        np.testing.assert_array_equal(together.vectors[cell], alone.vectors[0])
        np.testing.assert_array_equal(together.mass[cell], alone.mass[0])


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
def test_kernels_notice_what_is_not_finite(bad, dtype):
    mixture = overlapping()
    x = draw(70, *mixture).astype(dtype)
    x[66, 4] = bad
    for call in (
        lambda: fast.fisher_vector(x, *mixture, sample_weight=np.arange(70) != 66),
        lambda: fast.cell_sums(x, np.arange(70) % 4, 4, *mixture, np.ones(60)),
        lambda: fast.em_step(x, *mixture),
        lambda: fast.vlad(x, mixture.means),
    ):
        with pytest.raises(ValueError, match=r"must be finite.*\(66, 4\)"):
            call()


def test_a_vocabulary_that_was_edited_is_prepared_anew():
    mixture = overlapping()
    x = draw(50, *mixture)
    for _ in range(2):
        assert_right(x, mixture)
        expected = reference.vlad(x.astype(float), mixture.means)
        np.testing.assert_allclose(fast.vlad(x, mixture.means), expected)
        mixture.means[0] += 1


@pytest.mark.parametrize(("dtype", "allowed"), [("float32", 1e-6), ("float64", 1e-14)])
def test_projection(dtype, allowed):
    rng = np.random.default_rng(0)
    mean, axes = rng.normal(1e5, 1, 37), rng.normal(size=(37, 35))
    x = rng.normal(mean, 1, (11, 37)).astype(dtype)
    found = project(x, mean, axes, 100)
    assert found.dtype == dtype
    assert relative_error(found, (x - mean) @ axes) < allowed
    np.testing.assert_array_equal(project(x[5:6], mean, axes, 100), found[5:6])
    x[3, :2] = np.finfo(dtype).max
    assert set(np.abs(project(x, mean, axes, 100)[3])) == {100}


def test_seeding_takes_each_distinct_row_once():
    x = np.repeat(np.float32([[0, 0], [1, 0], [5, 5]]), [60, 9, 1], axis=0)
    chosen = spread_out(x, 5, np.random.default_rng(0))
    assert sorted(x[chosen].tolist()) == [[0, 0], [1, 0], [5, 5]]
