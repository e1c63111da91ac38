"""Applying people's verdicts to the model's detections."""

import filecmp
import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from ..datasets import Recording
from ..datasets.annotations import Annotation, Found, band_of, found_at, is_ambiguous
from ..datasets.checking import first_of
from ..datasets.columns import open_manifest
from ..datasets.folders import is_manifest
from ..datasets.overlap import intersections, overlaps, volumes
from ..datasets.verdicts import join_files
from ..metrics.matching import is_checked
from ..runtime.errors import InputError, PathLike, raise_problems, warn
from .record import SearchRecord, read_labels, windows_on

# This holds the labels and verdicts of each searched file, under the path that its detections have.
Said: TypeAlias = dict[str, Recording]

_SAME_EVENT, _SAME_WINDOW = 0.5, 0.99  # of IoU


def has_verdicts(path: PathLike) -> bool:
    """Return whether someone has written a verdict into this CSV file."""
    with open_manifest(Path(path)) as table:
        rows = table.rows([]) if "verdict" in table.columns else ()
        return any(row["verdict"] for _, row in rows)


def read_verdicts(source: PathLike, record: SearchRecord) -> list[Recording]:
    """Read one file or folder of labels or verdicts on the record's detections."""
    if is_manifest(Path(source)) and not has_verdicts(source):
        with open_manifest(Path(source)) as table:
            if "verdict" in table.columns:
                warn(f"{source}: no row has a verdict yet")
                return []
            if "score" in table.columns:
                raise InputError(
                    f"{source}: has scores but no verdicts, so it is a model's work; add a column "
                    "`verdict`, with yes or no in the rows that you have checked"
                )
    return read_labels(source, record, "give verdicts on these detections")


def said_of(recordings: Iterable[Recording], record: SearchRecord) -> Said:
    """Merge the labels of each searched file, in order. Warn of files that were not searched."""
    searched = {os.path.realpath(file.path): file.path for file in record.files}
    namesakes = defaultdict(list)
    for file in record.files:
        namesakes[file.path.name].append(file.path)
    proposed = by_path([*record.detections, *record.near_misses])
    said, unsearched = Said(), []
    for each in recordings:
        path = searched.get(os.path.realpath(each.path))
        if path := path or _copy_of(each.path, namesakes[each.path.name]):
            later = replace(each, path=path, has_verdicts=True)
            earlier = said.get(str(path))
            said[str(path)] = _merged(earlier, later, proposed[str(path)]) if earlier else later
        elif each.rows:
            unsearched.append(each.name)
    if unsearched:
        warn(f"{first_of(unsearched)}: not searched for {record.name}, so its marks do not count")
    return said


def marked_events(said: Said, record: SearchRecord) -> list[Found]:
    """Return the events that people accepted, moved or added, each with the score 1."""
    marked, problems = [], []
    extents = dict(zip((str(file.path) for file in record.files), record.extents(), strict=True))
    for path, recording in said.items():
        events = [event for event in recording.events if not is_ambiguous(event)]
        inside = intersections(windows_on(record.cut_axes, events), extents[path][None])[:, 0] > 0
        for event, is_inside in zip(events, inside, strict=True):
            if is_inside:
                marked.append(
                    found_at(record.axes, path, event.label, event.window, 1.0, band_of(event))
                )
            elif not recording.lenient:
                problems.append(
                    f"{recording.where(event)}: lies outside {recording.name}; correct its "
                    f"{'corners' if record.axes == 'xy' else 'times'}, or remove it"
                )
    raise_problems(problems)
    return marked


def unchecked_detections(said: Said, record: SearchRecord) -> list[Found]:
    """Return the detections that no verdict has rejected, or replaced by a marked event."""
    kept = []
    for path, found in by_path(record.detections).items():
        if path not in said:
            kept += found
        elif said[path].partial:
            kept += [found[n] for n in np.flatnonzero(~_is_settled(found, said[path]))]
    return kept


