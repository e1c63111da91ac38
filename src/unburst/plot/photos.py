"""Boxes on a photo, or on some frames of a video."""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
from matplotlib import patches
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patheffects import withStroke
from numpy.typing import NDArray

from ..datasets.annotations import Box, BoxDetection, BoxEvent, BoxEventDetection, is_difficult
from .style import (
    FOUND,
    TEXT_POINTS,
    Rectangle,
    claim,
    framed,
    grid_shape,
    panels,
    shorten,
    text_inches,
)

Picture: TypeAlias = NDArray[np.uint8]
_Truth: TypeAlias = Box | BoxEvent
_Found: TypeAlias = BoxDetection | BoxEventDetection

_BOLD = 12  # detections that are named; more would hide the picture
_TAG_INCHES = 0.17


def boxes(
    picture: Picture,
    size: tuple[int, int],
    truth: Sequence[Box],
    detections: Sequence[BoxDetection],
    title: str,
) -> Figure:
    """An RGB picture, which may be shrunk, with boxes in pixels of its `size`, (width, height)."""
    inch = max(size[0] / 8, size[1] / 7)
    figure = framed(max(size[0] / inch, 5) + 0.1, size[1] / inch, title, _key(truth))
    _draw(figure.subplots(), picture, size, truth, detections, inch)
    return figure


def key_frames(
    frames: Sequence[tuple[float, Picture]],
    size: tuple[int, int],
    truth: Sequence[BoxEvent],
    detections: Sequence[BoxEventDetection],
    title: str,
) -> Figure:
    """A panel for each (time, RGB picture), with the boxes that are active at that time."""
    rows, columns = grid_shape(len(frames), 4)
    inch = max(size) / min(12 / columns, 5)
    width, height = max(columns * (size[0] / inch + 0.1), 5), rows * (size[1] / inch + 0.3)
    figure = framed(width, height, title, _key(truth))
    for axes, (time, picture) in zip(
        panels(figure, len(frames), (rows, columns)), frames, strict=True
    ):
        events = [event for event in truth if event.start <= time < event.end]
        active = [found for found in detections if found.start <= time < found.end]
        _draw(axes, picture, size, events, active, inch)
        axes.set_title(f"{time:.2f} s", loc="left", size=9, pad=3)
    return figure


def _key(truth: Sequence[_Truth]) -> list[Line2D]:
    styles = dict(sorted({_truth_style(event) for event in truth}, reverse=True))
    outline = [withStroke(linewidth=3, foreground="black")]
    key = [
        Line2D([], [], color="white", ls=style, path_effects=outline, label=name)
        for name, style in styles.items()
    ]
    return [*key, Line2D([], [], color=FOUND, linewidth=2, label="detection, with score")]


def _truth_style(event: _Truth) -> tuple[str, str]:
    return ("difficult", ":") if is_difficult(event) else ("truth", "--")


def _draw(
    axes: Axes,
    picture: Picture,
    size: tuple[int, int],
    truth: Sequence[_Truth],
    detections: Sequence[_Found],
    inch: float,
) -> None:
    """`inch` is its length in the pixels of `size`."""
    axes.imshow(picture, extent=(0, size[0], size[1], 0))
    axes.set(xlim=(0, size[0]), ylim=(size[1], 0))
    axes.set_axis_off()
    ranked = sorted(detections, key=lambda found: -found.score)
    # Each line has an outline in another colour, so that it shows on any background.
    for found in ranked[_BOLD:]:
        axes.add_artist(_outline(found, FOUND, "white", 0.6, "-")).set_alpha(0.35)
    for found in reversed(ranked[:_BOLD]):
        axes.add_artist(_outline(found, FOUND, "white", 2, "-"))
    for event in truth:
        axes.add_artist(_outline(event, "white", "black", 1.4, _truth_style(event)[1]))
    tags = [
        (f"{shorten(f.label, 24)} {f.score:.2f}", f.xmin, f.ymin, FOUND) for f in ranked[:_BOLD]
    ]
    tags += [(shorten(e.label, 24), e.xmin, e.ymax - inch * _TAG_INCHES, "white") for e in truth]
    taken: list[Rectangle] = []
    for text, left, top, ground in tags:
        width, height = inch * text_inches(text), inch * _TAG_INCHES
        x, y = max(min(left, size[0] - width), 0), max(min(top, size[1] - height), 0)
        if claim(taken, (x, y, x + width, y + height)):
            axes.text(
                x + 0.03 * inch,
                y + height / 2,
                text,
                color="black" if ground == "white" else "white",
                size=TEXT_POINTS,
                va="center",
                bbox={"facecolor": ground, "linewidth": 0, "pad": 1.5},
                parse_math=False,
                in_layout=False,
            )


def _outline(
    box: _Truth | _Found, color: str, rim: str, width: float, style: str
) -> patches.Rectangle:
    return patches.Rectangle(
        (box.xmin, box.ymin),
        box.xmax - box.xmin,
        box.ymax - box.ymin,
        fill=False,
        color=color,
        linewidth=width,
        linestyle=style,
        path_effects=[withStroke(linewidth=1.8 * width, foreground=rim)],
    )
