"""The score without any normalization, which is a plain sum (Oneata et al., sections 2 and 4.1).

Arrays hold one cell to a row. U is the union of a set of windows, and I their intersection.
"""

import numpy as np

from .types import Floats


def additive_score(score: Floats) -> float:
    """A window's score, with its gains and losses apart (Oneata et al., Eq. 9).

    f(G; w) = Σ_k [Σ_n s⁺_nk + Σ_n s⁻_nk]

    (cells, K) -> float

    (2 + 4) + (−1 − 3):

    >>> additive_score(np.array([[2.0, -1.0], [-3.0, 4.0]]))
    2.0
    """
    return float(np.maximum(score, 0).sum() + np.minimum(score, 0).sum())


def additive_bound(in_union: Floats, in_intersection: Floats) -> Floats:
    """The gains in a set's union, less the losses in its intersection (Oneata et al., Eq. 10).

    B_k = Σ_U s⁺_nk + Σ_I s⁻_nk

    (cells of U, K), (cells of I, K) -> (K,)

    The print sums over k. The terms stay apart here, because the later bounds weigh each.

    Of the cells 2, −1, −3, every window holds the second: 2 − 1.

    >>> additive_bound(np.array([[2.0], [-1.0], [-3.0]]), np.array([[-1.0]])).tolist()
    [1.0]
    """
    gains, losses = np.maximum(in_union, 0), np.minimum(in_intersection, 0)
    most: Floats = gains.sum(axis=0) + losses.sum(axis=0)
    return most


def maximum_subarray(score: Floats) -> tuple[int, int, float]:
    """Start, stop and additive score of the best window on one axis, in linear time.

    The best window that ends at a cell is that cell, joined to the best that ends just before it if
    that one has a positive score. Normalized scores lack this property, so they need a search.

    (cells, K) -> int, int, float

    >>> maximum_subarray(np.array([[1.0], [-2.0], [3.0], [-1.0], [2.0], [-5.0]]))
    (2, 5, 4.0)
    """
    best, start, total = (0, 1, -np.inf), 0, 0.0
    for cell, value in enumerate(score.sum(axis=1).tolist()):
        start, total = (start, total + value) if total > 0 else (cell, value)
        if total > best[2]:
            best = (start, cell + 1, total)
    return best
