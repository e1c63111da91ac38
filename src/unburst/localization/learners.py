"""For each kind of detector: the vectors of its examples, and its SVMs."""

import functools
import math
from collections.abc import Callable, Hashable, Sequence
from typing import Generic, Protocol, TypeVar

import numpy as np

from ..fast.threads import parallel_map
from ..reference.types import Floats, Ints
from .corpus import Corpus
from .encoder import Reach
from .examples import Describe, Examples
from .grid import sizes
from .limits import Limits
from .parts import inner_parts, part_shares, parts_of, shape_features
from .proposals import Proposer, approximate_vectors
from .refining import Refiner, fit_refiners
from .rescoring import Rescorer
from .svm import Svms
from .tables import CellTable
from .two_stages import TwoStages, reach_of

Learned_co = TypeVar("Learned_co", covariant=True)
_PROPOSAL_COST = 1.0
_CUT_OUT_COST = 0.3  # clips and crops differ from events in a whole file: fit them loosely


class Learner(Protocol[Learned_co]):
    limits: Limits
    reach: Reach

    @property
    def describe(self) -> Describe: ...

    def fit(self, examples: Examples, subsets: Sequence[Ints], cost: float) -> Sequence[Learned_co]:
        """A detector for each subset of the files."""


class WholeWindowLearner(Generic[Learned_co]):
    """One SVM for each label. `build` makes a detector of w (C, K + 1, 2d + 1) and bias (C,)."""

    def __init__(
        self,
        corpus: Corpus,
        limits: Limits,
        describe: Describe,
        build: Callable[[Floats, Floats], Learned_co],
    ) -> None:
        self.limits, self.describe, self._build = limits, describe, build
        self.reach = Reach.without_context(corpus.largest_example(limits))
        self._shape = corpus.encoder.shape

    def fit(self, examples: Examples, subsets: Sequence[Ints], cost: float) -> list[Learned_co]:
        w, bias = Svms(examples, slice(None)).fit_all(subsets, cost)
        return list(map(self._build, w.reshape(*bias.shape, *self._shape), bias))


class TwoStageLearner:
    def __init__(self, corpus: Corpus, limits: Limits) -> None:
        self.limits, self._corpus, self._shares = limits, corpus, part_shares(corpus.axes)
        largest = corpus.largest_example(limits)
        self.reach = reach_of(largest, self._shares)
        self._fitted_refiners: dict[Hashable, list[Refiner]] = {}

    def describe(self, table: CellTable, windows: Ints) -> Floats:
        parts = table.exact_vectors(parts_of(windows, self._shares)).reshape(len(windows), -1)
        return np.hstack([approximate_vectors(table, windows), parts], dtype=np.float32)

    def fit(self, examples: Examples, subsets: Sequence[Ints], cost: float) -> list[TwoStages]:
        shape, labels = self._corpus.encoder.shape, len(self._corpus.labels)
        length, count = math.prod(shape), len(self._shares)
        first_w, first_bias = Svms(examples, slice(length)).fit_all(subsets, _PROPOSAL_COST)
        # A clip or a crop has no context, and must not teach that events have none.
        seen = np.where(self._corpus.is_cut_out, inner_parts(self._shares), count)
        costs = np.where(self._corpus.is_cut_out, min(cost, _CUT_OUT_COST), cost)
        svms = {n: Svms(examples, slice(length, (n + 1) * length)) for n in set(seen.tolist())}
        w = np.zeros((len(subsets), labels, count * length), np.float32)
        shape_w, bias = np.zeros((*w.shape[:2], 2 * self._corpus.axes + 1)), np.zeros(w.shape[:2])

        def fit(c: int) -> None:
            shapes = shape_features(sizes(examples.windows), self.limits.of(c))
            its_w, bias[:, c] = svms[seen[c]].fit(c, subsets, costs[c], shapes)
            cut = seen[c] * length
            w[:, c, :cut], shape_w[:, c] = its_w[..., :cut], its_w[..., cut:]

        list(parallel_map(fit, range(labels)))
        rescorer = functools.partial(Rescorer, self._shares)
        refiners = self._refiners(examples, slice(length, None), subsets)
        return [
            TwoStages(
                self.limits,
                Proposer(first_w[s].reshape(labels, *shape), first_bias[s]),
                rescorer(w[s].reshape(labels, count, length), shape_w[s], bias[s]),
                refiners[s],
            )
            for s in range(len(subsets))
        ]

    def _refiners(
        self, examples: Examples, columns: slice, subsets: Sequence[Ints]
    ) -> Sequence[Refiner | None]:
        """They are fitted once, since mining adds no examples of the annotated events."""
        if self._corpus.axes == 3:  # one box for a moving thing has no sides that could be seen
            return [None] * len(subsets)
        if (key := tuple(map(tuple, subsets))) not in self._fitted_refiners:
            self._fitted_refiners[key] = fit_refiners(self._corpus, examples, columns, subsets)
        return self._fitted_refiners[key]
