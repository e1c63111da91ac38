"""Features of a pose that do not depend on where an animal is, how it is turned, or its name."""

import functools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Self, TypeAlias

import numpy as np

from ...datasets.samples import Rows
from ...datasets.tables.channels import points_among
from ...media.blocks import Blocks
from ...media.sequence import Samples, Sequence
from ...reference import checks
from ...reference.types import Floats, Ints
from ..base import saved_indices, saved_scale
from .stacking import Frames

# Each animal is a tuple of point indices, with the body parts in the same order for all.
Animals: TypeAlias = tuple[tuple[int, ...], ...]

MOST_POINTS, MOST_PAIRS = 1000, 4000
MOST_ANIMALS = 8  # their pairs grow with the square
# Lengths and steps far below these shares of a bone are the tracker's jitter.
_LEAST_LENGTH, _LEAST_STEP = 1 / 4, 1 / 40
_JUDGED_FRAMES, _OTHER_SIZE = 256, 2.0


@dataclass(frozen=True)
class Skeleton:
    """The tracked points of one or several bodies, as `learn_skeleton` found them.

    Each point has a partner. Its bone runs from the partner to it, and is the way that it faces.
    """

    points: tuple[tuple[int, ...], ...]  # the channels of each point's x, y and perhaps z
    partners: tuple[int, ...]
    attached: tuple[int, ...]  # the points that move with their partners, unlike a landmark
    lengths: tuple[float, ...]  # the usual lengths of the attached points' bones
    pairs: tuple[tuple[int, ...], ...]  # of points, whose distances and bearings are features
    bone: float  # the length of a usual bone, which is the unit of all features
    least_likelihood: float  # a point below this is lost
    place: bool = False  # whether the coordinates themselves count too
    # This is the likelihood of a well-seen point. In format 4 it is 0: the tracker's confidence is
    # then no feature, and frames in which all points are lost are a gap.
    good_likelihood: float = 0.0
    animals: Animals = ()  # set if there are several, whose features are then pooled
    roles: bool = False  # whether each animal's own features count too

    @classmethod
    def from_settings(cls, saved: dict[str, Any], channels: int) -> Self:
        points = tuple(saved_indices(its, channels) for its in saved["points"])
        count, axes = len(points), {*map(len, points)}
        partners, attached = (
            saved_indices(saved["partners"], count),
            saved_indices(saved["attached"], count),
        )
        pairs = tuple(saved_indices(its, count) for its in saved["pairs"])
        lengths = tuple(saved_scale("a bone", each) for each in saved["lengths"])
        fits = axes in ({2}, {3}) and {*map(len, pairs)} == {2}
        fits &= (len(partners), len(lengths)) == (count, len(attached))
        animals = tuple(saved_indices(its, count) for its in saved.get("animals", ()))
        fits &= len(animals) <= MOST_ANIMALS and len({*map(len, animals)}) <= 1
        fits &= all(0 < len(its) <= count for its in animals)
        if not fits or max(count, len(attached)) > MOST_POINTS or len(pairs) > MOST_PAIRS:
            raise ValueError("its skeleton is damaged")
        least = checks.number("least_likelihood", saved["least_likelihood"])
        bone = saved_scale("bone", saved["bone"])
        good = checks.number("good_likelihood", saved.get("good_likelihood", 0.0))
        place, roles = bool(saved["place"]), bool(saved.get("roles"))
        body = points, partners, attached, lengths, pairs, bone
        return cls(*body, least, place, good, animals, roles)

    def width(self, channels: int) -> int:
        """Return the number of features for a frame with this many channels."""
        return int(self._features(np.zeros((2, channels + self._confidences))).shape[1])

    def read(self, media: Sequence, channels: tuple[str, ...]) -> Iterator[tuple[Samples, float]]:
        """Read as `Sequence.read` does, but put the points that the tracker lost in likely places.

        The tracker's confidence in each point follows the channels.
        """
        present = set(media.source.columns)
        by_x = {p.column("x"): p.likelihood(present) for p in points_among(channels, present)}
        names = (by_x.get(channels[point[0]]) for point in self.points)
        rated = {n: name for n, name in enumerate(names) if name}

        def mend(chunks: Iterator[Rows]) -> Iterator[Rows]:
            trusted = (self._without_lost_points(rows, list(rated)) for rows in chunks)
            return self._filled(self._warning_of_size(trusted, media))

        return media.read(channels, extra=tuple(rated.values()), mend=mend)

    def describe(self, frames: Iterable[Frames]) -> Iterator[Frames]:
        """Yield the frames with the pose's features in place of its coordinates."""
        last = None
        for each in frames:
            values = np.vstack([each.values[:1] if last is None else last, each.values])
            last = None if each.before_gap or not len(values) else values[-1:]
            yield each._replace(values=self._features(values))

    @property
    def _confidences(self) -> int:
        return len(self.points) if self.good_likelihood else 0

    def _without_lost_points(self, rows: Rows, rated: list[int]) -> Rows:
        """Blank the lost points. The last columns are the likelihoods of the `rated` points."""
        values, likelihoods = np.hsplit(rows.values.copy(), [rows.values.shape[1] - len(rated)])
        at = values[:, self.points]
        lost = np.isnan(at.sum(axis=2))
        lost[:, rated] |= likelihoods < self.least_likelihood
        values[:, self.points] = np.where(lost[..., None], np.nan, at)
        if not self._confidences:
            return Rows(rows.times, values)
        confidence = np.ones(lost.shape)
        confidence[:, rated] = np.fmin(likelihoods / self.good_likelihood, 1)
        return Rows(rows.times, np.hstack([values, np.where(lost, 0, confidence)]))

    def _warning_of_size(self, chunks: Iterable[Rows], media: Sequence) -> Iterator[Rows]:
        """Pass the rows on, and warn once if the body's size is far from that in training."""
        blocks = Blocks(_JUDGED_FRAMES * max(len(self.attached), 1))
        for rows in chunks:
            at = rows.values[:, self.points]
            ratios = _lengths(at - at[:, self.partners])[:, list(self.attached)] / self.lengths
            for ratio in map(np.median, blocks.push(ratios[ratios > 0])):
                if not 1 / _OTHER_SIZE < ratio < _OTHER_SIZE:
                    media.tell(
                        "size",
                        f"the body is {ratio:.2g} times as large as in training, so results may "
                        "be wrong; check the units and the camera's zoom",
                    )
            yield rows

    def _filled(self, chunks: Iterable[Rows]) -> Iterator[Rows]:
        """Fill in the lost points: an attached one moves with its partner, and any other stays put.

        A point that has not been seen yet is put in the middle of the others.
        """
        attached = np.isin(np.arange(len(self.points)), self.attached)[:, None]
        last_place = last_bone = np.full(np.shape(self.points), np.nan)
        for times, values in chunks:
            seen = values[:, self.points]
            lost = np.isnan(seen[..., 0])
            place, last_place = _hold_last(seen, last_place)
            bone, last_bone = _hold_last(seen - seen[:, self.partners], last_bone)
            carried = place[:, self.partners] + bone
            place = np.where(lost[..., None] & attached & ~np.isnan(carried), carried, place)
            middle = np.nansum(seen, axis=1) / (~lost).sum(axis=1, keepdims=True).clip(1)
            place = np.where(np.isnan(place), middle[:, None], place)
            if not self._confidences:
                place[lost.all(axis=1)] = np.nan
            values[:, self.points] = place
            yield Rows(times, values)

    def _features(self, values: Floats) -> Floats:
        """Return the features of every frame but the first.

        The extra features that `roles` and `place` turn on come last.
        """
        points = np.array(self.points)
        channels, confidence = np.hsplit(values[1:], [values.shape[1] - self._confidences])
        measures = self._measures(values[:, points] / self.bone)
        others = [np.delete(channels, points.ravel(), axis=1)]
        if self._confidences:
            measures.append((confidence, self._kinds.diagonal()))
            others.append(confidence.mean(axis=1, keepdims=True))
        own = [features for features, _ in measures]
        found = ([_pooled(*each) for each in measures] if self.animals else own) + others
        if self.roles:
            found += own
        if self.place:
            found.append(channels[:, points.ravel()])
        return np.hstack(found)

    def _measures(self, at: Floats) -> list[tuple[Floats, Ints]]:
        """Return the points' (T, P, axes) distances, bearings and moves, with their pair kinds."""
        partners, kinds = np.array(self.partners), self._kinds
        facing = _directions(at - at[:, partners])
        before = np.arange(len(at) - 1)[:, None], _predecessors(at[:-1], at[1:], self.animals)
        at, steps, faced, facing = at[1:], at[1:] - at[before], facing[before], facing[1:]
        first, second = np.transpose(self.pairs)
        between = at[:, second] - at[:, first]
        towards = _directions(between)
        bearings = np.hstack([_dot(facing[:, first], towards), -_dot(facing[:, second], towards)])
        viewer, viewed = np.append(first, second), np.append(second, first)
        varies = partners[viewer] != viewed
        moves = [
            np.log(_lengths(steps) + _LEAST_STEP),
            np.arcsinh(_dot(facing, steps) / _LEAST_STEP),
        ]
        if at.shape[2] == 2:  # left and right, which distances cannot tell apart
            moves += [_cross(faced, facing), np.arcsinh(_cross(facing, steps) / _LEAST_STEP)]
        return [
            (np.log(_lengths(between) + _LEAST_LENGTH), np.minimum(kinds, kinds.T)[first, second]),
            (bearings[:, varies], kinds[viewer, viewed][varies]),
            *((each, kinds.diagonal()) for each in moves),
        ]

    @functools.cached_property
    def _kinds(self) -> Ints:
        return pair_kinds(self.animals, len(self.points))


