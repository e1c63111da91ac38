"""The channels that the labels chose, and the boosted trees that turn many others into odds.

A column is one of the numbers in a step. A channel has one, or three if frames are pooled.
`choosing` learns what this module applies.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

import numpy as np

from ...fast.jit import kernel, kernel_input
from ...reference.types import Floats, Ints
from ...runtime.errors import whole_number
from ..base import saved_indices, saved_singles
from .stacking import Frames

MOST_COLUMNS = 4096
STATISTICS = 8  # that the trees may read of each column
SPREADS = [5, 6, 7]  # the statistics that cannot be negative
DEPTH = 4
SPLITS = 2**DEPTH - 1
_MOST_TREES = 2**15
_LEAST_REACH, _MOST_REACH = 8, 1024  # steps
_ODDS_RANGE = (-4, 9)  # differences among steps that are surely background mean nothing


class FileFolds(NamedTuple):
    """A training file's folds. It begins in fold `first`, and moves to the next at each cut."""

    cuts: tuple[float, ...]  # none, or one fewer than there are folds
    first: int

    def at(self, times: Floats) -> Ints:
        folds = self.first + np.searchsorted(self.cuts, times, "right")
        return folds % (len(self.cuts) + 1) if self.cuts else folds


@dataclass(frozen=True, eq=False)
class Trees:
    """Boosted trees as arrays. Every tree is complete, so no path can leave it or loop.

    Split n leads to node 2n + 2 if its feature exceeds its threshold, and otherwise to 2n + 1.
    A model's arrays have two more axes in front, for the label and the fold.
    """

    features: Ints  # (trees, SPLITS)
    thresholds: Floats  # (trees, SPLITS)
    leaves: Floats  # (trees, SPLITS + 1)

    @classmethod
    def from_settings(cls, saved: dict[str, Any], inputs: int) -> Self:
        """Rebuild and check saved trees, which may read the statistics of `inputs` columns."""
        features, thresholds, leaves = (
            saved_singles(name, saved[name]) for name in ("features", "thresholds", "leaves")
        )
        counts = features.shape[:3]
        if (
            not features.shape == thresholds.shape == (*counts, SPLITS)
            or leaves.shape != (*counts, SPLITS + 1)
            or not 0 < features.size <= _MOST_TREES * SPLITS
            or not 0 <= features.min() <= features.max() < STATISTICS * inputs
        ):
            raise ValueError("its trees are damaged")
        return cls(features.astype(np.int32), thresholds, leaves)

    def of(self, label: int, fold: int) -> "Trees":
        return Trees(*(array[label, fold] for array in vars(self).values()))

    def log_odds(self, x: Floats) -> Floats:
        """Return the sum of the trees' leaves for each row of x (N, features)."""
        odds, x = np.empty(len(x)), kernel_input(x, np.float32)
        features, thresholds = kernel_input(self.features, np.int64), kernel_input(self.thresholds)
        _add_leaves(x, features, thresholds, kernel_input(self.leaves), odds)
        return odds


@kernel
def _add_leaves(x: Floats, features: Ints, thresholds: Floats, leaves: Floats, out: Floats) -> None:
    for row in range(len(x)):
        total = 0.0
        for tree in range(len(leaves)):
            n = 0
            for _ in range(DEPTH):
                n = 2 * n + 1 + (x[row, features[tree, n]] > thresholds[tree, n])
            total += leaves[tree, n - SPLITS]
        out[row] = total


@dataclass(frozen=True)
class ChosenChannels:
    """Reduces each step of many columns to the chosen columns and the trees' log odds."""

    kept: tuple[int, ...]  # the columns that stay as they are
    reach: int  # how many steps the trees look each way
    inputs: tuple[int, ...] = ()  # the columns whose statistics the trees read
    trees: Trees | None = None
    only_odds: bool = False  # whether a step is nothing but each label's log odds
    # These are the training files' folds by name. They are dropped after training, and never saved.
    folds: dict[str, FileFolds] = field(default_factory=dict, compare=False, repr=False)

    @classmethod
    def from_settings(cls, saved: dict[str, Any], columns: int) -> Self:
        reach = whole_number("reach", saved["reach"], _LEAST_REACH, _MOST_REACH)
        if reach.bit_count() != 1:
            raise ValueError("the reach of its trees is damaged")
        kept, inputs = (saved_indices(saved[name], columns) for name in ("kept", "inputs"))
        trees = Trees.from_settings(saved["trees"], len(inputs)) if saved["trees"] else None
        chosen = cls(kept, reach, inputs, trees, bool(saved.get("only_odds")))
        if not chosen.width or max(chosen.width, len(inputs)) > MOST_COLUMNS:
            raise ValueError("its chosen channels are missing or too many")
        return chosen

    @property
    def width(self) -> int:
        labels = len(self.trees.leaves) if self.trees else 0
        return labels if self.only_odds else len(self.kept) + 2 * labels

    def apply(self, steps: Iterable[Frames], name: str) -> Iterator[Frames]:
        """Yield the kept columns with each label's log odds and probability, or only the odds."""
        count, columns, reach = len(self.kept), list(self.kept + self.inputs), self.reach
        steps = (each._replace(values=each.values[:, columns]) for each in steps)
        if not self.trees:
            yield from steps
            return
        for each in with_neighbours(steps, reach):
            x = statistics(each.values[:, count:], reach).reshape(-1, STATISTICS * len(self.inputs))
            folds = self.folds[name].at(each.times) if name in self.folds else None
            odds = _log_odds(self.trees, x, folds)
            values = odds.clip(*_ODDS_RANGE)
            if not self.only_odds:
                probability = np.exp(-np.logaddexp(0, -odds))
                values = np.hstack([each.values[reach:-reach, :count], values, probability])
            yield each._replace(values=values)


