"""Several animals in one pose: which points are whose, and features that ignore their names.

Animals are given as the numbers of their points, with the body parts in the same order for each.
"""

import itertools
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import TypeAlias

import numpy as np

from ...reference.types import Floats, Ints

Animals: TypeAlias = tuple[tuple[int, ...], ...]

MOST_ANIMALS = 8  # their pairs grow with the square


def named_alike(names: Sequence[str]) -> Iterator[Animals]:
    """Each way in which the points' names repeat the same body parts, as in rat1_nose or nose_1."""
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


def have_roles(animals: Animals, names: Sequence[str]) -> bool:
    """Whether their names differ by more than a number or a letter, as resident and intruder do."""
    plain = [re.sub(r"\d", "", names[points[0]]) for points in animals]
    return sum(len(set(letters)) > 1 for letters in itertools.zip_longest(*plain)) > 1


def move_apart(animals: Animals, spread: Floats) -> bool:
    """Unlike the left and right side of one body, given the `spread` of each distance (P, P)."""
    own = min(spread[a, b] for its in animals for a, b in itertools.combinations(its, 2))
    between = min(spread[np.ix_(*two)].min() for two in itertools.combinations(animals, 2))
    return bool(between > 3 * own)


def owners(animals: Animals, count: int) -> Ints:
    """For each of so many points its animal, or −1."""
    owner = np.full(count, -1)
    for n, points in enumerate(animals):
        owner[list(points)] = n
    return owner


def pair_kinds(animals: Animals, count: int) -> Ints:
    """(P, P): equal for the pairs of points that take each other's place if animals swap names."""
    part, owner = np.arange(count), owners(animals, count)
    for points in animals:
        part[list(points)] = animals[0]
    return np.asarray(2 * np.add.outer(count * part, part) + np.equal.outer(owner, owner))


def pooled(features: Floats, kinds: Ints) -> Floats:
    """The mean of each kind of column, and the least and greatest of those that have several."""
    _, counts = np.unique(kinds, return_counts=True)
    in_order, firsts = features[:, np.argsort(kinds, kind="stable")], counts.cumsum() - counts
    total, least, greatest = (
        how.reduceat(in_order, firsts, axis=1) for how in (np.add, np.minimum, np.maximum)
    )
    return np.hstack([total / counts, least[:, counts > 1], greatest[:, counts > 1]])


def renamed(before: Floats, now: Floats, animals: Animals) -> Ints:
    """(T, P): the point of the frame before that each point continues, given both (T, P, axes).

    An animal continues the nearest one, so a swap of names does not look like a leap.
    """
    source = np.tile(np.arange(now.shape[1]), (len(now), 1))
    for points in animals:
        moves = np.linalg.norm(before[:, animals] - now[:, None, points], axis=3).sum(axis=2)
        source[:, points] = np.array(animals)[moves.argmin(axis=1)]
    return source
