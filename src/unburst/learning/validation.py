"""Cross-validation for both tasks: dealing files to folds, and choosing by held-out scores.

A group is a set of files that must stay in one fold, such as one animal's. A file whose group is ""
is a group of its own.
"""

from collections import Counter
from collections.abc import Hashable, Sequence

import numpy as np
from numpy.typing import ArrayLike

from ..reference.types import Floats, Ints
from ..runtime.progress import Progress

EVENT_FOLDS = 3
# A network may get one of these shares beside another extractor. On a tie the first wins.
NETWORK_SHARES = (0.5, 0.25, 0.75, 0.1, 0.0, 1.0)


def class_folds(targets: Ints, groups: Sequence[str], folds: int, seed: int) -> Ints:
    """Return each file's fold, given its targets (files, labels), of which 1 means a label.

    Groups with a large share of some label are dealt first, and equal ones in random order. Groups
    are ignored unless `can_keep_groups`.
    """
    if not can_keep_groups(targets, groups):
        groups = [""] * len(groups)
    group_of, counts = _count_by_group(targets, groups)
    size = 0.01 * np.bincount(group_of) / len(group_of)  # it spreads the files without labels
    shares = np.column_stack([counts / counts.sum(axis=0).clip(1), size])
    order = np.random.default_rng(seed).permutation(len(shares))
    order = order[np.argsort(-shares[order].sum(axis=1), kind="stable")]
    return _deal(order, shares, shares, folds)[group_of]


def event_folds(labels: Sequence[Sequence[Hashable]], groups: Sequence[str]) -> Ints:
    """Return each file's fold, given the labels of its events. No fold's number is skipped.

    Groups with many events are dealt first. Groups are ignored if one of them has all events.
    """
    if len({group or n for n, group in enumerate(groups) if labels[n]}) < 2:
        groups = [""] * len(groups)
    by_file = [Counter(each or [None]) for each in labels]  # files without events are spread too
    columns = set[Hashable]().union(*by_file)
    table = np.array([[each[label] for label in columns] for each in by_file])
    group_of, counts = _count_by_group(table, groups)
    first_file = np.unique(group_of, return_index=True)[1]
    order = np.lexsort([first_file, -counts.sum(axis=1)])
    # A fold's events of the group's own labels cost most. Other events only break ties.
    costs = np.where(counts > 0, counts.sum() + 2, 1)
    return np.unique(_deal(order, counts, costs, EVENT_FOLDS)[group_of], return_inverse=True)[1]


def _deal(order: Ints, amounts: Floats, costs: Floats, folds: int) -> Ints:
    """Put each group in turn into the fold with the least of its labels, and return the folds.

    `amounts` (groups, labels) is what a group adds to its fold. `costs` (groups, labels) is the
    group's penalty for each unit of a label that the fold already has.
    """
    filled, fold_of = np.zeros((folds, amounts.shape[1])), np.empty(len(amounts), np.int64)
    for group in order:
        fold_of[group] = np.argmin(filled @ costs[group])
        filled[fold_of[group]] += amounts[group]
    return fold_of


def can_keep_groups(targets: Ints, groups: Sequence[str]) -> bool:
    """Return False if keeping the groups whole would leave most labels in a single fold."""
    groups_by_label = np.count_nonzero(_count_by_group(targets, groups)[1], axis=0)
    return not any(groups) or bool(np.mean(groups_by_label < 2) <= 0.5)


def _count_by_group(counts: Ints, groups: Sequence[str]) -> tuple[Ints, Floats]:
    """Return each file's group as a number, and each group's sum of the positive counts."""
    names = [f"group {group}" if group else f"file {n}" for n, group in enumerate(groups)]
    group_of = np.unique(names, return_inverse=True)[1]
    totals = np.zeros((group_of.max() + 1, counts.shape[1]))
    np.add.at(totals, group_of, counts.clip(0))
    return group_of, totals


def first_best(scores: ArrayLike) -> int:
    """Return the index of the highest score. On a tie, up to rounding, the first wins."""
    return int(np.argmax(np.round(np.asarray(scores), 9)))


def choose_network_share(scores: Sequence[float], measure: str, progress: Progress) -> float:
    """Return the best of NETWORK_SHARES, given the score of each, and report them all."""
    best, tried = NETWORK_SHARES[first_best(scores)], zip(NETWORK_SHARES, scores, strict=True)
    shown = ", ".join(f"{share:.0%} {100 * score:.1f}" for share, score in sorted(tried))
    progress.note(f"Validation gave the network {best:.0%}, {measure}: {shown}")
    return best
