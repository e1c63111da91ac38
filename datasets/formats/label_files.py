"""Recordings with the label files of Audacity, Raven, BORIS or DAS: one file, or a folder."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from ...runtime.errors import collecting
from ..annotations import Dataset, Part, Recording
from ..checking import reported_at, timed_event
from ..csv_rows import open_table
from ..finder import Finder
from ..folders import detect_kind, is_manifest, is_result, tool_of, walk, warn_of_skipped
from ..kinds import kind_of
from ..reading import Reading
from ..splits import read_sides, role_of, sides_of
from ..text import first_lines
from ..verdicts import add_row, join_files, refuse_misnamed_verdicts
from .audacity import read_audacity
from .boris import read_boris
from .raven import read_raven

_UNNAMED = "event"
_DAS_COLUMNS = {"name", "start_seconds", "stop_seconds"}


def has_label_files(path: Path) -> bool:
    """Return whether this is a label file, or a folder to be read as one of label files.

    Class folders stay classes if fewer than half of their recordings have a label file.
    """
    if not path.is_dir():
        return _is_label_file(path, Finder(path.parent))
    if not (files := [path / file for file in walk(path) if tool_of(path / file)]):
        return False
    recordings = Finder(path).recordings()
    if not (labels := [file for file in files if not is_result(file)]):
        return not recordings  # a folder of nothing but results is read as labels
    classes = {file.parent for file in recordings if not role_of(file.parent.name)} - {path}
    if len(classes) < 2 or any(file.parent not in classes for file in labels):
        return True
    return 2 * len(labels) >= len(recordings)


def read_label_files(path: Path, part: Part | None, reading: Reading) -> Dataset:
    root = path if path.is_dir() else path.parent
    finder, files = Finder(root), [path]
    if path.is_dir():
        files = [root / file for file in walk(root) if _is_label_file(root / file, finder)]
        if labels := [file for file in files if not is_result(file)]:
            results = sorted(set(files) - set(labels))
            warn_of_skipped(results, "results of predict; to use them as labels, name the files")
            files = labels
    sides = sides_of(files, lambda file: role_of(*file.relative_to(root).parent.parts))
    dataset = read_sides(path, "t", part, files, sides, partial(_read, finder, reading))
    return dataset._replace(unlabelled=_unlabelled(finder, dataset, part) if path.is_dir() else ())


def _read(
    finder: Finder, reading: Reading, files: list[Path], problems: list[str]
) -> list[Recording]:
    readers: dict[str | None, Callable[..., list[Recording]]]
    readers = {"raven": read_raven, "boris": read_boris, "das": _read_das}
    recordings = []
    for file in files:
        with collecting(problems):
            recordings += readers.get(tool_of(file), read_audacity)(file, finder, problems, reading)
    # With one kind of event, people leave its name out.
    if not any(event.label for each in recordings for event in each.events):
        for each in recordings:
            each.events = [event._replace(label=_UNNAMED) for event in each.events]
    for each in recordings:
        problems += [
            f"{each.where(event)}: no label, though other events have one; add it"
            for event in each.events
            if not event.label
        ]
        each.events = [event for event in each.events if event.label]
    # Verdicts correct the other labels of their recording, so they come last.
    return join_files(sorted(recordings, key=lambda each: each.has_verdicts))


def _is_label_file(path: Path, finder: Finder) -> bool:
    """Return whether a tool saved this file, or it is other text named like a recording."""
    if tool_of(path):
        return True
    if path.suffix.lower() != ".txt" or not path.is_file():
        return False
    is_other = first_lines(path) and (detect_kind(path) or is_manifest(path))
    return not is_other and finder.named_like(path) is not None


def _unlabelled(finder: Finder, dataset: Dataset, part: Part | None) -> list[Path]:
    used = {recording.path for recording in dataset.recordings}
    kinds, folders = set(map(kind_of, used)), {file.parent for file in used}
    left = [file for file in finder.recordings() if file not in used and kind_of(file) in kinds]
    if part and dataset.splits:  # the other part's labels were not read
        return [file for file in left if file.parent in folders]
    return left


def _read_das(path: Path, finder: Finder, problems: list[str], *_: object) -> list[Recording]:
    """Read NAME_annotations.csv, which DAS, the Deep Audio Segmenter, saves beside NAME.wav."""
    recording = finder.recording_of(path)
    with open_table(path, "start_seconds") as table:
        rows = dict(table.rows(problems))
        recording.has_verdicts = recording.partial = "verdict" in table.columns
        refuse_misnamed_verdicts(path, list(rows.values()), set(table.columns) - _DAS_COLUMNS)
        for line, row in rows.items():
            typed = row["start_seconds"], row.get("stop_seconds", "")
            if typed[0].lower() in ("", "nan"):  # the row only declares a type of song
                continue
            with reported_at(f"{path}, line {line}", problems):
                event = timed_event(row.get("name", ""), table.seconds(typed), typed, line)
                add_row(recording, event, row.get("verdict", "yes"))
    return [recording]
