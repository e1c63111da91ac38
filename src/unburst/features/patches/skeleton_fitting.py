"""Whether channels are a pose, and if so its skeleton."""

import numpy as np

from ...datasets.tables.channels import Point, points_among
from ...media.sequence import Sequence
from ...reference.types import Floats, Ints
from .animals import Animals, have_roles, move_apart, named_alike, owners, pair_kinds
from .mixing import sample_runs
from .pose import MOST_POINTS, Skeleton

_ANCHORS, _NEIGHBOURS = 16, 3
_SAMPLED_FRAMES, _SAMPLED_DISTANCES, _RATED_FILES = 2000, 10**8, 16
_TRUSTED = 0.3  # of a good likelihood. Above that, a doubted place is better than an old one


def learn_skeleton(media: list[Sequence], channels: tuple[str, ...]) -> Skeleton | None:
    """It is a pose if points have likelihoods, or the names of body parts, or steady bones."""
    present, number = set(media[0].source.columns), {name: n for n, name in enumerate(channels)}
    points = points_among(channels, present)
    if not 2 <= len(points) <= MOST_POINTS:
        return None
    axes = "xyz" if all(each.column("z") in number for each in points) else "xy"
    columns = tuple(tuple(number[each.column(axis)] for axis in axes) for each in points)
    rows = sample_runs(media, lambda each: (r.values for r in each.rows(channels)), len(number))
    frames = min(_SAMPLED_FRAMES, _SAMPLED_DISTANCES // len(points) ** 2)
    at = rows[:: 1 + len(rows) // frames, 0][:, np.array(columns)]
    by_point = (_quartiles(np.linalg.norm(at - at[:, [n]], axis=2)) for n in range(len(points)))
    low, usual, high = np.stack(list(by_point), axis=1)
    names = [each.name for each in points]
    spread = np.where(usual > 0, high - low, np.inf)
    animals = next((each for each in named_alike(names) if move_apart(each, spread)), ())
    kinds = pair_kinds(animals, len(points))
    least, _, most = _quartiles(at)
    travel = _mean_by_kind(np.linalg.norm(most - least, axis=1), kinds.diagonal())
    low, usual, high = (_mean_by_kind(each, kinds) for each in (low, usual, high))
    partners = _partners(np.where(usual > 0, high, np.inf), animals)
    bones = np.arange(len(points)), partners
    attached = (high - low)[bones] < np.minimum(usual[bones] / 2, travel / 4)
    is_named = any(each.likelihood(present) or each.is_body_part for each in points)
    bone = float(np.median(usual[bones][attached if attached.any() else slice(None)]))
    if not 1e-30 < bone < 1e30 or not (is_named or attached.mean() >= 0.5):
        return None
    good = _good_likelihood(media, points)
    return Skeleton(
        columns,
        tuple(partners.tolist()),
        tuple(np.flatnonzero(attached).tolist()),
        tuple(usual[bones][attached].tolist()),
        _pairs(usual, kinds),
        bone,
        _TRUSTED * good,
        good_likelihood=good,
        animals=animals,
        roles=have_roles(animals, names),
    )


def _quartiles(values: Floats) -> Floats:
    """(3, …) of what is not blank along the first axis, or 0. It is faster than nanquantile."""
    last = np.maximum(np.sum(~np.isnan(values), axis=0) - 1, 0)
    ranks = np.multiply.outer([0.25, 0.5, 0.75], last).round().astype(np.int64)
    return np.nan_to_num(np.take_along_axis(np.sort(values, axis=0), ranks, axis=0))


def _mean_by_kind(values: Floats, kinds: Ints) -> Floats:
    """So that all animals get the same skeleton."""
    totals, counts = np.bincount(kinds.ravel(), values.ravel()), np.bincount(kinds.ravel())
    return np.asarray(totals[kinds] / counts[kinds])


def _partners(distances: Floats, animals: Animals) -> Ints:
    """The nearest point of the same animal. A point that has none is its own partner."""
    owner = owners(animals, len(distances))
    distances = np.where(np.equal.outer(owner, owner), distances, np.inf)
    has_one = np.isfinite(distances).any(axis=1)
    return np.where(has_one, distances.argmin(axis=1), np.arange(len(distances)))


def _pairs(distances: Floats, kinds: Ints) -> tuple[tuple[int, ...], ...]:
    """All among a few points that lie far apart, and each point with its nearest ones.

    A pair that counts for one animal counts for all.
    """
    parts, count = kinds.diagonal(), len(distances)
    is_anchor = parts == parts[distances.sum(axis=1).argmax()]
    while is_anchor.sum() < min(_ANCHORS, count):
        farthest = np.where(is_anchor, -1, distances[is_anchor].min(axis=0)).argmax()
        is_anchor |= parts == parts[farthest]
    counts = np.outer(is_anchor, is_anchor)
    nearest = np.argsort(distances, axis=1, kind="stable")[:, : 1 + _NEIGHBOURS]
    counts[np.arange(count)[:, None], nearest] = True
    counts = np.isin(kinds, kinds[counts | counts.T])
    return tuple(map(tuple, np.argwhere(np.triu(counts, 1)).tolist()))


def _good_likelihood(media: list[Sequence], points: list[Point]) -> float:
    """Trackers rate on scales of their own."""
    found = []
    for each in media[:: 1 + len(media) // _RATED_FILES]:
        if names := [name for point in points if (name := point.likelihood(each.source.columns))]:
            values = next(each.source.chunks(names)).values
            found.append(values[values > 0])
    return float(np.quantile(np.concatenate(found), 0.75)) if any(map(len, found)) else 1.0
