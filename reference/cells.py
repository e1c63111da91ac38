"""From descriptors at positions to sums for each cell of a grid (Oneata et al., section 3.4)."""

import numpy as np
from numpy.typing import ArrayLike

from . import checks
from .fisher import fisher_vector
from .mixture import posteriors
from .types import CellGradients, CellSums


def cell_gradients(
    descriptors: ArrayLike,
    cells: ArrayLike,
    grid: ArrayLike,
    weights: ArrayLike,
    means: ArrayLike,
    variances: ArrayLike,
) -> CellGradients:
    """Each cell's mass Σ_n q_nk and Fisher vector, over the descriptors that lie in it.

    descriptors (N, d), cells (N, D) -> (*grid, K), (*grid, 2·K·d), float64

    >>> found = cell_gradients([[3.0], [1.0]], [[1], [1]], (2,), [1.0], [[1.0]], [[1.0]])
    >>> found.mass.tolist(), found.vectors.round(4).tolist()
    ([[0.0], [2.0]], [[0.0, 0.0], [2.0, 1.4142]])
    """
    mixture = checks.mixture(weights, means, variances)
    x = checks.descriptors(descriptors, mixture.means)
    cells, grid = checks.cells(cells, grid, len(x))
    mass = np.zeros((*grid, len(mixture.weights)))
    vectors = np.zeros((*grid, 2 * mixture.means.size))
    for cell in np.unique(cells, axis=0):
        inside = x[np.all(cells == cell, axis=1)]
        mass[tuple(cell)] = posteriors(inside, *mixture).sum(axis=0)
        vectors[tuple(cell)] = fisher_vector(inside, *mixture)
    return CellGradients(mass, vectors)


def cell_sums(
    descriptors: ArrayLike,
    cells: ArrayLike,
    grid: ArrayLike,
    weights: ArrayLike,
    means: ArrayLike,
    variances: ArrayLike,
    w: ArrayLike,
) -> CellSums:
    """The three sums that the approximate score needs from a cell whose gradients are G_k.

    mass = Σ_n q_nk,   score = ⟨w_k, G_k⟩,   sqnorm = ‖G_k‖²

    w (2·K·d,) -> three float64 arrays (*grid, K). With C classifiers, w (C, 2·K·d), the score
    is (C, *grid, K).

    >>> sums = cell_sums([[3.0], [1.0]], [[0], [0]], (1,), [1.0], [[1.0]], [[1.0]], [-1.0, 0.0])
    >>> [array.round(4).item() for array in sums]
    [2.0, -2.0, 6.0]
    """
    mass, vectors = cell_gradients(descriptors, cells, grid, weights, means, variances)
    w = checks.classifiers(w, vectors.shape[-1])
    gradients = vectors.reshape(*mass.shape, -1)
    w = w.reshape(*w.shape[:-1], *[1] * (mass.ndim - 1), *gradients.shape[-2:])
    score, sqnorm = np.sum(w * gradients, axis=-1), np.sum(gradients**2, axis=-1)
    # The square of a very faint gradient underflows before its score does.
    return CellSums(mass, np.where(sqnorm > 0, score, 0.0), sqnorm)
