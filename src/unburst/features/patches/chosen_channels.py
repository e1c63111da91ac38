"""The channels that the labels chose, and those that trees make of many others."""

import functools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from ...media.sequence import Sequence
from ...reference.types import Floats
from ...runtime.errors import whole_number
from .local_statistics import MOST_REACH, STATISTICS, in_context, reach_for, statistics
from .saved_numbers import indices
from .stacking import Frames
from .trees import Trees

MOST_COLUMNS = 4096  # of a step, to choose from
_SURE = (-4, 9)  # log odds. Differences among steps that are surely background mean nothing


@dataclass(frozen=True)
class ChosenChannels:
    """Columns are the numbers in a step: one for each channel, or three if frames are pooled."""

    kept: tuple[int, ...]  # columns that patches hold
    inputs: tuple[int, ...] = ()  # columns whose statistics the trees read
    trees: tuple[tuple[str, ...], ...] = ()  # as text, by label and fold
    reach: int = 0  # steps that the trees look each way. Older models have 0, for the usual reach
    only_odds: bool = False  # whether a step is nothing but each label's log odds

    @classmethod
    def from_settings(cls, saved: dict[str, Any], columns: int) -> Self:
        trees = tuple(map(tuple, saved["trees"]))
        reach = whole_number("reach", saved.get("reach", 0), 0, MOST_REACH)
        if reach and reach != reach_for(reach // 2):
            raise ValueError("the reach of its trees is damaged")
        kept, inputs = indices(saved["kept"], columns), indices(saved["inputs"], columns)
        chosen = cls(kept, inputs, trees, reach, bool(saved.get("only_odds")))
        if not chosen.width or max(chosen.width, len(chosen.inputs)) > MOST_COLUMNS:
            raise ValueError("its chosen channels are missing or too many")
        if trees:
            Trees.from_text(trees, STATISTICS * len(chosen.inputs))
        return chosen

    @property
    def width(self) -> int:
        return len(self.trees) if self.only_odds else len(self.kept) + 2 * len(self.trees)

    def applied(self, steps: Iterable[Frames], media: Sequence, reach: int) -> Iterator[Frames]:
        """The kept columns, then each label's log odds and its probability; or `only_odds`."""
        cut, columns = len(self.kept), list(self.kept + self.inputs)
        steps = (each._replace(values=each.values[:, columns]) for each in steps)
        if not self.trees:
            yield from steps
            return
        for each in in_context(steps, reach):
            x = statistics(each.values[:, cut:], reach).reshape(-1, STATISTICS * len(self.inputs))
            odds, kept = self._log_odds(x, each.times, media), each.values[reach:-reach, :cut]
            sure = odds.clip(*_SURE)
            probability = np.exp(-np.logaddexp(0, -odds))
            values = sure if self.only_odds else np.hstack([kept, sure, probability])
            yield each._replace(values=values)

    @functools.cached_property
    def _trees(self) -> Trees:
        return Trees.from_text(self.trees, STATISTICS * len(self.inputs))

    def _log_odds(self, x: Floats, times: Floats, media: Sequence) -> Floats:
        """A step of a training file gets the trees that have not seen it, and others get all."""
        folds = range(len(self.trees[0]))
        if not media.folds:
            return np.asarray(sum(self._trees.log_odds(x, fold) for fold in folds) / len(folds))
        odds, fold_of = np.empty((len(x), len(self.trees))), media.folds.at(times)
        for fold in folds:
            odds[fold_of == fold] = self._trees.log_odds(x[fold_of == fold], fold)
        return odds
