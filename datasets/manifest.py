"""Manifests: CSV files that list files, with their labels or the events and boxes in them."""

import functools
import itertools
import math
import os
import re
import unicodedata
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path

from .annotations import (
    AMBIGUOUS,
    Annotation,
    Axes,
    Box,
    BoxEvent,
    Dataset,
    Event,
    Part,
    Recording,
)
from .checking import check_window, parse_difficult, tidy
from .columns import axes_of, check_columns, usual_names, window_columns
from .csv_rows import named_rows
from .errors import InputError, PathLike, raise_problems, warn
from .kinds import kind_of
from .labels import clean_label
from .reading import Reading
from .sequence import SampleSource, holds_samples, open_samples
from .table import Table, is_table, open_table, open_text

_MANIFEST_WORD = re.compile("path|label", re.IGNORECASE)
_PLAIN_SECONDS = re.compile(r"[-+]?\d{0,8}([.,]\d*)?")  # more digits may count from 1970
_ANNOTATION_TYPES: dict[Axes, Callable[..., Annotation]] = {"t": Event, "xy": Box, "txy": BoxEvent}


def read_manifest(path: Path, _: Part | None, reading: Reading) -> Dataset:
    """Read `path,label`, alone or with `start,end`, `xmin,ymin,xmax,ymax` or both."""
    with _open_manifest(Path(path)) as table:
        check_columns(table, axes := axes_of(table), ("path", "label"))
        if axes:
            return _read_rows(table, _Windows(table, axes, reading).add_annotation, axes)
        dataset = _read_rows(table, _add_label)
    counts = {len(recording.labels) for recording in dataset.recordings}
    return dataset._replace(name=Path(path).name, metric="accuracy" if counts == {1} else "ap")


def read_paths(path: Path) -> Dataset:
    """Only a manifest's files, whatever its other columns hold."""
    with _open_manifest(path) as table:
        return _read_rows(table, None)


def read_windows(path: PathLike, reading: Reading = Reading()) -> Dataset:  # noqa: B008
    """Read windows that another tool proposed: a manifest whose labels are optional.

    Repeats are kept. Sorting the windows of all recordings by `line` gives the order of the rows.
    """
    if kind_of(path) != "table":
        raise InputError(f"{path}: not a CSV file; list the windows in a manifest")
    with _open_manifest(Path(path)) as table:
        check_columns(table, axes := axes_of(table) or "t", ("path",))
        dataset = _read_rows(table, _Windows(table, axes, reading).add_window, axes)
    raise_problems(dataset.problems)
    return tidy(dataset, repeats=True)


def is_manifest(path: Path) -> bool:
    """Whether this is a list of files. A table of samples may have a `path` column too."""
    if not is_table(path):
        return False
    try:
        with open_text(path, "a CSV file") as lines:  # spares a long search for the header
            if not any(map(_MANIFEST_WORD.search, itertools.islice(lines, 100))):
                return False
        with _open_manifest(path) as table:
            if "path" not in table.columns:
                return False
            files = {row["path"] for _, row in itertools.islice(named_rows(table, []), 200)}
    except InputError:
        return False
    # Samples may name the one file that they came from, on every row.
    lists_files = all(map(kind_of, files - {""})) and (len(files) > 1 or bool(axes_of(table)))
    is_labelled = "label" in table.columns and "time" not in table.columns
    return (lists_files and is_labelled) or not holds_samples(path)


@contextmanager
def _open_manifest(path: Path) -> Iterator[Table]:
    """Without `path`, the header is known by `label`, and the files may be under another name."""
    key = "path"
    for each in ("path", "label"):
        with suppress(InputError), open_table(path, each):
            key = each
            break
    with open_table(path, key) as table:
        table.columns = usual_names(table.columns)
        yield table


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
    for line, row in named_rows(table, problems):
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


class _Windows:
    """Reads the times and corners of a table's rows."""

    def __init__(self, table: Table, axes: Axes, reading: Reading) -> None:
        self._table, self._axes, self._reading = table, axes, reading
        self._samples = functools.cache(self._open)
        self._compares_stamps = {"score", "start", "start_time", "end_time"} <= set(table.columns)

    def add_annotation(
        self, recording: Recording, label: str, row: dict[str, str], line: int
    ) -> None:
        if label:
            event = self._parse(recording, label, row, line)
            if isinstance(event, Box) or (isinstance(event, Event) and label == AMBIGUOUS):
                event = event._replace(difficult=parse_difficult(row.get("difficult", "")))
            recording.events.append(event)
        elif any(row[name] for name in window_columns(self._axes)):
            given, noun = ("corners", "box") if self._axes == "xy" else ("times", "event")
            raise InputError(
                f"{given} but no label; add it, or clear them for a file with no {noun}"
            )

    def add_window(self, recording: Recording, label: str, row: dict[str, str], line: int) -> None:
        if label or any(row[name] for name in window_columns(self._axes)):
            recording.events.append(self._parse(recording, label, row, line))

    def _parse(
        self, recording: Recording, label: str, row: dict[str, str], line: int
    ) -> Annotation:
        values: dict[str, float] = {}
        if "t" in self._axes:
            values |= {name: self._seconds(recording, row[name]) for name in window_columns("t")}
        if "xy" in self._axes:
            names = window_columns("xy")
            values.update(
                zip(names, self._table.numbers([row[n] for n in names]).tolist(), strict=True)
            )
        check_window(values, row)
        if self._compares_stamps and self._stamps_differ(recording, values, row):
            self._compares_stamps = False
            warn(
                f"{self._table.path}, line {line}: start_time and end_time differ from start and "
                "end, which are used; if you corrected the timestamps, delete the seconds' columns"
            )
        return _ANNOTATION_TYPES[self._axes](label=label, line=line, **values)

    def _stamps_differ(
        self, recording: Recording, values: dict[str, float], row: dict[str, str]
    ) -> bool:
        """Results give each time twice, and a person corrects only one."""
        with suppress(InputError, ValueError, TypeError):  # a spreadsheet may have respelled them
            stamps = {n: datetime.fromisoformat(row[f"{n}_time"]) for n in window_columns("t")}
            if (samples := self._samples(recording.path)) and (zero := samples.origin):
                return any(
                    abs((stamps[n] - zero).total_seconds() - values[n]) > 0.01 for n in stamps
                )
        return False

    def _seconds(self, recording: Recording, text: str) -> float:
        """A timestamp is put on the clock of its table."""
        if not _PLAIN_SECONDS.fullmatch(text) and (samples := self._samples(recording.path)):
            seconds = samples.seconds(text)
            if not math.isnan(seconds):
                return seconds
        return float(self._table.seconds([text])[0])

    def _open(self, path: Path) -> SampleSource | None:
        return open_samples(path, self._reading) if is_table(path) and holds_samples(path) else None
