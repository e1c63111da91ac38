"""Fisher vectors as other libraries lay them out, before any root or l2.

With M and S the stacked mean and variance blocks of all components, and N descriptors:

    "vlfeat"    [M, S] / N
    "yael"      [M, S] / √N
    "skimage"   [(Q/N − π) / √π, M / N, −S / N]
"""

import numpy as np
from numpy.typing import ArrayLike

from . import checks
from .types import Floats, Layout


def to_layout(vector: ArrayLike, mass: ArrayLike, weights: ArrayLike, layout: Layout) -> Floats:
    """Convert our vector to a library's layout. The summed posteriors Q add up to N.

    (2·K·d,), (K,), (K,) -> (2·K·d,), or (K + 2·K·d,) for scikit-image

    >>> to_layout([2, 4, 6, 8], [1, 1], [0.5, 0.5], "vlfeat").tolist()
    [1.0, 3.0, 2.0, 4.0]
    """
    q, pi = checks.floats("mass", mass), checks.floats("weights", weights)
    count = checks.positive("the sum of mass", float(q.sum()))
    m, s = checks.floats("vector", vector).reshape(len(pi), 2, -1).swapaxes(0, 1)
    if checks.layout(layout) == "skimage":
        return np.concatenate([(q - count * pi) / np.sqrt(pi), m.ravel(), -s.ravel()]) / count
    return np.concatenate([m, s]).ravel() / (count if layout == "vlfeat" else count**0.5)


def from_layout(vector: ArrayLike, components: int, count: int, layout: Layout) -> Floats:
    """Convert a library's vector for `count` descriptors to our layout.

    (2·K·d,), or (K + 2·K·d,) for scikit-image -> (2·K·d,)

    >>> from_layout([0, 0, 1, 3, -2, -4], 2, 2, "skimage").tolist()
    [2.0, 4.0, 6.0, 8.0]
    """
    skipped, sign = (components, -1) if checks.layout(layout) == "skimage" else (0, 1)
    m, s = checks.floats("vector", vector)[skipped:].reshape(2, components, -1)
    return np.hstack([m, sign * s]).ravel() * (count**0.5 if layout == "yael" else count)
