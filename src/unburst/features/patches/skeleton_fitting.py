"""Finding out whether channels are a pose, how many animals it has, and what its skeleton is."""

import itertools
import re
from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from ...datasets.tables.channels import Point, points_among
from ...media.sequence import Sequence
from ...reference.types import Floats, Ints
from .mixing import sample_runs
from .pose import MOST_ANIMALS, MOST_POINTS, Animals, Skeleton, owners, pair_kinds

_ANCHORS, _NEIGHBOURS = 16, 3
_SAMPLED_FRAMES, _SAMPLED_DISTANCES, _RATED_FILES = 2000, 10**8, 16
_TRUSTED = 0.3  # of a good likelihood: above it, a doubtful place is better than an old one


def learn_skeleton(media: list[Sequence], channels: tuple[str, ...]) -> Skeleton | None:
    """Return the channels' skeleton, or None without likelihoods, body parts or steady bones."""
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
    animals = next((each for each in _animals_by_name(names) if _move_apart(each, spread)), ())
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
        roles=_have_roles(animals, names),
    )


def _quartiles(values: Floats) -> Floats:
    """Return the quartiles along the first axis, ignoring NaN. A column of only NaN gives 0."""
    last = np.maximum(np.sum(~np.isnan(values), axis=0) - 1, 0)
    ranks = np.multiply.outer([0.25, 0.5, 0.75], last).round().astype(np.int64)
    return np.nan_to_num(np.take_along_axis(np.sort(values, axis=0), ranks, axis=0))


def _mean_by_kind(values: Floats, kinds: Ints) -> Floats:
    """Average the values of each kind, so that all animals get the same skeleton."""
    totals, counts = np.bincount(kinds.ravel(), values.ravel()), np.bincount(kinds.ravel())
    return np.asarray(totals[kinds] / counts[kinds])


def _partners(distances: Floats, animals: Animals) -> Ints:
    """Return for each point the nearest one of the same animal, or itself if there is none."""
    owner = owners(animals, len(distances))
    distances = np.where(np.equal.outer(owner, owner), distances, np.inf)
    has_one = np.isfinite(distances).any(axis=1)
    return np.where(has_one, distances.argmin(axis=1), np.arange(len(distances)))


def _pairs(distances: Floats, kinds: Ints) -> tuple[tuple[int, ...], ...]:
    """Choose pairs of points: a few distant anchors with each other, and all near neighbours.

    A pair that is chosen for one animal is chosen for all.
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
    """Return the upper quartile of the likelihoods, since each tracker has a scale of its own."""
    found = []
    for each in media[:: 1 + len(media) // _RATED_FILES]:
        if names := [name for point in points if (name := point.likelihood(each.source.columns))]:
            values = next(each.source.chunks(names)).values
            found.append(values[values > 0])
    return float(np.quantile(np.concatenate(found), 0.75)) if any(map(len, found)) else 1.0


def _animals_by_name(names: list[str]) -> Iterator[Animals]:
    """Yield each way to read the names as animals with the same parts, like rat1_nose or nose_1."""
    words = [tuple(re.split(r"[\W_]+", name)) for name in names]
    for cut in (*range(1, max(map(len, words))), -1):
        by_owner: dict[tuple[str, ...], dict[tuple[str, ...], int]] = defaultdict(dict)
        for point, its in enumerate(words):
            owner, part = (its[:cut], its[cut:]) if cut > 0 else (its[cut:], its[:cut])
            by_owner[owner][part] = point
        by_parts = defaultdict(list)
        for points in by_owner.values():
            # tail_1, tail_2, cup_1 and cup_2 are not two animals.
            if len(points) > 1 and not all("".join(part).isdigit() for part in points):
                by_parts[frozenset(points)].append(tuple(points[part] for part in sorted(points)))
        for animals in by_parts.values():
            if 2 <= len(animals) <= MOST_ANIMALS:
                yield tuple(animals)


def _have_roles(animals: Animals, names: list[str]) -> bool:
    """Return whether the animals' names tell roles, as resident and intruder do, unlike rat1."""
    plain = [re.sub(r"\d", "", names[points[0]]) for points in animals]
    return sum(len(set(letters)) > 1 for letters in itertools.zip_longest(*plain)) > 1


def _move_apart(animals: Animals, spread: Floats) -> bool:
    """Return whether these are separate animals, and not the left and right side of one.

    `spread` (P, P) says how much the distance between each two points varies.
    """
    own = min(spread[a, b] for its in animals for a, b in itertools.combinations(its, 2))
    between = min(spread[np.ix_(*two)].min() for two in itertools.combinations(animals, 2))
    return bool(between > 3 * own)
