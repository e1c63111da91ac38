"""Trees that tell one label's steps from the others, each set without one fold."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.ensemble import HistGradientBoostingClassifier
from threadpoolctl import threadpool_limits

from ...features.patches.trees import DEPTH, SPLITS, Trees
from ...reference.types import Floats, Ints
from .sampling import ANYWHERE, FOLDS, Steps

_LEAST_EVENTS, _LEAST_NEGATIVES = 8, 500  # that the trees of every fold learn from
_SETTINGS = {
    "max_iter": 100,
    "max_depth": DEPTH,
    "max_leaf_nodes": 8,
    "min_samples_leaf": 40,
    "max_bins": 63,
    "max_features": 0.15,
    "l2_regularization": 1.0,
    "early_stopping": False,
}


class Boosted(NamedTuple):
    trees: Trees  # of one label and fold, on the statistics of all columns
    columns: Ints  # that they could choose from
    gains: Floats  # (columns,) the share that splits on each one gave
    explained: float  # the share of the held-out steps' log loss


def can_boost(steps: Steps, label: int) -> bool:
    """Only steps that are known count, and the negatives must show the usual background."""
    event, is_usual = steps.event[:, label], steps.is_negative[:, label] & steps.is_random
    return all(
        len(np.unique(event[(steps.folds != fold) & (event >= 0)])) >= _LEAST_EVENTS
        and is_usual[steps.folds != fold].sum() >= min(_LEAST_NEGATIVES, steps.is_random.sum() / 8)
        for fold in range(FOLDS)
    )


def boost(steps: Steps, label: int, fold: int, columns: Ints, seed: int) -> Boosted:
    y, is_near = steps.event[:, label] >= 0, steps.is_near[:, label]
    drawn = np.random.default_rng(seed).random(len(y)) * np.sum(~is_near) < ANYWHERE
    rows = np.flatnonzero(y | (steps.is_negative[:, label] & (is_near | drawn)))
    _, count, width = steps.x.shape
    features = (np.arange(count)[:, None] * width + columns).ravel()
    x, y = steps.x.reshape(len(y), -1)[np.ix_(rows, features)], y[rows]
    held = steps.folds[rows] == fold
    with threadpool_limits(1, "openmp"):  # the pool already fills the cores
        fitted = HistGradientBoostingClassifier(**_SETTINGS, random_state=seed)
        fitted.fit(x[~held], y[~held])
    # scikit-learn has no public name for its trees. A test holds ours against its predictions.
    nodes = [each.nodes for [each] in fitted._predictors]
    own = as_trees(nodes, float(fitted._baseline_prediction.item()))
    odds = Trees(*(each[None, None] for each in own)).log_odds(x[held], 0)[:, 0]
    splits = np.concatenate([its[its["is_leaf"] == 0] for its in nodes])
    gains = np.bincount(features[splits["feature_idx"]] % width, splits["gain"], width)
    prior = np.log(y.sum() / (~y).sum())
    explained = 1 - _loss(odds, y[held]) / (_loss(prior, y[held]) or 1)
    trees = own._replace(features=features[own.features])
    return Boosted(trees, columns, gains / (gains.sum() or 1), explained)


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
