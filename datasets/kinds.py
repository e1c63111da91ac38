"""What a file holds, going by its name."""

import os
import re
from pathlib import Path
from typing import Literal, TypeAlias

from ..runtime.errors import PathLike

Kind: TypeAlias = Literal["video", "image", "sound", "table", "descriptors"]

DENSETRACK_SUFFIXES = (".features", ".features.gz")
SUFFIXES: dict[Kind, tuple[str, ...]] = {
    "video": (
        *(".3gp", ".avi", ".flv", ".gif", ".m2ts", ".m4v", ".mkv", ".mov", ".mp4", ".mpeg"),
        *(".mpg", ".mts", ".mxf", ".ogv", ".ts", ".webm", ".wmv"),
    ),
    "image": (
        *(".avif", ".bmp", ".jfif", ".jp2", ".jpe", ".jpeg", ".jpg", ".pbm", ".pgm", ".png"),
        *(".pnm", ".ppm", ".tif", ".tiff", ".webp"),
        *(".heic", ".heif"),  # cannot be read, but a phone's photos should be refused, not skipped
    ),
    "sound": (
        *(".aac", ".aif", ".aiff", ".caf", ".flac", ".m4a", ".mp3", ".oga", ".ogg", ".opus"),
        *(".w64", ".wav", ".wma"),
    ),
    "table": (
        *(".csv", ".tsv", ".txt", ".csv.gz", ".tsv.gz", ".txt.gz"),
        *(".dat", ".log", ".parquet", ".pq", ".hea", ".edf", ".bdf", ".h5", ".hdf5", ".slp"),
    ),
    "descriptors": (".npy", ".npz", ".fvecs", *DENSETRACK_SUFFIXES),
}
# These hold no recording, so they are skipped in a folder without a warning.
DOCUMENT_SUFFIXES = {
    *(".7z", ".bib", ".db", ".doc", ".docx", ".htm", ".html", ".ini", ".ipynb", ".json", ".lnk"),
    *(".md", ".odt", ".pdf", ".py", ".rar", ".rst", ".rtf", ".sh", ".srt", ".tar", ".unburst"),
    *(".url", ".xgtf", ".xml", ".yaml", ".yml", ".zip"),
}
_ANY_SUFFIX = "|".join(re.escape(suffix) for group in SUFFIXES.values() for suffix in group)
_ENDING = re.compile(rf"(?:{_ANY_SUFFIX}|\.gz)+$", re.IGNORECASE)


def kind_of(path: PathLike) -> Kind | None:
    """Return the kind that a file's suffix shows. `detect_kind` looks into text files too."""
    name = os.fspath(path).lower()
    return next((kind for kind, suffixes in SUFFIXES.items() if name.endswith(suffixes)), None)


def is_wfdb_header(path: Path) -> bool:
    return path.suffix.lower() == ".hea"


def is_wfdb_part(path: Path) -> bool:
    """Return whether this holds the signals or annotations of a WFDB header beside it."""
    may_be_part = path.suffix.lower() in (".dat", ".edf") or kind_of(path) is None
    return may_be_part and bool(path.suffix) and os.path.isfile(path.with_suffix(".hea"))


def bare_name(name: str) -> str:
    """Remove the suffixes of data files, so that a.avi, a.npz and a.avi.txt.gz all give a."""
    return _ENDING.sub("", name)


def is_table(path: Path) -> bool:
    return kind_of(path) == "table"
