"""Raven's selection tables, which BirdNET writes too: a row for each selection and view.

In a sequence of files, `Begin Time (s)` runs on from one file to the next, and `File Offset (s)`
is the same moment on the clock of the file that `Begin Path` or `Begin File` names.
"""

import math
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple, TextIO

from ...runtime.errors import InputError
from ..annotations import BoxEventDetection, Detection, Event, Recording, Search, band_of
from ..checking import drawn_band, may_have_band, reported_at, timed_event
from ..csv_rows import Row, open_table, write_rows
from ..finder import Finder, duration_of, labelled_by
from ..folders import RAVEN_RESULT_COLUMNS, is_result
from ..kinds import kind_of
from ..reading import Reading
from ..verdicts import add_row, refuse_misnamed_verdicts, settle_rows

_BEGIN, _END, _OFFSET = "begin_time_(s)", "end_time_(s)", "file_offset_(s)"
_BAND = "low_freq_(hz)", "high_freq_(hz)"
_LABELS = (
    *("annotation", "label", "class", "species", "common_name", "species_code", "call_type"),
    *("song_type", "sound_type", "type", "call", "tags"),
)
# Raven's own columns, whose measurements have units, and those that say who made a selection.
_NO_LABEL = re.compile(
    r"|selection|view|channel|score|confidence|verdict|(begin|end)_.*|.*\)"
    r"|(note|comment|remark).*|annotator|observer|analyst|reviewer|initials"
)
_QUOTED = re.compile(r'"([^"]|"")*"')
_FRACTION = re.compile(r"-?\d+[.,]\d+")
_ROUNDING = 1e-3  # seconds; Raven writes its times with different numbers of decimals


class _Selection(NamedTuple):
    event: Event  # on the table's clock
    file: str
    file_start: float  # on the same clock
    cells: Row


def read_raven(
    path: Path, finder: Finder, problems: list[str], reading: Reading
) -> list[Recording]:
    selections, columns = _read_selections(path, problems)
    recordings = _recordings(path, finder, selections, columns, problems)
    selections = [each for each in selections if each.file in recordings]
    starts = {each.file: each.file_start for each in selections}
    for each in selections:
        last = each.cells.get("end_path") or each.cells.get("end_file")
        if last in recordings and last not in starts:
            starts[last] = each.file_start + duration_of(recordings[each.file].path, reading)
            if math.isnan(starts[last]):
                raise InputError(f"{recordings[each.file].path}: its length is unknown; replace it")
    # BirdNET hears each file alone, and tables that were pasted together share no clock.
    is_sequence = "species_code" not in columns and len(set(starts.values())) == len(starts)
    for recording in recordings.values():
        recording.has_verdicts = recording.partial = "verdict" in columns
        recording.lenient = len(recordings) > 1
    for event, file, file_start, cells in selections:
        if cells.get("species_code") == "nocall":  # BirdNET's row for a file with no detection
            continue
        reached = {file: file_start}
        if is_sequence:
            end = event.end - _ROUNDING
            reached |= {n: t for n, t in starts.items() if n != file and event.start < t < end}
        with reported_at(f"{path}, line {event.line}", problems):
            if may_have_band(recordings[file].path) and set(_BAND) <= set(cells):
                typed = [cells[name] for name in _BAND]
                event = event._replace(band=drawn_band(event.band or (), typed))
            else:
                event = event._replace(band=None)
            for name, start in reached.items():
                end = min([event.end, *(other for other in reached.values() if other > start)])
                begin = event.start if name == file else start
                # Rounding makes the times equal to those in a file's own table.
                part = event._replace(start=round(begin - start, 9), end=round(end - start, 9))
                add_row(recordings[name], part, cells.get("verdict", "yes"))
    for recording in recordings.values():
        settle_rows(recording, problems)
    return list(recordings.values())


def write_raven(
    found: Sequence[Detection | BoxEventDetection], file: TextIO, search: Search
) -> None:
    """Write a selection table. A detection without a band spans all frequencies.

    Raven needs `Begin Path` and `File Offset (s)` to open the table together with its sound.
    """
    [searched] = search.files
    rows = []
    for number, each in enumerate(sorted(found, key=lambda each: each.start), start=1):
        band = band_of(each) or (0.0, searched.rate / 2)
        place = each.start, each.end, *band, searched.path.name
        sound = os.path.abspath(searched.path), each.start
        rows.append((number, "Spectrogram 1", 1, *place, each.label, each.score, *sound))
    write_rows([*RAVEN_RESULT_COLUMNS, "Begin Path", "File Offset (s)"], rows, file, "\t")


