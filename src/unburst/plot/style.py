"""What all pictures share: colours, grids of panels, and text that stays legible."""

import math
from collections.abc import Sequence
from typing import TypeAlias

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..metrics.matching import overlaps

TRUTH, FOUND, ACCENT = "#9aa5b1", "#0b6bcb", "#c2410c"
INK, RULE = "#334155", "#d9dee4"
TEXT_POINTS = 8

Rectangle: TypeAlias = tuple[float, float, float, float]


def framed(width: float, height: float, title: str, key: Sequence[Artist] = ()) -> Figure:
    """A figure with about this many inches between its title and its key."""
    columns = max(int(width / 1.5), 1)
    height += 0.2 * max(math.ceil(len(key) / columns) - 1, 0)
    figure = Figure(figsize=(width, height + 0.7), dpi=120, layout="constrained")
    shown = shorten(title, int(10.5 * width))
    figure.suptitle(shown, x=0.1 / width, ha="left", size=11, parse_math=False)
    if key:
        figure.legend(
            handles=key, ncols=columns, loc="outside lower left", frameon=False, fontsize=9
        )
    return figure


def grid_shape(count: int, most_columns: int) -> tuple[int, int]:
    """Rows and columns, with the last row as full as it can be."""
    rows = max(math.ceil(count / most_columns), 1)
    return rows, max(math.ceil(count / rows), 1)


def panels(figure: Figure, count: int, shape: tuple[int, int]) -> list[Axes]:
    grid = figure.add_gridspec(*shape)
    return [figure.add_subplot(grid[number]) for number in range(count)]


def shorten(text: str, most: int = 32) -> str:
    """Without its middle, since names tend to differ at either end."""
    half = (most - 1) // 2
    return text if len(text) <= most else f"{text[:half]}…{text[-half:]}"


def text_inches(text: str) -> float:
    """About the width of small text, with a margin."""
    return (0.62 * len(text) + 0.6) * TEXT_POINTS / 72


def claim(taken: list[Rectangle], wanted: Rectangle) -> bool:
    """Take this space for a piece of text, unless other text has some of it."""
    free = not overlaps([wanted], taken).any()
    if free:
        taken.append(wanted)
    return free
