"""Letting the labels choose among the channels of a pose, or of any wide sequence.

Patches keep the channels in which the events stand out. For a pose, and for a label that no channel
shows by itself, boosted trees also give the label's odds. A pose usually needs nothing else.
"""

import itertools
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.ensemble import HistGradientBoostingClassifier
from threadpoolctl import threadpool_limits

from ...datasets.annotations import Recording
from ...fast.threads import parallel_map
from ...media.sequence import Sequence as Samples
from ...reference.types import Floats, Ints
from ...runtime.progress import Progress
from .chosen_channels import DEPTH, SPLITS, STATISTICS, ChosenChannels, Trees, reach_for
from .screening import FOLDS, ColumnsOnOffer, StepSample, excesses, folds_for_trees, sample_steps

_MOST_KEPT_CHANNELS, _MOST_BOOSTED_LABELS = 24, 16
_TREE_COLUMNS = 100  # that each label's trees may read
_STANDS_OUT = 0.25  # a channel is kept if it has this share of the best one's excess
_MATTERS = 0.1  # the share of the held-out loss that trees or further columns must explain
_LEAST_EVENTS = 8  # for the trees of each fold, or there is no validation
# Neighbouring steps are nearly copies, so leaves are shrunk hard and a split sees few features.
_SETTINGS: dict[str, float] = {
    "max_iter": 200,
    "max_depth": DEPTH,
    "max_leaf_nodes": 8,
    "max_bins": 63,
    "max_features": 0.05,
    "l2_regularization": 30.0,
    "early_stopping": False,
}


def choose_channels(
    offer: ColumnsOnOffer,
    recordings: Sequence[Recording],
    media: Sequence[Samples],
    seed: int,
    progress: Progress,
) -> ChosenChannels | None:
    """Return the channels and trees that suit the labels, or None to keep all channels."""
    folds = folds_for_trees(recordings)
    seconds = np.median([np.ptp(event.window) for each in recordings for event in each.events])
    reach = reach_for(round(seconds / offer.period / 4))  # half a usual event, each way
    with progress.bar("Choosing channels", 2) as bar:
        steps = sample_steps(offer, recordings, media, folds, reach, seed)
        if not steps.is_random.any():
            return None
        bar.advance(1)
        excess = excesses(steps)
        best = [_best_channels(its[: offer.ends[0]], offer.channels) for its in excess]
        is_clear = excess.max(axis=1) > 0
        clear = set[int]().union(*itertools.compress(best, is_clear))
        if not offer.is_pose and len(clear) > min(offer.channels / 2, 2 * _MOST_KEPT_CHANNELS):
            return None
        # If a table's channels show a label's events, patches of them serve better than trees.
        labels = np.flatnonzero(offer.is_pose | ~is_clear).tolist()
        if len(labels) > _MOST_BOOSTED_LABELS:
            labels = []
        boosted = parallel_map(lambda c: _boost(offer, steps, c, excess[c], seed), labels)
        trees = [by_fold for by_fold in boosted if by_fold]
    if not (offer.is_pose or clear or trees):
        return None
    by_name = {each.name: its for each, its in zip(media, folds, strict=True)}
    chosen = replace(_with_trees(trees, offer.ends[-1], reach), folds=by_name)
    if offer.is_pose and len(trees) == len(excess) and not _often_touch(recordings, offer.period):
        return replace(chosen, only_odds=True)
    # The labels take turns in naming their next best channel.
    turns = dict.fromkeys(itertools.chain(*itertools.zip_longest(*best)))
    channels = [n for n in turns if n is not None][:_MOST_KEPT_CHANNELS]
    kept = np.flatnonzero(np.isin(np.arange(offer.ends[0]) % offer.channels, channels))
    return replace(chosen, kept=tuple(kept.tolist()))


def _often_touch(recordings: Sequence[Recording], period: float) -> bool:
    """Return whether some label's events mostly touch, so that its odds cannot separate them."""
    pauses: dict[str, list[float]] = defaultdict(list)
    for each in recordings:
        for label in {event.label for event in each.events}:
            windows = np.sort([e.window for e in each.events if e.label == label], axis=0)
            pauses[label] += (windows[1:, 0] - windows[:-1, 1]).tolist()
    return any(np.median(its) < 2 * period for its in pauses.values() if its)


def _best_channels(by_column: Floats, channels: int) -> list[int]:
    """Return the channels in which the events stand out, best first. There is at least one."""
    excess = np.full(channels, -np.inf)
    np.maximum.at(excess, np.arange(len(by_column)) % channels, by_column)
    ranked = np.argsort(-excess, kind="stable")
    count = np.sum(excess >= _STANDS_OUT * excess.max()) or 1
    return list(ranked[:count].tolist())


