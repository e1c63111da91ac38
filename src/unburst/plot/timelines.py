"""A recording's events and detections along its time axis."""

import math
from collections.abc import Mapping, Sequence
from typing import TypeAlias

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from numpy.typing import ArrayLike

from ..datasets.annotations import Annotation, Found
from ..reference.types import Floats
from .style import ACCENT, FOUND, TEXT_POINTS, TRUTH, Rectangle, claim, framed, shorten, text_inches

ScoreCurves: TypeAlias = Mapping[str, tuple[ArrayLike, ArrayLike]]

# The vertical axis counts inches downwards.
_WIDTH, _BAR, _GAP = 11.0, 0.15, 0.05
_MOST_POINTS = 2000
_CURVE = "#334155"


def timeline(
    truth: Sequence[Annotation],
    detections: Sequence[Found],
    title: str,
    curve: ScoreCurves | None = None,
    threshold: float | None = None,
) -> Figure:
    """One recording: a row for each label, with its true events above its detections.

    `curve` gives a label's (times, scores), which are drawn in its row with the `threshold`.
    """
    traces = {label: _thinned(*pair) for label, pair in (curve or {}).items()}
    labels = sorted({e.label for e in truth} | {found.label for found in detections} | set(traces))
    times = [time for each in (*truth, *detections) for time in _interval(each)]
    origin, left, right = _clock(np.concatenate([times, *(t for t, _ in traces.values())]))
    low, high = _score_range([scores for _, scores in traces.values()], threshold)
    rows = max(len(labels), 1)
    band = min(max(3.0 / rows, 0.28), 1.2) if traces else 0.0
    pitch = band + 2 * _BAR + 3 * _GAP
    key: list[Artist] = [Patch(color=TRUTH, label="truth")] if truth else []
    key.append(Patch(color=FOUND, label="detection, with score"))
    key += _curve_key(low, high, threshold) if traces else []
    figure = framed(_WIDTH, rows * pitch + 0.55, title, key)
    axes = figure.subplots()
    names = [shorten(label) for label in labels]
    inch = (right - left) / (_WIDTH - 0.5 - 1.25 * max(map(text_inches, names), default=0))
    axes.set(xlim=(left, right), ylim=(rows * pitch, 0))
    for row, label in enumerate(labels):
        floor = row * pitch + _GAP + band
        axes.axhline(row * pitch, color="#d9dee4", linewidth=0.6)
        if label in traces:
            time, score = traces[label]
            height = floor - band * (score - low) / (high - low)
            axes.fill_between(time - origin, floor, height, color=_CURVE, alpha=0.12, linewidth=0)
            axes.plot(time - origin, height, color=_CURVE, linewidth=0.7)
            if threshold is not None:
                level = floor - band * (threshold - low) / (high - low)
                axes.axhline(level, color=ACCENT, linewidth=0.7, linestyle="--")
        mine = sorted((f for f in detections if f.label == label), key=lambda found: -found.score)
        spans = _spans(mine, origin)
        _bars(axes, _spans([e for e in truth if e.label == label], origin), floor + 0.02, TRUTH)
        _bars(axes, spans, floor + _BAR + _GAP, FOUND)
        _scores(axes, spans, [found.score for found in mine], floor + 1.5 * _BAR + _GAP, inch)
    axes.set_yticks((np.arange(len(labels)) + 0.5) * pitch, names, parse_math=False)
    axes.tick_params(axis="y", length=0)
    axes.ticklabel_format(axis="x", style="plain", useOffset=False)
    axes.set_xlabel(f"seconds after {origin}" if origin else "seconds")
    axes.spines[["top", "right"]].set_visible(False)
    if not labels:
        axes.text(
            0.5,
            0.5,
            "no events and no detections",
            ha="center",
            va="center",
            transform=axes.transAxes,
        )
    return figure


def _interval(each: Annotation | Found) -> tuple[float, float]:
    return each.window[0], each.window[len(each.window) // 2]


def _spans(items: Sequence[Annotation | Found], origin: int) -> Floats:
    return np.reshape([_interval(each) for each in items], (-1, 2)).astype(np.float64) - origin


def _thinned(times: ArrayLike, scores: ArrayLike) -> tuple[Floats, Floats]:
    """No more points than the picture has room for, with every peak. Infinities become gaps."""
    time, score = np.asarray(times, np.float64), np.asarray(scores, np.float64)
    score = np.where(np.isfinite(score), score, np.nan)
    if len(time) <= _MOST_POINTS:
        return time, score
    firsts = np.linspace(0, len(time), _MOST_POINTS, endpoint=False).astype(np.intp)
    return time[firsts], np.fmax.reduceat(score, firsts)


def _clock(times: Floats) -> tuple[int, float, float]:
    """The time that the axis counts from, and the axis' ends."""
    first, last = (times.min(), times.max()) if len(times) else (0.0, 1.0)
    margin = 0.01 * (last - first) or 1.0
    origin = math.floor(first) if abs(first) >= 1e5 else 0
    left = 0.0 if 0 <= first - origin <= last - first else first - origin - margin
    return origin, left, last - origin + margin


def _score_range(scores: list[Floats], threshold: float | None) -> tuple[float, float]:
    """One scale for all rows: 0 to 1 for probabilities."""
    values = np.concatenate([*scores, [] if threshold is None else [threshold]])
    values = values[np.isfinite(values)]
    if np.all((values >= 0) & (values <= 1)):
        return 0.0, 1.0
    return values.min(), values.max() if np.ptp(values) else values.max() + 1


def _curve_key(low: float, high: float, threshold: float | None) -> list[Line2D]:
    key = [Line2D([], [], color=_CURVE, lw=1, label=f"score, from {low:.3g} to {high:.3g}")]
    if threshold is not None:
        key.append(Line2D([], [], color=ACCENT, lw=1, ls="--", label=f"threshold {threshold:.2f}"))
    return key


def _bars(axes: Axes, spans: Floats, top: float, color: str) -> None:
    # The darker edge parts neighbours, and keeps an event that is thinner than a pixel in sight.
    red, green, blue = (0.65 * part for part in to_rgba(color)[:3])
    ranges = [(start, end - start) for start, end in spans[::-1]]
    axes.broken_barh(ranges, (top, _BAR), facecolor=color, edgecolor=(red, green, blue), lw=0.6)


def _scores(axes: Axes, spans: Floats, scores: list[float], y: float, inch: float) -> None:
    """Each score, best first, in its bar or else beside it, where there is room."""
    taken: list[Rectangle] = []
    left, right = axes.get_xlim()
    for (start, end), score in zip(spans, scores, strict=True):
        half = inch * text_inches(text := f"{score:.2f}") / 2
        inside = end - start >= 2 * half
        for x in [(start + end) / 2] if inside else [end + half, start - half]:
            # Beside a bar, the score must not seem to be its neighbour's.
            near = np.sum((spans[:, 0] < x + 1.5 * half) & (spans[:, 1] > x - 1.5 * half))
            clear = inside or (near == 1 and left + half <= x <= right - half)
            if clear and claim(taken, (x - half, 0, x + half, 1)):
                color = "white" if inside else FOUND
                axes.text(
                    x, y, text, color=color, ha="center", va="center_baseline", size=TEXT_POINTS
                )
                break
