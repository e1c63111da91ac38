"""`Video`: upright frames at the times that a player shows. PyAV is imported only to read them."""

import bisect
import copy
import itertools
import math
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from ..datasets.errors import InputError
from ..datasets.reading import Reading
from ..runtime.extras import require
from .base import Frame, Media

if TYPE_CHECKING:
    from .video_file import VideoFile

_VERSION = 1  # raise it when any file's frames or times change, so that no cached track is reused


@dataclass(eq=False, kw_only=True)
class Video(Media):
    """Each chunk is a time and an RGB frame of the full size."""

    kind = "video"

    file: "VideoFile | None" = field(default=None, repr=False)
    arrays: Iterable[Any] = field(default=(), repr=False)  # of a video in memory

    @classmethod
    def from_file(cls, path: Path, reading: Reading) -> Self:
        require("vision")
        from .video_file import VideoFile

        file = VideoFile(path, reading.rate)
        video = cls(name=str(path), path=path, end=file.end, rate=file.rate, file=file)
        video.size, video.can_skip = file.view.size, len(file.keys) > 1
        return video

    @classmethod
    def from_chunks(cls, name: str, chunks: Iterable[Any], reading: Reading) -> Self:
        """Arrays of uint8, (frames, rows, columns) in gray or (frames, rows, columns, 3) in RGB."""
        require("vision")
        if reading.rate is None:
            raise InputError(f"{name}: frames in memory have no times; give their rate")
        video = cls(name=name, end=math.inf, rate=float(reading.rate), arrays=chunks)
        if isinstance(chunks, Iterator):  # its first chunk tells the size
            first = [video._checked(np.asarray(chunk)) for chunk in itertools.islice(chunks, 1)]
            video.arrays = itertools.chain(first, chunks)
        else:
            deque(video._given_frames(), maxlen=0)  # checks them, and finds their size and end
        return video

    @property
    def holes(self) -> list[tuple[float, float]]:
        """The spans of seconds whose frames are lost. Unlike a pause, they show no stillness."""
        return self.file.holes if self.file else []

    @property
    def decoding(self) -> object:
        """Its repr holds what, besides a file's bytes, decides the frames and their times."""
        import av
        import cv2

        return _VERSION, self.rate, av.__version__, av.library_versions, cv2.__version__

    def reopened(self) -> Self:
        return replace(self, file=copy.copy(self.file))

    def chunks(self) -> Iterator[tuple[float, Frame]]:
        return self._frames(None, "rgb24")

    def rgb_frames(
        self, short_side: int | None, start: float | None = None
    ) -> Iterator[tuple[float, Frame]]:
        return self._frames(short_side, "rgb24", start)

    def gray_frames(
        self, short_side: int, least_step: float, by_rgb: bool = False, start: float | None = None
    ) -> Iterator[tuple[float, Frame]]:
        """Frames of one size, with their times, at least `least_step` seconds apart.

        With a `start` they begin there, and damage is told even if they are not read to the end.
        """
        import cv2

        frames = self._frames(short_side, "bgr24" if by_rgb else "gray", start)
        for time, frame in thinned(frames, least_step):
            yield time, np.asarray(cv2.cvtColor(frame, cv2.COLOR_BGR2GRAY)) if by_rgb else frame

    def color_frames(self, short_side: int, times: list[float]) -> list[tuple[float, Frame]]:
        """Each of these ascending times, with the RGB frame that is on view then."""
        shown: list[Frame] = []
        for time, frame in self._frames(short_side, "rgb24"):
            if shown and time > times[-1]:
                break
            done = bisect.bisect_left(times, time) if shown else 0
            shown[done:] = [frame] * (len(times) - done)
        return list(zip(times, shown, strict=True))

    def _frames(
        self, short_side: int | None, layout: str, start: float | None = None
    ) -> Iterator[tuple[float, Frame]]:
        if self.file is not None:
            read = self.file.frames if start is None else partial(self.file.frames_from, start)
            yield from read(short_side, layout)
            return
        from av import VideoFrame

        from .video_frames import View

        frames = (
            (time, VideoFrame.from_ndarray(pixels, "gray" if pixels.ndim == 2 else "rgb24"))
            for time, pixels in self._given_frames()
            if time >= (start or 0)
        )
        yield from View(*self.size).show(frames, short_side, layout)

    def _given_frames(self) -> Iterator[tuple[float, Frame]]:
        count = 0
        for chunk in self.arrays:
            for frame in self._checked(np.asarray(chunk)):
                yield count / self.rate, np.ascontiguousarray(frame)
                count += 1
        self.end = count / self.rate

    def _checked(self, chunk: NDArray[Any]) -> Frame:
        is_frames = chunk.ndim >= 3 and chunk.shape[3:] in ((), (3,)) and all(chunk.shape[1:])
        if not is_frames or chunk.dtype != np.uint8:
            raise InputError(
                f"{self.name}: an array of {chunk.dtype} and shape {chunk.shape} is no video; give "
                "uint8 as frames × rows × columns, or frames × rows × columns × 3 for RGB"
            )
        size = chunk.shape[2], chunk.shape[1]
        if self.size not in ((0, 0), size):
            raise InputError(
                f"{self.name}: frames of {size[0]} × {size[1]} follow frames of {self.size[0]} × "
                f"{self.size[1]}; give all at one size"
            )
        self.size = size
        return chunk


def thinned(
    frames: Iterable[tuple[float, Frame]], least_step: float
) -> Iterator[tuple[float, Frame]]:
    """The first, and each that comes at least this many seconds after the last that was kept."""
    latest = -math.inf
    for time, frame in frames:
        if time - latest >= least_step:
            latest = time
            yield time, frame
