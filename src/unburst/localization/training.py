"""Training the detectors: SVMs, hard negatives, and settings chosen by cross-validation."""

import itertools
import warnings
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.exceptions import ConvergenceWarning
from sklearn.svm import LinearSVC

from ..datasets.errors import InputWarning, raise_problems
from ..datasets.manifest import Detection, Recording
from ..fast.threads import parallel_map
from ..metrics import OVERLAPS, evaluate, ranked_hits
from ..progress import Progress
from ..reference.types import Floats, Ints, Windows
from .corpus import Labelled, split_into_folds
from .detectors import Detectors
from .encoder import Encoder
from .examples import (
    NEGATIVE_OVERLAP,
    POSITIVE_OVERLAP,
    SVM_NEGATIVE,
    Examples,
    combine,
    encode_examples,
    events_in_cells,
    first_windows,
    hard_negatives,
)

# On a tie in validation the first of each wins.
COSTS = (0.1, 1.0, 0.01)
SIZE_POWERS = (0.0, -0.25, -0.5, 0.5, 1.0)
_MINING_ROUNDS = 2


class Choice(NamedTuple):
    """The settings, and their validated mean AP over the three overlaps."""

    cost: float
    size_power: float
    threshold: float
    mean_ap: float

    def __str__(self) -> str:
        settings = f"C = {self.cost}, size power {self.size_power}, threshold {self.threshold:.3g}"
        quality = f" (validated mean AP {100 * self.mean_ap:.1f} over three IoUs)"
        return f"Settings: {settings}{quality if self.mean_ap else ''}."


def train_detectors(
    corpus: list[Labelled], encoder: Encoder, seed: int, progress: Progress
) -> tuple[Detectors, Choice]:
    corpus, folds = split_into_folds(corpus)
    trainer = _Trainer(corpus, encoder, seed)
    for _ in progress.over(range(_MINING_ROUNDS), "Mining hard negatives", _MINING_ROUNDS):
        trainer.mine()
    choice = trainer.validate(np.array(folds), progress)
    return replace(trainer.fit(choice.cost), size_power=choice.size_power), choice


def best_cut(detections: list[Detection], recordings: list[Recording]) -> tuple[float, float]:
    """The two scores between which a threshold gives the best F1, at the loosest overlap."""
    ranked, hits = ranked_hits(detections, recordings, min(OVERLAPS))
    events = sum(len(recording.events) for recording in recordings)
    if not hits.any():
        return SVM_NEGATIVE, -SVM_NEGATIVE
    last = int(np.argmax(np.cumsum(hits) / (np.arange(1, len(hits) + 1) + events)))
    above = ranked[last].score
    return ranked[last + 1].score if ranked[last + 1 :] else min(above, SVM_NEGATIVE), above


