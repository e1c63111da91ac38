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
from pathlib import Path, PureWindowsPath

from .annotations import (
    AMBIGUOUS,
    ANNOTATION_TYPES,
    Annotation,
    Axes,
    Band,
    Box,
    Dataset,
    Event,
    Part,
    Recording,
)
from .checking import (
    BAND_COLUMNS,
    check_window,
    checked_band,
    clean_label,
    may_have_band,
    parse_difficult,
    tidy,
)
from .columns import axes_of, check_columns, is_summary, usual_names, window_columns
from .csv_rows import named_rows
from .dates import SERIAL_YEARS
from .errors import InputError, PathLike, collecting, raise_problems, warn
from .kinds import kind_of
from .reading import Reading
from .table import Table, is_table, open_table, open_text
from .tables import SampleSource, holds_samples, open_samples
from .verdicts import parse_verdict, settle_rows

_MANIFEST_WORD = re.compile("path|label", re.IGNORECASE)


def read_manifest(path: Path, _: Part | None, reading: Reading) -> Dataset:
    """Read `path,label`, alone or with `start,end`, `xmin,ymin,xmax,ymax` or both."""
    with open_manifest(Path(path)) as table:
        check_columns(table, axes := axes_of(table), ("path", "label"))
        has_verdicts = "verdict" in table.columns
        if axes:
            windows = Windows(table, axes, reading)
            add = windows.add_verdict if has_verdicts else windows.add_annotation
            return _settled(_read_rows(table, add, axes, has_verdicts), windows)
        dataset = _read_rows(table, add_label, None, has_verdicts)
    counts = {len(recording.labels) for recording in dataset.recordings}
    return dataset._replace(name=Path(path).name, metric="accuracy" if counts == {1} else "ap")


def read_paths(path: Path) -> Dataset:
    """Only a manifest's files, whatever its other columns hold."""
    with open_manifest(path) as table:
        return _read_rows(table, None)


def read_windows(path: PathLike, reading: Reading = Reading()) -> Dataset:  # noqa: B008
    """Read windows that another tool proposed: a manifest whose labels are optional.

    Repeats are kept. Sorting the windows of all recordings by `line` gives the order of the rows.
    """
    if kind_of(path) != "table":
        raise InputError(f"{path}: not a CSV file; list the windows in a manifest")
    with open_manifest(Path(path)) as table:
        check_columns(table, axes := axes_of(table) or "t", ("path",))
        windows = Windows(table, axes, reading)
        dataset = _settled(_read_rows(table, windows.add_window, axes), windows)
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
        with open_manifest(path) as table:
            if "path" not in table.columns:
                return False
            if is_summary(table.columns):
                return True
            files = {row["path"] for _, row in itertools.islice(named_rows(table, []), 200)}
    except InputError:
        return False
    # Samples may name the one file that they came from, on every row.
    lists_files = all(map(kind_of, files - {""})) and (len(files) > 1 or bool(axes_of(table)))
    is_labelled = "label" in table.columns and "time" not in table.columns
    return (lists_files and is_labelled) or not holds_samples(path)


@contextmanager
def open_manifest(path: Path) -> Iterator[Table]:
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
    has_verdicts: bool = False,
) -> Dataset:
    """Each file once, in the order of the rows. `annotate` gets every row and its label."""
    recordings: dict[Path, Recording] = {}
    problems: list[str] = []
    # A file may have thousands of rows.
    locate = functools.cache(functools.partial(_follow if has_verdicts else _locate, table.path))
    resolve = functools.cache(Path.resolve)
    line = 0
    for line, row in named_rows(table, problems):
        is_unchecked = has_verdicts and not row["verdict"]
        if is_unchecked and not _lists_only_its_file(row, axes):
            continue
        try:
            file = locate(row["path"])
            group = unicodedata.normalize("NFC", row.get("group", ""))
            new = Recording(row["path"], file, group, source=str(table.path))
            new.has_verdicts = new.partial = has_verdicts
            recording = recordings.setdefault(resolve(file), new)
            if annotate:
                _join_group(recording, group)
            if annotate and not is_unchecked:
                annotate(recording, clean_label(row.get("label", "")), row, line)
        except InputError as problem:
            problems.append(f"{table.path}, line {line}: {problem}")
    table.check_decimal_marks()
    if not line and not problems:
        raise InputError(f"{table.path}: no rows below the header; list at least one file")
    return Dataset(str(table.path), list(recordings.values()), problems, axes)


