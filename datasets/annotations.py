"""What is labelled in a file, and what a model finds there: intervals, boxes, and boxes in time.

Each has a `window`: its starts on all axes, then its ends. Time is in seconds. x and y are pixels
of the upright picture, from its top left corner, so a whole picture is 0, 0, width, height.
"""

import math
import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any, Literal, NamedTuple, Self, TypeAlias

Axes: TypeAlias = Literal["t", "xy", "txy"]
Part: TypeAlias = Literal["train", "test"]
Metric: TypeAlias = Literal["accuracy", "ap", "voc07"]
Band: TypeAlias = tuple[float, float]  # the lowest and highest frequency of a sound, in Hz
Corners: TypeAlias = tuple[float, float, float, float]  # xmin, ymin, xmax, ymax

AMBIGUOUS = "Ambiguous"  # THUMOS's label for a stretch that may show any of the classes


class Event(NamedTuple):
    """A labelled interval, and its line in the manifest."""

    label: str
    start: float
    end: float
    line: int = 0
    difficult: bool = False
    band: Band | None = None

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
    crowd: bool = False  # it holds many objects, so a detection inside it is not counted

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


class _DetectionFields(NamedTuple):
    path: str
    label: str
    start: float
    end: float
    score: float


class Detection(_DetectionFields):
    """An interval that a model found. A higher score means more confidence.

    It unpacks, compares and hashes as its five fields. In sound, the attributes `low` and `high`
    give its band in Hz. Otherwise they are None.
    """

    _band: Band | None = None

    def __new__(
        cls,
        path: str,
        label: str,
        start: float,
        end: float,
        score: float,
        *,
        band: Band | None = None,
    ) -> Self:
        found = super().__new__(cls, path, label, start, end, score)
        if band is not None:
            found._band = float(band[0]), float(band[1])
        return found

    @property
    def window(self) -> tuple[float, ...]:
        return self.start, self.end

    @property
    def band(self) -> Band | None:
        return self._band

    @property
    def low(self) -> float | None:
        return self._band[0] if self._band else None

    @property
    def high(self) -> float | None:
        return self._band[1] if self._band else None

    def _replace(self, **changes: Any) -> Self:
        values: dict[str, Any] = {**self._asdict(), "band": self._band, **changes}
        return type(self)(**values)

    __replace__ = _replace  # for copy.replace

    def __repr__(self) -> str:
        fields = super().__repr__()
        return f"{fields[:-1]}, band={self._band})" if self._band else fields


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


class Prediction(NamedTuple):
    """A label that a model gave to a whole file. A higher score means more confidence."""

    path: str
    label: str
    score: float


Annotation: TypeAlias = Event | Box | BoxEvent
Found: TypeAlias = Detection | BoxDetection | BoxEventDetection

LABELLED: dict[Axes | None, str] = {
    None: "whole files",
    "t": "events in time",
    "xy": "boxes in images",
    "txy": "boxes in time",
}
ANNOTATION_TYPES: dict[Axes, Callable[..., Annotation]] = {"t": Event, "xy": Box, "txy": BoxEvent}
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
    source: str = ""  # the file that holds its annotations
    counts: str = "line"  # what an annotation's `line` counts there, such as lines or objects
    labels: tuple[str, ...] = ()  # of the file as a whole
    ignored: tuple[str, ...] = ()  # labels for which the file counts neither way
    content: Any = None  # an array or DataFrame that stands in for the file
    lenient: bool = False  # events past the file's ends are to be clipped, not refused
    points: bool = False  # an event of no length marks a moment, and is no mistake
    unsure: list[Annotation] = field(default_factory=list)  # they count neither way
    merged: dict[Annotation, str] = field(default_factory=dict)  # places in other sources
    # A manifest with verdicts says only what its rows say, and leaves the rest unlabelled.
    has_verdicts: bool = False
    partial: bool = False  # whether it may hold events that are not listed
    # If it is partial, these windows hold no unlisted events of their label, or of any if they have
    # none. Ends that a row leaves empty are ±inf.
    complete: list[Annotation] = field(default_factory=list)
    rejected: list[Annotation] = field(default_factory=list)  # windows that a verdict says no to
    undone: list[Annotation] = field(default_factory=list)  # rows of earlier sources, taken back
    # If training reads only a share of the unlabelled time: the seconds that it reads of this file.
    excerpts: tuple[tuple[float, float], ...] = ()
    sampled: tuple[tuple[float, float], ...] = ()  # the parts of those that were drawn by chance
    read_share: float = 1.0  # the chance with which each was drawn

    @property
    def rows(self) -> list[Annotation]:
        """Its events, rejected windows and complete windows, in one list."""
        return [*self.events, *self.rejected, *self.complete]

    def where(self, annotation: Annotation, source: str = "") -> str:
        own = f"{self.source or source}, {self.counts} {annotation.line}"
        return self.merged.get(annotation, own)


