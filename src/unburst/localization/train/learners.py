"""For each kind of detector: the vectors of its examples, and its SVMs."""

import math
from collections.abc import Callable, Sequence
from typing import Generic, Protocol, TypeVar

import numpy as np

from ...fast.threads import parallel_map
from ...reference.types import Floats, Ints
from ..detect.detector import TwoStages, reach_of
from ..detect.propose import FLOOR, REPEAT, Proposer, approximate_vectors
from ..detect.refine import Refiner
from ..detect.rescore import HOPELESS, Rescorer, inner_parts, part_shares, parts_of, shape_features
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
# A floor may rise to 3 / √n below the weakest held-out events. Noise lowers all scores, so the
# first stage's rises no higher than −0.5, and the second's than the lowest possible threshold.
_WEAKEST, _SAFETY, _HIGHEST_FIRST_FLOOR, _HIGHEST_SECOND_FLOOR = 0.05, 3.0, -0.5, -0.7
# With n events, a proposal repeats a better one above an IoU of 0.6 + 2 / n.
_SURE_REPEAT, _REPEAT_DOUBT = 0.6, 2.0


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
        """One for each subset. The more examples it has learned from, the less it must propose.

        With few, a new event scores little above the background, so a share of the held-out
        background is let through. With many, the held-out events show how low one can score.
        """
        corpus, shape = self._corpus, self._corpus.encoder.shape
        svms = LinearSvms(examples, slice(math.prod(shape)))

        def fit(label: int) -> tuple[Floats, Floats]:
            w, bias, held_out = svms.fit(label)
            rows = rows_of(examples, label)
            floor, events = FLOOR[corpus.axes], len(corpus.sizes_by_label[label])
            if len(background := held_out[examples.is_background[rows]]):
                share = min(_PROPOSED * corpus.axes / events, 1)
                floor = min(floor, float(np.quantile(background, 1 - share)))
            floor = max(
                floor, min(self._safe_floor(examples, label, held_out), _HIGHEST_FIRST_FLOOR)
            )
            bias = bias + FLOOR[corpus.axes] - floor
            return w.reshape(len(w), *shape), bias

        w, bias = zip(*parallel_map(fit, range(len(corpus.labels))), strict=True)
        events = np.array([len(its) for its in corpus.sizes_by_label])
        repeats = np.minimum(_SURE_REPEAT + _REPEAT_DOUBT / events, REPEAT[corpus.axes])
        by_subset = zip(np.stack(w, axis=1), np.stack(bias, axis=1), strict=True)
        return [Proposer(*its, repeats) for its in by_subset]

    def _safe_floor(self, examples: Examples, label: int, held_out: Floats) -> float:
        """A score that hardly any new event will fall below."""
        weakest = np.quantile(
            held_out[examples.targets(label)[rows_of(examples, label)] > 0], _WEAKEST
        )
        return float(weakest) - _SAFETY / math.sqrt(len(self._corpus.sizes_by_label[label]))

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
        safe = [self._safe_floor(examples, label, its) for label, its in enumerate(held_out)]
        floors = np.clip(safe, HOPELESS, _HIGHEST_SECOND_FLOOR)
        return [Rescorer(self._shares, *its, floors) for its in by_subset], held_out
