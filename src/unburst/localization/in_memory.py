"""Annotations that are given in Python: tuples, a DataFrame of them, or a label for each row."""

import functools
import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from typing import Any

import numpy as np

from ..datasets import Box, BoxEvent, Dataset, Event, Recording
from ..datasets.annotations import Annotation, Axes, Band
from ..datasets.checking import (
    BAND_COLUMNS,
    check_window,
    checked_band,
    clean_label,
    may_have_band,
    tidy,
)
from ..datasets.columns import MANIFEST_COLUMNS
from ..datasets.csv_rows import normalize
from ..datasets.reading import Reading
from ..datasets.text import parse_number
from ..datasets.verdicts import add_row, refuse_misnamed_verdicts
from ..learning.inputs import (
    Inputs,
    as_recording,
    by_name,
    in_order_of,
    is_frame,
    is_missing,
    is_path,
    is_single,
    is_table,
    label_name,
)
from ..learning.table_channels import samples_of
from ..media.opening import kind_of_file, open_file
from ..reference.types import Floats
from ..runtime.errors import InputError, check_each, collecting

_BY_LENGTH: dict[int, tuple[Axes, Any]] = {3: ("t", Event), 5: ("xy", Box), 7: ("txy", BoxEvent)}
RUN = "run"  # messages call an event this if it comes from a label for each row
_BACKGROUND = ("", "0", "0.0", "False", "None", "nan", "<NA>")  # also as `astype(str)` spells them
_LEAST_PAUSE = 10  # rows


def dataset_in_memory(X: Inputs, y: Any, reading: Reading, most_axes: int) -> Dataset:
    """Pair each recording in X with its entry in y. A recording has up to `most_axes` axes."""
    named, problems = by_name(X, most_axes), list[str]()
    is_one = is_single(X, most_axes) and not isinstance(y, Mapping)
    y = [y] if is_one else in_order_of([name for name, _ in named], y)
    if is_path(y) or is_frame(y) or not isinstance(y, Iterable) or len(y := list(y)) != len(named):
        raise InputError(f"y must have an entry for each of the {len(named)} recordings in X")
    recordings = []
    for each, given in zip(check_each(lambda pair: as_recording(*pair), named), y, strict=True):
        with collecting(problems):
            recordings.append(_annotated(each, given, reading))
    kinds = {len(event.window) + 1 for each in recordings for event in each.rows} or {3}
    if len(kinds) > 1:
        raise InputError("y mixes intervals and boxes; give tuples of one length")
    return tidy(Dataset("y", recordings, problems, _BY_LENGTH[kinds.pop()][0]))


def _annotated(recording: Recording, given: Any, reading: Reading) -> Recording:
    """Return the recording with the events that its entry in y describes."""
    source, counts = f"y for {recording.name}", "event"
    samples = functools.cache(lambda: samples_of(recording, reading))

    def to_seconds(stamp: str) -> float:
        return samples().seconds(stamp) if is_table(recording) else math.nan

    rows = _rows(given, source)
    if not all(isinstance(row, tuple | list | np.ndarray) for row in rows):
        rows, counts = list(_runs_of_labels(rows, recording, source, reading)), RUN
    # Only the first mistake is reported, since a wrong form would repeat it for every row.
    events = [
        _annotation(row, n, f"{source}, {counts} {n}", to_seconds) for n, row in enumerate(rows)
    ]
    may_be_sound = isinstance(recording.content, np.ndarray) or may_have_band(recording.path)
    if may_be_sound and is_frame(given) and counts != RUN:
        cells = given.reindex(columns=BAND_COLUMNS).itertuples(index=False)
        for n, (event, band) in enumerate(zip(events, cells, strict=True)):
            if isinstance(event, Event):
                events[n] = event._replace(band=_band(band, f"{source}, {counts} {n}"))
    recording = replace(recording, events=events, source=source, counts=counts)
    return _with_verdicts(recording, given) if is_frame(given) and counts != RUN else recording


def _with_verdicts(recording: Recording, frame: Any) -> Recording:
    """Sort the events into accepted, rejected and so on, by the DataFrame's `verdict`."""
    columns = {normalize(name): cells for name, cells in frame.items()}
    texts = (["" if is_missing(c) else str(c).strip() for c in cells] for cells in columns.values())
    rows = [dict(zip(columns, cells, strict=True)) for cells in zip(*texts, strict=True)]
    refuse_misnamed_verdicts(recording.source, rows, set(columns) - MANIFEST_COLUMNS)
    if "verdict" not in columns:
        return recording
    judged = replace(recording, events=[], has_verdicts=True, partial=True)
    for event, row in zip(recording.events, rows, strict=True):
        add_row(judged, event, row["verdict"])
    return judged


