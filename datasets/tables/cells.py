"""The rows of a table in blocks, whether it is text, Parquet or DataFrames."""

import copy
import functools
import itertools
import re
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ...runtime.errors import InputError, raise_problems
from ..csv_rows import TOTALS, check_names, normalize, read_rows, show_names, split_line
from ..samples import Chunks, explained, rows_at_a_time, too_little
from ..text import DecimalMarks, head_lines, open_utf8, read_block
from .header import COMMENT, MISSING, is_value, pose_names, read_header

_CHARACTERS_AT_A_TIME = 1 << 20
_HEAD_ROWS, _STREAM_HEAD_ROWS = 128, 32
_UNFINISHED = re.compile(r'[-+−]|.*\d[eE][-+]?|"[^"]*')


@dataclass
class Cells:
    """Consecutive rows, as one array for each column. `place` names a row for messages."""

    columns: dict[int, Any]
    length: int
    place: Callable[[int], str]
    marks: DecimalMarks = field(default_factory=DecimalMarks)

    def numbers(self, index: int) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
        """Return a column's numbers, and where it has text that is no number and no blank."""
        column = self.columns[index]
        if column.dtype.kind in "iuf":
            return np.asarray(column, np.float64), np.zeros(self.length, bool)
        texts = self.texts(index)
        values = self.marks.numbers(texts)
        is_text = np.isnan(values)
        is_text[is_text] = [not MISSING.fullmatch(texts[row]) for row in np.flatnonzero(is_text)]
        return values, is_text

    def count(self, index: int) -> tuple[int, int]:
        """Return how many of a column's cells are numbers, and how many are text."""
        values, is_text = self.numbers(index)
        return int(np.isfinite(values).sum()), int(is_text.sum())

    def is_numeric(self, index: int) -> bool:
        numbers, texts = self.count(index)
        return numbers > texts

    def texts(self, index: int) -> list[str]:
        return list(map(str.strip, map(str, self.columns[index])))

    def refuse(self, faulty: Any, columns: list[int], title: str, cause: str) -> None:
        """Raise an InputError that quotes the first of the `faulty` rows, if there is one."""
        for row in np.flatnonzero(faulty)[:1].tolist():
            cell = " ".join(str(self.columns[n][row]) for n in columns)[:60]
            raise InputError(f"{self.place(row)}: {cell!r} in column {title!r} {cause}")

    def first_text(self, index: int) -> str:
        texts = (str(cell).strip() for cell in self.columns[index])
        return next(itertools.filterfalse(MISSING.fullmatch, texts), "")


