"""Blocks of a table's rows, from text, Parquet or DataFrames alike."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..errors import InputError
from ..text import DecimalMarks
from .actigraph import Preamble

_MISSING = re.compile(
    r"|[-–—?.]+|[-+]?(?:nan|inf|infinity|∞)|n\.?/?a\.?|nat|null|none|nil|missing|<na>|#.*",
    re.IGNORECASE,
)


@dataclass
class Cells:
    """Consecutive rows. `place` names one of them in a message, as "line 7"."""

    columns: list[pd.Series]
    place: Callable[[int], str]
    marks: DecimalMarks = field(default_factory=DecimalMarks)

    def __len__(self) -> int:
        return len(self.columns[0])

    def first(self, count: int) -> "Cells":
        return Cells([column.iloc[:count] for column in self.columns], self.place, self.marks)

    def numbers(self, index: int) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
        """A column's numbers, and where it has text that is neither a number nor a missing one."""
        column = self.columns[index]
        if column.dtype.kind in "iuf":
            plain = isinstance(column.dtype, np.dtype)
            values = column.to_numpy(float) if plain else column.to_numpy(float, na_value=np.nan)
            return values, np.zeros(len(values), bool)
        texts = self.texts(index)
        values = self.marks.numbers(texts)
        is_text = np.isnan(values)
        is_text[is_text] = [not is_missing(texts[row]) for row in np.flatnonzero(is_text)]
        return values, is_text

    def texts(self, index: int) -> list[str]:
        return [str(cell) for cell in self.columns[index].to_numpy(object, na_value="")]

    def unusable(
        self, name: str, row: int, indices: list[int], title: str, wanted: str
    ) -> InputError:
        cell = " ".join(str(self.columns[n].iloc[row]) for n in indices)[:60]
        return InputError(
            f"{name}, {self.place(row)}: {cell!r} in column {title!r} is not {wanted}; "
            "correct it, or remove the row or column"
        )


def is_missing(text: str) -> bool:
    return bool(_MISSING.fullmatch(text.strip()))


class Heading(NamedTuple):
    """What stands above the rows."""

    names: list[str]
    units: list[str]
    preamble: Preamble = Preamble()


class CellSource(Protocol):
    name: str
    heading: Heading
    can_repeat: bool  # false for a stream

    def head(self, count: int) -> Cells:
        """About so many first rows, or all if there are fewer."""

    def blocks(self) -> Iterator[Cells]:
        """All rows, in blocks that are not empty."""
