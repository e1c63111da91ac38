"""The record of a search: its detections, and which files were searched, for how long, and how.

A CSV file of detections names only the files in which something was found. `predict` therefore
leaves the rest beside it, in FOUND.csv.review.json, for `count`, `audit` and `review`.
"""

import glob
import hashlib
import json
import math
import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ..datasets import Recording, read_dataset, read_windows
from ..datasets.annotations import (
    FOUND_TYPES,
    LABELLED,
    WINDOW_COLUMNS,
    Axes,
    Found,
    Search,
    Searched,
    band_of,
    found_at,
)
from ..datasets.checking import first_of
from ..datasets.columns import axes_of, open_manifest
from ..datasets.kinds import kind_of
from ..datasets.reading import Reading
from ..media.opening import KINDS, open_file
from ..reference.types import Floats
from ..runtime.errors import InputError, PathLike, check_each, raise_problems, warn
from ..runtime.output import write_atomically

_FORMAT = "unburst review"


class SearchRecord(NamedTuple):
    """What is known of a search. Paths are absolute, so that they hold from any folder."""

    name: str  # for messages
    axes: Axes = "t"
    detections: Sequence[Found] = ()  # a score is NaN if none was given
    near_misses: Sequence[Found] = ()
    files: Sequence[Searched] = ()  # without a saved record, their `end` is not known
    failed: Sequence[str] = ()  # the names of files that could not be searched
    labels: Sequence[str] = ()  # all that the model knows
    threshold: float | None = None
    kind: str | None = None  # of media, since some files can be read in two ways
    reading: Reading = Reading()

    @property
    def cut_axes(self) -> Axes:
        """The axes along which an audit cuts the files. Boxes in a video are cut only in time."""
        return "xy" if self.axes == "xy" else "t"

    def extents(self) -> Floats:
        """Return each file's whole window on the `cut_axes`."""
        if self.axes == "xy":
            return np.array([(0, 0, *file.size) for file in self.files], np.float64)
        return windows_on("t", self.files)


Detections: TypeAlias = PathLike | Sequence[Found] | SearchRecord


def open_record(found: Detections, **reading: Any) -> SearchRecord:
    """Read a CSV file of detections with its record, or take what `Localizer.predict` returned.

    `reading` options such as `rate` take the place of those that `predict` used.
    """
    if isinstance(found, SearchRecord):
        return found
    if isinstance(found, str | os.PathLike):
        return _from_file(Path(found), reading)
    return _from_results(found, Reading(**reading))


def open_for_counting(found: Detections, **reading: Any) -> SearchRecord:
    """Do as `open_record` does, but measure every file and drop detections below the threshold."""
    record = open_record(found, **reading)
    if not record.files:
        raise InputError(
            f"{record.name}: no rows, and no record of the files that were searched; run "
            "`unburst predict` with -o, which saves one"
        )
    if any(file.end == math.inf for file in record.files):
        warn(
            f"{record.name}: no record of its search, so only the files that it names count as "
            "searched; add a row with only the path for each other file, or use `predict -o`"
        )
        record = record._replace(files=check_each(partial(_measured, record), record.files))
    if record.failed:
        warn(
            f"{record.name}: predict failed on {first_of(record.failed)}; the counts and hours "
            "are those of the other files"
        )
    threshold = -math.inf if record.threshold is None else record.threshold
    counted = [each for each in record.detections if not each.score < threshold]
    if weak := len(record.detections) - len(counted):
        warn(f"{record.name}: {weak} below the search's threshold of {threshold:.3g} do not count")
    # A file may have been given to predict twice, by itself and through its folder.
    files = {file.path: file for file in reversed(record.files)}
    return record._replace(detections=[*dict.fromkeys(counted)], files=[*files.values()][::-1])


def read_labels(
    sources: PathLike | Sequence[PathLike], record: SearchRecord, remedy: str
) -> list[Recording]:
    """Read labels for the searched files, and refuse those on other axes than the detections."""
    data = read_dataset(sources, reading=record.reading)
    if data.axes != record.axes:
        raise InputError(
            f"{data.name} labels {LABELLED[data.axes]}, but {record.name} has "
            f"{LABELLED[record.axes]}; {remedy}"
        )
    return data.recordings


