"""The sound, signals, video or photos around the detections, from one pass over each file."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

import numpy as np

from ..datasets.annotations import LABELLED, WINDOW_COLUMNS, Axes, Found
from ..media.base import Media
from ..media.excerpts import Span
from ..media.image import Image
from ..media.opening import kind_of_file, open_file
from ..runtime.errors import InputError
from ..runtime.progress import Progress
from ..runtime.workers import locally, spread
from .contexts import Clip, Scale, Stretch, pace_for, span_of, stretches, view_of
from .signals import signal_clips
from .sources import Source

_MOST_SOUND_SECONDS = 4 * 3600
_BITS = 8 * 25e6  # for all the sound or video of a page, if its quality allows
_FEW = 100  # detections, whose pictures may then be larger

# Each clip of a file, with the window that is on view for each of its detections' numbers.
_Cut = Iterator[tuple[Clip, dict[int, Sequence[float]]]]


class Shown(NamedTuple):
    """A detection's clip, by its number, and the part of it that is on view, by edge."""

    clip: int
    view: dict[str, float]


def make_clips(
    found: Sequence[Found], axes: Axes, source: Source, progress: Progress
) -> tuple[list[Clip], list[Shown]]:
    """For as many of the first detections as a page can hold, which as a rule is all."""
    usual_kinds = {"t": None if source.reading.axes else "sequence", "xy": "image"}
    kind = source.kind or usual_kinds.get(axes)
    count, scale = _fit(found, is_sound=kind_of_file(Path(found[0].path), kind) == "sound")
    by_file: defaultdict[str, dict[int, Found]] = defaultdict(dict)
    for number, each in enumerate(found[:count]):
        by_file[each.path][number] = each

    def cut(path: str) -> list[Any]:
        if not Path(path).is_file():
            raise InputError(f"{path}: no such file; only recordings in files can be reviewed")
        media = open_file(Path(path), kind, source.reading)
        media.place_on(axes)
        if media.kind != "descriptors" and (
            ("t" in axes) == isinstance(media, Image) or ("x" in axes and not media.side)
        ):
            raise InputError(f"{path}: this {media.kind} has no {LABELLED[axes]}; correct the path")
        clips = list((_in_time if "t" in axes else _in_picture)(media, by_file[path], scale))
        for _, views in clips:
            for number, view in views.items():
                _check_on_view(found[number], view)
        return clips

    clips, shown, paths = list[Clip](), {}, list(by_file)
    done = spread(cut, paths, paths, where=locally)
    for _, its in progress.over(done, "Cutting clips", len(paths)):
        for clip, views in its:
            for number, view in views.items():
                edges = zip(WINDOW_COLUMNS[axes], map(float, view), strict=True)
                shown[number] = Shown(len(clips), dict(edges))
            clips.append(clip)
    return clips, [shown[number] for number in range(count)]


def _fit(found: Sequence[Found], *, is_sound: bool) -> tuple[int, Scale]:
    """Other loops can be played faster, but sound takes its time, and so its bytes."""
    usual = median(end - start for start, end in map(span_of, found)) or 1.0
    seconds = [end - start for start, end in (view_of(each, usual) for each in found)]
    if is_sound:
        del seconds[max(int(np.searchsorted(np.cumsum(seconds), _MOST_SOUND_SECONDS)), 1) :]
    else:
        seconds = [each / pace_for(each) for each in seconds]
    return len(seconds), Scale(usual, _BITS / sum(seconds), len(seconds) > _FEW)


def _in_picture(media: Media, found: dict[int, Found], scale: Scale) -> _Cut:
    if not isinstance(media, Image):
        yield {"isBlank": True}, dict.fromkeys(found, (0, 0, *media.size))
        return
    from .pictures import photo_clips  # the extras are there once a file has opened

    for clip, region, numbers in photo_clips(media, found, scale):
        yield clip, dict.fromkeys(numbers, region)


def _in_time(media: Media, found: dict[int, Found], scale: Scale) -> _Cut:
    parts = stretches({n: view_of(each, scale.usual_length) for n, each in found.items()})
    is_boxed = len(next(iter(found.values())).window) > 2

    def on_view(view: Span) -> Sequence[float]:
        start, end = max(view[0], media.start), min(view[1], media.end)
        return (start, 0, 0, end, *media.size) if is_boxed else (start, end)

    clips = dict(_timed_clips(media, parts, scale))  # by then the file's end is known, if it is met
    for number, part in enumerate(parts):
        blank = {"isBlank": True}
        yield clips.get(number, blank), {n: on_view(view) for n, view in part.views.items()}


def _timed_clips(media: Any, parts: list[Stretch], scale: Scale) -> Iterator[tuple[int, Clip]]:
    """Of the stretches that have something to show."""
    if media.kind == "sequence":
        yield from signal_clips(media, parts)
    elif media.kind == "sound":
        from .sounds import sound_clips

        yield from sound_clips(media, parts, scale)
    elif media.kind == "video":
        from .pictures import video_clips

        yield from video_clips(media, parts, scale)


def _check_on_view(found: Found, view: Sequence[float]) -> None:
    starts, ends = np.hsplit(np.array([found.window, view]), 2)
    if (starts.max(axis=0) >= ends.min(axis=0)).any():
        where = ", ".join(f"{value:g}" for value in found[2:-1])
        raise InputError(
            f"{found.path}: the detection at {where} lies outside this file; give the --rate or "
            "--time-unit that it was found with, or run predict again"
        )
