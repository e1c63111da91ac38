"""What people said, applied to what the model found."""

import os
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from ..datasets import Recording, read_dataset
from ..datasets.annotations import LABELLED, Annotation, Found, band_of, found_at, is_ambiguous
from ..datasets.overlap import intersections, overlaps, volumes
from ..metrics.matching import is_checked
from ..reference.types import Floats
from ..runtime.errors import InputError, PathLike, held_warnings
from .record import SearchRecord

# What is said of each searched file, under the path that its detections have.
Said: TypeAlias = dict[str, Recording]

_SAME_EVENT, _SAME_WINDOW = 0.5, 0.99  # of IoU
_PAIRS_AT_A_TIME = 2**20


def read_verdicts(sources: Sequence[PathLike], record: SearchRecord) -> list[Recording]:
    """Merge the sources as `train` does, so that a later one wins.

    There is one exception. Accepting a detection as it stands does not undo corrected ends.
    """
    if not sources:
        return []
    data = read_dataset(sources, reading=record.reading)
    if data.axes != record.axes:
        raise InputError(
            f"{data.name} labels {LABELLED[data.axes]}, but {record.name} has "
            f"{LABELLED[record.axes]}; give verdicts on these detections"
        )
    said = said_of(data.recordings, record)
    for source in reversed(sources[:-1]):
        with held_warnings(), suppress(InputError):  # such as for a file with no verdict yet
            earlier = read_dataset(source, reading=record.reading).recordings
            _keep_corrections(said, said_of(earlier, record), record)
    return data.recordings


def said_of(recordings: Sequence[Recording], record: SearchRecord) -> Said:
    """Files that were not searched are left out, such as those that were only trained on."""
    real = {os.path.realpath(each.path): each for each in recordings}
    searched = ((str(file.path), os.path.realpath(file.path)) for file in record.files)
    return {path: real[key] for path, key in searched if key in real}


def marked_events(said: Said, record: SearchRecord) -> list[Found]:
    """The events that people accepted, moved or added. Each gets the score 1."""
    return [
        found_at(record.axes, path, event.label, event.window, 1.0, band_of(event))
        for path, recording in said.items()
        for event in recording.events
        if not is_ambiguous(event)
    ]


def unchecked_detections(said: Said, record: SearchRecord) -> list[Found]:
    """The detections that no verdict has rejected, or replaced by a marked event."""
    kept = []
    for path, found in by_path(record.detections).items():
        if path not in said:
            kept += found
        elif said[path].partial:
            kept += [found[n] for n in np.flatnonzero(~_is_settled(found, said[path]))]
    return kept


def by_path(detections: Sequence[Found]) -> dict[str, list[Found]]:
    files = defaultdict(list)
    for each in detections:
        files[each.path].append(each)
    return files


def _is_settled(found: list[Found], recording: Recording) -> NDArray[np.bool_]:
    windows = np.array([each.window for each in found], np.float64)
    labels = np.array([each.label for each in found])
    half = windows.shape[1] // 2
    middles = (windows[:, :half] + windows[:, half:]) / 2
    settled = _is_marked(windows, labels, recording.events)
    for row in recording.complete:
        inside = ((middles >= row.window[:half]) & (middles < row.window[half:])).all(axis=1)
        settled |= inside & ((labels == row.label) | (not row.label))
    rejections = replace(recording, events=[], complete=[])
    for label in np.unique(labels) if recording.rejected else ():
        settled[labels == label] |= is_checked(rejections, label, windows[labels == label])
    return settled


def _is_marked(
    windows: Floats, labels: NDArray[np.str_], events: list[Annotation]
) -> NDArray[np.bool_]:
    """Whether each detection shows one of the marked events.

    An event stands for the detections that fit it well. Failing those, it stands for one that has
    its window but another label, or else for those that share half of the smaller of the two: in
    time for all of them, as pieces of one event, and among boxes, which may be crowded, for one.
    """
    marked, loose = np.zeros(len(windows), bool), list[NDArray[np.intp]]()
    step = max(_PAIRS_AT_A_TIME // len(windows), 1)
    for first in range(0, len(events), step):
        some = events[first : first + step]
        theirs = np.array([event.window for event in some], np.float64)
        ious = overlaps(theirs, windows)
        shares = intersections(theirs, windows) / np.minimum.outer(
            volumes(theirs), volumes(windows)
        )
        for event, iou, share in zip(some, ious, shares, strict=True):
            has_label = labels == event.label
            fitting = has_label & (iou >= _SAME_EVENT)
            if not fitting.any():
                fitting = iou >= _SAME_WINDOW
            marked |= fitting
            if not fitting.any():
                near = np.flatnonzero(has_label & (share > _SAME_EVENT))
                loose.append(near[np.argsort(-iou[near])])
    for near in loose:
        free = near[~marked[near]]
        marked[free if windows.shape[1] == 2 else free[:1]] = True
    return marked


def _keep_corrections(said: Said, earlier: Said, record: SearchRecord) -> None:
    """Put back each event with a person's own ends that an accepted detection has replaced."""
    rough = {(each.path, each.window) for each in (*record.detections, *record.near_misses)}
    for path in earlier.keys() & said.keys():
        events, rejected = said[path].events, [row.window for row in said[path].rejected]
        standing = {event.window for event in events}
        for lost in earlier[path].events:
            if lost.window in standing or (path, lost.window) in rough:
                continue
            ious = overlaps([lost.window], [event.window for event in events]).ravel()
            ious *= [e.label == lost.label and (path, e.window) in rough for e in events]
            if ious.any() and not (overlaps([lost.window], rejected) >= _SAME_EVENT).any():
                events[ious.argmax()] = lost
