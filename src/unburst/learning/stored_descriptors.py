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
    row: np.dtype[Any]  # one descriptor's position and values
    count: int
    first: int = 0

    @classmethod
    def write(cls, file: Path, batches: Iterable[Descriptors]) -> "Spool":
        row: np.dtype[Any] = np.dtype(np.float32)
        count = 0
        with file.open("wb") as stream:
            for batch in batches:
                fields = zip(batch._fields, batch, strict=True)
                row = np.dtype([(name, x.dtype, x.shape[1:]) for name, x in fields])
                rows = np.empty(len(batch.values), row)
                rows["positions"], rows["values"] = batch
                stream.write(rows.data)
                count += len(rows)
        return cls(file, row, count)

    def __iter__(self) -> Iterator[Descriptors]:
        for n in range(0, self.count, BATCH):
            offset = (self.first + n) * self.row.itemsize
            rows = np.fromfile(self.file, self.row, min(BATCH, self.count - n), offset=offset)
            yield Descriptors(rows["positions"], rows["values"])

    def between(self, start: float, end: float) -> "Spool":
        """On the first axis."""
        edges: Floats = np.array([start, end])
        first, last = sum((np.searchsorted(at[:, 0], edges) for at, _ in self), np.zeros(2, int))
        return replace(self, count=int(last - first), first=self.first + int(first))
