"""The header of a table that names no clock, found by the numbers below it."""

import itertools
import re
from functools import partial

from ..column_names import normalize
from ..table import DELIMITERS
from .lines import ROWS_BELOW, Header, filled_rows, is_value, names_in

_UNIT = re.compile(r"[\[(].*[\])]|.*[/°%²^].*|[mkµun]?(?:[gsmvat]|pa|hz)|deg|rad|dps|bpm|lux|-?")
_ENOUGH_ROWS = 200
_Lines = list[tuple[int, list[str]]]  # each line's index and cells


def untimed_header(head: list[str]) -> Header | None:
    """The names above the longest run of rows with numbers."""
    best, most = None, (0, 0)
    ending = "".join(head[-50:])
    for delimiter in [d for d in DELIMITERS + " " if d in ending] or [","]:
        above: _Lines = []
        runs = itertools.groupby(filled_rows(head, 0, delimiter), partial(_is_row, delimiter))
        for is_numeric, lines in runs:
            run = list(itertools.islice(lines, _ENOUGH_ROWS if is_numeric else None))
            if is_numeric and len(run) > 1:
                last = [cells for _, cells in run[-3:]]
                size = (max(sum(map(is_value, c)) for c in last) * len(run), max(map(len, last)))
                if size > most:
                    best, most = _named(head, above, run, delimiter), size
                if len(run) == _ENOUGH_ROWS:
                    break
            above = run
    return best


def _is_row(delimiter: str, line: tuple[int, list[str]]) -> bool:
    cells = line[1]
    if delimiter == " ":  # prose has spaces too
        return is_value(cells[0]) and 2 * sum(map(is_value, cells)) > len(cells)
    return any(map(is_value, cells))


def _named(head: list[str], above: _Lines, run: _Lines, delimiter: str) -> Header:
    rows = [cells for _, cells in run[:ROWS_BELOW]]
    width, start = len(rows[0]), run[0][0]
    numbered = [str(n) for n in range(width)]
    if width > 1 and rows[0] == numbered:  # as pandas names an array's columns
        return Header(delimiter, [""] * width, head[: start + 1], rows[1:])
    if width > 1 and rows[0] == ["", *numbered[:-1]]:
        return Header(delimiter, rows[0], head[: start + 1], rows[1:])
    lines = [number for number, _ in above[-2:]]
    if len(lines) == 2 and not all(_UNIT.fullmatch(normalize(cell)) for cell in above[-1][1]):
        lines.reverse()
    for number in [*lines, start - 1] if start else []:  # the last may be a comment
        names = names_in(head[number], delimiter)
        is_prose = width == 1 and len(head[number].split()) > 3
        if len(names) >= width and not is_prose and not all(map(is_value, names)):
            return Header(delimiter, names, head[: max([number, *lines]) + 1], rows)
    names = [f"column_{n + 1}" for n in range(width)]
    return Header(delimiter, names, head[:start], rows, has_names=False)
