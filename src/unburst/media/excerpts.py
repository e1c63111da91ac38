"""Several stretches of one recording, read in one pass, and boxes cut out of a picture."""

import itertools
import math
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ..datasets.overlap import ROUNDING
from ..reference.types import Floats
from .audio import Sound
from .base import Media
from .video import Video

Span: TypeAlias = tuple[float, float]

_LEAD = 2.0  # seconds before a span in which its first frame may have come on view
_LEAST_SKIP, _MOST_SKIPS = 60.0, 50  # a skip decodes little, but may read the file from its start


class Excerpt(NamedTuple):
    """A stretch of a recording: times (T,), and values (T, channels) or (T, rows, columns, 3)."""

    times: Floats
    values: NDArray[Any]


def excerpts(
    media: Media, spans: Sequence[Span], short_side: int | None = None
) -> Iterator[tuple[int, Excerpt]]:
    """Yield each span's number and content, which may be empty, as soon as it has been read.

    `media` is a sound, a sequence or a video, whose frames shrink to `short_side`.
    """
    return gathered(excerpt_parts(media, spans, short_side))


def excerpt_parts(
    media: Media, spans: Sequence[Span], short_side: int | None = None
) -> Iterator[tuple[int, Excerpt | None]]:
    """Yield what `excerpts` does in parts, for spans too large for memory. None ends a span."""
    for run in _runs(media, spans):
        its = [spans[number] for number in run]
        start = min(start for start, _ in its)
        if isinstance(media, Video):
            parts = _frames_on_view(_frames(media, start, short_side), its)
        else:
            parts = cut(
                timed_samples(media, start) if isinstance(media, Sound) else media.chunks(), its
            )
        yield from ((run[number], part) for number, part in parts)


def cut(
    chunks: Iterable[tuple[Floats, NDArray[Any]]], spans: Sequence[Span]
) -> Iterator[tuple[int, Excerpt | None]]:
    """Yield the parts of timed chunks that lie in each span. Spans may overlap, in any order."""
    waiting, begun = deque(sorted(range(len(spans)), key=spans.__getitem__)), list[int]()
    for times, values in (chunk for chunk in chunks if len(chunk[0])):
        while waiting and spans[waiting[0]][0] - ROUNDING <= times[-1]:
            begun.append(waiting.popleft())
        for number in list(begun):
            first, last = np.searchsorted(times, np.subtract(spans[number], ROUNDING))
            if first < last:
                yield number, Excerpt(times[first:last], values[first:last])
            if last < len(times):
                begun.remove(number)
                yield number, None
        if not (waiting or begun):
            return
    yield from ((number, None) for number in (*begun, *waiting))


def gathered(parts: Iterable[tuple[int, Excerpt | None]]) -> Iterator[tuple[int, Excerpt]]:
    """Join the parts of each span into one excerpt."""
    held = defaultdict(list)
    for number, part in parts:
        if part is not None:
            held[number].append(part)
        else:
            its = held.pop(number, [Excerpt(np.empty(0), np.empty((0, 1)))])
            yield number, Excerpt(*map(np.concatenate, zip(*its, strict=True)))


def crop(picture: NDArray[Any], box: Sequence[float]) -> NDArray[Any]:
    """Return the pixels that the box xmin, ymin, xmax, ymax touches, and at least one pixel."""
    height, width = picture.shape[:2]
    left, top = np.clip(np.floor(box[:2]), 0, (width - 1, height - 1)).astype(int)
    return picture[top : max(math.ceil(box[3]), top + 1), left : max(math.ceil(box[2]), left + 1)]


def _runs(media: Media, spans: Sequence[Span]) -> list[list[int]]:
    """Group the spans' indices, starting a new group after each gap that is worth skipping."""
    last = max((end for _, end in spans), default=0)
    least = max(_LEAST_SKIP, last / _MOST_SKIPS) if media.can_skip else math.inf
    runs, reached = list[list[int]](), 0.0
    for number in sorted(range(len(spans)), key=spans.__getitem__):
        if not runs or spans[number][0] - reached > least:
            runs.append([])
        runs[-1].append(number)
        reached = max(reached, spans[number][1])
    return runs


def timed_samples(sound: Sound, start: float, *, seek: bool = False) -> Iterator[Excerpt]:
    """Yield a sound's chunks from this second on, with times. `seek` is as in `Sound.chunks`."""
    count = max(math.floor(start * sound.rate), 0)
    for chunk in sound.chunks(count, seek=seek):
        yield Excerpt((count + np.arange(len(chunk))) / sound.rate, chunk)
        count += len(chunk)


def _frames(video: Video, start: float, short_side: int | None) -> Iterator[tuple[float, Any]]:
    return video.rgb_frames(short_side, start - _LEAD if start > _LEAD else None)


def _frames_on_view(
    frames: Iterator[tuple[float, Any]], spans: Sequence[Span]
) -> Iterator[tuple[int, Excerpt | None]]:
    """Yield the frames of each span, beginning with the one that is on view when it starts."""
    waiting, begun = deque(sorted(range(len(spans)), key=spans.__getitem__)), list[int]()
    ended = itertools.chain(frames, [(math.inf, np.empty(0))])
    for (time, frame), (until, _) in itertools.pairwise(ended):
        while waiting and spans[waiting[0]][0] + ROUNDING < until:
            begun.append(waiting.popleft())
        for number in list(begun):
            yield number, Excerpt(np.array([time]), frame[None])
            if spans[number][1] - ROUNDING <= until:
                begun.remove(number)
                yield number, None
        if not (waiting or begun):
            return
    yield from ((number, None) for number in waiting)
