"""PhysioNet's annotation files, such as 100.atr, which lie beside the header of their record.

A beat is a point event with its symbol as the label. A rhythm lasts until the next, and a wave
from its "(" to its ")".
"""

import math
import os
from collections.abc import Iterator
from pathlib import Path

from ...runtime.errors import InputError, check_each
from ...runtime.extras import require
from ..annotations import Dataset, Event, Part, Recording
from ..checking import clean_label
from ..folders import entries, warn_of_skipped
from ..kinds import is_wfdb_header, is_wfdb_part
from ..reading import Reading
from ..samples import WfdbSamples, explained
from ..splits import read_sides, role_of, sides_of

_REFERENCE = ".atr"  # the annotation files that are read when a folder is given
_REMARKS = ('"', "~", "=", "@", "(", ")", "+")  # these mark no event of their own


def is_wfdb(path: Path) -> bool:
    """Return whether this is an annotation file, or a folder of records with .atr files."""
    if path.is_dir():
        return any(os.path.isfile(each.with_suffix(_REFERENCE)) for each in _headers(path))
    return is_wfdb_part(path) and path.suffix.lower() not in (".dat", ".edf", ".mat")


def read_wfdb(path: Path, part: Part | None, _: Reading) -> Dataset:
    require("wfdb")
    files = [path]
    if path.is_dir():
        files = [header.with_suffix(_REFERENCE) for header in _headers(path)]
        unlabelled = [file.with_suffix(".hea") for file in files if not os.path.isfile(file)]
        warn_of_skipped(unlabelled, f"no {_REFERENCE} file with its annotations")
        files = list(filter(os.path.isfile, files))
    sides = sides_of(files, lambda file: role_of(file.parent.name))
    return read_sides(
        path, "t", part, files, sides, lambda its, problems: check_each(_recording, its, problems)
    )


def _headers(folder: Path) -> list[Path]:
    """List the records in the folder, and in its folders for training and testing."""
    parts = [each for each in entries(folder) if role_of(each.name) and each.is_dir()]
    return [file for each in (folder, *parts) for file in entries(each) if is_wfdb_header(file)]


def _recording(path: Path) -> Recording:
    import wfdb

    header = path.with_suffix(".hea")
    record = WfdbSamples(str(header), header, Reading())
    with explained(path, "not a WFDB annotation file"):
        found = wfdb.read_annotations(str(path.absolute()))
    rate = found.fs or record.rate  # annotations may be placed more finely than the frames
    end = (record.length or math.inf) / (record.rate or 1)
    marks = list(zip((found.sample / rate).tolist(), found.symbol, found.aux_note, strict=True))
    if not all(isinstance(symbol, str) for _, symbol, _ in marks):
        raise InputError(f"{path}: holds codes that WFDB does not define; give an annotation file")
    recording = Recording(str(header), header, source=str(path), points=True, counts="annotation")
    for event in sorted([*_beats(marks), *_rhythms(marks, end)], key=lambda event: event.start):
        if event.start < end:  # a record may be an excerpt of what was annotated
            recording.events.append(event._replace(end=min(event.end, end)))
    return recording


def _beats(marks: list[tuple[float, str, str]]) -> Iterator[Event]:
    edge = [(math.nan, "", "")]
    neighbours = zip(edge + marks, marks, marks[1:] + edge, strict=False)
    for number, ((start, before, _), (time, symbol, _), (end, after, _)) in enumerate(neighbours):
        if symbol not in _REMARKS:
            window = (start, end) if (before, after) == ("(", ")") else (time, time)
            yield Event(clean_label(symbol), *window, number + 1)


def _rhythms(marks: list[tuple[float, str, str]], end: float) -> Iterator[Event]:
    """Yield the rhythms. Their labels keep the bracket, so the rhythm "(N" is not the beat "N"."""
    changes = [(n, time, note) for n, (time, symbol, note) in enumerate(marks) if symbol == "+"]
    last = end if end < math.inf else max((time for time, _, _ in marks), default=0.0)
    ends = [time for _, time, _ in changes[1:]] + [last]
    for (number, start, note), until in zip(changes, ends, strict=False):
        if (label := clean_label(note.split("\0")[0])) and until > start:
            yield Event(label, start, until, number + 1)
