"""Which channels patches keep, and for which labels trees add what those channels lack."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...fast.threads import parallel_map
from ...features import Patches
from ...features.patches.trees import Trees
from ...reference.types import Floats, Ints
from ..brief_events import is_brief
from .boosting import Boosted, boost, boost_few, can_boost_few, can_validate
from .sampling import FOLDS, Steps
from .screening import Contrast, contrasts

_MOST_KEPT, _MOST_BOOSTED = 24, 16  # channels, and labels
_TREE_COLUMNS, _PLACE_COLUMNS = 40, 10  # for each label
_STANDS_OUT = 0.25  # of the best channel's excess
_BEST_FEW = 4  # channels for each label
_MAIN_GAIN, _ENOUGH_GAIN = 0.9, 0.7
_MATTERS = 0.1  # a share of the held-out loss


class Choice(NamedTuple):
    is_kept: NDArray[np.bool_]  # (columns,)
    trees: list[list[Trees]]  # by label and fold
    uses_place: bool
    has_seen_all: bool  # whether some label's trees were fitted to all of its examples


def choose(steps: Steps, patches: Patches, places: int, seed: int) -> Choice | None:
    """None if all channels should stay. The last `places` of them are a pose's coordinates."""
    width, is_pose, found = patches.frame_width, bool(patches.skeleton), contrasts(steps)
    channel, brief = np.arange(patches.step_width) % width, is_brief(patches)
    is_place = channel >= width - places
    best = [_standing_out(each, channel, is_place) for each in found]
    clear = {n for its, each in zip(best, found, strict=True) if each.is_clear for n in its}
    if not is_pose and len(clear) > min(width / 2, 2 * _MOST_KEPT):
        return None
    labels = range(len(found) if len(found) <= _MOST_BOOSTED else 0)
    many = [c for c in labels if can_validate(steps, c)]
    # A few longer events are learned better from their course in the kept channels.
    few = [c for c in labels if is_pose and brief and c not in many and can_boost_few(steps, c)]
    tried = parallel_map(lambda c: _first_fold(steps, c, found[c], is_place, seed), many)
    boosted = {c: its for c, its in zip(many, tried, strict=True) if its.explained > _MATTERS}
    if not (is_pose or clear or boosted):
        return None
    gains = {c: its.gains.reshape(-1, width).sum(axis=0) for c, its in boosted.items()}
    # A pose's features repeat each other, so few of those that stand out add anything.
    best = [its[: _BEST_FEW if is_pose else None] for its in best]
    for label in (*boosted, *few):
        best[label] = [] if brief else _main_channels(gains[label])
    turns = dict.fromkeys(itertools.chain(*itertools.zip_longest(*best)))
    kept = [n for n in turns if n is not None][:_MOST_KEPT]
    # Where a few channels tell all, their course in time tells more than the trees, which mislead.
    needed = [c for c, its in gains.items() if is_pose or its[kept].sum() < _ENOUGH_GAIN]

    def by_fold(label: int) -> list[Trees]:
        if label in few:
            columns = _ranked(found[label], ~is_place)[:_TREE_COLUMNS]
            return [boost_few(steps, label, columns, seed)] * FOLDS
        first = boosted[label]
        rest = (boost(steps, label, fold, first.columns, seed) for fold in range(1, FOLDS))
        return [each.trees for each in (first, *rest)]

    trees = list(parallel_map(by_fold, needed + few))
    uses_place = any(is_place[its.columns].any() for its in boosted.values())
    return Choice(np.isin(channel, kept), trees, uses_place, bool(few))


def _first_fold(
    steps: Steps, label: int, contrast: Contrast, is_place: NDArray[np.bool_], seed: int
) -> Boosted:
    """With coordinates only if the pose cannot tell the events, as at an untracked feeder."""
    columns, places = _ranked(contrast, ~is_place)[:_TREE_COLUMNS], _ranked(contrast, is_place)
    first = boost(steps, label, 0, columns, seed)
    if len(places) and first.explained < 1 - _MATTERS:
        placed = boost(steps, label, 0, np.append(columns, places[:_PLACE_COLUMNS]), seed)
        if placed.explained > max(first.explained, 0) + _MATTERS:
            return placed
    return first


def _ranked(contrast: Contrast, is_offered: NDArray[np.bool_]) -> Ints:
    """These columns, the best first."""
    order = np.argsort(-contrast.excess, kind="stable")
    return order[is_offered[order]]


def _standing_out(contrast: Contrast, channel: Ints, is_place: NDArray[np.bool_]) -> Sequence[int]:
    """The channels in which the events clearly do, or else the best few. The best comes first."""
    excess = np.full(channel.max() + 1, -np.inf)
    np.maximum.at(excess, channel[~is_place], contrast.excess[~is_place])
    count = np.sum(excess >= _STANDS_OUT * excess.max()) if contrast.is_clear else _BEST_FEW
    return list(np.argsort(-excess, kind="stable")[: max(count, 1)].tolist())


def _main_channels(gains: Floats) -> Sequence[int]:
    order = np.argsort(-gains, kind="stable")
    count = 1 + np.searchsorted(gains[order].cumsum(), _MAIN_GAIN)
    return list(order[: min(count, _BEST_FEW)].tolist())
