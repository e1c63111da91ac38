"""Trees that tell one label's steps from the others."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.ensemble import HistGradientBoostingClassifier
from threadpoolctl import threadpool_limits

from ...features.patches.local_statistics import LEVELS, STATISTICS
from ...features.patches.trees import DEPTH, SPLITS, Trees
from ...reference.types import Floats, Ints
from .sampling import ANYWHERE, FOLDS, Steps

_LEAST_EVENTS, _LEAST_NEGATIVES = 8, 500  # that the trees of every fold learn from
_SETTINGS: dict[str, float] = {
    "max_iter": 100,
    "max_depth": DEPTH,
    "max_leaf_nodes": 8,
    "min_samples_leaf": 40,
    "max_bins": 63,
    "max_features": 0.15,
    "l2_regularization": 1.0,
    "early_stopping": False,
}
_FEW_SETTINGS = _SETTINGS | {
    "max_depth": 2,
    "learning_rate": 0.04,
    "min_samples_leaf": 20,
    "max_features": 0.3,
    "l2_regularization": 10.0,
}
_SUSPECTS = 0.03  # of the unlabelled time
_USUAL_LOG_ODDS = 1.0  # inside an event


class Boosted(NamedTuple):
    trees: Trees  # of one label and fold, on the statistics of all columns
    columns: Ints  # that they could choose from
    gains: Floats  # (columns,) the share that splits on each one gave
    explained: float  # the share of the held-out steps' log loss


class _Examples(NamedTuple):
    x: Floats  # (n, features)
    y: NDArray[np.bool_]  # (n,) whether it lies in an event
    rows: Ints  # (n,) among the steps
    features: Ints  # among the statistics of all columns


def can_validate(steps: Steps, label: int) -> bool:
    """Only steps that are known count, and the negatives must show the usual background."""
    event, is_usual = steps.event[:, label], steps.is_negative[:, label] & steps.is_random
    return all(
        len(np.unique(event[(steps.folds != fold) & (event >= 0)])) >= _LEAST_EVENTS
        and is_usual[steps.folds != fold].sum() >= min(_LEAST_NEGATIVES, steps.is_random.sum() / 8)
        for fold in range(FOLDS)
    )


def can_boost_few(steps: Steps, label: int) -> bool:
    is_inside, is_far = steps.event[:, label] >= 0, ~steps.is_near[:, label]
    return bool(is_inside.any() and is_far.sum() >= _LEAST_NEGATIVES)


def boost(steps: Steps, label: int, fold: int, columns: Ints, seed: int) -> Boosted:
    """Against the steps that are known to be no event, and without those of this fold."""
    width, statistics = steps.x.shape[2], range(STATISTICS)
    x, y, rows, features = _examples(steps, label, steps.is_negative, statistics, columns, seed)
    held = steps.folds[rows] == fold
    trees, by_feature = _fit(x[~held], y[~held], _SETTINGS, seed)
    gains, prior = np.bincount(features % width, by_feature, width), np.log(y.sum() / (~y).sum())
    explained = 1 - _loss(_log_odds(trees, x[held]), y[held]) / (_loss(prior, y[held]) or 1)
    trees = trees._replace(features=features[trees.features])
    return Boosted(trees, columns, gains / (gains.sum() or 1), explained)


def boost_few(steps: Steps, label: int, columns: Ints, seed: int) -> Trees:
    """Small trees from all examples, against every other step.

    Unlabelled events are among those steps, so the likeliest are left out of a second fit. No fold
    is held out: an example that its trees had missed would teach the detector to find background.
    """
    x, y, rows, features = _examples(steps, label, steps.event < 0, LEVELS, columns, seed)
    trees, _ = _fit(x, y, _FEW_SETTINGS, seed)
    if (is_unlabelled := ~y & ~steps.is_negative[rows, label]).any():
        odds = _log_odds(trees, x)
        usual = np.quantile(odds[~steps.is_near[rows, label]], 1 - _SUSPECTS)
        used = ~is_unlabelled | (odds <= usual)
        trees, _ = _fit(x[used], y[used], _FEW_SETTINGS, seed)
    # The odds are those of being an example, which are lower than those of being an event.
    shift = _USUAL_LOG_ODDS - np.median(_log_odds(trees, x[y]))
    leaves = trees.leaves + shift / len(trees.leaves)
    return Trees(features[trees.features], trees.thresholds, leaves)


def _examples(
    steps: Steps,
    label: int,
    is_against: NDArray[np.bool_],
    statistics: Sequence[int],
    columns: Ints,
    seed: int,
) -> _Examples:
    y, is_near = steps.event[:, label] >= 0, steps.is_near[:, label]
    drawn = np.random.default_rng(seed).random(len(y)) * np.sum(~is_near) < ANYWHERE
    rows = np.flatnonzero(y | (is_against[:, label] & (is_near | drawn)))
    features = np.add.outer(np.multiply(statistics, steps.x.shape[2]), columns).ravel()
    return _Examples(steps.x.reshape(len(y), -1)[np.ix_(rows, features)], y[rows], rows, features)


def _fit(
    x: Floats, y: NDArray[np.bool_], settings: dict[str, float], seed: int
) -> tuple[Trees, Floats]:
    """The trees, and what the splits on each feature gained."""
    with threadpool_limits(1, "openmp"):  # the pool already fills the cores
        fitted = HistGradientBoostingClassifier(**settings, random_state=seed).fit(x, y)
    # scikit-learn has no public name for its trees. A test holds ours against its predictions.
    nodes = [each.nodes for [each] in fitted._predictors]
    splits = np.concatenate([its[its["is_leaf"] == 0] for its in nodes])
    gains = np.bincount(splits["feature_idx"], splits["gain"], x.shape[1]).astype(np.float64)
    return as_trees(nodes, float(fitted._baseline_prediction.item())), gains


def _log_odds(trees: Trees, x: Floats) -> Floats:
    return Trees._make(each[None, None] for each in trees).log_odds(x, 0)[:, 0]


def as_trees(nodes: list[NDArray[Any]], baseline: float) -> Trees:
    """A leaf that ends early stands for all below it."""
    filled = []
    for its in nodes:
        at = [0]
        for n in range(SPLITS):
            node = its[at[n]]
            at += [at[n]] * 2 if node["is_leaf"] else [node["left"], node["right"]]
        filled.append(its[at])
    splits, leaves = np.hsplit(np.array(filled), [SPLITS])
    # Rounded down, a threshold parts float32 values as it did before.
    exact, single = splits["num_threshold"], splits["num_threshold"].astype(np.float32)
    thresholds = np.where(single > exact, np.nextafter(single, np.float32(-np.inf)), single)
    values = leaves["value"] + baseline / len(nodes)
    return Trees(splits["feature_idx"].astype(np.int64), thresholds.astype(np.float64), values)


def _loss(odds: Floats | float, y: NDArray[np.bool_]) -> float:
    return float(np.logaddexp(0, np.where(y, -odds, odds)).sum())
