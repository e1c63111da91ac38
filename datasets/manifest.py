"""Manifests: CSV files that list files, with their labels or the events and boxes in them."""

import csv
import functools
import os
import re
import unicodedata
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TextIO

from .annotations import (
    FOUND_TYPES,
    Annotation,
    Axes,
    Box,
    BoxEvent,
    Event,
    Found,
    Manifest,
    Recording,
)
from .checking import check_window, finish, parse_difficult
from .columns import axes_of, check_columns, window_columns
from .densetrack import is_densetrack
from .errors import InputError, PathLike, raise_problems
from .items import Item, Prediction
from .kinds import kind_of
from .labels import clean_label, warn_of_near_twins
from .table import Table, is_table, open_table

# A spreadsheet runs text that starts like this, unless an apostrophe comes first.
_FORMULA = re.compile(r"'*(?![-+]\d+$)[=+\-@\t\r]")
_ANNOTATION_TYPES: dict[Axes, Callable[..., Annotation]] = {"t": Event, "xy": Box, "txy": BoxEvent}


def read_manifest(path: PathLike, *, labelled: bool = True, strict: bool = True) -> Manifest:
    """Read `path,label` with `start,end`, `xmin,ymin,xmax,ymax` or both.

    With `labelled=False`, read only `path` and `group`. Bad rows raise one InputError that lists
    them all, or with `strict=False` are returned.
    """
    with open_table(Path(path), "path") as table:
        axes = axes_of(table) or "t"
        if labelled:
            check_columns(table, axes, ("path", "label"))
        annotate = functools.partial(_add_annotation, table, axes) if labelled else None
        return finish(_read_rows(table, annotate)._replace(axes=axes), strict=strict)


def read_windows(path: PathLike) -> Manifest:
    """Read windows that another tool proposed: a manifest whose labels are optional.

    Repeats are kept. Sorting the windows of all recordings by `line` gives the order of the rows.
    """
    if kind_of(path) != "table":
        raise InputError(f"{path}: not a CSV file; list the windows in a manifest")
    with open_table(Path(path), "path") as table:
        axes = axes_of(table) or "t"
        check_columns(table, axes, ("path",))
        manifest = _read_rows(table, functools.partial(_add_window, table, axes))
    return finish(manifest._replace(axes=axes), strict=True, repeats=True)


def read_labels(path: Path) -> list[Item]:
    """Read `path,label` and an optional `group`. Bad rows raise one InputError."""
    labels: dict[Path, set[str]] = {}

    def add_label(recording: Recording, label: str, *_: object) -> None:
        labels.setdefault(recording.path, set()).add(label)

    with open_table(path, "path") as table:
        if axes := axes_of(table):
            found, columns = ("boxes", "corners") if axes == "xy" else ("events", "times")
            raise InputError(f"{path}: lists {found}; remove the {columns} to classify whole files")
        check_columns(table, None, ("path", "label"))
        _, recordings, problems, _ = _read_rows(table, add_label)
    raise_problems(problems)
    items = [
        Item(r.name, r.path, tuple(sorted(labels[r.path] - {""})), r.group) for r in recordings
    ]
    if not any(item.labels for item in items):
        raise InputError(f"{path}: no labels; give some rows a label")
    warn_of_near_twins(path, (label for item in items for label in item.labels))
    return items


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


def write_detections(detections: Iterable[Found], file: TextIO, axes: Axes = "t") -> None:
    """Write a manifest with a `score` column. `axes` gives the columns if there is no detection."""
    rows = list(detections)
    kind, *others = {type(found) for found in rows} or {FOUND_TYPES[axes]}
    if others:
        raise ValueError("the detections have different axes; write each kind to its own file")
    _write_rows(kind._fields, rows, file)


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


def _read_rows(
    table: Table, annotate: Callable[[Recording, str, dict[str, str], int], None] | None
) -> Manifest:
    """Each file once, in the order of the rows. `annotate` gets every row and its label."""
    recordings: dict[Path, Recording] = {}
    problems: list[str] = []
    # A file may have thousands of rows.
    locate = functools.cache(lambda name: _locate(name, table.path.parent))
    resolve = functools.cache(Path.resolve)
    for line, cells in table.rows(problems):
        row = {name: _unescape(cell) for name, cell in zip(table.columns, cells, strict=True)}
        try:
            file = locate(row["path"])
            group = unicodedata.normalize("NFC", row.get("group", ""))
            recording = recordings.setdefault(resolve(file), Recording(row["path"], file, group))
            if annotate:
                _join_group(recording, group)
                annotate(recording, clean_label(row.get("label", "")), row, line)
        except InputError as problem:
            problems.append(f"{table.path}, line {line}: {problem}")
    table.check_decimal_marks()
    if not recordings and not problems:
        raise InputError(f"{table.path}: no rows below the header; list at least one file")
    return Manifest(table.path, list(recordings.values()), problems)


def _locate(name: str, folder: Path) -> Path:
    if not name:
        raise InputError("the path is empty; name the file on every row")
    # macOS stores an accent apart from its letter, and a keyboard gives both in one.
    slashed = name.replace("\\", "/")
    for spelling in (name, slashed, *(unicodedata.normalize(f, slashed) for f in ("NFC", "NFD"))):
        if os.path.isfile(folder / spelling):
            return folder / spelling
    raise InputError(f"no file {name!r}; give an absolute path, or one relative to the manifest")


def _join_group(recording: Recording, group: str) -> None:
    recording.group = recording.group or group
    if group not in ("", recording.group):
        raise InputError(
            f"{recording.name} is in the groups {recording.group!r} and {group!r}; keep one"
        )


def _add_annotation(
    table: Table, axes: Axes, recording: Recording, label: str, row: dict[str, str], line: int
) -> None:
    if label:
        event = _parse(table, axes, label, row, line)
        if isinstance(event, Box):
            event = event._replace(difficult=parse_difficult(row.get("difficult", "")))
        recording.events.append(event)
    elif any(row[name] for name in window_columns(axes)):
        given, noun = ("corners", "box") if axes == "xy" else ("times", "event")
        raise InputError(f"{given} but no label; add it, or clear them for a file with no {noun}")


def _add_window(
    table: Table, axes: Axes, recording: Recording, label: str, row: dict[str, str], line: int
) -> None:
    if label or any(row[name] for name in window_columns(axes)):
        recording.events.append(_parse(table, axes, label, row, line))


def _parse(table: Table, axes: Axes, label: str, row: dict[str, str], line: int) -> Annotation:
    values: dict[str, float] = {}
    for part, read in (("t", table.seconds), ("xy", table.numbers)):
        if part in axes:
            names = window_columns("t" if part == "t" else "xy")
            values.update(zip(names, read([row[name] for name in names]).tolist(), strict=True))
    check_window(values, row)
    return _ANNOTATION_TYPES[axes](label=label, line=line, **values)
