"""The exact power and l2 normalizations (Oneata et al., section 3.1)."""

import numpy as np
from numpy.typing import ArrayLike

from . import checks
from .types import Floats


def divide(numerator: Floats, denominator: Floats) -> Floats:
    """numerator / denominator, and 0 where the denominator is 0: what is empty stays empty."""
    return np.where(denominator != 0, numerator, 0.0) / np.where(denominator != 0, denominator, 1.0)


def power_normalize(x: ArrayLike, rho: float = 0.5) -> Floats:
    """z = sign(x) |x|^ρ, as float64.

    >>> power_normalize([-4.0, 0.0, 9.0]).tolist()
    [-2.0, 0.0, 3.0]
    """
    x = checks.rows(x).astype(np.float64)
    z: Floats = np.sign(x) * np.abs(x) ** checks.rho(rho)
    return z


def l2_normalize(x: ArrayLike) -> Floats:
    """z = x / ‖x‖ along the last axis, as float64. A zero vector stays zero.

    >>> l2_normalize([3.0, -4.0]).tolist()
    [0.6, -0.8]
    """
    x = checks.rows(x).astype(np.float64)
    x = divide(x, np.abs(x).max(axis=-1, keepdims=True))  # so that no square overflows
    return divide(x, np.sqrt(np.sum(x**2, axis=-1, keepdims=True)))
