"""Telling apart what folders hold: recordings, label files, results and clutter."""

import hashlib
import itertools
import json
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path, PurePath

from ..runtime.errors import InputError, PathLike, held_warnings, warn
from .checking import first_of
from .columns import axes_of, is_summary, open_manifest
from .csv_rows import Table
from .densetrack import is_densetrack
from .kinds import DOCUMENT_SUFFIXES, Kind, is_table, is_wfdb_part, kind_of
from .reading import Reading
from .tables import ONLY_SAMPLES, open_samples
from .tables.channels import CLOCK, says
from .tables.header import Header, is_value, read_header
from .text import first_lines, parse_decimal, remembered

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
_HEADERS = {
    "raven": re.compile(r"(?=.*begin time \(s\)).*end time \(s\)", re.IGNORECASE),
    "boris": re.compile(r"(?=.*behaviou?r\b).*(start \(s\)|media file)", re.IGNORECASE),
    "das": re.compile(r"(?=.*\bname\b)(?=.*\bstart_seconds).*\bstop_seconds", re.IGNORECASE),
}
_TOOLS, _DENSETRACK = ("audacity", *_HEADERS), ("densetrack", "empty")
_MANIFEST_WORD = re.compile("path|label", re.IGNORECASE)
_STARTS = re.compile(r"(?:start|begin|onset)(?:_?time)?(?:_\W*m?s\W*)?|xmin")
_ENDS = re.compile(r"(?:end|stop|offset)(?:_?time)?(?:_\W*m?s\W*)?|xmax")
_OF_MANIFESTS = ("path", "label", "group", "score", "verdict", "")
# These show that predict wrote a file. Audacity's format has no place for such a mark, so a
# hidden file in each folder lists the results there: see `outputs.note_results`.
RESULTS_LIST = ".unburst-results.jsonl"
COCO_RESULT_INFO = {"description": "unburst results"}
RAVEN_RESULT_COLUMNS = (
    *("Selection", "View", "Channel", "Begin Time (s)", "End Time (s)", "Low Freq (Hz)"),
    *("High Freq (Hz)", "Begin File", "Annotation", "Score"),
)
_RESULT_STARTS = "\t".join(RAVEN_RESULT_COLUMNS), json.dumps({"info": COCO_RESULT_INFO})[:-1]
_BLOCK, _BLOCKS = 2**16, 16  # the size and number of the blocks that a fingerprint reads
_SYSTEM_NAME = re.compile(r"\.|~\$|(__MACOSX|__pycache__|@eaDir|\$RECYCLE\.BIN)$")
_BACKUP_NAME = re.compile(r"\.backup-\d+(\.|$)")  # as `runtime.output` gives them
_NOTE_NAME = re.compile(
    r"(read_?me.*|licen[cs]e|notes|generated)\.txt$|(.*_definitions|BirdNET_analysis_params)\.csv$",
    re.IGNORECASE,
)
_SURELY_TABLE = re.compile(r"\.[ct]sv(\.gz)?$", re.IGNORECASE)


def detect_kind(path: PathLike) -> Kind | None:
    """Return the kind of data in a file. Unlike `kind_of`, it gives None for labels and notes."""
    path = Path(path)
    if _NOTE_NAME.match(path.name) or is_wfdb_part(path):  # a note may quote a header or a track
        return None
    if not _is_text(path):
        return kind_of(path)
    content = _content_of(path)
    return "table" if content == "samples" else "descriptors" if content in _DENSETRACK else None


def tool_of(path: Path) -> str | None:
    """Return the name of the tool that saved this file of labels. An empty file gives None."""
    content = _content_of(path) if path.suffix.lower() in (".txt", ".tsv", ".csv") else ""
    return "raven" if content == "raven results" else content if content in _TOOLS else None


def is_manifest(path: Path) -> bool:
    return is_table(path) and _content_of(path) == "manifest"


def holds_samples(path: Path) -> bool:
    """Return whether this is a table of samples, and not a manifest or a note."""
    return is_table(path) and _content_of(path) == "samples"


