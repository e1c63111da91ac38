"""What held-out detections say: the probabilities, the threshold, and how well it does."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..datasets.annotations import Annotation, Found, Recording, is_difficult
from ..datasets.errors import warn
from ..metrics.checked import is_listed
from ..metrics.counts import AtThreshold
from ..metrics.detections import evaluate, ranked_hits
from ..metrics.thresholded import at_threshold
from .calibration import LEAST_F1, Calibration, best_f1, threshold_for
from .candidates import Candidates
from .corpus import Corpus
from .rivalry import compete
from .training import Trained

_LEAST_HITS = 10  # fewer cannot tell where a threshold should lie


@dataclass(frozen=True)
class Validation:
    """`at_threshold` is None if no label has events in two folds."""

    at_threshold: AtThreshold | None
    mean_ap: float | None  # from 0 to 1, where all events are listed
    doubt: str  # why validation could not choose the threshold, or ""

    def __str__(self) -> str:
        lines = []
        if self.at_threshold:
            lines += ["Validation searched each file with a detector that had not seen it."]
            lines += [str(self.at_threshold)]
        if self.mean_ap is not None:
            lines += [f"The mean AP is {self.mean_ap:.1%}."]
        if self.doubt:
            lines += [
                f"Validation cannot choose a threshold: {self.doubt}. It lies where it usually "
                "does for so many examples, and scores only rank the detections. Check the results "
                "with `unburst review`."
            ]
        return "\n".join(lines)


class Validated(NamedTuple):
    calibration: Calibration
    threshold: float
    report: Validation


def validate(corpus: Corpus, trained: Trained[Any], iou: float, exclusive: bool) -> Validated:
    """Scores become the probability that a detection overlaps an event by `iou`."""
    held_out = [
        its.take(corpus.is_testable[n, its.labels]) for n, its in enumerate(trained.held_out)
    ]
    recordings = [_testable(corpus, n) for n in trained.searched]
    listed = list(map(_only_listed, recordings))
    events = sum(not is_difficult(event) for its in listed for event in its.events)

    def decided(calibration: Calibration) -> list[Candidates]:
        found = [its._replace(scores=calibration.apply(its.scores, its.labels)) for its in held_out]
        return list(map(compete, found)) if exclusive else found

    def judged(found: list[Candidates]) -> tuple[list[Found], NDArray[np.bool_]]:
        return ranked_hits(_where_listed(corpus.detections(found), listed), listed, iou)

    calibration, threshold = Calibration.guess(trained.guess.levels), 0.5
    winning = held_out
    if exclusive:
        rivals = zip(held_out, decided(calibration), strict=True)
        winning = [a.take(b.scores == calibration.apply(a.scores, a.labels)) for a, b in rivals]
    ranked, hits = judged(winning)
    if not (doubt := _doubt(corpus, hits, events)):
        scores = np.array([found.score for found in ranked])
        labels = np.searchsorted(corpus.labels, [found.label for found in ranked])
        calibration = Calibration.fit(scores, labels, hits, len(corpus.labels))
        threshold = threshold_for(calibration.apply(scores, labels), hits, events)
    else:
        levels = trained.guess.reporting_levels(corpus, winning, trained.searched)
        calibration = Calibration.guess(levels)
        if not len(corpus.partial):
            warn(
                f"{doubt}, so the threshold is a guess; if the files hold events that are not "
                "listed, add a column `verdict` with yes in each row"
            )
    found = corpus.detections(decided(calibration))
    _warn_of_misses(recordings, *ranked_hits(found, recordings, iou))
    table = mean_ap = None
    if any(its.events for its in recordings):
        durations = [corpus.files[n].media.duration for n in trained.searched]
        table = at_threshold(found, recordings, threshold, iou, durations)
    if events:
        mean_ap = evaluate(_where_listed(found, listed), listed).mean_ap[iou]
    return Validated(calibration, threshold, Validation(table, mean_ap, doubt))


def _doubt(corpus: Corpus, hits: NDArray[np.bool_], events: int) -> str:
    if events < _LEAST_HITS:
        if len(corpus.partial):
            return "the files are labelled only in part, so false alarms cannot be counted"
        return "there are too few events to validate"
    if hits.sum() < _LEAST_HITS or best_f1(hits, events) < LEAST_F1:
        return "what was learned from some of the files found too little in the others"
    return ""


def _testable(corpus: Corpus, source: int) -> Recording:
    labels, whole = (
        {*itertools.compress(corpus.labels, corpus.is_testable[source])},
        corpus.recordings[source],
    )
    return replace(whole, events=[event for event in whole.events if event.label in labels])


def _only_listed(recording: Recording) -> Recording:
    """Elsewhere people mark events and not their absence, which says nothing of precision."""
    return replace(recording, events=[e for e in recording.events if _is_listed(e, recording)])


def _where_listed(found: list[Found], recordings: Sequence[Recording]) -> list[Found]:
    by_name = {its.name: its for its in recordings}
    return [each for each in found if _is_listed(each, by_name[each.path])]


def _is_listed(row: Annotation | Found, recording: Recording) -> bool:
    if not (recording.partial and recording.complete):
        return not recording.partial
    return bool(is_listed(recording, row.label, np.array([row.window]))[0])


def _warn_of_misses(
    recordings: Sequence[Recording], ranked: list[Found], hits: NDArray[np.bool_]
) -> None:
    sought = {event.label for its in recordings for event in its.events}
    if missed := sorted(sought - {found.label for found in itertools.compress(ranked, hits)}):
        names = ", ".join(map(repr, missed))
        warn(f"validation found no event of {names}; add examples, or check the annotations")
