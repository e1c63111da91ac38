"""Pictures of results. Needs the `plot` extra."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from .class_metrics import ClassEvaluation
from .datasets.annotations import Detection, Event
from .datasets.errors import InputError, PathLike
from .experiments.results import Plot
from .output import open_atomically

_TRUTH, _FOUND = "#9aa5b1", "#0b6bcb"


def timeline(truth: Sequence[Event], detections: Sequence[Detection], title: str) -> Figure:
    """One recording: a row for each label, with its true events above its detections."""
    labels = sorted({event.label for event in truth} | {found.label for found in detections})
    figure = Figure(figsize=(10, 1.3 + 0.7 * len(labels)), dpi=120, layout="constrained")
    axes = figure.subplots()
    for event in truth:
        row = labels.index(event.label)
        axes.barh(row - 0.17, event.end - event.start, 0.3, left=event.start, color=_TRUTH)
    for found in detections:
        y, middle = labels.index(found.label) + 0.17, (found.start + found.end) / 2
        axes.barh(y, found.end - found.start, 0.3, left=found.start, color=_FOUND)
        axes.text(middle, y, f"{found.score:.2f}", color="white", ha="center", va="center", size=8)
    axes.set_yticks(range(len(labels)), labels, parse_math=False)
    axes.set(xlabel="seconds", ylim=(len(labels) - 0.5, -0.5))
    axes.set_xlim(left=0)
    axes.set_title(title, loc="left", parse_math=False)
    axes.spines[["top", "right"]].set_visible(False)
    key = [Patch(color=_TRUTH, label="truth"), Patch(color=_FOUND, label="detection, with score")]
    axes.legend(handles=key, ncols=2, loc="lower right", bbox_to_anchor=(1, 0.97), frameon=False)
    return figure


def confusion(result: ClassEvaluation) -> Figure:
    """Where each class's files went. Multi-label data has no such table, and gets each AP."""
    side = min(3.5 + 0.3 * len(result.labels), 24)
    figure = Figure(figsize=(side, side), dpi=100, layout="constrained")
    axes, size = figure.subplots(), min(9, 1200 / len(result.labels))
    if result.confusion is None:
        axes.barh(range(len(result.ap)), [100 * ap for ap in result.ap.values()], color=_FOUND)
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


def picture_format(path: PathLike) -> str:
    """What the file's suffix asks for."""
    if (suffix := Path(path).suffix.lower()[1:]) not in ("png", "svg", "pdf"):
        raise InputError(f"{path}: not a picture's name; end it with .png, .svg or .pdf")
    return suffix


def save_figure(figure: Figure, path: PathLike) -> None:
    with open_atomically(path) as file:
        figure.savefig(file, format=picture_format(path))
