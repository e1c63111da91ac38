"""One pass over descriptors that gives posteriors, likelihood and each component's moments.

With z = (x − μ_k) / √σ_k, the moments Σq, Σq·z and Σq·(z² − 1) are all that the Fisher vector
and EM need. Screening finds the components that matter to a descriptor. Those are measured in
float64 from x − μ_k, so no expanded square can cancel, and no N × K array exists.
"""

import math
from typing import NamedTuple

import numpy as np

from ..reference.types import Floats, Ints, Mixture
from .jit import kernel, kernel_input
from .jit.simd import aligned_zeros
from .posterior_pairs import (
    LANES,
    add_powers,
    add_tags,
    empty_fours,
    exponentiate,
    list_fours,
    log_densities,
)
from .screening import BLOCK, Screen, make_screen, sift
from .threads import parallel_map, pieces

# Posteriors below this are dropped. The loss adds up with N while
# a vector of well-fitted descriptors grows only with √N, so VLFeat's 1e-6 would be too coarse.
POSTERIOR_CUT = 1e-8
PIECE = 2048


class Prepared(NamedTuple):
    """A mixture in the form that the kernels read. D is d, padded to whole lanes."""

    means: Floats  # (K, D)
    precisions: Floats  # (K, D)
    inverse_deviations: Floats  # (K, d)
    log_peak: Floats  # (K,) log π_k + log N(μ_k; μ_k, σ_k)
    cut: Floats  # (K,)
    origin: Floats  # (d,) screening works on u = (x − origin) · inverse_unit
    inverse_unit: Floats  # (d,)
    screen: Screen  # its score of [u, u²] is the log of the joint density


def prepare(mixture: Mixture) -> Prepared:
    weights, means, variances = mixture
    components, d = means.shape
    padded = aligned_zeros((2, components, d + -d % LANES))
    padded[..., :d] = means, 1 / variances
    origin = means.mean(axis=0)
    unit = np.sqrt(variances.mean(axis=0) + means.var(axis=0))
    shifted, precision = (means - origin) / unit, unit**2 / variances
    log_peak = np.log(weights) - 0.5 * np.log(2 * math.pi * variances).sum(axis=1)
    # Gradients are divided by √π_k, so a rare component keeps fainter posteriors.
    log_cut = math.log(POSTERIOR_CUT) + 0.5 * np.log(weights / weights.max())
    screen = make_screen(
        np.hstack([shifted * precision, -0.5 * precision]),
        log_peak - 0.5 * np.sum(shifted**2 * precision, axis=1),
        -log_cut,
    )
    inverse_deviations = kernel_input(1 / np.sqrt(variances))
    return Prepared(
        padded[0],
        padded[1],
        inverse_deviations,
        log_peak,
        np.exp(log_cut),
        origin,
        1 / unit,
        screen,
    )


def total_moments(
    x: Floats, model: Prepared, weight: Floats | None = None
) -> tuple[Floats, Floats, float]:
    """Mass (K,), moments (K, 2, d) and the log-likelihood of all descriptors together."""
    tags = np.ones((len(x), 1)) if weight is None else weight[:, None]
    totals, moments, likelihood = group_moments(x, tags, np.zeros(len(x), np.int64), 1, model)
    return totals[0, :, 0], moments[0], likelihood


def group_moments(
    x: Floats, tags: Floats, group: Ints, groups: int, model: Prepared
) -> tuple[Floats, Floats, float]:
    """What `accumulate` adds up for a few groups, each of which may hold many descriptors."""

    def of_piece(rows: slice) -> tuple[Floats, Floats, float]:
        order = rows.start + np.argsort(group[rows], kind="stable") if groups > 1 else rows
        totals, sums = empty_sums(groups, tags.shape[1], model)
        piece = kernel_input(x[order]), kernel_input(tags[order])
        owner = kernel_input(group[order], np.int64)
        return totals, sums, accumulate(*piece, owner, model, totals, sums)

    # Each piece pays for clearing and adding its own sums.
    parts = parallel_map(of_piece, pieces(max(len(x), 1), PIECE * groups))
    totals, sums, likelihood = next(parts)
    for part in parts:
        totals += part[0]
        sums += part[1]
        likelihood += part[2]
    to_moments(totals, sums, model, np.ones((len(model.means), 2, 1)))
    return totals, sums[..., : x.shape[1]], likelihood


