"""Whether channels are a pose, and if so its skeleton."""

import itertools

import numpy as np

from ...datasets.samples.points import Point, points_among
from ...media.sequence import Sequence
from ...reference.types import Floats
from .mixing import sample_runs
from .pose import MOST_POINTS, Skeleton

_ANCHORS, _NEIGHBOURS = 16, 3
_SAMPLED_FRAMES, _SAMPLED_DISTANCES, _RATED_FILES = 2000, 10**8, 16
_TRUSTED = 0.6  # of a good likelihood. With 1 for that, it is DeepLabCut's own cutoff


def learn_skeleton(media: list[Sequence], channels: tuple[str, ...]) -> Skeleton | None:
    """It is a pose if points have likelihoods, or the names of body parts, or steady bones."""
    present, number = set(media[0].source.columns), {name: n for n, name in enumerate(channels)}
    points = points_among(channels, present)
    if not 2 <= len(points) <= MOST_POINTS:
        return None
    axes = "xyz" if all(each.column("z") in number for each in points) else "xy"
    columns = tuple(tuple(number[each.column(axis)] for axis in axes) for each in points)
    rows = sample_runs(media, lambda each: (s.values for s, _ in each.read(channels)), len(number))
    frames = min(_SAMPLED_FRAMES, _SAMPLED_DISTANCES // len(points) ** 2)
    at = rows[:: 1 + len(rows) // frames, 0][:, np.array(columns)]
    by_point = (np.linalg.norm(at - at[:, [n]], axis=2) for n in range(len(points)))
    low, usual, high = np.stack([np.quantile(d, [0.25, 0.5, 0.75], axis=0) for d in by_point], 1)
    partners = np.where(usual > 0, high, np.inf).argmin(axis=1)
    bones = np.arange(len(points)), partners
    travel = np.linalg.norm(np.ptp(np.quantile(at, [0.25, 0.75], axis=0), axis=0), axis=1)
    attached = (high - low)[bones] < np.minimum(usual[bones] / 2, travel / 4)
    is_named = any(each.likelihood(present) or each.is_body_part for each in points)
    bone = float(np.median(usual[bones][attached if attached.any() else slice(None)]))
    if not 1e-30 < bone < 1e30 or not (is_named or attached.mean() >= 0.5):
        return None
    return Skeleton(
        columns,
        tuple(partners.tolist()),
        tuple(np.flatnonzero(attached).tolist()),
        tuple(usual[bones][attached].tolist()),
        _pairs(usual),
        bone,
        _TRUSTED * _good_likelihood(media, points),
    )


def _pairs(distances: Floats) -> tuple[tuple[int, ...], ...]:
    """All among a few points that lie far apart, and each point with its nearest ones."""
    anchors = [int(distances.sum(axis=1).argmax())]
    for _ in range(_ANCHORS - 1):
        anchors.append(int(distances[anchors].min(axis=0).argmax()))
    nearest = np.argsort(distances, axis=1, kind="stable")[:, : 1 + _NEIGHBOURS].tolist()
    near = ((n, other) for n, others in enumerate(nearest) for other in others)
    pairs = {tuple(sorted(pair)) for pair in [*itertools.combinations(anchors, 2), *near]}
    return tuple(sorted(pair for pair in pairs if pair[0] != pair[1]))


def _good_likelihood(media: list[Sequence], points: list[Point]) -> float:
    """Trackers rate on scales of their own."""
    found = []
    for each in media[:: 1 + len(media) // _RATED_FILES]:
        if names := [name for point in points if (name := point.likelihood(each.source.columns))]:
            values = next(each.source.chunks(names)).values
            found.append(values[np.isfinite(values)])
    return float(np.quantile(np.concatenate(found), 0.75)) if any(map(len, found)) else 1.0
