"""Fitting detectors to the examples: the SVMs of both stages, and the templates.

Everything is fitted once for each of the examples' `subsets`: without each fold in turn, for
validation, and at last with all of them, for the model.
"""

import math
from collections.abc import Callable, Sequence
from typing import Generic, NamedTuple, Protocol, TypeVar

import numpy as np
from scipy.special import softmax

from ...fast.threads import parallel_map
from ...learning.smo import Solver
from ...learning.vocabulary import Projection
from ...reference.types import Floats, Ints
from ..detect.detector import TwoStages, reach_of
from ..detect.propose import FLOOR, REPEAT, Proposer, approximate_vectors
from ..detect.refine import Refiner
from ..detect.rescore import HOPELESS, Rescorer, inner_parts, part_shares, parts_of, shape_features
from ..detect.templates import Templates, likeness, thumbnails, unit_length
from ..encoder import CellTable, Reach
from ..grid import sizes
from ..limits import Limits
from .corpus import Corpus
from .examples import Examples, Vectorize
from .marks import EVERY_LABEL
from .refiners import fit_refiners

Detector_co = TypeVar("Detector_co", covariant=True)

_PROPOSED = 2.5  # with n events on D axes, a share of 2.5 D / n of the background is proposed
# With n events, a stage may drop what scores 3 / √n below the weakest 5% of held-out events.
_SAFETY, _WEAKEST = 3.0, 0.05
# Noise lowers all scores, so the stages' floors never rise above these. The second is the lowest
# level that calibration allows.
_HIGHEST_FIRST_FLOOR, _HIGHEST_SECOND_FLOOR = -0.5, -0.7
# With n events, a proposal counts as a repeat of a better one above an IoU of 0.6 + 2 / n.
_SURE_REPEAT, _REPEAT_DOUBT = 0.6, 2.0
_TEMPLATE_DIMENSIONS = 96
_SHRINKAGE = 3  # whitening does not amplify directions with less than 3 times the mean variance
_TEMPLATE_SHARES = np.linspace(0.05, 0.95, 10)


class Svms(NamedTuple):
    """One label's SVMs: one without each fold, and one for all examples."""

    weights: Floats  # (subsets, n) of the label's examples or, if linear, of the features
    bias: Floats  # (subsets,)
    held_out: Floats  # (n,) each example's score by the SVM that did not see its fold


def fit_svms(kernel: Floats, examples: Examples, label: int) -> Svms:
    """Fit a label's SVMs to the kernel between its examples, whose diagonal must be about 1.

    The cost C is 1, and all positives together weigh as much as all negatives. Where a subset lacks
    positives or negatives, its SVM is fitted to all examples instead.
    """
    rows, targets, solver = examples.rows_of(label), examples.targets(label), Solver(kernel)
    subsets = examples.subsets[:, rows]
    weights, bias = np.zeros(subsets.shape, np.float32), np.zeros(len(subsets))
    previous: Floats = np.zeros(len(rows))
    for n, subset in enumerate(subsets):
        signs = targets * subset
        if not signs.min() < 0 < signs.max():
            signs = targets
        class_size = np.where(signs > 0, np.sum(signs > 0), np.sum(signs < 0))
        limits = signs * np.count_nonzero(signs) / (2 * class_size)
        previous, bias[n] = solver.solve(limits, start=previous)
        weights[n] = previous
    scores = kernel @ weights.T + bias
    return Svms(weights, bias, scores[np.arange(len(rows)), examples.fold[rows]])


class _LinearFitter:
    """Fits linear SVMs to some columns of the vectors. All labels share most inner products."""

    def __init__(self, examples: Examples, columns: slice) -> None:
        self._examples, self._columns = examples, columns
        self._vectors = examples.vectors[:, columns]
        self._shared = self._vectors[examples.owner == EVERY_LABEL]
        self._gram = self._products("shared", self._shared, self._shared)

    def fit(self, label: int, extra: Floats | None = None) -> Svms:
        """Fit one label. The weights of any `extra` features (examples, E) come last.

        The vectors are scaled to a mean length of 1, and the extra features are not.
        """
        rows, shared = self._examples.rows_of(label), self._shared
        own = self._vectors[rows[len(shared) :]]
        across = self._products(f"across {label}", own, shared)
        among = self._products(f"own {label}", own, own)
        gram = np.block([[self._gram, across.T], [across, among]])
        unit = float(np.mean(gram.diagonal())) or 1.0
        more = (np.empty((len(rows), 0)) if extra is None else extra[rows]).astype(np.float32)
        gram /= unit
        gram += more @ more.T
        dual, bias, held_out = fit_svms(gram, self._examples, label)
        w = (dual[:, : len(shared)] @ shared + dual[:, len(shared) :] @ own) / unit
        return Svms(np.hstack([w, dual @ more]), bias, held_out)

    def _products(self, name: str, a: Floats, b: Floats) -> Floats:
        """Return a @ b.T. Examples are only ever added, so the last round's products are reused."""
        file = self._examples.folder / f"{name} {self._columns.start} {self._columns.stop}.npy"
        known = np.load(file) if file.exists() else np.empty((0, 0), np.float32)
        (n, m), products = known.shape, np.empty((len(a), len(b)), np.float32)
        products[:n, :m] = known
        products[n:, :m] = a[n:] @ b[:m].T
        products[:n, m:] = products[n:, :m].T if a is b else a[:n] @ b[m:].T
        products[n:, m:] = a[n:] @ b[m:].T
        np.save(file, products)
        return products


