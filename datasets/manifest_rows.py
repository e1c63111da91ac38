"""What one row of a manifest says: its times, its corners and its verdict."""

import functools
import math
import re
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from .annotations import AMBIGUOUS, ANNOTATION_TYPES, Annotation, Axes, Band, Box, Event, Recording
from .bands import BAND_COLUMNS, checked_band, may_have_band
from .checking import check_window, parse_difficult
from .columns import window_columns
from .errors import InputError, warn
from .reading import Reading
from .table import Table, is_table
from .tables import SampleSource, holds_samples, open_samples
from .verdicts import parse_verdict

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