def _log_odds(trees: Trees, x: Floats, fold_of_row: Ints | None) -> Floats:
    """Return the log odds (N, labels), averaged over the trees of all folds.

    A step of a training file gets only the trees that have not seen it: those of its fold.
    """
    labels, folds = trees.leaves.shape[:2]
    odds = np.zeros((len(x), labels))
    for label, fold in np.ndindex(labels, folds):
        rows = slice(None) if fold_of_row is None else fold_of_row == fold
        odds[rows, label] += trees.of(label, fold).log_odds(x[rows])
    return odds / folds if fold_of_row is None else odds


def reach_for(steps: int) -> int:
    """Return the power of two nearest to twice `steps`, within the limits of the trees' reach."""
    return int(np.clip(2 ** (round(np.log2(max(steps, 1))) + 1), _LEAST_REACH, _MOST_REACH))


def with_neighbours(steps: Iterable[Frames], reach: int) -> Iterator[Frames]:
    """Yield the same steps, but with `reach` more rows of values at each end of a chunk.

    At a gap, the last row is repeated. A chunk that has no steps yet has no values either.
    """
    times: Floats = np.empty(0)
    held: list[Floats] = []
    for each in steps:
        before = held or [each.values[:1].repeat(reach, axis=0)]
        values, times = np.vstack([*before, each.values]), np.append(times, each.times)
        if each.before_gap:
            values = np.vstack([values, values[-1:].repeat(reach, axis=0)])
        count = max(len(values) - 2 * reach, 0)
        reached = times[count] if count < len(times) else each.reached
        yield Frames(times[:count], values if count else values[:0], reached, each.before_gap)
        times, held = times[count:], [values[count:]] if count < len(times) else []


def statistics(values: Floats, reach: int, rows: Ints | slice = slice(None)) -> Floats:
    """Return (T, STATISTICS, C) for a chunk from `with_neighbours`, or for some `rows` of it.

    In order: the value, its mean nearby, its mean over the whole reach, their difference, the
    slope, the two deviations, and the mean change from step to step. Sums are made by doubling, so
    they do not depend on where a chunk began.
    """
    count, near = max(len(values) - 2 * reach, 0), reach // 2

    def at(x: Floats, offset: int) -> Floats:
        return x[reach + offset :][:count][rows]

    mean, variance = _doubled(values, np.zeros_like(values), 1, near)
    wide_mean, wide_variance = _doubled(mean, variance, near, 2 * reach)
    change, span = np.abs(np.diff(values, axis=0)), 1
    while span < near:
        change, span = (change[:-span] + change[span:]) / 2, 2 * span
    found = [at(values, 0), at(mean, -near // 2), at(wide_mean, -reach)]
    found += [found[1] - found[2], at(mean, 1) - at(mean, -near)]
    found += [np.sqrt(at(variance, -near // 2)), np.sqrt(at(wide_variance, -reach))]
    stacked = np.stack([*found, at(change, -near // 2)], axis=1)
    return stacked.clip(-1e30, 1e30).astype(np.float32)


def _doubled(mean: Floats, variance: Floats, span: int, wanted: int) -> tuple[Floats, Floats]:
    """Turn a running mean and variance over `span` rows into those over `wanted` rows."""
    while span < wanted:
        apart = (mean[span:] - mean[:-span]) / 2
        mean, variance = mean[:-span] + apart, (variance[:-span] + variance[span:]) / 2 + apart**2
        span *= 2
    return mean, variance
