"""What all figures share: colours, the looks of hits and misses, frames, text, and saving."""

import io
import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import matplotlib
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..datasets.annotations import Annotation, Found, Recording, is_difficult
from ..datasets.overlap import overlaps
from ..metrics.counts import usual_iou
from ..metrics.matching import FALSE_ALARM, HIT, Matcher, best_first
from ..runtime.errors import InputError, PathLike
from ..runtime.output import write_atomically

TRUTH, FOUND, ACCENT = "#9aa5b1", "#0b6bcb", "#c2410c"
INK, RULE = "#334155", "#d9dee4"
TEXT_POINTS = 8

Rectangle: TypeAlias = tuple[float, float, float, float]
# For each format that can be written, this metadata leaves out the date.
_NO_DATE: dict[str, dict[str, Any]] = {
    ".png": {},
    ".svg": {"Date": None},
    ".pdf": {"CreationDate": None},
}
# Unlike a list, a Recording can say that it has no events, or is labelled only in part.
Truth: TypeAlias = Recording | Sequence[Annotation]


class Look(NamedTuple):
    name: str
    color: str
    marker: str = ""  # shows a mistake without colour, and if it is thinner than a pixel


DETECTED, RIGHT = Look("detection", FOUND), Look("hit", FOUND)
WRONG, UNCHECKED = Look("false alarm", ACCENT, "X"), Look("unchecked", "#9cc7f2")
TRUE, MISSED = Look("true event", TRUTH), Look("missed", "#fcd34d", "o")
DIFFICULT = Look("difficult", "#e2e8f0")
_LOOKS = TRUE, DIFFICULT, DETECTED, RIGHT, WRONG, MISSED, UNCHECKED


class Judged(NamedTuple):
    """Each event and detection with its look. The detections are best first."""

    events: list[tuple[Any, Look]]
    detections: list[tuple[Any, Look]]

    def key(self) -> dict[Look, str]:
        """Return the legend's text for each look that occurs."""
        counts = Counter(look for _, look in (*self.events, *self.detections))
        counts[TRUE] += counts[MISSED]
        return {look: f"{look.name} ({counts[look]})" for look in _LOOKS if counts[look]}


def judge(truth: Truth, detections: Sequence[Found]) -> Judged:
    """Match the detections with the truth. Without truth they are neither right nor wrong."""
    if not isinstance(truth, Recording):
        truth = Recording("", Path(), events=list(truth), partial=not truth)
    ranked = best_first([found._replace(path="") for found in detections])
    axes = {len(each.window) // 2 for each in (*ranked, *truth.rows)}
    if len(axes) != 1 or (truth.partial and not truth.rows):
        return Judged([(e, TRUE) for e in truth.events], [(found, DETECTED) for found in ranked])
    matcher = Matcher(ranked, [replace(truth, name="")], iou := usual_iou(axes.pop()))
    looks = [{HIT: RIGHT, FALSE_ALARM: WRONG}.get(n, UNCHECKED) for n in matcher.outcomes(iou)]
    hit = set(matcher.found_events(iou))
    return Judged(
        [(e, DIFFICULT if is_difficult(e) else TRUE if e in hit else MISSED) for e in truth.events],
        list(zip(ranked, looks, strict=True)),
    )


def marker_style(look: Look, scale: float = 1) -> dict[str, Any]:
    size, face, rim = (8, "black", "white") if look is WRONG else (5.5, "white", "black")
    return {"marker": look.marker, "ms": scale * size, "mfc": face, "mec": rim, "mew": 0.9 * scale}


def framed(width: float, height: float, title: str, key: Sequence[Artist] = ()) -> Figure:
    """Make a figure with a title and a legend. `height` is the inches between them."""
    columns = max(int(width / 1.5), 1)
    height += 0.2 * max(math.ceil(len(key) / columns) - 1, 0)
    figure = Figure(figsize=(width, height + 0.7), dpi=120, layout="constrained")
    shown = shorten(title, int(10.5 * width))
    figure.suptitle(shown, x=0.1 / width, ha="left", size=11, parse_math=False)
    if key:
        legend = figure.legend(
            handles=key, ncols=columns, loc="outside lower left", frameon=False, fontsize=9
        )
        for text in legend.get_texts():
            text.set_parse_math(False)
    return figure


def grid_shape(count: int, most_columns: int) -> tuple[int, int]:
    """Return the rows and columns for `count` panels, with the last row as full as it can be."""
    rows = max(math.ceil(count / most_columns), 1)
    return rows, max(math.ceil(count / rows), 1)


def panels(figure: Figure, count: int, shape: tuple[int, int]) -> list[Axes]:
    grid = figure.add_gridspec(*shape)
    return [figure.add_subplot(grid[number]) for number in range(count)]


def shorten(text: str, most: int = 32) -> str:
    """Cut the middle out of a long text, since names tend to differ at their ends."""
    half = (most - 1) // 2
    return text if len(text) <= most else f"{text[:half]}…{text[-half:]}"


def text_inches(text: str) -> float:
    """Estimate the width of small text, with a margin."""
    return (0.62 * len(text) + 0.6) * TEXT_POINTS / 72


def claim(taken: list[Rectangle], wanted: Rectangle) -> bool:
    """Add the rectangle to `taken` unless it overlaps one there. Return whether it was added."""
    free = not overlaps([wanted], taken).any()
    if free:
        taken.append(wanted)
    return free


def picture_format(path: PathLike) -> str:
    """Return the format that the file's suffix names."""
    if (suffix := Path(path).suffix.lower()) not in _NO_DATE:
        raise InputError(f"{path}: not a picture's name; end it with .png, .svg or .pdf")
    return suffix[1:]


def save_figure(figure: Figure, path: PathLike) -> None:
    """Save the figure without dates or random names, so that redrawing it makes no backup."""
    format, picture = picture_format(path), io.BytesIO()
    with matplotlib.rc_context({"svg.hashsalt": "unburst"}):
        figure.savefig(picture, format=format, metadata=_NO_DATE[f".{format}"])
    write_atomically(path, picture.getvalue())
