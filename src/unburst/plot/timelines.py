"""A recording's events and detections along its time axis."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TypeAlias

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from numpy.typing import ArrayLike

from ..datasets.annotations import Found
from ..datasets.errors import PathLike
from ..datasets.reading import Reading
from ..media.base import Media
from ..media.opening import open_file
from ..reference.types import Floats
from .backdrops import backdrop_inches, draw_backdrop
from .bars import BAR, bar_key, draw_bars, interval, shade, write_scores
from .outcomes import Truth, judge
from .style import (
    ACCENT,
    INK,
    RULE,
    framed,
    shorten,
    text_inches,
)

ScoreCurves: TypeAlias = Mapping[str, tuple[ArrayLike, ArrayLike]]

# The vertical axis counts inches downwards.
_WIDTH, _GAP = 11.0, 0.05
_MOST_POINTS = 2000


def timeline(
    truth: Truth,
    detections: Sequence[Found],
    title: str,
    curve: ScoreCurves | None = None,
    threshold: float | None = None,
    data: Media | PathLike | None = None,
) -> Figure:
    """One recording: a row for each label, with its true events above its detections.

    `curve` gives a label's (times, scores), which are drawn in its row with the `threshold`.
    `data` is the recording's file, which is shown under the rows.
    """
    judged, traces = judge(truth, detections), {k: _thinned(*v) for k, v in (curve or {}).items()}
    bars = [each for each, _ in (*judged.events, *judged.detections)]
    labels = sorted({each.label for each in bars} | set(traces))
    times = [time for each in bars for time in interval(each)]
    media = data if isinstance(data, Media | None) else open_file(Path(data), None, Reading())
    below = backdrop_inches(media) if media else 0
    if media and below:
        media.measure()
        times += [media.start, media.end]
    origin, left, right = _clock(np.concatenate([times, *(t for t, _ in traces.values())]))
    low, high = _score_range([scores for _, scores in traces.values()], threshold)
    rows = max(len(labels), 1)
    band = min(max(1.4 / rows, 0.2), 0.8) if traces else 0.0
    pitch = band + (1 + bool(judged.events)) * (BAR + _GAP) + _GAP
    key = bar_key(judged) + (_curve_key(low, high, threshold) if traces else [])
    figure = framed(_WIDTH, rows * pitch + below + 0.55, title, key)
    heights = [rows * pitch, below][: 1 + bool(below)]
    panels = figure.subplots(len(heights), sharex=True, squeeze=False, height_ratios=heights)[:, 0]
    axes, names = panels[0], [shorten(label) for label in labels]
    inches = _WIDTH - 0.5 - 1.25 * max(map(text_inches, names), default=0)
    if media and below:
        draw_backdrop(panels[1], media, origin, inches)
        shade(panels[1], judged, origin, 1 if media.kind == "sequence" else 0.05)
    axes.set(xlim=(left, right), ylim=(rows * pitch, 0))
    for row, label in enumerate(labels):
        floor, lowest = row * pitch + _GAP + band, (row + 1) * pitch - _GAP - BAR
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
        draw_bars(axes, events, origin, lowest - BAR - 0.02)
        draw_bars(axes, found, origin, lowest)
        write_scores(axes, found, origin, lowest + BAR / 2, (right - left) / inches)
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
    key = [Line2D([], [], color=INK, lw=1, label=f"score, from {low:.3g} to {high:.3g}")]
    if threshold is not None:
        key.append(Line2D([], [], color=ACCENT, lw=1, ls="--", label=f"threshold {threshold:.2f}"))
    return key
