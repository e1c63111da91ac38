"""The peer that anyone could write: float32 numpy on 2,048 descriptors at a time.

It checks nothing, and loses digits where a component is narrow and far from the origin. Its
vocabulary is prepared once, and not timed.
"""

import numpy as np

from unburst.reference.types import Floats, Ints, Mixture

_BLOCK = 2048
_FAINTEST = -40  # a log-posterior: subnormal numbers would slow the peer several times over


class BlockedFisher:
    """One product of [x, x²] for the log-densities, a softmax, and one product for the sums."""

    def __init__(self, mixture: Mixture) -> None:
        weights, means, variances = (part.astype(np.float32) for part in mixture)
        self._slopes = np.vstack([(means / variances).T, -0.5 / variances.T])
        self._offsets = np.log(weights) - 0.5 * (means**2 / variances + np.log(variances)).sum(1)
        self._means, self._variances = means, variances
        self._first = 1 / np.sqrt(variances * weights[:, None])
        self._second = 1 / (variances * np.sqrt(2 * weights[:, None]))

    def __call__(self, x: Floats) -> Floats:
        means, mass = self._means, np.zeros((len(self._means), 1), np.float32)
        sums = np.zeros(self._slopes.shape[::-1], np.float32)
        for first in range(0, len(x), _BLOCK):
            block = x[first : first + _BLOCK]
            z = np.hstack([block, block * block])
            q = z @ self._slopes
            q += self._offsets
            q -= q.max(axis=1, keepdims=True)
            np.exp(np.maximum(q, _FAINTEST, out=q), out=q)
            q /= q.sum(axis=1, keepdims=True)
            mass[:, 0] += q.sum(axis=0)
            sums += q.T @ z
        plain, squares = sums[:, : x.shape[1]], sums[:, x.shape[1] :]
        moved = plain - mass * means
        spread = squares - means * (plain + moved) - mass * self._variances
        return np.hstack([moved * self._first, spread * self._second]).ravel()


class BlockedWords:
    """One product for the nearest centers, and for VLAD one more for the sums."""

    def __init__(self, centers: Floats) -> None:
        self._centers = centers.astype(np.float32)
        self._columns, self._offsets = self._centers.T.copy(), 0.5 * (self._centers**2).sum(axis=1)

    def nearest(self, x: Floats) -> Ints:
        nearest = np.empty(len(x), np.int64)
        for first in range(0, len(x), _BLOCK):
            scores = x[first : first + _BLOCK] @ self._columns
            scores -= self._offsets
            nearest[first : first + _BLOCK] = scores.argmax(axis=1)
        return nearest

    def bag(self, x: Floats) -> Ints:
        return np.bincount(self.nearest(x), minlength=len(self._centers))

    def vlad(self, x: Floats) -> Floats:
        sums = np.zeros_like(self._centers)
        for first in range(0, len(x), _BLOCK):
            block = x[first : first + _BLOCK]
            chosen = (self.nearest(block) == np.arange(len(sums))[:, None]).astype(np.float32)
            sums += chosen @ block - chosen.sum(axis=1, keepdims=True) * self._centers
        return sums.ravel()
