"""Which detections a person is asked about, and which of them first."""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from ..counting.verdicts import by_path
from ..datasets.annotations import Annotation, Found, Recording
from ..metrics.matching import best_first, is_checked, overlaps
from ..reference.types import Floats

_SAME_PLACE = 0.5  # of overlap
_NEAR_SHARE = 0.1  # of the threshold
_FEWEST_MISSES, _MOST_MISSES = 30, 250  # of one label
_ENOUGH_EXAMPLES = 15  # of one label


def review_order(
    candidates: Iterable[Found], threshold: float, known: Iterable[Recording] = ()
) -> list[Found]:
    """Return the detections and near misses that `known` does not answer, the most doubtful first.

    The doubt of a label's n-th question is divided by n, so that no label fills the top of the
    list. A label with few examples needs more of them, so its best candidates come first.
    """
    known = list(known)
    unanswered = _unanswered(candidates, known)
    found = [each for each in unanswered if not each.score < threshold]
    misses = near_misses([each for each in unanswered if each.score < threshold], threshold)
    asked = found + _on_new_places(misses, found)
    doubt, turns = doubts(np.array([each.score for each in asked]), threshold), Counter[str]()
    doubt[_best_of_scarce_labels(asked, known)] = 1
    for n in np.argsort(-doubt, kind="stable"):
        turns[asked[n].label] += 1
        doubt[n] /= turns[asked[n].label]
    return [asked[n] for n in np.argsort(-doubt, kind="stable")]


def _best_of_scarce_labels(asked: Sequence[Found], known: Sequence[Recording]) -> list[int]:
    """Return the numbers of the best candidates of each label that still lacks examples."""
    examples, best = Counter(event.label for each in known for event in each.events), []
    for n in sorted(range(len(asked)), key=lambda n: -asked[n].score):
        if 0 < examples[asked[n].label] < _ENOUGH_EXAMPLES:
            examples[asked[n].label] += 1
            best.append(n)
    return best


def doubts(scores: Floats, threshold: float) -> Floats:
    """Return each score's doubt, which is 1 at the threshold and falls on both sides of it.

    A probability whose odds are k times higher or lower than the threshold's has the doubt 1/k.
    """
    scores = np.append(np.nan_to_num(scores, nan=threshold), threshold)
    if scores.min() >= 0 and scores.max() <= 1:
        scores = scores.clip(1e-9, 1 - 1e-9)
        scores = np.log(scores / (1 - scores))
    else:
        scores = scores / (scores.std() or 1)
    return np.asarray(np.exp(-np.abs(scores[:-1] - scores[-1])))


def near_misses(unreported: Iterable[Found], threshold: float) -> list[Found]:
    """Return the unreported candidates that are worth a look.

    Those are each label's best few, and any others that score near the threshold.
    """
    kept, counts = [], Counter[str]()
    for each in best_first(unreported):
        counts[each.label] += 1
        is_near = each.score >= _NEAR_SHARE * threshold
        if counts[each.label] <= (_MOST_MISSES if is_near else _FEWEST_MISSES):
            kept.append(each)
    return kept


def with_near_misses(
    select: Callable[[list[Found]], list[Found]], threshold: float
) -> Callable[[list[Found]], list[Found]]:
    """Extend a selection of candidates, so that it also keeps the near misses."""

    def wider(candidates: list[Found]) -> list[Found]:
        kept = set(select(candidates))
        kept.update(near_misses([each for each in candidates if each not in kept], threshold))
        return [each for each in candidates if each in kept]

    return wider


def _on_new_places(misses: Sequence[Found], found: Sequence[Found]) -> list[Found]:
    """Keep the near misses that overlap no better candidate of any label."""
    kept, reported = [], by_path(found)
    for path, its in by_path(misses).items():
        taken = np.reshape([each.window for each in reported[path]], (-1, len(its[0].window)))
        for each in its:
            if not (overlaps([each.window], taken) >= _SAME_PLACE).any():
                kept.append(each)
                taken = np.vstack([taken, each.window])
    return kept


def _unanswered(candidates: Iterable[Found], known: Iterable[Recording]) -> list[Found]:
    files = {key: each for each in known for key in (each.name, os.path.realpath(each.path))}
    left = []
    for path, its in by_path(candidates).items():
        recording = files.get(path) or files.get(os.path.realpath(path))
        if recording is None:
            left += its
        elif recording.partial:
            left += [its[n] for n in np.flatnonzero(~_is_answered(its, recording))]
    return left


def _is_answered(candidates: Sequence[Found], recording: Recording) -> NDArray[np.bool_]:
    """Return whether a person has already answered each candidate.

    A known event answers the candidates of any label at its place. But objects may be crowded, so
    a known box answers only one candidate.
    """
    windows = np.array([each.window for each in candidates], np.float64)
    labels = np.array([each.label for each in candidates])
    events = [*recording.events, *recording.unsure]
    if windows.shape[1] == 2:
        shared = overlaps(windows, [event.window for event in events])
        answered = np.asarray((shared >= _SAME_PLACE).any(axis=1))
    else:
        rejected = [row for row in recording.rejected if row.label]
        answered = _best_fits(windows, labels, [*events, *rejected], len(events))
        empty = [row for row in recording.rejected if not row.label]
        recording = replace(recording, events=[], rejected=empty)
    for label in np.unique(labels):
        answered[labels == label] |= is_checked(recording, label, windows[labels == label])
    return answered


def _best_fits(
    windows: Floats, labels: NDArray[np.str_], rows: Sequence[Annotation], events: int
) -> NDArray[np.bool_]:
    """Return whether each window is the best fit for one of the `rows`.

    The first `events` rows fit a window of any label. The others fit only their own label.
    """
    is_taken = np.zeros(len(windows), bool)
    for number, row in enumerate(rows):
        [shared], is_same_label = overlaps([row.window], windows), labels == row.label
        fits = (shared >= _SAME_PLACE) & (is_same_label | (number < events))
        if fits.any():
            is_taken[np.argmax(fits * (shared + is_same_label))] = True
    return is_taken