def _band(cells: Iterable[Any], where: str) -> Band | None:
    typed = ["" if is_missing(cell) else str(cell).strip() for cell in cells]
    try:
        return checked_band([parse_number(text) for text in typed], typed)
    except InputError as problem:
        raise InputError(f"{where}: {problem}") from None


def _rows(given: Any, source: str) -> list[Any]:
    """Return one recording's entry in y as a list of events, or of a label for each row."""
    if getattr(given, "shape", ())[1:] == (1,):
        return list(np.ravel(given))
    if is_frame(given):
        for _, kind in reversed(_BY_LENGTH.values()):
            if set(names := kind._fields[: kind._fields.index("line")]) <= set(given.columns):
                return list(given[list(names)].itertuples(index=False))
        raise InputError(f"{source}: its columns are {list(given.columns)}; give label, start, end")
    if isinstance(given, str) or not isinstance(given, Iterable):
        raise InputError(f"{source}: {given!r} tells no times; give events, or use a Classifier")
    return list(given)


def _annotation(
    row: Any, number: int, where: str, to_seconds: Callable[[str], float]
) -> Annotation:
    if isinstance(row, Event | Box | BoxEvent):
        return row._replace(line=number)
    try:
        kind, numbers = _BY_LENGTH[len(row)][1], [_number(x, to_seconds) for x in row[1:]]
        values = dict(zip(kind._fields[1:], numbers, strict=False))
        check_window(values, values, "seconds")
        if is_missing(row[0]) or not (label := clean_label(label_name(row[0]))):
            raise InputError("the label is empty; name the event")
    except InputError as problem:
        raise InputError(f"{where}: {problem}") from None
    except (LookupError, TypeError, ValueError):
        raise InputError(
            f"{where}: {row!r:.200} is not (label, start, end) in seconds, "
            "(label, xmin, ymin, xmax, ymax), or both"
        ) from None
    event: Annotation = kind(label=label, line=number, **values)
    return event


def _number(value: Any, to_seconds: Callable[[str], float]) -> float:
    """Return a coordinate as a float. A duration or a timestamp becomes seconds."""
    if isinstance(value, timedelta | np.timedelta64):
        return float(np.timedelta64(value) / np.timedelta64(1, "s"))
    if not isinstance(value, datetime | np.datetime64):
        return float(value)
    if math.isnan(seconds := to_seconds(str(value))):
        raise InputError(f"{value} is no time of this recording; give seconds")
    return seconds


def _runs_of_labels(
    labels: Sequence[Any], recording: Recording, source: str, reading: Reading
) -> Iterator[tuple[str, float, float]]:
    """Yield (label, start, end) for each run of rows with the same label.

    A run is split where the recording pauses for longer than all of the run's rows last.
    """
    edges = _row_edges(recording, len(labels), source, reading)
    steps, first = np.diff(edges), 0
    usual = np.median(steps)
    ends = np.where(steps > _LEAST_PAUSE * usual, edges[:-1] + usual, edges[1:])
    for label, run in itertools.groupby(map(_label_of_row, labels)):
        stop = first + sum(1 for _ in run)
        if label:
            is_pause = steps[first : stop - 1] > max(_LEAST_PAUSE, stop - first) * usual
            cuts = [first, *(first + 1 + np.flatnonzero(is_pause)), stop]
            yield from ((label, edges[a], ends[b - 1]) for a, b in itertools.pairwise(cuts))
        first = stop


def _label_of_row(value: Any) -> str:
    label = "" if is_missing(value) else label_name(value).strip()
    return "" if label in _BACKGROUND else label


def _row_edges(recording: Recording, count: int, source: str, reading: Reading) -> Floats:
    """Return when each row starts, and when the last one ends."""
    times = _row_times(recording, reading)
    if len(times) != count:
        raise InputError(f"{source}: {count} labels for {len(times)} rows; give one for each row")
    stamps, firsts = np.unique(times, return_index=True)  # rows may share a stamp
    period = np.median(np.diff(stamps) / np.diff(firsts)) if len(stamps) > 1 else 0.0
    last = stamps[-1] + (count - firsts[-1]) * period
    return np.interp(np.arange(count + 1), np.append(firsts, count), np.append(stamps, last))


def _row_times(recording: Recording, reading: Reading) -> Floats:
    """Return the times of a table's rows, or of the frames or samples of any other recording."""
    content = recording.content
    wanted = None if reading.axes else "sequence"
    if content is None and (kind := kind_of_file(recording.path, wanted)) != "sequence":
        media = open_file(recording.path, kind, reading)
        media.place_on("t")
        media.measure()
        return media.start + np.arange(round(media.duration * media.rate)) / (media.rate or 1)
    if content is None or is_table(recording) or hasattr(content, "iloc") or not reading.rate:
        return np.concatenate([rows.times for rows in samples_of(recording, reading).chunks()])
    along_time = (reading.axes or "t")[: np.ndim(content)].find("t")
    return np.arange(np.shape(content)[along_time]) / reading.rate