def windows_on(axes: Axes, rows: Sequence[Any]) -> Floats:
    """Return the windows (n, 2D) of annotations or detections, on these axes alone."""
    columns = WINDOW_COLUMNS[axes]
    ends = [[getattr(row, name) for name in columns] for row in rows]
    return np.reshape(np.array(ends, np.float64), (-1, len(columns)))


def write_record(
    search: Search,
    failed: Sequence[str],
    near_misses: Sequence[Found],
    threshold: float,
    kind: str,
    reading: Reading,
) -> bool:
    """Save the record beside the search's output, if that is a CSV file. Return whether it did."""
    output = search.output
    if output is None or output.suffix.lower() not in (".csv", ".tsv") or not output.is_file():
        return False
    links = {file.name: search.link(file) for file in search.files}
    content = {
        "format": _FORMAT,
        "sha256": _digest(output),
        "axes": search.axes,
        "threshold": threshold,
        "labels": search.labels,
        "kind": kind,
        "reading": asdict(reading),
        "files": [_file_entry(links[file.name], file) for file in search.files],
        "failed": failed,
        "near_misses": [
            (links[each.path], each.label, each.window, each.score, *(band_of(each) or ()))
            for each in near_misses
        ],
    }
    path, start = _record_path(output), f'{{"format": "{_FORMAT}"'.encode()
    _move_to_backup(output)
    try:
        is_foreign = path.exists() and not path.read_bytes().startswith(start)
        write_atomically(path, json.dumps(content).encode(), backup=is_foreign)
    except OSError as error:  # the results themselves are safe
        warn(f"{path}: {error.strerror}, so `count` and `review` will know only the detections")
        return False
    return True


def absolute(path: Path) -> str:
    """Return the absolute path. A link keeps its own name, whose suffix tells its kind."""
    return str(path.parent.resolve() / path.name)


def located(folder: Path, name: object) -> str:
    """Return the absolute path of a file that a list in this folder names, on any system."""
    return absolute(folder / str(name).replace("\\", "/"))


def _move_to_backup(found: Path) -> None:
    """Move the previous search's record beside the backup of its detections, for an audit."""
    with suppress(OSError, ValueError, LookupError, TypeError):
        earlier = json.loads(_record_path(found).read_bytes())["sha256"]
        for backup in found.parent.glob(f"{glob.escape(found.stem)}.backup-*{found.suffix}"):
            if not _record_path(backup).exists() and _digest(backup) == earlier:
                _record_path(found).replace(_record_path(backup))


def _measured(record: SearchRecord, file: Searched) -> Searched:
    media = open_file(file.path, record.kind, record.reading)
    media.place_on(record.axes)
    media.measure()
    return media.as_searched(file.name, file.path)


def _from_results(found: Sequence[Found], reading: Reading) -> SearchRecord:
    files = {name: Searched(name, Path(name)) for name in (each.path for each in found)}
    files |= {file.name: file for file in getattr(found, "searched", ())}
    files = {name: file._replace(path=Path(absolute(file.path))) for name, file in files.items()}
    kinds = (axes for axes, kind in FOUND_TYPES.items() if found and isinstance(found[0], kind))
    return SearchRecord(
        "detections",
        next(kinds, getattr(found, "axes", None) or "t"),
        [each._replace(path=str(files[each.path].path)) for each in found],
        files=list(files.values()),
        labels=getattr(found, "labels", ()),
        reading=reading,
    )


def _from_file(path: Path, reading: dict[str, Any]) -> SearchRecord:
    if not path.is_file() or kind_of(path) != "table":
        cause = "not a CSV file" if path.exists() else "no such file"
        raise InputError(f"{path}: {cause}; give what `unburst predict -o found.csv` wrote")
    saved, is_current = _read_record(path)
    listed = _read_detections(path, replace(saved.reading, **reading))
    if not saved.kind:
        return listed
    files = saved.files or listed.files  # an older record lists no files
    record = saved._replace(detections=listed.detections, files=files, reading=listed.reading)
    if is_current:
        return record
    # A file that was only corrected still comes from the same search.
    is_same_search = {file.path for file in listed.files} <= {file.path for file in saved.files}
    if is_same_search and saved.files:
        warn(f"{path} has changed since predict wrote it; it is taken to cover the same files")
        return record._replace(near_misses=())
    warn(f"{_record_path(path)}: {path.name} has changed since, so this record is not used")
    return listed


