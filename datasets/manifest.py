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
from .columns import MANIFEST_COLUMNS, axes_of, check_columns, open_manifest
from .csv_rows import Row, Table
from .dates import SERIAL_YEARS
from .finder import Finder, stated_file
from .folders import fingerprint, holds_samples, is_manifest
from .kinds import SUFFIXES, kind_of
from .reading import Reading
from .tables import open_samples
from .verdicts import add_row, parse_verdict, refuse_misnamed_verdicts, settle_rows

_PLAIN_SECONDS = re.compile(r"[-+]?\d{0,8}([.,]\d*)?")  # more digits may count from 1970
_STARTS = ("start", "xmin", "ymin")
_JUDGING = re.compile(r"correct|right|valid|keep|accept|confirm|check|review|good|\bok|\?")


def read_manifest(path: Path, _: Part | None, reading: Reading) -> Dataset:
    """Read `path,label`, alone or with `start,end`, `xmin,ymin,xmax,ymax` or both."""
    with open_manifest(path) as table:
        check_columns(table, axes := axes_of(table), ("path", "label"))
        rows = _RowReader(table, axes, reading, has_verdicts="verdict" in table.columns)
        dataset = rows.read(rows.add_annotation if axes else _add_label)
    others = set(table.columns) - MANIFEST_COLUMNS
    if not axes and "score" not in table.columns:  # lists of files often have flags, such as a sex
        others = set(filter(_JUDGING.search, others))
    refuse_misnamed_verdicts(path, [row for row in rows.seen if row["label"]], others)
    if axes:
        return dataset
    counts = {len(recording.labels) for recording in dataset.recordings}
    return dataset._replace(name=path.name, metric="accuracy" if counts == {1} else "ap")


def saved_verdicts(folder: Path) -> Path | None:
    """Return the folder's labels.csv, if it has verdicts on events or boxes."""
    if not (path := folder / "labels.csv").is_file() or not is_manifest(path):
        return None
    with open_manifest(path) as table:
        has_verdicts = "verdict" in table.columns and axes_of(table) is not None
        return path if has_verdicts and any(table.rows([])) else None


def read_paths(path: Path) -> Dataset:
    """Read only the files that a manifest lists, whatever its other columns hold."""
    with open_manifest(path) as table:
        return _RowReader(table, None, Reading()).read(None)


def read_windows(path: PathLike, reading: Reading = Reading()) -> Dataset:  # noqa: B008
    """Read windows that another tool proposed: a manifest whose labels are optional.

    Repeats are kept. Sorting the windows of all recordings by `line` gives the order of the rows.
    """
    if kind_of(path) != "table":
        raise InputError(f"{path}: not a CSV file; list the windows in a manifest")
    with open_manifest(Path(path)) as table:
        check_columns(table, axes := axes_of(table) or "t", ("path",))
        rows = _RowReader(table, axes, reading)
        dataset = rows.read(rows.add_window)
    raise_problems(dataset.problems)
    return tidy(dataset, repeats=True)


def _add_label(recording: Recording, label: str, row: Row, line: int) -> None:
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


