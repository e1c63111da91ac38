"""Fisher vectors: of a whole set of descriptors, and for each cell of a grid."""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from ..reference import checks
from ..reference.types import CellGradients, CellSums, Floats, Ints, Mixture
from .jit import kernel_input, summing_kernel
from .moments import PIECE, by_owner, new_sums, owners_gradients, total_gradients, write_sums
from .prepared_mixture import prepare
from .threads import parallel_for

# Gradient entries that one task holds at a time.
_ENTRIES_PER_TASK = 2**17


def fisher_vector(
    descriptors: ArrayLike,
    weights: ArrayLike,
    means: ArrayLike,
    variances: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
) -> Floats:
    """Return the Fisher vector [G_μ1, G_σ1, G_μ2, …], not normalized: (2·K·d,) float64."""
    mixture = checks.mixture(weights, means, variances)
    x = checks.unread_descriptors(descriptors, mixture.means)
    weight = None if sample_weight is None else checks.sample_weight(sample_weight, len(x))
    return total_gradients(x, prepare(mixture), weight)[1].ravel()


def cell_gradients(
    descriptors: ArrayLike,
    cells: ArrayLike,
    grid: ArrayLike,
    weights: ArrayLike,
    means: ArrayLike,
    variances: ArrayLike,
) -> CellGradients:
    """Return each cell's mass (*grid, K) and Fisher vector (*grid, 2·K·d), in float64."""
    mixture = checks.mixture(weights, means, variances)
    x = checks.unread_descriptors(descriptors, mixture.means)
    cells, grid = checks.cells(cells, grid, len(x))
    checks.room_on_grid(grid, len(mixture.weights) + 2 * mixture.means.size)
    cell_of = np.ravel_multi_index(tuple(cells.T), grid)
    (mass, vectors), _ = owners_gradients(x, cell_of, math.prod(grid), prepare(mixture))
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
    """Return each cell's mass, score and sqnorm, (*grid, K) float64, but not its vector.

    C classifiers, w (C, 2·K·d), share one pass and give a score of shape (C, *grid, K).
    """
    mixture = checks.mixture(weights, means, variances)
    x = checks.unread_descriptors(descriptors, mixture.means)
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

    visit_cells(x, np.ravel_multi_index(tuple(cells.T), grid), mixture, store)
    shape = (*grid, components)
    return CellSums(mass.reshape(shape), score.reshape(w.shape[:-1] + shape), sqnorm.reshape(shape))


def visit_cells(
    x: Floats, cell_of: Ints, mixture: Mixture, visit: Callable[[Ints, Floats, Floats], object]
) -> None:
    """Call visit(cells (n,), mass (n, K), gradients (n, K, 2, d)) on the occupied cells.

    Cells come a few at a time, while still in the cache, and on any thread. No argument is checked.
    """
    model, rows = prepare(mixture), by_owner(cell_of, cell_of.max(initial=0) + 1)
    cell_of = cell_of[rows]
    is_first = np.diff(cell_of, prepend=-1) > 0
    occupied, owner = cell_of[is_first], np.cumsum(is_first) - 1
    ends = np.append(np.flatnonzero(is_first), len(x))

    def visit_group(group: slice) -> None:
        span = slice(ends[group.start], ends[group.stop])
        sums = new_sums(group.stop - group.start, model)
        write_sums(x, rows[span], owner[span] - group.start, model, sums)
        visit(occupied[group], sums.totals[..., 0], sums.gradients)

    by_memory = _ENTRIES_PER_TASK // (2 * mixture.means.size)
    by_work = PIECE * len(occupied) // max(len(x), 1)
    parallel_for(visit_group, len(occupied), min(by_memory, by_work))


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
