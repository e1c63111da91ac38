"""Photos around boxes, and stretches of video as loops. Needs the `vision` extra."""

import functools
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from ..datasets.annotations import Found
from ..media.base import Frame
from ..media.excerpts import crop, excerpt_parts
from ..media.image import Image
from ..media.video import Video
from .contexts import Clip, Region, Scale, Stretch, pace_for, region_of
from .encoding import Webm, jpeg
from .signals import curve

# On a page with few detections, and on a crowded one.
_LONG_PHOTO_SIDES, _SHORT_FRAME_SIDES, _MOST_FRAME_RATES = (1400, 800), (360, 240), (30, 15)
_MOST_BITS_A_SECOND = 800_000


def photo_clips(
    image: Image, found: dict[int, Found], scale: Scale
) -> Iterator[tuple[Clip, Region, list[int]]]:
    """Each region that is shown, with the numbers of its detections."""
    regions, zoomed = defaultdict(list), functools.cache(image.color)
    for number, each in found.items():
        regions[region_of(each.window, image.size)].append(number)
    for region, numbers in regions.items():
        width, height = region[2] - region[0], region[3] - region[1]
        zoom = min(_LONG_PHOTO_SIDES[scale.is_crowded] / max(width, height), 1)
        if (width, height) != image.size:  # crops share their decoding
            zoom = 2.0 ** math.floor(math.log2(zoom))
        pixels = crop(zoomed(zoom), [zoom * edge for edge in region])
        yield {"photo": jpeg(pixels), "ratio": width / height}, region, numbers


def video_clips(video: Video, parts: Sequence[Stretch], scale: Scale) -> Iterator[tuple[int, Clip]]:
    loops: dict[int, _Loop] = {}
    side = min(*video.size, _SHORT_FRAME_SIDES[scale.is_crowded])
    for number, excerpt in excerpt_parts(video, [part.span for part in parts], side):
        if excerpt is not None and parts[number].start < video.end:
            if number not in loops:
                loops[number] = _Loop(video, parts[number], scale, excerpt.values[0])
            loops[number].add(float(excerpt.times[0]), excerpt.values[0])
        elif number in loops:
            yield number, loops.pop(number).finish()


class _Loop:
    """Encodes the frames that are on view at even steps, and notes how much each one changes."""

    def __init__(self, video: Video, part: Stretch, scale: Scale, first: Frame) -> None:
        self._start = max(math.floor(part.start * video.rate) / video.rate, 0)
        self._end, self._pace = min(part.end, video.end), pace_for(part.shortest_view)
        frames = video.rate * self._pace / _MOST_FRAME_RATES[scale.is_crowded]
        self._step = math.ceil(frames - 0.01) / video.rate
        bits = round(min(scale.bits_a_second, _MOST_BITS_A_SECOND))
        self._film = Webm(first.shape[1::-1], self._pace / self._step, bits)
        self._latest, self._encoded, self._motion = first, first, list[float]()

    def add(self, time: float, frame: Frame) -> None:
        self._encode_until(time - 1e-3)  # stamps are rounded
        self._latest = frame

    def finish(self) -> Clip:
        self._encode_until(self._end)
        height, width = self._latest.shape[:2]
        times = self._step * np.arange(len(self._motion))
        return curve("motion", times[1:], np.array(self._motion[1:])) | {
            "start": self._start,
            "video": self._film.finish(),
            "pace": self._pace,
            "ratio": width / height,
        }

    def _encode_until(self, time: float) -> None:
        while self._start + len(self._motion) * self._step < time:
            greens = np.array([self._latest[::4, ::4, 1], self._encoded[::4, ::4, 1]], np.float32)
            self._motion.append(float(np.abs(greens[0] - greens[1]).mean()))
            self._film.add(self._latest)
            self._encoded = self._latest
