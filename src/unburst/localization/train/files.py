"""The training files with their descriptors, which lie on disk since they are read many times."""

import shutil
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ...datasets.annotations import Recording
from ...datasets.descriptors import Descriptors
from ...features import Extractor
from ...features.base import BATCH
from ...learning.vocabulary import Projection
from ...media.base import Media
from ...reference.types import Floats
from ..encoder import Encoder, projected
from ..rows import plain


@dataclass(frozen=True)
class StoredDescriptors:
    """A run of descriptors in a file of rows. Iterating gives them in batches."""

    file: Path
    row: np.dtype[Any]  # one descriptor's position and values
    axes: str
    count: int
    first: int = 0

    @classmethod
    def write(cls, file: Path, batches: Iterable[Descriptors]) -> "StoredDescriptors":
        row: np.dtype[Any] = np.dtype(np.float32)
        axes, count = "", 0
        with file.open("wb") as stream:
            for batch in (batch for batch in batches if len(batch.positions)):
                axes, fields = (
                    batch.axes,
                    [("positions", batch.positions), ("values", batch.values)],
                )
                row = np.dtype([(name, x.dtype, x.shape[1:]) for name, x in fields])
                rows = np.empty(len(batch.values), row)
                rows["positions"], rows["values"] = batch.positions, batch.values
                stream.write(rows.data)
                count += len(rows)
        return cls(file, row, axes, count)

    def extended(self, later: "StoredDescriptors") -> "StoredDescriptors":
        """Both must be whole files. The later one is moved to the end of this one."""
        with self.file.open("ab") as stream, later.file.open("rb") as rest:
            shutil.copyfileobj(rest, stream)
        later.file.unlink()
        return replace(
            self if self.count else later, file=self.file, count=self.count + later.count
        )

    @property
    def nbytes(self) -> int:
        return self.count * self.row.itemsize

    def __iter__(self) -> Iterator[Descriptors]:
        for n in range(0, self.count, BATCH):
            offset = (self.first + n) * self.row.itemsize
            rows = np.fromfile(self.file, self.row, min(BATCH, self.count - n), offset=offset)
            values = rows["values"].astype(np.result_type(rows["values"], np.float32), copy=False)
            yield plain(values, rows["positions"], self.axes)

    def between(self, start: float, end: float) -> "StoredDescriptors":
        """On the first axis."""
        edges: Floats = np.array([start, end])
        before = (np.searchsorted(batch.positions[:, 0], edges) for batch in self)
        first, last = sum(before, np.zeros(2, int))
        return replace(self, count=int(last - first), first=self.first + int(first))


class Labelled(NamedTuple):
    """A training file, with its descriptors."""

    recording: Recording
    media: Media
    descriptors: StoredDescriptors


class Vocabulary(NamedTuple):
    """All that turns an extractor's rows into cell vectors."""

    extractor: Extractor
    projection: Projection
    encoder: Encoder

    def project(self, batches: Iterable[Descriptors], name: str) -> Iterator[Descriptors]:
        for found in batches:
            yield projected(found, self.extractor, self.projection, self.encoder.picture, name)
