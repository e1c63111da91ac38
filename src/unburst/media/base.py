"""What every kind of input has in common, once it has been opened and checked."""

import copy
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ..datasets.annotations import Searched
from ..datasets.reading import Reading
from ..reference.types import Floats
from ..runtime.errors import InputError

if TYPE_CHECKING:
    from av.container import InputContainer

Frame: TypeAlias = NDArray[np.uint8]  # (rows, columns) in gray, or (rows, columns, 3)
TimedFrames: TypeAlias = Iterator[tuple[float, Frame]]  # each with its seconds

DEEPEST = 65535  # white, in 16 bits


@dataclass(eq=False, kw_only=True)
class Media:
    """A recording or a picture. `chunks` gives its content, in a form that each kind states.

    Opening reads no more than it must, so the `end` of a table, a sound or a stream is infinite
    until its chunks have run out. An image has no time: its `start`, `end` and `rate` are 0.
    """

    kind: ClassVar[str]

    name: str  # for messages
    path: Path | None = None  # None for data in memory
    start: float = 0.0  # seconds, on the clock that annotations use
    end: float = 0.0
    rate: float = 0.0  # frames a second
    channels: tuple[str, ...] = ()  # empty names if the input gives none
    size: tuple[int, int] = (0, 0)  # a picture's upright width and height
    origin: datetime | None = None  # the date and time at 0 seconds, if the input tells it
    stated: float = 0.0  # the seconds that a header promises, while `end` is unknown
    counts_frames: bool = False  # whether its clock is that of a video, which began at 0
    can_skip: bool = False  # whether a late stretch can be read without decoding all before it
    # Each gap's end by its start, once searched.
    gaps: dict[float, float] = field(default_factory=dict)

    @classmethod
    def from_file(cls, path: Path, reading: Reading) -> Self:
        raise NotImplementedError

    @classmethod
    def from_chunks(cls, name: str, chunks: Iterable[Any], reading: Reading) -> Self:
        """Open arrays in memory: a list, which can be read again, or a stream's iterator.

        A whole recording is a list of one chunk. How it is cut must not change any result.
        """
        raise InputError(f"{name}: a {cls.kind} cannot be given in memory; give its file")

    def chunks(self) -> Iterator[Any]:
        """Yield the content in order, with bounded memory. When it runs out, `end` is known."""
        raise NotImplementedError

    def measure(self, keep_bytes: int = 0) -> None:
        """Find `end` now. Content of up to `keep_bytes` may be kept, to save reading it again."""

    def reopened(self) -> Self:
        """Return a copy for another thread to read. The copy gives its own warnings of damage."""
        return copy.copy(self)

    def place_on(self, axes: str) -> None:
        """Prepare to be searched along these axes. Only the subclass `Ready` needs to."""

    @property
    def holes(self) -> list[tuple[float, float]]:
        """The spans of seconds whose content was lost to damage."""
        return []

    @property
    def measurements(self) -> tuple[float, float, list[tuple[float, float]]]:
        """The end, rate and gaps that reading has found. They can be set from another reading."""
        return float(self.end), self.rate, sorted(self.gaps.items())

    @measurements.setter
    def measurements(self, known: tuple[float, float, list[tuple[float, float]]]) -> None:
        self.end, self.rate, gaps = known
        self.gaps = dict(gaps)

    @property
    def duration(self) -> float:
        return self.end - self.start

    @property
    def side(self) -> float:
        """The side of a square with the picture's area."""
        return math.sqrt(self.size[0] * self.size[1])

    def as_searched(self, name: str, path: Path) -> Searched:
        """Return the facts about it that results need, under the name that the user gave it."""
        extent = float(self.start), float(self.end), (*self.holes, *sorted(self.gaps.items()))
        return Searched(name, path, self.size, self.origin, self.rate, self.kind, *extent)

    def window(self, axes: str) -> Floats:
        """Return the window that covers everything: its starts on these axes, then its ends."""
        ranges = {"t": (self.start, self.end), "x": (0, self.size[0]), "y": (0, self.size[1])}
        return np.array([ranges[axis] for axis in axes], np.float64).T.ravel()


def white_level(brightest: float) -> int:
    """Return the white level of the lowest common bit depth that can hold `brightest`.

    Cameras store their 10, 12 or 14 bits in 16, and do not say so.
    """
    return next((2**bits - 1 for bits in (8, 10, 12, 14) if brightest < 2**bits), DEEPEST)


def open_container(path: Path, **options: str) -> "InputContainer":
    """Open a sound or a video with FFmpeg, which knows its format by its content."""
    import av

    # An absolute path cannot be mistaken for a URL, and a playlist may not reach the network.
    options["protocol_whitelist"] = "file"
    # PyAV 19, which needs Python 3.12, reads tags that are not UTF-8 without being asked.
    lenient: dict[str, Any] = {"metadata_errors": "ignore"} if av.__version__[:3] == "18." else {}
    container: InputContainer = av.open(str(path.absolute()), "r", options=options, **lenient)
    return container
