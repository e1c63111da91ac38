"""What a survey shows: each label's rate by hour of day, by day or by file, for each site."""

from collections.abc import Mapping
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from .style import FOUND, RULE, TEXT_POINTS, framed, shorten

_COLORS = (FOUND, "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#555555", "#7b3294")
_MARKERS = "osD^vP*X"
_MOST_LABELS, _MOST_NAMES = 12, 24


def rates(totals: pd.DataFrame, tables: Mapping[str, pd.DataFrame], clock: str) -> Figure:
    """A row of panels for each label in `totals`, with a colour for each folder.

    `tables` has counts by folder and hour, day or file, under that column's name. `clock` says
    whose days and hours these are.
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
            _draw(axes, table[table["label"] == total["label"]], column, styles)
        row[0].set_title(_heading(total), loc="left", size=9, parse_math=False)
    for column, axes in zip(tables, panels[-1], strict=True):
        axes.set_xlabel("hour of day" if column == "hour" else column, size=9)
    figure.text(0.99, 0.99, shorten(clock, 110), ha="right", va="top", size=TEXT_POINTS)
    return figure


def _heading(total: Mapping[Any, Any]) -> str:
    heading = f"{shorten(total['label'])}: {total['count']:,} counted"
    if pd.notna(total.get("estimate")):
        heading += "; audit {estimate:,.0f} ({low:,.0f} to {high:,.0f})".format_map(total)
    return heading


def _draw(axes: Axes, table: pd.DataFrame, column: str, styles: dict[str, dict[str, Any]]) -> None:
    """A line has a gap where nothing was searched, so that this does not look like a zero."""
    is_timed, places = table["hours"].notna().any(), _places(table, column)
    for folder, style in styles.items():
        sums = table[table["folder"] == folder].groupby(column)[["count", "hours"]].sum()
        values = sums["count"] / sums["hours"] if is_timed else sums["count"]
        line = {"ls": "" if column == "file" else "-", "clip_on": False, "zorder": 3}
        axes.plot(list(places.values()), values.reindex(list(places)), **style, **line)
    axes.set_ylim(0, 1.05 * axes.get_ylim()[1] if table["count"].any() else 1)
    axes.set_ylabel("per hour" if is_timed else "count", size=9)
    axes.tick_params(labelsize=TEXT_POINTS)
    axes.grid(axis="y", color=RULE, linewidth=0.5)
    axes.spines[["top", "right"]].set_visible(False)
    if column == "hour":
        axes.set(xlim=(-0.5, 23.5), xticks=range(0, 24, 3))
    elif column == "day":
        days, margin = list(places.values()), pd.Timedelta(days=1.5)
        axes.set_xlim(days[0] - margin, days[-1] + margin)
        axes.xaxis.set_major_locator(locator := AutoDateLocator(minticks=3, maxticks=8))
        axes.xaxis.set_major_formatter(ConciseDateFormatter(locator))
    else:
        named = list(places)[:: -(-len(places) // _MOST_NAMES)]
        texts = [shorten(name, 24) for name in named]
        axes.set_xticks([places[name] for name in named], texts, parse_math=False)
        axes.tick_params(axis="x", labelrotation=30, labelrotation_mode="xtick")
        axes.set_xlim(-0.5, len(places) - 0.5)


def _places(table: pd.DataFrame, column: str) -> dict[Any, Any]:
    """Every value that the column could take, with its place on the axis."""
    if column == "hour":
        return {hour: hour for hour in range(24)}
    if column == "day":
        days = pd.date_range(table["day"].min(), table["day"].max())
        return {day.date().isoformat(): day for day in days}
    return {name: place for place, name in enumerate(table["file"].unique())}
