"""Text in the cells of a table, kept from being run by a spreadsheet."""

import csv
import re
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import TextIO

from .table import Table

# A spreadsheet runs text that starts like this, unless an apostrophe comes first.
_FORMULA = re.compile(r"'*(?![-+]\d+$)[=+\-@\t\r]")


def write_rows(
    columns: Iterable[str], rows: Iterable[Iterable[object]], file: TextIO, delimiter: str = ","
) -> None:
    writer = csv.writer(file, delimiter=delimiter, lineterminator="\n")
    for row in chain([columns], rows):
        writer.writerow([escape_cell(cell) if isinstance(cell, str) else cell for cell in row])


def named_rows(table: Table, problems: list[str]) -> Iterator[tuple[int, dict[str, str]]]:
    """Each row's line, and its cells by column."""
    for line, cells in table.rows(problems):
        yield line, dict(zip(table.columns, map(unescape_cell, cells), strict=True))


def escape_cell(text: str) -> str:
    return "'" + text if _FORMULA.match(text) else text


def unescape_cell(cell: str) -> str:
    text = cell.strip()
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text
