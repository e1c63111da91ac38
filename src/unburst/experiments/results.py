"""What `compare` finds: tables, and the numbers behind each figure."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from ..runtime.errors import PathLike
from ..runtime.extras import require
from .plots import Plot
from .protocol import Score


class Row(NamedTuple):
    setting: tuple[str, ...]
    score: Score
    note: str = ""


class Table(NamedTuple):
    title: str
    columns: tuple[str, ...]
    rows: list[Row]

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


@dataclass(frozen=True)
class Comparison:
    """Scores in `tables` run from 0 to 1."""

    method: str
    tables: Sequence[Table | Measurements]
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
        from .figures import curves

        Path(folder).mkdir(parents=True, exist_ok=True)
        paths = [Path(folder, f"{plot.name}.png") for plot in self.plots]
        for plot, path in zip(self.plots, paths, strict=True):
            save_figure(curves(plot), path)
        return paths
