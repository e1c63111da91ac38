"""Training a detector: examples, hard negatives, and what cross-validation chooses."""

import itertools
from collections import Counter
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from ..datasets.errors import raise_problems, warn
from ..learning.choosing import first_best
from ..metrics.detections import evaluate, ranked_hits
from ..reference.types import Ints
from ..runtime.progress import Progress
from .calibration import Calibration, threshold_for
from .corpus import Corpus
from .detection import Searcher
from .examples import Examples
from .learners import Learner

Learned = TypeVar("Learned", bound=Searcher)

COSTS = (3.0, 0.5)  # on a tie in validation the first wins
_MOST_MINING_ROUNDS = 3


class Trained(NamedTuple, Generic[Learned]):
    detector: Learned
    calibration: Calibration
    threshold: float
    summary: str


def train(
    corpus: Corpus,
    learner: Learner[Learned],
    folds: Ints,
    iou: float,
    seed: int,
    progress: Progress,
) -> Trained[Learned]:
    """Scores become the probability that a detection overlaps an event by `iou`."""
    examples = collect_examples(corpus, learner, seed, progress)
    with progress.bar("Validating", 2) as bar:
        numbers, fold_of = np.unique(folds, return_inverse=True)
        subsets = [np.flatnonzero(folds != fold) for fold in (*numbers, -1)]
        by_cost = learner.fit(examples, subsets, COSTS)
        bar.advance(1)
        tested = corpus.ample_part(np.random.default_rng([seed, 1]))
        detectors = [[each[f] for each in by_cost] for f in fold_of]
        held_out = corpus.search(detectors, learner.reach, tested)
    recordings = [corpus.recordings[n] for n in tested]
    results = [evaluate(corpus.detections(found), recordings) for found in held_out]
    best = first_best([result.average_ap for result in results])
    detector, quality = by_cost[best][-1], results[best].mean_ap[iou]
    ranked, hits = ranked_hits(corpus.detections(held_out[best]), recordings, iou)
    _warn_of_misses(corpus, folds, {found.label for found in itertools.compress(ranked, hits)})
    if not hits.any():
        return Trained(detector, Calibration.guess(len(corpus.labels)), 0.5, "Threshold 0.5.")
    scores = np.array([found.score for found in ranked])
    labels = np.searchsorted(corpus.labels, [found.label for found in ranked])
    calibration = Calibration.fit(scores, labels, hits, len(corpus.labels))
    events = sum(results[best].events.values())
    threshold = threshold_for(calibration.apply(scores, labels), hits, events)
    summary = (
        f"Validation chose C = {COSTS[best]:g} and the threshold {threshold:g}. Its mean AP at "
        f"IoU {iou} is {100 * quality:.1f}."
    )
    return Trained(detector, calibration, threshold, summary)


def _warn_of_misses(corpus: Corpus, folds: Ints, found: set[str]) -> None:
    pairs = {
        (e.label, fold)
        for its, fold in zip(corpus.recordings, folds, strict=True)
        for e in its.events
    }
    testable = {label for label, count in Counter(label for label, _ in pairs).items() if count > 1}
    if missed := ", ".join(map(repr, sorted(testable - found))):
        warn(f"validation found no event of {missed}; add examples, or check the annotations")
    if not found:
        cause = "nothing was found" if testable else "too few events to validate"
        warn(f"{cause}, so the threshold is a guess; --all applies none")


def collect_examples(
    corpus: Corpus, learner: Learner[Learned], seed: int, progress: Progress
) -> Examples:
    """The first examples, then the detector's worst mistakes, until it makes few new ones."""
    examples, everything = Examples(corpus, learner.reach, learner.describe), [corpus.numbers]
    with progress.bar("Mining hard negatives", 1 + _MOST_MINING_ROUNDS) as bar:
        examples.add_first(learner.limits, rng := np.random.default_rng(seed))
        _check(examples, corpus.labels)
        for _ in range(_MOST_MINING_ROUNDS):
            bar.advance(1)
            [detector] = learner.fit(examples, everything, COSTS[:1])
            searched = corpus.ample_part(rng)
            [found] = corpus.search([detector] * len(corpus.files), learner.reach, searched)
            if not examples.add_mistakes(found, searched):
                break
    return examples


def _check(examples: Examples, labels: tuple[str, ...]) -> None:
    causes = {
        1: "its events hold no data; check where they lie",
        -1: "it fills every file; add others",
    }
    raise_problems(
        [
            f"label {label!r}: {cause}"
            for target, cause in causes.items()
            for c, label in enumerate(labels)
            if target not in examples.targets(c)
        ]
    )
