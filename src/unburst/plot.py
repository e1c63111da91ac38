"""Pictures of results. Needs the `plot` extra."""

from collections.abc import Sequence

from matplotlib.figure import Figure
from matplotlib.patches import Patch

from .datasets.manifest import Detection, Event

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
