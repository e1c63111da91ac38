"""Pictures of results. They need the `plot` extra."""

from collections.abc import Sequence
from typing import TypeVar

import numpy as np
from matplotlib.figure import Figure

from ..datasets.annotations import Axes, BoxDetection, BoxEventDetection, Detection, Found
from ..media.base import Media
from ..media.excerpts import excerpts
from ..media.image import Image
from ..media.video import Video
from ..reference.types import Floats
from .charts import confusion, precision_recall, rates
from .figures import MISSED, Truth, judge, picture_format, save_figure
from .photos import boxes, key_frames
from .timelines import timeline

__all__ = [
    "boxes",
    "confusion",
    "illustrate",
    "key_frames",
    "picture_format",
    "precision_recall",
    "rates",
    "save_figure",
    "timeline",
]

Kind = TypeVar("Kind")
_PHOTO_SIDE, _FRAME_SIDE, _KEY_FRAMES = 1200, 360, 12
_BLANK = np.full((1, 1, 3), 230, np.uint8)  # ready descriptors have no picture


def illustrate(
    media: Media,
    axes: Axes,
    found: Sequence[Found],
    candidates: Sequence[Found] = (),
    truth: Truth = (),
    *,
    title: str = "",
    threshold: float | None = None,
) -> Figure:
    """Draw boxes on the photo or on key frames, or events on a timeline with a curve of scores."""
    if axes == "xy":
        photo = (
            media.color(min(_PHOTO_SIDE / max(media.size), 1))
            if isinstance(media, Image)
            else _BLANK
        )
        return boxes(photo, media.size, truth, _only(BoxDetection, found), title)
    events, ranked = judge(truth, found)
    if axes == "t":
        labels = {e.label for e, _ in (*events, *ranked)} or {each.label for each in candidates}
        intervals = _only(Detection, candidates)
        curve = {label: _score_curve(intervals, label, media) for label in labels}
        return timeline(truth, found, title, curve, threshold, media)

    missed = [event for event, look in events if look is MISSED]
    shown = [*(box for box, _ in ranked), *missed][:_KEY_FRAMES]
    times = sorted({(box.start + box.end) / 2 for box in shown} or {media.end / 2})
    frames = [(time, _BLANK) for time in times]
    if isinstance(media, Video):
        stills = excerpts(media, [(time, time) for time in times], min(*media.size, _FRAME_SIDE))
        frames = [(times[n], still.values[0]) for n, still in stills]
    return key_frames(frames, media.size, truth, _only(BoxEventDetection, found), title)


def _score_curve(candidates: list[Detection], label: str, media: Media) -> tuple[Floats, Floats]:
    """Return times and, at each of them, the score of the best candidate that covers it."""
    mine = [candidate for candidate in candidates if candidate.label == label]
    edges = np.unique([media.start, media.end, *(end for each in mine for end in each.window)])
    scores = np.full(len(edges) - 1, min([0.0, *(each.score for each in mine)]))
    for each in sorted(mine, key=lambda each: each.score):
        scores[slice(*np.searchsorted(edges, each.window))] = each.score
    return np.repeat(edges, 2)[1:-1], np.repeat(scores, 2)


def _only(kind: type[Kind], things: Sequence[object]) -> list[Kind]:
    return [thing for thing in things if isinstance(thing, kind)]
