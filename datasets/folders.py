"""Telling apart what folders hold: recordings, label files, results and clutter."""

import functools
import hashlib
import json
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path, PurePath
from typing import Literal, TypeAlias

from ..runtime.errors import InputError, PathLike, warn
from .checking import first_of
from .columns import is_manifest
from .densetrack import has_no_tracks, is_densetrack
from .kinds import Kind, is_wfdb_part, kind_of
from .reading import Reading
from .table import is_table, parse_number
from .tables import holds_samples, open_samples
from .text import head_lines

Tool: TypeAlias = Literal["audacity", "raven", "boris", "das"]

UNSUPPORTED = {
    ".textgrid": "Praat's TextGrid is not supported; export its intervals as a manifest",
    ".eaf": "ELAN's .eaf is not supported; export its tiers as a manifest",
    ".boris": "a BORIS project is not supported; export its aggregated events",
    ".aup3": "an Audacity project is not supported; export its sound and its labels",
    **dict.fromkeys((".xlsx", ".xls", ".ods"), "a spreadsheet is not supported; save it as CSV"),
}
# Other cells, such as BirdNET's confidence, may follow a label that is no number.
_AUDACITY_LINE = re.compile(
    r"\s*(-?\d[-+\d.,eE]*) *\t *(-?\d[-+\d.,eE]*) *(?:\t[^\t]*|\t[^\W\d].*)?\s*"
)
_PATH_COLUMN = re.compile(r"(^|[,;\t])\W*path\W*([,;\t]|$)", re.IGNORECASE)
_HEADERS: dict[Tool, re.Pattern[str]] = {
    "raven": re.compile(r"(?=.*begin time \(s\)).*end time \(s\)", re.IGNORECASE),
    "boris": re.compile(r"(?=.*behaviou?r\b).*(start \(s\)|media file)", re.IGNORECASE),
    "das": re.compile(r"(?=.*\bname\b)(?=.*\bstart_seconds).*\bstop_seconds", re.IGNORECASE),
}
# These show that predict wrote a file. Audacity's format has no place for such a mark, so a
# hidden file in each folder lists the results there: see `results.note_results`.
RESULTS_LIST = ".unburst-results.jsonl"
COCO_RESULT_INFO = {"description": "unburst results"}
RAVEN_RESULT_COLUMNS = (
    *("Selection", "View", "Channel", "Begin Time (s)", "End Time (s)", "Low Freq (Hz)"),
    *("High Freq (Hz)", "Begin File", "Annotation", "Score"),
)
_RESULT_STARTS = "\t".join(RAVEN_RESULT_COLUMNS), json.dumps({"info": COCO_RESULT_INFO})[:-1]
_BLOCK, _BLOCKS = 2**16, 16  # of a fingerprint
_SYSTEM_NAME = re.compile(r"\.|~\$|(__MACOSX|__pycache__|@eaDir|\$RECYCLE\.BIN)$")
_BACKUP_NAME = re.compile(r"\.backup-\d+(\.|$)")  # as `runtime.output` gives them
_NOTE_NAME = re.compile(
    r"(read_?me.*|licen[cs]e|notes|generated)\.txt$|(.*_definitions|BirdNET_analysis_params)\.csv$",
    re.IGNORECASE,
)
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


def tool_of(path: Path) -> Tool | None:
    """The tool that saved this file of labels. An empty file gives None."""
    if path.suffix.lower() not in (".txt", ".tsv", ".csv"):
        return None
    lines = first_lines(path)
    if any(map(_PATH_COLUMN.search, lines[:1])):
        return None
    for tool, header in _HEADERS.items():
        if any(map(header.match, lines[:20])):
            return tool
    labels = [_AUDACITY_LINE.fullmatch(line) for line in lines if not line.startswith("\\")]
    times = [[parse_number(t.replace(",", ".")) for t in m.groups()] for m in labels if m]
    in_order = sum(start <= end for start, end in times)
    return "audacity" if labels and labels[0] and 2 * in_order >= len(labels) else None