class TextTable:
    """A table in a text file. pyarrow parses blocks of plain rows, and `csv` the others."""

    can_repeat = True

    def __init__(self, path: Path) -> None:
        self.name, self._path, self._header = str(path), path, read_header(path)
        self._delimiter, self.names, self.units, self.preamble, rows = self._header
        self._marks = DecimalMarks.between(self._delimiter)
        for row in rows:
            self._marks.numbers(row)

    def head(self) -> Cells:
        """Return the first rows, with all columns."""
        rows: list[tuple[int, list[str]]] = []
        above = len(self.preamble)
        try:
            rows += itertools.islice(self._rows(head_lines(self._path)[above:], above), _HEAD_ROWS)
        except InputError:  # the head may end within a row, and `blocks` tells of a real fault
            if not rows:
                raise
        if not rows:
            raise too_little(self.name)
        return self._cells(rows, copy.copy(self._marks))

    def blocks(self, numbers: Collection[int], texts: Collection[int] = ()) -> Iterator[Cells]:
        """Yield all rows, with at least the columns that are wanted as numbers and as text."""
        marks, above = copy.copy(self._marks), len(self.preamble)
        with open_utf8(self._path, "a CSV file") as file:
            for _ in self.preamble:
                file.readline()
            size = _CHARACTERS_AT_A_TIME // 16  # some callers want only the first rows
            while text := read_block(self._path, file, size):
                text = self._whole_rows(text)
                if columns := self._plain_columns(text, marks, numbers, texts):
                    length = len(next(iter(columns.values())))
                    yield Cells(columns, length, functools.partial(self._place, text, above), marks)
                elif rows := list(self._rows(text.split("\n"), above)):
                    yield self._cells(rows, marks)
                # numpy counts lines several times as fast as `str.count`.
                above += int(np.count_nonzero(np.frombuffer(text.encode(), np.uint8) == ord("\n")))
                size = _CHARACTERS_AT_A_TIME
        marks.check(self.name)

    def _whole_rows(self, text: str) -> str:
        """Drop what a loss of power leaves: zero bytes, and a last line that is cut off."""
        text = text.replace("\0", "") if "\0" in text else text
        if text.endswith("\n"):
            return text
        whole, _, last = text.rpartition("\n")
        is_short = len(split_line(last, self._delimiter)) < len(self._header.rows[0])
        is_cut = is_short or _UNFINISHED.fullmatch(last.rpartition(self._delimiter)[2])
        return (whole if is_cut and not whole.count('"') % 2 else text) + "\n"

    def _plain_columns(
        self, text: str, marks: DecimalMarks, numbers: Collection[int], texts: Collection[int]
    ) -> dict[int, Any]:
        """Parse a block quickly. Return no columns if it holds anything but regular rows."""
        import pyarrow.csv

        has_commas = marks.comma_is_decimal and not marks.with_point
        width = len(self._header.rows[0])
        if self._delimiter == " ":
            text = "\n".join(" ".join(line.split()) for line in text.split("\n"))
        is_doubtful = not has_commas and not marks.point_is_decimal
        if is_doubtful or TOTALS.search(text[-1000:]) or max([*numbers, *texts]) >= width:
            return {}
        types = dict.fromkeys(range(len(self.names), width), "null")  # after a closing delimiter
        types |= dict.fromkeys(numbers, "float64") | dict.fromkeys(texts, "string")
        try:
            table = pyarrow.csv.read_csv(
                pyarrow.py_buffer(data := text.encode()),
                pyarrow.csv.ReadOptions(
                    use_threads=False,
                    block_size=len(data),
                    column_names=list(map(str, range(width))),
                ),
                pyarrow.csv.ParseOptions(delimiter=self._delimiter),
                pyarrow.csv.ConvertOptions(
                    column_types={str(n): kind for n, kind in types.items()},
                    include_columns=list(map(str, types)),
                    null_values=["", "NA"],  # a longer list slows every cell
                    decimal_point="," if has_commas else ".",
                ),
            )
        except pyarrow.ArrowInvalid:
            return {}
        if not len(table) or ('"' in text and len(table) != text.count("\n")):  # an open quote
            return {}
        columns = {n: table[str(n)].to_numpy() for n in texts}
        if rest := [n for n in dict.fromkeys(numbers) if n not in texts]:
            # A column's own `to_numpy` would take the time to import pandas.
            [batch] = table.select(list(map(str, rest))).combine_chunks().to_batches()
            values = batch.to_tensor(null_to_nan=True, row_major=False).to_numpy()
            columns.update(zip(rest, values.T, strict=True))
        return columns

    def _rows(self, lines: Iterable[str], above: int) -> Iterator[tuple[int, list[str]]]:
        """Yield each row with its line, passing over comments, totals and repeated headers."""
        repeated, width = set(self.preamble), len(self.names)

        # If rows begin with a label, "average" may be one.
        totals = TOTALS if is_value(self._header.rows[0][0]) else re.compile(r"(?i)\W*total\b")

        def cleaned(line: str) -> str:
            if line.lstrip("\ufeff") in repeated or COMMENT.match(line) or totals.match(line):
                return ""
            return " ".join(line.split()) if self._delimiter == " " else line

        problems: list[str] = []
        rows = read_rows(self._path, map(cleaned, lines), above, self._delimiter, width, problems)
        for line, cells in rows:
            raise_problems(problems)
            is_remark = width > 1 and not any(cells[1:]) and cells[0] and not is_value(cells[0])
            if not is_remark:
                yield line, cells
        raise_problems(problems)

    def _cells(self, rows: list[tuple[int, list[str]]], marks: DecimalMarks) -> Cells:
        lines, cells = zip(*rows, strict=True)
        columns = dict(enumerate(np.array(cells, object).T))
        return Cells(columns, len(rows), lambda row: f"{self.name}, line {lines[row]}", marks)

    def _place(self, text: str, above: int, row: int) -> str:
        lines = [line for line, _ in self._rows(text.split("\n"), above)]
        return f"{self.name}, line {lines[min(row, len(lines) - 1)]}"