class _Trainer:
    def __init__(self, corpus: list[Labelled], encoder: Encoder, seed: int) -> None:
        self.corpus, self.encoder, self.seed = corpus, encoder, seed
        self.labels = tuple(sorted({e.label for item in corpus for e in item.recording.events}))
        self.sizes = np.array([self._size_range(label) for label in self.labels])
        windows = first_windows(corpus, encoder, self.sizes, np.random.default_rng(seed))
        self.examples = encode_examples(corpus, encoder, self.labels, windows)
        causes = ("its events hold no data; check their times", "it fills every file; add others")
        raise_problems(
            [
                f"label {self.labels[c]!r}: {cause}"
                for mask, cause in zip(_targets(self.examples), causes, strict=True)
                for c in np.flatnonzero(~mask.any(axis=0))
            ]
        )

    def fit(self, cost: float, sources: Ints | None = None) -> Detectors:
        """From the examples of these recordings, or of all. Labels that they lack are left out."""
        positives, negatives = _targets(self.examples)
        if sources is not None:
            allowed = np.isin(self.examples.source, sources)[:, None]
            positives, negatives = positives & allowed, negatives & allowed
        learnable = np.flatnonzero(positives.any(axis=0) & negatives.any(axis=0))
        w, bias = np.zeros((len(learnable), *self.encoder.shape)), np.zeros(len(learnable))
        for row, c in enumerate(learnable):  # in turn: liblinear has one random generator
            used = positives[:, c] | negatives[:, c]
            vectors = self.examples.vectors[used]
            w[row].flat, bias[row] = _svm(vectors, positives[used, c], cost, self.seed)
        return Detectors(tuple(self.labels[c] for c in learnable), w, bias, self.sizes[learnable])

    def mine(self) -> None:
        detectors = self.fit(COSTS[0])

        def search(item: Labelled) -> list[Windows]:
            sums = self.encoder.cell_sums(item.descriptors, item.facts, detectors.w)
            return detectors.search(sums, self.encoder.rho)

        found = list(parallel_map(search, self.corpus))
        windows = hard_negatives(self.corpus, self.encoder, self.labels, found, self.examples)
        harder = encode_examples(self.corpus, self.encoder, self.labels, windows)
        self.examples = combine(self.examples, harder)

    def validate(self, folds: Ints, progress: Progress) -> Choice:
        """Detect in each fold with classifiers from the others, under every setting."""
        pooled: dict[tuple[float, float], list[Detection]] = {
            setting: [] for setting in itertools.product(COSTS, SIZE_POWERS)
        }
        runs = list(itertools.product(COSTS, np.unique(folds)))
        for cost, fold in progress.over(runs, "Validating", len(runs)):
            detectors = self.fit(cost, np.flatnonzero(folds != fold))
            held_out = [self.corpus[n] for n in np.flatnonzero(folds == fold)]
            for power, detections in self._detect(detectors, held_out).items():
                pooled[cost, power] += detections
        recordings = [item.recording for item in self.corpus]
        quality = {
            setting: float(np.mean(list(evaluate(detections, recordings).mean_ap.values())))
            for setting, detections in pooled.items()
        }
        best = max(quality, key=lambda setting: quality[setting])
        if quality[best] > 0:
            return Choice(*best, sum(best_cut(pooled[best], recordings)) / 2, quality[best])
        message = "too few events to validate, so the threshold is a guess; --all applies none"
        warnings.warn(message, InputWarning, stacklevel=2)
        seen = self._detect(self.fit(best[0]), self.corpus)[best[1]]
        below, above = best_cut(seen, recordings)
        # New events score far lower than the ones that were trained on.
        return Choice(*best, below + (above - below) / 4, 0.0)

    def _detect(self, detectors: Detectors, items: list[Labelled]) -> dict[float, list[Detection]]:
        """The candidates in these recordings, for each size power."""

        def detect(item: Labelled) -> dict[float, list[Detection]]:
            sums = self.encoder.cell_sums(item.descriptors, item.facts, detectors.w)
            arguments = (sums, self.encoder, item.recording.name, item.facts)
            return {p: replace(detectors, size_power=p).detect(*arguments) for p in SIZE_POWERS}

        by_item = list(parallel_map(detect, items))
        return {p: [found for each in by_item for found in each[p]] for p in SIZE_POWERS}

    def _size_range(self, label: str) -> tuple[int, int]:
        """A little wider than the label's events, without its rare extremes."""
        events = np.vstack([events_in_cells(item, self.encoder, label) for item in self.corpus])
        shortest, longest = np.quantile(np.diff(events), [0.05, 0.95])
        return max(round(shortest / 1.1), 1), round(longest * 1.25)


def _targets(examples: Examples) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """Masks (n, C) of each label's positives and negatives."""
    return examples.overlaps >= POSITIVE_OVERLAP, examples.overlaps < NEGATIVE_OVERLAP


def _svm(
    vectors: Floats, positive: NDArray[np.bool_], cost: float, seed: int
) -> tuple[Floats, float]:
    svm = LinearSVC(C=cost, dual=True, tol=0.01, class_weight="balanced", random_state=seed)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # validation judges the result
        svm.fit(vectors, positive)
    return svm.coef_[0], svm.intercept_[0]