class _RowReader:
    """Reads a manifest's rows: the file that each names, and its times and corners."""

    def __init__(
        self, table: Table, axes: Axes | None, reading: Reading, has_verdicts: bool = False
    ) -> None:
        self._table, self._axes, self._has_verdicts = table, axes, has_verdicts
        self._ends = window_columns(axes) if axes else ()
        self._compares_stamps = {"score", "start", "start_time", "end_time"} <= set(table.columns)
        self._finders = [Finder(folder, tuple(SUFFIXES)) for folder in (table.path.parent, Path())]
        self._samples = functools.cache(
            lambda path: open_samples(path, reading) if holds_samples(path) else None
        )
        self.seen: list[Row] = []

    def read(self, add: Callable[[Recording, str, Row, int], None] | None) -> Dataset:
        """List each file once, in the order of the rows, and call `add` for every row."""
        path, recordings, problems = self._table.path, dict[Path, Recording](), list[str]()
        locate, resolve = functools.cache(self._locate), functools.cache(Path.resolve)
        for line, row in self._table.rows(problems):
            self.seen.append(row)
            is_unchecked = self._has_verdicts and not row["verdict"]
            # A row with only a path adds an unlabelled recording.
            is_bare = self._ends and row["path"] and not (row.get("label") or self._is_placed(row))
            if is_unchecked and not is_bare:
                continue
            with reported_at(f"{path}, line {line}", problems):
                file = locate(row["path"], row.get("fingerprint", ""))
                name = str(file) if row.get("fingerprint") else row["path"]
                group = unicodedata.normalize("NFC", row.get("group", ""))
                each = recordings.setdefault(resolve(file), Recording(name, file, group))
                if not each.source:
                    each.source = str(path)
                    each.has_verdicts = each.partial = self._has_verdicts
                each.group = each.group or group
                if add and group not in ("", each.group):
                    raise InputError(
                        f"{each.name} is in the groups {each.group!r} and {group!r}; keep one"
                    )
                if add and not is_unchecked:
                    add(each, clean_label(row.get("label", "")), row, line)
        if not self.seen and not problems:
            raise InputError(f"{path}: no rows below the header; list at least one file")
        for each in recordings.values() if self._axes else ():
            with collecting(problems):
                self._refuse_serial_dates(each)
            if each.has_verdicts:
                settle_rows(each, problems)
        return Dataset(str(path), list(recordings.values()), problems, self._axes)

    def add_annotation(self, recording: Recording, label: str, row: Row, line: int) -> None:
        verdict, is_placed = parse_verdict(row.get("verdict", "yes")), self._is_placed(row)
        ends, noun = ("corners", "box") if self._axes == "xy" else ("times", "event")
        if self._has_verdicts and verdict != "complete" and not is_placed:
            raise InputError(
                f"{verdict} without {ends}; add them, or write complete if all that the file "
                "holds is listed"
            )
        if verdict == "yes" and is_placed and not label:
            raise InputError(
                f"{ends} but no label; add it, or clear them for a file with no {noun}"
            )
        if not (label or is_placed):
            recording.partial = False
            return
        event = self._parse(recording, label, row, line, may_be_open=verdict == "complete")
        if isinstance(event, Box) or (isinstance(event, Event) and label == AMBIGUOUS):
            event = event._replace(difficult=parse_difficult(row.get("difficult", "")))
        add_row(recording, event, verdict)

    def add_window(self, recording: Recording, label: str, row: Row, line: int) -> None:
        if (label or self._is_placed(row)) and row.get("verdict", "").lower() != "complete":
            recording.events.append(self._parse(recording, label, row, line))

    def _is_placed(self, row: Row) -> bool:
        return any(row[name] for name in self._ends)

    def _locate(self, name: str, mark: str) -> Path:
        """Find the file that a row names. A fingerprint finds it also after it has moved."""
        if not name:
            raise InputError("the path is empty; name the file on every row")
        file = stated_file(self._table.path.parent, name)
        if file and (not mark or fingerprint(file) == mark):
            return file
        for finder in self._finders if mark else ():
            for namesake in finder.namesakes(name):
                if fingerprint(namesake) == mark:
                    return namesake
        if file:
            raise InputError(
                f"{name!r} is not the recording that was checked; write that one's path, or clear "
                "the fingerprint if the file was only edited"
            )
        if mark:
            raise InputError(
                f"no file {name!r}; if it has moved, run this in a folder that holds it"
            )
        if PureWindowsPath(name).root:
            raise InputError(f"no file {name!r}; if it has moved, write its new path")
        raise InputError(
            f"no file {name!r}; give an absolute path, or one relative to the manifest"
        )

    def _parse(
        self, recording: Recording, label: str, row: Row, line: int, may_be_open: bool = False
    ) -> Annotation:
        """Read a row's window. If `may_be_open`, empty times or corners mean the whole file."""
        values: dict[str, float] = {}
        for names in (WINDOW_COLUMNS["t"], WINDOW_COLUMNS["xy"]):
            typed = [row[name] for name in names if name in self._ends]
            if typed and (any(typed) or not may_be_open):
                is_time = "start" in names
                numbers = self._seconds(recording, typed) if is_time else self._table.numbers(typed)
                values.update(zip(names, numbers, strict=True))
        check_window(values, row)
        if self._compares_stamps and "start" in values:
            self._warn_if_stamps_differ(recording, values, row, line)
        whole = {name: -math.inf if name in _STARTS else math.inf for name in self._ends}
        annotation = ANNOTATION_TYPES[self._axes or "t"](label=label, line=line, **whole | values)
        if isinstance(annotation, Event) and may_have_band(recording.path):
            typed = [row.get(name, "") for name in BAND_COLUMNS]
            return annotation._replace(band=checked_band(self._table.numbers(typed), typed))
        return annotation

    def _seconds(self, recording: Recording, typed: list[str]) -> list[float]:
        """Read times as seconds. A timestamp is converted to the clock of its table."""
        seconds = []
        for text in typed:
            samples = None if _PLAIN_SECONDS.fullmatch(text) else self._samples(recording.path)
            on_clock = samples.seconds(text) if samples else math.nan
            seconds += self._table.seconds([text]) if math.isnan(on_clock) else [on_clock]
        return seconds

    def _warn_if_stamps_differ(
        self, recording: Recording, values: dict[str, float], row: Row, line: int
    ) -> None:
        """Warn once if a person corrected a result's timestamps, but not its seconds."""
        with suppress(InputError, ValueError, TypeError):  # a spreadsheet may have respelled them
            stamps = {n: datetime.fromisoformat(row[f"{n}_time"]) for n in ("start", "end")}
            zero = (samples := self._samples(recording.path)) and samples.origin
            if zero and any(
                abs((stamps[n] - zero).total_seconds() - values[n]) > 0.01 for n in stamps
            ):
                self._compares_stamps = False
                warn(
                    f"{self._table.path}, line {line}: start_time and end_time differ from start "
                    "and end, which are used; if you corrected the timestamps, delete the seconds' "
                    "columns"
                )

    def _refuse_serial_dates(self, recording: Recording) -> None:
        """Refuse timestamps that a spreadsheet saved as days, which would pass for seconds."""
        rows = [row for row in recording.rows if isinstance(row, Event) and row.end < math.inf]
        days = [day for row in rows for day in row.window]
        may_be_days = days and SERIAL_YEARS[0] < min(days) <= max(days) < SERIAL_YEARS[1]
        if (
            may_be_days
            and (table := self._samples(recording.path))
            and table.has_serial_dates(days)
        ):
            raise InputError(
                f"{recording.where(rows[0])}: {rows[0].start} seems to be a spreadsheet's number "
                "for a date; format the cells as dates with times, and save again"
            )
