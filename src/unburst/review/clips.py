"""Stretches of a recording, in the form that the front end draws and plays.

A clip has the edges of what it shows, such as `start` and `end`. For display, it has the `levels`
of a spectrogram, `lanes` of curves, `stills` of a video, or a `photo`. For playing, it has a
`pace`, and a `sound`, a `video` or the `lanes` of a pose.
"""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import UTC
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ..datasets.annotations import Band
from ..datasets.reading import Reading
from ..media.audio import Sound
from ..media.base import Media
from ..media.excerpts import Excerpt, Span, cut, excerpt_parts, excerpts, gathered, timed_samples
from ..media.video import Video
from ..runtime.errors import InputError
from .encoding import STILL_SIDE, Film, playable, spectrogram, still
from .signals import curves, pose_lanes

Clip: TypeAlias = dict[str, Any]

_LONGEST_LOOP = 15  # seconds
_STILLS = 12  # in one view


class Detail(NamedTuple):
    """The resolution of clips. The defaults suit the live window, and a saved page uses less."""

    columns: int = 1200  # of a spectrogram, or points of a curve, in one view
    photo_side: int = 1600  # the long side
    frame_side: int = 540  # the short side
    frame_rate: float = 60
    bits_a_second: float = 3e6
    band: Band | None = None  # of a spectrogram, if not all frequencies are wanted


class Stretch(NamedTuple):
    """A clip's span of time, and the seconds of it that are shown at once (`view`)."""

    start: float
    end: float
    view: float


def describe(media: Media, end: float) -> dict[str, Any]:
    """Return what the front end must know of a file. Its `end` may be an estimate."""
    origin = media.origin
    return {
        "kind": media.kind,
        "start": float(media.start),
        "end": float(end),
        "rate": float(media.rate),
        "size": media.size,
        "isPose": media.kind == "sequence" and bool(pose_lanes(media.channels)),
        # The file's own clock is written as if it were UTC, so that no browser converts it.
        "origin": origin and origin.replace(tzinfo=UTC).timestamp(),
        "zone": origin and origin.tzname(),
    }


def drawn(media: Media, excerpt: Excerpt, view: float, detail: Detail) -> Clip:
    """Return a clip that shows an excerpt: a sound's spectrogram, or a sequence's curves."""
    if not isinstance(media, Sound):
        return _span(media, excerpt) | curves(excerpt, media.channels, view, detail.columns)
    picture = spectrogram(excerpt.values, media.rate, view, detail.columns, detail.band)
    return _span(media, excerpt) | picture


def heard(sound: Media, excerpt: Excerpt, detail: Detail) -> Clip:
    """Return a clip that plays an excerpt of a sound."""
    return _span(sound, excerpt) | playable(excerpt.values, sound.rate, detail.bits_a_second)


def _sound_of(video: Media) -> Sound | None:
    """Open a video's sound, if it has one."""
    with suppress(InputError):
        assert video.path
        return Sound.from_file(video.path, Reading())
    return None


def pace_for(view: float) -> int:
    """Return how many times faster a page plays a view of this many seconds of video."""
    return math.ceil(view / _LONGEST_LOOP)


def timed_clips(media: Media, stretches: Sequence[Stretch], detail: Detail) -> list[Clip]:
    """Return a clip that shows and plays each stretch that is not empty, in one pass."""
    spans = [(each.start, each.end) for each in stretches]
    if isinstance(media, Video):
        films = list(_films(media, stretches, detail))
        _add_sound(media, [film for film in films if film["pace"] == 1], detail)
        return films
    clips = []
    for number, excerpt in excerpts(media, spans):
        if len(excerpt.times):
            playing = heard(media, excerpt, detail) if isinstance(media, Sound) else {"pace": 1}
            clips.append(drawn(media, excerpt, stretches[number].view, detail) | playing)
    return clips


def stills(video: Video, span: Span, view: float) -> Clip:
    """Return a clip of small frames at even steps through a span of any length."""
    step, side = view / _STILLS, min(*video.size, STILL_SIDE)
    times = np.arange(span[0], min(span[1], video.end), step).tolist()
    if step < 2 or not video.can_skip:
        frames = excerpts(video, [(time, time + 1e-3) for time in times], side)
        pictures = [still(times[n], its.values[0]) for n, its in frames if len(its.times)]
    else:
        firsts = (next(video.rgb_frames(side, time), None) for time in times)
        pictures = [still(*first) for first in firsts if first]
    return {"start": span[0], "end": span[1], "stills": pictures}


def _span(media: Media, excerpt: Excerpt) -> Clip:
    return {"start": float(excerpt.times[0]), "end": float(excerpt.times[-1] + 1 / media.rate)}


def _films(video: Video, stretches: Sequence[Stretch], detail: Detail) -> Iterator[Clip]:
    """Yield a film for each stretch, encoding frames as they come to save memory."""
    films: dict[int, tuple[Film, list[dict[str, Any]]]] = {}
    spans = [(each.start, each.end) for each in stretches]
    for number, part in excerpt_parts(video, spans, min(*video.size, detail.frame_side)):
        if part is not None and spans[number][0] < video.end:
            time, frame, view = float(part.times[0]), part.values[0], stretches[number].view
            if number not in films:
                quality = pace_for(view), detail.frame_rate, detail.bits_a_second
                films[number] = Film(video, spans[number], frame, *quality), []
            film, pictures = films[number]
            film.add(time, frame)
            if not pictures or time >= pictures[-1]["time"] + view / _STILLS:
                pictures.append(still(time, frame))
        elif number in films:
            film, pictures = films.pop(number)
            yield film.finish() | {"stills": pictures}


def _add_sound(video: Video, films: Sequence[Clip], detail: Detail) -> None:
    if films and (sound := _sound_of(video)):
        spans = [(film["start"], film["end"]) for film in films]
        samples = timed_samples(sound, min(spans)[0], seek=True)
        for number, excerpt in gathered(cut(samples, spans)):
            if len(excerpt.times):
                quality = detail._replace(bits_a_second=detail.bits_a_second / 4)
                films[number]["sound"] = heard(sound, excerpt, quality)["sound"]
