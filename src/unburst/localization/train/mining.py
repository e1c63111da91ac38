"""Training a detector: fit, search the training files, learn from what was found, and again."""

import math
from collections.abc import Iterator, Sequence
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from ...reference.types import Floats, Ints
from ...runtime.errors import raise_problems
from ..candidates import Candidates
from ..detect.calibrate import Calibration
from ..detect.suppress import Searcher
from ..encoder import Reach
from .calibration import calibrate
from .corpus import Corpus
from .evidence import Evidence, gather
from .examples import Examples
from .knowledge import POSITIVE, Knowledge, Windows
from .learners import Learner
from .self_training import with_guesses

Learned = TypeVar("Learned", bound=Searcher)

MOST_ROUNDS = 3  # after the first
_FEW = 0.2  # new false alarms and more guesses, for each event, which are not worth another round
_COPIES = 9  # windows around each event: twice as many if there are few, and a third for a guess


class Round(NamedTuple, Generic[Learned]):
    detector: Learned
    held_out: list[Candidates]  # what each file gave to detectors that had not seen the place
    searched: Ints  # the files that were searched for that
    evidence: list[Evidence]
    calibration: Calibration
    knowledge: list[Knowledge]  # with the events that were guessed
    background: Floats  # (n, F) the first vectors of the random windows that touch no event

    @property
    def loss(self) -> float:
        """The mean log rank of held-out events, which needs no complete labels. The best is 0."""
        log_ranks = np.concatenate([its.log_ranks for its in self.evidence])
        return float(log_ranks.mean()) if len(log_ranks) else 0.0

    @property
    def noise(self) -> float:
        """About the standard error of the `loss`."""
        return 0.5 / math.sqrt(sum(len(its.log_ranks) for its in self.evidence) or 1)


def tried(
    corpus: Corpus, detectors: Sequence[Learned], reach: Reach, files: Ints, iou: float
) -> Round[Learned]:
    """Search these files with a detector for each fold. The last one has learned from all folds.

    A candidate is right if it overlaps an event by `iou`.
    """
    held_out = corpus.search(detectors[:-1], reach, files)
    evidence = gather(corpus, held_out, files, iou)
    calibration = calibrate(evidence)
    knowledge = with_guesses(corpus, held_out, calibration, evidence)
    return Round(detectors[-1], held_out, files, evidence, calibration, knowledge, np.empty((0, 0)))


def rounds(
    corpus: Corpus, learner: Learner[Learned], iou: float, seed: int
) -> Iterator[Round[Learned]]:
    """Each round searches every fold with a detector of the other folds.

    That one search finds hard negatives, calibrates, guesses the unlabelled events, and validates.
    """
    rng, limits = np.random.default_rng(seed), learner.limits
    examples, drawn = Examples(corpus, learner.reach, learner.describe, rng), list(corpus.truth)
    is_few = sum(len(its.labels) for its in drawn) < 100
    examples.draw_around(drawn, limits, 2 * _COPIES if is_few else _COPIES)
    examples.draw_random(limits)
    for source, known in enumerate(corpus.knowledge):
        examples.draw(source, known.rejected)
    events = 0
    for number in range(MOST_ROUNDS + 1):
        examples.encode()
        _check(examples, corpus.labels)
        last = tried(corpus, learner.fit(examples), learner.reach, corpus.ample_part(rng), iou)
        examples.assume(last.knowledge)
        length = math.prod(corpus.encoder.shape)
        yield last._replace(background=np.array(examples.vectors[examples.is_background, :length]))
        mistakes = examples.new_mistakes(last.held_out)
        before, events = events, sum(len(last.knowledge[n].events.labels) for n in last.searched)
        news = max(events - before, 0) + sum((its.scores > 0).sum() for its in mistakes)
        if number and news <= _FEW * events:
            return
        fresh = [_unlike(its.events, old) for its, old in zip(last.knowledge, drawn, strict=True)]
        examples.draw_around(fresh, limits, _COPIES // 3)
        examples.draw_mistakes(mistakes)
        drawn = list(map(Windows.joined, drawn, fresh))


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
