"""Fisher vectors of a pyramid's regions, from one pass over the descriptors.

The borders of all levels cut the picture into a few pieces. Each descriptor is added to its piece,
and each region is the sum of its pieces.
"""

import numpy as np
from numpy.typing import ArrayLike

from ..reference import checks
from ..reference.types import CellGradients, Floats, Ints
from .jit import kernel, kernel_input
from .moments import owners_gradients
from .prepared_mixture import prepare, whitening_factors


def pyramid_regions(positions: ArrayLike, levels: ArrayLike) -> Ints:
    """Return each position's region on each level: (N, L) int64."""
    where, parts = checks.pyramid(positions, levels)
    return _regions(kernel_input(where), kernel_input(parts, np.int64))


def pyramid_gradients(
    descriptors: ArrayLike,
    positions: ArrayLike,
    levels: ArrayLike,
    weights: ArrayLike,
    means: ArrayLike,
    variances: ArrayLike,
    *,
    spatial: bool = False,
    sample_weight: ArrayLike | None = None,
) -> CellGradients:
    """Return each region's mass and vector. See `unburst.reference.pyramid_gradients`."""
    mixture = checks.mixture(weights, means, variances)
    x = checks.unread_descriptors(descriptors, mixture.means)
    where, parts = checks.pyramid(positions, levels, len(x))
    tags = checks.sample_weight(sample_weight, len(x))[:, None]
    if spatial:
        tags = np.hstack([tags, where, where**2])
    piece, members = _pieces(pyramid_regions(where, parts), int(parts.prod(axis=1).sum()))
    in_pieces, _ = owners_gradients(x, piece, len(members), prepare(mixture), tags)
    (components, d), axes = mixture.means.shape, where.shape[1]
    totals = np.empty((members.shape[1], components, tags.shape[1]))
    vectors = np.empty((members.shape[1], components, 2 * (d + axes * bool(spatial))))
    _add_pieces(in_pieces.totals, members, totals)
    _add_pieces(in_pieces.gradients.reshape(-1, components, 2 * d), members, vectors)
    if spatial:
        places = _position_moments(totals, parts) * whitening_factors(mixture.weights)[..., None]
        vectors[..., 2 * d :] = places.reshape(len(totals), components, -1)
    return CellGradients(totals[..., 0], vectors.reshape(len(totals), -1))


def _pieces(regions: Ints, count: int) -> tuple[Ints, Ints]:
    """Return each descriptor's piece, and a table (pieces, count) of each piece's regions."""
    piece = np.zeros(len(regions), np.int64)
    for on_level in regions.T:
        pairs = piece * count + on_level
        piece = (np.cumsum(np.bincount(pairs) > 0) - 1)[pairs]
    members = np.zeros((piece.max(initial=-1) + 1, count), np.int64)
    members[piece[:, None], regions] = 1
    return piece, members


def _position_moments(totals: Floats, parts: Ints) -> Floats:
    """Turn each region's Σq, Σq·u and Σq·u² of positions u into Σq·z and Σq·(z² − 1).

    The result has the shape (R, K, 2, D).
    """
    regions = [(level, np.add(corner, 0.5)) for level in parts for corner in np.ndindex(*level)]
    # z = slope · u − offset has unit variance if u is uniform across the region.
    slope, offset = 12**0.5 * np.array(regions).swapaxes(0, 1)[:, :, None]
    mass, (first, second) = totals[..., :1], np.split(totals[..., 1:], 2, axis=-1)
    squares = slope**2 * second - 2 * slope * offset * first + offset**2 * mass
    return np.stack([slope * first - offset * mass, squares - mass], axis=2)


@kernel
def _add_pieces(pieces: Floats, members: Ints, regions: Floats) -> None:
    """Add each piece to its regions, whose rows may be longer, one component at a time."""
    numbers, their_regions = np.nonzero(members)
    for k in range(pieces.shape[1]):
        regions[:, k] = 0
        for i in range(len(numbers)):
            part, total = pieces[numbers[i], k], regions[their_regions[i], k]
            for j in range(len(part)):
                total[j] += part[j]


@kernel
def _regions(positions: Floats, levels: Ints) -> Ints:
    regions, before = np.empty((len(positions), len(levels)), np.int64), 0
    for level in range(len(levels)):
        parts = levels[level]
        for n in range(len(positions)):
            region = 0
            for axis in range(len(parts)):
                part = min(int(positions[n, axis] * parts[axis]), parts[axis] - 1)
                region = region * parts[axis] + part
            regions[n, level] = before + region
        before += parts.prod()
    return regions
