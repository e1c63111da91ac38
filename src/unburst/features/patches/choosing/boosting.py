"""Trees that tell one label's steps from the others."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.ensemble import HistGradientBoostingClassifier
from threadpoolctl import threadpool_limits

from ....reference.types import Floats, Ints
from ..local_statistics import STATISTICS
from ..trees import DEPTH, SPLITS, Trees
from .sampling import FOLDS, Steps

_LEAST_EVENTS = 8  # that the trees of every fold learn from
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


def can_hold_out(steps: Steps, label: int) -> bool:
    """Only steps that are known count, and the negatives must show the usual background."""
    event, is_usual = steps.event[:, label], steps.is_negative[:, label] & steps.is_random
    return all(
        len(np.unique(event[(steps.folds != fold) & (event >= 0)])) >= _LEAST_EVENTS
        and is_usual[steps.folds != fold].sum() >= steps.is_random.sum() / 8
        for fold in range(FOLDS)
    )


def boost_without(
    steps: Steps, label: int, fold: int, columns: Ints, seed: int
) -> tuple[Trees, float]:
    """Trees from the other folds' known steps, and the share of this fold's loss they explain."""
    x, y, rows = _examples(steps, label, steps.is_negative[:, label], columns)
    held = steps.folds[rows] == fold
    trees, prior = _fit(x[~held], y[~held], seed), np.log(y.sum() / (~y).sum())
    explained = 1 - _loss(_log_odds(trees, x[held]), y[held]) / (_loss(prior, y[held]) or 1)
    return _on_all_columns(trees, steps, columns), explained


def boost_few(steps: Steps, label: int, fold: int, columns: Ints, seed: int) -> Trees | None:
    """From a few examples, against every other step. None if either kind is missing.

    The fold is held out if the others have both kinds. The trees learn the examples by heart, and
    other events score far less: so the odds are made even a quarter of the way up to the examples.
    """
    x, y, rows = _examples(steps, label, steps.event[:, label] < 0, columns)
    used = steps.folds[rows] != fold
    if 0 < y[used].sum() < used.sum():
        x, y = x[used], y[used]
    if not 0 < y.sum() < len(y):
        return None
    trees = _fit(x, y, seed)
    odds = _log_odds(trees, x)
    usual, known = np.median(odds[~y]), np.median(odds[y])
    leaves = trees.leaves - (usual + (known - usual) / 4) / len(trees.leaves)
    return _on_all_columns(trees._replace(leaves=leaves), steps, columns)


def _examples(
    steps: Steps, label: int, is_against: NDArray[np.bool_], columns: Ints
) -> tuple[Floats, NDArray[np.bool_], Ints]:
    """Each example's statistics, whether it lies in an event, and its number among the steps."""
    y, is_drawn = steps.event[:, label] >= 0, steps.is_near[:, label] | steps.is_random
    rows = np.flatnonzero(y | (is_against & is_drawn))
    x = steps.x[np.ix_(rows, np.arange(STATISTICS), columns)]
    return x.reshape(len(rows), STATISTICS * len(columns)), y[rows], rows


def _on_all_columns(trees: Trees, steps: Steps, columns: Ints) -> Trees:
    statistic, column = np.divmod(trees.features, len(columns))
    return trees._replace(features=statistic * steps.x.shape[2] + columns[column])


def _fit(x: Floats, y: NDArray[np.bool_], seed: int) -> Trees:
    with threadpool_limits(1, "openmp"):  # the pool already fills the cores
        fitted = HistGradientBoostingClassifier(**_SETTINGS, random_state=seed).fit(x, y)
    # scikit-learn has no public name for its trees. A test holds ours against its predictions.
    nodes = [each.nodes for [each] in fitted._predictors]
    return as_trees(nodes, float(fitted._baseline_prediction.item()))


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
