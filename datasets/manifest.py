"""Manifests: CSV files that list files, with their labels or the events in them."""

import csv
import math
import os
import re
import unicodedata
import warnings
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple, TextIO

from .annotations import Detection, Event, Recording
from .densetrack import is_densetrack
from .errors import InputError, InputWarning, PathLike, raise_problems
from .items import Item, Prediction
from .labels import clean_label, warn_of_near_twins
from .table import Table, is_table, open_table

_EVENT_COLUMNS = ("path", "label", "start", "end")
_BOX_COLUMNS = ("xmin", "ymin", "xmax", "ymax")
_START_LIKE = re.compile(r"(?:^|_)(?:start|begin|onset|from)")
_END_LIKE = re.compile(r"(?:^|_)(?:end|stop|offset|duration|to$)")
# A spreadsheet runs text that starts like this, unless an apostrophe comes first.
_FORMULA = re.compile(r"'*(?![-+]\d+$)[=+\-@\t\r]")


class Manifest(NamedTuple):
    path: Path
    recordings: list[Recording]
    problems: list[str]  # rows that were left out, and why


def read_manifest(path: PathLike, *, labelled: bool = True, strict: bool = True) -> Manifest:
    """Read `path,label,start,end` and an optional `group`; with `labelled=False`, only `path`.

    Bad rows raise one InputError that lists them all, or with `strict=False` are returned.
    """
    path = Path(path)
    with open_table(path, "path") as table:
        if labelled:
            _check_columns(table, _EVENT_COLUMNS, "events, with times in seconds,")
        manifest = _read_rows(table, _add_event if labelled else None)
    warn_of_near_twins(path, (e.label for item in manifest.recordings for e in item.events))
    if strict:
        raise_problems(manifest.problems)
    return manifest


def read_labels(path: Path) -> list[Item]:
    """Read `path,label` and an optional `group`. Bad rows raise one InputError."""
    labels: dict[Path, set[str]] = {}

    def add_label(recording: Recording, label: str, *_: object) -> None:
        labels.setdefault(recording.path, set()).add(label)

    with open_table(path, "path") as table:
        if has_times(table):
            raise InputError(f"{path}: lists events; remove the times to classify whole files")
        _check_columns(table, ("path", "label"), "whole files")
        _, recordings, problems = _read_rows(table, add_label)
    raise_problems(problems)
    items = [
        Item(r.name, r.path, tuple(sorted(labels[r.path] - {""})), r.group) for r in recordings
    ]
    if not any(item.labels for item in items):
        raise InputError(f"{path}: no labels; give some rows a label")
    warn_of_near_twins(path, (label for item in items for label in item.labels))
    return items


def has_times(table: Table) -> bool:
    """Misnamed times count, so that they are reported and not passed over as remarks."""
    misnamed = all(any(map(like.search, table.columns)) for like in (_START_LIKE, _END_LIKE))
    return misnamed or "start" in table.columns or "end" in table.columns


def is_manifest(path: Path) -> bool:
    """Whether this is a list of files, and not a table of samples."""
    if not is_table(path):
        return False
    with open_table(path, "path", "time") as table:
        return "path" in table.columns


def has_labels(path: Path) -> bool:
    """Whether this is a manifest with a `label` column."""
    if not is_table(path) or is_densetrack(path):
        return False
    with open_table(path, "path", "time") as table:
        return {"path", "label"} <= set(table.columns)


def write_labels(items: Iterable[Item], file: TextIO) -> None:
    """Write a manifest of whole files."""
    rows = ((i.name, label, i.group) for i in items for label in i.labels or ("",))
    _write_rows(("path", "label", "group"), rows, file)


def write_detections(detections: Iterable[Detection], file: TextIO) -> None:
    """Write a manifest with a `score` column."""
    _write_rows(Detection._fields, detections, file)


def write_predictions(rows: Iterable[Prediction], file: TextIO) -> None:
    """Write `path,label,score`."""
    _write_rows(Prediction._fields, rows, file)


def _write_rows(columns: Iterable[str], rows: Iterable[tuple[object, ...]], file: TextIO) -> None:
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow(columns)
    for row in rows:
        writer.writerow([_escape(cell) if isinstance(cell, str) else cell for cell in row])


def _escape(text: str) -> str:
    return "'" + text if _FORMULA.match(text) else text


def _unescape(cell: str) -> str:
    text = cell.strip()
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text


def _check_columns(table: Table, needed: tuple[str, ...], content: str) -> None:
    if missing := [name for name in needed if name not in table.columns]:
        raise InputError(
            f"{table.path}: no {' or '.join(missing)} column; a manifest of {content} needs "
            f"{','.join(needed)}"
        )
    if boxes := [name for name in _BOX_COLUMNS if name in table.columns]:
        raise InputError(
            f"{table.path}: boxes are not supported; remove the columns {','.join(boxes)}"
        )


def _read_rows(
    table: Table, annotate: Callable[[Recording, str, dict[str, str], int, Table], None] | None
) -> Manifest:
    """Each file once, in the order of the rows. `annotate` gets every row and its label."""
    recordings: dict[Path, Recording] = {}
    problems: list[str] = []
    for line, cells in table.rows(problems):
        row = {name: _unescape(cell) for name, cell in zip(table.columns, cells, strict=True)}
        try:
            file = _locate(row["path"], table.path.parent)
            group = unicodedata.normalize("NFC", row.get("group", ""))
            recording = recordings.setdefault(file.resolve(), Recording(row["path"], file, group))
            if annotate:
                _join_group(recording, group)
                annotate(recording, clean_label(row["label"]), row, line, table)
        except InputError as problem:
            problems.append(f"{table.path}, line {line}: {problem}")
    table.check_decimal_marks()
    if not recordings and not problems:
        raise InputError(f"{table.path}: no rows below the header; list at least one file")
    return Manifest(table.path, list(recordings.values()), problems)


def _locate(name: str, folder: Path) -> Path:
    if not name:
        raise InputError("the path is empty; name the file on every row")
    for spelling in (name, name.replace("\\", "/")):
        if os.path.isfile(folder / spelling):
            return folder / spelling
    raise InputError(f"no file {name!r}; give an absolute path, or one relative to the manifest")


def _join_group(recording: Recording, group: str) -> None:
    recording.group = recording.group or group
    if group not in ("", recording.group):
        raise InputError(
            f"{recording.name} is in the groups {recording.group!r} and {group!r}; keep one"
        )


def _add_event(
    recording: Recording, label: str, row: dict[str, str], line: int, table: Table
) -> None:
    if not label:
        if row["start"] or row["end"]:
            raise InputError("times but no label; add it, or clear them for a file with no event")
        return
    start, end = table.seconds([row["start"], row["end"]]).tolist()
    for name, value in (("start", start), ("end", end)):
        if not math.isfinite(value):
            raise InputError(f"{name} {row[name]!r} is not a time; write 62.5 or 00:01:02.5")
    if end < start:
        raise InputError(f"the end {row['end']} is before the start {row['start']}; correct them")
    event = Event(label, start, end, line)
    twin = next((other for other in recording.events if other[:3] == event[:3]), None)
    if twin or start == end:
        cause = f"repeats line {twin.line}" if twin else "has no length"
        message = f"{table.path}, line {line}: the event {cause}, and is left out"
        warnings.warn(message, InputWarning, stacklevel=3)
    else:
        recording.events.append(event)
