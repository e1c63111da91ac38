"""The header of a table of samples in text, below any preamble."""

import itertools
import re
from collections.abc import Iterator
from pathlib import Path

from ..column_names import is_time, may_be_clock, normalize, pose_names
from ..table import DELIMITERS, LINES_BEFORE_HEADER, check_names, no_header, split_line, trimmed
from ..text import open_text
from .actigraph import is_actigraph
from .lines import ROWS_BELOW, Header, filled_rows, is_value, names_in
from .source import too_little
from .untimed_header import untimed_header

_NAME = re.compile(r"(?<![\d.])[^\W\d_]")
_NUMBER = re.compile(r"[,;|\t] *-?[\d.]+(?:[,;|\t]|$)")
_ONLY_NUMBERS = re.compile(r"[-+\d.,;|\seE]*\d[,;|\s]*")
_MOST_CHARACTERS = 4_000_000


def read_header(path: Path) -> Header:
    with open_text(path, "a CSV file") as lines:
        head = list(_limited(lines, 60))
        header = _pose_header(head) or _unnumbered_pose_header(head)
        header = header or _timed_header(head, spare=ROWS_BELOW * (len(head) == 60))
        if not header:
            if not all(map(_ONLY_NUMBERS.fullmatch, head[-30:])):  # the preamble may go on
                head += _limited(lines, LINES_BEFORE_HEADER)
            header = _timed_header(head, spare=0) or untimed_header(head)
    if not header or "\0" in "".join(header.names):
        splits = (trimmed(split_line(line, d)) for line in head[:60] for d in DELIMITERS)
        found = [normalize(cell) for cell in max(splits, key=len, default=[])]
        raise no_header(path, "above rows of numbers", found, "give a column to each channel")
    check_names(path, header.names)
    if not header.has_names and not is_actigraph(header.lines):
        found = header.rows[0]
        raise no_header(path, "above the numbers", found, "add one that names each column")
    if not header.rows:
        raise too_little(path)
    return header


def _limited(lines: Iterator[str], count: int) -> Iterator[str]:
    size = 0
    for line in itertools.islice(lines, count):
        yield line.rstrip("\r\n")
        if (size := size + len(line)) > _MOST_CHARACTERS:
            return


def _pose_header(head: list[str]) -> Header | None:
    """DeepLabCut's rows: scorer, perhaps individuals, bodyparts and coords."""
    for delimiter in DELIMITERS if "bodyparts" in "".join(head).lower() else "":
        rows = list(itertools.islice(filled_rows(head, 0, delimiter), 2 * ROWS_BELOW))
        firsts = [normalize(cells[0]) for _, cells in rows]
        if "bodyparts" in firsts and "coords" in firsts:
            last = firsts.index("coords")
            levels = [
                cells[1:]
                for first, (_, cells) in zip(firsts[: last + 1], rows, strict=False)
                if first in ("individuals", "bodyparts", "coords")
            ]
            below = [cells for _, cells in rows[last + 1 :]]
            return Header(
                delimiter, ["frame", *pose_names(levels)], head[: rows[last][0] + 1], below
            )
    return None


def _unnumbered_pose_header(head: list[str]) -> Header | None:
    """The same rows without their first column, as pandas saves them with `index=False`."""
    for delimiter in DELIMITERS if "likelihood" in "".join(head).lower() else "":
        rows = list(itertools.islice(filled_rows(head, 0, delimiter), 2 * ROWS_BELOW))
        cells = [row for _, row in rows]
        for last, coords in enumerate(cells[1:4], 1):
            is_even = all(len(row) == len(coords) > 3 for row in cells[:last])
            if is_even and set(map(normalize, coords)) == {"x", "y", "likelihood"}:
                has_scorer = last > 1 and len(set(cells[0])) == 1
                names = pose_names(cells[has_scorer : last + 1])
                return Header(delimiter, names, head[: rows[last][0] + 1], cells[last + 1 :])
    return None


def _timed_header(head: list[str], spare: int) -> Header | None:
    """The first line that names a clock, if that clock's values follow."""
    for number, line in enumerate(head[: len(head) - spare]):
        if not _NAME.search(line) or (_NUMBER.search(line) and "time" not in line.lower()):
            continue
        for delimiter in (d for d in DELIMITERS + " " if d in line):
            names = names_in(line, delimiter)
            clocks = [n for n, name in enumerate(names) if may_be_clock(name)]
            if len(names) < 2 or not clocks or _is_setting(names):
                continue
            below = list(itertools.islice(filled_rows(head, number + 1, delimiter), ROWS_BELOW))
            header = _header_above(below, head, number, names, delimiter)
            if header and _shows_times(header, clocks):
                return header
    return None


def _is_setting(names: list[str]) -> bool:
    """Such as "Start time,09:00". Many numbers are names, as of wavelengths or unnamed columns."""
    values = [name for name in names if is_value(name)]
    if any(":" in name for name in values):
        return True
    return bool(values) and not any(map(is_time, names))


def _header_above(
    below: list[tuple[int, list[str]]], head: list[str], line: int, names: list[str], delimiter: str
) -> Header | None:
    """None if another header follows."""
    texts = [cells for _, cells in below if not any(map(is_value, cells))]
    for cells in texts:
        others = [normalize(cell) for cell in cells]
        if len(others) > 1 and others != names and any(map(is_time, others)):
            return None
    rows = list(itertools.dropwhile(lambda row: row[1] in texts, below[:4])) + below[4:]
    between = below[: len(below) - len(rows)]
    units = [normalize(cell) for cell in between[0][1]] if between else []
    if delimiter == " " and rows:
        first = rows[0][1]
        if len(first) == len(names) + 1 and ":" in first[1]:
            names = ["", *names]  # a space parts the date from the time
        elif len(first) < len(names):  # names with spaces, in aligned columns
            names = [normalize(name) for name in re.split(r"\s\s+", head[line].strip("#% "))]
        if len(first) != len(names):
            return None
    last = between[-1][0] if between else line
    return Header(delimiter, names, head[: last + 1], [cells for _, cells in rows], units)


def _shows_times(header: Header, clocks: list[int]) -> bool:
    if not header.rows:
        return "time" in header.names
    fitting = [cells for cells in header.rows if len(cells) <= len(header.names)]
    timed = [
        cells
        for cells in (header.rows if "time" in header.names[:2] else fitting)
        if any(n < len(cells) and is_value(cells[n]) for n in clocks)
    ]
    # In a preamble of "name,value", the values may be numbers by chance.
    is_list = len(header.names) == 2 and not all(is_value(cells[0]) for cells in timed)
    return 2 * len(timed) >= len(header.rows) and not is_list
