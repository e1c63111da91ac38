"""Manifests: CSV files that list files, with their labels or the events and boxes in them."""

import functools
import math
import re
import unicodedata
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from pathlib import Path, PureWindowsPath

from ..runtime.errors import InputError, PathLike, collecting, raise_problems, warn
from .annotations import (
    AMBIGUOUS,
    ANNOTATION_TYPES,
    WINDOW_COLUMNS,
    Annotation,
    Axes,
    Band,
    Box,
    Dataset,
    Event,
    Part,
    Recording,
    window_columns,
)
from .checking import (
    BAND_COLUMNS,
    check_window,
    checked_band,
    clean_label,
    may_have_band,
    parse_difficult,
    reported_at,
    tidy,
)
from .columns import axes_of, check_columns, open_manifest
from .csv_rows import Table
from .dates import SERIAL_YEARS
from .finder import Finder, stated_file
from .folders import fingerprint, holds_samples, is_manifest
from .kinds import SUFFIXES, kind_of
from .reading import Reading
from .samples import SampleSource
from .tables import open_samples
from .verdicts import add_row, parse_verdict, refuse_misnamed_verdicts, settle_rows

_PLAIN_SECONDS = re.compile(r"[-+]?\d{0,8}([.,]\d*)?")  # more digits may count from 1970
_STARTS = ("start", "xmin", "ymin")
_KNOWN_COLUMNS = (
    *("path", "label", "group", "score", "difficult", "fingerprint"),
    *WINDOW_COLUMNS["txy"],
    *BAND_COLUMNS,
)


def read_manifest(path: Path, _: Part | None, reading: Reading) -> Dataset:
    """Read `path,label`, alone or with `start,end`, `xmin,ymin,xmax,ymax` or both."""
    with open_manifest(Path(path)) as table:
        check_columns(table, axes := axes_of(table), ("path", "label"))
        has_verdicts = "verdict" in table.columns
        if axes:
            windows = _WindowReader(table, axes, reading)
            add = windows.add_verdict if has_verdicts else windows.add_annotation
            return _settled(_read_rows(table, add, axes, has_verdicts, is_truth=True), windows)
        dataset = _read_rows(table, _add_label, None, has_verdicts, is_truth=True)
    counts = {len(recording.labels) for recording in dataset.recordings}
    return dataset._replace(name=Path(path).name, metric="accuracy" if counts == {1} else "ap")


def saved_verdicts(folder: Path) -> Path | None:
    """The folder's labels.csv, if that has verdicts on events or boxes, as `label` saves them."""
    if not (path := folder / "labels.csv").is_file() or not is_manifest(path):
        return None
    with open_manifest(path) as table:
        has_verdicts = "verdict" in table.columns and axes_of(table) is not None
        return path if has_verdicts and any(table.rows([])) else None


def read_paths(path: Path) -> Dataset:
    """Read only the files that a manifest lists, whatever its other columns hold."""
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
        windows = _WindowReader(table, axes, reading)
        dataset = _settled(_read_rows(table, windows.add_window, axes), windows)
    raise_problems(dataset.problems)
    return tidy(dataset, repeats=True)


def _read_rows(
    table: Table,
    annotate: Callable[[Recording, str, dict[str, str], int], None] | None,
    axes: Axes | None = None,
    has_verdicts: bool = False,
    is_truth: bool = False,
) -> Dataset:
    """Read each file once, in the order of the rows, and call `annotate` for every row.

    `is_truth` says that the rows will be taken as labels, and not just as places to look at.
    """
    recordings: dict[Path, Recording] = {}
    problems: list[str] = []
    rows = []
    # A file may have thousands of rows.
    finders = [Finder(folder, tuple(SUFFIXES)) for folder in (table.path.parent, Path())]
    locate = functools.cache(functools.partial(_locate, table.path, finders))
    resolve = functools.cache(Path.resolve)
    for line, row in table.rows(problems):
        rows.append(row)
        is_unchecked = has_verdicts and not row["verdict"]
        if is_unchecked and not _lists_only_its_file(row, axes):
            continue
        with reported_at(f"{table.path}, line {line}", problems):
            file = locate(row["path"], row.get("fingerprint", ""))
            group = unicodedata.normalize("NFC", row.get("group", ""))
            name = str(file) if row.get("fingerprint") else row["path"]
            new = Recording(name, file, group, source=str(table.path))
            new.has_verdicts = new.partial = has_verdicts
            recording = recordings.setdefault(resolve(file), new)
            if annotate:
                _join_group(recording, group)
            if annotate and not is_unchecked:
                annotate(recording, clean_label(row.get("label", "")), row, line)
    if not rows and not problems:
        raise InputError(f"{table.path}: no rows below the header; list at least one file")
    if is_truth:
        others = [name for name in table.columns if name not in _KNOWN_COLUMNS]
        refuse_misnamed_verdicts(table.path, [row for row in rows if row["label"]], others)
    return Dataset(str(table.path), list(recordings.values()), problems, axes)


