"""Training a detector in rounds: fit it, search the training files, and learn from what it found.

Each fold is searched by a detector that has not seen it. That one search validates, calibrates,
finds hard negatives, and guesses the events that nobody labelled, so that they are not learned as
background. A wrong guess cannot confirm itself, since its own fold's detector never sees it.
"""

import math
from collections.abc import Iterator, Sequence
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from ...metrics.matching import is_checked
from ...reference.types import Floats, Ints
from ..candidates import Candidates
from ..detect.calibrate import Calibration
from ..detect.suppress import SAME_PLACE, Searcher, covered
from ..encoder import Reach
from .calibration import Evidence, calibrate, gather_evidence, winners
from .corpus import Corpus
from .examples import Examples
from .learners import Learner
from .marks import Marks

Learned = TypeVar("Learned", bound=Searcher)

MOST_ROUNDS = 3  # after the first
_FEW_NEWS = 0.2  # with fewer new guesses and false alarms for each event, training stops
_LEAST_GUESS = -0.5  # a detector whose best candidates score less would only teach its mistakes


class Round(NamedTuple, Generic[Learned]):
    detector: Learned  # which has learned from all folds
    held_out: list[Candidates]  # of each file, by detectors that had not seen the place
    searched: Ints  # the files that were searched
    evidence: list[Evidence]
    calibration: Calibration
    marks: list[Marks]  # with the events that were guessed
    background: Floats = np.empty((0, 0))  # (n, F) the first stage's vectors of random background

    @property
    def loss(self) -> float:
        """The mean log rank of the held-out events. It is 0 at best, and needs no full labels."""
        log_ranks = np.concatenate([each.log_ranks for each in self.evidence])
        return float(log_ranks.mean()) if len(log_ranks) else 0.0

    @property
    def noise(self) -> float:
        """The rough standard error of the `loss`."""
        return 0.5 / math.sqrt(sum(len(each.log_ranks) for each in self.evidence) or 1)


def train_rounds(
    corpus: Corpus, learner: Learner[Learned], iou: float, seed: int
) -> Iterator[Round[Learned]]:
    """Yield one round after another, until little is left to learn."""
    rng, length = np.random.default_rng(seed), math.prod(corpus.encoder.shape)
    examples = Examples(corpus, learner.limits, learner.reach, learner.vectorize, rng)
    events = 0
    for number in range(MOST_ROUNDS + 1):
        examples.encode()
        detectors = learner.fit(examples)
        last = search_folds(corpus, detectors, learner.reach, corpus.files_to_search(rng), iou)
        examples.judge_by(last.marks)
        yield last._replace(background=np.array(examples.vectors[examples.is_background, :length]))
        mistakes = [examples.new_mistakes(file, found) for file, found in enumerate(last.held_out)]
        before, events = events, sum(len(last.marks[file].events.labels) for file in last.searched)
        news = max(events - before, 0) + sum((found.scores > 0).sum() for found in mistakes)
        if number > 0 and news <= _FEW_NEWS * events:
            return
        examples.draw_guesses()
        examples.draw_mistakes(mistakes)


def search_folds(
    corpus: Corpus, detectors: Sequence[Learned], reach: Reach, files: Ints, iou: float
) -> Round[Learned]:
    """Search each fold of these files with its own detector, and calibrate on the results.

    The last of `detectors` has learned from all folds. A candidate is right if it reaches `iou`.
    """
    held_out = corpus.search(detectors[:-1], reach, files)
    evidence = gather_evidence(corpus, held_out, files, iou)
    calibration = calibrate(evidence)
    marks = with_guesses(corpus, held_out, calibration, evidence)
    return Round(detectors[-1], held_out, files, evidence, calibration, marks)


def with_guesses(
    corpus: Corpus, held_out: list[Candidates], calibration: Calibration, evidence: list[Evidence]
) -> list[Marks]:
    """Return each file's marks, with the best candidates added as events and the next as unsure.

    Only places that nobody has checked get guesses. Those of earlier rounds are not kept.
    """
    by_label = zip(evidence, calibration.scores_of(0.5), strict=True)
    sure, unsure = np.transpose([_guess_floors(*each, corpus.axes == 2) for each in by_label])
    revised = list(corpus.marks)
    for file in corpus.partial_files.tolist():
        found, marks = held_out[file], corpus.marks[file]
        found = _unchecked(corpus, file, found.take(found.scores > unsure[found.labels]))
        if corpus.is_exclusive:
            taken = marks.events.overlap_by_label(found.windows, len(corpus.labels), covered)
            found = found.take(taken.max(axis=1) <= SAME_PLACE)
        best = winners(corpus, found)
        best = best.take(best.scores > sure[best.labels])
        revised[file] = marks._replace(
            events=marks.events.joined(best.windows, best.labels),
            unsure=marks.unsure.joined(found.windows, found.labels),
        )
    return revised


def _unchecked(corpus: Corpus, file: int, found: Candidates) -> Candidates:
    """Keep the candidates that the annotations neither confirm nor rule out."""
    windows = corpus.grids[file].from_cells(found.windows)
    checked = np.zeros(len(windows), bool)
    for label in np.unique(found.labels):
        own = found.labels == label
        checked[own] = is_checked(corpus.recordings[file], corpus.labels[label], windows[own])
    return found.take(~checked)


def _guess_floors(evidence: Evidence, level: float, in_photos: bool) -> tuple[float, float]:
    """Return the two scores above which a candidate is guessed to be an event, or unsure.

    The number of events is estimated as that of the candidates above `level`. The first score
    admits half that number, and the second twice that number.
    """
    ranked = np.append(np.sort(evidence.unlisted)[::-1], -np.inf)
    count = int(np.sum(ranked > level))
    sure = max(level, ranked[count // 2], _LEAST_GUESS)
    # Objects may fill a photo. Many negatives are then objects, which lowers all scores, and the
    # lowest example tells more of their number than the level does.
    if in_photos:
        lowest = np.min(evidence.examples, initial=level, where=evidence.examples > -np.inf)
        count = int(np.sum(ranked >= lowest))
    return sure, float(ranked[min(2 * count, len(ranked) - 1)])
