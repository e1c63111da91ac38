"""A Gaussian mixture: its posteriors, its likelihood, first centers for it, and EM."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..reference import checks
from ..reference.types import MIN_COMPONENT_MASS, Floats, Ints, Mixture
from .blocks import BLOCK, Block, empty_block, fill_block
from .jit import is_single, kernel, kernel_input
from .jit.simd import aligned_zeros, load, spread, store, total
from .jit.wide import SINGLES, smaller, width
from .moments import PIECE, total_gradients
from .prepared_mixture import Densities, Prepared, prepare, whitening_factors
from .threads import parallel_for, stop_if_unwanted

# A variance is a difference, so float32 is too coarse if it is below this share of its terms.
_CANCELLED = 0.01


def posteriors(
    descriptors: ArrayLike, weights: ArrayLike, means: ArrayLike, variances: ArrayLike
) -> Floats:
    """Return the soft assignment of each descriptor to each component: (N, K) float64."""
    mixture = checks.mixture(weights, means, variances)
    x, model = checks.descriptors(descriptors, mixture.means), prepare(mixture).double.densities
    q, uncut = np.empty((len(x), len(model.cut))), model._replace(cut=0 * model.cut)

    def fill(rows: slice) -> None:
        _posteriors(kernel_input(x[rows]), uncut, empty_block(uncut), q[rows])

    parallel_for(fill, len(x), PIECE)
    return q


def log_likelihood(
    descriptors: ArrayLike, weights: ArrayLike, means: ArrayLike, variances: ArrayLike
) -> float:
    """Return the sum of the descriptors' log-densities."""
    mixture = checks.mixture(weights, means, variances)
    x = checks.unread_descriptors(descriptors, mixture.means)
    return total_gradients(x, prepare(mixture))[2]


def em_step(
    descriptors: ArrayLike,
    weights: ArrayLike,
    means: ArrayLike,
    variances: ArrayLike,
    *,
    min_variance: float = 1e-6,
) -> Mixture:
    """Return the mixture after one step of EM, in float64. See `unburst.reference.em_step`."""
    old = checks.mixture(weights, means, variances)
    floor = checks.positive("min_variance", min_variance)
    x = checks.unread_descriptors(descriptors, old.means)
    new = improve(x, old, floor)[0]
    if is_single(x) and (new.variances < _CANCELLED * (new.means - old.means) ** 2).any():
        return improve(x.astype(np.float64), old, floor)[0]
    return new


def improve(x: Floats, old: Mixture, floor: float) -> tuple[Mixture, float]:
    """Take a step of EM without checks. Return the new mixture and the old log-likelihood.

    The variance of a component that moves far may be rough in float32, until the next step.
    """
    mass, gradients, likelihood = total_gradients(x, Prepared(*old))
    gradients[mass < MIN_COMPONENT_MASS] = 0
    mass = mass.clip(MIN_COMPONENT_MASS)
    moments = gradients / (whitening_factors(old.weights) * mass[:, None])[..., None]
    shift, stretch = moments.swapaxes(0, 1)
    variances = (old.variances * (1 + stretch - shift**2)).clip(floor)
    means = old.means + shift * np.sqrt(old.variances)
    return Mixture(mass / mass.sum(), means, variances), likelihood


@kernel
def _posteriors(x: Floats, model: Densities, block: Block, q: Floats) -> None:
    rows, no_tags, left = np.arange(len(x)), np.empty((0, 1)), np.empty(BLOCK, np.bool_)
    for first in range(0, len(x), BLOCK):
        fill_block(x, rows[first : first + BLOCK], no_tags, model, 0.0, block, left)
        for n in range(min(BLOCK, len(x) - first)):
            for k in range(q.shape[1]):
                q[first + n, k] = block.q[k, n]


_TILE = 4  # candidates whose distances are held in registers


def spread_out(x: Floats, count: int, random: np.random.Generator) -> Ints:
    """Choose up to `count` rows by greedy k-means++ (Arthur and Vassilvitskii), as row numbers.

    Candidates are drawn by their squared distance from the rows chosen so far, and the one that
    lowers the sum of those distances the most is taken.
    """
    centered = x - x.mean(axis=0, dtype=np.float64)
    centered /= np.abs(centered).max() or 1
    dtype: type[np.floating[Any]] = np.float32 if is_single(x) else np.float64
    points = np.pad(centered.astype(dtype), ((0, -len(x) % SINGLES), (0, 0)))
    lanes, trials = width(points), _TILE * math.ceil((2 + math.log(count)) / _TILE)
    columns = aligned_zeros((len(points) // lanes, x.shape[1], lanes), dtype)
    columns[:] = points.reshape(-1, lanes, x.shape[1]).swapaxes(1, 2)
    least, after = np.zeros(len(points), dtype), np.empty((trials, len(points)), dtype)
    least[: len(x)] = np.inf
    chosen: list[int] = []
    candidates = np.full(trials, random.integers(len(x)))
    while len(chosen) < count:
        stop_if_unwanted()
        best = _best_candidate(columns, points[candidates], least, after)
        chosen.append(candidates[best])
        least[:] = after[best]
        if not (shares := np.cumsum(least, dtype=np.float64))[-1]:
            break
        candidates = np.searchsorted(shares, (1 - random.random(trials)) * shares[-1])
    return np.array(chosen)


@kernel
def _best_candidate(columns: Floats, candidates: Floats, least: Floats, after: Floats) -> int:
    """Return the best candidate, and write the squared distances that each one would leave."""
    lanes, sums = width(columns), np.zeros(len(candidates))
    for group in range(len(columns)):
        before = load(least, (group * lanes,), lanes)
        for k in range(0, len(candidates), _TILE):
            a = b = c = d = spread(columns.dtype.type(0), lanes)
            tile = candidates[k : k + _TILE]
            for j in range(columns.shape[1]):
                x = load(columns, (group, j, 0), lanes)
                s, t, u, v = x - tile[0, j], x - tile[1, j], x - tile[2, j], x - tile[3, j]
                a, b, c, d = a + s * s, b + t * t, c + u * u, d + v * v
            distances = (
                smaller(a, before),
                smaller(b, before),
                smaller(c, before),
                smaller(d, before),
            )
            for i in range(_TILE):
                store(after, (k + i, group * lanes), distances[i])
                sums[k + i] += total(distances[i])
    return int(sums.argmin())
