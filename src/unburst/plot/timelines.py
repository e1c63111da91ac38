"""A recording's events and detections, as bars along its time axis."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from numpy.typing import ArrayLike

from ..datasets.annotations import Annotation, Found
from ..datasets.reading import Reading
from ..media.base import Media
from ..media.opening import open_file
from ..reference.types import Floats
from ..runtime.errors import PathLike
from .backdrops import backdrop_inches, draw_backdrop
from .figures import (
    ACCENT,
    FOUND,
    INK,
    MISSED,
    RULE,
    TEXT_POINTS,
    UNCHECKED,
    WRONG,
    Judged,
    Look,
    Rectangle,
    Truth,
    claim,
    framed,
    judge,
    marker_style,
    shorten,
    text_inches,
)

ScoreCurves: TypeAlias = Mapping[str, tuple[ArrayLike, ArrayLike]]
_Bars: TypeAlias = Sequence[tuple[Any, Look]]

# The vertical axis counts inches downwards.
_WIDTH, _BAR, _GAP = 11.0, 0.15, 0.05
_MOST_POINTS = 2000


def timeline(
    truth: Truth,
    detections: Sequence[Found],
    title: str,
    curve: ScoreCurves | None = None,
    threshold: float | None = None,
    data: Media | PathLike | None = None,
) -> Figure:
    """Draw one recording: a row for each label, with its true events above its detections.

    `curve` gives a label's (times, scores), which are drawn in its row with the `threshold`.
    `data` is the recording's file, which is shown under the rows.
    """
    judged, traces = judge(truth, detections), {k: _thinned(*v) for k, v in (curve or {}).items()}
    bars = [each for each, _ in (*judged.events, *judged.detections)]
    labels = sorted({each.label for each in bars} | set(traces))
    times = [time for each in bars for time in _interval(each)]
    media = data if isinstance(data, Media | None) else open_file(Path(data), None, Reading())
    below = backdrop_inches(media) if media else 0
    if media and below:
        media.measure()
        times += [media.start, media.end]
    origin, left, right = _time_axis(np.concatenate([times, *(t for t, _ in traces.values())]))
    low, high = _score_range([scores for _, scores in traces.values()], threshold)
    rows = max(len(labels), 1)
    band = min(max(1.4 / rows, 0.2), 0.8) if traces else 0.0
    bars_in_row = 2 if judged.events else 1
    pitch = band + bars_in_row * (_BAR + _GAP) + _GAP
    key = _bar_key(judged) + (_curve_key(low, high, threshold) if traces else [])
    figure = framed(_WIDTH, rows * pitch + below + 0.55, title, key)
    heights = [rows * pitch, below] if below else [rows * pitch]
    panels = figure.subplots(len(heights), sharex=True, squeeze=False, height_ratios=heights)[:, 0]
    axes, names = panels[0], [shorten(label) for label in labels]
    inches = _WIDTH - 0.5 - 1.25 * max(map(text_inches, names), default=0)
    if media and below:
        draw_backdrop(panels[1], media, origin, inches)
        _shade(panels[1], judged, origin, 1 if media.kind == "sequence" else 0.05)
    axes.set(xlim=(left, right), ylim=(rows * pitch, 0))
    for row, label in enumerate(labels):
        floor, lowest = row * pitch + _GAP + band, (row + 1) * pitch - _GAP - _BAR
        axes.axhline(row * pitch, color=RULE, linewidth=0.6)
        if label in traces:
            time, score = traces[label]
            height = floor - band * (score - low) / (high - low)
            axes.fill_between(time - origin, floor, height, color=INK, alpha=0.08, linewidth=0)
            axes.plot(time - origin, height, color=INK, linewidth=0.5, alpha=0.7)
            if threshold is not None:
                level = floor - band * (threshold - low) / (high - low)
                axes.axhline(level, color=ACCENT, linewidth=0.5, linestyle=(0, (4, 4)), alpha=0.7)
        events, found = ([pair for pair in its if pair[0].label == label] for its in judged)
        _draw_bars(axes, events, origin, lowest - _BAR - 0.02)
        _draw_bars(axes, found, origin, lowest)
        _write_scores(axes, found, origin, lowest + _BAR / 2, (right - left) / inches)
    axes.set_yticks((np.arange(len(labels)) + 0.5) * pitch, names, parse_math=False)
    axes.tick_params(axis="y", length=0)
    axes.grid(axis="x", color=RULE, linewidth=0.5)
    axes.set_axisbelow(True)
    panels[-1].ticklabel_format(axis="x", style="plain", useOffset=False)
    panels[-1].set_xlabel(f"seconds after {origin}" if origin else "seconds")
    for panel in panels:
        panel.spines[["top", "right", "left"]].set_visible(False)
    if not labels:
        text = "no events and no detections"
        axes.text(0.5, 0.5, text, ha="center", va="center", transform=axes.transAxes)
    return figure


def _thinned(times: ArrayLike, scores: ArrayLike) -> tuple[Floats, Floats]:
    """Reduce a curve to the points that the picture can show, keeping its peaks."""
    time, score = np.asarray(times, np.float64), np.asarray(scores, np.float64)
    score = np.where(np.isfinite(score), score, np.nan)  # NaN is drawn as a gap
    if len(time) <= _MOST_POINTS:
        return time, score
    firsts = np.linspace(0, len(time), _MOST_POINTS, endpoint=False).astype(np.intp)
    return time[firsts], np.fmax.reduceat(score, firsts)


def _time_axis(times: Floats) -> tuple[int, float, float]:
    """Return the time that the axis shows as 0, and the axis's left and right limits."""
    first, last = (times.min(), times.max()) if len(times) else (0.0, 1.0)
    margin = 0.01 * (last - first) or 1.0
    origin = math.floor(first) if abs(first) >= 1e5 else 0
    left = 0.0 if 0 <= first - origin <= last - first else first - origin - margin
    return origin, left, last - origin + margin