def _fit_every_label(examples: Examples, columns: slice) -> tuple[Floats, Floats, list[Floats]]:
    """Return w (subsets, C, K + 1, 2d + 1), bias (subsets, C), and each label's held-out scores."""
    corpus = examples.corpus
    svms = list(parallel_map(_LinearFitter(examples, columns).fit, range(len(corpus.labels))))
    bias = np.stack([each.bias for each in svms], axis=1)
    w = np.stack([each.weights for each in svms], axis=1)
    return w.reshape(*bias.shape, *corpus.encoder.shape), bias, [each.held_out for each in svms]


class Learner(Protocol[Detector_co]):
    """What `mining` needs in order to train one kind of detector."""

    limits: Limits
    reach: Reach

    @property
    def vectorize(self) -> Vectorize: ...

    def fit(self, examples: Examples) -> Sequence[Detector_co]:
        """Return a detector for each of the examples' subsets."""


class WholeWindowLearner(Generic[Detector_co]):
    """Learns the paper's single stage. `build` makes a detector from its w and bias."""

    def __init__(
        self,
        corpus: Corpus,
        limits: Limits,
        vectorize: Vectorize,
        build: Callable[[Floats, Floats], Detector_co],
    ) -> None:
        self.limits, self.vectorize, self._build = limits, vectorize, build
        self.reach = Reach.without_context(corpus.largest_example(limits))

    def fit(self, examples: Examples) -> list[Detector_co]:
        w, bias, _ = _fit_every_label(examples, slice(None))
        return list(map(self._build, w, bias))


class TwoStageLearner:
    """Learns the usual detector: proposer, rescorer, refiner and templates."""

    def __init__(self, corpus: Corpus, limits: Limits) -> None:
        self.limits, self._shares = limits, part_shares(corpus.axes)
        self.reach = reach_of(corpus.largest_example(limits), self._shares)
        self._length = math.prod(corpus.encoder.shape)  # of one vector
        self._refiners: Sequence[Refiner | None] = ()

    def vectorize(self, table: CellTable, windows: Ints) -> Floats:
        """Return each window's approximate vector, then those of its parts, then any thumbnail."""
        parts = table.exact_vectors(parts_of(windows, self._shares)).reshape(len(windows), -1)
        columns = [approximate_vectors(table, windows), parts]
        if table.picture:
            columns.append(thumbnails(table, windows))
        return np.hstack(columns, dtype=np.float32)

    def fit(self, examples: Examples) -> list[TwoStages]:
        length, count = self._length, len(self._shares)
        _, parts, pictures = np.hsplit(examples.vectors, [length, (count + 1) * length])
        proposers = self._fit_proposers(examples)
        rescorers, held_out = self._fit_rescorers(examples)
        templates: Sequence[Templates | None] = [None] * len(proposers)
        if examples.corpus.encoder.picture:
            templates = _fit_templates(examples, pictures, held_out)
        if not self._refiners:  # later rounds add no examples of the annotated events
            self._refiners = fit_refiners(examples, parts.reshape(len(parts), count, length))
        stages = zip(proposers, rescorers, self._refiners, templates, strict=True)
        return [TwoStages(self.limits, *each) for each in stages]

    def _fit_proposers(self, examples: Examples) -> list[Proposer]:
        """Fit the first stage, with a bias that proposes less the more events there are.

        With few events, a new one scores little above the background, so a share of the held-out
        background is let through. With many, the held-out events show how low one can score.
        """
        axes, events = examples.corpus.axes, np.array([*map(len, examples.corpus.event_sizes)])
        w, bias, held_out = _fit_every_label(examples, slice(self._length))
        for label, scores in enumerate(held_out):
            floor = FLOOR[axes]
            if len(background := scores[examples.is_background[examples.rows_of(label)]]):
                share = min(_PROPOSED * axes / int(events[label]), 1)
                floor = min(floor, float(np.quantile(background, 1 - share)))
            floor = max(floor, min(_safe_floor(examples, label, scores), _HIGHEST_FIRST_FLOOR))
            bias[:, label] = bias[:, label] + FLOOR[axes] - floor
        repeats = np.minimum(_SURE_REPEAT + _REPEAT_DOUBT / events, REPEAT[axes])
        return [Proposer(*each, repeats) for each in zip(w, bias, strict=True)]

    def _fit_rescorers(self, examples: Examples) -> tuple[list[Rescorer], list[Floats]]:
        """Fit the second stage. Also return each label's held-out scores."""
        corpus, length, count = examples.corpus, self._length, len(self._shares)
        # A clip or a crop has no context, and must not teach that events have none.
        widths = np.where(corpus.is_cut_out, inner_parts(self._shares), count) * length
        fitters = {n: _LinearFitter(examples, slice(length, length + n)) for n in set(widths)}
        bias = np.zeros((len(examples.subsets), len(corpus.labels)))
        w = np.zeros((*bias.shape, count * length), np.float32)
        shape_w = np.zeros((*bias.shape, 2 * corpus.axes + 1))

        def fit(label: int) -> Floats:
            shapes = shape_features(sizes(examples.windows), self.limits.of(label))
            weights, bias[:, label], held_out = fitters[widths[label]].fit(label, shapes)
            w[:, label, : widths[label]], shape_w[:, label] = np.hsplit(weights, [widths[label]])
            return held_out

        held_out = list(parallel_map(fit, range(len(corpus.labels))))
        safe = [_safe_floor(examples, label, scores) for label, scores in enumerate(held_out)]
        floors = np.clip(safe, HOPELESS, _HIGHEST_SECOND_FLOOR)
        by_subset = zip(w.reshape(*bias.shape, count, length), shape_w, bias, strict=True)
        return [Rescorer(self._shares, *each, floors) for each in by_subset], held_out


