"""The rules that annotations must meet, whatever format they were saved in."""

import math
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path
from statistics import median

from ..runtime.errors import InputError, PathLike, warn
from .annotations import WINDOW_COLUMNS, Annotation, Band, Corners, Dataset, Event, Recording
from .kinds import kind_of

_PAIRS = (("start", "end"), ("xmin", "xmax"), ("ymin", "ymax"))
YES, NO = ("yes", "y", "true", "1", "1.0"), ("no", "n", "false", "0", "0.0")
BAND_COLUMNS = ("low", "high")
_POINT_SECONDS = 1.0  # the length of a point event, if nothing else tells it


def check_window(
    values: Mapping[str, float],
    typed: Mapping[str, object],
    time_example: str = "62.5 or 00:01:02.5",
) -> None:
    """Refuse times or corners that are no numbers, or are in the wrong order.

    Both mappings are keyed by column. Messages quote the values as they were `typed`.
    """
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


def first_of(items: Sequence[object]) -> str:
    """Name many things in a message, as "a.wav and 3 more"."""
    return f"{items[0]} and {len(items) - 1} more" if len(items) > 1 else str(items[0])


@contextmanager
def reported_at(place: str, problems: list[str]) -> Iterator[None]:
    """Catch an InputError in the block, and add it to the problems after the place's name."""
    try:
        yield
    except InputError as problem:
        problems.append(f"{place}: {problem}")


def timed_event(label: str, times: Sequence[float], typed: Sequence[str], line: int) -> Event:
    names = ("start", "end")
    check_window(dict(zip(names, times, strict=True)), dict(zip(names, typed, strict=True)))
    return Event(clean_label(label), float(times[0]), float(times[1]), line)


def checked_corners(corners: Corners) -> Corners:
    values = dict(zip(WINDOW_COLUMNS["xy"], corners, strict=True))
    check_window(values, values)
    return corners


def parse_difficult(text: str) -> bool:
    if text.lower() not in ("", *YES, *NO):
        raise InputError(f"difficult {text!r} is neither yes nor no; write 1 or 0")
    return text.lower() in YES


def tidy(dataset: Dataset, *, repeats: bool = False) -> Dataset:
    """Check the annotations as a whole, and leave out those of no size.

    A row that repeats another is left out too, unless `repeats` is true.
    """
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
    """Return the rows that have a size and repeat no other, and warn of the rest."""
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


def clean_label(text: str) -> str:
    label = unicodedata.normalize("NFC", " ".join(text.split()))
    categories = set(map(unicodedata.category, label))
    if "Cc" in categories:
        raise InputError(f"the label {label!r} holds a control character; remove it")
    if "Cs" in categories:
        raise InputError(f"the label {label!r} is not UTF-8; type it again")
    return label


def warn_of_near_twins(path: PathLike, labels: Iterable[str]) -> None:
    first: dict[str, str] = {}
    for label in sorted(set(labels)):
        twin = first.setdefault(unicodedata.normalize("NFKC", label).casefold().rstrip("."), label)
        if twin != label:
            warn(f"{path}: {twin!r} and {label!r} count as two labels")


def may_have_band(recording: Path) -> bool:
    """Return whether this is sound. For other recordings, `low` and `high` are ignored."""
    return kind_of(recording) == "sound"


def checked_band(values: Sequence[float], typed: Sequence[str]) -> Band | None:
    """Check a low and a high frequency. Return None if both `typed` cells are blank."""
    if not any(typed):
        return None
    for name, value, text in zip(BAND_COLUMNS, values, typed, strict=True):
        if not text:
            raise InputError(f"{name} is missing; give both low and high, in Hz, or neither")
        if not 0 <= value < math.inf:
            raise InputError(f"{name} {text!r} is not a frequency; give Hz, from 0 up")
    low, high = values
    if low >= high:
        raise InputError(f"low {typed[0]} is not below high {typed[1]}; correct them")
    return float(low), float(high)


def drawn_band(values: Sequence[float], typed: Sequence[str]) -> Band | None:
    """Check the band of a drawn selection. Return None if it has no height, as for a click."""
    low, high = values
    return None if low == high else checked_band(values, typed)


def widen_points(dataset: Dataset) -> None:
    """Turn each point into an event that is centred on it, of its label's median length."""
    lengths: dict[str, list[float]] = defaultdict(list)
    gaps: dict[str, list[float]] = defaultdict(list)
    for recording in dataset.recordings:
        moments = defaultdict(set)
        for event in recording.events:
            if isinstance(event, Event) and event.end > event.start:
                lengths[event.label].append(event.end - event.start)
            elif isinstance(event, Event) and recording.points:
                moments[event.label].add(event.start)
        for label, times in moments.items():
            gaps[label] += [later - earlier for earlier, later in pairwise(sorted(times))]
    chosen = {label: _length(lengths[label], gaps[label]) for label in sorted(gaps)}
    for recording in filter(lambda each: each.points, dataset.recordings):
        for number, event in enumerate(recording.events):
            if isinstance(event, Event) and event.end == event.start:
                half = chosen[event.label] / 2
                start = event.start - half if event.start < 0 else max(event.start - half, 0.0)
                recording.events[number] = event._replace(start=start, end=event.end + half)
                recording.lenient = True  # a point may lie at the very end
    if chosen:
        told = ", ".join(f"{length:.3g} s for {label!r}" for label, length in chosen.items())
        warn(f"{dataset.name}: each point is taken as the middle of an event, of {told}")


def _length(lengths: list[float], gaps: list[float]) -> float:
    """Return the median length, or without any, half the points' median gap, up to a second."""
    if lengths:
        return median(lengths)
    return min(_POINT_SECONDS, median(gaps) / 2) if gaps else _POINT_SECONDS
