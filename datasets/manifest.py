"""Manifests: CSV files that list files, with their labels or the events and boxes in them."""

import csv
import functools
import os
import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import TextIO

from .annotations import (
    FOUND_TYPES,
    Annotation,
    Axes,
    Box,
    BoxEvent,
    Dataset,
    Event,
    Found,
    Prediction,
    Recording,
)
from .checking import check_window, parse_difficult, tidy
from .columns import axes_of, check_columns, window_columns
from .errors import InputError, PathLike, raise_problems
from .kinds import kind_of
from .labels import clean_label
from .search import Search
from .table import Table, is_table, open_table

# A spreadsheet runs text that starts like this, unless an apostrophe comes first.
_FORMULA = re.compile(r"'*(?![-+]\d+$)[=+\-@\t\r]")
_ANNOTATION_TYPES: dict[Axes, Callable[..., Annotation]] = {"t": Event, "xy": Box, "txy": BoxEvent}


def read_manifest(path: PathLike, *_: object) -> Dataset:
    """Read `path,label`, alone or with `start,end`, `xmin,ymin,xmax,ymax` or both."""
    with open_table(Path(path), "path") as table:
        check_columns(table, axes := axes_of(table), ("path", "label"))
        if axes:
            return _read_rows(table, functools.partial(_add_annotation, table, axes), axes)
        dataset = _read_rows(table, _add_label)
    counts = {len(recording.labels) for recording in dataset.recordings}
    return dataset._replace(name=Path(path).name, metric="accuracy" if counts == {1} else "ap")


def read_paths(path: Path) -> Dataset:
    """Only a manifest's files, whatever its other columns hold."""
    with open_table(path, "path") as table:
        return _read_rows(table, None)


def read_windows(path: PathLike) -> Dataset:
    """Read windows that another tool proposed: a manifest whose labels are optional.

    Repeats are kept. Sorting the windows of all recordings by `line` gives the order of the rows.
    """
    if kind_of(path) != "table":
        raise InputError(f"{path}: not a CSV file; list the windows in a manifest")
    with open_table(Path(path), "path") as table:
        check_columns(table, axes := axes_of(table) or "t", ("path",))
        dataset = _read_rows(table, functools.partial(_add_window, table, axes), axes)
    raise_problems(dataset.problems)
    return tidy(dataset, repeats=True)


def is_manifest(path: Path) -> bool:
    """Whether this is a list of files, and not a table of samples."""
    if not is_table(path):
        return False
    with open_table(path, "path", "time") as table:
        return "path" in table.columns


def write_manifest(recordings: Iterable[Recording], file: TextIO, axes: Axes | None) -> None:
    """Write the files' labels or, with `axes`, their annotations."""
    columns = ["path", "label", *(window_columns(axes) if axes else ()), "group"]
    rows: list[dict[str, object]] = []
    for each in recordings:
        marks = [e._asdict() for e in each.events] if axes else [{"label": n} for n in each.labels]
        rows += [{"path": each.name, "group": each.group} | mark for mark in marks or [{}]]
    columns += ["difficult"] * any(row.get("difficult") for row in rows)
    write_rows(columns, ([row.get(name, "") for name in columns] for row in rows), file)


def write_detections(detections: Iterable[Found], file: TextIO, axes: Axes = "t") -> None:
    """Write a manifest with a `score` column. `axes` gives the columns if there is no detection."""
    rows = list(detections)
    kind, *others = {type(found) for found in rows} or {FOUND_TYPES[axes]}
    if others:
        raise ValueError("the detections have different axes; write each kind to its own file")
    write_rows(kind._fields, rows, file)


def write_csv(results: Sequence[Found | Prediction], file: TextIO, search: Search) -> None:
    write_rows((FOUND_TYPES[search.axes] if search.axes else Prediction)._fields, results, file)


def write_rows(columns: Iterable[str], rows: Iterable[Iterable[object]], file: TextIO) -> None:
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
    table: Table,
    annotate: Callable[[Recording, str, dict[str, str], int], None] | None,
    axes: Axes | None = None,
) -> Dataset:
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
            recording = recordings.setdefault(
                resolve(file), Recording(row["path"], file, group, source=str(table.path))
            )
            if annotate:
                _join_group(recording, group)
                annotate(recording, clean_label(row.get("label", "")), row, line)
        except InputError as problem:
            problems.append(f"{table.path}, line {line}: {problem}")
    table.check_decimal_marks()
    if not recordings and not problems:
        raise InputError(f"{table.path}: no rows below the header; list at least one file")
    return Dataset(str(table.path), list(recordings.values()), problems, axes)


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


def _add_label(recording: Recording, label: str, *_: object) -> None:
    recording.labels = tuple(sorted({*recording.labels, label} - {""}))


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
