"""Boxes on a photo, or on some frames of a video."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from matplotlib import patches
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patheffects import withStroke
from numpy.typing import NDArray

from ..datasets.annotations import BoxDetection, BoxEventDetection
from .figures import (
    DIFFICULT,
    MISSED,
    TEXT_POINTS,
    TRUE,
    UNCHECKED,
    Judged,
    Look,
    Rectangle,
    Truth,
    claim,
    framed,
    grid_shape,
    judge,
    marker_style,
    panels,
    shorten,
    text_inches,
)

Picture: TypeAlias = NDArray[np.uint8]

_BOLD = 12  # detections that are named; more would hide the picture
_TAG_INCHES = 0.17
_TRUTH_LINES = {
    TRUE: ("white", 1.2, "--"),
    DIFFICULT: ("white", 1.2, ":"),
    MISSED: (MISSED.color, 2, "--"),
}


def boxes(
    picture: Picture,
    size: tuple[int, int],
    truth: Truth,
    detections: Sequence[BoxDetection],
    title: str,
) -> Figure:
    """Draw boxes on an RGB picture. `size` is the original's, and the boxes are in its pixels."""
    inch, judged = max(size[0] / 8, size[1] / 7), judge(truth, detections)
    figure = framed(max(size[0] / inch, 5) + 0.1, size[1] / inch, title, _key(judged))
    _draw(figure.subplots(), picture, size, judged, inch)
    return figure


def key_frames(
    frames: Sequence[tuple[float, Picture]],
    size: tuple[int, int],
    truth: Truth,
    detections: Sequence[BoxEventDetection],
    title: str,
) -> Figure:
    """Draw a panel for each (time, RGB picture), with the boxes that are active at that time."""
    rows, columns = grid_shape(len(frames), 4)
    inch = max(size) / min(12 / columns, 5)
    width, height = max(columns * (size[0] / inch + 0.1), 5), rows * (size[1] / inch + 0.3)
    figure = framed(width, height, title, _key(judged := judge(truth, detections)))
    for axes, (time, picture) in zip(
        panels(figure, len(frames), (rows, columns)), frames, strict=True
    ):
        active = ([(b, look) for b, look in its if b.start <= time < b.end] for its in judged)
        _draw(axes, picture, size, Judged(*active), inch)
        axes.set_title(f"{time:.2f} s", loc="left", size=9, pad=3)
    return figure


def _key(judged: Judged) -> list[Line2D]:
    return [
        Line2D([], [], label=name, **_line(look), **marker_style(look))
        for look, name in judged.key().items()
    ]


def _line(look: Look, weight: float = 1) -> dict[str, Any]:
    """Return a line's style, with an outline so that it shows on any background."""
    color, width, style = _TRUTH_LINES.get(look, (look.color, 2, "-"))
    rim = "black" if look in _TRUTH_LINES else "white"
    outline = [withStroke(linewidth=weight * (width + 1.2), foreground=rim)]
    return {"color": color, "lw": weight * width, "ls": style, "path_effects": outline}


def _draw(
    axes: Axes,
    picture: Picture,
    size: tuple[int, int],
    judged: Judged,
    inch: float,
) -> None:
    """Draw the picture, its boxes and their tags. `inch` is the pixels in an inch of the figure."""
    axes.imshow(picture, extent=(0, size[0], size[1], 0))
    axes.set(xlim=(0, size[0]), ylim=(size[1], 0))
    axes.set_axis_off()
    bold, faint = judged.detections[:_BOLD], judged.detections[_BOLD:]
    for weight, pairs in ((0.4, faint), (1, bold[::-1]), (1, judged.events)):
        for box, look in pairs:
            sides = box.xmax - box.xmin, box.ymax - box.ymin
            line = _line(look, weight)
            axes.add_artist(patches.Rectangle((box.xmin, box.ymin), *sides, fill=False, **line))
            if look.marker:
                corner = min(box.xmax, size[0]), min(box.ymax, size[1])
                style = marker_style(look, 1.5)
                axes.plot(*corner, **style, clip_on=False, in_layout=False, zorder=4)
    tags = [(f"{shorten(f.label, 24)} {f.score:.2f}", f.xmin, f.ymin, look) for f, look in bold]
    tags += [  # an event that was hit has its detection's tag
        (shorten(e.label, 24), e.xmin, e.ymax - inch * _TAG_INCHES, look)
        for e, look in judged.events
        if look is not TRUE
    ]
    taken: list[Rectangle] = []
    for text, left, top, look in tags:
        width, height = inch * text_inches(text), inch * _TAG_INCHES
        x, y = max(min(left, size[0] - width), 0), max(min(top, size[1] - height), 0)
        if claim(taken, (x, y, x + width, y + height)):
            axes.text(
                x + 0.03 * inch,
                y + height / 2,
                text,
                color="black" if look in (*_TRUTH_LINES, UNCHECKED) else "white",
                size=TEXT_POINTS,
                va="center",
                bbox={"facecolor": look.color, "linewidth": 0, "pad": 1.5},
                parse_math=False,
                in_layout=False,
            )
