"""Point events, which mark a moment. A model finds intervals, so each is given a length."""

from collections import defaultdict
from itertools import pairwise
from statistics import median

from .annotations import Dataset, Event
from .errors import warn

_SECONDS = 1.0


def widen_points(dataset: Dataset) -> None:
    """Centre an event on each point, as long as the median of its label's other events."""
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
    """Points alone get a second, or less where their events would otherwise run together."""
    if lengths:
        return median(lengths)
    return min(_SECONDS, median(gaps) / 2) if gaps else _SECONDS
