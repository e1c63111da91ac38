"""How well the detectors did on the places that they had not seen."""

import itertools
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from ...datasets.annotations import Annotation, Found, Recording, is_difficult
from ...metrics.counts import AtThreshold, Counts, at_threshold, table_of_groups
from ...metrics.detections import evaluate, ranked_hits
from ...metrics.matching import is_listed
from ...reference.types import Floats
from ...runtime.errors import warn
from ..detect.suppress import compete
from .calibration import expected_hits
from .corpus import Corpus
from .knowledge import in_cells
from .mining import Round

# Listed events show where a threshold should lie if there are so many, and their F1 is so high.
_LEAST_EVENTS, _LEAST_F1 = 10, 0.3


@dataclass(frozen=True)
class Validation:
    """`at_threshold` is None if no label has events in two folds."""

    at_threshold: AtThreshold | None
    mean_ap: float | None  # from 0 to 1, where all events are listed
    doubt: str  # why the threshold is only an estimate, or ""
    groups: dict[str, Counts] = field(default_factory=dict)  # if the files have several

    def __str__(self) -> str:
        lines = []
        if self.at_threshold:
            lines += ["Validation searched each file with a detector that had not seen it."]
            lines += [str(self.at_threshold)]
        if self.mean_ap is not None:
            lines += [f"The mean AP is {self.mean_ap:.1%}."]
        if self.groups:
            lines += [table_of_groups(self.groups)]
        if self.doubt:
            lines += [
                f"The threshold is an estimate, since {self.doubt}. It follows from how the "
                "examples score among all that the training files hold. Check the results with "
                "`unburst review`."
            ]
        return "\n".join(lines)


class HeldOut(NamedTuple):
    """Of one view's last round."""

    found: list[Found]  # with probabilities
    recordings: list[Recording]  # those that were searched, with the events that were held out
    durations: list[float]
    hits: tuple[Floats, Floats]  # from `expected_hits`
    listed_events: int

    @classmethod
    def of(cls, corpus: Corpus, last: Round[Any], exclusive: bool) -> "HeldOut":
        by_file = []
        for n, its in enumerate(last.held_out):
            its = its.take(corpus.is_held_out(n, its.windows, its.labels))
            calibrated = its._replace(scores=last.calibration.apply(its.scores, its.labels))
            by_file.append(compete(calibrated, its.scores) if exclusive else calibrated)
        return cls(
            corpus.detections(by_file),
            [_with_held_out_events(corpus, n) for n in last.searched],
            [corpus.files[n].media.duration for n in last.searched],
            expected_hits(last.evidence, last.calibration),
            sum(len(its.listed_events) for its in last.evidence),
        )


def validate(by_view: Sequence[HeldOut], threshold: float, iou: float) -> Validation:
    found = [each for its in by_view for each in its.found]
    files: dict[str, Recording] = {}
    durations: dict[str, float] = {}
    for its in by_view:
        for recording, duration in zip(its.recordings, its.durations, strict=True):
            earlier = files[recording.name].events if recording.name in files else []
            files[recording.name] = replace(recording, events=earlier + recording.events)
            durations[recording.name] = duration
    recordings = list(files.values())
    is_partial = any(its.partial for its in recordings)
    if not any(its.events for its in recordings):
        return Validation(None, None, _doubt(0, 0.0, is_partial))
    _warn_of_misses(found, recordings, iou)
    table = at_threshold(found, recordings, threshold, iou, list(durations.values()))
    listed = list(map(_only_listed, recordings))
    events = sum(not is_difficult(event) for its in listed for event in its.events)
    where_listed = [each for each in found if _is_listed(each, files[each.path])]
    mean_ap = evaluate(where_listed, listed).mean_ap[iou] if events else None
    doubt = _doubt(events, table.best_f1, is_partial)
    return Validation(table, mean_ap, doubt, _by_group(found, recordings, threshold, iou))


def _doubt(listed_events: int, best_f1: float, is_partial: bool) -> str:
    """It is a warning too, unless the files are said to be labelled only in part."""
    doubt = ""
    if listed_events < _LEAST_EVENTS and is_partial:
        doubt = "the files are labelled only in part, so false alarms cannot be counted"
    elif listed_events < _LEAST_EVENTS:
        doubt = "there are too few events to validate"
    elif best_f1 < _LEAST_F1:
        doubt = "what was learned from some of the files found too little in the others"
    if doubt and not is_partial:
        warn(
            f"{doubt}, so the threshold is a guess; add examples or, if the files hold events "
            "that are not listed, a column `verdict` with yes in each row"
        )
    return doubt


def _by_group(
    found: list[Found], recordings: Sequence[Recording], threshold: float, iou: float
) -> dict[str, Counts]:
    members, reported = defaultdict(list), defaultdict(list)
    for recording in recordings:
        members[recording.group].append(recording)
    group_of = {recording.name: recording.group for recording in recordings}
    for each in found:
        if each.score >= threshold:
            reported[group_of[each.path]].append(each)
    groups = sorted(members.keys() - {""}) if len(members) > 1 else []
    return {
        group: at_threshold(reported[group], members[group], threshold, iou, None, None).overall
        for group in groups
    }


def _with_held_out_events(corpus: Corpus, source: int) -> Recording:
    recording = corpus.recordings[source]
    events = in_cells(recording.events, corpus.grids[source], corpus.labels)
    is_held_out = corpus.is_held_out(source, *events)
    return replace(recording, events=list(itertools.compress(recording.events, is_held_out)))


def _only_listed(recording: Recording) -> Recording:
    """Elsewhere people mark events and not their absence, which says nothing of precision."""
    return replace(recording, events=[e for e in recording.events if _is_listed(e, recording)])


def _is_listed(row: Annotation | Found, recording: Recording) -> bool:
    if not (recording.partial and recording.complete):
        return not recording.partial
    return bool(is_listed(recording, row.label, np.array([row.window]))[0])


def _warn_of_misses(found: list[Found], recordings: Sequence[Recording], iou: float) -> None:
    ranked, hits = ranked_hits(found, recordings, iou)
    sought = {event.label for its in recordings for event in its.events}
    if missed := sorted(sought - {each.label for each in itertools.compress(ranked, hits)}):
        names = ", ".join(map(repr, missed))
        warn(f"validation found no event of {names} from its other examples; add more of them")