def first_lines(path: Path) -> list[str]:
    """The first lines that are not blank.

    Of a file that is not UTF-8 they have the ASCII letters, so that its reader can name the fault.
    """
    try:
        lines: Sequence[str] = head_lines(path)
    except InputError:
        lines = []
        with suppress(OSError), path.open("rb") as file:
            lines = file.read(4096).decode("ascii", "ignore").splitlines()
    return [line.replace("\0", "")[:4096] for line in lines if line.strip("\0 \t")]


def is_result(path: Path) -> bool:
    """Whether predict wrote this file in a labelling tool's format. Such files are no labels."""
    if path.suffix.lower() == ".json" or tool_of(path) == "raven":
        header = "".join(first_lines(path)[:1])
        if header.startswith(_RESULT_STARTS) and "verdict" not in header.lower():
            return True
    return is_unedited_result(path)


def is_unedited_result(path: Path) -> bool:
    """Whether the folder's list of results has this file, with its present content."""
    noted = _noted_results(path.parent).get(path.name, {})
    return bool(noted) and os.path.isfile(path) and content_hash(path.read_bytes()) in noted


def noted_recording(result: Path) -> Path | None:
    """The recording for which predict last wrote a file of this name, if it is still there."""
    links = list(_noted_results(result.parent).get(result.name, {}).values())
    return next(filter(os.path.isfile, (result.parent / link for link in links[-1:])), None)


def _noted_results(folder: Path) -> dict[str, dict[str, str]]:
    """By the name of each result and the hash of its content, the path of its recording."""
    try:
        status = (file := folder / RESULTS_LIST).stat()
    except OSError:
        return {}
    return _read_results_list(file.absolute(), status.st_mtime_ns, status.st_size)


@functools.lru_cache(maxsize=8)
def _read_results_list(file: Path, *_version: int) -> dict[str, dict[str, str]]:
    noted: dict[str, dict[str, str]] = {}
    for line in file.read_bytes().splitlines():
        with suppress(ValueError, TypeError):  # a run was stopped, and never wrote this result
            name, content, link = map(str, json.loads(line))
            noted.setdefault(name, {}).pop(content, None)  # so that the latest comes last
            noted[name][content] = link
    return noted


def content_hash(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


def fingerprint(path: Path) -> str:
    """A short text that tells a recording from others, from its size and a megabyte of it."""
    size = path.stat().st_size
    digest = hashlib.sha256(str(size).encode())
    with path.open("rb") as file:
        for number in range(_BLOCKS):
            file.seek(max(size - _BLOCK, 0) * number // (_BLOCKS - 1))
            digest.update(file.read(_BLOCK))
    return "h" + digest.hexdigest()[:16]  # the letter keeps spreadsheets from seeing a number


def data_files(folder: Path, bad_tables: list[str] | None = None) -> list[Path]:
    """The data at any depth, relative to the folder. What may be unreadable data is mentioned.

    Given the list `bad_tables`, each unreadable CSV or TSV file is described there instead.
    """
    kinds = {file: detect_kind(folder / file) for file in walk(folder)}
    # DeepLabCut saves each track twice, and its events must not be counted twice.
    twins = {file.with_suffix(".h5") for file in kinds if file.suffix == ".csv" and kinds[file]}
    kinds = {file: kind for file, kind in kinds.items() if file not in twins}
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
    """Every visible file, sorted and relative to the folder. Links are followed, but no loops."""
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
    """As `entries`, but a folder that is missing or cannot be read counts as empty."""
    return entries(folder) if os.path.isdir(folder) and os.access(folder, os.R_OK) else []


def parent_of(folder: Path) -> Path:
    """The folder above, also for "." and ".."."""
    return Path(os.path.normpath(folder / os.pardir))


def without_shared_folders(folders: Sequence[PurePath]) -> list[Path]:
    """Absolute folders, relative to the one that holds them all. Drives become folders: C, D."""
    parts = [(re.sub(r"\W+", "_", each.anchor).strip("_"), *each.parts[1:]) for each in folders]
    differs = [len(set(names)) > 1 for names in zip(*parts, strict=False)]
    shared = [*differs, True].index(True)
    return [Path(*each[shared:]) for each in parts]


def warn_of_skipped(files: list[Path], cause: str) -> None:
    if files:
        warn(f"skipped {first_of(files)}: {cause}")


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
