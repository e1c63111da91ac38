"""BORIS's aggregated events. An observation may play several files, one after another."""

import math
from bisect import bisect_right
from dataclasses import replace
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

from ...runtime.errors import InputError, collecting
from ..annotations import Event, Recording
from ..checking import reported_at, timed_event
from ..csv_rows import Row, open_table
from ..finder import Finder, duration_of, labelled_by
from ..reading import Reading
from ..text import parse_decimal

_START, _STOP = "start_(s)", "stop_(s)"


class _Scored(NamedTuple):
    event: Event  # on the observation's clock
    cells: Row


def read_boris(
    path: Path, finder: Finder, problems: list[str], reading: Reading
) -> list[Recording]:
    observations = _read_observations(path, problems)
    playlists = {name: _playlist(rows) for name, rows in observations.items()}
    files = finder.find_all((file for its in playlists.values() for file in its), path, problems)
    recordings = []
    for name, rows in observations.items():
        if not all(file in files for file in playlists[name]):
            continue
        with collecting(problems):
            played = [labelled_by(path, files[file]) for file in playlists[name]]
            if not played:  # a live observation
                found = finder.by_name(name, path)
                played = [labelled_by(path, found) if found else finder.recording_of(path)]
            durations = _durations(f"{path}, observation {name!r}", played, rows[0].cells, reading)
            _share_out([row.event for row in rows], played, durations)
            for recording in played:  # the parts of one observation belong in one fold
                recording.group = name if len(played) > 1 else ""
            recordings += played
    return recordings


def _read_observations(path: Path, problems: list[str]) -> dict[str, list[_Scored]]:
    observations: dict[str, list[_Scored]] = {}
    with open_table(path, "behavior", "behaviour") as table:
        if not {_START, _STOP} <= set(table.columns):
            raise InputError(f"{path}: no Start (s) and Stop (s); export BORIS's aggregated events")
        for line, row in table.rows(problems):
            typed = row[_START], row[_START if row.get("behavior_type") == "POINT" else _STOP]
            # BORIS adds the observation's offset to each time that it records.
            [offset] = table.seconds([row.get("time_offset_(s)") or "0"])
            with reported_at(f"{path}, line {line}", problems):
                if math.isnan(offset):
                    raise InputError("the time offset is not a number; correct it, or clear it")
                label = row.get("behavior") or row.get("behaviour", "")
                event = timed_event(label, [t - offset for t in table.seconds(typed)], typed, line)
                name = row.get("observation_id") or _media(row)
                observations.setdefault(name, []).append(_Scored(event, row))
    return observations


def _share_out(events: list[Event], recordings: list[Recording], durations: list[float]) -> None:
    """Divide the events among the files that were played, on each file's own clock."""
    starts = [0.0, *accumulate(durations[:-1])]
    ends = [*starts[1:], math.inf]
    for event in events:
        begins = max(bisect_right(starts, event.start) - 1, 0)
        for number in range(begins, len(starts)):
            if number == begins or event.end > starts[number]:
                start = (event.start if number == begins else starts[number]) - starts[number]
                end = min(event.end, ends[number]) - starts[number]
                part = event._replace(start=round(start, 6), end=round(end, 6))
                recordings[number].events.append(part)


def _media(cells: Row) -> str:
    return cells.get("media_file_name") or cells.get("media_file", "")


def _playlist(rows: list[_Scored]) -> list[str]:
    """Return the files in BORIS's first player. Older versions name only those with events."""
    source = rows[0].cells.get("source", "")
    if source.startswith("player #"):
        return [name.strip() for name in source.split("|")[0].partition(":")[2].split(";")]
    in_order = sorted(rows, key=lambda row: row.event.start)
    named = (name.strip() for row in in_order for name in _media(row.cells).split(";"))
    return [name for name in dict.fromkeys(named) if name not in ("", "NA", "LIVE")]


def _durations(
    place: str, recordings: list[Recording], cells: Row, reading: Reading
) -> list[float]:
    """Return the length of each file. BORIS 8 states them, and older versions only their sum."""
    stated = [
        parse_decimal(t) for t in cells.get("media_duration_(s)", "").split("|")[0].split(";")
    ]
    if len(stated) == len(recordings) and all(map(math.isfinite, stated)):
        return stated
    total = parse_decimal(cells.get("total_length", ""))
    if len(recordings) == 1 and math.isnan(total):
        return [math.inf]
    if reading.rate is None and 0 < (rate := parse_decimal(cells.get("fps", ""))) < math.inf:
        reading = replace(reading, rate=rate)  # a pose track has its video's frames
    durations = [duration_of(recording.path, reading) for recording in recordings]
    if len(recordings) > 1 and not all(map(math.isfinite, durations)):
        raise InputError(f"{place}: the length of a file is unknown; export it with BORIS 8")
    if total > 1.01 * sum(durations) + 1:
        raise InputError(
            f"{place}: lasts {total:g} s, but the files that it names last {sum(durations):g} s, "
            "so their starts are unknown; export it with BORIS 8 or later"
        )
    return durations
