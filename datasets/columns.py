"""The columns of manifests and of results: what a header says is labelled, and writing them."""

import io
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any, TextIO

from ..runtime.errors import InputError
from ..runtime.output import write_atomically
from .annotations import (
    FOUND_TYPES,
    WINDOW_COLUMNS,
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
from .csv_rows import Table, open_table, write_rows

MANIFEST_COLUMNS = {"path", "label", "group", "score", "difficult", "fingerprint"}
MANIFEST_COLUMNS |= {*WINDOW_COLUMNS["txy"], *BAND_COLUMNS}
SUMMARY_COLUMNS = ("path", "label", "count", "duration")

_CONTENT: dict[Axes | None, str] = {
    None: "whole files",
    "t": "events, with times in seconds,",
    "xy": "boxes, with corners in pixels,",
    "txy": "boxes in time, in seconds and pixels,",
}
_OTHER_NAMES = {
    "path": re.compile(r"(file|video|image|audio|sound|recording|clip)(_?(file|name|path))*"),
    "start": re.compile(r"start_?(time|s|\(s\)|time_\(s\))"),
    "end": re.compile(r"(end|stop)_?(time|s|\(s\)|time_\(s\))|stop"),
    "verdict": re.compile(r"verdicts?\W*(?:_?\(.*\))?"),
}
_START_LIKE = re.compile(r"(?:^|_)(?:start|begin|onset|from)")
_END_LIKE = re.compile(r"(?:^|_)(?:end|stop|offset|duration|to$)")

# These match names from which all but letters and digits is removed.
_BOX = r"(?:b|bnd|bounding)?box(?:es)?"
_TRIMMINGS = re.compile(rf"^(?:{_BOX}|bb|roi|rect|region)(?=.)|(?:px|pixels?|norm|rel)$")
_SIDE = r"(?:min|max|c|center|centre|mid|tl|br|start|end|top|bottom|left|right|upper|lower|\d)*"
_X_LIKE = re.compile(rf"{_SIDE}x{_SIDE}|left|right|(?:min|max)col|col(?:min|max)")
_Y_LIKE = re.compile(rf"{_SIDE}y{_SIDE}|top|bottom|(?:min|max)row|row(?:min|max)")
_SIZE_LIKE = re.compile(r"w|h|width|height")
_BOX_ALONE = re.compile(rf"[xy](?:min|max)|{_BOX}\d?")


def is_summary(columns: list[str]) -> bool:
    """Return whether these are the columns of `predict --summary`. Boxes have no duration."""
    return tuple(columns) in (SUMMARY_COLUMNS, SUMMARY_COLUMNS[:3])


def usual_names(columns: list[str]) -> list[str]:
    """Rename a column such as `filename` to `path`, if it is the only one that fits."""
    for usual, pattern in _OTHER_NAMES.items():
        if usual not in columns and len(found := list(filter(pattern.fullmatch, columns))) == 1:
            columns = [usual if name == found[0] else name for name in columns]
    return columns


def axes_of(table: Table) -> Axes | None:
    """Return the axes that the columns label, or None if they label whole files.

    Columns that only resemble times or corners count too, so that a misnamed one is reported.
    """
    boxes = _box_like(table)
    rest = [name for name in table.columns if name not in boxes]
    misnamed = all(any(map(like.search, rest)) for like in (_START_LIKE, _END_LIKE))
    if misnamed or "start" in rest or "end" in rest:
        return "txy" if boxes else "t"
    return "xy" if boxes else None


def check_columns(table: Table, axes: Axes | None, first: tuple[str, ...]) -> None:
    """Refuse a table that lacks the `first` columns, or those of a window on these axes."""
    needed = first + (window_columns(axes) if axes else ())
    if missing := [name for name in needed if name not in table.columns]:
        remedy = f"a manifest of {_CONTENT[axes]} needs {','.join(needed)}"
        strays = [name for name in _box_like(table) if name not in needed]
        if strays and set(missing) & set(window_columns("xy")):
            remedy += f", so convert {','.join(strays)} to these, or remove what is no box"
        found = ",".join(table.columns[:20])
        raise InputError(f"{table.path}: no {' or '.join(missing)} column among {found}; {remedy}")


def _box_like(table: Table) -> list[str]:
    """Return the columns that seem to hold a box. A size alone, or a bare x and y, is no box."""
    letters = {name: re.sub(r"[\W_]", "", name) for name in table.columns}
    bare = {name: _TRIMMINGS.sub("", text) for name, text in letters.items()}
    xs, ys, sizes = (
        {name for name in bare if like.fullmatch(bare[name])}
        for like in (_X_LIKE, _Y_LIKE, _SIZE_LIKE)
    )
    found = {n for n in bare if _BOX_ALONE.fullmatch(letters[n]) or _BOX_ALONE.fullmatch(bare[n])}
    if xs and ys and xs | ys | sizes != {"x", "y"}:
        found |= xs | ys | sizes
    return [name for name in table.columns if name in found]


@contextmanager
def open_manifest(path: Path) -> Iterator[Table]:
    """Open a manifest, with columns such as `filename` under their usual names."""
    with open_table(path, "path", "label") as table:
        table.columns = usual_names(table.columns)
        yield table


def save_rows(path: Path, columns: Iterable[str], rows: Iterable[Iterable[object]]) -> None:
    """Write a whole CSV file, or a TSV file if its name says so."""
    write_rows(columns, rows, text := io.StringIO(), Search([], None, [], [], path).delimiter)
    write_atomically(path, text.getvalue().encode(errors="surrogateescape"))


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
