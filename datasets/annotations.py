"""What is labelled in a file, and what a model finds there: intervals, boxes, and boxes in time.

Each has a `window`: its starts on all axes, then its ends. Time is in seconds. x and y are pixels
of the upright picture, from its top left corner, so a whole picture is 0, 0, width, height.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple, TypeAlias

Axes: TypeAlias = Literal["t", "xy", "txy"]
Part: TypeAlias = Literal["train", "test"]


class Event(NamedTuple):
    """A labelled interval, and its line in the manifest."""

    label: str
    start: float
    end: float
    line: int = 0

    @property
    def window(self) -> tuple[float, ...]:
        return self.start, self.end


class Box(NamedTuple):
    """A labelled box in an image. Finding a `difficult` one is neither right nor wrong."""

    label: str
    xmin: float
    ymin: float
    xmax: float
    ymax: float
    line: int = 0
    difficult: bool = False

    @property
    def window(self) -> tuple[float, ...]:
        return self.xmin, self.ymin, self.xmax, self.ymax


class BoxEvent(NamedTuple):
    """A labelled box that stays in place for an interval of a video."""

    label: str
    start: float
    end: float
    xmin: float
    ymin: float
    xmax: float
    ymax: float
    line: int = 0

    @property
    def window(self) -> tuple[float, ...]:
        return self.start, self.xmin, self.ymin, self.end, self.xmax, self.ymax


class Detection(NamedTuple):
    """An interval that a model found. A higher score is surer."""

    path: str
    label: str
    start: float
    end: float
    score: float

    @property
    def window(self) -> tuple[float, ...]:
        return self.start, self.end


class BoxDetection(NamedTuple):
    """A box that a model found in an image."""

    path: str
    label: str
    xmin: float
    ymin: float
    xmax: float
    ymax: float
    score: float

    @property
    def window(self) -> tuple[float, ...]:
        return self.xmin, self.ymin, self.xmax, self.ymax


class BoxEventDetection(NamedTuple):
    """A box and an interval that a model found in a video."""

    path: str
    label: str
    start: float
    end: float
    xmin: float
    ymin: float
    xmax: float
    ymax: float
    score: float

    @property
    def window(self) -> tuple[float, ...]:
        return self.start, self.xmin, self.ymin, self.end, self.xmax, self.ymax


Annotation: TypeAlias = Event | Box | BoxEvent
Found: TypeAlias = Detection | BoxDetection | BoxEventDetection

FOUND_TYPES: dict[Axes, type[Found]] = {
    "t": Detection,
    "xy": BoxDetection,
    "txy": BoxEventDetection,
}
# The columns that hold a window, in its order.
WINDOW_COLUMNS: dict[Axes, tuple[str, ...]] = {
    "t": ("start", "end"),
    "xy": ("xmin", "ymin", "xmax", "ymax"),
    "txy": ("start", "xmin", "ymin", "end", "xmax", "ymax"),
}


@dataclass
class Recording:
    """A file, under the name that the user gave it, with everything that is labelled in it."""

    name: str
    path: Path
    group: str = ""
    events: list[Annotation] = field(default_factory=list)
    source: str = ""  # where its annotations stand, if the manifest's path does not say
    counts: str = "line"  # what an annotation's `line` counts there


class Manifest(NamedTuple):
    """Files and their annotations, from any format."""

    path: Path
    recordings: list[Recording]
    problems: list[str]  # annotations that were left out, and why
    axes: Axes = "t"

    def where(self, recording: Recording, annotation: Annotation) -> str:
        """How a message about the annotation starts: "train.csv, line 7" or "7.xml, object 2"."""
        return f"{recording.source or self.path}, {recording.counts} {annotation.line}"


def found_at(axes: Axes, path: str, label: str, window: Sequence[float], score: float) -> Found:
    ends = dict(zip(WINDOW_COLUMNS[axes], window, strict=True))
    return FOUND_TYPES[axes](path=path, label=label, score=score, **ends)


def is_difficult(annotation: Annotation) -> bool:
    return isinstance(annotation, Box) and annotation.difficult
