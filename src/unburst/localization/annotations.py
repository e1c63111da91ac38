"""Reading and opening annotated recordings. All mistakes are reported before any long work."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ..datasets import Dataset, read_dataset
from ..datasets.annotations import (
    WINDOW_COLUMNS,
    Annotation,
    Axes,
    Part,
    is_ambiguous,
    is_difficult,
)
from ..datasets.reading import Reading
from ..features import Extractor
from ..learning.inputs import Input, Inputs, by_name, is_path, open_inputs, recording_axes
from ..media.base import Media
from ..runtime.errors import InputError, raise_problems, warn
from ..runtime.progress import Progress
from .grid import ends, sizes
from .in_memory import dataset_in_memory

FINDS: dict[Axes, str] = {"t": "events in time", "xy": "boxes in images", "txy": "boxes in time"}


def read_events(
    X: Inputs, y: Any, part: Part, reading: Reading, extractor: Extractor | None = None
) -> tuple[Dataset, Axes]:
    """Return the data set that X and y describe, and the axes of its annotations."""
    if isinstance(X, Dataset):  # a command has read it already
        data = X
    elif y is not None:
        data = dataset_in_memory(X, y, reading, recording_axes(X, extractor, reading))
    elif all(map(is_path, sources := [source for _, source in by_name(X)])):
        data = read_dataset(sources, part, strict=False, reading=reading)
    else:
        raise InputError("y is missing; give the events of each recording, or a label for each row")
    if not data.axes:
        raise InputError(
            f"{data.name}: labels whole files; give a manifest with start and end or with "
            "corners, or a labelling tool's files"
        )
    if not data.problems and all(is_difficult(e) for r in data.recordings for e in r.events):
        if any(recording.rejected for recording in data.recordings):
            raise InputError(f"{data.name}: no row says yes; give your first examples too")
        raise InputError(f"{data.name}: no events; give some rows a label, and say where it lies")
    return data, data.axes


def open_annotated(
    data: Dataset,
    axes: Axes,
    kind: str,
    reading: Reading,
    progress: Progress,
    skipped: list[str] | None = None,
    check: Callable[[Media], None] = lambda _: None,
) -> list[Input]:
    """Open the data set's files, and check that each annotation lies inside its file.

    Errors of unreadable files are appended to `skipped`, if that list is given. Otherwise they are
    raised, unless all those files are unlabelled, which gives only warnings.
    """
    if data.axes != axes:
        raise InputError(
            f"{data.name}: lists {FINDS[data.axes or 't']}, but the model finds {FINDS[axes]}; "
            "give the columns that it was trained with"
        )
    unreadable, problems = [] if skipped is None else skipped, list(data.problems)
    inputs = open_inputs(
        data.recordings, kind, reading, progress, unreadable, measured=True, axes=axes, check=check
    )
    opened = {recording.name for recording, _ in inputs}
    lost = [each for each in data.recordings if each.name not in opened]
    if skipped is None and inputs and all(each.partial and not each.rows for each in lost):
        while unreadable:
            warn(f"Left out, since it has no labels: {unreadable.pop(0)}")
    inputs = _clip_to_files(inputs, axes, data.name)
    for recording, media in inputs:
        if ("t" in axes) != (media.duration > 0) or ("x" in axes and not media.side):
            problems.append(
                f"{media.name}: {FINDS[axes]} cannot be found in this {media.kind}; give images "
                "for boxes, videos, sounds or sequences for times, and videos for both"
            )
            continue
        for event in recording.rows:
            if cause := _outside(event, recording.name, media, axes):
                problems.append(f"{data.where(recording, event)}: {cause}")
    if problems or skipped is None:
        raise_problems(problems + unreadable)
    return inputs


def check_time_unit(inputs: Sequence[Input], name: str) -> None:
    """Refuse events that are all tiny or early, as when milliseconds are taken for seconds."""
    pairs = [(e.window, media) for recording, media in inputs for e in recording.events]
    frames = np.median([(at[len(at) // 2] - at[0]) * media.rate for at, media in pairs])
    latest = max((at[len(at) // 2] - media.start) / media.duration for at, media in pairs)
    if frames < 0.9 or (frames < 20 and latest < 1.1e-3):
        raise InputError(
            f"{name}: a usual event lasts {frames:.2g} samples at {pairs[0][1].rate:.3g} a second, "
            "so the units of time disagree; give events in seconds, and a table's unit with "
            "--time-unit, such as ms"
        )


def with_labels(inputs: Sequence[Input], labels: Collection[str]) -> list[Input]:
    """Drop the events of other labels, and move the ambiguous ones to `unsure`."""
    kept = []
    for recording, media in inputs:
        events = [e for e in recording.events if e.label in labels and not is_ambiguous(e)]
        unsure = [*recording.unsure, *filter(is_ambiguous, recording.events)]
        kept.append(Input(replace(recording, events=events, unsure=unsure), media))
    return kept


def _clip_to_files(inputs: list[Input], axes: Axes, name: str) -> list[Input]:
    """Clip the few annotations of a benchmark that overshoot, since users cannot mend them."""
    cut, mended = [], []
    for recording, media in inputs:
        events, (low, high) = [], ends(media.window(axes))
        for event in recording.events:
            if recording.lenient and _outside(event, recording.name, media, axes):
                window = np.clip(event.window, np.tile(low, 2), np.tile(high, 2))
                cut.append(recording.name)
                if sizes(window).min() > 0:
                    corners: dict[str, Any] = dict(zip(WINDOW_COLUMNS[axes], window, strict=True))
                    events.append(event._replace(**corners))
            else:
                events.append(event)
        mended.append(Input(replace(recording, events=events), media))
    total = sum(len(recording.events) for recording, _ in inputs)
    if len(cut) > max(total / 4, 3):  # so many suggest a wrong unit or wrong files
        return inputs
    if cut:
        warn(
            f"{name}: {len(cut)} annotations, as in {cut[0]}, reach past their file and are cut off"
        )
    return mended


def _outside(event: Annotation, name: str, media: Media, axes: Axes) -> str | None:
    """Return a message if the annotation lies outside its file, and else None.

    Annotations are rounded, so they may overshoot by two frames or pixels, or by a tenth of their
    size.
    """
    whole = media.window(axes)
    window = np.where(np.isinf(event.window), whole, event.window)  # a `complete` row's empty ends
    (start, end), (low, high) = ends(window), ends(whole)
    frame = max(1 / (media.rate or 1), 0.005)
    slack = np.maximum([2 * frame if axis == "t" else 2 for axis in axes], sizes(window) / 10)
    outside = (start < low - slack) | (end > high + slack)
    if axes[0] == "t" and outside[0]:
        return (
            f"{start[0]} to {end[0]} lies outside {name}, which runs from "
            f"{round(media.start, 3)} to {round(media.end, 3)}; give times in its seconds"
        )
    if outside.any():
        corners = ", ".join(f"{value:g}" for value in (*start[-2:], *end[-2:]))
        remedy = "give corners in the picture as a viewer shows it"
        if media.kind == "descriptors":
            remedy = "give the pixels of a map's cell with --stride"
        return (
            f"the box {corners} lies outside {name}, which is {media.size[0]} × {media.size[1]} "
            f"pixels; {remedy}"
        )
    return None
