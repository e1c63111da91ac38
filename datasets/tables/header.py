"""The header of a table in text: the line of names above its rows, below any preamble."""

import functools
import itertools
import re
from collections.abc import Sequence
from pathlib import Path
from statistics import mode
from typing import NamedTuple

from ..csv_rows import check_names, no_header, normalize, split_line, trimmed
from ..text import head_lines
from .channels import CLOCK, COUNTER, TIME, says

# Not a spreadsheet's #N/A or #DIV/0!, nor an identifier such as #7.
COMMENT = re.compile(r"(?:#(?!\d|N/A|[A-Z/0]+[!?])#*|%|//|;Headers,) *")
MISSING = re.compile(
    r"\s*(?:[-–—?.]*|[-+]?(?:nan|inf|infinity|∞)|n\.?/?a\.?|nat|null|none|nil|missing|<na>|#.*)\s*",
    re.IGNORECASE,
)
_VALUE = re.compile(
    r"[-+−]?[.,]?\d[\d.,:/_ +\-−eETZ]*(?:[AaPp][Mm]|UTC|GMT)?|(?i:-?nan|-?inf)"
    r"|[\w ,./-]*\d:\d\d:\d\d[\w .:+-]{0,18}|\d\d?[-. ]+[A-Za-z]{3,9}[-. ]+\d{2,4}(?: \d\d?:\d\d)?"
)
_UNIT = re.compile(
    r"|[(\[].*[)\]]|[mµukc]?(?:[gsvm]|hz|pa|volt|sec|second)|deg|rad|°.?|%|-|\w{1,3}/.{1,6}"
)
_SAMPLED_ROWS, _SAMPLED_COLUMNS, _ROWS_IN_A_RUN = 12, 32, 4


class Header(NamedTuple):
    delimiter: str  # " " stands for any white space
    names: list[str]
    units: list[str]  # from a row of units, if there is one
    lines: list[str]  # all that stand above the first row
    rows: list[list[str]]  # a few, to show what the columns hold


def is_value(cell: str) -> bool:
    """Return whether the cell looks like a number, a date or a time."""
    return bool(_VALUE.fullmatch(cell.strip()[:60]))


def is_actigraph(lines: Sequence[str]) -> bool:
    return "created by actigraph" in "".join(lines[:2]).lower()


def pose_names(levels: Sequence[Sequence[object]]) -> list[str]:
    """Join DeepLabCut's several rows of names into names such as nose_x."""
    return [normalize(" ".join(map(str, parts))) for parts in zip(*levels, strict=False)]


def read_header(path: Path) -> Header:
    """Find the header, by learning a row's form from later lines and looking above such rows."""
    lines = head_lines(path)
    numbers = range(len(lines))

    def is_filled(number: int) -> bool:
        return bool(lines[number].strip(' \t,;|"\0'))

    def is_data(number: int) -> bool:
        return is_filled(number) and not COMMENT.match(lines[number])

    last = [lines[n] for n in itertools.islice(filter(is_data, numbers[::-1]), _SAMPLED_ROWS)][::-1]
    delimiter = _delimiter(last)
    rows = [cells for line in last if any(map(is_value, cells := split_line(line, delimiter)))]
    if not rows:
        found = _names(last[0], delimiter) if last else []
        raise no_header(path, "above rows of numbers", found, "it has too little data")
    width = mode(map(len, reversed(rows)))
    check_names(path, [""] * width)
    rows = [cells for cells in rows if len(cells) == width]
    counts = [sum(map(is_value, column)) for column in zip(*rows, strict=True)]
    numeric = [n for n, count in enumerate(counts) if 2 * count > max(counts)]

    def is_row(number: int) -> bool:
        cells = split_line(lines[number], delimiter)
        its = [cells[n] for n in numeric] if len(cells) == width else []
        return any(map(is_value, its)) and all(is_value(c) or MISSING.fullmatch(c) for c in its)

    def begins_run(number: int) -> bool:
        run = itertools.islice(filter(is_data, numbers[number:]), min(_ROWS_IN_A_RUN, len(rows)))
        return is_data(number) and all(map(is_row, run))

    first = next(filter(begins_run, numbers), None) or next(filter(is_row, numbers), 0)
    names, units, end = _heading(
        lines, list(filter(is_filled, range(first))), delimiter, rows, numeric
    )
    cells = split_line(lines[first], delimiter)
    if not names and is_actigraph(lines):
        names, end = [f"column_{n + 1}" for n in range(numeric[-1] + 1)], first
    elif not names and width > 1 and cells == [str(n) for n in range(width)]:
        names, end = [""] * width, first + 1  # pandas numbers the columns of an array
    elif not names and width > 1 and cells == ["", *map(str, range(width - 1))]:
        names, end = cells, first + 1
    elif not names:
        found = _names(lines[max(first - 1, 0)], delimiter)
        raise no_header(path, "above the numbers", found, "add one that names each column")
    check_names(path, names)
    return Header(delimiter, names, units, list(lines[:end]), rows)


