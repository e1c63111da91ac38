"""Which columns of the training tables are learned from."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from ..datasets import Recording
from ..datasets.errors import InputError, held_warnings, warn
from ..datasets.reading import Reading
from ..datasets.tables import SampleSource, open_samples, samples_in_memory
from ..reference.types import Floats
from .inputs import is_table, label_name


class _Labelled(NamedTuple):
    """Rows of one table that have one label, which is "" for background."""

    label: str
    channels: tuple[str, ...]
    values: Floats


def samples_of(recording: Recording, reading: Reading) -> SampleSource:
    if recording.content is None:
        return open_samples(recording.path, reading)
    return samples_in_memory(recording.name, [recording.content], reading)


def common_channels(recordings: Sequence[Recording], reading: Reading) -> tuple[str, ...]:
    """The names that all tables have, in the first one's order, if all of these are tables."""
    with suppress(InputError), held_warnings():  # they come when the tables are read for use
        if all(map(is_table, recordings)):
            first, *rest = (samples_of(each, reading).channels for each in recordings)
            return tuple(name for name in first if name and all(name in its for its in rest))
    return ()


def without_label_columns(
    recordings: Sequence[Recording], reading: Reading
) -> tuple[str, ...] | None:
    """The channels to read if some hold the labels, which a model would only copy. Else None."""
    if reading.channels or not all(map(is_table, recordings)):
        return None
    codes: dict[str, dict[str, float]] = {}
    with suppress(InputError), held_warnings():
        codes = _label_codes(part for each in recordings for part in _parts(each, reading))
    if not codes:
        return None
    kept = tuple(name for name in common_channels(recordings, reading) if name not in codes)
    for name, its in codes.items():
        if kept and any(label not in ("", label_name(code)) for label, code in its.items()):
            warn(f"the column {name} only repeats y, so it is left out; to use it, give channels")
    return kept or None


def _label_codes(parts: Iterator[_Labelled]) -> dict[str, dict[str, float]]:
    """The channels that have one value for each label, but not the same for all."""
    codes: dict[str, dict[str, float]] = {}
    for n, (label, channels, values) in enumerate(parts):
        columns = dict(zip(channels, np.where(np.isnan(values), np.inf, values).T, strict=True))
        codes = {
            name: its
            for name, its in (codes if n else {name: {} for name in channels if name}).items()
            if name in columns and (columns[name] == its.setdefault(label, columns[name][0])).all()
        }
        if not codes:  # as in most data, after a few rows
            break
    return {name: its for name, its in codes.items() if len(set(its.values())) > 1}


def _parts(recording: Recording, reading: Reading) -> Iterator[_Labelled]:
    """Its events must be in order, and must not overlap."""
    samples, events = samples_of(recording, reading), recording.events
    edges = np.ravel([event.window for event in events])
    for times, values in samples.chunks():
        sides = np.searchsorted(edges, times, "right")
        cuts = np.flatnonzero(np.diff(sides)) + 1
        for rows in np.split(np.arange(len(times)), cuts):
            number, is_inside = divmod(sides[rows[0]], 2)
            label = events[number].label if is_inside else " ".join(recording.labels)
            # Rows that share the last stamp may already have the next label.
            if len(sure := rows[times[rows] < times[rows[-1]]]):
                yield _Labelled(label, samples.channels, values[sure])
