"""Raven's selection tables: a row for each selection and view, with columns of the user's own."""

import math
import re
from collections.abc import Sequence
from pathlib import Path
from typing import TextIO

from ..annotations import BoxEventDetection, Detection, Recording, Search, band_of
from ..checking import drawn_band, may_have_band
from ..csv_rows import named_rows, write_rows
from ..errors import InputError
from ..finder import Finder
from ..table import open_table, parse_number
from .timed import REMEDY, labelled_by, own_recording, timed_event

_BEGIN, _END, _OFFSET = "begin_time_(s)", "end_time_(s)", "file_offset_(s)"
_BAND = "low_freq_(hz)", "high_freq_(hz)"
_LABELS = (
    *("annotation", "label", "class", "species", "common_name", "species_code", "call_type"),
    *("sound_type", "type", "call", "tags"),
)
# Raven's own columns, whose measurements have units, and the usual names for remarks.
_NO_LABEL = re.compile(
    r"|selection|view|channel|score|confidence|(begin|end)_.*|.*\)|(note|comment|remark)s?"
)


def read_raven(path: Path, finder: Finder, problems: list[str]) -> list[Recording]:
    with open_table(path, _BEGIN) as table:
        rows = list(named_rows(table, problems))
        times = [
            table.seconds([row.get(name, "") for name in (_BEGIN, _END, _OFFSET)]).tolist()
            for _, row in rows
        ]
        bands = [table.numbers([row.get(name, "") for name in _BAND]).tolist() for _, row in rows]
        table.check_decimal_marks()
    column = _label_column(path, [row for _, row in rows], table.columns)
    files = [row.get("begin_path") or row.get("begin_file", "") for _, row in rows]
    recordings = _recordings(path, finder, files, _OFFSET in table.columns)
    seen = set()
    for (line, row), (start, end, offset), band, file in zip(
        rows, times, bands, files, strict=True
    ):
        # A selection has a row for each view and channel.
        if (key := (row.get("selection"), start, end, row.get(column))) in seen:
            continue
        seen.add(key)
        # In a sequence of files, the times run on from one file to the next.
        shift = start - offset if abs(start - offset) > 1e-3 else 0.0
        try:
            typed = row[_BEGIN], row.get(_END, "")
            event = timed_event(row.get(column, ""), (start - shift, end - shift), typed, line)
            if may_have_band(recordings[file].path) and set(_BAND) <= set(row):
                event = event._replace(band=drawn_band(band, [row[name] for name in _BAND]))
            recordings[file].events.append(event)
        except InputError as problem:
            problems.append(f"{path}, line {line}: {problem}")
    for recording in recordings.values():  # a selection may go on into the next file
        recording.lenient = len(recordings) > 1
    return list(recordings.values())


def write_raven(
    found: Sequence[Detection | BoxEventDetection], file: TextIO, search: Search
) -> None:
    """A detection without a band spans all frequencies."""
    [searched] = search.files
    columns = ["Selection", "View", "Channel", "Begin Time (s)", "End Time (s)", "Low Freq (Hz)"]
    columns += ["High Freq (Hz)", "Begin File", "Annotation", "Score"]
    rows = []
    for number, each in enumerate(sorted(found, key=lambda each: each.start), start=1):
        band = band_of(each) or (0.0, searched.rate / 2)
        place = each.start, each.end, *band, searched.path.name
        rows.append((number, "Spectrogram 1", 1, *place, each.label, each.score))
    write_rows(columns, rows, file, "\t")


def _recordings(path: Path, finder: Finder, files: list[str], timed: bool) -> dict[str, Recording]:
    found = {name: finder.find(name, path) if name else None for name in dict.fromkeys(files)}
    if len(found) < 2 and not any(found.values()):
        return {next(iter(found), ""): own_recording(path, finder)}
    if lost := [name for name, file in found.items() if not file]:
        raise InputError(f"{path}: no file {lost[0]!r}; {REMEDY}")
    if len(found) > 1 and not timed:
        raise InputError(f"{path}: spans several files; add Raven's measurement File Offset (s)")
    return {name: labelled_by(path, file) for name, file in found.items() if file}


def _label_column(path: Path, rows: list[dict[str, str]], columns: list[str]) -> str:
    """A usual name, or else the user's only column, or else the only one that holds words."""
    own = [name for name in columns if not _NO_LABEL.fullmatch(name)]
    filled = [name for name in own if any(row[name] for row in rows)]
    words = [n for n in filled if any(r[n] and math.isnan(parse_number(r[n])) for r in rows)]
    candidates = [name for name in _LABELS if name in filled][:1] or words or filled
    if len(candidates) > 1:
        raise InputError(
            f"{path}: {' or '.join(candidates)} may hold the labels; name that column Annotation"
        )
    return candidates[0] if candidates else "annotation"
