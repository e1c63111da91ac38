"""Dealing files out: to validation folds, and to a sample."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from ..datasets.annotations import Recording
from ..reference.types import Floats, Ints

EVENT_FOLDS = 3


def assign_folds(counts: Ints, groups: Sequence[str], folds: int, seed: int) -> Ints:
    """Each group goes whole to the fold that has least of its labels. "" is no group.

    `counts` (files, labels) are each file's examples. Those below 1 are none.
    """
    member, totals = by_group(counts, groups)
    shares = np.column_stack(
        [totals / totals.sum(axis=0).clip(1), 0.01 * np.bincount(member) / len(member)]
    )
    order = np.random.default_rng(seed).permutation(len(shares))
    filled, fold_of = np.zeros((folds, shares.shape[1])), np.empty(len(shares), np.int64)
    for group in order[np.argsort(-shares[order].sum(axis=1), kind="stable")]:
        fold_of[group] = np.argmin(filled @ shares[group])
        filled[fold_of[group]] += shares[group]
    return fold_of[member]


def assign_event_folds(recordings: Sequence[Recording]) -> Ints:
    """Folds 0, 1, … with every label spread as evenly as it can be. The fullest group goes first.

    If all events are in one group, files count as groups.
    """
    held = [Counter(event.label for event in its.events) or Counter([""]) for its in recordings]
    labels, groups = sorted(set[str]().union(*held)), [its.group for its in recordings]
    if len({its.group or n for n, its in enumerate(recordings) if its.events}) < 2:
        groups = [""] * len(recordings)
    member, totals = by_group(np.array([[its[label] for label in labels] for its in held]), groups)
    first_file = np.unique(member, return_index=True)[1]
    filled, fold_of = np.zeros((EVENT_FOLDS, len(labels))), np.empty(len(totals), np.int64)
    for group in np.lexsort([first_file, -totals.sum(axis=1)]):
        fold_of[group] = np.lexsort([filled.sum(axis=1), filled @ (totals[group] > 0)])[0]
        filled[fold_of[group]] += totals[group]
    return np.unique(fold_of[member], return_inverse=True)[1]


def can_keep_groups(counts: Ints, groups: Sequence[str]) -> bool:
    """False if groups would leave most labels in a single fold."""
    spread = np.count_nonzero(by_group(counts, groups)[1], axis=0)
    return not any(groups) or bool(np.mean(spread < 2) <= 0.5)


def by_group(counts: Ints, groups: Sequence[str]) -> tuple[Ints, Floats]:
    """Each file's group as a number, and each group's count of every label."""
    names = [f"group {group}" if group else f"file {n}" for n, group in enumerate(groups)]
    member = np.unique(names, return_inverse=True)[1]
    totals = np.zeros((member.max() + 1, counts.shape[1]))
    np.add.at(totals, member, counts.clip(0))
    return member, totals


def taking_turns(strata: Ints, random: np.random.Generator) -> Ints:
    """The files' numbers, shuffled, with every stratum's first file before any second one."""
    order = random.permutation(len(strata))
    seen: Counter[int] = Counter()
    turns = []
    for stratum in strata[order].tolist():
        turns.append(seen[stratum])
        seen[stratum] += 1
    return order[np.argsort(turns, kind="stable")]