def _delimiter(lines: list[str]) -> str:
    """Return the delimiter that splits these lines into the most values."""

    @functools.cache
    def score(delimiter: str) -> tuple[int, int]:
        rows = [
            split_line(line, delimiter)[:_SAMPLED_COLUMNS] for line in lines if delimiter in line
        ]
        values = sum(is_value(cell) for cells in rows for cell in cells)
        return (values, len(rows)) if 2 * len(rows) >= len(lines) else (0, 0)

    # A space may part a date from its time, and a comma may be a decimal mark.
    best = max("\t;|,", key=score)
    return best if any(score(best)) else " " if score(" ")[0] else ","


def _heading(
    lines: Sequence[str],
    above: list[int],
    delimiter: str,
    rows: list[list[str]],
    numeric: list[int],
) -> tuple[list[str], list[str], int]:
    """Return the names, the units, and the number of the line below them. All may be empty."""

    def names_at(number: int) -> list[str]:
        names = _names(lines[number], delimiter)
        if delimiter == " " and len(names) + 1 == len(rows[0]) and ":" in rows[0][1]:
            names.insert(0, "date")
        if delimiter == " " and len(names) > len(rows[0]):  # names with spaces, in aligned columns
            names = [normalize(name) for name in re.split(r"\s\s+", lines[number].strip("#% "))]
        # Channels may be numbered, but a setting such as "Time,09:00" is no header.
        values = "".join(filter(is_value, names))
        is_numbered = (
            names and ":" not in values and (says(TIME, names[0]) or says(COUNTER, names[0]))
        )
        is_text = not all(map(MISSING.fullmatch, names)) and (not values or is_numbered)
        return names if is_text and len(names) > numeric[-1] else []

    nearest = list(itertools.dropwhile(lambda n: not names_at(n), reversed(above)))[:4]
    if not nearest:
        return [], [], 0
    if names := _pose_header([_names(lines[n], delimiter) for n in nearest]):
        return names, [], nearest[0] + 1
    # Units, or other remarks on each column, may stand between the names and the rows.
    block = {n: names_at(n) for n in itertools.takewhile(names_at, nearest)}

    def rank(number: int) -> tuple[bool, ...]:
        names = block[number]
        are_units = 2 * sum(bool(_UNIT.fullmatch(name)) for name in names) > len(names)
        is_comment = bool(COMMENT.match(lines[number])) and not says(CLOCK, names[0])
        return not any(says(TIME, name) for name in names), are_units, is_comment

    line = min(block, key=rank)
    below = [n for n in reversed(above) if n > line][-1:]
    units = _names(lines[below[0]], delimiter) if below else []
    if any(map(is_value, units)):
        return block[line], [], nearest[0] + 1
    return block[line], units, max(nearest[0], *below, line) + 1


def _pose_header(upward: list[list[str]]) -> list[str]:
    """Read DeepLabCut's rows: coords, bodyparts, perhaps individuals, and the scorer."""
    coords = upward[0]
    if coords[0] == "coords":
        levels = [row[1:] for row in upward if row[0] in ("individuals", "bodyparts", "coords")]
        return ["frame", *pose_names(levels[::-1])]
    levels = list(itertools.takewhile(lambda row: len(row) == len(coords), upward))
    if len(levels) < 2 or len(coords) < 4 or set(coords) != {"x", "y", "likelihood"}:
        return []
    has_scorer = len(levels) > 2 and len(set(levels[-1])) == 1
    return pose_names(levels[::-1][has_scorer:])


def _names(line: str, delimiter: str) -> list[str]:
    if mark := COMMENT.match(line):
        line = line[mark.end() :] if line[mark.end() :][:1] != delimiter else line
    if delimiter == " ":  # a unit in brackets belongs to the name before it
        line = re.sub(r"(?<=\w) (?=[(\[])", "_", line)
    return trimmed([normalize(cell) for cell in split_line(line, delimiter)])