def empty_sums(owners: int, tags: int, model: Prepared) -> tuple[Floats, Floats]:
    """The totals and sums for `accumulate`."""
    components, width = model.means.shape
    return np.zeros((owners, components, tags)), aligned_zeros((owners, components, 2, width))


@kernel
def accumulate(
    x: Floats, tags: Floats, owner: Ints, model: Prepared, totals: Floats, sums: Floats
) -> float:
    """Add q · tags[n] to totals[owner[n]], and q's power sums to sums[owner[n]].

    The first tag is the descriptor's weight, so the first total is the mass. Returns the
    log-likelihood, which takes no weights. It is fastest if an owner's rows follow each other.
    """
    components, width = model.means.shape
    features, passed = np.empty((BLOCK, 2 * x.shape[1])), np.empty(components, np.uint64)
    block, their_tags = np.zeros((BLOCK + 1, width)), np.zeros((BLOCK + 1, tags.shape[1]))
    scratch, likelihood = empty_fours(components), 0.0
    for first in range(0, len(x), BLOCK):
        rows, count = slice(first, first + BLOCK), min(BLOCK, len(x) - first)
        _expand(x[rows], model.origin, model.inverse_unit, features)
        sift(features[:count], model.screen, passed)
        fours = list_fours(passed, owner[rows], scratch)
        _copy(x[rows], block)
        _copy(tags[rows], their_tags)
        highest = log_densities(block, model.means, model.precisions, model.log_peak, fours)
        factors, of_block = exponentiate(fours, highest, count)
        likelihood += of_block
        add_tags(fours, factors, model.cut, their_tags, owner[rows], totals)
        add_powers(block, model.means, fours, owner[rows], sums)
    return likelihood


@kernel
def to_moments(totals: Floats, sums: Floats, model: Prepared, factors: Floats) -> None:
    """Turn the sums of `accumulate` into moments times factors (K, 2, 1), in place."""
    inverses = model.inverse_deviations
    for i in range(len(sums)):
        for k in range(len(factors)):
            mass, first, second = totals[i, k, 0], factors[k, 0, 0], factors[k, 1, 0]
            for j in range(inverses.shape[1] if mass else 0):
                sums[i, k, 0, j] *= inverses[k, j] * first
                sums[i, k, 1, j] = (sums[i, k, 1, j] * inverses[k, j] ** 2 - mass) * second


@kernel
def all_posteriors(x: Floats, model: Prepared, q: Floats) -> None:
    """Every posterior, with no cut."""
    components, width = model.means.shape
    block, scratch = np.zeros((BLOCK + 1, width)), empty_fours(components)
    passed, owner = np.full(components, ~np.uint64(0)), np.zeros(BLOCK, np.int64)
    for first in range(0, len(x), BLOCK):
        count = min(BLOCK, len(x) - first)
        fours = list_fours(passed, owner[:count], scratch)
        _copy(x[first : first + count], block)
        highest = log_densities(block, model.means, model.precisions, model.log_peak, fours)
        factors, _ = exponentiate(fours, highest, count)
        for i, n in enumerate(fours.rows):
            if n < count:
                q[first + n, fours.components[i // 4]] = fours.values[i] * factors[n]


@kernel
def _copy(rows: Floats, block: Floats) -> None:
    for n in range(len(rows)):
        for j in range(rows.shape[1]):
            block[n, j] = rows[n, j]


@kernel
def _expand(x: Floats, origin: Floats, inverse_unit: Floats, features: Floats) -> None:
    """Write [u, u²] for each row."""
    d = x.shape[1]
    for n in range(len(x)):
        for j in range(d):
            u = (x[n, j] - origin[j]) * inverse_unit[j]
            features[n, j], features[n, np.uint64(d + j)] = u, u * u
