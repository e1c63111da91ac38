"""BORIS's aggregated events. An observation may play several files, one after another."""

import math
from bisect import bisect_right
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

from ..annotations import Event, Recording
from ..csv_rows import named_rows
from ..errors import InputError, collecting
from ..finder import Finder
from ..kinds import kind_of
from ..reading import Reading
from ..table import open_table, parse_number
from ..tables import open_samples
from .timed import REMEDY, labelled_by, own_recording, timed_event

_START, _STOP = "start_(s)", "stop_(s)"


class _Row(NamedTuple):
    event: Event  # on the observation's clock
    cells: dict[str, str]


def read_boris(path: Path, finder: Finder, problems: list[str]) -> list[Recording]:
    observations: dict[str, list[_Row]] = {}
    with open_table(path, "behavior", "behaviour") as table:
        if not {_START, _STOP} <= set(table.columns):
            raise InputError(f"{path}: no Start (s) and Stop (s); export BORIS's aggregated events")
        for line, row in named_rows(table, problems):
            typed = row[_START], row[_START if row.get("behavior_type") == "POINT" else _STOP]
            # BORIS adds the observation's offset to each time that it records.
            offset = table.seconds([row.get("time_offset_(s)") or "0"])
            try:
                label = row.get("behavior") or row.get("behaviour", "")
                event = timed_event(label, (table.seconds(typed) - offset).tolist(), typed, line)
                name = row.get("observation_id") or _media(row)
                observations.setdefault(name, []).append(_Row(event, row))
            except InputError as problem:
                problems.append(f"{path}, line {line}: {problem}")
        table.check_decimal_marks()
    recordings = []
    for name, rows in observations.items():
        with collecting(problems):
            recordings += _observed(path, name, rows, finder)
    return recordings


def _observed(path: Path, name: str, rows: list[_Row], finder: Finder) -> list[Recording]:
    """The observation's files, each with its events on its own clock."""
    place, first = f"{path}, observation {name!r}", rows[0].cells
    recordings = []
    for file in _playlist(rows):
        if not (found := finder.find(file, path)):
            raise InputError(f"{place}: no file {file!r}; {REMEDY}")
        recordings.append(labelled_by(path, found))
    if not recordings:  # a live observation
        found = finder.namesake(name, path)
        recordings = [labelled_by(path, found) if found else own_recording(path, finder)]
    starts = [0.0, *accumulate(_durations(place, recordings, first)[:-1])]
    ends = [*starts[1:], math.inf]
    for event, _ in rows:
        begins = max(bisect_right(starts, event.start) - 1, 0)
        for number in range(begins, len(starts)):
            if number == begins or event.end > starts[number]:
                start = (event.start if number == begins else starts[number]) - starts[number]
                end = min(event.end, ends[number]) - starts[number]
                part = event._replace(start=round(start, 6), end=round(end, 6))
                recordings[number].events.append(part)
    for recording in recordings:  # the parts of one observation belong in one fold
        recording.group = name if len(recordings) > 1 else ""
    return recordings


def _media(cells: dict[str, str]) -> str:
    return cells.get("media_file_name") or cells.get("media_file", "")


def _playlist(rows: list[_Row]) -> list[str]:
    """The first player's files. Older versions name only those that have events."""
    source = rows[0].cells.get("source", "")
    if source.startswith("player #"):
        return source.split("|")[0].partition(":")[2].split(";")
    in_order = sorted(rows, key=lambda row: row.event.start)
    named = (name.strip() for row in in_order for name in _media(row.cells).split(";"))
    return [name for name in dict.fromkeys(named) if name not in ("", "NA", "LIVE")]


def _durations(place: str, recordings: list[Recording], cells: dict[str, str]) -> list[float]:
    stated = [_number(t) for t in cells.get("media_duration_(s)", "").split("|")[0].split(";")]
    if len(stated) == len(recordings) and all(map(math.isfinite, stated)):
        return stated
    total = _number(cells.get("total_length", ""))
    if len(recordings) == 1 and math.isnan(total):
        return [math.inf]
    durations = [_duration(recording.path) for recording in recordings]
    if len(recordings) > 1 and not all(map(math.isfinite, durations)):
        raise InputError(f"{place}: the length of a file is unknown; export it with BORIS 8")
    if total > 1.01 * sum(durations) + 1:
        raise InputError(
            f"{place}: lasts {total:g} s, but the files that it names last {sum(durations):g} s, "
            "so their starts are unknown; export it with BORIS 8 or later"
        )
    return durations


def _number(text: str) -> float:
    return parse_number(text.replace(",", "."))


def _duration(path: Path) -> float:
    """NaN if it is not known."""
    if kind_of(path) == "table":
        times = [t for rows in open_samples(path, Reading()).chunks() for t in rows.times[-2:]]
        return float(2 * times[-1] - times[-2])
    try:
        import av
    except ModuleNotFoundError:
        return math.nan
    try:
        with path.open("rb") as file, av.open(file, "r") as container:
            return (container.duration or math.nan) / av.time_base
    except (av.FFmpegError, OSError):
        return math.nan
