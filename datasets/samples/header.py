"""The header of a table of samples in text, below any preamble."""

import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from ..column_names import is_time, may_be_clock, normalize, pose_names
from ..errors import InputError
from ..table import DELIMITERS, LINES_BEFORE_HEADER, check_names, no_header, split_line, trimmed
from ..text import open_text
from .actigraph import is_actigraph

# Not a spreadsheet's #N/A or #DIV/0!, nor an identifier such as #7.
COMMENT = re.compile(r"^(?:#(?!\d|N/A|[A-Z/0]+[!?])|%|//).*", re.MULTILINE)
_COMMENT_MARK = re.compile(r"^(?:#+|%|//) *(?=[\w\"])")
_VALUE = re.compile(
    r"[-+−]?[.,]?\d[\d.,:/ +\-−eETZ]*(?:[AaPp][Mm]|UTC|GMT)?|(?i:-?nan|-?inf|na)|\d+ days? [\d:.]+"
    r"|.*\d:\d\d:\d\d.{0,12}"
)
_UNIT = re.compile(r"[\[(].*[\])]|.*[/°%²^].*|[mkµun]?(?:[gsmvat]|pa|hz)|deg|rad|dps|bpm|lux|-?")
_MOST_CHARACTERS = 4_000_000
_ROWS_BELOW = 12


@dataclass
class Header:
    delimiter: str  # " " stands for any white space
    names: list[str]
    lines: list[str]  # all that stand above the first row
    rows: list[list[str]]  # the first few
    units: list[str] = field(default_factory=list)  # from a row of units
    has_names: bool = True


def read_header(path: Path) -> Header:
    with open_text(path, "a CSV file") as lines:
        head = list(_limited(lines, 60))
        header = _pose_header(head) or _timed_header(head, spare=_ROWS_BELOW * (len(head) == 60))
        if not header:
            head += _limited(lines, LINES_BEFORE_HEADER)
            header = _timed_header(head, spare=0) or _untimed_header(head)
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


def too_little(name: object) -> InputError:
    return InputError(f"{name}: too little data; it needs at least two rows and one channel")


def is_value(cell: str) -> bool:
    """Whether it looks like a number, a date or a time."""
    return bool(_VALUE.fullmatch(cell.strip()[:60]))


def _limited(lines: Iterator[str], count: int) -> Iterator[str]:
    size = 0
    for line in itertools.islice(lines, count):
        yield line.rstrip("\r\n")
        if (size := size + len(line)) > _MOST_CHARACTERS:
            return


def _rows(head: list[str], start: int, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """From this line on, without blank lines and comments."""
    for number in range(start, len(head)):
        cells = trimmed(split_line(head[number], delimiter))
        if cells and not COMMENT.match(head[number]):
            yield number, cells


def _names(line: str, delimiter: str) -> list[str]:
    line = _COMMENT_MARK.sub("", line)
    if delimiter == " ":  # a unit in brackets belongs to the name before it
        line = re.sub(r"(?<=\w) (?=[(\[])", "_", line)
    return trimmed([normalize(cell) for cell in split_line(line, delimiter)])


def _pose_header(head: list[str]) -> Header | None:
    """DeepLabCut's rows: scorer, perhaps individuals, bodyparts and coords."""
    for delimiter in DELIMITERS if "bodyparts" in "".join(head).lower() else "":
        rows = list(itertools.islice(_rows(head, 0, delimiter), 2 * _ROWS_BELOW))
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


def _timed_header(head: list[str], spare: int) -> Header | None:
    """The first line that names a clock, if that clock's values follow."""
    for number, line in enumerate(head[: len(head) - spare]):
        if not re.search(r"(?<![\d.])[^\W\d_]", line):
            continue
        for delimiter in (d for d in DELIMITERS + " " if d in line):
            names = _names(line, delimiter)
            clocks = [n for n, name in enumerate(names) if may_be_clock(name)]
            if len(names) < 2 or not clocks or _is_setting(names):
                continue
            below = list(itertools.islice(_rows(head, number + 1, delimiter), _ROWS_BELOW))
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
    cells = [cells for _, cells in rows]
    if delimiter == " " and cells:
        if len(cells[0]) == len(names) + 1 and ":" in cells[0][1]:
            names = ["", *names]  # a space parts the date from the time
        elif len(cells[0]) < len(names):  # names with spaces, in aligned columns
            names = [normalize(name) for name in re.split(r"\s\s+", head[line].strip("#% "))]
        if len(cells[0]) != len(names):
            return None
    last = between[-1][0] if between else line
    return Header(delimiter, names, head[: last + 1], cells, units)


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


def _untimed_header(head: list[str]) -> Header | None:
    """The names above the longest run of rows with numbers."""
    best, most = None, (0, 0)
    for delimiter in DELIMITERS + " ":
        rows = _rows(head, 0, delimiter)
        above: list[tuple[int, list[str]]] = []
        for numeric, group in itertools.groupby(rows, lambda row: _is_row(row[1], delimiter)):
            run = list(itertools.islice(group, 200) if numeric else group)
            width = max(len(cells) for _, cells in run)
            size = (sum(map(is_value, run[-1][1])) * len(run), width)
            if numeric and len(run) > 1 and size > most:
                best, most = _named_run(head, above, run, delimiter), size
            if numeric and len(run) == 200:
                break
            above = run
    return best


def _is_row(cells: list[str], delimiter: str) -> bool:
    if delimiter == " ":  # prose has spaces too
        return is_value(cells[0]) and 2 * sum(map(is_value, cells)) > len(cells)
    return any(is_value(cell) and len(cell.split()) < 4 for cell in cells)


def _named_run(
    head: list[str],
    above: list[tuple[int, list[str]]],
    run: list[tuple[int, list[str]]],
    delimiter: str,
) -> Header:
    rows = [cells for _, cells in run[:_ROWS_BELOW]]
    width, start = len(rows[0]), run[0][0]
    if width > 1 and list(filter(None, rows[0])) == list(map(str, range(width - (not rows[0][0])))):
        return Header(
            delimiter, [""] * width, head[: start + 1], rows[1:]
        )  # as pandas numbers them
    lines = [number for number, _ in above[-2:]]
    if len(lines) == 2 and all(_UNIT.fullmatch(normalize(cell)) for cell in above[-1][1]):
        lines.reverse()
    for number in [*lines[::-1], start - 1] if start else []:  # the last may be a comment
        names = _names(head[number], delimiter)
        if len(names) >= width and (width > 1 or len(head[number].split()) < 4):
            last = max([number, *lines])
            return Header(delimiter, names, head[: last + 1], rows)
    names = [f"column_{n + 1}" for n in range(width)]
    return Header(delimiter, names, head[:start], rows, has_names=False)