def _read_record(found: Path) -> tuple[SearchRecord, bool]:
    """Return the saved record or an empty one, and whether the CSV file is unchanged since."""
    if not (path := _record_path(found)).is_file():
        return SearchRecord(str(found)), False
    try:
        content = json.loads(path.read_bytes())
        axes = content["axes"]
        record = SearchRecord(
            str(found),
            axes,
            near_misses=[_near_miss(found.parent, axes, row) for row in content["near_misses"]],
            files=[_searched(found.parent, entry) for entry in content.get("files", ())],
            failed=[str(name) for name in content.get("failed", ())],
            labels=[str(label) for label in content["labels"]],
            threshold=float(content["threshold"]),
            kind=KINDS[content["kind"]].kind,
            reading=Reading(**content["reading"]),
        )
        return record, content["sha256"] == _digest(found)
    except (ValueError, LookupError, TypeError):
        warn(f"{path}: it is damaged, and is not used; run predict again")
        return SearchRecord(str(found)), False


def _file_entry(link: str, file: Searched) -> dict[str, Any]:
    origin = file.origin and file.origin.isoformat()
    facts = {key: getattr(file, key) for key in ("size", "rate", "kind", "start", "end", "holes")}
    return {"path": link, "origin": origin, **facts}


def _searched(folder: Path, entry: dict[str, Any]) -> Searched:
    width, height = entry["size"]
    return Searched(
        str(entry["path"]),
        Path(located(folder, entry["path"])),
        (int(width), int(height)),
        datetime.fromisoformat(entry["origin"]) if entry["origin"] else None,
        float(entry["rate"]),
        str(entry["kind"]),
        float(entry["start"]),
        float(entry["end"]),
        tuple((float(start), float(end)) for start, end in entry["holes"]),
    )


def _near_miss(folder: Path, axes: Axes, row: Sequence[Any]) -> Found:
    name, label, window, score, *hertz = row
    band = (float(hertz[0]), float(hertz[1])) if hertz else None
    path = located(folder, name)
    return found_at(axes, path, str(label), [*map(float, window)], float(score), band)


def _read_detections(path: Path, reading: Reading) -> SearchRecord:
    """Read the CSV file without its record. A row with only a path lists a file with no finding."""
    axes, scores = _read_scores(path)
    if not scores:
        return SearchRecord(str(path), axes, reading=reading)
    windows = read_windows(path, reading)
    found, files, problems = [], [], []
    for recording in windows.recordings:
        name = absolute(recording.path)
        files.append(Searched(recording.name, Path(name)))
        for row in recording.events:
            score, band = scores[row.line], band_of(row)
            found.append(found_at(axes, name, row.label, row.window, score, band))
            if not row.label:
                problems.append(f"{windows.where(recording, row)}: no label; add one")
    raise_problems(problems)
    return SearchRecord(str(path), axes, list(dict.fromkeys(found)), files=files, reading=reading)


def _read_scores(path: Path) -> tuple[Axes, dict[int, float]]:
    """Return the file's axes, and the score on each line."""
    scores, problems = {}, list[str]()
    with open_manifest(path) as table:
        axes = axes_of(table)
        if "path" in table.columns and not axes:
            raise InputError(
                f"{path}: labels whole files, and this is only for events and boxes; to count the "
                "files of each label, use `predict --summary`"
            )
        for line, row in table.rows(problems):
            cell = row.get("score") or row.get("confidence", "")
            scores[line] = float(table.numbers([cell])[0]) if cell else math.nan
            if cell and not math.isfinite(scores[line]):
                problems.append(f"{path}, line {line}: the score {cell!r} is no number; correct it")
    raise_problems(problems)
    return axes or "t", scores


def _record_path(found: Path) -> Path:
    return found.with_name(f"{found.name}.review.json")


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
