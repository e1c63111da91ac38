"""The training files: which parts of them are read, and their descriptors on disk.

Of many unlabelled hours only excerpts are read, which bounds time, memory and disk. Whatever a
person has marked is always read, with its surroundings.
"""

import shutil
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...datasets.annotations import Recording
from ...datasets.descriptors import Descriptors
from ...datasets.overlap import joined
from ...features.base import BATCH
from ...learning.inputs import Input
from ...media.base import Media
from ...reference.types import Floats
from ..grid import CellSize, Grid, Numbers, sizes
from ..rows import plain

MOST_UNLABELLED_CELLS = 2**18  # about 30,000 times a short event
EXCERPT_CELLS = 1024
_SURROUNDINGS = 4  # lengths of the longest event, on each side of a mark


def choose_excerpts(inputs: list[Input], cells: CellSize) -> list[Input]:
    """Limit the recordings to evenly spread excerpts, if they have too much unlabelled time.

    A file that gets no excerpt is left out.
    """
    longest = max(np.ptp(event.window) for recording, _ in inputs for event in recording.events)
    blocks = [_blocks(cells.grid(media)) for _, media in inputs]
    optional = [
        ~_is_near_a_mark(recording, spans, _SURROUNDINGS * longest) & recording.partial
        for (recording, _), spans in zip(inputs, blocks, strict=True)
    ]
    seconds = (sizes(np.vstack(blocks))[:, 0] * np.concatenate(optional)).sum()
    share = MOST_UNLABELLED_CELLS * cells.seconds / (seconds or 1)
    if share >= 1:
        return inputs
    # Every block has the same chance. The golden ratio keeps them out of step with any schedule.
    stops = np.cumsum([len(spans) for spans in blocks])
    drawn = np.split(np.arange(stops[-1]) * (np.sqrt(5) - 1) / 2 % 1 < share, stops[:-1])
    kept = []
    for n, (recording, media) in enumerate(inputs):
        if not recording.partial:
            kept.append(Input(recording, media))
        elif len(spans := joined(blocks[n][~optional[n] | drawn[n]])):
            excerpts = tuple(map(tuple, spans.tolist()))
            sampled = tuple(map(tuple, blocks[n][optional[n] & drawn[n]].tolist()))
            recording = replace(recording, excerpts=excerpts, sampled=sampled, read_share=share)
            kept.append(Input(recording, media))
    return kept


def _blocks(grid: Grid) -> Floats:
    """Cut a recording into the spans (n, 2), in seconds, that may become excerpts."""
    starts = np.arange(0, grid.shape[0], EXCERPT_CELLS)
    return grid.from_cells(np.column_stack([starts, starts + EXCERPT_CELLS]))


def _is_near_a_mark(recording: Recording, blocks: Floats, seconds: float) -> NDArray[np.bool_]:
    is_near = np.zeros(len(blocks), bool)
    for mark in recording.rows:
        start, end = mark.window
        first = blocks[:, 1].searchsorted(start - seconds)
        is_near[first : blocks[:, 0].searchsorted(end + seconds)] = True
    return is_near


def seconds_read(recording: Recording, media: Media) -> float:
    return sum(end - start for start, end in recording.excerpts) or media.duration


def windows_read(recording: Recording, grid: Grid) -> Floats:
    """Return the excerpts, or else the whole grid, as windows (n, 2D) in cells."""
    if recording.excerpts:
        return grid.to_cells(np.array(recording.excerpts))
    return np.array([[0] * len(grid.shape) + [*grid.shape]], np.float64)


def only_excerpts(batches: Iterable[Descriptors], recording: Recording) -> Iterator[Descriptors]:
    for batch in batches:
        if recording.excerpts:
            batch = batch.take(_is_inside(batch.positions[:, 0], recording.excerpts))
        yield batch


def _is_inside(times: Floats, spans: Sequence[tuple[float, float]]) -> NDArray[np.bool_]:
    """Return whether each time lies in one of the spans, which are sorted and disjoint."""
    return np.asarray(np.ravel(spans).searchsorted(times, "right") % 2 == 1)


def sampling_weights(recording: Recording, grid: Grid, windows: Numbers) -> Floats:
    """Return each window's weight, which exceeds 1 in an excerpt that was drawn at random."""
    is_sampled = _is_inside(grid.from_cells(windows).mean(axis=1), recording.sampled)
    return np.where(is_sampled, 1 / recording.read_share, 1.0)


def seconds_unread(recording: Recording) -> float:
    """Return the unread seconds that the recording's random excerpts stand for."""
    return (1 / recording.read_share - 1) * sum(end - start for start, end in recording.sampled)


@dataclass(frozen=True)
class StoredDescriptors:
    """Descriptors in a file, since training reads them many times. Iterating gives batches."""

    file: Path
    row: np.dtype[Any]  # one descriptor's position and values
    axes: str
    count: int
    first: int = 0  # the row of the file at which they begin

    @classmethod
    def write(cls, file: Path, batches: Iterable[Descriptors]) -> "StoredDescriptors":
        row: np.dtype[Any] = np.dtype(np.float32)
        axes, count = "", 0
        with file.open("wb") as stream:
            for batch in batches:
                if not len(batch.positions):
                    continue
                fields = {"positions": batch.positions, "values": batch.values}
                row = np.dtype([(name, x.dtype, x.shape[1:]) for name, x in fields.items()])
                rows = np.empty(len(batch.positions), row)
                rows["positions"], rows["values"] = fields.values()
                stream.write(rows.data)
                axes, count = batch.axes, count + len(rows)
        return cls(file, row, axes, count)

    def extended(self, later: "StoredDescriptors") -> "StoredDescriptors":
        """Append the `later` descriptors and delete their file. Neither may be a slice."""
        with self.file.open("ab") as stream, later.file.open("rb") as rest:
            shutil.copyfileobj(rest, stream)
        later.file.unlink()
        filled = self if self.count else later
        return replace(filled, file=self.file, count=self.count + later.count)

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
        """Return the descriptors that lie from `start` to `end` on the first axis."""
        edges: Floats = np.array([start, end])
        before = (np.searchsorted(batch.positions[:, 0], edges) for batch in self)
        first, last = sum(before, np.zeros(2, int))
        return replace(self, count=int(last - first), first=self.first + int(first))


class TrainingFile(NamedTuple):
    recording: Recording
    media: Media
    descriptors: StoredDescriptors
