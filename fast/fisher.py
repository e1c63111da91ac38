"""Fisher vectors: of a whole set of descriptors, and for each cell of a grid."""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from ..reference import checks
from ..reference.types import CellGradients, CellSums, Floats, Ints, Mixture
from .jit import kernel_input, summing_kernel
from .moments import PIECE, accumulate, empty_sums, prepare, to_moments, total_moments
from .threads import parallel_for, pieces

# Gradient entries that one task holds at a time.
_ENTRIES_PER_TASK = 2**18


def fisher_vector(
    descriptors: ArrayLike,
    weights: ArrayLike,
    means: ArrayLike,
    variances: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
) -> Floats:
    """[G_μ1, G_σ1, G_μ2, …], not normalized: (2·K·d,) float64."""
    mixture = checks.mixture(weights, means, variances)
    x = checks.descriptors(descriptors, mixture.means)
    _, moments, _ = total_moments(x, prepare(mixture), checks.sample_weight(sample_weight, len(x)))
    return (moments * whitening(mixture)).ravel()


def cell_gradients(
    descriptors: ArrayLike,
    cells: ArrayLike,
    grid: ArrayLike,
    weights: ArrayLike,
    means: ArrayLike,
    variances: ArrayLike,
) -> CellGradients:
    """Each cell's mass (*grid, K) and Fisher vector (*grid, 2·K·d), in float64."""
    mixture = checks.mixture(weights, means, variances)
    x = checks.descriptors(descriptors, mixture.means)
    cells, grid = checks.cells(cells, grid, len(x))
    checks.room_on_grid(grid, len(mixture.weights) + 2 * mixture.means.size)
    mass = np.zeros((math.prod(grid), len(mixture.weights)))
    vectors = np.zeros((*mass.shape, 2, x.shape[1]))

    def store(where: Ints, their_mass: Floats, gradients: Floats) -> None:
        mass[where], vectors[where] = their_mass, gradients[..., : x.shape[1]]

    _visit_cells(x, np.ravel_multi_index(tuple(cells.T), grid), mixture, store)
    return CellGradients(mass.reshape(*grid, -1), vectors.reshape(*grid, -1))


def cell_sums(
    descriptors: ArrayLike,
    cells: ArrayLike,
    grid: ArrayLike,
    weights: ArrayLike,
    means: ArrayLike,
    variances: ArrayLike,
    w: ArrayLike,
) -> CellSums:
    """Each cell's mass, score and sqnorm, (*grid, K) float64, without holding its vector.

    C classifiers, w (C, 2·K·d), share one pass and give a score of shape (C, *grid, K).
    """
    mixture = checks.mixture(weights, means, variances)
    x = checks.descriptors(descriptors, mixture.means)
    cells, grid = checks.cells(cells, grid, len(x))
    w = checks.classifiers(w, 2 * mixture.means.size)
    components, d = mixture.means.shape
    blocks = kernel_input(w.reshape(-1, components, 2, d))
    checks.room_on_grid(grid, (2 + len(blocks)) * components)
    mass, sqnorm = np.zeros((2, math.prod(grid), components))
    score = np.zeros((len(blocks), *mass.shape))

    def store(where: Ints, their_mass: Floats, gradients: Floats) -> None:
        mass[where] = their_mass
        _project(gradients, where, mass, blocks, score, sqnorm)

    _visit_cells(x, np.ravel_multi_index(tuple(cells.T), grid), mixture, store)
    shape = (*grid, components)
    return CellSums(mass.reshape(shape), score.reshape(w.shape[:-1] + shape), sqnorm.reshape(shape))


def whitening(mixture: Mixture) -> Floats:
    """The factors (K, 2, 1) that turn moments into Eq. 1 and 2."""
    return 1 / np.sqrt(np.outer(mixture.weights, [1, 2]))[:, :, None]


def _visit_cells(
    x: Floats, cell_of: Ints, mixture: Mixture, store: Callable[[Ints, Floats, Floats], None]
) -> None:
    """Call store(cells (n,), mass (n, K), gradients (n, K, 2, ≥ d)) on occupied cells."""
    model, factors = prepare(mixture), whitening(mixture)
    components, d = mixture.means.shape
    order = np.argsort(cell_of, kind="stable")
    occupied, owner, counts = np.unique(cell_of[order], return_inverse=True, return_counts=True)
    ends = np.concatenate([[0], np.cumsum(counts)])

    def visit(group: slice) -> None:
        size, span = group.stop - group.start, slice(ends[group.start], ends[group.stop])
        rows, owners = order[span], kernel_input(owner[span] - group.start, np.int64)
        mass, sums = empty_sums(size, 1, model)
        ones = kernel_input(np.ones((len(rows), 1)))
        for piece in pieces(len(rows), PIECE):
            accumulate(kernel_input(x[rows[piece]]), ones[piece], owners[piece], model, mass, sums)
        to_moments(mass, sums, model, factors)
        store(occupied[group], mass[..., 0], sums)

    by_memory = _ENTRIES_PER_TASK // (2 * components * d)
    parallel_for(visit, len(occupied), min(by_memory, PIECE * len(occupied) // max(len(x), 1)))


@summing_kernel
def _project(
    gradients: Floats, where: Ints, mass: Floats, w: Floats, score: Floats, sqnorm: Floats
) -> None:
    for i, cell in enumerate(where):
        for k in range(gradients.shape[1]):
            total = 0.0
            for j in range(w.shape[3] if mass[cell, k] else 0):
                total += gradients[i, k, 0, j] ** 2 + gradients[i, k, 1, j] ** 2
            sqnorm[cell, k] = total
            for c in range(len(w) if total > 0 else 0):
                dot = 0.0
                for j in range(w.shape[3]):
                    dot += w[c, k, 0, j] * gradients[i, k, 0, j]
                    dot += w[c, k, 1, j] * gradients[i, k, 1, j]
                score[c, cell, k] = dot
