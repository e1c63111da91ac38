"""Reading and writing delimited text row by row, as people and spreadsheets save it."""

import csv
import itertools
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO, TypeAlias

from ..runtime.errors import InputError, warn
from .text import DecimalMarks, not_text, open_text

Row: TypeAlias = dict[str, str]  # the cells, by column

DELIMITERS = ",;\t|"
LINES_BEFORE_HEADER = 5000
_MOST_COLUMNS = 20_000
_CLOCK = re.compile(r"(?:(\d{1,9}):([0-5]?\d)|(\d{1,9})):([0-5]\d(?:[.,]\d*)?)")
# A spreadsheet runs text that starts like this, unless an apostrophe comes first.
_FORMULA = re.compile(r"'*(?![-+]\d+$)[=+\-@\t\r]")
TOTALS = re.compile(r"(?im)^[^\w\n]*(?:totals?|sum|summe|mean|average|avg)\b")


class Table:
    """A CSV table, whose header is the first line that names one of `keys`."""

    def __init__(self, path: Path, lines: Iterator[str], keys: Sequence[str]) -> None:
        self.path, self._lines = path, lines
        self._header_line, self._delimiter, self.columns = self._find_header(keys)
        check_names(path, self.columns)
        self.marks = DecimalMarks.between(self._delimiter)

    def rows(self, problems: list[str]) -> Iterator[tuple[int, Row]]:
        """Yield the line number and the cells, by column, of each row that is not blank.

        A row with too many cells joins the `problems`. A row of totals is left out.
        """
        above, width = self._header_line, len(self.columns)
        for line, cells in read_rows(
            self.path, self._lines, above, self._delimiter, width, problems
        ):
            first, *rest = [cell.strip() for cell in cells if cell.strip()] or [""]
            if TOTALS.fullmatch(first.rstrip(":")) and not re.search("[A-Za-z]", "".join(rest)):
                warn(f"{self.path}, line {line}: the row {first!r} is left out, as a sum of others")
            elif first:
                yield line, dict(zip(self.columns, map(unescape_cell, cells), strict=True))

    def numbers(self, cells: Sequence[str]) -> list[float]:
        """Read numbers with a decimal point or comma. Anything else gives NaN."""
        return list(map(float, self.marks.numbers(cells)))

    def seconds(self, cells: Sequence[str]) -> list[float]:
        """Read numbers, or times such as mm:ss and hh:mm:ss, as seconds."""
        clocks = [_CLOCK.fullmatch(cell.strip()) for cell in cells]
        minutes = [60 * int(c[1] or 0) + int(c[2] or c[3]) if c else 0 for c in clocks]
        rest = [clock[4] if clock else cell for clock, cell in zip(clocks, cells, strict=True)]
        return [60 * whole + part for whole, part in zip(minutes, self.numbers(rest), strict=True)]

    def _find_header(self, keys: Sequence[str]) -> tuple[int, str, list[str]]:
        widest: list[str] = []
        for number, line in enumerate(itertools.islice(self._lines, LINES_BEFORE_HEADER), start=1):
            for delimiter in DELIMITERS:
                names = [normalize(cell) for cell in split_line(line, delimiter)]
                if any(key in names for key in keys) and (len(names) > 1 or names == ["path"]):
                    return number, delimiter, trimmed(names)
                widest = max(widest, trimmed(names), key=len)
        wanted = " or ".join(map(repr, keys))
        raise no_header(self.path, f"with a {wanted} column", widest, "add or rename one")


def normalize(name: object) -> str:
    """Return the name by which a column is known, such as acc_x for "Acc X"."""
    return "_".join(str(name).lower().split())


def show_names(names: Sequence[str]) -> str:
    """List names for a message of one line."""
    shown = [name[:40] if name.isprintable() else ascii(name[:40]) for name in names[:40] if name]
    return ", ".join(shown) + ", …" * (len(names) > 40)


def split_line(line: str, delimiter: str) -> list[str]:
    """Split a line into cells. A delimiter of " " stands for any white space."""
    if delimiter == " ":
        line = " ".join(line.split())
    return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])


def trimmed(cells: list[str]) -> list[str]:
    """Return the cells without the empty ones at the end."""
    return cells[: max((n + 1 for n, cell in enumerate(cells) if cell.strip()), default=0)]


def read_rows(
    path: Path, lines: Iterable[str], above: int, delimiter: str, width: int, problems: list[str]
) -> Iterator[tuple[int, list[str]]]:
    """Yield each row's line number and `width` cells. `above` counts the lines already read."""
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    line = above
    try:
        for cells in reader:
            line = above + reader.line_num
            if "".join(cells[width:]).strip():
                problems.append(
                    f"{path}, line {line}: {len(cells)} cells under {width} columns; "
                    f"put quotes around values that contain {delimiter!r}"
                )
            elif len(cells) > 1 or "".join(cells).strip():
                yield line, (cells + [""] * width)[:width]
    except csv.Error as error:
        raise InputError(
            f"{path}, line {line + 1}: {error}; a quote must open and close a whole cell"
        ) from None


def check_names(name: object, columns: Sequence[str]) -> None:
    if len(columns) > _MOST_COLUMNS:
        raise InputError(f"{name}: more than {_MOST_COLUMNS:,} columns; save it as .npy")
    for column, count in Counter(filter(None, columns)).items():
        if count > 1:
            raise InputError(f"{name}: two columns are named {column!r}; rename or remove one")


def no_header(path: Path, wanted: str, found: Sequence[str], remedy: str) -> InputError:
    if "\0" in "".join(found):  # as in UTF-16, whose bytes may all be valid UTF-8
        return not_text(path, "".join(found).encode(), "a CSV file")
    seen = f", only the columns {show_names(found)}" if found else ""
    return InputError(f"{path}: no header row {wanted}{seen}; {remedy}")


@contextmanager
def open_table(
    path: Path, *keys: str, mend: Callable[[Iterator[str]], Iterator[str]] = iter
) -> Iterator[Table]:
    """Open a table, whose lines go through `mend`. At the end its decimal marks are checked."""
    with open_text(path, "a CSV file") as lines:
        yield (table := Table(path, mend(lines), keys))
    table.marks.check(path)


def write_rows(
    columns: Iterable[str], rows: Iterable[Iterable[object]], file: TextIO, delimiter: str = ","
) -> None:
    writer = csv.writer(file, delimiter=delimiter, lineterminator="\n")
    for row in itertools.chain([columns], rows):
        writer.writerow([escape_cell(cell) if isinstance(cell, str) else cell for cell in row])


def escape_cell(text: str) -> str:
    return "'" + text if _FORMULA.match(text) else text


def unescape_cell(cell: str) -> str:
    text = cell.strip()
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text