def _hold_last(values: Floats, last: Floats) -> tuple[Floats, Floats]:
    """Fill each blank point (T, P, axes) with its last known place. Also return the next `last`."""
    values = np.concatenate([last[None], values])
    rows: Ints = np.arange(len(values))[:, None, None] * ~np.isnan(values[..., :1])
    values = np.take_along_axis(values, np.maximum.accumulate(rows), axis=0)
    return values[1:], values[-1]


def _dot(a: Floats, b: Floats) -> Floats:
    return np.asarray(sum(a[..., axis] * b[..., axis] for axis in range(a.shape[-1])))


def _cross(a: Floats, b: Floats) -> Floats:
    return np.asarray(a[..., 0] * b[..., 1] - a[..., 1] * b[..., 0])


def _lengths(vectors: Floats) -> Floats:
    return np.sqrt(_dot(vectors, vectors))


def _directions(vectors: Floats) -> Floats:
    return np.asarray(vectors / (_lengths(vectors)[..., None] + _LEAST_STEP))


def owners(animals: Animals, count: int) -> Ints:
    """Return the animal of each of `count` points, or −1 for a point that belongs to none."""
    owner = np.full(count, -1)
    for n, points in enumerate(animals):
        owner[list(points)] = n
    return owner


def pair_kinds(animals: Animals, count: int) -> Ints:
    """Number the pairs of points (P, P), so that swapping two animals changes no number."""
    part, owner = np.arange(count), owners(animals, count)
    for points in animals:
        part[list(points)] = animals[0]
    return np.asarray(2 * np.add.outer(count * part, part) + np.equal.outer(owner, owner))


def _pooled(features: Floats, kinds: Ints) -> Floats:
    """Return the mean over the columns of each kind, and the extremes if a kind has several."""
    _, counts = np.unique(kinds, return_counts=True)
    in_order, firsts = features[:, np.argsort(kinds, kind="stable")], counts.cumsum() - counts
    total, least, greatest = (
        how.reduceat(in_order, firsts, axis=1) for how in (np.add, np.minimum, np.maximum)
    )
    return np.hstack([total / counts, least[:, counts > 1], greatest[:, counts > 1]])


def _predecessors(before: Floats, now: Floats, animals: Animals) -> Ints:
    """Return (T, P): for each point of `now`, its match in `before`. Both are (T, P, axes).

    An animal is matched to the nearest one, so that swapped names do not look like a leap.
    """
    source = np.tile(np.arange(now.shape[1]), (len(now), 1))
    for points in animals:
        moves = np.linalg.norm(before[:, animals] - now[:, None, points], axis=3).sum(axis=2)
        source[:, points] = np.array(animals)[moves.argmin(axis=1)]
    return source
