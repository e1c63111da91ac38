"""The training recordings, and their split into validation folds."""

import itertools
from collections import Counter
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..datasets.manifest import Recording
from ..features.base import Facts
from .spool import Spool

FOLDS = 3


class Labelled(NamedTuple):
    """A training recording, or a stretch of one, with its descriptors."""

    recording: Recording
    facts: Facts
    descriptors: Spool


def split_into_folds(corpus: list[Labelled]) -> tuple[list[Labelled], list[int]]:
    """The recordings and a fold for each, with every label spread as evenly as it can be.

    A group stays in one fold. If all events are in one group, files count as groups; if they are
    all in one file, it is cut between events.
    """
    groups: list[object] = [item.recording.group or n for n, item in enumerate(corpus)]
    if len({g for g, item in zip(groups, corpus, strict=True) if item.recording.events}) < 2:
        if sum(bool(item.recording.events) for item in corpus) < 2:
            corpus = [part for item in corpus for part in _cut(item)]
        groups = list(range(len(corpus)))
    contents: dict[object, Counter[str]] = {group: Counter() for group in groups}
    for group, item in zip(groups, corpus, strict=True):
        contents[group].update([event.label for event in item.recording.events] or [""])
    folds: list[Counter[str]] = [Counter() for _ in range(FOLDS)]
    fold_of = {}
    for group, labels in sorted(contents.items(), key=lambda pair: -pair[1].total()):
        crowding = [(sum(fold[label] for label in labels), fold.total()) for fold in folds]
        fold_of[group] = crowding.index(min(crowding))
        folds[fold_of[group]].update(labels)
    return corpus, [fold_of[group] for group in groups]


def _cut(item: Labelled) -> list[Labelled]:
    """Up to FOLDS stretches with about as many events each."""
    events = sorted(item.recording.events, key=lambda event: event.start)
    busy_until = np.maximum.accumulate([event.end for event in events])
    firsts = sorted({len(events) * part // FOLDS for part in range(FOLDS)} - {0})
    cuts = [
        float(busy_until[n - 1] + events[n].start) / 2
        for n in firsts
        if busy_until[n - 1] <= events[n].start
    ]
    parts = []
    for start, end in itertools.pairwise([item.facts.start, *cuts, item.facts.end]):
        inside = [event for event in events if start <= (event.start + event.end) / 2 < end]
        recording = replace(item.recording, name=f"{item.recording.name}@{start}", events=inside)
        facts = item.facts._replace(start=start, end=end)
        parts.append(Labelled(recording, facts, item.descriptors.between(start, end)))
    return parts