def _lists_only_its_file(row: dict[str, str], axes: Axes | None) -> bool:
    """Such a row adds an unlabelled recording, in which training looks for events."""
    marks = ("label", *window_columns(axes)) if axes else ()
    return bool(marks and row["path"]) and not any(row.get(name) for name in marks)


def _settled(dataset: Dataset, windows: "Windows") -> Dataset:
    """What only all the rows of a file can tell."""
    for recording in dataset.recordings:
        with collecting(dataset.problems):
            _refuse_serial_dates(recording, windows)
        if recording.has_verdicts:
            settle_rows(recording, dataset.problems)
    return dataset


def _refuse_serial_dates(recording: Recording, windows: "Windows") -> None:
    """A spreadsheet may save a timestamp as a number of days, which would pass for seconds."""
    rows = [row for row in recording.rows if isinstance(row, Event) and row.end < math.inf]
    days = [day for row in rows for day in row.window]
    may_be_days = days and SERIAL_YEARS[0] < min(days) <= max(days) < SERIAL_YEARS[1]
    if may_be_days and (table := windows.samples(recording.path)) and table.has_serial_dates(days):
        raise InputError(
            f"{recording.where(rows[0])}: {rows[0].start} seems to be a spreadsheet's number for a "
            "date; format the cells as dates with times, and save again"
        )


def _locate(manifest: Path, name: str) -> Path:
    if not name:
        raise InputError("the path is empty; name the file on every row")
    # macOS stores an accent apart from its letter, and a keyboard gives both in one.
    slashed = name.replace("\\", "/")
    for spelling in (name, slashed, *(unicodedata.normalize(f, slashed) for f in ("NFC", "NFD"))):
        if os.path.isfile(manifest.parent / spelling):
            return manifest.parent / spelling
    raise InputError(f"no file {name!r}; give an absolute path, or one relative to the manifest")


def _follow(manifest: Path, name: str) -> Path:
    """The review page saves absolute paths, which end where they did when a project moves."""
    stated = PureWindowsPath(name)
    if not stated.root:
        return _locate(manifest, name)
    with suppress(InputError):
        return _locate(manifest, name)
    for first, folder in itertools.product(range(1, len(stated.parts)), (manifest.parent, Path())):
        if os.path.isfile(file := folder.joinpath(*stated.parts[first:])):
            warn(f"{manifest}: {name} is gone, so its verdicts count for {file}")
            return file
    raise InputError(
        f"no file {name!r}; if the recordings have moved, run this in the folder that holds them"
    )


def _join_group(recording: Recording, group: str) -> None:
    recording.group = recording.group or group
    if group not in ("", recording.group):
        raise InputError(
            f"{recording.name} is in the groups {recording.group!r} and {group!r}; keep one"
        )


_PLAIN_SECONDS = re.compile(r"[-+]?\d{0,8}([.,]\d*)?")  # more digits may count from 1970
_STARTS = ("start", "xmin", "ymin")


def add_label(recording: Recording, label: str, row: dict[str, str], line: int) -> None:
    """A row about a whole file."""
    verdict = parse_verdict(row.get("verdict", "yes"))
    if verdict in ("unsure", "undone"):
        return
    if verdict == "yes":
        recording.labels = tuple(sorted({*recording.labels, label} - {""}))
    elif label:
        rows = recording.rejected if verdict == "no" else recording.complete
        rows.append(Event(label, -math.inf, math.inf, line))
    if not label:
        recording.partial = False
    elif label in recording.labels and any(no.label == label for no in recording.rejected):
        raise InputError(f"{recording.name} has both yes and no for {label!r}; remove one of them")


