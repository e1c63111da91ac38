"""The `verdict` column: its words, and what holds when rows repeat or contradict each other."""

import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np

from ..runtime.errors import InputError, warn
from .annotations import Annotation, Band, Box, BoxEvent, Dataset, Event, Metric, Recording, band_of
from .checking import NO, YES, first_of
from .overlap import ROUNDING, overlaps

# The list of a Recording that holds the rows of each verdict.
_LISTS = {"yes": "events", "no": "rejected"} | {n: n for n in ("complete", "unsure", "undone")}

_OPPOSITES = ({"yes", "no"}, {"y", "n"}, {"true", "false"})
_REJECTION = re.compile(r"wrong|incorrect|invalid|reject(ed)?|fp|false.positive|nein|falsch")
# In columns of these names, 0 and 1 are the first two of many numbers.
_NUMBERING = re.compile(r"|unnamed.*|(.*_)?(id|index|number|channel|fold|class|subject|track)")
# A box needs more overlap to be a repeat than an event does, since two objects may overlap.
_REPEAT_IOU = {Event: 0.3, Box: 0.5, BoxEvent: 0.2}
_CONTRADICTION_IOU = 0.5


def parse_verdict(text: str) -> str:
    """Return yes, no, complete, unsure or undone."""
    word = "yes" if text.lower() in YES else "no" if text.lower() in NO else text.lower()
    if word not in _LISTS:
        raise InputError(f"the verdict {text!r} is unknown; write yes, no or complete, or nothing")
    return word


def add_row(recording: Recording, row: Annotation, verdict: str) -> None:
    """Add a window to the recording's list for its verdict. Without a verdict, it is left out."""
    if verdict:
        getattr(recording, _LISTS[parse_verdict(verdict)]).append(row)


def refuse_misnamed_verdicts(
    path: object, rows: Sequence[dict[str, str]], columns: Iterable[str]
) -> None:
    """Ask about a column that says yes and no, so that rejected rows do not become events."""
    yes, no = set(YES), set(NO)
    for name in () if any("verdict" in row for row in rows) else sorted(columns):
        cells = {row[name].lower() for row in rows}
        answers = cells - {""}
        if answers <= {"0", "0.0", "1", "1.0"}:
            is_doubtful = bool(answers & yes) and not _NUMBERING.fullmatch(name)
        else:  # a few other words, such as "maybe", may stand among the answers
            is_doubtful = answers <= yes | no or any(pair <= answers for pair in _OPPOSITES)
        is_doubtful |= any(map(_REJECTION.fullmatch, answers))
        if is_doubtful and not cells <= yes and not name.startswith("note"):
            raise InputError(
                f"{path}: the column {name!r} says yes or no; if it tells which rows are right, "
                f"name it verdict and write yes or no, and if not, name it note_{name}"
            )


def settle_rows(recording: Recording, problems: list[str]) -> None:
    """Resolve the rows that one manifest has for a file. A `yes` beats a `no` that overlaps it."""
    pairs = _contradictions(recording.events, recording.rejected)
    problems += [
        f"{recording.where(no)}: says no where line {yes.line} says yes; remove one of them"
        for yes, no in pairs
        if yes.window == no.window
    ]
    recording.rejected = _without(recording.rejected, [no for _, no in pairs])
    if recording.partial:  # a complete list may well hold events that overlap
        repeats = set[Annotation]()
        for event, other in _repeats(recording.events[::-1], recording.events):
            is_corrected = other.line > event.line and other not in repeats
            if is_corrected and not any(_holds(row, event) for row in recording.complete):
                repeats.add(event)
        recording.events = _without(recording.events, repeats)


def _holds(complete: Annotation, event: Annotation) -> bool:
    """Return whether a `complete` row applies to this event's label and contains its middle."""
    middle = np.reshape(event.window, (2, -1)).mean(axis=0)
    starts, ends = np.reshape(complete.window, (2, -1))
    return complete.label in ("", event.label) and bool(all((starts <= middle) & (middle < ends)))


def join_files(recordings: Iterable[Recording]) -> list[Recording]:
    """Return each file once, with the labels and events of all its recordings."""
    files: dict[Path, Recording] = {}
    for each in recordings:
        if (kept := files.setdefault(each.path.resolve(), each)) is not each:
            _join(kept, each)
    return list(files.values())


def _join(kept: Recording, other: Recording) -> None:
    if kept.has_verdicts or other.has_verdicts:
        _correct_labels(kept, other)
        new = _correct_events(kept, other)
    else:
        known = {(event.label, event.window) for event in kept.events}
        new = [event for event in other.events if (event.label, event.window) not in known]
    kept.events += new
    kept.merged |= {event: other.where(event) for event in new}
    kept.labels = tuple(sorted({*kept.labels, *other.labels}))
    kept.ignored = tuple(sorted({*kept.ignored, *other.ignored} - {*kept.labels}))
    kept.group, kept.lenient = kept.group or other.group, kept.lenient or other.lenient
    kept.points = kept.points or other.points


