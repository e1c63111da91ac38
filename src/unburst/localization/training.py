"""Training a detector: fit, search the training files, learn from what was found, and again."""

import math
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from ..datasets.errors import raise_problems
from ..reference.types import Floats, Ints
from ..runtime.progress import Progress
from .candidates import Candidates
from .corpus import Corpus
from .detection import Searcher
from .encoder import Reach
from .examples import Examples
from .guessing import Guess
from .knowledge import EVERY_LABEL, POSITIVE, Windows
from .learners import Learner

Learned = TypeVar("Learned", bound=Searcher)

_MOST_COST = 3.0  # the SVMs' C
_MOST_ROUNDS = 3
_FEW = 0.2  # new false alarms and new guesses for each event, which are not worth another round
_COPIES, _GUESSED_COPIES = 9, 3  # windows that are drawn around an event
_MANY_EVENTS = 100


class Trained(NamedTuple, Generic[Learned]):
    detector: Learned
    held_out: list[Candidates]  # what each file gave to a detector that had not seen it
    searched: Ints  # the files that were searched for that
    guess: Guess
    background: Floats  # (n, F) the first vectors of the random windows that touch no event


def svm_cost(events: int) -> float:
    """Many events include sloppy and missing labels, which a high cost would learn by heart."""
    return min(max(500 / events, 0.5), _MOST_COST)


def untrained(corpus: Corpus, detector: Learned, reach: Reach) -> Trained[Learned]:
    """For a detector that has nothing to learn, since its extractor has held each file out."""
    [found] = corpus.search([[detector]] * len(corpus.files), reach)
    return Trained(detector, found, corpus.numbers, Guess.nothing(corpus), np.empty((0, 0)))


def train(
    corpus: Corpus,
    learner: Learner[Learned],
    seed: int,
    progress: Progress,
    cost: float = _MOST_COST,
) -> Trained[Learned]:
    """Each round searches every fold with a detector of the other folds.

    That one search finds hard negatives, guesses the unlabelled events, and at last validates.
    """
    rng, limits, guess = np.random.default_rng(seed), learner.limits, Guess.nothing(corpus)
    examples, drawn = Examples(corpus, learner.reach, learner.describe, rng), list(corpus.truth)
    is_few = sum(len(its.labels) for its in drawn) < _MANY_EVENTS
    examples.draw_around(drawn, limits, _COPIES * (1 + is_few))
    examples.draw_random(limits)
    for source, known in enumerate(corpus.knowledge):
        examples.draw(source, known.rejected)
    subsets = [np.flatnonzero(corpus.folds != fold) for fold in (*np.unique(corpus.folds), -1)]
    # With few events, a fold's detector errs in other ways than the final one.
    asks_final = is_few and not len(corpus.partial)
    with progress.bar("Learning from mistakes", _MOST_ROUNDS + 1) as bar:
        for round_ in range(_MOST_ROUNDS + 1):
            examples.encode()
            _check(examples, corpus.labels)
            detectors = learner.fit(examples, subsets, cost)
            searched = corpus.ample_part(rng)
            by_file = [[detectors[fold], *[detectors[-1]] * asks_final] for fold in corpus.folds]
            found, *seen = corpus.search(by_file, learner.reach, searched)
            guess = guess.revised(corpus, found)
            examples.assume(guess.knowledge)
            mistakes = examples.new_mistakes(seen[0] if asks_final else found)
            fresh = [
                _unlike(its.events, old) for its, old in zip(guess.knowledge, drawn, strict=True)
            ]
            news = sum(len(its.labels) for its in fresh) + sum(
                (m.scores > 0).sum() for m in mistakes
            )
            events = sum(len(guess.knowledge[n].events.labels) for n in searched)
            if round_ == _MOST_ROUNDS or (round_ and news <= _FEW * events * (not asks_final)):
                break
            examples.draw_around(fresh, limits, _GUESSED_COPIES)
            examples.draw_mistakes(mistakes)
            drawn = list(map(Windows.joined, drawn, fresh))
            bar.advance(1)
    is_clear = (examples.owner == EVERY_LABEL) & ~examples.overlaps.any(axis=1)
    background = np.array(examples.vectors[is_clear, : math.prod(corpus.encoder.shape)])
    return Trained(detectors[-1], found, searched, guess, background)


def _unlike(events: Windows, others: Windows) -> Windows:
    return events.take(others.overlap(*events) < POSITIVE[events.windows.shape[1] // 2])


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
