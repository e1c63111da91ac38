"""Delimited text as people and spreadsheets save it: manifests and sequence tables."""

import csv
import gzip
import itertools
import math
import re
import zlib
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import numpy as np
from numpy.typing import NDArray

from .errors import InputError
from .kinds import kind_of

_DELIMITERS = ",;\t|"
_LINES_BEFORE_HEADER = 50
_LONGEST_LINE, _MOST_COLUMNS = 500_000, 20_000
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")
_POINTED_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}\.\d{3}")
_HUNDREDS = re.compile(r"[-+]?[1-9]\d\d")
_CLOCK = re.compile(r"(?:(\d{1,9}):([0-5]?\d)|(\d{1,9})):([0-5]\d(?:[.,]\d*)?)")


class Table:
    """The rows below a header that names one of `keys`. "Acc X" is named acc_x."""

    def __init__(self, path: Path, lines: Iterator[str], keys: Sequence[str]) -> None:
        self.path = path
        self._header_line, self._delimiter, names = self._find_header(lines, keys)
        while not names[-1]:
            names.pop()
        self.columns = names
        if len(names) > _MOST_COLUMNS:
            raise InputError(f"{path}: more than {_MOST_COLUMNS:,} columns; save it as .npy")
        for name, count in Counter(filter(None, names)).items():
            if count > 1:
                raise InputError(f"{path}: two columns are named {name!r}; rename or remove one")
        self._reader = csv.reader(
            lines, delimiter=self._delimiter, skipinitialspace=True, strict=True
        )
        self._with_point = self._with_comma = ""  # a number of each style, once seen
        self._comma_is_decimal = self._delimiter == ";"
        # Spreadsheets that save semicolons may write 998 and then 1.013.
        self._point_is_decimal, self._has_hundreds = self._delimiter != ";", False

    def rows(self, problems: list[str]) -> Iterator[tuple[int, list[str]]]:
        """Each row that is not blank, with its line number and one cell for each column.

        A row with more cells than that is described in `problems`.
        """
        width, line = len(self.columns), self._header_line
        try:
            for cells in self._reader:
                line = self._header_line + self._reader.line_num
                if len(cells) != width:
                    if "".join(cells[width:]).strip():
                        problems.append(
                            f"{self.path}, line {line}: {len(cells)} cells under {width} columns; "
                            f"put quotes around values that contain {self._delimiter!r}"
                        )
                        continue
                    cells = (cells + [""] * width)[:width]
                if "".join(cells).strip():
                    yield line, cells
        except csv.Error as error:
            raise InputError(
                f"{self.path}, line {line + 1}: {error}; a quote must open and close a whole cell"
            ) from None

    def numbers(self, cells: Sequence[str]) -> NDArray[np.float64]:
        """Numbers with a decimal point or comma, and NaN for anything else."""
        joined = "".join(cells)
        plain = [cell.replace(",", ".") for cell in cells] if "," in joined else cells
        try:
            values = np.array(plain, dtype=np.float64)
        except ValueError:
            values = np.array([parse_number(cell) for cell in plain])
            cells = list(itertools.compress(cells, np.isfinite(values)))
        if "." in joined and not self._with_point:
            self._with_point = next((cell for cell in cells if "." in cell), "")
        if "." in joined and not self._point_is_decimal:
            bare = [cell.strip() for cell in cells]
            self._point_is_decimal = not all(
                _POINTED_THOUSANDS.fullmatch(c) for c in bare if "." in c
            )
            self._has_hundreds |= any(map(_HUNDREDS.fullmatch, bare))
        if "," in joined and not (self._with_comma and self._comma_is_decimal):
            for cell in (cell.strip() for cell in cells if "," in cell):
                self._with_comma = self._with_comma or cell
                self._comma_is_decimal |= not _THOUSANDS.fullmatch(cell)
        return values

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
        if self._with_comma and self._with_point:
            doubt = f"{self._with_comma!r} and {self._with_point!r} use different decimal marks"
        elif self._with_comma and not self._comma_is_decimal:
            doubt = f"the comma in {self._with_comma!r} may mark decimals or thousands"
        elif self._has_hundreds and not self._point_is_decimal:
            doubt = f"the point in {self._with_point!r} may mark decimals or thousands"
        else:
            return
        raise InputError(f"{self.path}: {doubt}; write all numbers like 1234.5")

    def _find_header(self, lines: Iterator[str], keys: Sequence[str]) -> tuple[int, str, list[str]]:
        for number, line in enumerate(itertools.islice(lines, _LINES_BEFORE_HEADER), start=1):
            for delimiter in _DELIMITERS:
                cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
                names = ["_".join(cell.lower().split()) for cell in cells]
                if any(key in names for key in keys) and (len(names) > 1 or names == ["path"]):
                    return number, delimiter, names
        wanted = " or ".join(map(repr, keys))
        raise InputError(f"{self.path}: no header row with a {wanted} column; add one, in UTF-8")


def is_table(path: Path) -> bool:
    return kind_of(path) == "table"


@contextmanager
def open_text(path: Path, expected: str, longest: int = _LONGEST_LINE) -> Iterator[Iterator[str]]:
    """The lines of a UTF-8 file, gzipped if it is named so. Failures become InputError."""
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with opener(path, "rt", encoding="utf-8-sig", newline="") as file:
            yield _lines(path, file, longest)
    except UnicodeDecodeError:
        raise InputError(f"{path}: not UTF-8 text; save it as {expected} in UTF-8") from None
    except (gzip.BadGzipFile, EOFError, zlib.error, csv.Error) as error:
        raise InputError(f"{path}: damaged ({error}); save or copy it again") from None
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}; give the path of {expected}") from None


def _lines(path: Path, file: IO[str], longest: int) -> Iterator[str]:
    """A small gzipped file may hold one endless line."""
    while line := file.readline(longest + 1):
        if len(line) > longest:
            raise InputError(
                f"{path}: a line has more than {longest:,} characters; put each row on its own"
            )
        yield line


@contextmanager
def open_table(path: Path, *keys: str) -> Iterator[Table]:
    with open_text(path, "a CSV file") as lines:
        yield Table(path, lines, keys)


def parse_number(text: str) -> float:
    """NaN for what is not a number."""
    try:
        return float(text.replace("−", "-"))
    except ValueError:
        return math.nan
