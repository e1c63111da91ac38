"""For each kind of detector: the vectors of its examples, and its SVMs."""

import math
from collections.abc import Callable, Sequence
from typing import Generic, Protocol, TypeVar

import numpy as np

from ...fast.threads import parallel_map
from ...reference.types import Floats, Ints
from ..detect.detector import TwoStages, reach_of
from ..detect.propose import FLOOR, Proposer, approximate_vectors
from ..detect.refine import Refiner
from ..detect.rescore import Rescorer, inner_parts, part_shares, parts_of, shape_features
from ..detect.templates import Templates, thumbnails
from ..encoder import CellTable, Reach
from ..grid import sizes
from ..limits import Limits
from .corpus import Corpus
from .examples import Describe, Examples
from .matching import fit_templates
from .refiners import fit_refiners
from .svm import LinearSvms, rows_of

Learned_co = TypeVar("Learned_co", covariant=True)
_PROPOSED = 2.5  # with n events on D axes, a share of 2.5 D / n of the background is proposed


class Learner(Protocol[Learned_co]):
    limits: Limits
    reach: Reach

    @property
    def describe(self) -> Describe: ...

    def fit(self, examples: Examples) -> Sequence[Learned_co]:
        """A detector for each of the examples' `subsets`."""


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

    def fit(self, examples: Examples) -> list[Learned_co]:
        w, bias = LinearSvms(examples, slice(None)).fit_all()
        return list(map(self._build, w.reshape(*bias.shape, *self._shape), bias))


class TwoStageLearner:
    def __init__(self, corpus: Corpus, limits: Limits) -> None:
        self.limits, self._corpus, self._shares = limits, corpus, part_shares(corpus.axes)
        largest = corpus.largest_example(limits)
        self.reach = reach_of(largest, self._shares)
        self._refiners: Sequence[Refiner | None] = ()

    def describe(self, table: CellTable, windows: Ints) -> Floats:
        """Each window's approximate vector, then those of its parts, then any thumbnail."""
        parts = table.exact_vectors(parts_of(windows, self._shares)).reshape(len(windows), -1)
        columns = [approximate_vectors(table, windows), parts]
        if table.picture:
            columns.append(thumbnails(table, windows))
        return np.hstack(columns, dtype=np.float32)

    def fit(self, examples: Examples) -> list[TwoStages]:
        corpus, shape = self._corpus, self._corpus.encoder.shape
        length, subsets = math.prod(shape), len(examples.subsets)
        parts, pictures = np.hsplit(examples.vectors[:, length:], [len(self._shares) * length])
        proposers = self._fit_proposers(examples)
        rescorers, held_out = self._fit_rescorers(examples)
        templates: Sequence[Templates | None] = [None] * subsets
        if corpus.encoder.picture:
            templates = fit_templates(corpus, examples, pictures, held_out)
        if corpus.axes == 3:  # one box for a moving thing has no sides that could be seen
            self._refiners = [None] * subsets
        if not self._refiners:  # once, since mining adds no examples of the annotated events
            self._refiners = fit_refiners(corpus, examples, parts.reshape(len(parts), -1, length))
        stages = zip(proposers, rescorers, self._refiners, templates, strict=True)
        return [TwoStages(self.limits, *its) for its in stages]

    def _fit_proposers(self, examples: Examples) -> list[Proposer]:
        """One for each subset. With few examples, a new event scores little above the background.

        So the bias rises until a share of the held-out background is proposed.
        """
        corpus, shape = self._corpus, self._corpus.encoder.shape
        svms = LinearSvms(examples, slice(math.prod(shape)))

        def fit(label: int) -> tuple[Floats, Floats]:
            w, bias, held_out = svms.fit(label)
            rows = rows_of(examples, label)
            background = held_out[examples.is_background[rows]]
            if len(background):
                share = min(_PROPOSED * corpus.axes / len(corpus.sizes_by_label[label]), 1)
                bias = bias + max(FLOOR[corpus.axes] - float(np.quantile(background, 1 - share)), 0)
            return w.reshape(len(w), *shape), bias

        w, bias = zip(*parallel_map(fit, range(len(corpus.labels))), strict=True)
        return list(map(Proposer, np.stack(w, axis=1), np.stack(bias, axis=1)))

    def _fit_rescorers(self, examples: Examples) -> tuple[list[Rescorer], list[Floats]]:
        """One for each subset, and each label's held-out scores."""
        corpus, labels = self._corpus, len(self._corpus.labels)
        length, count = math.prod(corpus.encoder.shape), len(self._shares)
        # A clip or a crop has no context, and must not teach that events have none.
        seen = np.where(corpus.is_cut_out, inner_parts(self._shares), count)
        svms = {
            n: LinearSvms(examples, slice(length, (n + 1) * length)) for n in set(seen.tolist())
        }
        w = np.zeros((len(examples.subsets), labels, count * length), np.float32)
        shape_w, bias = np.zeros((*w.shape[:2], 2 * corpus.axes + 1)), np.zeros(w.shape[:2])

        def fit(c: int) -> Floats:
            shapes = shape_features(sizes(examples.windows), self.limits.of(c))
            its_w, bias[:, c], held_out = svms[seen[c]].fit(c, shapes)
            w[:, c, : seen[c] * length], shape_w[:, c] = np.hsplit(its_w, [seen[c] * length])
            return held_out

        held_out = list(parallel_map(fit, range(labels)))
        by_subset = zip(w.reshape(*bias.shape, count, length), shape_w, bias, strict=True)
        return [Rescorer(self._shares, *its) for its in by_subset], held_out
