"""Recordings with the label files of Audacity, Raven or BORIS: one such file, or a folder."""

from functools import partial
from pathlib import Path

from ..annotations import Dataset, Part, Recording
from ..errors import InputError, collecting
from ..finder import Finder
from ..folders import detect_kind, walk, warn_of_skipped
from ..kinds import Kind, kind_of
from ..manifest import is_manifest
from ..splits import read_sides, role_of, sides_of
from ..verdicts import join_files
from .audacity import read_audacity
from .boris import read_boris
from .raven import read_raven
from .signatures import UNSUPPORTED, Tool, first_lines, tool_of
from .timed import find_own

_KINDS: tuple[Kind, ...] = ("sound", "video", "table", "descriptors")
_READERS = {"audacity": read_audacity, "raven": read_raven, "boris": read_boris}
_UNNAMED = "event"


def is_label_file(tool: Tool, path: Path) -> bool:
    if tool == "audacity" and _is_named_as_track(path, Finder(path.parent, _KINDS)):
        return True
    return tool_of(path) == tool


def is_label_folder(folder: Path) -> bool:
    """A few label files among the recordings in subfolders leave those folders classes."""
    files = [folder / file for file in walk(folder)] if folder.is_dir() else []
    if not (labels := set(filter(tool_of, files))):
        return False
    recordings = Finder(folder, _KINDS).files
    classes = {file.parent for file in recordings} - {folder}
    return 2 * len(labels) >= len(recordings) or any(f.parent not in classes for f in labels)


def read_label_files(path: Path, part: Part | None, *_: object) -> Dataset:
    root = path if path.is_dir() else path.parent
    finder = Finder(root, _KINDS)
    present = [root / file for file in walk(root)] if path.is_dir() else [path]
    files = [file for file in present if tool_of(file) or _is_named_as_track(file, finder)]
    sides = sides_of(files, lambda file: role_of(*file.relative_to(root).parent.parts))
    dataset = read_sides(path, "t", part, files, sides, partial(_read, finder))
    if path.is_dir() and not dataset.problems:
        _warn_of_unlabelled(finder, dataset, part)
    return dataset


def refuse_unsupported(path: Path, *_: object) -> Dataset:
    raise InputError(f"{path}: {UNSUPPORTED[path.suffix.lower()]}")


def _read(finder: Finder, files: list[Path], problems: list[str]) -> list[Recording]:
    recordings = []
    for file in files:
        with collecting(problems):
            recordings += _READERS[tool_of(file) or "audacity"](file, finder, problems)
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
    return join_files(recordings)


def _is_named_as_track(path: Path, finder: Finder) -> bool:
    """A text that bears a recording's name is its label track, even if empty or mistyped."""
    if path.suffix.lower() != ".txt" or not path.is_file() or tool_of(path):
        return False
    is_other = first_lines(path) and (detect_kind(path) or is_manifest(path))
    return not is_other and find_own(path, finder) is not None


def _warn_of_unlabelled(finder: Finder, dataset: Dataset, part: Part | None) -> None:
    used = {recording.path for recording in dataset.recordings}
    kinds, folders = set(map(kind_of, used)), {file.parent for file in used}
    left = [file for file in finder.files if file not in used and kind_of(file) in kinds]
    if part and dataset.splits:  # the other part's labels were not read
        left = [file for file in left if file.parent in folders]
    warn_of_skipped(left, "no label file; save an empty NAME.txt to use it as background")
