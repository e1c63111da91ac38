"""The rows of a table of samples in text, parsed by pandas a block at a time."""

import copy
import functools
import io
import itertools
import re
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

import pandas as pd

from ..errors import InputError, raise_problems
from ..table import read_rows, split_line
from ..text import LONGEST_LINE, DecimalMarks, open_utf8, read_lines
from .actigraph import read_preamble
from .cells import Cells, Heading
from .header import read_header
from .lines import COMMENT
from .source import too_little

_CHARACTERS_AT_A_TIME = 1 << 20
_UNFINISHED = re.compile(r'[-+−]|.*\d[eE][-+]?|"[^"]*')


class TextCells:
    can_repeat = True

    def __init__(self, path: Path) -> None:
        self.name, self._path = str(path), path
        self._header = header = read_header(path)
        self.heading = Heading(header.names, header.units, read_preamble(header.lines))
        self._marks = DecimalMarks.between(header.delimiter)
        for row in header.rows[:4]:
            self._marks.numbers(row)

    def head(self, count: int) -> Cells:
        for cells in self._blocks(copy.copy(self._marks), count):
            return cells
        raise too_little(self.name)

    def blocks(self) -> Iterator[Cells]:
        marks = copy.copy(self._marks)
        yield from self._blocks(marks)
        marks.check(self.name)

    def _blocks(self, marks: DecimalMarks, lines: int = 0) -> Iterator[Cells]:
        for number, text in enumerate(self._texts(lines)):
            # Counting lines is slow, so that is left until a message needs one.
            rows = functools.partial(self._rows, number, lines)
            frame = self._parse(text, marks)
            if frame is None or ('"' in text and len(frame) != text.count("\n")):
                rows()  # names the line at fault, unless it only has empty cells to spare
                frame = self._parse(text, marks, usecols=range(len(self._header.names)))
            if frame is None:
                raise InputError(f"{self.name}: damaged rows; save it again as a CSV file")
            if len(frame):
                columns = [column for _, column in frame.items()]
                yield Cells(columns, functools.partial(_place, rows), marks)

    def _parse(self, text: str, marks: DecimalMarks, **options: Any) -> pd.DataFrame | None:
        """None if a row has too many cells or a quote is left open."""
        delimiter, width = self._header.delimiter, len(self._header.names)
        first = re.search(r"^.*\S.*", text, re.MULTILINE)
        if not first:
            return pd.DataFrame()
        # pandas would drop, with a warning, what the first row has beyond the names.
        cells = max(width, len(split_line(first[0], delimiter)))
        has_commas = marks.with_comma and marks.comma_is_decimal and delimiter != ","
        if not marks.point_is_decimal and not has_commas and "." in text:
            options["dtype"] = str  # so that the marks see them
        try:
            frame: pd.DataFrame = pd.read_csv(
                io.BytesIO(text.encode()),
                sep=r"\s+" if delimiter == " " else delimiter,
                decimal="," if has_commas else ".",
                names=range(cells),
                index_col=False,
                skipinitialspace=" " in text and delimiter + " " in text,  # slow
                low_memory=False,
                **options,
            )
        except (pd.errors.ParserError, OverflowError):
            return None
        if frame.shape[1] == width:
            return frame
        return None if frame.iloc[:, width:].notna().to_numpy().any() else frame.iloc[:, :width]

    def _texts(self, lines: int) -> Iterator[str]:
        """Whole rows, so many lines at a time if given. What is no row is made an empty line."""
        with open_utf8(self._path, "a CSV file") as file:
            for _ in self._header.lines:
                file.readline()
            size = _CHARACTERS_AT_A_TIME // 32  # some callers want only the first rows
            while text := self._read(file, lines, size):
                yield self._cleaned(text)
                size = _CHARACTERS_AT_A_TIME

    def _read(self, file: IO[str], lines: int, size: int) -> str:
        rest = read_lines(self._path, file)
        text = "".join(itertools.islice(rest, lines)) if lines else file.read(size) + next(rest, "")
        if '"' in text:  # a quoted cell may hold line breaks
            quotes, most = text.count('"'), len(text) + LONGEST_LINE
            while quotes % 2 and len(text) < most and (line := next(rest, "")):
                text, quotes = text + line, quotes + line.count('"')
        return text

    def _cleaned(self, text: str) -> str:
        if "\0" in text:  # a card that lost power
            text = text.replace("\0", "")
        if not text.endswith("\n"):
            text = self._without_cut_line(text)
        if "#" in text or "%" in text or ("/" in text and "\n//" in "\n" + text):
            text = COMMENT.sub("", text)
        above = self._header.lines
        # A logger that starts again writes its header again. One letter is the quickest to seek.
        letter = re.search(r"[^\W\d_eET]", above[-1]) if above else None
        if letter and letter[0] in text and above[-1] in text:
            repeated = set(above)
            lines = text.split("\n")
            text = "\n".join("" if line.lstrip("\ufeff") in repeated else line for line in lines)
        return text

    def _without_cut_line(self, text: str) -> str:
        whole, _, last = text.rpartition("\n")
        delimiter = self._header.delimiter
        cells = split_line(last, delimiter)
        width = min(len(self._header.names), *map(len, self._header.rows[:2]))
        is_cut = len(cells) < width or _UNFINISHED.fullmatch(last.rpartition(delimiter)[2])
        ends_a_quote = whole.count('"') % 2
        return (whole if is_cut and not ends_a_quote else text) + "\n"

    def _rows(self, block: int, lines: int) -> list[int]:
        """The line of each row in a block. A row that cannot be parsed raises an InputError."""
        above, texts = len(self._header.lines), self._texts(lines)
        above += sum(text.count("\n") for text in itertools.islice(texts, block))
        delimiter, width = self._header.delimiter, len(self._header.names)
        split = next(texts).split("\n")
        spaced = (" ".join(line.split()) for line in split) if delimiter == " " else split
        problems: list[str] = []
        rows = [
            line for line, _ in read_rows(self._path, spaced, above, delimiter, width, problems)
        ]
        raise_problems(problems[:1])
        return rows


def _place(rows: functools.partial[list[int]], row: int) -> str:
    lines = rows()
    return f"line {lines[min(row, len(lines) - 1)]}"
