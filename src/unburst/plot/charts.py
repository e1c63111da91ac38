"""Charts of counts, and of how well a model does."""

import math
from collections.abc import Mapping
from datetime import date, timedelta
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter, date2num
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from ..metrics.classes import ClassEvaluation
from ..metrics.detections import Evaluation, shown_overlaps
from .figures import ACCENT, FOUND, RULE, TEXT_POINTS, TRUTH, framed, grid_shape, panels, shorten

if TYPE_CHECKING:
    import pandas as pd

_COLORS = (FOUND, "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#555555", "#7b3294")
_MARKERS = "osD^vP*X"
_MOST_LABELS, _MOST_NAMES = 12, 24
_MOST_PANELS = 36


def rates(totals: "pd.DataFrame", tables: Mapping[str, "pd.DataFrame"], note: str) -> Figure:
    """Draw a row of panels for each label in `totals`, with a colour for each folder.

    `tables` has counts by folder and hour, day or file, under that column's name. `note` is
    written in the corner.
    """
    shown = totals.nlargest(_MOST_LABELS, "count").sort_index() if len(totals) else totals
    folders = sorted({folder for table in tables.values() for folder in table["folder"]})
    title = "Counts"
    if len(shown) < len(totals):
        title += f" of the {len(shown)} most frequent of {len(totals)} labels"
    if len(folders) > len(_COLORS):
        title += f", in {len(folders)} folders together"
        tables, folders = {k: v.assign(folder="") for k, v in tables.items()}, [""]
    styles: dict[str, dict[str, Any]] = {
        folder: {"color": color, "marker": marker, "ms": 4, "lw": 1.2}
        for folder, color, marker in zip(folders, _COLORS, _MARKERS, strict=False)
    }
    key = [Line2D([], [], label=shorten(folder, 20), **style) for folder, style in styles.items()]
    rows = max(len(shown), 1)
    figure = framed(10, 1.8 * rows + 0.8, title, key if len(key) > 1 else ())
    panels = figure.subplots(rows, len(tables), sharex="col", squeeze=False)
    for total, row in zip(shown.to_dict("records"), panels, strict=False):
        for (column, table), axes in zip(tables.items(), row, strict=True):
            _draw_rates(axes, table[table["label"] == total["label"]], column, styles)
        row[0].set_title(_heading(total), loc="left", size=9, parse_math=False)
    for column, axes in zip(tables, panels[-1], strict=True):
        axes.set_xlabel("hour of day" if column == "hour" else column, size=9)
    figure.text(0.99, 0.99, shorten(note, 110), ha="right", va="top", size=TEXT_POINTS)
    return figure


def _heading(total: Mapping[Any, Any]) -> str:
    heading = f"{shorten(total['label'])}: {total['count']:,} counted"
    if not math.isnan(total.get("estimate", math.nan)):
        heading += "; audit {estimate:,.0f} ({low:,.0f} to {high:,.0f})".format_map(total)
    return heading


def _draw_rates(
    axes: Axes, table: "pd.DataFrame", column: str, styles: dict[str, dict[str, Any]]
) -> None:
    """Draw each folder's bars or line. A line has gaps where nothing was searched."""
    is_timed, places = table["hours"].notna().any(), _places(table, column)
    for folder, style in styles.items():
        sums = table[table["folder"] == folder].groupby(column)[["count", "hours"]].sum()
        values = sums["count"] / sums["hours"] if is_timed else sums["count"]
        x, y = list(places.values()), values.reindex(list(places))
        if column == "file":  # a bar is as wide as its room allows, but never vanishes
            axes.vlines(x, 0, y, color=style["color"], lw=min(max(400 / len(x), 0.8), 60))
        else:
            axes.plot(x, y, **style, clip_on=False, zorder=3)
    axes.set_ylim(0, 1.05 * axes.get_ylim()[1] if table["count"].any() else 1)
    axes.set_ylabel("per hour" if is_timed else "count", size=9)
    axes.tick_params(labelsize=TEXT_POINTS)
    axes.grid(axis="y", color=RULE, linewidth=0.5)
    axes.spines[["top", "right"]].set_visible(False)
    if column == "hour":
        axes.set(xlim=(-0.5, 23.5), xticks=range(0, 24, 3))
    elif column == "day":
        axes.set_xlim(min(places.values()) - 1.5, max(places.values()) + 1.5)
        axes.xaxis.set_major_locator(locator := AutoDateLocator(minticks=3, maxticks=8))
        axes.xaxis.set_major_formatter(ConciseDateFormatter(locator))
    else:
        named = list(places)[:: math.ceil(len(places) / _MOST_NAMES)]
        texts = [shorten(name, 24) for name in named]
        axes.set_xticks([places[name] for name in named], texts, parse_math=False)
        axes.tick_params(axis="x", labelrotation=30, labelrotation_mode="xtick")
        axes.set_xlim(-0.5, len(places) - 0.5)