def _safe_floor(examples: Examples, label: int, held_out: Floats) -> float:
    """Return a score that hardly any new event will fall below."""
    weakest = float(np.quantile(held_out[examples.targets(label) > 0], _WEAKEST))
    return weakest - _SAFETY / math.sqrt(len(examples.corpus.event_sizes[label]))


def _fit_templates(examples: Examples, pictures: Floats, rescored: list[Floats]) -> list[Templates]:
    """Fit SVMs to the thumbnails, and weigh them against each label's held-out `rescored`."""
    whitening = _fit_whitening(pictures[examples.owner == EVERY_LABEL])
    x, labels = unit_length(whitening.apply(np.asarray(pictures))), len(rescored)
    bias, shares = np.zeros((len(examples.subsets), labels)), np.zeros(labels)
    weights = np.zeros((*bias.shape, len(x)), np.float32)

    def fit(label: int) -> None:
        rows = examples.rows_of(label)
        own = x[rows]
        svms = fit_svms(likeness(own, own), examples, label)
        weights[:, label, rows], bias[:, label] = svms.weights, svms.bias
        shares[label] = _template_share(examples, label, rescored[label], svms.held_out)

    list(parallel_map(fit, range(labels)))
    templates = []
    for subset, subset_bias in zip(weights, bias, strict=True):
        support = subset.any(axis=0)
        templates.append(Templates(whitening, x[support], subset[:, support], subset_bias, shares))
    return templates


def _fit_whitening(pictures: Floats) -> Projection:
    mean = pictures.mean(axis=0, dtype=np.float64)
    centred = pictures - mean.astype(np.float32)
    variances, axes = np.linalg.eigh((centred.T @ centred).astype(np.float64) / len(centred))
    axes /= np.sqrt(variances + _SHRINKAGE * variances.mean() + 1e-12)
    return Projection(mean, np.ascontiguousarray(axes[:, -_TEMPLATE_DIMENSIONS:]))


def _template_share(examples: Examples, label: int, rescored: Floats, matched: Floats) -> float:
    """Return the templates' share of the score, favouring shares that rank events high.

    With few events the result stays near a half. With many it approaches the best share.
    """
    targets, log_ranks = examples.targets(label), []
    for share in _TEMPLATE_SHARES:
        scores = rescored + share * (matched - rescored)
        outranking = np.searchsorted(np.sort(-scores[targets < 0]), -scores[targets > 0])
        log_ranks.append(np.log1p(outranking).mean())
    events = len(examples.corpus.event_sizes[label])
    return float(softmax(-events * np.array(log_ranks)) @ _TEMPLATE_SHARES)