class Windows:
    """Reads the times and corners of a table's rows."""

    def __init__(self, table: Table, axes: Axes, reading: Reading) -> None:
        self._table, self._axes, self._reading = table, axes, reading
        self.samples = functools.cache(self._open)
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

    def add_verdict(self, recording: Recording, label: str, row: dict[str, str], line: int) -> None:
        verdict = parse_verdict(row["verdict"])
        is_placed = any(row[name] for name in window_columns(self._axes))
        if verdict != "complete" and not is_placed:
            raise InputError(
                f"{verdict} without {'corners' if self._axes == 'xy' else 'times'}; add them, or "
                "write complete if all that the file holds is listed"
            )
        if verdict == "yes":
            self.add_annotation(recording, label, row, line)
        elif verdict == "no":
            recording.rejected.append(self._parse(recording, label, row, line))
        elif verdict == "unsure":
            recording.unsure.append(self._parse(recording, label, row, line))
        elif verdict == "undone":
            recording.undone.append(self._parse(recording, label, row, line))
        elif label or is_placed:
            recording.complete.append(self._parse(recording, label, row, line, may_be_open=True))
        else:
            recording.partial = False

    def add_window(self, recording: Recording, label: str, row: dict[str, str], line: int) -> None:
        is_window = label or any(row[name] for name in window_columns(self._axes))
        if is_window and row.get("verdict", "").lower() != "complete":
            recording.events.append(self._parse(recording, label, row, line))

    def _parse(
        self,
        recording: Recording,
        label: str,
        row: dict[str, str],
        line: int,
        may_be_open: bool = False,
    ) -> Annotation:
        """An open window, whose times or corners are all empty, spans the file on those axes."""

        def is_given(axes: Axes) -> bool:
            is_open = may_be_open and not any(row.get(name) for name in window_columns(axes))
            return axes in self._axes and not is_open

        values: dict[str, float] = {}
        if is_given("t"):
            values |= {name: self._seconds(recording, row[name]) for name in window_columns("t")}
        if is_given("xy"):
            names = window_columns("xy")
            values.update(
                zip(names, self._table.numbers([row[n] for n in names]).tolist(), strict=True)
            )
        check_window(values, row)
        if (
            self._compares_stamps
            and "start" in values
            and self._stamps_differ(recording, values, row)
        ):
            self._compares_stamps = False
            warn(
                f"{self._table.path}, line {line}: start_time and end_time differ from start and "
                "end, which are used; if you corrected the timestamps, delete the seconds' columns"
            )
        whole = {n: -math.inf if n in _STARTS else math.inf for n in window_columns(self._axes)}
        annotation = ANNOTATION_TYPES[self._axes](label=label, line=line, **whole | values)
        if isinstance(annotation, Event) and may_have_band(recording.path):
            return annotation._replace(band=self._band(row))
        return annotation

    def _band(self, row: dict[str, str]) -> Band | None:
        typed = [row.get(name, "") for name in BAND_COLUMNS]
        return checked_band(self._table.numbers(typed).tolist(), typed) if any(typed) else None

    def _stamps_differ(
        self, recording: Recording, values: dict[str, float], row: dict[str, str]
    ) -> bool:
        """Results give each time twice, and a person corrects only one."""
        with suppress(InputError, ValueError, TypeError):  # a spreadsheet may have respelled them
            stamps = {n: datetime.fromisoformat(row[f"{n}_time"]) for n in window_columns("t")}
            if (samples := self.samples(recording.path)) and (zero := samples.origin):
                return any(
                    abs((stamps[n] - zero).total_seconds() - values[n]) > 0.01 for n in stamps
                )
        return False

    def _seconds(self, recording: Recording, text: str) -> float:
        """A timestamp is put on the clock of its table."""
        if not _PLAIN_SECONDS.fullmatch(text) and (samples := self.samples(recording.path)):
            seconds = samples.seconds(text)
            if not math.isnan(seconds):
                return seconds
        return float(self._table.seconds([text])[0])

    def _open(self, path: Path) -> SampleSource | None:
        return open_samples(path, self._reading) if is_table(path) and holds_samples(path) else None
