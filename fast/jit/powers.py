"""x^p as 2^(p · log₂ x), from polynomials. Loops over these vectorize, unlike `math.pow`."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial

from . import inlined_subkernel

POWER_ERROR = 2.0**-15  # of `rough_power`, as a share of the result


def _fitted(
    function: Callable[[Any], Any], degree: int, domain: list[float], dtype: type
) -> tuple[Any, ...]:
    """Fit a polynomial at Chebyshev's points, and return its coefficients, the highest first."""
    fit = Chebyshev.interpolate(function, degree, domain).convert(kind=Polynomial)
    return tuple(fit.coef[::-1].astype(dtype))


_ROUGH_LOG = _fitted(np.log2, 5, [1, 2], np.float32)
_ROUGH_EXP = _fitted(np.exp2, 4, [0, 1], np.float32)
# log₂((1 + t) / (1 − t)) / t, as a function of t².
_LOG = _fitted(lambda u: 2 * np.arctanh(u**0.5) / u**0.5 / math.log(2), 5, [0, 0.03], np.float64)
_EXP = _fitted(np.exp2, 9, [-0.5, 0.5], np.float64)
_ROOT_HALF_BITS = int(np.float64(math.sqrt(0.5)).view(np.int64))


@inlined_subkernel
def rough_power(x: np.float32, p: np.float32) -> np.float32:
    """Return x^p to within POWER_ERROR, for x from 2⁻¹⁰⁰ to 2¹⁰⁰ and |p| ≤ 1."""
    bits = np.float32(x).view(np.int32)
    mantissa = np.int32(bits & 0x7FFFFF | 0x3F800000).view(np.float32)
    exponent = p * (np.float32(np.int32((bits >> 23) - 127)) + _polynomial(_ROUGH_LOG, mantissa))
    whole = np.floor(exponent)
    fraction = np.float32(_polynomial(_ROUGH_EXP, exponent - whole))
    return np.int32(fraction.view(np.int32) + (np.int32(whole) << 23)).view(np.float32)


@inlined_subkernel
def power(x: float, p: float) -> float:
    """Return x^p to 12 digits, for x ≥ 0 and |p| ≤ 1. It is at most 1e308, and 0 if x is 0."""
    tiny = x < 2.0**-1000  # a subnormal number has no exponent to read
    bits = np.float64(x * 2.0**100 if tiny else x).view(np.int64)
    shift = (bits - _ROOT_HALF_BITS) >> 52
    mantissa = np.int64(bits - (shift << 52)).view(np.float64)
    t = (mantissa - 1) / (mantissa + 1)
    log = np.float64(np.int32(shift)) - (100.0 if tiny else 0.0) + _polynomial(_LOG, t * t) * t
    whole = np.floor(p * log + 0.5)
    result, doublings = _polynomial(_EXP, p * log - whole), np.int64(np.int32(whole))
    # Multiply in two steps, since 2^whole itself may be outside float64's range.
    result *= np.int64(((doublings >> 1) + 1023) << 52).view(np.float64)
    result *= np.int64(((doublings + 1 >> 1) + 1023) << 52).view(np.float64)
    return float(min(result, 1e308)) if x > 0 else 0.0


@inlined_subkernel
def _polynomial(coefficients: tuple[Any, ...], x: Any) -> Any:
    """Evaluate a polynomial. Taking coefficients in pairs halves the chain of dependent steps."""
    odd = len(coefficients) % 2
    total = coefficients[0] if odd else coefficients[0] * x + coefficients[1]
    for n in range(2 - odd, len(coefficients), 2):
        total = total * (x * x) + (coefficients[n] * x + coefficients[n + 1])
    return total
