"""Cutting training files into stretches of time, where whole files would not make good folds."""

import copy
import itertools
from dataclasses import replace
from typing import Any

import numpy as np

from ..datasets.overlap import joined
from ..learning.folds import EVENT_FOLDS
from .corpus import Labelled

_EVEN_PARTS = 2 * EVENT_FOLDS
_LEAST_PART = 8  # lengths of the longest event


def cut_for_folds(files: list[Labelled]) -> list[Labelled]:
    """If one file holds all events, it is cut between them.

    A long file with a few examples is also cut evenly: each fold must see its share of the
    unlabelled time, or it would take all that is new to it for events.
    """
    events: list[Any] = [event for file in files for event in file.recording.events]
    if not hasattr(events[0], "start"):
        return files
    is_lonely = sum(bool(file.recording.events) for file in files) < 2
    total, longest = sum(f.media.duration for f in files), max(e.end - e.start for e in events)
    part, parts = max(total / _EVEN_PARTS, _LEAST_PART * longest), []
    for file in files:
        own: list[Any] = file.recording.events
        busy, media = joined([(e.start, e.end) for e in own]), file.media
        cuts = _between_events(file) if is_lonely else []
        for cut in np.linspace(media.start, media.end, round(media.duration / part) + 1)[1:-1]:
            is_free = not ((busy[:, 0] - longest < cut) & (cut < busy[:, 1] + longest)).any()
            if file.recording.partial and is_free and all(abs(cut - c) > part / 2 for c in cuts):
                cuts.append(float(cut))
        edges = itertools.pairwise([media.start, *sorted(cuts), media.end])
        parts += [_stretch(file, start, end) for start, end in edges] if cuts else [file]
    return parts


def _between_events(file: Labelled) -> list[float]:
    """Cuts that leave about as many events in each stretch."""
    events: list[Any] = sorted(file.recording.events, key=lambda event: event.window[0])
    busy_until = np.maximum.accumulate([event.end for event in events])
    firsts = sorted({len(events) * part // EVENT_FOLDS for part in range(EVENT_FOLDS)} - {0})
    return [
        float(busy_until[n - 1] + events[n].start) / 2
        for n in firsts
        if busy_until[n - 1] <= events[n].start
    ]


def _stretch(file: Labelled, start: float, end: float) -> Labelled:
    def inside(rows: list[Any]) -> list[Any]:
        return [row for row in rows if start <= (row.start + row.end) / 2 < end]

    whole, media = file.recording, copy.copy(file.media)
    regions: list[Any] = whole.complete
    clipped = (row._replace(start=max(row.start, start), end=min(row.end, end)) for row in regions)
    recording = replace(
        whole,
        name=f"{whole.name}@{start}",
        events=inside(whole.events),
        rejected=inside(whole.rejected),
        complete=[row for row in clipped if row.start < row.end],
    )
    media.start, media.end = start, end
    return Labelled(recording, media, file.descriptors.between(start, end))
