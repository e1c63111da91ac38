"""Manifests: CSV files that list recordings and the events in them."""

import csv
import math
import os
import re
import unicodedata
import warnings
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, TextIO

from .errors import InputError, InputWarning, PathLike, raise_problems
from .table import Table, is_table, open_table

_EVENT_COLUMNS = ("path", "label", "start", "end")
_BOX_COLUMNS = ("xmin", "ymin", "xmax", "ymax")
# A spreadsheet runs text that starts like this, unless an apostrophe comes first.
_FORMULA = re.compile(r"'*(?![-+]\d+$)[=+\-@\t\r]")


class Event(NamedTuple):
    """A labelled interval, in seconds, and its line in the manifest."""

    label: str
    start: float
    end: float
    line: int = 0


class Detection(NamedTuple):
    """An interval that a model found, in seconds. A higher score is surer."""

    path: str
    label: str
    start: float
    end: float
    score: float


@dataclass
class Recording:
    """A file, under the name that the user gave it, with every event in it."""

    name: str
    path: Path
    group: str = ""
    events: list[Event] = field(default_factory=list)


class Manifest(NamedTuple):
    path: Path
    recordings: list[Recording]
    problems: list[str]  # rows that were left out, and why


def read_manifest(path: PathLike, *, labelled: bool = True, strict: bool = True) -> Manifest:
    """Read `path,label,start,end` and an optional `group`; with `labelled=False`, only `path`.

    Bad rows raise one InputError that lists them all, or with `strict=False` are returned.
    """
    path = Path(path)
    recordings: dict[Path, Recording] = {}
    problems: list[str] = []
    with open_table(path, "path") as table:
        if labelled:
            _check_columns(table)
        for line, cells in table.rows(problems):
            row = {name: _unescape(cell) for name, cell in zip(table.columns, cells, strict=True)}
            try:
                file = _locate(row["path"], path.parent)
                named = Recording(row["path"], file, row.get("group", ""))
                recording = recordings.setdefault(file.resolve(), named)
                if labelled:
                    _add_row(recording, row, line, table)
            except InputError as problem:
                problems.append(f"{path}, line {line}: {problem}")
        table.check_decimal_marks()
    if not recordings and not problems:
        raise InputError(f"{path}: no rows below the header; list at least one file")
    _warn_of_near_twins(path, {e.label for item in recordings.values() for e in item.events})
    if strict:
        raise_problems(problems)
    return Manifest(path, list(recordings.values()), problems)


def is_manifest(path: Path) -> bool:
    """Whether this is a list of files, and not a table of samples."""
    if not is_table(path):
        return False
    with open_table(path, "path", "time") as table:
        return "path" in table.columns


def write_detections(detections: Iterable[Detection], file: TextIO) -> None:
    """Write a manifest with a `score` column."""
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow(Detection._fields)
    for path, label, *numbers in detections:
        writer.writerow([_escape(path), _escape(label), *numbers])


def _escape(text: str) -> str:
    return "'" + text if _FORMULA.match(text) else text


def _unescape(cell: str) -> str:
    text = cell.strip()
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text


def _check_columns(table: Table) -> None:
    if missing := [name for name in _EVENT_COLUMNS if name not in table.columns]:
        raise InputError(
            f"{table.path}: no {' or '.join(missing)} column; a manifest of events needs "
            f"{','.join(_EVENT_COLUMNS)}, with times in seconds"
        )
    if boxes := [name for name in _BOX_COLUMNS if name in table.columns]:
        raise InputError(
            f"{table.path}: boxes are not supported; remove the columns {','.join(boxes)} to find "
            "events in time"
        )


def _warn_of_near_twins(path: Path, labels: set[str]) -> None:
    first: dict[str, str] = {}
    for label in sorted(labels):
        twin = first.setdefault(unicodedata.normalize("NFKC", label).casefold().rstrip("."), label)
        if twin != label:
            message = f"{path}: {twin!r} and {label!r} count as two labels"
            warnings.warn(message, InputWarning, stacklevel=3)


def _locate(name: str, folder: Path) -> Path:
    if not name:
        raise InputError("the path is empty; name the file on every row")
    for spelling in (name, name.replace("\\", "/")):
        if os.path.isfile(folder / spelling):
            return folder / spelling
    raise InputError(f"no file {name!r}; give an absolute path, or one relative to the manifest")


def _add_row(recording: Recording, row: dict[str, str], line: int, table: Table) -> None:
    recording.group = recording.group or row.get("group", "")
    if row.get("group", "") not in ("", recording.group):
        raise InputError(
            f"{recording.name} is in the groups {recording.group!r} and {row['group']!r}; keep one"
        )
    label = unicodedata.normalize("NFC", " ".join(row["label"].split()))
    if not label:
        if row["start"] or row["end"]:
            raise InputError("times but no label; add it, or clear them for a file with no event")
        return
    if any(unicodedata.category(character) == "Cc" for character in label):
        raise InputError(f"the label {label!r} holds a control character; remove it")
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