def by_path(detections: Iterable[Found]) -> dict[str, list[Found]]:
    files = defaultdict(list)
    for each in detections:
        files[each.path].append(each)
    return files


def _copy_of(path: Path, namesakes: list[Path]) -> Path | None:
    """Return the file among `namesakes` that has the same bytes, as after copying a folder."""
    for namesake in namesakes:
        with suppress(OSError):
            if filecmp.cmp(namesake, path, shallow=False):
                return namesake
    return None


def _merged(earlier: Recording, later: Recording, proposed: list[Found]) -> Recording:
    """Merge what two sources say of a file, so that an event which both have marked counts once.

    The later source wins, as in training, also where it only changes a label. But an event whose
    ends a person has drawn wins over one that has the window of a `proposed` detection.
    """
    earlier = replace(earlier, events=[*earlier.events], merged={**earlier.merged})
    [earlier] = join_files([earlier, replace(later, events=[])])
    old, new = _not_in(earlier.events, later.events), _not_in(later.events, earlier.events)
    rough = Counter(each.window for each in proposed)
    # If the model gave a window two labels, accepting the second does not undo the first.
    relabelled = {event.window for event in new if rough[event.window] < 2}
    replaced = {event for event in old if event.window in relabelled}
    for own, others in ((old, new), (new, old)):
        accepted = [event for event in own if event.window in rough]
        drawn = [event for event in others if event.window not in rough]
        replaced.update(accepted[n] for n in np.flatnonzero(_is_marked(accepted, drawn)))
    earlier.events = [event for event in earlier.events if event not in replaced]
    events = [event for event in later.events if event not in replaced]
    only_events = replace(later, events=events, rejected=[], complete=[], unsure=[], undone=[])
    return join_files([earlier, only_events])[0]


def _not_in(events: list[Annotation], others: list[Annotation]) -> list[Annotation]:
    listed = {(event.label, event.window) for event in others}
    return [event for event in events if (event.label, event.window) not in listed]


def _is_settled(found: list[Found], recording: Recording) -> NDArray[np.bool_]:
    """Return whether each detection is marked, rejected, or centered in a `complete` row."""
    windows = np.array([each.window for each in found], np.float64)
    labels = np.array([each.label for each in found])
    half = windows.shape[1] // 2
    middles = (windows[:, :half] + windows[:, half:]) / 2
    settled = _is_marked(found, recording.events)
    for row in recording.complete:
        inside = ((middles >= row.window[:half]) & (middles < row.window[half:])).all(axis=1)
        settled |= inside & ((labels == row.label) | (not row.label))
    rejections = replace(recording, events=[], complete=[])
    for label in np.unique(labels) if recording.rejected else ():
        settled[labels == label] |= is_checked(rejections, label, windows[labels == label])
    return settled


def _is_marked(found: Sequence[Found | Annotation], events: list[Annotation]) -> NDArray[np.bool_]:
    """Return whether each detection is replaced by one of the marked events.

    An event replaces the detections of its label that fit it well, or else those that have its
    window and another label. Failing both, it replaces those of its label that share half of the
    smaller window: all such intervals, but only the closest box, since boxes may be crowded.
    """
    windows = np.array([each.window for each in found], np.float64)
    labels = np.array([each.label for each in found])
    marked, loose = np.zeros(len(found), bool), []
    for event in events if found else ():
        window, has_label = np.array([event.window]), labels == event.label
        [iou] = overlaps(window, windows)
        if (fitting := has_label & (iou >= _SAME_EVENT)).any():
            marked |= fitting
        elif (relabelled := iou >= _SAME_WINDOW).any():
            marked |= relabelled
        else:
            [share] = intersections(window, windows) / np.minimum(volumes(window), volumes(windows))
            near = np.flatnonzero(has_label & (share > _SAME_EVENT))
            loose.append(near[np.argsort(-iou[near])])
    for near in loose:
        free = near[~marked[near]]
        marked[free if windows.shape[1] == 2 else free[:1]] = True
    return marked
