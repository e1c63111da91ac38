"""Annotations that are given in Python: tuples, a DataFrame of them, or a label for each row."""

import functools
import math
from collections.abc import Callable, Iterable, Mapping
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
from ..datasets.reading import Reading
from ..datasets.text import parse_number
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
from ..runtime.errors import InputError, check_each, collecting
from .row_labels import runs_of_labels

_BY_LENGTH: dict[int, tuple[Axes, Any]] = {3: ("t", Event), 5: ("xy", Box), 7: ("txy", BoxEvent)}
RUN = "run"  # what an event's number counts if it comes from row labels


def dataset_in_memory(X: Inputs, y: Any, reading: Reading, most_axes: int) -> Dataset:
    named, problems = by_name(X, most_axes), list[str]()
    is_one = is_single(X, most_axes) and not isinstance(y, Mapping)
    y = [y] if is_one else in_order_of([name for name, _ in named], y)
    if is_path(y) or is_frame(y) or not isinstance(y, Iterable) or len(y := list(y)) != len(named):
        raise InputError(f"y must have an entry for each of the {len(named)} recordings in X")
    recordings = []
    for each, given in zip(check_each(lambda pair: as_recording(*pair), named), y, strict=True):
        with collecting(problems):
            recordings.append(_annotated(each, given, reading))
    kinds = {len(event.window) + 1 for each in recordings for event in each.events} or {3}
    if len(kinds) > 1:
        raise InputError("y mixes intervals and boxes; give tuples of one length")
    return tidy(Dataset("y", recordings, problems, _BY_LENGTH[kinds.pop()][0]))


def _annotated(recording: Recording, given: Any, reading: Reading) -> Recording:
    source, counts = f"y for {recording.name}", "event"
    samples = functools.cache(lambda: samples_of(recording, reading))

    def on_its_clock(stamp: str) -> float:
        return samples().seconds(stamp) if is_table(recording) else math.nan

    rows = _rows(given, source)
    if not all(isinstance(row, tuple | list | np.ndarray) for row in rows):
        rows, counts = list(runs_of_labels(rows, recording, source, reading)), RUN
    # The first mistake is told, since a wrong form would repeat it for every row.
    events = [
        _annotation(row, n, f"{source}, {counts} {n}", on_its_clock) for n, row in enumerate(rows)
    ]
    may_be_sound = isinstance(recording.content, np.ndarray) or may_have_band(recording.path)
    if may_be_sound and is_frame(given) and counts != RUN:
        cells = given.reindex(columns=BAND_COLUMNS).itertuples(index=False)
        for n, (event, its) in enumerate(zip(events, cells, strict=True)):
            if isinstance(event, Event):
                events[n] = event._replace(band=_band(its, f"{source}, {counts} {n}"))
    return replace(recording, events=events, source=source, counts=counts)


def _band(cells: Iterable[Any], where: str) -> Band | None:
    typed = ["" if is_missing(cell) else str(cell).strip() for cell in cells]
    try:
        return checked_band([parse_number(text) for text in typed], typed)
    except InputError as problem:
        raise InputError(f"{where}: {problem}") from None


def _rows(given: Any, source: str) -> list[Any]:
    """Each is an event or a row's label."""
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
    row: Any, number: int, where: str, on_its_clock: Callable[[str], float]
) -> Annotation:
    if isinstance(row, Event | Box | BoxEvent):
        return row._replace(line=number)
    try:
        kind, numbers = _BY_LENGTH[len(row)][1], [_number(x, on_its_clock) for x in row[1:]]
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


def _number(value: Any, on_its_clock: Callable[[str], float]) -> float:
    """A duration or a timestamp becomes seconds."""
    if isinstance(value, timedelta | np.timedelta64):
        return float(np.timedelta64(value) / np.timedelta64(1, "s"))
    if not isinstance(value, datetime | np.datetime64):
        return float(value)
    if math.isnan(seconds := on_its_clock(str(value))):
        raise InputError(f"{value} is no time of this recording; give seconds")
    return seconds
