"""Training descriptors on disk, because training passes over them many times."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ..features.base import BATCH, Descriptors
from ..reference.types import Floats


@dataclass(frozen=True)
class Spool:
    """A run of descriptors in a file of float32 rows. Iterating gives them in batches."""

    file: Path
    length: int  # of a descriptor
    times: Floats
    first: int = 0

    @classmethod
    def write(cls, file: Path, length: int, batches: Iterable[Descriptors]) -> "Spool":
        times: list[Floats] = [np.empty(0)]
        with file.open("wb") as rows:
            for batch in batches:
                times.append(batch.times)
                rows.write(batch.values.astype(np.float32).tobytes())
        return cls(file, length, np.concatenate(times))

    def __iter__(self) -> Iterator[Descriptors]:
        for row in range(0, len(self.times), BATCH):
            times = self.times[row : row + BATCH]
            offset = 4 * self.length * (self.first + row)
            values = np.fromfile(self.file, np.float32, len(times) * self.length, offset=offset)
            yield Descriptors(times, values.reshape(len(times), self.length))

    def between(self, start: float, end: float) -> "Spool":
        first, last = np.searchsorted(self.times, [start, end]).tolist()
        return replace(self, times=self.times[first:last], first=self.first + first)
