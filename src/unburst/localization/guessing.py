"""Self-training: guessing the events that nobody labelled, so that they are not learned as none.

Each file is searched by a detector that has not seen it, so a wrong guess cannot confirm itself.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..datasets.overlap import overlaps
from ..metrics.checked import is_checked
from ..metrics.thresholded import usual_iou
from ..reference.types import Floats, Ints
from .calibration import LEAST_F1, even_odds
from .candidates import Candidates
from .corpus import Corpus
from .grid import sizes
from .knowledge import SAME_PLACE, Knowledge, Windows, covered

_DOUBT = 0.3  # a score this far below even odds is neither an event nor background
_LEAD = 0.3  # of a guess over any other label in its place
_LEAST_WITNESSES = 4  # known events, from whose scores the number of unlabelled ones is judged
_HIGHEST_LEVEL, _LEAST_REPORTED, _UNFOUND = 0.3, -0.35, -2.0


class Guess(NamedTuple):
    knowledge: list[Knowledge]  # with the guessed events, and the doubtful windows as unsure
    levels: Floats  # (C,) the scores from which a window was taken for an event
    most: Floats  # (C,) how many unlabelled events there can be, or inf

    @classmethod
    def nothing(cls, corpus: Corpus) -> "Guess":
        labels = len(corpus.labels)
        return cls(
            corpus.knowledge, _usual_levels(corpus.knowledge, labels), np.full(labels, np.inf)
        )

    def revised(self, corpus: Corpus, held_out: list[Candidates]) -> "Guess":
        """From each file's candidates. Earlier guesses count only through the detectors."""
        usual = _usual_levels(self.knowledge, len(corpus.labels))
        unanswered = {
            n: _unanswered(held_out[n], usual - _DOUBT, corpus, n) for n in corpus.partial.tolist()
        }
        leads = {n: _leads(found, corpus.is_exclusive) for n, found in unanswered.items()}
        leading = Candidates.join([unanswered[n].take(leads[n] >= 0) for n in leads], corpus.axes)
        witnesses = _found_again(corpus, corpus.knowledge, held_out, corpus.partial)
        levels = np.maximum(usual, _level_by_number(leading.scores, witnesses.scores))
        most = self.most.copy()
        for label, level in enumerate(levels):
            scores, known = (each.scores[each.labels == label] for each in (leading, witnesses))
            most[label] = min(most[label], _most_events(scores, known, level))
            levels[label] = max(level, _score_after(scores, most[label]))
        revised = list(corpus.knowledge)
        for n, found in unanswered.items():
            windows, above = Windows(*found[:2]), found.scores - levels[found.labels]
            is_event = (leads[n] >= _LEAD) & (above >= 0)
            revised[n] = revised[n]._replace(
                events=revised[n].events.joined(windows.take(is_event)),
                unsure=revised[n].unsure.joined(windows.take(~is_event & (above > -_DOUBT))),
            )
        return Guess(revised, levels, most)

    def reporting_levels(
        self, corpus: Corpus, held_out: list[Candidates], searched: Ints
    ) -> Floats:
        """For reporting. Events that differ much from each other score little above background.

        So the levels drop, if that pays though all that is neither known nor guessed is wrong.
        """
        levels = self.levels.clip(_LEAST_REPORTED)
        found = _found_again(corpus, self.knowledge, held_out, searched)
        every = Candidates.join(held_out, corpus.axes)
        hits, reported = (np.sort(levels[x.labels] - x.scores) for x in (found, every))
        drops = np.append(0, hits[(hits > 0) & (hits < (levels - _UNFOUND).min())])
        counts = [np.searchsorted(each, drops, "right") for each in (hits, reported)]
        f1 = 2 * counts[0] / (counts[1] + len(hits)).clip(1)
        return np.asarray(levels - (drops[f1.argmax()] if f1.max() >= LEAST_F1 else 0.0))


def _usual_levels(knowledge: list[Knowledge], labels: int) -> Floats:
    numbers = np.concatenate([its.events.labels for its in knowledge])
    return even_odds(np.bincount(numbers, minlength=labels))


