"""Drawing the figures of `compare`. Needs the `plot` extra."""

import numpy as np
from matplotlib.figure import Figure

from .plots import Plot


def curves(plot: Plot) -> Figure:
    """One of `compare`'s figures."""
    figure = Figure(figsize=(7, 3.6), dpi=100, layout="constrained")
    axes = figure.subplots()
    for number, (label, x, y, spread) in enumerate(plot.curves):
        color = f"C{number}"
        if plot.kind == "histogram":
            axes.hist(y, bins=40, color=color, label=label)
        elif x:
            axes.plot(x, y, "o-", color=color, label=label, markersize=4)
            axes.fill_between(
                x, np.subtract(y, spread), np.add(y, spread), color=color, alpha=0.12, lw=0
            )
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
