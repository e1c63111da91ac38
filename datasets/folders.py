"""Finding the data among the other things that folders hold."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from .densetrack import has_no_tracks, is_densetrack
from .errors import InputError, PathLike, warn
from .formats.signatures import UNSUPPORTED, tool_of
from .kinds import Kind, is_wfdb_part, kind_of
from .manifest import is_manifest
from .reading import Reading
from .table import is_table
from .tables import holds_samples, open_samples

_SYSTEM_NAME = re.compile(r"\.|~\$|(__MACOSX|__pycache__|@eaDir|\$RECYCLE\.BIN)$")
_BACKUP_NAME = re.compile(r"\.backup-\d+(\.|$)")  # as `runtime.output` gives them
_NOTE_NAME = re.compile(r"(read_?me.*|licen[cs]e|notes|generated)\.txt$", re.IGNORECASE)
_SURELY_TABLE = re.compile(r"\.[ct]sv(\.gz)?$", re.IGNORECASE)
_DOCUMENT_SUFFIXES = {
    *("", ".7z", ".bib", ".db", ".doc", ".docx", ".htm", ".html", ".ini", ".ipynb", ".json"),
    *(".lnk", ".md", ".odt", ".pdf", ".py", ".rar", ".rst", ".rtf", ".sh", ".srt"),
    *(".tar", ".unburst", ".url", ".xgtf", ".xml", ".yaml", ".yml", ".zip"),
}


def detect_kind(path: PathLike) -> Kind | None:
    """As `kind_of`, but text is opened: it is DenseTrack output, a table of samples, or None."""
    path = Path(path)
    if _NOTE_NAME.match(path.name):  # it may quote a header or a track
        return None
    if is_wfdb_part(path):
        return None
    if is_densetrack(path):
        return "descriptors"
    if is_table(path) and _table_role(path) != "samples":
        return None
    return kind_of(path)


def data_files(folder: Path, bad_tables: list[str] | None = None) -> list[Path]:
    """The data at any depth, relative to the folder. What may be unreadable data is mentioned.

    Given the list `bad_tables`, each unreadable CSV or TSV file is described there instead.
    """
    kinds = {file: detect_kind(folder / file) for file in walk(folder)}
    text = {file for file, kind in kinds.items() if kind and _is_text(file)}
    empty = {file for file in text if has_no_tracks(folder / file)}
    # A still video leaves an empty DenseTrack file, which only its neighbours tell from a note.
    if not any(kinds[file] == "descriptors" for file in text - empty):
        kinds |= dict.fromkeys(empty)
    doubtful = [
        folder / file
        for file, kind in kinds.items()
        if not kind and not _is_document(folder / file, among_text=bool(text - empty))
    ]
    if bad_tables is not None:
        bad = {file for file in doubtful if _SURELY_TABLE.search(file.name)}
        bad_tables += [f"{file}: {_why_unusable(file)}" for file in sorted(bad)]
        doubtful = [file for file in doubtful if file not in bad]
    if doubtful:
        warn_of_skipped(doubtful, _why_unusable(doubtful[0]))
    return [file for file, kind in kinds.items() if kind]


def walk(folder: Path, above: tuple[Path, ...] = ()) -> Iterator[Path]:
    """Every visible file, sorted and relative to the folder. Links are followed, but not round."""
    if (real := folder.resolve()) in above:
        return
    for entry in entries(folder):
        if entry.is_dir():
            yield from (entry.name / file for file in walk(entry, (*above, real)))
        else:
            yield Path(entry.name)


def entries(folder: Path) -> list[Path]:
    """What a folder holds, sorted, without what operating systems and editors leave there."""
    try:
        names = os.listdir(folder)
    except OSError as error:
        raise InputError(f"{folder}: {error.strerror}; give a folder that can be read") from None
    names = [name for name in names if not _BACKUP_NAME.search(name)]
    return [folder / name for name in sorted(names) if not _SYSTEM_NAME.match(name)]


def readable_entries(folder: Path) -> list[Path]:
    """A neighbour that cannot be read is no mistake of the user's."""
    return entries(folder) if os.path.isdir(folder) and os.access(folder, os.R_OK) else []


def warn_of_skipped(files: list[Path], cause: str) -> None:
    if files:
        others = f" and {len(files) - 1} more" if len(files) > 1 else ""
        warn(f"skipped {files[0]}{others}: {cause}")


def _is_text(path: Path) -> bool:
    return is_table(path) or path.suffix.lower() == ".gz"


def _is_document(path: Path, among_text: bool) -> bool:
    """Whether it is safe to skip this file without a word."""
    suffix = path.suffix.lower()
    if _NOTE_NAME.match(path.name) or suffix in _DOCUMENT_SUFFIXES or is_wfdb_part(path):
        return True
    if suffix in (".log", ".txt") and not among_text:
        return True
    return is_table(path) and _table_role(path) == "manifest"


def _table_role(path: Path) -> str:
    if tool_of(path) or is_manifest(path):
        return "manifest"
    return "samples" if holds_samples(path) else "unknown"


def _why_unusable(path: Path) -> str:
    try:
        if is_table(path):
            open_samples(path, Reading())
    except InputError as problem:
        return str(problem).removeprefix(f"{path}: ")
    unknown = "not a known kind of video, image, sound or table; convert it if it is data"
    return UNSUPPORTED.get(path.suffix.lower(), unknown)
