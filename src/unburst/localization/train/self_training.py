"""Self-training: guessing the events that nobody labelled, so that they are not learned as none.

Each place is searched by a detector that has not seen it, so a wrong guess cannot confirm itself.
"""

from collections.abc import Sequence

import numpy as np

from ..candidates import Candidates
from ..detect.calibrate import Calibration
from ..detect.suppress import SAME_PLACE, covered
from .corpus import Corpus
from .evidence import Evidence, is_answered, winners
from .knowledge import Knowledge, Windows

_LEAST_GUESS = -0.5  # a detector whose best candidates score less would only teach its mistakes


def with_guesses(
    corpus: Corpus,
    held_out: list[Candidates],
    calibration: Calibration,
    evidence: Sequence[Evidence],
) -> list[Knowledge]:
    """What is known of each file, with its best candidates as events, and the next best as unsure.

    Earlier guesses count only through the detectors that found these candidates.
    """
    by_label = zip(evidence, calibration.scores_of(0.5), strict=True)
    sure, unsure = np.transpose([_levels(*its, may_crowd=corpus.axes == 2) for its in by_label])
    revised = list(corpus.knowledge)
    for n in corpus.partial.tolist():
        found, known = held_out[n], corpus.knowledge[n]
        found = found.take(found.scores > unsure[found.labels])
        found = found.take(~is_answered(corpus, n, found))
        if corpus.is_exclusive:
            taken = known.events.by_label(found.windows, len(corpus.labels), covered)
            found = found.take(taken.max(axis=1) <= SAME_PLACE)
        best = winners(corpus, found)
        best = best.take(best.scores > sure[best.labels])
        revised[n] = known._replace(
            events=known.events.joined(Windows(best.windows, best.labels)),
            unsure=known.unsure.joined(Windows(found.windows, found.labels)),
        )
    return revised


def _levels(evidence: Evidence, level: float, *, may_crowd: bool) -> tuple[float, float]:
    """The scores that admit half as many candidates as there seem to be events, and twice as many.

    Objects may fill a photo. Then many negatives are objects, which presses all scores down, and
    the lowest example tells more of their number than the level does.
    """
    ranked = np.append(np.sort(evidence.unlisted)[::-1], -np.inf)
    count = int(np.sum(ranked > level))
    sure = max(level, ranked[count // 2], _LEAST_GUESS)
    if may_crowd:
        lowest = np.min(evidence.examples, initial=level, where=evidence.examples > -np.inf)
        count = int(np.sum(ranked >= lowest))
    return sure, float(ranked[min(2 * count, len(ranked) - 1)])
