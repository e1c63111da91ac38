"""Delimited text as people and spreadsheets save it, row by row: manifests and label tables."""

import csv
import itertools
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ..runtime.errors import InputError
from .kinds import kind_of
from .text import DecimalMarks, not_text
from .text import open_text as open_text
from .text import parse_number as parse_number

DELIMITERS = ",;\t|"
LINES_BEFORE_HEADER = 5000
_MOST_COLUMNS = 20_000
_CLOCK = re.compile(r"(?:(\d{1,9}):([0-5]?\d)|(\d{1,9})):([0-5]\d(?:[.,]\d*)?)")


class Table:
    """The rows below a header that names one of `keys`. "Acc X" is named acc_x."""

    def __init__(self, path: Path, lines: Iterator[str], keys: Sequence[str]) -> None:
        self.path, self._lines = path, lines
        self._header_line, self._delimiter, self.columns = self._find_header(keys)
        check_names(path, self.columns)
        self._marks = DecimalMarks.between(self._delimiter)

    def rows(self, problems: list[str]) -> Iterator[tuple[int, list[str]]]:
        """Each row that is not blank, with its line number and one cell for each column.

        A row with more cells than that is described in `problems`.
        """
        width = len(self.columns)
        rows = read_rows(
            self.path, self._lines, self._header_line, self._delimiter, width, problems
        )
        return ((line, cells) for line, cells in rows if "".join(cells).strip())

    def numbers(self, cells: Sequence[str]) -> NDArray[np.float64]:
        """Numbers with a decimal point or comma, and NaN for anything else."""
        return self._marks.numbers(cells)

    def seconds(self, cells: Sequence[str]) -> NDArray[np.float64]:
        """As `numbers`, and also mm:ss and hh:mm:ss."""
        if ":" not in "".join(cells):
            return self.numbers(cells)
        clocks = [_CLOCK.fullmatch(cell.strip()) for cell in cells]
        minutes = [60 * int(c[1] or 0) + int(c[2] or c[3]) if c else 0 for c in clocks]
        rest = [clock[4] if clock else cell for clock, cell in zip(clocks, cells, strict=True)]
        seconds: NDArray[np.float64] = 60.0 * np.array(minutes) + self.numbers(rest)
        return seconds

    def check_decimal_marks(self) -> None:
        """Refuse the numbers read so far if a comma or point in them may group thousands."""
        self._marks.check(self.path)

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
    """Returns the name by which a column is known, such as acc_x for "Acc X"."""
    return "_".join(str(name).lower().split())


def show_names(names: Sequence[str]) -> str:
    """Lists names for a message of one line."""
    shown = [name[:40] if name.isprintable() else ascii(name[:40]) for name in names[:40] if name]
    return ", ".join(shown) + ", …" * (len(names) > 40)


def split_line(line: str, delimiter: str) -> list[str]:
    """Splits a line into cells. A delimiter of " " stands for any white space."""
    if delimiter == " ":
        line = " ".join(line.split())
    return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])


def trimmed(cells: list[str]) -> list[str]:
    """Returns the cells without the empty ones at the end."""
    return cells[: max((n + 1 for n, cell in enumerate(cells) if cell.strip()), default=0)]


def read_rows(
    path: Path, lines: Iterable[str], above: int, delimiter: str, width: int, problems: list[str]
) -> Iterator[tuple[int, list[str]]]:
    """Yields each row's line number and `width` cells. `above` lines of the file came before."""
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


def is_table(path: Path) -> bool:
    return kind_of(path) == "table"


@contextmanager
def open_table(path: Path, *keys: str) -> Iterator[Table]:
    with open_text(path, "a CSV file") as lines:
        yield Table(path, lines, keys)
