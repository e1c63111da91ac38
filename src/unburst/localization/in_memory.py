"""Annotations that are given in Python: tuples, a DataFrame of them, or a label for each row."""

import itertools
import numbers
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from ..datasets import Box, BoxEvent, Dataset, Event, Recording
from ..datasets.annotations import Annotation, Axes
from ..datasets.checking import check_window, tidy
from ..datasets.errors import InputError, check_each, collecting
from ..datasets.labels import clean_label
from ..datasets.reading import Reading
from ..datasets.sequence import open_samples, samples_in_memory
from ..learning.inputs import Inputs, as_recording, by_name, is_frame, is_path, label_name
from ..reference.types import Floats

_BY_LENGTH: dict[int, tuple[Axes, Any]] = {3: ("t", Event), 5: ("xy", Box), 7: ("txy", BoxEvent)}


def dataset_in_memory(X: Inputs, y: Any, reading: Reading) -> Dataset:
    named, problems = by_name(X), list[str]()
    if isinstance(y, Mapping):
        y = {str(name): its for name, its in y.items()}
        if odd := sorted(set(y) ^ {name for name, _ in named}):
            raise InputError(f"X and y must have the same names, but only one has {odd[0]!r}")
        y = [y[name] for name, _ in named]
    elif is_path(X) or (len(named) == 1 and named[0][1] is X):
        y = [y]
    if is_path(y) or is_frame(y) or len(y := list(y)) != len(named):
        raise InputError(f"y must have an entry for each of the {len(named)} recordings in X")
    recordings = []
    for each, given in zip(check_each(lambda pair: as_recording(*pair), named), y, strict=True):
        source = f"y for {each.name}"
        with collecting(problems):
            rows = _tuples(given, each, source, reading)
            events = check_each(lambda row: _annotation(*row, source), enumerate(rows))  # noqa: B023
            recordings.append(replace(each, events=events, source=source, counts="event"))
    kinds = {len(event.window) + 1 for each in recordings for event in each.events} or {3}
    if len(kinds) > 1:
        raise InputError("y mixes intervals and boxes; give tuples of one length")
    return tidy(Dataset("y", recordings, problems, _BY_LENGTH[kinds.pop()][0]))


def _tuples(given: Any, recording: Recording, source: str, reading: Reading) -> list[Any]:
    if is_frame(given):
        for _, kind in reversed(_BY_LENGTH.values()):
            if set(names := kind._fields[: kind._fields.index("line")]) <= set(given.columns):
                return list(given[list(names)].itertuples(index=False))
        raise InputError(f"{source}: its columns are {list(given.columns)}; give label, start, end")
    if isinstance(given, str) or not hasattr(given, "__iter__"):
        raise InputError(f"{source}: {given!r} tells no times; give events, or use a Classifier")
    rows = list(given)
    if all(isinstance(row, tuple | list | np.ndarray) for row in rows):
        return rows
    edges = _row_edges(recording, len(rows), source, reading)
    runs, first = [], 0
    for label, run in itertools.groupby(map(_label_of_row, rows)):
        stop = first + sum(1 for _ in run)
        runs += [(label, edges[first], edges[stop])] * bool(label)
        first = stop
    return runs


def _label_of_row(value: Any) -> str:
    """Missing values, 0 and False are background."""
    is_number = isinstance(value, numbers.Real | np.bool_)
    is_none = (value == 0 or value != value) if is_number else str(value) in ("<NA>", "NaT")
    return "" if value is None or is_none else label_name(value).strip()


def _row_edges(recording: Recording, count: int, source: str, reading: Reading) -> Floats:
    """When each row starts, and when the last one ends."""
    content = recording.content
    if content is not None and not is_frame(content) and reading.rate:
        times = np.arange(len(content)) / reading.rate
    else:
        samples = (
            open_samples(recording.path, reading)
            if content is None
            else samples_in_memory(recording.name, [content], reading)
        )
        times = np.concatenate([rows.times for rows in samples.chunks()])
    if len(times) != count:
        raise InputError(f"{source}: {count} labels for {len(times)} rows; give one for each row")
    stamps, firsts = np.unique(times, return_index=True)  # rows may share a stamp
    period = (stamps[-1] - stamps[0]) / max(firsts[-1], 1)
    last = stamps[-1] + (count - firsts[-1]) * period
    return np.interp(np.arange(count + 1), np.append(firsts, count), np.append(stamps, last))


def _annotation(number: int, row: Any, source: str) -> Annotation:
    if isinstance(row, Event | Box | BoxEvent):
        return row._replace(line=number)
    try:
        kind = _BY_LENGTH[len(row)][1]
        values = dict(zip(kind._fields[1:], map(float, row[1:]), strict=False))
        check_window(values, values, "seconds")
        if not (label := row[0] is not None and clean_label(label_name(row[0]))):
            raise InputError("the label is empty; name the event")
    except InputError as problem:
        raise InputError(f"{source}, event {number}: {problem}") from None
    except (LookupError, TypeError, ValueError):
        raise InputError(
            f"{source}, event {number}: {row!r} is not (label, start, end) in seconds, "
            "(label, xmin, ymin, xmax, ymax), or both"
        ) from None
    event: Annotation = kind(label=label, line=number, **values)
    return event
