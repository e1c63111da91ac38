"""Training descriptors on disk, because training passes over them many times."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from ..features.base import BATCH, Descriptors
from ..reference.types import Floats


@dataclass(frozen=True)
class Spool:
    """A run of descriptors in a file of rows. Iterating gives them in batches."""

    file: Path
    row: np.dtype[Any]  # the type and length of one descriptor
    times: Floats
    first: int = 0

    @classmethod
    def write(cls, file: Path, batches: Iterable[Descriptors]) -> "Spool":
        times: list[Floats] = [np.empty(0)]
        row: np.dtype[Any] = np.dtype(np.float32)
        with file.open("wb") as rows:
            for when, values in batches:
                times.append(when)
                row = np.dtype((values.dtype, values.shape[1:]))
                rows.write(values.tobytes())
        return cls(file, row, np.concatenate(times))

    def __iter__(self) -> Iterator[Descriptors]:
        for n in range(0, len(self.times), BATCH):
            times, offset = self.times[n : n + BATCH], (self.first + n) * self.row.itemsize
            yield Descriptors(times, np.fromfile(self.file, self.row, len(times), offset=offset))

    def between(self, start: float, end: float) -> "Spool":
        first, last = np.searchsorted(self.times, [start, end]).tolist()
        return replace(self, times=self.times[first:last], first=self.first + first)
