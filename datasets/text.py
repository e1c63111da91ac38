"""Reading text: its lines, JSON, XML and YAML, and numbers as people write them."""

import csv
import functools
import gzip
import itertools
import json
import math
import os
import re
import time
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, TypeVar
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

import numpy as np
from numpy.typing import NDArray

from ..runtime.errors import InputError, brief

Fact = TypeVar("Fact")

LONGEST_LINE = 500_000
_HEAD_CHARACTERS, _HEAD_LINES = 1 << 16, 64
_SETTLED_SECONDS = 0.1
_BINARY = re.compile(rb"[\x01-\x08\x0e-\x19]|\0{4}")
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")
_POINTED_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}\.\d{3}")
_HUNDREDS = re.compile(r"[-+]?[1-9]\d\d")
MOST_JSON_BYTES = 100 * 10**6
_MOST_XML_BYTES = 20 * 10**6


@contextmanager
def open_utf8(path: Path, expected: str, newline: str | None = None) -> Iterator[IO[str]]:
    """Open a UTF-8 file, which is gzipped if it is named so. Any failure is an InputError."""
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
    """Return the error for a file that is binary, or text in another encoding."""
    if _BINARY.search(content) and not content.startswith((b"\xff\xfe", b"\xfe\xff")):
        return InputError(f"{path}: a binary file of an unknown format; export it as {expected}")
    return InputError(f"{path}: not UTF-8 text; save it as {expected} in UTF-8")


def remembered(most: int) -> Callable[[Callable[[Path], Fact]], Callable[[Path], Fact]]:
    """Cache a function's results for up to `most` files, each until the file changes."""

    def decorate(function: Callable[[Path], Fact]) -> Callable[[Path], Fact]:
        kept = functools.lru_cache(most)(lambda path, *version: function(path))

        @functools.wraps(function)
        def recall(path: Path) -> Fact:
            with suppress(OSError):
                now = path.stat()
                # A file that was changed just now may change again without a new time.
                if abs(time.time() - now.st_mtime) > _SETTLED_SECONDS:
                    return kept(path, now.st_ino, now.st_size, now.st_ctime_ns, now.st_mtime_ns)
            return function(path)

        return recall

    return decorate


@remembered(32)
def head_lines(path: Path) -> tuple[str, ...]:
    """Return the first lines of a text file, without their endings."""
    with open_utf8(path, "a CSV file") as file:
        text = read_block(path, file, _HEAD_CHARACTERS)
        if text.count("\n") < _HEAD_LINES:  # a wide table
            text += read_block(path, file, _HEAD_LINES * _HEAD_CHARACTERS // 2)
    return tuple(text.removesuffix("\n").split("\n"))


def first_lines(path: Path) -> list[str]:
    """Return the first lines that are not blank, to tell what a file holds.

    A file that is not UTF-8 gives its ASCII letters, so that its reader can name the fault.
    """
    try:
        lines: Sequence[str] = head_lines(path)
    except InputError:
        lines = []
        with suppress(OSError), path.open("rb") as file:
            lines = file.read(4096).decode("ascii", "ignore").splitlines()
    return [line.replace("\0", "")[:4096] for line in lines if line.strip("\0 \t")]


def read_block(path: Path, file: IO[str], size: int) -> str:
    """Read about `size` characters, and then on to a line end that is outside any quoted cell."""
    rest = read_lines(path, file)
    text = file.read(size) + next(rest, "")
    quotes, most = text.count('"') if '"' in text else 0, len(text) + LONGEST_LINE
    while quotes % 2 and len(text) < most and (line := next(rest, "")):
        text, quotes = text + line, quotes + line.count('"')
    return text


@contextmanager
def open_text(path: Path, expected: str, longest: int = LONGEST_LINE) -> Iterator[Iterator[str]]:
    """Open a UTF-8 file, and give its lines with their endings."""
    with open_utf8(path, expected, newline="") as file:
        yield read_lines(path, file, longest)


def stripped_lines(path: Path, expected: str) -> list[str]:
    """Return all lines of a small file, without the white space at their ends."""
    with open_text(path, expected) as lines:
        return [line.strip() for line in lines]


def read_lines(path: Path, file: IO[str], longest: int = LONGEST_LINE) -> Iterator[str]:
    """Yield the lines, but refuse a very long one, which even a small gzipped file may hold."""
    while line := file.readline(longest + 1):
        if len(line) > longest:
            raise InputError(
                f"{path}: a line has more than {longest:,} characters; put each row on its own"
            )
        yield line


def parse_number(text: str) -> float:
    """Read a number, or return NaN if the text is none."""
    try:
        return float(text.replace("−", "-"))
    except ValueError:
        return math.nan


def parse_decimal(text: str) -> float:
    """Read a number from a tool that may write a decimal comma, but never groups thousands."""
    return parse_number(text.replace(",", "."))


@dataclass
class DecimalMarks:
    """Reads numbers, and tracks whether their points and commas mark decimals or thousands."""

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
        """Read numbers with a decimal point or comma, and note the marks. Others give NaN."""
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


def load_json(path: Path) -> Any:
    with open_text(path, "a JSON file", MOST_JSON_BYTES) as lines:
        _check_size(path, MOST_JSON_BYTES, "split it, or give a manifest")
        text = "".join(lines)
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: not JSON ({error}); save or copy it again") from None


def load_xml(path: Path) -> Element:
    def refuse_entity(*_: object) -> None:
        raise InputError(
            f"{path}: declares an entity or attribute, which is not expanded; remove the DOCTYPE"
        )

    # ElementTree's own parser cannot refuse entities, which may grow without bound.
    parser, builder = expat.ParserCreate(), TreeBuilder()
    parser.StartElementHandler, parser.EndElementHandler = builder.start, builder.end
    parser.CharacterDataHandler, parser.EntityDeclHandler = builder.data, refuse_entity
    parser.AttlistDeclHandler = refuse_entity  # its defaults are copied into every element
    try:
        _check_size(path, _MOST_XML_BYTES, "give one XML file for each image")
        parser.Parse(path.read_bytes(), True)
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}; give a file that can be read") from None
    except (expat.ExpatError, LookupError, ValueError) as error:
        raise InputError(f"{path}: not XML ({error}); save it again, in UTF-8") from None
    return builder.close()


def load_yaml(path: Path) -> Any:
    """Load all values as text, so that a class named "no" does not become False."""
    try:
        import yaml
    except ModuleNotFoundError:
        raise InputError(f"{path}: needs PyYAML; run pip install 'unburst[vision]'") from None
    with open_text(path, "a YAML file") as lines:
        text = "".join(lines)
    try:
        return yaml.load(text, yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        raise InputError(f"{path}: not YAML ({brief(error)}); correct it") from None


def _check_size(path: Path, most: int, remedy: str) -> None:
    """Refuse a file that is too large to be parsed whole."""
    if os.path.getsize(path) > most:
        raise InputError(f"{path}: larger than {most / 1e6:,g} MB; {remedy}")
