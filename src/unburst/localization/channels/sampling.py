"""A bounded sample of the training steps, with their statistics and what is known of them."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...datasets.annotations import Annotation, Recording
from ...fast.threads import parallel_map, stop_if_unwanted
from ...features import Patches
from ...features.patches.local_statistics import STATISTICS, in_context, reach_for, statistics
from ...media.sequence import Sequence as Samples
from ...reference.types import Floats, Ints

FOLDS = 3
ANYWHERE = 4000  # steps
_AROUND_EVENTS = 7000  # steps for each label
_NEAR = 8  # patches
_MOST_VALUES = 2**26


class Steps(NamedTuple):
    x: Floats  # (N, STATISTICS, columns)
    folds: Ints  # (N,)
    is_random: NDArray[np.bool_]  # (N,) whether it was drawn without a look at the labels
    event: Ints  # (N, labels) a number for the label's event that it lies in, or −1
    is_near: NDArray[np.bool_]  # (N, labels) to an event or a rejected stretch
    is_negative: NDArray[np.bool_]  # (N, labels) known to lie in no event of the label


def sample_steps(
    recordings: Sequence[Recording],
    media: Sequence[Samples],
    labels: tuple[str, ...],
    patches: Patches,
    seed: int,
) -> Steps:
    """Each label has an equal part, however rare it is."""
    period, reach = patches.period, reach_for(patches.steps)
    near, wanted = _NEAR * patches.steps * period, ANYWHERE + len(labels) * _AROUND_EVENTS
    share = min(_MOST_VALUES / (STATISTICS * patches.step_width * wanted), 1) * period
    marked = [each for its in recordings for each in (*its.events, *its.rejected)]
    lengths = [[np.ptp(e.window) + period for e in _about(marked, label)] for label in labels]
    inside_chance = share * _AROUND_EVENTS / 2 / np.array([sum(its) for its in lengths])
    near_chance = share * _AROUND_EVENTS / 2 / (near * np.array([len(its) for its in lengths]))
    chance = share * ANYWHERE / sum(each.duration for each in media)
    firsts = np.cumsum([0, *(len(its.events) for its in recordings)])

    def sample(n: int) -> list[Steps]:
        recording, rng, parts = recordings[n], np.random.default_rng([seed, n]), []
        folds = media[n].folds
        assert folds
        events = [_about(recording.events, label) for label in labels]
        rejected = [_about(recording.rejected, label) for label in labels]
        for each in in_context(patches.steps_of(media[n]), reach):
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
