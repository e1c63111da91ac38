"""Charts of how well a model does."""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from ..metrics.classes import ClassEvaluation
from ..metrics.detections import Evaluation, shown_overlaps
from .style import ACCENT, FOUND, TRUTH, framed, grid_shape, panels, shorten

_MOST_PANELS = 36


def precision_recall(evaluation: Evaluation) -> Figure:
    """A panel for each label, with a curve and its AP for each IoU."""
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
    """Where each class's files went. Multi-label data has no such table, and gets each AP."""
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
