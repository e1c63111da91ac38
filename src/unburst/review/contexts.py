"""How much is shown around each detection, and which detections share one clip."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

from ..datasets.annotations import Found
from ..media.excerpts import Span

_SHORT_EVENT_MARGIN, _MOST_FOR_SHORT = 5, 1.5  # in usual lengths, and in seconds
_LONGEST_SHARED = 4  # in views
_LONGEST_LOOP = 15  # seconds
_SMALL_BOX, _CROP = 1 / 20, 8  # of the photo, and in boxes

Region: TypeAlias = tuple[int, int, int, int]
Clip: TypeAlias = dict[str, Any]  # as page/screen.js draws it, and page/player.js plays it


class Scale(NamedTuple):
    """What all clips of a page share."""

    usual_length: float  # of a detection
    bits_a_second: float  # that sound and video may take
    is_crowded: bool  # then pictures are smaller


class Stretch(NamedTuple):
    """The time of one clip, and the views in it by their detections' numbers."""

    start: float
    end: float
    views: dict[int, Span]

    @property
    def span(self) -> Span:
        return self.start, self.end

    @property
    def shortest_view(self) -> float:
        return min(end - start for start, end in self.views.values())


def span_of(found: Found) -> Span:
    return found.window[0], found.window[len(found.window) // 2]


def view_of(found: Found, usual_length: float) -> Span:
    """Room for a whole event on each side: more around a short one, less around a long one."""
    start, end = span_of(found)
    length = max(end - start, usual_length)
    least = min(_SHORT_EVENT_MARGIN * usual_length, _MOST_FOR_SHORT)
    margin = max(min(length, 3 + length / 4), least)
    return start - margin, end + margin


def pace_for(view: float) -> int:
    """The seconds that pass in one of playing. A long view is sped up, to keep its loop short."""
    return math.ceil(view / _LONGEST_LOOP)


def stretches(views: dict[int, Span]) -> list[Stretch]:
    """In order of time. Views that overlap share one, so that its content is stored once."""
    joined: list[Stretch] = []
    for number, (start, end) in sorted(views.items(), key=lambda pair: pair[1]):
        own = Stretch(start, end, {number: (start, end)})
        if joined and start < (last := joined[-1]).end:
            both = Stretch(last.start, max(last.end, end), last.views | own.views)
            if both.end - both.start <= _LONGEST_SHARED * both.shortest_view:
                joined[-1] = both
                continue
        joined.append(own)
    return joined


def region_of(box: Sequence[float], size: tuple[int, int]) -> Region:
    """The whole photo, or for a box that would be hard to see, its neighbourhood."""
    side = max(box[2] - box[0], box[3] - box[1], 8)
    if side >= _SMALL_BOX * max(size):
        return 0, 0, *size
    width, height = min(round(_CROP * side), size[0]), min(round(0.75 * _CROP * side), size[1])
    left = min(max(round((box[0] + box[2] - width) / 2), 0), size[0] - width)
    top = min(max(round((box[1] + box[3] - height) / 2), 0), size[1] - height)
    return left, top, left + width, top + height
