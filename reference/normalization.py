"""The usual normalizations, which both papers start from. All work along the last axis."""

import numpy as np
from numpy.typing import ArrayLike

from . import checks
from .types import Floats


def divide(numerator: Floats, denominator: Floats) -> Floats:
    """Divide, and return 0 where the denominator is 0, so that what is empty stays empty.

    >>> divide(np.array([3.0, 3.0]), np.array([2.0, 0.0])).tolist()
    [1.5, 0.0]
    """
    return np.where(denominator != 0, numerator, 0.0) / np.where(denominator != 0, denominator, 1.0)


def la_normalize(x: ArrayLike, a: float) -> Floats:
    """z = x / (Σ |x_i|^a)^(1/a), for a ≥ ¼ (Trichet & O'Connor, Fig. 2). Zeros stay zeros.

    (…, n) -> (…, n) float64

    >>> la_normalize([1.0, -3.0], 1).tolist()
    [0.25, -0.75]
    """
    x, a = checks.rows(x).astype(np.float64), checks.norm_order(a)
    x = divide(x, np.abs(x).max(axis=-1, keepdims=True))  # so that no power overflows
    return divide(x, np.sum(np.abs(x) ** a, axis=-1, keepdims=True) ** (1 / a))


def l2_normalize(x: ArrayLike) -> Floats:
    """z = x / ‖x‖ (Oneata et al., section 3.1). A zero vector stays zero.

    (…, n) -> (…, n) float64

    >>> l2_normalize([3.0, -4.0]).tolist()
    [0.6, -0.8]
    """
    return la_normalize(x, 2)


def power_normalize(x: ArrayLike, rho: float = 0.5) -> Floats:
    """z = sign(x) |x|^ρ (Oneata et al., section 3.1).

    (…, n) -> (…, n) float64

    >>> power_normalize([-4.0, 0.0, 9.0]).tolist()
    [-2.0, 0.0, 3.0]
    """
    x = checks.rows(x).astype(np.float64)
    z: Floats = np.sign(x) * np.abs(x) ** checks.rho(rho)
    return z


def intra_normalize(x: ArrayLike, block: int) -> Floats:
    """l2 on each component's `block` entries, then on the whole (Trichet & O'Connor, section 2).

    The block is 2·d for a Fisher vector, and d for VLAD.

    (…, K·block) -> (…, K·block) float64

    (0.6, 0.8) and (0, −1), divided by √2:

    >>> intra_normalize([30.0, 40.0, 0.0, -1.0], 2).round(4).tolist()
    [0.4243, 0.5657, 0.0, -0.7071]
    """
    blocks = checks.blocks(x, block)
    return l2_normalize(l2_normalize(blocks).reshape(np.shape(x)))


def standardize(x: ArrayLike, deviations: ArrayLike) -> Floats:
    """Divide each entry by its standard deviation on training data (Oneata et al., section 5.2).

    No mean is subtracted, so the vector stays a sum over cells. An entry that never varied gives
    0. The paper folds the division into w. That leaves the norm unscaled and gives another score:
    standardize each cell's vector before its sqnorm is taken.

    (…, n), (n,) -> (…, n) float64

    >>> standardize([6.0, 1.0, 5.0], [2.0, 0.5, 0.0]).tolist()
    [3.0, 2.0, 0.0]
    """
    x = checks.rows(x).astype(np.float64)
    return divide(x, checks.deviations(deviations, x.shape[-1]))