@remembered(200_000)
def _content_of(path: Path) -> str:
    """Name what a table or another text file holds. Each file is opened once for all questions."""
    if path.suffix.lower() in ONLY_SAMPLES:
        return "samples"
    lines = first_lines(path)
    if is_densetrack(path):
        return "densetrack" if lines else "empty"
    if not is_table(path):
        return ""
    if tool := _tool_that_wrote(lines):
        return "raven results" if tool == "raven" and _starts_as_result(lines) else tool
    has_paths = False
    if any(map(_MANIFEST_WORD.search, lines)):  # spares a search for the header
        with suppress(InputError), held_warnings(), open_manifest(path) as table:
            if (has_paths := "path" in table.columns) and _labels_files(table):
                return "manifest"
    with suppress(InputError):
        if _are_samples(read_header(path)):
            return "samples"
    return "manifest" if has_paths else ""


def _labels_files(table: Table) -> bool:
    """Return whether the table is a manifest. A table of samples may also have a `path`."""
    files = {row["path"] for _, row in itertools.islice(table.rows([]), 200)}
    lists_files = all(map(kind_of, files - {""})) and (len(files) > 1 or bool(axes_of(table)))
    is_labelled = "label" in table.columns and "time" not in table.columns
    return is_summary(table.columns) or (lists_files and is_labelled)


def _are_samples(header: Header) -> bool:
    """Return whether the rows are measurements, and not windows or a list of files or people."""
    names = header.names
    if any(map(_STARTS.fullmatch, names)) and any(map(_ENDS.fullmatch, names)):
        return False
    columns = dict(zip(names, zip(*header.rows, strict=True), strict=False))
    numeric = {name for name, cells in columns.items() if any(map(is_value, cells))}
    clocks = {name for name in numeric if says(CLOCK, name)}
    lists = {n for n in set(columns) - numeric if 2 * len(set(columns[n])) > len(header.rows)}
    if "path" not in names:
        return bool(clocks or (numeric and not lists))
    is_list = "path" in lists and ("label" in names or not clocks)
    return bool(numeric - clocks - set(_OF_MANIFESTS)) and not is_list


def _starts_as_result(lines: list[str]) -> bool:
    header = "".join(lines[:1])
    return header.startswith(_RESULT_STARTS) and "verdict" not in header.lower()


def _tool_that_wrote(lines: list[str]) -> str | None:
    if any(map(_PATH_COLUMN.search, lines[:1])):
        return None
    for tool, header in _HEADERS.items():
        if any(map(header.match, lines[:20])):
            return tool
    labels = [_AUDACITY_LINE.fullmatch(line) for line in lines if not line.startswith("\\")]
    in_order = sum(parse_decimal(m[1]) <= parse_decimal(m[2]) for m in labels if m)
    return "audacity" if labels and labels[0] and 2 * in_order >= len(labels) else None


def is_result(path: Path) -> bool:
    """Return whether predict wrote this file in a labelling tool's format. It is then no label."""
    if path.suffix.lower() == ".json":
        return _starts_as_result(first_lines(path))
    return (is_table(path) and _content_of(path) == "raven results") or is_unedited_result(path)


def is_unedited_result(path: Path) -> bool:
    """Return whether the folder's list of results has this file, with its present content."""
    noted = _noted_results(path.parent / RESULTS_LIST).get(path.name, {})
    return bool(noted) and os.path.isfile(path) and content_hash(path.read_bytes()) in noted


def noted_recording(result: Path) -> Path | None:
    """Return the recording that this result was last written for, if it is still there."""
    links = list(_noted_results(result.parent / RESULTS_LIST).get(result.name, {}).values())
    return next(filter(os.path.isfile, (result.parent / link for link in links[-1:])), None)