class Split(NamedTuple):
    name: str
    train: list[Recording]
    test: list[Recording]


class Dataset(NamedTuple):
    """Files and their annotations, from any format."""

    name: str
    recordings: list[Recording]
    problems: list[str]  # annotations that were left out, and why
    axes: Axes | None = None  # None if whole files are labelled
    splits: Sequence[Split] = ()  # empty if the data states no protocol
    metric: Metric = "ap"
    unlabelled: Sequence[Path] = ()  # files that were left out, since they have no label file

    def where(self, recording: Recording, annotation: Annotation) -> str:
        """Name an annotation's place for a message, such as "train.csv, line 7"."""
        return recording.where(annotation, self.name)


def found_at(
    axes: Axes,
    path: str,
    label: str,
    window: Sequence[float],
    score: float,
    band: Band | None = None,
) -> Found:
    """Make the kind of detection that fits the axes. Only an interval keeps a `band`."""
    ends = dict(zip(WINDOW_COLUMNS[axes], window, strict=True))
    if axes == "t":
        return Detection(path, label, ends["start"], ends["end"], score, band=band)
    return FOUND_TYPES[axes](path, label, score=score, **ends)  # type: ignore[arg-type]


def window_columns(axes: Axes) -> tuple[str, ...]:
    """Return the columns of a window, in the order in which they are written."""
    return FOUND_TYPES[axes]._fields[2:-1]


def band_of(row: Annotation | Found | Prediction) -> Band | None:
    return row.band if isinstance(row, Event | Detection) else None


def is_difficult(annotation: Annotation) -> bool:
    return not isinstance(annotation, BoxEvent) and annotation.difficult


def is_ambiguous(annotation: Annotation) -> bool:
    """Return whether this marks a stretch that counts neither for nor against any class."""
    return is_difficult(annotation) and annotation.label == AMBIGUOUS


class Searched(NamedTuple):
    """A file that a model was run on, with or without a result."""

    name: str
    path: Path
    size: tuple[int, int] = (0, 0)  # of the upright picture
    origin: datetime | None = None  # the date and time of second 0
    rate: float = 0.0  # frames or samples a second
    kind: str = ""  # of media, such as "sound"
    start: float = 0.0  # seconds, on the clock that annotations use
    end: float = math.inf  # until its length is known; 0 for a picture
    holes: Sequence[tuple[float, float]] = ()  # spans of seconds that could not be searched


class Search(NamedTuple):
    """One run of a model over files, with all that a writer of its results needs to know."""

    files: Sequence[Searched]
    axes: Axes | None
    labels: Sequence[str]  # all that the model knows
    inputs: Sequence[Path]  # as the user gave them
    output: Path | None

    @property
    def delimiter(self) -> str:
        return "\t" if self.output and self.output.suffix.lower() == ".tsv" else ","

    def link(self, file: Searched) -> str:
        """Return a path that leads from the output's folder to the file."""
        if self.output is None or self.output.is_relative_to("/dev") or os.path.isabs(file.name):
            return file.name
        named = self.output.parent / file.name.replace("\\", "/")
        if named == file.path or named.resolve() == file.path.resolve():
            return file.name
        # ".." leads out of the real folder, and not out of a link to it, so resolve links first.
        real = file.path.parent.resolve() / file.path.name
        try:
            return Path(os.path.relpath(real, self.output.parent.resolve())).as_posix()
        except ValueError:  # on another drive
            return str(real)


def gives_bands(
    results: Iterable[Found | Prediction], axes: Axes | None, files: Iterable[Searched] = ()
) -> bool:
    """Return whether a table of these results has the columns `low` and `high`."""
    return axes == "t" and (
        any(each.kind == "sound" for each in files) or any(map(band_of, results))
    )
