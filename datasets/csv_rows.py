"""Reading and writing the rows of CSV files: results, manifests, and text that stays text."""

import csv
import io
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime, timedelta
from itertools import chain
from pathlib import Path
from typing import Any, TextIO

from ..runtime.output import write_atomically
from .annotations import (
    FOUND_TYPES,
    Axes,
    Found,
    Prediction,
    Recording,
    Search,
    band_of,
    gives_bands,
    window_columns,
)
from .checking import BAND_COLUMNS
from .table import Table

# A spreadsheet runs text that starts like this, unless an apostrophe comes first.
_FORMULA = re.compile(r"'*(?![-+]\d+$)[=+\-@\t\r]")


def write_rows(
    columns: Iterable[str], rows: Iterable[Iterable[object]], file: TextIO, delimiter: str = ","
) -> None:
    writer = csv.writer(file, delimiter=delimiter, lineterminator="\n")
    for row in chain([columns], rows):
        writer.writerow([escape_cell(cell) if isinstance(cell, str) else cell for cell in row])


def save_rows(path: Path, columns: Iterable[str], rows: Iterable[Iterable[object]]) -> None:
    """Write a whole CSV file, or a TSV file if its name says so."""
    write_rows(columns, rows, text := io.StringIO(), Search([], None, [], [], path).delimiter)
    write_atomically(path, text.getvalue().encode(errors="surrogateescape"))


def named_rows(table: Table, problems: list[str]) -> Iterator[tuple[int, dict[str, str]]]:
    """Each row's line, and its cells by column."""
    for line, cells in table.rows(problems):
        yield line, dict(zip(table.columns, map(unescape_cell, cells), strict=True))


def escape_cell(text: str) -> str:
    return "'" + text if _FORMULA.match(text) else text


def unescape_cell(cell: str) -> str:
    text = cell.strip()
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text


def write_manifest(recordings: Iterable[Recording], file: TextIO, axes: Axes | None) -> None:
    """Write the files' labels or, with `axes`, their annotations."""
    columns = ["path", "label", *(window_columns(axes) if axes else ()), "group"]
    rows: list[dict[str, Any]] = []
    recordings = list(recordings)
    has_verdicts = any(each.partial or each.rejected for each in recordings)
    columns += ["verdict"] * has_verdicts
    for each in recordings:
        marks = [e._asdict() for e in each.events] if axes else [{"label": n} for n in each.labels]
        if has_verdicts:
            marks = _with_verdicts(each, marks)
        rows += [{"path": each.name, "group": each.group, **mark} for mark in marks or [{}]]
    columns += ["difficult"] * any(row.get("difficult") for row in rows)
    if banded := [row for row in rows if row.get("band")]:
        columns += BAND_COLUMNS
        for row in banded:
            row.update(zip(BAND_COLUMNS, row["band"], strict=True))
    write_rows(columns, ([row.get(name, "") for name in columns] for row in rows), file)


def _with_verdicts(recording: Recording, marks: list[dict[str, Any]]) -> list[dict[str, Any]]:
    rows = [mark | {"verdict": "yes"} for mark in marks]
    for verdict, listed in (("no", recording.rejected), ("complete", recording.complete)):
        for row in listed:
            ends = {k: v for k, v in row._asdict().items() if v not in (-math.inf, math.inf)}
            rows.append(ends | {"verdict": verdict})
    return rows + [{"verdict": "complete"}] * (not recording.partial)


def write_detections(detections: Iterable[Found], file: TextIO, axes: Axes = "t") -> None:
    """Write a manifest with a `score` column. `axes` gives the columns if there is no detection."""
    rows = list(detections)
    if len(kinds := set(map(type, rows))) > 1:
        raise ValueError("the detections have different axes; write each kind to its own file")
    axes = next((name for name, kind in FOUND_TYPES.items() if kind in kinds), axes)
    write_csv(rows, file, Search([], axes, [], [], None))


def write_csv(
    results: Sequence[Found | Prediction],
    file: TextIO,
    search: Search,
    clips: Sequence[str] | None = None,
) -> None:
    columns = list((FOUND_TYPES[search.axes] if search.axes else Prediction)._fields)
    links = {each.name: search.link(each) for each in search.files}
    rows: list[list[object]] = [[links.get(each.path, each.path), *each[1:]] for each in results]
    origins = {each.name: each.origin for each in search.files if each.origin}
    if origins and "start" in columns:
        columns += ["start_time", "end_time"]
        for row, each in zip(rows, results, strict=True):
            row += [_timestamp(origins.get(each.path), getattr(each, n)) for n in ("start", "end")]
    if gives_bands(results, search.axes, search.files):
        columns += BAND_COLUMNS
        for row, each in zip(rows, results, strict=True):
            row += band_of(each) or ("", "")
    if clips is not None:
        columns, rows = ["clip", *columns], [[c, *row] for c, row in zip(clips, rows, strict=True)]
    write_rows(columns, rows, file, search.delimiter)


def _timestamp(origin: datetime | None, seconds: float) -> str:
    if origin is None:
        return ""
    step, zone = timedelta(seconds=round(float(seconds), 3)), origin.tzinfo
    # A sum in a zone such as Europe/Berlin would miss the change to summer time.
    moment = (origin.astimezone(UTC) + step).astimezone(zone) if zone else origin + step
    return moment.isoformat(timespec="milliseconds")
