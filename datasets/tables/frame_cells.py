"""The rows of DataFrames and of Parquet files."""

import functools
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

import pandas as pd

from ..arrays import open_binary
from ..column_names import normalize, pose_names, show_names
from ..errors import InputError, brief
from ..table import check_names
from .cells import Cells, Heading
from .source import ROWS_AT_A_TIME, Chunks, too_little


class FrameCells:
    def __init__(self, name: str, frames: Chunks) -> None:
        self.name, self._frames, self.can_repeat = name, frames, frames.can_repeat
        self.heading = Heading(self._columns(frames.first(1)[0])[0], [])
        check_names(name, self.heading.names)

    def head(self, count: int) -> Cells:
        parts = [self._ordered(frame) for frame in self._frames.first(count)]
        columns = [
            pieces[0] if len(pieces) == 1 else pd.concat(pieces)
            for pieces in zip(*parts, strict=True)
        ]
        if not columns:
            raise too_little(self.name)
        return Cells(columns, functools.partial(_place, 0)).first(count)

    def blocks(self) -> Iterator[Cells]:
        done = 0
        for frame in self._frames:
            cells = Cells(self._ordered(frame), functools.partial(_place, done))
            yield cells
            cells.marks.check(self.name)
            done += len(frame)

    def _ordered(self, frame: object) -> list[pd.Series]:
        """Its columns in the order of the first chunk's."""
        names, columns = self._columns(frame)
        wanted = self.heading.names
        if names == wanted:
            return columns
        if missing := [name for name in wanted if name not in names or not name]:
            raise InputError(
                f"{self.name}: a chunk lacks the columns {show_names(missing)}; give every chunk "
                "the same columns"
            )
        return [columns[names.index(name)] for name in wanted]

    def _columns(self, frame: object) -> tuple[list[str], list[pd.Series]]:
        """With the index first, if it may hold times, as in the frame's CSV file."""
        if isinstance(frame, pd.Series):
            frame = frame.to_frame()
        if not isinstance(frame, pd.DataFrame):
            raise InputError(f"{self.name}: an array follows a DataFrame; give only one of these")
        labels, index = frame.columns, frame.index
        names = _names(labels)
        columns = [column for _, column in frame.items()]
        for level in reversed(range(index.nlevels)):
            name = "" if index.names[level] is None else normalize(index.names[level])
            if "coords" in labels.names and index.dtype.kind in "iu":
                name = "frame"
            if (name and name not in names) or (not name and index.dtype.kind in "mMO"):
                names.insert(0, name)
                columns.insert(0, pd.Series(index.get_level_values(level)))
        if any(names) and isinstance(
            labels, pd.RangeIndex
        ):  # numbered columns beside a named index
            names[-len(labels) :] = map(str, labels)
        return names, columns


def _names(labels: pd.Index) -> list[str]:
    if labels.nlevels > 1:
        kept = [n for n, level in enumerate(labels.names) if level != "scorer"]
        return pose_names([list(labels.get_level_values(n)) for n in kept])
    names = [normalize(label) for label in labels]
    if names == list(map(str, range(len(names)))):
        return [""] * len(names)
    return [re.sub(r"^unnamed:_\d+$", "", name) for name in names]


def _place(done: int, row: int) -> str:
    return f"row {done + row} (from 0)"


class ParquetFrames(Iterable[pd.DataFrame]):
    def __init__(self, path: Path) -> None:
        self._path = path

    def __iter__(self) -> Iterator[pd.DataFrame]:
        import pyarrow
        import pyarrow.parquet

        with open_binary(self._path) as file:
            try:
                table = pyarrow.parquet.ParquetFile(file, buffer_size=1 << 20, pre_buffer=False)
                rows = max(1024, 8 * ROWS_AT_A_TIME // max(8, len(table.schema)))
                for batch in table.iter_batches(rows, use_threads=False):
                    yield batch.to_pandas(use_threads=False)
            except (pyarrow.ArrowException, OSError, ValueError) as error:
                raise InputError(
                    f"{self._path}: not a readable Parquet file ({brief(error)}); save or copy it "
                    "again"
                ) from None
