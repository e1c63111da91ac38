"""Reading any stretch of a folder's recordings on demand, and keeping what was read lately."""

import functools
import itertools
import math
import threading
import time
from collections import OrderedDict, deque
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from ..datasets.reading import Reading
from ..media.audio import Sound
from ..media.excerpts import Excerpt, Span, cut, gathered, timed_samples
from ..media.image import Image
from ..media.opening import open_file
from ..media.video import Video
from .clips import Clip, Detail, Stretch, describe, drawn, heard, stills, timed_clips
from .pictures import photo

_KEPT_BYTES, _MOST_OPEN = 400e6, 16  # for one file and for all the others, and of files
_MOST_VALUES = 2**23  # of samples × channels in one view
_MEASURING_SECONDS = 0.3  # that one request may spend on finding a file's end
_LEAST_SKIP = 60  # seconds
_FILM_SECONDS, _PLAYED_SECONDS, _PLAYED_SAMPLES = 4, 20, 2**20  # in one clip to play


class Reader:
    """One open file. Hold its `lock` while using it."""

    def __init__(self, path: Path, kind: str, reading: Reading) -> None:
        self.lock, self.media = threading.Lock(), open_file(path, kind, reading)
        self.kept_bytes = 0
        self._kept = deque[Excerpt]()  # chunks in a row, which `_coming` continues
        self._coming: Iterator[Excerpt] | None = None
        self._kept_from = -math.inf
        if isinstance(self.media, Image):
            self._zoomed = functools.lru_cache(2)(self._decode)

    def describe(self) -> dict[str, Any]:
        """Describe the file. While `isGrowing`, each call reads on and gives a later `end`."""
        media = self.media
        if media.end == math.inf and not media.stated:
            deadline = time.monotonic() + _MEASURING_SECONDS
            while self._read_on() and time.monotonic() < deadline:
                pass
        is_known = media.end < math.inf or media.stated > 0
        end = media.end if media.end < math.inf else media.stated or self._reached
        return describe(media, end) | {"isGrowing": not is_known, "longest": self._longest_view}

    def look(self, span: Span, view: float, detail: Detail) -> list[Clip]:
        """Return the clip that shows this span, or none if the recording has a gap there."""
        if isinstance(self.media, Video):
            return [stills(self.media, span, view)]
        excerpt = self._excerpt((span[0], min(span[1], span[0] + 2 * self._longest_view)))
        return [drawn(self.media, excerpt, view, detail)] if len(excerpt.times) else []

    def look_at_photo(self, region: Sequence[float]) -> list[Clip]:
        """Return the clip that shows xmin, ymin, xmax, ymax."""
        return [photo(self._zoomed, self.media.size, region, Detail().photo_side)]

    def play(self, moment: float) -> list[Clip]:
        """Return a clip that plays at this moment and for a while after it."""
        media, detail = self.media, Detail()
        if isinstance(media, Video):  # on a fixed grid, so that scrubbing meets the same clips
            length = math.ceil(_FILM_SECONDS * media.rate) / media.rate
            start = length * math.floor(moment / length + 1e-6)
            return timed_clips(media, [Stretch(start, start + length, _FILM_SECONDS)], detail)
        length = min(_PLAYED_SECONDS, _PLAYED_SAMPLES / media.rate)
        if not len((excerpt := self._excerpt((moment - 1 / media.rate, moment + length))).times):
            return []
        if isinstance(media, Sound):
            return [heard(media, excerpt, detail)]
        return [drawn(media, excerpt, length, detail) | {"pace": 1}]

    @property
    def _longest_view(self) -> float:
        if isinstance(self.media, Video | Image):
            return self.media.duration
        return _MOST_VALUES / (self.media.rate * len(self.media.channels))

    @property
    def _reached(self) -> float:
        return float(self._kept[-1].times[-1]) if self._kept else self._kept_from

    def _decode(self, scale: float) -> Any:
        assert isinstance(self.media, Image)
        pixels = self.media.color(scale)
        self.kept_bytes = max(self.kept_bytes, 2 * pixels.nbytes)
        return pixels

    def _excerpt(self, span: Span) -> Excerpt:
        is_far_ahead = span[0] > max(self._reached, 0) + _LEAST_SKIP
        if span[0] < self._kept_from or (is_far_ahead and isinstance(self.media, Sound)):
            self._restart(span[0] - (span[1] - span[0]) / 2)
        chunks = itertools.chain(list(self._kept), iter(self._read_on, None))
        [(_, excerpt)] = gathered(cut(chunks, [span]))
        return excerpt

    def _restart(self, moment: float) -> None:
        """Start reading again: a sound at this moment, and a table at its beginning."""
        self._kept, self.kept_bytes, self._kept_from = deque(), 0, -math.inf
        if isinstance(self.media, Sound) and moment > 0:
            self._kept_from = moment
        if isinstance(self.media, Sound):
            chunks = timed_samples(self.media, moment, seek=True)
        else:
            chunks = self.media.chunks()
        self._coming = (Excerpt(*chunk) for chunk in chunks if len(chunk[0]))

    def _read_on(self) -> Excerpt | None:
        """Keep and return the next chunk, and drop the oldest if there is no room."""
        if self._coming is None:
            self._restart(0)
        assert self._coming
        if (chunk := next(self._coming, None)) is not None:
            self._kept.append(chunk)
            self.kept_bytes += chunk.times.nbytes + chunk.values.nbytes
        while self.kept_bytes > _KEPT_BYTES and len(self._kept) > 1:
            oldest = self._kept.popleft()
            self.kept_bytes -= oldest.times.nbytes + oldest.values.nbytes
            self._kept_from = float(self._kept[0].times[0])
        return chunk


class Readers:
    """The files that were used last. A file that has changed on disk is opened again."""

    def __init__(self) -> None:
        self._lock, self._open = threading.Lock(), OrderedDict[object, Reader]()

    def get(self, path: Path, kind: str, reading: Reading) -> Reader:
        status = path.stat()
        key = path, kind, reading, status.st_size, status.st_mtime_ns
        with self._lock:
            reader = self._open.pop(key, None) or Reader(path, kind, reading)
            others = self._open.values()
            while len(others) >= _MOST_OPEN or sum(r.kept_bytes for r in others) > _KEPT_BYTES:
                self._open.popitem(last=False)
            self._open[key] = reader
        return reader

    def forget(self) -> None:
        """Close all files. One that failed in mid-stream cannot be read on."""
        with self._lock:
            self._open.clear()
