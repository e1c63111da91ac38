"""Which tool saved a file of labels, going by how it starts."""

import re
from pathlib import Path
from typing import Literal, TypeAlias

from ..table import parse_number

Tool: TypeAlias = Literal["audacity", "raven", "boris"]

UNSUPPORTED = {
    ".textgrid": "Praat's TextGrid is not supported; export its intervals as a manifest",
    ".eaf": "ELAN's .eaf is not supported; export its tiers as a manifest",
    ".boris": "a BORIS project is not supported; export its aggregated events",
    ".aup3": "an Audacity project is not supported; export its sound and its labels",
    **dict.fromkeys((".xlsx", ".xls", ".ods"), "a spreadsheet is not supported; save it as CSV"),
}
_AUDACITY_LINE = re.compile(r"\s*(-?\d[-+\d.,eE]*) *\t *(-?\d[-+\d.,eE]*) *(?:\t[^\t]*)?\s*")
_PATH_COLUMN = re.compile(r"(^|[,;\t])\W*path\W*([,;\t]|$)", re.IGNORECASE)
_RAVEN_COLUMNS = re.compile(r"(?=.*begin time \(s\)).*end time \(s\)", re.IGNORECASE)
_BORIS_COLUMNS = re.compile(r"(?=.*behaviou?r\b).*(start \(s\)|media file)", re.IGNORECASE)


def tool_of(path: Path) -> Tool | None:
    """None also for an empty file, which only a recording of its name shows to be Audacity's."""
    if path.suffix.lower() not in (".txt", ".tsv", ".csv"):
        return None
    lines = first_lines(path)
    if any(map(_PATH_COLUMN.search, lines[:1])):
        return None
    if any(map(_RAVEN_COLUMNS.match, lines[:20])):
        return "raven"
    if any(map(_BORIS_COLUMNS.match, lines[:20])):
        return "boris"
    labels = [_AUDACITY_LINE.fullmatch(line) for line in lines if not line.startswith("\\")]
    times = [[parse_number(t.replace(",", ".")) for t in m.groups()] for m in labels if m]
    in_order = sum(start <= end for start, end in times)
    return "audacity" if labels and labels[0] and 2 * in_order >= len(labels) else None


def first_lines(path: Path) -> list[str]:
    """Those that are not blank, in ASCII alone: a wrong encoding is the reader's to name."""
    try:
        with path.open("rb") as file:
            text = file.read(4096).decode("ascii", "ignore").replace("\0", "")
    except OSError:
        return []
    return [line for line in text.splitlines() if line.strip()]
