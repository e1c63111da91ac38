"""A manifest's header: whether a table is a manifest, and what its columns say is labelled."""

import itertools
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ..runtime.errors import InputError
from .annotations import Axes, window_columns
from .csv_rows import named_rows
from .kinds import kind_of
from .table import Table, is_table, open_table
from .tables import holds_samples
from .text import head_lines

SUMMARY_COLUMNS = ("path", "label", "count", "duration")

_CONTENT: dict[Axes | None, str] = {
    None: "whole files",
    "t": "events, with times in seconds,",
    "xy": "boxes, with corners in pixels,",
    "txy": "boxes in time, in seconds and pixels,",
}
_OTHER_NAMES = {
    "path": re.compile(r"(file|video|image|audio|sound|recording|clip)(_?(file|name|path))*"),
    "start": re.compile(r"start_?(time|s|\(s\)|time_\(s\))"),
    "end": re.compile(r"(end|stop)_?(time|s|\(s\)|time_\(s\))|stop"),
    "verdict": re.compile(r"verdicts?\W*(?:_?\(.*\))?"),
}
_MANIFEST_WORD = re.compile("path|label", re.IGNORECASE)
_START_LIKE = re.compile(r"(?:^|_)(?:start|begin|onset|from)")
_END_LIKE = re.compile(r"(?:^|_)(?:end|stop|offset|duration|to$)")

# These match names from which all but letters and digits is removed.
_BOX = r"(?:b|bnd|bounding)?box(?:es)?"
_TRIMMINGS = re.compile(rf"^(?:{_BOX}|bb|roi|rect|region)(?=.)|(?:px|pixels?|norm|rel)$")
_SIDE = r"(?:min|max|c|center|centre|mid|tl|br|start|end|top|bottom|left|right|upper|lower|\d)*"
_X_LIKE = re.compile(rf"{_SIDE}x{_SIDE}|left|right|(?:min|max)col|col(?:min|max)")
_Y_LIKE = re.compile(rf"{_SIDE}y{_SIDE}|top|bottom|(?:min|max)row|row(?:min|max)")
_SIZE_LIKE = re.compile(r"w|h|width|height")
_BOX_ALONE = re.compile(rf"[xy](?:min|max)|{_BOX}\d?")


def is_summary(columns: list[str]) -> bool:
    """Whether `predict --summary` wrote this table. That of boxes has no duration."""
    return tuple(columns) in (SUMMARY_COLUMNS, SUMMARY_COLUMNS[:3])


def usual_names(columns: list[str]) -> list[str]:
    """Rename a column such as `filename` to `path`, if it is the only one that fits."""
    for usual, pattern in _OTHER_NAMES.items():
        if usual not in columns and len(found := list(filter(pattern.fullmatch, columns))) == 1:
            columns = [usual if name == found[0] else name for name in columns]
    return columns


def axes_of(table: Table) -> Axes | None:
    """The axes that the columns label, or None if they label whole files.

    Misnamed columns count, so that they are reported and not passed over as remarks.
    """
    boxes = _box_like(table)
    rest = [name for name in table.columns if name not in boxes]
    misnamed = all(any(map(like.search, rest)) for like in (_START_LIKE, _END_LIKE))
    if misnamed or "start" in rest or "end" in rest:
        return "txy" if boxes else "t"
    return "xy" if boxes else None


def check_columns(table: Table, axes: Axes | None, first: tuple[str, ...]) -> None:
    """Refuse a table that lacks the `first` columns, or those of a window on these axes."""
    needed = first + (window_columns(axes) if axes else ())
    if missing := [name for name in needed if name not in table.columns]:
        remedy = f"a manifest of {_CONTENT[axes]} needs {','.join(needed)}"
        strays = [name for name in _box_like(table) if name not in needed]
        if strays and set(missing) & set(window_columns("xy")):
            remedy += f", so convert {','.join(strays)} to these, or remove what is no box"
        found = ",".join(table.columns[:20])
        raise InputError(f"{table.path}: no {' or '.join(missing)} column among {found}; {remedy}")


def _box_like(table: Table) -> list[str]:
    """The columns that seem to hold a box. A picture's size, or a bare x and y, is none."""
    letters = {name: re.sub(r"[\W_]", "", name) for name in table.columns}
    bare = {name: _TRIMMINGS.sub("", text) for name, text in letters.items()}
    xs, ys, sizes = (
        {name for name in bare if like.fullmatch(bare[name])}
        for like in (_X_LIKE, _Y_LIKE, _SIZE_LIKE)
    )
    found = {n for n in bare if _BOX_ALONE.fullmatch(letters[n]) or _BOX_ALONE.fullmatch(bare[n])}
    if xs and ys and xs | ys | sizes != {"x", "y"}:
        found |= xs | ys | sizes
    return [name for name in table.columns if name in found]


def is_manifest(path: Path) -> bool:
    """Whether this is a list of files. A table of samples may have a `path` column too."""
    if not is_table(path):
        return False
    try:
        if not any(map(_MANIFEST_WORD.search, head_lines(path))):  # spares a search for the header
            return False
        with open_manifest(path) as table:
            if "path" not in table.columns:
                return False
            if is_summary(table.columns):
                return True
            files = {row["path"] for _, row in itertools.islice(named_rows(table, []), 200)}
    except InputError:
        return False
    # Samples may name the one file that they came from, on every row.
    lists_files = all(map(kind_of, files - {""})) and (len(files) > 1 or bool(axes_of(table)))
    is_labelled = "label" in table.columns and "time" not in table.columns
    return (lists_files and is_labelled) or not holds_samples(path)


@contextmanager
def open_manifest(path: Path) -> Iterator[Table]:
    """The table, with its columns under their usual names."""
    with open_table(path, "path", "label") as table:
        table.columns = usual_names(table.columns)
        yield table
