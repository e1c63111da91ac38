import numpy as np
import pytest

from unburst import fast, reference


@pytest.mark.parametrize("scale", [1e-200, 1e-44, 1, 1e44, 1e200])
def test_rows_of_very_different_sizes(scale):
    """Terms share a division only where their product cannot overflow."""
    x = np.random.default_rng(0).poisson(1, (6, 300)) * np.repeat([1, scale], 3)[:, None]
    x[0] = 0
    error = np.abs(fast.chi2_distances(x, x) - reference.chi2_distances(x, x))
    assert np.all(error <= 1e-13 * np.add.outer(x.sum(axis=1), x.sum(axis=1)))