def _boost(
    offer: ColumnsOnOffer, steps: StepSample, label: int, excess: Floats, seed: int
) -> list[Trees]:
    """Return the label's trees for each fold, or none if they would not help.

    Roles and coordinates are used only if the usual columns cannot tell the events, as when only
    the resident's attacks count, or at an untracked feeder.
    """
    columns = _best_columns(excess, 0, offer.ends[0], _TREE_COLUMNS)
    if not _can_hold_out(steps, label):
        if not offer.is_pose:
            return []
        return [its for n in range(FOLDS) if (its := _boost_few(steps, label, n, columns, seed))]
    first, explained = _boost_without(steps, label, 0, columns, seed)
    for start, stop in itertools.pairwise(offer.ends):
        if explained < 1 - _MATTERS:
            more = np.append(columns, _best_columns(excess, start, stop, _TREE_COLUMNS // 4))
            tried, then = _boost_without(steps, label, 0, more, seed)
            if then > max(explained, 0) + _MATTERS:
                first, explained, columns = tried, then, more
    if explained < _MATTERS and not offer.is_pose:
        return []
    return [first, *(_boost_without(steps, label, n, columns, seed)[0] for n in range(1, FOLDS))]


def _best_columns(excess: Floats, start: int, stop: int, count: int) -> Ints:
    return start + np.argsort(-excess[start:stop], kind="stable")[:count]


def _with_trees(by_label: list[list[Trees]], width: int, reach: int) -> ChosenChannels:
    """Stack the trees of all labels, and renumber their features among the columns they read."""
    if not by_label:
        return ChosenChannels((), reach)
    features, thresholds, leaves = (
        np.array([[getattr(trees, name) for trees in by_fold] for by_fold in by_label])
        for name in ("features", "thresholds", "leaves")
    )
    statistic, column = np.divmod(features, width)
    inputs, number = np.unique(column, return_inverse=True)
    features = (statistic * len(inputs) + number).astype(np.int32)
    trees = Trees(features, thresholds.astype(np.float32), leaves.astype(np.float32))
    return ChosenChannels((), reach, tuple(inputs.tolist()), trees)


def _can_hold_out(steps: StepSample, label: int) -> bool:
    """Return whether enough events and known background remain when any one fold is held out."""
    event, is_usual = steps.event[:, label], steps.is_negative[:, label] & steps.is_random
    return all(
        len(np.unique(event[(steps.folds != fold) & (event >= 0)])) >= _LEAST_EVENTS
        and is_usual[steps.folds != fold].sum() >= steps.is_random.sum() / 8
        for fold in range(FOLDS)
    )


def _boost_without(
    steps: StepSample, label: int, fold: int, columns: Ints, seed: int
) -> tuple[Trees, float]:
    """Fit trees without this fold. Return them and the share of its loss that they explain."""
    x, y, rows = _examples(steps, label, steps.is_negative[:, label], columns)
    held = steps.folds[rows] == fold
    trees, prior = _fit(x[~held], y[~held], seed), np.log(y.sum() / (~y).sum())
    explained = 1 - _loss(trees.log_odds(x[held]), y[held]) / (_loss(prior, y[held]) or 1)
    return _on_all_columns(trees, steps, columns), explained


def _boost_few(steps: StepSample, label: int, fold: int, columns: Ints, seed: int) -> Trees | None:
    """Fit trees that tell a few examples from all other steps, or return None if there are none.

    The fold is held out if the others have steps of both kinds. The trees learn the examples by
    heart, and other events score far less. So the log odds are shifted to be 0 at a quarter of the
    way from a usual step to the examples.
    """
    x, y, rows = _examples(steps, label, steps.event[:, label] < 0, columns)
    used = steps.folds[rows] != fold
    if 0 < y[used].sum() < used.sum():
        x, y = x[used], y[used]
    if not 0 < y.sum() < len(y):
        return None
    trees = _fit(x, y, seed)
    odds = trees.log_odds(x)
    usual, known = np.median(odds[~y]), np.median(odds[y])
    leaves = trees.leaves - (usual + (known - usual) / 4) / len(trees.leaves)
    return _on_all_columns(replace(trees, leaves=leaves), steps, columns)


def _examples(
    steps: StepSample, label: int, is_against: NDArray[np.bool_], columns: Ints
) -> tuple[Floats, NDArray[np.bool_], Ints]:
    """Return each example's statistics, whether it lies in an event, and its row in the sample."""
    y, is_drawn = steps.event[:, label] >= 0, steps.is_near[:, label] | steps.is_random
    rows = np.flatnonzero(y | (is_against & is_drawn))
    x = steps.x[np.ix_(rows, np.arange(STATISTICS), columns)]
    return x.reshape(len(rows), STATISTICS * len(columns)), y[rows], rows


def _on_all_columns(trees: Trees, steps: StepSample, columns: Ints) -> Trees:
    """Renumber the trees' features from these `columns` to all columns of the sample."""
    statistic, column = np.divmod(trees.features, len(columns))
    return replace(trees, features=statistic * steps.x.shape[2] + columns[column])


def _fit(x: Floats, y: NDArray[np.bool_], seed: int) -> Trees:
    with threadpool_limits(1, "openmp"):  # the pool already fills the cores
        fitted = HistGradientBoostingClassifier(**_SETTINGS, random_state=seed).fit(x, y)
    # scikit-learn has no public name for its trees. A test compares ours with its predictions.
    nodes = [each.nodes for [each] in fitted._predictors]
    return as_trees(nodes, float(fitted._baseline_prediction.item()))


def as_trees(nodes: list[NDArray[Any]], baseline: float) -> Trees:
    """Convert scikit-learn's trees to complete ones, by repeating each leaf that ends early."""
    filled = []
    for its in nodes:
        at = [0]
        for n in range(SPLITS):
            node = its[at[n]]
            at += [at[n]] * 2 if node["is_leaf"] else [node["left"], node["right"]]
        filled.append(its[at])
    splits, leaves = np.hsplit(np.array(filled), [SPLITS])
    # A threshold that is rounded down to float32 splits float32 values as the exact one does.
    exact, single = splits["num_threshold"], splits["num_threshold"].astype(np.float32)
    thresholds = np.where(single > exact, np.nextafter(single, np.float32(-np.inf)), single)
    values = leaves["value"] + baseline / len(nodes)
    return Trees(splits["feature_idx"].astype(np.int64), thresholds.astype(np.float64), values)


def _loss(odds: Floats | float, y: NDArray[np.bool_]) -> float:
    return float(np.logaddexp(0, np.where(y, -odds, odds)).sum())
