"""Labelled recordings, and a few examples drawn from them."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from unburst.datasets import Recording, read_dataset, write_manifest
from unburst.datasets.annotations import Annotation, Axes


def read_truth(manifest: Path) -> list[Recording]:
    """Named by their absolute paths, as are the detections in them."""
    recordings = read_dataset(manifest).recordings
    return [replace(each, name=str(each.path.resolve())) for each in recordings]


def unlabelled(recording: Recording) -> Recording:
    return replace(recording, events=[], rejected=[], complete=[], partial=True)


def draw_examples(truth: Sequence[Recording], count: int, seed: int) -> list[Recording]:
    """All the recordings, with so many random events of each label and nothing else known."""
    drawn = [unlabelled(each) for each in truth]
    by_label = defaultdict[str, list[tuple[Recording, Annotation]]](list)
    for recording, labelled in zip(drawn, truth, strict=True):
        for event in labelled.events:
            by_label[event.label].append((recording, event))
    rng = np.random.default_rng(seed)
    for events in by_label.values():
        for number in rng.permutation(len(events))[:count]:
            recording, event = events[number]
            recording.events.append(event)
    return drawn


def save_manifest(recordings: Sequence[Recording], path: Path, axes: Axes) -> Path:
    """Examples get the verdict yes, and an unlabelled file gets a row with only its path."""
    with path.open("w", newline="", encoding="utf-8") as file:
        write_manifest(recordings, file, axes)
    return path
