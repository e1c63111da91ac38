"""Text files, and numbers as people write them."""

import csv
import functools
import gzip
import itertools
import math
import re
import time
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import numpy as np
from numpy.typing import NDArray

from ..runtime.errors import InputError

LONGEST_LINE = 500_000
_HEAD_CHARACTERS, _HEAD_LINES = 1 << 16, 64
_SETTLED_SECONDS = 0.1
_BINARY = re.compile(rb"[\x01-\x08\x0e-\x19]|\0{4}")
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")
_POINTED_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}\.\d{3}")
_HUNDREDS = re.compile(r"[-+]?[1-9]\d\d")


@contextmanager
def open_utf8(path: Path, expected: str, newline: str | None = None) -> Iterator[IO[str]]:
    """A UTF-8 file, gzipped if it is named so. Failures become InputError."""
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with opener(path, "rt", encoding="utf-8-sig", newline=newline) as file:
            yield file
    except UnicodeDecodeError as error:
        raise not_text(path, error.object, expected) from None
    except (gzip.BadGzipFile, EOFError, zlib.error, csv.Error) as error:
        raise InputError(f"{path}: damaged ({error}); save or copy it again") from None
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}; give the path of {expected}") from None


def not_text(path: Path, content: bytes, expected: str) -> InputError:
    """Returns the error for a file that is binary, or text in another encoding."""
    if _BINARY.search(content) and not content.startswith((b"\xff\xfe", b"\xfe\xff")):
        return InputError(f"{path}: a binary file of an unknown format; export it as {expected}")
    return InputError(f"{path}: not UTF-8 text; save it as {expected} in UTF-8")


def head_lines(path: Path) -> tuple[str, ...]:
    """Returns the first lines of a text file, without their endings.

    Everything that asks what a file holds looks at these, so they are read only once.
    """
    with suppress(OSError):
        status = path.stat()
        # A file that was changed just now may change again without a new time.
        if abs(time.time() - status.st_mtime) > _SETTLED_SECONDS:
            return _kept_head(
                path, status.st_ino, status.st_size, status.st_ctime_ns, status.st_mtime_ns
            )
    return _read_head(path)


@functools.lru_cache(maxsize=32)
def _kept_head(path: Path, *version: int) -> tuple[str, ...]:
    return _read_head(path)


def _read_head(path: Path) -> tuple[str, ...]:
    with open_utf8(path, "a CSV file") as file:
        text = read_block(path, file, _HEAD_CHARACTERS)
        if text.count("\n") < _HEAD_LINES:  # a wide table
            text += read_block(path, file, _HEAD_LINES * _HEAD_CHARACTERS // 2)
    return tuple(text.removesuffix("\n").split("\n"))


def read_block(path: Path, file: IO[str], size: int) -> str:
    """Reads about so many characters, on to the end of a line that lies in no quoted cell."""
    rest = read_lines(path, file)
    text = file.read(size) + next(rest, "")
    quotes, most = text.count('"') if '"' in text else 0, len(text) + LONGEST_LINE
    while quotes % 2 and len(text) < most and (line := next(rest, "")):
        text, quotes = text + line, quotes + line.count('"')
    return text


@contextmanager
def open_text(path: Path, expected: str, longest: int = LONGEST_LINE) -> Iterator[Iterator[str]]:
    """The lines of a UTF-8 file, with their endings."""
    with open_utf8(path, expected, newline="") as file:
        yield read_lines(path, file, longest)


def read_lines(path: Path, file: IO[str], longest: int = LONGEST_LINE) -> Iterator[str]:
    """Yields the lines, but refuses a very long one, which even a small gzipped file may hold."""
    while line := file.readline(longest + 1):
        if len(line) > longest:
            raise InputError(
                f"{path}: a line has more than {longest:,} characters; put each row on its own"
            )
        yield line


def parse_number(text: str) -> float:
    """Returns NaN for what is not a number."""
    try:
        return float(text.replace("−", "-"))
    except ValueError:
        return math.nan


@dataclass
class DecimalMarks:
    """What the numbers read so far show about the points and commas in them."""

    comma_is_decimal: bool = False
    point_is_decimal: bool = True
    with_point: str = ""  # a number of each style, once seen
    with_comma: str = ""
    has_hundreds: bool = False

    @classmethod
    def between(cls, delimiter: str) -> "DecimalMarks":
        # Spreadsheets that save semicolons may write 998 and then 1.013.
        return cls(comma_is_decimal=delimiter == ";", point_is_decimal=delimiter != ";")

    def numbers(self, cells: Sequence[str]) -> NDArray[np.float64]:
        """Numbers with a decimal point or comma, and NaN for anything else."""
        joined = "".join(cells)
        plain = [cell.replace(",", ".") for cell in cells] if "," in joined else cells
        try:
            values = np.array(plain, dtype=np.float64)
        except ValueError:
            values = np.array([parse_number(cell) for cell in plain])
            cells = list(itertools.compress(cells, np.isfinite(values)))
        if "." in joined and not self.with_point:
            self.with_point = next((cell for cell in cells if "." in cell), "")
        if "." in joined and not self.point_is_decimal:
            bare = [cell.strip() for cell in cells]
            self.point_is_decimal = not all(
                _POINTED_THOUSANDS.fullmatch(c) for c in bare if "." in c
            )
            self.has_hundreds |= any(map(_HUNDREDS.fullmatch, bare))
        if "," in joined and not (self.with_comma and self.comma_is_decimal):
            for cell in (cell.strip() for cell in cells if "," in cell):
                self.with_comma = self.with_comma or cell
                self.comma_is_decimal |= not _THOUSANDS.fullmatch(cell)
        return values

    def check(self, name: object) -> None:
        """Refuse the numbers read so far if a comma or point in them may group thousands."""
        if self.with_comma and self.with_point:
            doubt = f"{self.with_comma!r} and {self.with_point!r} use different decimal marks"
        elif self.with_comma and not self.comma_is_decimal:
            doubt = f"the comma in {self.with_comma!r} may mark decimals or thousands"
        elif self.has_hundreds and self.with_point and not self.point_is_decimal:
            doubt = f"the point in {self.with_point!r} may mark decimals or thousands"
        else:
            return
        raise InputError(f"{name}: {doubt}; write all numbers like 1234.5")
