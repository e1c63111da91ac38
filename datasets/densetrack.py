"""The text that Wang et al.'s DenseTrack and DenseTrackStab programs print."""

import itertools
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ..runtime.disk import ScratchFile
from ..runtime.errors import InputError, PathLike
from .descriptors import Descriptors
from .kinds import DENSETRACK_SUFFIXES, is_table
from .text import head_lines, open_text

# Counted from the end, since the older release lacks columns 7 to 9.
_CHANNELS = {
    "shape": slice(-426, -396),
    "hog": slice(-396, -300),
    "hof": slice(-300, -192),
    "mbh": slice(-192, None),
}
_WIDTHS = (436, 433)
_HALF_TRACK = 7.5
_ROWS_AT_A_TIME = 4096
_EXPECTED = "DenseTrack output"


def is_densetrack(path: PathLike) -> bool:
    """Return whether this text starts like a track, or is empty, as for a still video."""
    path = Path(path)
    if path.name.lower().endswith(DENSETRACK_SUFFIXES):
        return True
    if not is_table(path) and path.suffix.lower() != ".gz":
        return False
    try:
        line = next(filter(str.strip, head_lines(path)), "")
    except InputError:
        return False
    if line == "":
        return not {".csv", ".tsv"} & {suffix.lower() for suffix in path.suffixes}
    # Other settings give other widths, which the reader then names.
    if len(cells := line.split()) < 100 or "time" in line.lower():
        return False
    frame = _numbers(cells[:1], 1)
    return frame is not None and frame.item().is_integer()


def read_densetrack(path: Path) -> Iterator[Descriptors]:
    # Every batch states the extent, which is known only after the last row, so rows are spooled.
    with ScratchFile() as spool:
        width, reach, size = _WIDTHS[0], np.ones(3), _PictureSize()
        for rows in _parse(path):
            spool.write(rows.tobytes())
            width = rows.shape[1]
            reach = np.maximum(reach, rows[:, [1, 2, 0]].max(axis=0) + np.array([0, 0, 1]))
            if width == _WIDTHS[0]:
                size.update(rows)
        extent = tuple(np.maximum(reach, size.estimate).tolist())
        count = spool.tell() // (4 * width)
        spool.seek(0)
        for _ in range(0, max(count, 1), _ROWS_AT_A_TIME):
            block = spool.read(4 * width * _ROWS_AT_A_TIME)
            rows = np.frombuffer(block, np.float32).reshape(-1, width)
            channels = {name: rows[:, columns].copy() for name, columns in _CHANNELS.items()}
            yield Descriptors(channels, _middles(rows), "xyt", extent)


class _PictureSize:
    """Estimates a video's width, height and frames from the positions of its tracks.

    Each row has its position twice: in pixels and frames, and scaled to [0, 1).
    """

    def __init__(self) -> None:
        self.estimate = np.zeros(3)
        self._largest = np.zeros(3)

    def update(self, rows: NDArray[np.float32]) -> None:
        # Scaled positions have six decimals, so the largest is most exact, unless cut at 0.999.
        scaled = np.where(rows[:, 7:10] < 0.9989, rows[:, 7:10], 0)
        for axis, row in enumerate(scaled.argmax(axis=0)):
            if scaled[row, axis] > self._largest[axis]:
                self._largest[axis] = scaled[row, axis]
                self.estimate[axis] = np.round(_middles(rows)[row, axis] / self._largest[axis])


def _middles(rows: NDArray[np.float32]) -> NDArray[np.float32]:
    """Return the middle of each track. The file gives the number of its last frame."""
    return np.maximum(rows[:, [1, 2, 0]] - np.array([0, 0, _HALF_TRACK], np.float32), 0)


def _parse(path: Path) -> Iterator[NDArray[np.float32]]:
    with open_text(path, _EXPECTED) as lines:
        filled = ((number, line) for number, line in enumerate(lines, start=1) if line.strip())
        first = ""
        while block := list(itertools.islice(filled, _ROWS_AT_A_TIME)):
            first = first or block[0][1]
            width = len(first.split())
            if width not in _WIDTHS:
                raise InputError(
                    f"{path}, line {block[0][0]}: {width} columns, not DenseTrack's 436 or 433; "
                    "run it with its default settings, or save the descriptors as .npy"
                )
            rows = _numbers([line for _, line in block], width)
            if rows is None:
                raise InputError(next(_faults(path, block, width)))
            number, last = block[-1]
            # A file that was cut inside its last number lacks only the closing tab.
            if first.rstrip("\r\n").endswith("\t") and not last[-1].isspace():
                raise InputError(f"{path}, line {number}: cut short; copy or extract it again")
            yield rows


def _numbers(lines: list[str], width: int) -> NDArray[np.float32] | None:
    try:
        rows = np.loadtxt(lines, dtype=np.float32, comments=None, ndmin=2)
    except ValueError:
        return None
    return rows if rows.shape[1] == width and np.isfinite(rows).all() else None


def _faults(path: Path, block: list[tuple[int, str]], width: int) -> Iterator[str]:
    for number, line in block:
        if len(cells := line.split()) != width:
            yield (
                f"{path}, line {number}: {len(cells)} columns, not {width}; the file is cut short "
                "or damaged, so copy or extract it again"
            )
        elif _numbers([line], width) is None:
            cell = next(cell for cell in cells if _numbers([cell], 1) is None)
            yield (
                f"{path}, line {number}: {cell!r} is not a finite number like 0.25; correct it or "
                "remove the line"
            )
