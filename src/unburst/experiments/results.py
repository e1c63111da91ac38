"""What `compare` finds: tables and figures, as text, as JSON and as pictures."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ..runtime.errors import PathLike
from ..runtime.extras import require
from .protocol import Score

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class ScoreRow(NamedTuple):
    setting: tuple[str, ...]
    score: Score
    note: str = ""


class ScoreTable(NamedTuple):
    title: str
    columns: tuple[str, ...]
    rows: list[ScoreRow]

    def __str__(self) -> str:
        cells = [(*self.columns, "score", "")]
        for setting, (mean, spread), note in self.rows:
            cells.append((*setting, f"{100 * mean:4.1f} ± {100 * spread:.1f}", note))
        return _aligned(self.title, cells)

    def as_dicts(self) -> list[dict[str, Any]]:
        return [
            dict(zip(self.columns, setting, strict=True)) | score._asdict() | {"note": note}
            for setting, score, note in self.rows
        ]


class Measurements(NamedTuple):
    """A table of names and single figures. AP runs from 0 to 1, and is printed in percent."""

    title: str
    columns: tuple[str, ...]
    rows: Sequence[tuple[str | float, ...]]

    def __str__(self) -> str:
        def text(column: str, value: str | float) -> str:
            if column.startswith("AP"):
                return f"{100 * float(value):5.1f}"
            return f"{value:.3g}" if isinstance(value, float) else str(value)

        cells = [tuple(map(text, self.columns, row)) for row in self.rows]
        return _aligned(self.title, [self.columns, *cells])

    def as_dicts(self) -> list[dict[str, Any]]:
        return [dict(zip(self.columns, row, strict=True)) for row in self.rows]


def _aligned(title: str, cells: list[tuple[str, ...]]) -> str:
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join([title, *("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)])


class PlotLine(NamedTuple):
    """One line of a plot. If `x` is empty, it is a horizontal line or a histogram's values."""

    label: str
    x: list[float]
    y: list[float]
    spread: list[float]

    @classmethod
    def of(cls, label: str, scores: dict[float, Score] | Score) -> "PlotLine":
        """Make a curve from a score for each x, or a horizontal line from one, in percent."""
        if isinstance(scores, Score):
            return cls(label, [], [100 * scores.mean], [100 * scores.spread])
        x, listed = list(scores), scores.values()
        return cls(label, x, [100 * s.mean for s in listed], [100 * s.spread for s in listed])


class Plot(NamedTuple):
    """The numbers of a figure. `kind` is "line", "histogram", or "log" for a logarithmic x."""

    name: str
    title: str
    x_label: str
    y_label: str
    kind: str
    curves: list[PlotLine]


@dataclass(frozen=True)
class Comparison:
    """The result of `compare`. `method` says how it was tested. Scores run from 0 to 1."""

    method: str
    tables: Sequence[ScoreTable | Measurements]
    plots: list[Plot]

    def __str__(self) -> str:
        return "\n\n".join([self.method, *map(str, self.tables)])

    def as_dict(self) -> dict[str, Any]:
        tables = {table.title: table.as_dicts() for table in self.tables}
        plots = {plot.name: [curve._asdict() for curve in plot.curves] for plot in self.plots}
        return {"method": self.method, "tables": tables, "figures": plots}

    def save_figures(self, folder: PathLike) -> list[Path]:
        """Write a PNG file for each figure. Needs the `plot` extra."""
        require("plot")
        from ..plot import save_figure

        Path(folder).mkdir(parents=True, exist_ok=True)
        paths = [Path(folder, f"{plot.name}.png") for plot in self.plots]
        for plot, path in zip(self.plots, paths, strict=True):
            save_figure(_draw(plot), path)
        return paths


def _draw(plot: Plot) -> "Figure":
    from matplotlib.figure import Figure

    figure = Figure(figsize=(7, 3.6), dpi=100, layout="constrained")
    axes = figure.subplots()
    for number, (label, x, y, spread) in enumerate(plot.curves):
        color = f"C{number}"
        if plot.kind == "histogram":
            axes.hist(y, bins=40, color=color, label=label)
        elif x:
            axes.plot(x, y, "o-", color=color, label=label, markersize=4)
            low, high = np.subtract(y, spread), np.add(y, spread)
            axes.fill_between(x, low, high, color=color, alpha=0.12, lw=0)
        else:
            axes.axhline(y[0], color=color, linestyle="--", linewidth=1, label=label)
    if plot.kind == "log":
        axes.set_xscale("log")
        axes.set_xticks(plot.curves[0].x, [f"{value:g}" for value in plot.curves[0].x])
        axes.minorticks_off()
    axes.set(xlabel=plot.x_label, ylabel=plot.y_label)
    axes.set_title(plot.title, loc="left", size=11)
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside right upper", frameon=False, fontsize=8)
    return figure