def _places(table: "pd.DataFrame", column: str) -> dict[Any, Any]:
    """Return each value that the column could take, with its place on the axis."""
    if column == "hour":
        return {hour: hour for hour in range(24)}
    if column == "day":
        first, last = (date.fromisoformat(day) for day in (table["day"].min(), table["day"].max()))
        days = (first + timedelta(days=n) for n in range((last - first).days + 1))
        return {day.isoformat(): date2num(day) for day in days}
    return {name: place for place, name in enumerate(table["file"].unique())}


def precision_recall(evaluation: Evaluation) -> Figure:
    """Draw a panel for each label, with a curve and its AP for each IoU."""
    ious, events = shown_overlaps(evaluation.protocol), evaluation.events
    labels = sorted(sorted(events, key=lambda label: -events[label])[:_MOST_PANELS])
    rows, columns = grid_shape(len(labels), 3 if len(labels) <= 9 else 6)
    side = min(max(12 / columns, 2.2), 3.6 if columns > 1 else 5.5)
    title = "Mean AP " + ", ".join(
        f"{100 * evaluation.mean_ap[iou]:.1f} at IoU {iou}" for iou in ious
    )
    if len(labels) < len(events):
        title += f"; the {len(labels)} most frequent of {len(events)} labels"
    # The wider lines show under others that run the same way.
    looks = [(TRUTH, 4.0), (FOUND, 2.2), (ACCENT, 1.0)] if len(ious) > 1 else [(FOUND, 2.2)]
    key = {
        iou: Line2D([], [], color=color, linewidth=width, label=f"IoU {iou}")
        for iou, (color, width) in zip(ious, looks, strict=True)
    }
    figure = framed(side * columns + 0.4, 0.9 * side * rows + 0.3, title, list(key.values()))
    for axes, label in zip(panels(figure, len(labels), (rows, columns)), labels, strict=True):
        for iou, line in key.items():
            recall, precision = evaluation.curves[label][iou]
            # The area under these steps is the plain AP.
            axes.stairs(
                precision, np.append(0, recall), color=line.get_color(), lw=line.get_linewidth()
            )
        name = f"{shorten(label, int(11 * side) - 6)} ({events[label]})"
        figures = " / ".join(f"{100 * evaluation.ap[label][iou]:.1f}" for iou in ious)
        axes.set_title(f"{name}\nAP {figures}", loc="left", size=9, parse_math=False)
        axes.set(xlim=(0.01, 1.02), ylim=(0, 1.04), xticks=(0.25, 0.5, 0.75, 1), yticks=(0, 0.5, 1))
        axes.tick_params(labelsize=8)
        axes.spines[["top", "right"]].set_visible(False)
    for axes in figure.axes[-columns:]:
        axes.set_xlabel("recall")
    figure.supylabel("precision", size=10)
    return figure


def confusion(result: ClassEvaluation) -> Figure:
    """Draw the confusion matrix or, for multi-label data, a bar for each label's AP."""
    side = min(3.5 + 0.3 * len(result.labels), 24)
    figure = Figure(figsize=(side, side), dpi=100, layout="constrained")
    axes, size = figure.subplots(), min(9, 1200 / len(result.labels))
    if result.confusion is None:
        axes.barh(range(len(result.ap)), [100 * ap for ap in result.ap.values()], color=FOUND)
        axes.set_yticks(range(len(result.ap)), list(result.ap), parse_math=False, size=size)
        axes.set(xlabel="average precision", xlim=(0, 100), ylim=(len(result.ap) - 0.5, -0.5))
        axes.set_title(f"Mean AP {100 * result.mean_ap:.1f}", loc="left")
        return figure
    counts, ticks = result.confusion, range(len(result.labels))
    shares = counts / counts.sum(axis=1, keepdims=True).clip(1)
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    for row, column in np.argwhere(counts) if len(counts) <= 60 else ():
        color = "white" if shares[row, column] > 0.5 else "black"
        axes.text(
            column, row, str(counts[row, column]), color=color, ha="center", va="center", size=8
        )
    axes.set_xticks(ticks, result.labels, parse_math=False, size=size, rotation=90)
    axes.set_yticks(ticks, result.labels, parse_math=False, size=size)
    axes.set(xlabel="predicted", ylabel="true")
    axes.set_title(f"Mean class accuracy {100 * (result.accuracy or 0):.1f}", loc="left")
    return figure