@remembered(8)
def _noted_results(listed: Path) -> dict[str, dict[str, str]]:
    """Return the path of each result's recording, by the result's name and then by its hash."""
    noted: dict[str, dict[str, str]] = {}
    for line in listed.read_bytes().splitlines() if os.path.isfile(listed) else ():
        with suppress(ValueError, TypeError):  # a run was stopped, and never wrote this result
            name, content, link = map(str, json.loads(line))
            noted.setdefault(name, {}).pop(content, None)  # so that the latest comes last
            noted[name][content] = link
    return noted


def content_hash(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


def fingerprint(path: Path) -> str:
    """Return a short text that identifies a recording, from its size and a megabyte of it."""
    size = path.stat().st_size
    digest = hashlib.sha256(str(size).encode())
    with path.open("rb") as file:
        for number in range(_BLOCKS):
            file.seek(max(size - _BLOCK, 0) * number // (_BLOCKS - 1))
            digest.update(file.read(_BLOCK))
    return "h" + digest.hexdigest()[:16]  # the letter keeps spreadsheets from seeing a number


def data_files(folder: Path, bad_tables: list[str] | None = None) -> list[Path]:
    """List the data files at any depth, relative to the folder, and warn of unreadable ones.

    If `bad_tables` is given, each unreadable CSV or TSV file is described there instead.
    """
    kinds = {file: detect_kind(folder / file) for file in walk(folder)}
    twins = twins_of(file for file in kinds if kinds[file])
    kinds = {file: kind for file, kind in kinds.items() if file not in twins}
    text = {file for file, kind in kinds.items() if kind and _is_text(file)}
    empty = {file for file in text if _content_of(folder / file) == "empty"}
    # A still video gives an empty DenseTrack file. It counts only if other DenseTrack files exist.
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


def twins_of(files: Iterable[Path]) -> set[Path]:
    """Return the .h5 twins that DeepLabCut saves beside these CSV files, so they can be skipped."""
    return {file.with_suffix(".h5") for file in files if file.suffix == ".csv"}


def walk(folder: Path, above: tuple[Path, ...] = ()) -> Iterator[Path]:
    """Yield every visible file, sorted and relative to the folder. Links are followed once."""
    if (real := folder.resolve()) in above:
        return
    for entry in entries(folder):
        if entry.is_dir():
            yield from (entry.name / file for file in walk(entry, (*above, real)))
        else:
            yield Path(entry.name)


def entries(folder: Path) -> list[Path]:
    """List a folder in order, without backups and what operating systems leave there."""
    try:
        names = os.listdir(folder)
    except OSError as error:
        raise InputError(f"{folder}: {error.strerror}; give a folder that can be read") from None
    names = [name for name in names if not _BACKUP_NAME.search(name)]
    return [folder / name for name in sorted(names) if not _SYSTEM_NAME.match(name)]


def readable_entries(folder: Path) -> list[Path]:
    """List a folder as `entries` does, but take a missing or unreadable one as empty."""
    return entries(folder) if os.path.isdir(folder) and os.access(folder, os.R_OK) else []


def parent_of(folder: Path) -> Path:
    """Return the folder above, also for "." and ".."."""
    return Path(os.path.normpath(folder / os.pardir))


def without_shared_folders(folders: Sequence[PurePath]) -> list[Path]:
    """Make absolute folders relative to the one that holds them all. A drive becomes a folder."""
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
    """Return whether it is safe to skip this file without a warning."""
    suffix = path.suffix.lower()
    if _NOTE_NAME.match(path.name) or suffix in {"", *DOCUMENT_SUFFIXES} or is_wfdb_part(path):
        return True
    if suffix in (".log", ".txt") and not among_text:
        return True
    return is_manifest(path) or bool(tool_of(path))


def _why_unusable(path: Path) -> str:
    try:
        if is_table(path):
            open_samples(path, Reading())
    except InputError as problem:
        return str(problem).removeprefix(f"{path}: ")
    unknown = "not a known kind of video, image, sound or table; convert it if it is data"
    return UNSUPPORTED.get(path.suffix.lower(), unknown)


def name_of(folder: Path) -> str:
    """Return the folder's name, also for "." and ".."."""
    return os.path.basename(os.path.abspath(folder))
