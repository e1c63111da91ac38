"""`Video`: upright frames at the times that a player shows. PyAV is imported only to read them."""

import copy
import itertools
import math
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from ...datasets.reading import Reading
from ...runtime.errors import InputError
from ...runtime.extras import require
from ..base import Frame, Media, TimedFrames

if TYPE_CHECKING:
    from .frames import VideoFile

_VERSION = 2  # raise it when any file's frames or times change, so that no cached track is reused


@dataclass(eq=False, kw_only=True)
class Video(Media):
    """A video. Each of its chunks is a time and an RGB frame of the full size."""

    kind = "video"

    file: "VideoFile | None" = field(default=None, repr=False)
    arrays: Iterable[Any] = field(default=(), repr=False)  # of a video in memory
    seeks: bool = False  # as `seek` in `VideoFile.frames`, for a video that is only shown

    @classmethod
    def from_file(cls, path: Path, reading: Reading) -> Self:
        require("vision")
        from .frames import VideoFile

        file = VideoFile(path, reading.rate)
        video = cls(name=str(path), path=path, size=file.view.size, file=file)
        video.end, video.rate = file.timeline.end, file.timeline.rate
        video.can_skip = len(file.keys) > 1
        return video

    @classmethod
    def from_chunks(cls, name: str, chunks: Iterable[Any], reading: Reading) -> Self:
        """Take uint8 arrays: (frames, rows, columns) in gray, or (..., 3) in RGB."""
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
        """The spans of seconds whose frames are lost. A mere pause between frames is no hole."""
        return self.file.timeline.holes if self.file else []

    @property
    def decoding(self) -> object:
        """Everything besides a file's bytes that decides its frames and times, for the cache."""
        import av

        return _VERSION, self.rate, av.__version__, av.library_versions

    def reopened(self) -> Self:
        return replace(self, file=copy.copy(self.file))

    def chunks(self) -> TimedFrames:
        return self.frames(None, "rgb24")

    def rgb_frames(self, short_side: int | None, start: float | None = None) -> TimedFrames:
        return self.frames(short_side, "rgb24", start or 0.0)

    def frames(self, short_side: int | None, layout: str, start: float = 0.0) -> TimedFrames:
        """Yield the frames from `start` on, scaled to `short_side`, in one of FFmpeg's layouts."""
        if self.file is not None:
            yield from self.file.frames(start, short_side, layout, seek=self.seeks)
            return
        from av import VideoFrame

        from .frames import Display

        frames = (
            (time, VideoFrame.from_ndarray(pixels, "gray" if pixels.ndim == 2 else "rgb24"))
            for time, pixels in self._given_frames()
            if time >= start
        )
        yield from Display(*self.size).show(frames, short_side, layout)

    def _given_frames(self) -> TimedFrames:
        count = 0
        for chunk in self.arrays:
            for frame in self._checked(np.asarray(chunk)):
                yield count / self.rate, np.ascontiguousarray(frame)
                count += 1
        self.end = count / self.rate

    def _checked(self, chunk: NDArray[Any]) -> Frame:
        is_frames = chunk.ndim >= 3 and chunk.shape[3:] in ((), (3,)) and all(chunk.shape[1:])
        has_same_size = self.size in ((0, 0), chunk.shape[2:0:-1])
        if not (is_frames and has_same_size and chunk.dtype == np.uint8):
            raise InputError(
                f"{self.name}: an array of {chunk.dtype} and shape {chunk.shape} is no video; give "
                "uint8 as frames × rows × columns, or that × 3 for RGB, with all frames of one size"
            )
        self.size = chunk.shape[2], chunk.shape[1]
        return chunk
