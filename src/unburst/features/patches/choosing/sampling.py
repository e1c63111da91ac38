"""A bounded sample of the training steps, with their statistics and what is known of them."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ....datasets.annotations import Annotation, Recording
from ....fast.threads import parallel_map, stop_if_unwanted
from ....media.sequence import Folds
from ....media.sequence import Sequence as Samples
from ....reference.types import Floats, Ints
from ..local_statistics import STATISTICS, in_context, statistics
from ..stacking import Frames

FOLDS = 3
_STEPS = 4000  # from anywhere, and as many both in and near each label's events
_MOST_VALUES = 2**26


class Offer(NamedTuple):
    """The columns to choose from."""

    steps_of: Callable[[Samples], Iterator[Frames]]
    period: float  # seconds of a step
    channels: int  # a column belongs to the channel of its number, modulo these
    ends: list[int]  # of the usual columns, and of each further group that has to earn its use
    is_pose: bool


class Steps(NamedTuple):
    x: Floats  # (N, STATISTICS, columns)
    folds: Ints  # (N,)
    is_random: NDArray[np.bool_]  # (N,) whether it was drawn without a look at the labels
    event: Ints  # (N, labels) a number for the label's event that it lies in, or −1
    is_near: NDArray[np.bool_]  # (N, labels) to an event or a rejected stretch
    is_negative: NDArray[np.bool_]  # (N, labels) known to lie in no event of the label


def assign_folds(recordings: Sequence[Recording]) -> list[Folds]:
    """By group; else by file, if groups are too few; else by stretches with as many events."""
    totals = Counter(event.label for each in recordings for event in each.events)
    shares = np.array([sum(1 / totals[e.label] for e in each.events) for each in recordings])
    for groups in ([each.group for each in recordings], [""] * len(recordings)):
        members = defaultdict(list)
        for n, group in enumerate(groups):
            members[group or n].append(n)
        folds, filled = np.full(len(recordings), -1), np.zeros(FOLDS)
        for n, files in enumerate(sorted(members.values(), key=lambda its: -shares[its].sum())):
            fold = filled.argmin() if shares[files].any() else n % FOLDS
            folds[files] = fold
            filled[fold] += shares[files].sum()
        if filled.min() >= filled.max() / 5:
            return [Folds((), fold) for fold in folds.tolist()]
    starts = (sorted(event.window[0] for event in each.events) for each in recordings)
    return [
        Folds(tuple(its[len(its) * k // FOLDS] for k in range(1, FOLDS) if its), n % FOLDS)
        for n, its in enumerate(starts)
    ]


def sample_steps(
    offer: Offer, recordings: Sequence[Recording], media: Sequence[Samples], reach: int, seed: int
) -> Steps:
    """Each label has an equal part, however rare it is."""
    labels = sorted({event.label for each in recordings for event in each.events})
    period, width = offer.period, offer.ends[-1]
    near = 2 * reach * period
    affordable = _MOST_VALUES / (STATISTICS * width * (1 + 2 * len(labels)))
    seconds = min(_STEPS, affordable) * period  # of each part
    marked = [each for its in recordings for each in (*its.events, *its.rejected)]
    lengths = [[np.ptp(e.window) + period for e in _about(marked, label)] for label in labels]
    inside_chance = seconds / np.array([sum(its) for its in lengths])
    near_chance = seconds / np.array([2 * near * len(its) for its in lengths])
    chance = seconds / sum(each.duration for each in media)
    firsts = np.cumsum([0, *(len(its.events) for its in recordings)])

    def sample(n: int) -> list[Steps]:
        recording, rng, parts = recordings[n], np.random.default_rng([seed, n]), []
        folds = media[n].folds
        assert folds
        events = [_about(recording.events, label) for label in labels]
        rejected = [_about(recording.rejected, label) for label in labels]
        steps = (each._replace(values=each.values[:, :width]) for each in offer.steps_of(media[n]))
        for each in in_context(steps, reach):
            stop_if_unwanted()
            times, drawn = each.times + period / 2, rng.random(len(each.times))
            event = np.column_stack([_holding(its, times) for its in events])
            is_rejected = np.column_stack([_holding(its, times) >= 0 for its in rejected])
            is_near = np.column_stack([_holding(its, times, near) >= 0 for its in events])
            is_near |= is_rejected
            is_known = (_holding(recording.complete, times) >= 0) | (not recording.partial)
            is_known &= _holding(recording.unsure, times) < 0
            chances = np.where(event >= 0, inside_chance, near_chance * is_near)
            rows = np.flatnonzero(drawn < chances.max(axis=1, initial=chance))
            about: tuple[Any, ...] = (
                folds.at(each.times),
                drawn < chance,
                np.where(event >= 0, firsts[n] + event, -1),
                is_near,
                (is_known[:, None] | is_rejected) & (event < 0),
            )
            parts.append(Steps(statistics(each.values, reach, rows), *(a[rows] for a in about)))
        return parts

    parts = [part for its in parallel_map(sample, range(len(media))) for part in its]
    return Steps._make(map(np.concatenate, zip(*parts, strict=True)))


def _about(annotations: Iterable[Annotation], label: str) -> list[Annotation]:
    return [each for each in annotations if each.label in (label, "")]


def _holding(spans: Sequence[Annotation], times: Floats, slack: float = 0.0) -> Ints:
    """For each of these rising times, the number of a span that holds it, or −1."""
    found = np.full(len(times), -1)
    windows = np.reshape([each.window for each in spans], (-1, 2))
    edges = np.searchsorted(times, np.add(windows, [-slack, slack]))
    for n in np.flatnonzero(edges[:, 0] < edges[:, 1]):
        found[slice(*edges[n])] = n
    return found
