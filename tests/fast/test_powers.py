"""The polynomial powers keep to the errors that search allows for."""

import numba
import numpy as np
import pytest

from unburst.fast.jit.powers import POWER_ERROR, power, rough_power


@numba.njit
def rough_powers(x, p):
    return np.array([rough_power(each, p) for each in x])


@numba.njit
def powers(x, p):
    return np.array([power(each, p) for each in x])


EXPONENTS = [-1, -0.999, -0.7, -0.2, 0, 0.3, 1]


@pytest.mark.parametrize("p", EXPONENTS)
def test_rough_power(p):
    x = np.exp2(np.append(np.linspace(-100, 100, 4001), np.arange(-100, 101))).astype(np.float32)
    np.testing.assert_allclose(rough_powers(x, np.float32(p)), np.float64(x) ** p, rtol=POWER_ERROR)


@pytest.mark.parametrize("p", EXPONENTS)
def test_power(p):
    x = np.exp2(np.linspace(-1074, 1000, 4001))
    with np.errstate(over="ignore"):
        np.testing.assert_allclose(powers(x, float(p)), (x**p).clip(max=1e308), 1e-12, 5e-324)
    assert powers(np.zeros(1), float(p)) == 0