def _unanswered(found: Candidates, floors: Floats, corpus: Corpus, source: int) -> Candidates:
    found = found.take(found.scores > floors[found.labels])
    windows, is_open = corpus.grids[source].from_cells(found.windows), found.scores > -np.inf
    for label in np.unique(found.labels):
        own = found.labels == label
        is_open[own] = ~is_checked(corpus.recordings[source], corpus.labels[label], windows[own])
    if corpus.is_exclusive:
        taken = corpus.knowledge[source].events.by_label(found.windows, len(corpus.labels), covered)
        is_open &= taken.max(axis=1) <= SAME_PLACE
    return _mended(found.take(is_open), corpus) if corpus.axes == 1 else found.take(is_open)


def _mended(found: Candidates, corpus: Corpus) -> Candidates:
    """Two intervals that touch are one, if that brings their length nearer to the examples'."""
    found = found.take(np.lexsort([found.windows[:, 0], found.labels]))
    windows, labels, scores = found
    kept = np.ones(len(labels), bool)
    for n in np.flatnonzero((labels[1:] == labels[:-1]) & (windows[1:, 0] <= windows[:-1, 1] + 1)):
        lengths = [windows[n + 1, 1] - windows[n, 0], sizes(windows[n : n + 2]).mean()]
        whole, parted = np.abs(np.log(lengths) - np.log(corpus.sizes_by_label[labels[n]]).mean())
        if whole < parted:
            windows[n + 1, 0], scores[n + 1], kept[n] = (
                windows[n, 0],
                scores[n : n + 2].max(),
                False,
            )
    return found.take(kept)


def _leads(found: Candidates, exclusive: bool) -> Floats:
    """By how much each one scores more than the best of another label in its place."""
    leads = np.full(len(found.labels), np.inf)
    for n in range(len(leads) * exclusive):
        is_rival = covered(found.windows[n, None], found.windows)[0] > SAME_PLACE
        rivals = found.scores[is_rival & (found.labels != found.labels[n])]
        leads[n] = found.scores[n] - rivals.max(initial=-np.inf)
    return leads


def _found_again(
    corpus: Corpus, knowledge: list[Knowledge], held_out: list[Candidates], files: Ints
) -> Candidates:
    """The events of these files, with what they scored for a detector that lacked them."""
    scored = []
    for n in files:
        events, found = knowledge[n].events, held_out[n]
        windows, labels = events.take(corpus.is_testable[n, events.labels])
        hits: NDArray[np.bool_] = overlaps(windows, found.windows) >= usual_iou(corpus.axes)
        scores = np.where(hits & (labels[:, None] == found.labels), found.scores, _UNFOUND)
        scored.append(Candidates(windows, labels, scores.max(axis=1, initial=_UNFOUND)))
    return Candidates.join(scored, corpus.axes)


def _level_by_number(scores: Floats, witnesses: Floats) -> float:
    """Where events are rare, false alarms outnumber them long before the odds are even.

    Three in four unlabelled events score above the known ones' first quartile, which tells how
    many there are. Returns the score at which half as many again have been taken.
    """
    if len(witnesses) < _LEAST_WITNESSES:
        return -np.inf
    most = 2 * int(np.count_nonzero(scores >= np.quantile(witnesses, 0.25))) + 2
    return min(_score_after(scores, most), _HIGHEST_LEVEL)


def _most_events(scores: Floats, witnesses: Floats, level: float) -> float:
    """What reaches the level, over the share of the known events that does.

    Later rounds may only lower it, or a label would spread into background that resembles it.
    """
    if len(witnesses) < _LEAST_WITNESSES:
        return np.inf
    recall = (np.count_nonzero(witnesses >= level) + 1) / (len(witnesses) + 2)
    return (np.count_nonzero(scores >= level) + 2) / recall


def _score_after(scores: Floats, count: float) -> float:
    """The best that is left when so many have been taken."""
    ranked = np.sort(scores)[::-1]
    return float(ranked[np.arange(len(ranked)) >= count].max(initial=-np.inf))
