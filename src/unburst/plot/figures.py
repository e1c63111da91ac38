"""What all figures share: colours, frames, text that stays legible, and saving."""

import io
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypeAlias

import matplotlib
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..metrics.matching import overlaps
from ..runtime.errors import InputError, PathLike
from ..runtime.output import write_atomically

TRUTH, FOUND, ACCENT = "#9aa5b1", "#0b6bcb", "#c2410c"
INK, RULE = "#334155", "#d9dee4"
TEXT_POINTS = 8

Rectangle: TypeAlias = tuple[float, float, float, float]
# For each format that can be written, the metadata that leaves out the date.
_NO_DATE: dict[str, dict[str, Any]] = {
    ".png": {},
    ".svg": {"Date": None},
    ".pdf": {"CreationDate": None},
}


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
