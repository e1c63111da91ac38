"""The report on how well the detectors did in the places that they had not seen."""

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
from ...runtime.errors import warn
from .calibration import as_predicted
from .corpus import Corpus
from .mining import Round

# The threshold is trusted if at least this many events are listed, and found with this F1.
_LEAST_EVENTS, _LEAST_F1 = 10, 0.3


@dataclass(frozen=True)
class Validation:
    """What `train` prints. `at_threshold` is None if no label has events in two folds."""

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
    """What the last round of one view found in the places that it had not seen."""

    found: list[Found]  # with probabilities
    files: list[tuple[Recording, float]]  # the searched ones' held-out events, and their seconds

    @classmethod
    def of(cls, corpus: Corpus, last: Round[Any], exclusive: bool) -> "HeldOut":
        by_file, files = [], []
        for file, found in enumerate(last.held_out):
            found = found.take(corpus.can_hold_out(file, found.windows, found.labels))
            by_file.append(as_predicted(found, last.calibration, exclusive))
        for file in last.searched:
            recording, media, _ = corpus.files[file]
            is_held_out = corpus.can_hold_out(file, *corpus.events[file])
            events = list(itertools.compress(recording.events, is_held_out))
            files.append((replace(recording, events=events), media.duration))
        return cls(corpus.detections(by_file), files)


def validate(by_view: Sequence[HeldOut], threshold: float, iou: float) -> Validation:
    """Score the held-out detections of all views together."""
    found = [each for view in by_view for each in view.found]
    files: dict[str, Recording] = {}
    durations: dict[str, float] = {}
    for view in by_view:
        for recording, duration in view.files:
            earlier = files[recording.name].events if recording.name in files else []
            files[recording.name] = replace(recording, events=earlier + recording.events)
            durations[recording.name] = duration
    recordings = list(files.values())
    is_partial = any(recording.partial for recording in recordings)
    if not any(recording.events for recording in recordings):
        return Validation(None, None, _doubt(0, 0.0, is_partial))
    _warn_of_misses(found, recordings, iou)
    table = at_threshold(found, recordings, threshold, iou, list(durations.values()))
    # AP needs false alarms, which can be told only where all events are listed.
    listed = [replace(r, events=[e for e in r.events if _is_listed(e, r)]) for r in recordings]
    events = sum(not is_difficult(event) for recording in listed for event in recording.events)
    where_listed = [each for each in found if _is_listed(each, files[each.path])]
    mean_ap = evaluate(where_listed, listed).mean_ap[iou] if events else None
    doubt = _doubt(events, table.best_f1, is_partial)
    return Validation(table, mean_ap, doubt, _by_group(found, files, threshold, iou))


def _doubt(listed_events: int, best_f1: float, is_partial: bool) -> str:
    """Return why the threshold is only an estimate, or "". Warn too if the labels are full."""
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
    found: list[Found], files: dict[str, Recording], threshold: float, iou: float
) -> dict[str, Counts]:
    members, reported = defaultdict(list), defaultdict(list)
    for recording in files.values():
        members[recording.group].append(recording)
    if len(members) < 2:
        return {}
    for each in found:
        if each.score >= threshold:
            reported[files[each.path].group].append(each)
    return {
        group: at_threshold(reported[group], members[group], threshold, iou, None, None).overall
        for group in sorted(members.keys() - {""})
    }


def _is_listed(row: Annotation | Found, recording: Recording) -> bool:
    """Return whether the row lies where all events of its label are listed."""
    if not (recording.partial and recording.complete):  # most recordings, and quick to answer
        return not recording.partial
    return bool(is_listed(recording, row.label, np.array([row.window]))[0])


def _warn_of_misses(found: list[Found], recordings: Sequence[Recording], iou: float) -> None:
    ranked, hits = ranked_hits(found, recordings, iou)
    sought = {event.label for recording in recordings for event in recording.events}
    if missed := sorted(sought - {each.label for each in itertools.compress(ranked, hits)}):
        names = ", ".join(map(repr, missed))
        warn(f"validation found no event of {names} from its other examples; add more of them")