def _score_range(scores: list[Floats], threshold: float | None) -> tuple[float, float]:
    """Return the range of scores that all rows share. For probabilities it is 0 to 1."""
    values = np.concatenate([*scores, [] if threshold is None else [threshold]])
    values = values[np.isfinite(values)]
    if np.all((values >= 0) & (values <= 1)):
        return 0.0, 1.0
    return values.min(), values.max() if np.ptp(values) else values.max() + 1


def _curve_key(low: float, high: float, threshold: float | None) -> list[Line2D]:
    key = [Line2D([], [], color=INK, lw=1, label=f"score, from {low:.3g} to {high:.3g}")]
    if threshold is not None:
        key.append(Line2D([], [], color=ACCENT, lw=1, ls="--", label=f"threshold {threshold:.2f}"))
    return key


def _interval(each: Annotation | Found) -> tuple[float, float]:
    return each.window[0], each.window[len(each.window) // 2]


def _spans(bars: _Bars, origin: int) -> Floats:
    return np.reshape([_interval(each) for each, _ in bars], (-1, 2)).astype(np.float64) - origin


def _bar_key(judged: Judged) -> list[Artist]:
    bar: dict[str, Any] = {"linewidth": 8, "solid_capstyle": "butt"}
    return [
        Line2D([], [], color=look.color, label=name, **bar, **marker_style(look))
        for look, name in judged.key().items()
    ]


def _draw_bars(axes: Axes, bars: _Bars, origin: int, top: float) -> None:
    for look in dict.fromkeys(look for _, look in reversed(bars)):
        spans = _spans([pair for pair in bars if pair[1] is look], origin)
        # The darker edge parts neighbours, and keeps a bar that is thinner than a pixel in sight.
        red, green, blue = (0.65 * part for part in to_rgba(look.color)[:3])
        ranges = [(start, end - start) for start, end in spans[::-1]]
        axes.broken_barh(ranges, (top, _BAR), fc=look.color, ec=(red, green, blue), lw=0.6)
        if look.marker:
            axes.plot(
                spans.mean(axis=1), [top + _BAR / 2] * len(spans), ls="", **marker_style(look)
            )


def _shade(axes: Axes, judged: Judged, origin: int, share: float) -> None:
    """Mark detections and misses on the backdrop, over this `share` of its height."""
    bars = [*judged.detections, *(pair for pair in judged.events if pair[1] is MISSED)]
    axes.broken_barh(
        [(start, end - start) for start, end in _spans(bars, origin)],
        (1 - share, share),
        facecolors=[to_rgba(look.color, 0.25 if share == 1 else 1) for _, look in bars],
        transform=axes.get_xaxis_transform(),
    )


def _write_scores(axes: Axes, bars: _Bars, origin: int, y: float, inch: float) -> None:
    """Write each score in its bar or beside it. Where room is short, the best ones get it."""
    taken: list[Rectangle] = []
    spans, (left, right) = _spans(bars, origin), axes.get_xlim()
    for (start, end), (found, look) in zip(spans, bars, strict=True):
        half, middle = inch * text_inches(text := f"{found.score:.2f}") / 2, (start + end) / 2
        room = 0.06 * inch if look.marker else 0
        aside = half + room if look.marker else 0  # a marker takes the bar's middle
        inside = end - start >= 2 * (half + aside)
        beside = [max(end, middle + room) + half, min(start, middle - room) - half]
        for x in [middle + aside] if inside else beside:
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
