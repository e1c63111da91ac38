"""What a folder holds for `unburst label`: recordings of one kind, and existing label files."""

import os
import unicodedata
from collections import defaultdict
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from ..datasets import detect_kind, kind_of
from ..datasets.columns import open_manifest
from ..datasets.folders import is_manifest, is_result, tool_of, walk
from ..datasets.formats import format_of
from ..datasets.kinds import is_table
from ..datasets.text import open_text
from ..media.opening import kind_of_file
from ..runtime.errors import InputError

# The kinds of media by the words of --kind. Between equally common kinds, the first is taken.
KINDS = {"sound": "sound", "tables": "sequence", "video": "video", "photos": "image"}


class Folder:
    """`files` has the recordings, by their names in the folder. Nothing else is ever served."""

    def __init__(self, path: Path, kind: str | None) -> None:
        if not path.is_dir():
            cause = "not a folder" if path.exists() else "no such folder"
            raise InputError(f"{path}: {cause}; give the folder that holds the recordings")
        self.path, self.notes = path.resolve(), list[str]()
        self._all = [self.path / file for file in walk(self.path)]
        by_kind = _by_kind(self._all, KINDS.get(kind or ""))
        word = kind or max(KINDS, key=lambda word: len(by_kind[KINDS[word]]))
        self.kind = KINDS[word]
        if not by_kind[self.kind]:
            raise InputError(
                f"{path}: no {kind or 'sound, tables, video or photos'} in this folder; give the "
                "folder that holds the recordings"
            )
        self.notes += [
            f"The folder also has {other} ({len(by_kind[its]):,}); to label those instead, run "
            f"unburst label with --kind {other}"
            for other, its in KINDS.items()
            if by_kind[its] and not kind and other != word
        ]
        start = len(os.path.join(self.path, ""))
        named = {str(file)[start:].replace(os.sep, "/"): file for file in by_kind[self.kind]}
        self.files = {name: file for name, file in named.items() if _can_be_written(name)}
        if odd := len(named) - len(self.files):
            self.notes.append(f"Left out: {odd} files whose names are not UTF-8; rename them")
        self._names = {_key(file): name for name, file in self.files.items()}

    def file(self, name: str) -> Path:
        if name not in self.files:
            raise InputError(f"the folder has no recording {name!r}")
        return self.files[name]

    def name_of(self, path: Path) -> str | None:
        """Return the name of the recording at this absolute path, if it is one of the folder's."""
        return self._names.get(_key(path)) or self._real_names.get(os.path.realpath(path))

    @cached_property
    def label_sources(self) -> list[Path]:
        """What `train` can read here: manifests, and the folder for a tool's label files."""
        recordings = set(self.files.values())
        others = [file for file in self._all if file not in recordings]
        manifests = [file for file in others if file.is_file() and _is_manifest_of_labels(file)]
        if len(manifests) < len(others) and format_of(self.path).name != "classes":
            return [self.path, *manifests]
        # A few label files among many recordings do not make the folder a data set.
        return [*(file for file in others if tool_of(file) and not is_result(file)), *manifests]

    @cached_property
    def _real_names(self) -> dict[str, str]:
        return {os.path.realpath(file): name for name, file in self.files.items()}


def _by_kind(files: list[Path], wanted: str | None) -> defaultdict[str | None, list[Path]]:
    """Sort files by their suffixes. Of the tables that begin alike, only one is examined."""
    by_kind, is_log = defaultdict(list), dict[object, bool]()
    for file in files:
        if kind_of(file) != "table":
            is_ambiguous = wanted and kind_of(file) in ("video", "descriptors")
            by_kind[kind_of_file(file, wanted) if is_ambiguous else kind_of(file)].append(file)
            continue
        if (likeness := _first_line(file) or file) not in is_log:
            is_log[likeness] = detect_kind(file) == "table"
        if is_log[likeness]:
            by_kind["sequence"].append(file)
    return by_kind


def _first_line(file: Path) -> str:
    """Return the first line of a CSV file, and nothing for a table that may be binary or a note."""
    if file.name.lower().removesuffix(".gz").endswith((".csv", ".tsv")):
        with suppress(InputError), open_text(file, "a table") as lines:
            return next(lines, "")
    return ""


def _is_manifest_of_labels(file: Path) -> bool:
    """Detections, counts and the sample of an audit are manifests too, but no person's labels."""
    if not (is_table(file) and is_manifest(file)):
        return False
    with open_manifest(file) as table:
        columns = set(table.columns)
    is_output = {"score", "confidence", "count"} & columns and "verdict" not in columns
    return "label" in columns and not is_output and "audit" not in columns


def _key(path: Path) -> str:
    """macOS stores an accent apart from its letter, and a keyboard gives both in one."""
    return unicodedata.normalize("NFC", os.path.normpath(path))


def _can_be_written(name: str) -> bool:
    return not any("\ud800" <= character <= "\udfff" for character in name)
