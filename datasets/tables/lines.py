"""The first lines of a table in text: names, comments and rows."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from ..column_names import normalize
from ..table import split_line, trimmed

ROWS_BELOW = 12  # looked at under a header
# Not a spreadsheet's #N/A or #DIV/0!, nor an identifier such as #7.
COMMENT = re.compile(r"^(?:#(?!\d|N/A|[A-Z/0]+[!?])|%|//).*", re.MULTILINE)
_COMMENT_MARK = re.compile(r"^(?:#+|%|//|;Headers,) *(?=[\w\"])")
_VALUE = re.compile(
    r"[-+−]?[.,]?\d[\d.,:/ +\-−eETZ]*(?:[AaPp][Mm]|UTC|GMT)?|(?i:-?nan|-?inf|na)|\d+ days? [\d:.]+"
    r"|\d{4}-\d\d-\d\d_[\d.-]+"
    r"|.*\d:\d\d:\d\d.{0,12}|\d\d?[-. ]+[A-Za-z]{3,9}[-. ]+\d{2,4}(?: \d\d?:\d\d)?"
)


@dataclass
class Header:
    delimiter: str  # " " stands for any white space
    names: list[str]
    lines: list[str]  # all that stand above the first row
    rows: list[list[str]]  # the first few
    units: list[str] = field(default_factory=list)  # from a row of units
    has_names: bool = True


def is_value(cell: str) -> bool:
    """Whether it looks like a number, a date or a time."""
    return bool(_VALUE.fullmatch(cell.strip()[:60]))


def filled_rows(head: list[str], start: int, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """From this line on, without blank lines and comments."""
    for number in range(start, len(head)):
        cells = trimmed(split_line(head[number], delimiter))
        if cells and not COMMENT.match(head[number]):
            yield number, cells


def names_in(line: str, delimiter: str) -> list[str]:
    line = _COMMENT_MARK.sub("", line)
    if delimiter == " ":  # a unit in brackets belongs to the name before it
        line = re.sub(r"(?<=\w) (?=[(\[])", "_", line)
    return trimmed([normalize(cell) for cell in split_line(line, delimiter)])
