"""Letting the labels choose among the channels of a pose, or of any wide sequence.

Boosted trees give each label's odds, for a pose and where no channel tells the events by itself.
A pose's odds are all that is needed. Otherwise patches keep the channels in which events stand out.
"""

import itertools
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ....datasets.annotations import Recording
from ....fast.threads import parallel_map
from ....media.sequence import Sequence as Samples
from ....reference.types import Floats, Ints
from ....runtime.progress import Progress
from ..chosen_channels import ChosenChannels
from ..local_statistics import reach_for
from ..trees import Trees
from .boosting import boost_few, boost_without, can_hold_out
from .sampling import FOLDS, Offer, Steps, assign_folds, sample_steps
from .screening import excesses

__all__ = ["Offer", "choose_channels"]

_MOST_KEPT, _MOST_BOOSTED = 24, 16  # channels, and labels
_TREE_COLUMNS = 100  # for each label
_STANDS_OUT = 0.25  # of the best channel's excess
_MATTERS = 0.1  # a share of the held-out loss


def choose_channels(
    offer: Offer,
    recordings: Sequence[Recording],
    media: Sequence[Samples],
    seed: int,
    progress: Progress,
) -> ChosenChannels | None:
    """None if all channels should stay. The media remember which trees have not seen them."""
    for each, folds in zip(media, assign_folds(recordings), strict=True):
        each.folds = folds
    seconds = np.median([np.ptp(event.window) for each in recordings for event in each.events])
    reach = reach_for(round(seconds / offer.period / 4))  # half a usual event, each way
    with progress.bar("Choosing channels", 2) as bar:
        steps = sample_steps(offer, recordings, media, reach, seed)
        if not steps.is_random.any():
            return None
        bar.advance(1)
        excess = excesses(steps)
        best = [_best_channels(its[: offer.ends[0]], offer.channels) for its in excess]
        is_clear = excess.max(axis=1) > 0
        clear = set[int]().union(*itertools.compress(best, is_clear))
        if not offer.is_pose and len(clear) > min(offer.channels / 2, 2 * _MOST_KEPT):
            return None
        # Where a table's channels tell the events, their course in time tells more than trees.
        labels = np.flatnonzero(offer.is_pose | ~is_clear).tolist()
        labels = labels if len(labels) <= _MOST_BOOSTED else []
        boosted = parallel_map(lambda c: _boost(offer, steps, c, excess[c], seed), labels)
        trees = {c: its for c, its in zip(labels, boosted, strict=True) if its}
    if not (offer.is_pose or clear or trees):
        return None
    chosen = _with_trees(list(trees.values()), offer.ends[-1], reach)
    if offer.is_pose and len(trees) == len(excess) and not _often_touch(recordings, offer.period):
        return replace(chosen, only_odds=True)
    turns = dict.fromkeys(itertools.chain(*itertools.zip_longest(*best)))
    channels = [n for n in turns if n is not None][:_MOST_KEPT]
    kept = np.flatnonzero(np.isin(np.arange(offer.ends[0]) % offer.channels, channels))
    return replace(chosen, kept=tuple(kept.tolist()))


def _often_touch(recordings: Sequence[Recording], period: float) -> bool:
    """Whether a label's events mostly follow without a pause, as strides do, and share a run."""
    pauses: dict[str, list[float]] = defaultdict(list)
    for each in recordings:
        for label in {event.label for event in each.events}:
            windows = np.sort([e.window for e in each.events if e.label == label], axis=0)
            pauses[label] += (windows[1:, 0] - windows[:-1, 1]).tolist()
    return any(np.median(its) < 2 * period for its in pauses.values() if its)


def _best_channels(by_column: Floats, channels: int) -> list[int]:
    """Those in which the events clearly stand out, or else the best. It comes first."""
    excess = np.full(channels, -np.inf)
    np.maximum.at(excess, np.arange(len(by_column)) % channels, by_column)
    ranked = np.argsort(-excess, kind="stable")
    count = np.sum(excess >= _STANDS_OUT * excess.max()) or 1
    return list(ranked[:count].tolist())


def _boost(offer: Offer, steps: Steps, label: int, excess: Floats, seed: int) -> list[Trees]:
    """The label's trees by fold, or none if they would not help.

    Roles and coordinates are used only if the usual columns cannot tell the events, as when only
    the resident's attacks count, or at an untracked feeder.
    """
    columns = _best_columns(excess, 0, offer.ends[0], _TREE_COLUMNS)
    if not can_hold_out(steps, label):
        folds = range(FOLDS if offer.is_pose else 0)
        return [its for n in folds if (its := boost_few(steps, label, n, columns, seed))]
    first, explained = boost_without(steps, label, 0, columns, seed)
    for start, stop in itertools.pairwise(offer.ends):
        if explained < 1 - _MATTERS:
            more = np.append(columns, _best_columns(excess, start, stop, _TREE_COLUMNS // 4))
            tried, then = boost_without(steps, label, 0, more, seed)
            if then > max(explained, 0) + _MATTERS:
                first, explained, columns = tried, then, more
    if explained < _MATTERS and not offer.is_pose:
        return []
    return [first, *(boost_without(steps, label, n, columns, seed)[0] for n in range(1, FOLDS))]


def _best_columns(excess: Floats, start: int, stop: int, count: int) -> Ints:
    return start + np.argsort(-excess[start:stop], kind="stable")[:count]


def _with_trees(by_label: list[list[Trees]], width: int, reach: int) -> ChosenChannels:
    """With the trees' features numbered among the columns that they read."""
    if not by_label:
        return ChosenChannels((), reach=reach)
    trees = Trees(*(np.array([[its[n] for its in row] for row in by_label]) for n in range(3)))
    statistic, column = np.divmod(trees.features, width)
    inputs, number = np.unique(column, return_inverse=True)
    trees = trees._replace(features=statistic * len(inputs) + number)
    return ChosenChannels((), tuple(inputs.tolist()), trees.as_text(), reach)