def _lists_only_its_file(row: dict[str, str], axes: Axes | None) -> bool:
    """Whether the row has only a path. It adds an unlabelled recording, which training searches."""
    marks = ("label", *window_columns(axes)) if axes else ()
    return bool(marks and row["path"]) and not any(row.get(name) for name in marks)


def _settled(dataset: Dataset, windows: "_WindowReader") -> Dataset:
    """Finish each recording, now that all of its rows are read."""
    for recording in dataset.recordings:
        with collecting(dataset.problems):
            _refuse_serial_dates(recording, windows)
        if recording.has_verdicts:
            settle_rows(recording, dataset.problems)
    return dataset


def _refuse_serial_dates(recording: Recording, windows: "_WindowReader") -> None:
    """A spreadsheet may save a timestamp as a number of days, which would pass for seconds."""
    rows = [row for row in recording.rows if isinstance(row, Event) and row.end < math.inf]
    days = [day for row in rows for day in row.window]
    may_be_days = days and SERIAL_YEARS[0] < min(days) <= max(days) < SERIAL_YEARS[1]
    if may_be_days and (table := windows.samples(recording.path)) and table.has_serial_dates(days):
        raise InputError(
            f"{recording.where(rows[0])}: {rows[0].start} seems to be a spreadsheet's number for a "
            "date; format the cells as dates with times, and save again"
        )


def _locate(manifest: Path, finders: list[Finder], name: str, mark: str) -> Path:
    """The file that a row names. With a fingerprint, it is also found after it has moved."""
    if not name:
        raise InputError("the path is empty; name the file on every row")
    file = stated_file(manifest.parent, name)
    if file and (not mark or fingerprint(file) == mark):
        return file
    namesakes = (each for finder in finders for each in finder.namesakes(name))
    if mark and (moved := next((each for each in namesakes if fingerprint(each) == mark), None)):
        return moved
    if file:
        raise InputError(
            f"{name!r} is not the recording that was checked; write that one's path, or clear the "
            "fingerprint if the file was only edited"
        )
    if mark:
        raise InputError(f"no file {name!r}; if it has moved, run this in a folder that holds it")
    if PureWindowsPath(name).root:
        raise InputError(f"no file {name!r}; if it has moved, write its new path")
    raise InputError(f"no file {name!r}; give an absolute path, or one relative to the manifest")


def _join_group(recording: Recording, group: str) -> None:
    recording.group = recording.group or group
    if group not in ("", recording.group):
        raise InputError(
            f"{recording.name} is in the groups {recording.group!r} and {group!r}; keep one"
        )


def _add_label(recording: Recording, label: str, row: dict[str, str], line: int) -> None:
    """Add what a row says about a whole file."""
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


class _WindowReader:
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
        elif label or is_placed:
            window = self._parse(recording, label, row, line, may_be_open=verdict == "complete")
            add_row(recording, window, verdict)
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
        """Read a row's window. If it `may_be_open`, empty times or corners mean the whole file."""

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
        """Whether a person corrected a result's timestamps, but not its seconds."""
        with suppress(InputError, ValueError, TypeError):  # a spreadsheet may have respelled them
            stamps = {n: datetime.fromisoformat(row[f"{n}_time"]) for n in window_columns("t")}
            if (samples := self.samples(recording.path)) and (zero := samples.origin):
                return any(
                    abs((stamps[n] - zero).total_seconds() - values[n]) > 0.01 for n in stamps
                )
        return False

    def _seconds(self, recording: Recording, text: str) -> float:
        """Read a time as seconds. A timestamp is converted to the clock of its table."""
        if not _PLAIN_SECONDS.fullmatch(text) and (samples := self.samples(recording.path)):
            seconds = samples.seconds(text)
            if not math.isnan(seconds):
                return seconds
        return float(self._table.seconds([text])[0])

    def _open(self, path: Path) -> SampleSource | None:
        return open_samples(path, self._reading) if holds_samples(path) else None
