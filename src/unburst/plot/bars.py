"""Events and detections as bars along a time axis that counts from an `origin`."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.lines import Line2D

from ..datasets.annotations import Annotation, Found
from ..reference.types import Floats
from .outcomes import MISSED, UNCHECKED, WRONG, Judged, Look, marker_style
from .style import ACCENT, FOUND, INK, TEXT_POINTS, Rectangle, claim, text_inches

_Bars: TypeAlias = Sequence[tuple[Any, Look]]

BAR = 0.15  # inches


def interval(each: Annotation | Found) -> tuple[float, float]:
    return each.window[0], each.window[len(each.window) // 2]


def _spans(bars: _Bars, origin: int) -> Floats:
    return np.reshape([interval(each) for each, _ in bars], (-1, 2)).astype(np.float64) - origin


def bar_key(judged: Judged) -> list[Artist]:
    bar: dict[str, Any] = {"linewidth": 8, "solid_capstyle": "butt"}
    return [
        Line2D([], [], color=look.color, label=name, **bar, **marker_style(look))
        for look, name in judged.key().items()
    ]


def draw_bars(axes: Axes, bars: _Bars, origin: int, top: float) -> None:
    for look in dict.fromkeys(look for _, look in reversed(bars)):
        spans = _spans([pair for pair in bars if pair[1] is look], origin)
        # The darker edge parts neighbours, and keeps a bar that is thinner than a pixel in sight.
        red, green, blue = (0.65 * part for part in to_rgba(look.color)[:3])
        ranges = [(start, end - start) for start, end in spans[::-1]]
        axes.broken_barh(ranges, (top, BAR), fc=look.color, ec=(red, green, blue), lw=0.6)
        if look.marker:
            axes.plot(spans.mean(axis=1), [top + BAR / 2] * len(spans), ls="", **marker_style(look))


def shade(axes: Axes, judged: Judged, origin: int, share: float) -> None:
    """Detections and misses, on this share of the data's height: a picture must stay visible."""
    bars = [*judged.detections, *(pair for pair in judged.events if pair[1] is MISSED)]
    axes.broken_barh(
        [(start, end - start) for start, end in _spans(bars, origin)],
        (1 - share, share),
        facecolors=[to_rgba(look.color, 0.25 if share == 1 else 1) for _, look in bars],
        transform=axes.get_xaxis_transform(),
    )


def write_scores(axes: Axes, bars: _Bars, origin: int, y: float, inch: float) -> None:
    """Each score, best first, in its bar or else beside it, where there is room."""
    taken: list[Rectangle] = []
    spans, (left, right) = _spans(bars, origin), axes.get_xlim()
    for (start, end), (found, look) in zip(spans, bars, strict=True):
        half, middle = inch * text_inches(text := f"{found.score:.2f}") / 2, (start + end) / 2
        room = 0.06 * inch * bool(look.marker)
        inside = end - start >= 2 * half + 2 * (half + room) * bool(room)
        beside = [max(end, middle + room) + half, min(start, middle - room) - half]
        for x in [middle + (half + room) * bool(room)] if inside else beside:
            # Beside a bar, the score must not seem to be its neighbour's.
            near = np.sum((spans[:, 0] < x + 2 * half) & (spans[:, 1] > x - 2 * half))
            clear = inside or (near == 1 and left + half <= x <= right - half)
            if clear and claim(taken, (x - half, 0, x + half, 1)):
                color = "white" if inside else ACCENT if look is WRONG else FOUND
                color = INK if look is UNCHECKED else color
                axes.text(
                    x, y, text, color=color, ha="center", va="center_baseline", size=TEXT_POINTS
                )
                break