def _correct_events(kept: Recording, later: Recording) -> list[Annotation]:
    """Let a later source correct an earlier one, and return those of its events that are new."""
    _take_back(kept, later)
    for yes, no in _contradictions(kept.events, later.rejected):
        warn(f"{later.where(no)}: says no to the event of {kept.where(yes)}, which is left out")
        kept.events = _without(kept.events, [yes])
    for yes, no in _contradictions(later.events, kept.rejected):
        warn(f"{later.where(yes)}: lists an event that {kept.where(no)} says no to; it is used")
        kept.rejected = _without(kept.rejected, [no])
    for one, other in ((kept, later), (later, kept)):
        one.events = [e for e in one.events if not (one.points and _is_point_in(e, other.events))]
    later.events = _with_earlier_bands(later.events, kept.events)
    repeats, taken = set[Annotation](), set[Annotation]()
    for event, earlier in _repeats(later.events, kept.events):
        if event not in repeats and (later.partial or earlier not in taken):
            repeats.add(event)
            taken.add(earlier)
    if kept.partial and later.partial:  # the later ends may be a correction
        kept.events, repeats = _without(kept.events, taken), set()
    kept.merged |= {row: later.where(row) for row in (*later.rejected, *later.complete)}
    kept.rejected, kept.complete = kept.rejected + later.rejected, kept.complete + later.complete
    kept.partial, kept.has_verdicts = kept.partial and later.partial, True
    return _without(later.events, repeats)


def _take_back(kept: Recording, later: Recording) -> None:
    """Remove the earlier rows that have the label and window of an `undone` or `unsure` row."""
    places = {(row.label, row.window) for row in (*later.undone, *later.unsure)}
    kept.events, kept.rejected, kept.complete, kept.unsure = (
        [row for row in rows if (row.label, row.window) not in places]
        for rows in (kept.events, kept.rejected, kept.complete, kept.unsure)
    )
    kept.unsure += later.unsure


def _correct_labels(kept: Recording, later: Recording) -> None:
    """Remove the labels of a whole file that a later source says no to."""
    for no in (row for row in later.rejected if row.label in kept.labels):
        warn(f"{later.where(no)}: says no to the label {no.label!r}, which {kept.name} loses")
        kept.labels = tuple(label for label in kept.labels if label != no.label)
        kept.partial |= not kept.labels  # a wrong label does not tell the right one


def settle_classes(dataset: Dataset) -> Dataset:
    """Apply the verdicts on whole files.

    If no file has two labels, a `yes` rules out the other labels, and a file with only `no` rows is
    left out. Otherwise a label that no row mentions is unknown for that file.
    """
    if dataset.axes or not any(each.has_verdicts for each in dataset.recordings):
        return dataset
    labels = {label for each in dataset.recordings for label in each.labels}
    has_several = any(len(each.labels) > 1 for each in dataset.recordings)
    kept, unknown = list[Recording](), list[Recording]()
    for each in dataset.recordings:
        if each.partial and has_several:
            settled = {row.label for row in (*each.rejected, *each.complete)}
            each.ignored = tuple(sorted(labels - settled - {*each.labels}))
        is_unknown = each.partial and not (each.labels or has_several)
        (unknown if is_unknown else kept).append(each)
    if unknown:
        warn(
            f"{dataset.name}: {first_of([each.name for each in unknown])} left out, since no row "
            "says yes to a label; correct the label, and write yes"
        )
    is_single = all(len(each.labels) == 1 for each in kept)
    metric: Metric = "accuracy" if is_single else "ap"
    return dataset._replace(recordings=kept, metric=metric)


def _with_earlier_bands(events: list[Annotation], earlier: list[Annotation]) -> list[Annotation]:
    """Give an event without a band the band of the earlier event that it repeats."""
    bands: dict[Annotation, Band | None] = {}
    for event, example in _repeats(events, list(filter(band_of, earlier))):
        bands.setdefault(event, band_of(example))
    return [
        event._replace(band=event.band or bands.get(event)) if isinstance(event, Event) else event
        for event in events
    ]


def _is_point_in(point: Annotation, events: Sequence[Annotation]) -> bool:
    """Return whether this is a point inside a longer event of its label."""
    moment, end, *_ = point.window
    spans = (event.window for event in events if event.label == point.label)
    return moment == end and any(s[0] <= moment <= s[1] and s[0] < s[1] for s in spans)


def _contradictions(
    events: Sequence[Annotation], rejected: Sequence[Annotation]
) -> list[tuple[Annotation, Annotation]]:
    """Pair each event with the `no` rows that mark about the same place."""
    return [(yes, no) for no, yes in _close(rejected, events, _CONTRADICTION_IOU)]


def _repeats(
    events: Sequence[Annotation], others: Sequence[Annotation]
) -> Iterator[tuple[Annotation, Annotation]]:
    """Pair each event with the others of its label that mark about the same place."""
    return _close(events, others, _REPEAT_IOU[type(events[0])] if events else 1)


def _close(
    rows: Sequence[Annotation], events: Sequence[Annotation], iou: float
) -> Iterator[tuple[Annotation, Annotation]]:
    """Pair each row with the events of its label that it overlaps, the closest first.

    A row without a label goes with the events of any label.
    """
    windows = np.array([event.window for event in events])
    for row in rows if events else ():
        [shared] = overlaps([row.window], windows)
        near = np.flatnonzero(shared >= iou - ROUNDING)
        for number in near[np.argsort(-shared[near], kind="stable")]:
            if row.label in ("", events[number].label):
                yield row, events[number]


def _without(rows: Sequence[Annotation], unwanted: Iterable[Annotation]) -> list[Annotation]:
    gone = set(unwanted)
    return [row for row in rows if row not in gone]