def _read_selections(path: Path, problems: list[str]) -> tuple[list[_Selection], list[str]]:
    """Return each selection once, and the table's columns. Bands are not checked yet."""
    with open_table(path, _BEGIN, mend=_as_csv) as table:
        rows = list(table.rows(problems))
        column = _label_column(path, [row for _, row in rows], table.columns)
        selections: dict[object, _Selection] = {}
        for line, row in rows:
            with reported_at(f"{path}, line {line}", problems):
                typed = row[_BEGIN], row.get(_END, "")
                start, end, offset = table.seconds([*typed, row.get(_OFFSET, typed[0])])
                low, high = table.numbers([row.get(name, "") for name in _BAND])
                event = timed_event(row.get(column, ""), (start, end), typed, line)
                if math.isnan(offset):
                    raise InputError(f"the file offset {row[_OFFSET]!r} is not a time; correct it")
                file = row.get("begin_path") or row.get("begin_file", "")
                file_start = start - offset if abs(start - offset) > _ROUNDING else 0.0
                selection = _Selection(event._replace(band=(low, high)), file, file_start, row)
                # A selection has a row for each view and channel.
                selections.setdefault((row.get("selection"), file, *event[:3]), selection)
    return list(selections.values()), table.columns


def _as_csv(lines: Iterator[str]) -> Iterator[str]:
    """Quote the cells, which Raven does not, and blank the name of a repeated Raven column."""
    for line in lines:
        if "\t" not in line:  # a spreadsheet saved it with another delimiter
            yield line
            continue
        cells = line.rstrip("\r\n").split("\t")
        if "begin time (s)" in line.lower():
            names = [cell.strip().lower() for cell in cells]
            cells = [
                "" if name in names[:number] and _NO_LABEL.fullmatch(name) else cell
                for number, (name, cell) in enumerate(zip(names, cells, strict=True))
            ]
        quoted = (c if _QUOTED.fullmatch(c) else '"' + c.replace('"', '""') + '"' for c in cells)
        yield "\t".join(quoted) + "\n"


def _label_column(path: Path, rows: list[Row], columns: list[str]) -> str:
    """Choose the column with a usual name for labels, or else the only one that is filled in."""
    filled = [n for n in columns if not _NO_LABEL.fullmatch(n) and any(row[n] for row in rows)]
    usual = [name for name in _LABELS if name in filled]
    # Some of Raven's measurements, such as Occupancy, have no unit in their names.
    filled = [n for n in filled if n in usual or not all(_FRACTION.fullmatch(r[n]) for r in rows)]
    if not (len(filled) == 1 and usual):
        refuse_misnamed_verdicts(path, rows, filled)
    if len(filled) > 1 and not usual:
        raise InputError(
            f"{path}: {' or '.join(filled)} may hold the labels; name that column Annotation"
        )
    return [*usual, *filled, "annotation"][0]


def _recordings(
    path: Path,
    finder: Finder,
    selections: list[_Selection],
    columns: list[str],
    problems: list[str],
) -> dict[str, Recording]:
    """Find the recordings, by their names in the table. The name is "" if it gives none."""
    names = [each.file for each in selections]
    if not any(names):
        return {"": finder.recording_of(path)}
    if not all(names):
        line = selections[names.index("")].event.line
        raise InputError(f"{path}, line {line}: names no file, though other rows do; add it")
    if (last := "end_path" if "begin_path" in columns else "end_file") in columns:
        names += filter(None, (each.cells[last] for each in selections))
    files = finder.find_all(names, path, problems)
    if _OFFSET not in columns and not all(_starts_table(f, path, finder) for f in files.values()):
        raise InputError(
            f"{path}: its times may run through several files; add Raven's measurement File "
            "Offset (s), or name the table after its only recording"
        )
    return {name: labelled_by(path, file) for name, file in files.items()}


def _starts_table(file: Path, table: Path, finder: Finder) -> bool:
    """Return whether the table's clock is sure to start with this file."""
    if own := finder.named_like(table):
        return own.samefile(file)
    return is_result(table) or sum(kind_of(f) == kind_of(file) for f in file.parent.iterdir()) == 1