class FrameTable:
    """DataFrames that follow each other. A named index, or one of times, counts as a column."""

    units = preamble = ()

    def __init__(self, name: str, frames: Chunks) -> None:
        self.name, self._frames, self.can_repeat = name, frames, frames.can_repeat
        self.names = self._columns(frames.first(1)[0])[0]
        check_names(name, self.names)
        if not self.names:
            raise too_little(name)

    def head(self) -> Cells:
        import pandas as pd

        # A stream must not wait for more rows than its clock needs.
        count = _HEAD_ROWS if self.can_repeat else _STREAM_HEAD_ROWS
        parts = [self._ordered(frame.iloc[:count]) for frame in self._frames.first(count)]
        return _cells(
            self.name, [pd.concat(its).iloc[:count] for its in zip(*parts, strict=True)], 0
        )

    def blocks(self, numbers: Collection[int], texts: Collection[int] = ()) -> Iterator[Cells]:
        done = 0
        for frame in self._frames:
            yield (cells := _cells(self.name, self._ordered(frame), done))
            cells.marks.check(self.name)
            done += len(frame)

    def _ordered(self, frame: Any) -> list[Any]:
        """Return a chunk's columns in the order of the first chunk's."""
        names, columns = self._columns(frame)
        if names == self.names:
            return columns
        if missing := [name for name in self.names if name not in names or not name]:
            raise InputError(
                f"{self.name}: a chunk lacks the columns {show_names(missing)}; give every chunk "
                "the same columns"
            )
        return [columns[names.index(name)] for name in self.names]

    def _columns(self, frame: Any) -> tuple[list[str], list[Any]]:
        if not hasattr(frame, "iloc"):
            raise InputError(f"{self.name}: an array follows a DataFrame; give only one of these")
        frame = frame.to_frame() if frame.ndim == 1 else frame
        labels, index = frame.columns, frame.index
        kept = [n for n, level in enumerate(labels.names) if level != "scorer"]
        names = pose_names([labels.get_level_values(n) for n in kept])
        names = [re.sub(r"^unnamed:_\d+$", "", name) for name in names]
        columns = [column for _, column in frame.items()]
        for level in reversed(range(index.nlevels)):
            name = "" if index.names[level] is None else normalize(index.names[level])
            if "coords" in labels.names and index.dtype.kind in "iu":
                name = "frame"
            if (name and name not in names) or (not name and index.dtype.kind in "mMO"):
                names.insert(0, name)
                columns.insert(0, index.get_level_values(level).to_series())
        is_numbered = [name for name in names if name] == list(map(str, range(len(labels))))
        return [""] * len(names) if is_numbered else names, columns


AnyTable: TypeAlias = TextTable | FrameTable


def _cells(name: str, series: list[Any], done: int) -> Cells:
    def array(column: Any) -> Any:
        if column.dtype.kind in "mM":
            return column.array  # which keeps the time zone
        if column.dtype.kind in "iuf":
            return column.to_numpy(float, na_value=np.nan) if column.hasnans else column.to_numpy()
        return column.to_numpy(object, na_value="")

    columns = dict(enumerate(map(array, series)))
    return Cells(columns, len(series[0]), lambda row: f"{name}, row {done + row} (from 0)")


def parquet_frames(path: Path) -> Iterator[Any]:
    import pyarrow.parquet

    with (
        explained(path, "not a readable Parquet file", pyarrow.ArrowException),
        path.open("rb") as file,
    ):
        table = pyarrow.parquet.ParquetFile(file, buffer_size=1 << 20, pre_buffer=False)
        for batch in table.iter_batches(rows_at_a_time(len(table.schema)), use_threads=False):
            yield batch.to_pandas(use_threads=False)
