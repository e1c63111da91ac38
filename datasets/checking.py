"""The rules that annotations must meet, whatever format they were saved in."""

import math
from collections.abc import Mapping

from .annotations import WINDOW_COLUMNS, Annotation, Dataset, Event, Recording
from .errors import InputError, warn
from .labels import warn_of_near_twins
from .pictures import Corners
from .points import widen_points

_PAIRS = (("start", "end"), ("xmin", "xmax"), ("ymin", "ymax"))
_YES, _NO = ("1", "1.0", "true", "yes", "y"), ("", "0", "0.0", "false", "no", "n")


def check_window(
    values: Mapping[str, float],
    typed: Mapping[str, object],
    time_example: str = "62.5 or 00:01:02.5",
) -> None:
    """`values` are keyed by column. Messages quote them as they were `typed`."""
    for name, value in values.items():
        if not math.isfinite(value):
            wanted = (
                f"a time; write {time_example}" if name in _PAIRS[0] else "a number; give pixels"
            )
            raise InputError(f"{name} {typed[name]!r} is not {wanted}")
    for low, high in _PAIRS:
        if low in values and values[high] < values[low]:
            if low == "start":
                cause = f"the end {typed[high]} is before the start {typed[low]}; correct them"
            else:
                cause = f"{high} {typed[high]} is below {low} {typed[low]}; give corners, not sizes"
            raise InputError(cause)


def checked_corners(corners: Corners) -> Corners:
    values = dict(zip(WINDOW_COLUMNS["xy"], corners, strict=True))
    check_window(values, values)
    return corners


def parse_difficult(text: str) -> bool:
    if text.lower() not in _YES + _NO:
        raise InputError(f"difficult {text!r} is neither yes nor no; write 1 or 0")
    return text.lower() in _YES


def tidy(dataset: Dataset, *, repeats: bool = False) -> Dataset:
    """Check the annotations as a whole. Leave out the empty ones and, unless kept, `repeats`."""
    _refuse_fractions(dataset)
    widen_points(dataset)
    labels = set()
    for recording in dataset.recordings:
        recording.events = _useful(dataset, recording, recording.events, repeats)
        recording.rejected = _useful(dataset, recording, recording.rejected, True)
        recording.complete = _useful(dataset, recording, recording.complete, True)
        labels |= {*recording.labels, *(row.label for row in recording.rows if row.label)}
    warn_of_near_twins(dataset.name, labels)
    return dataset


def _refuse_fractions(dataset: Dataset) -> None:
    boxes = [e for each in dataset.recordings for e in each.rows if not isinstance(e, Event)]
    corners = [v for b in boxes for v in (b.xmin, b.ymin, b.xmax, b.ymax) if math.isfinite(v)]
    # A tool that does not clip its boxes overshoots the picture's edge a little.
    if any(corners) and max(corners) < 1.5:
        raise InputError(
            f"{dataset.name}: all corners lie between about 0 and 1, so they seem to be fractions "
            "of the picture; multiply them by its width and height to give pixels"
        )


def _useful(
    dataset: Dataset, recording: Recording, rows: list[Annotation], repeats: bool
) -> list[Annotation]:
    kept: list[Annotation] = []
    first: dict[tuple[str, tuple[float, ...]], Annotation] = {}
    for event in rows:
        window, half = event.window, len(event.window) // 2
        twin = first.setdefault((event.label, window), event)
        if dataset.axes != "xy" and window[0] == window[half]:
            cause = "has no length"
        elif any(window[axis] == window[half + axis] for axis in range(half)):
            cause = "has no area"
        elif twin is not event and not repeats:
            cause = f"repeats {recording.counts} {twin.line}"
        else:
            kept.append(event)
            continue
        noun = "event" if dataset.axes == "t" else "box"
        warn(f"{dataset.where(recording, event)}: the {noun} {cause}, and is left out")
    return kept
