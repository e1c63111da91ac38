"""Which columns of the training tables are learned from."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from ..datasets import Recording
from ..datasets.csv_rows import normalize
from ..datasets.reading import Reading
from ..datasets.samples import SampleSource
from ..datasets.tables import open_samples, samples_in_memory
from ..datasets.tables.channels import FRAME, points_among, says
from ..media.base import Media
from ..media.sequence import Sequence as Samples
from ..media.sequence import listed
from ..reference.types import Floats
from ..runtime.errors import InputError, held_warnings, warn
from .inputs import is_table, label_name


class _LabelledRows(NamedTuple):
    """Rows of one table that have one label, which is "" for background."""

    label: str
    channels: tuple[str, ...]
    values: Floats


def samples_of(recording: Recording, reading: Reading) -> SampleSource:
    if recording.content is None:
        return open_samples(recording.path, reading)
    return samples_in_memory(recording.name, [recording.content], reading)


def common_channels(recordings: Sequence[Recording], reading: Reading) -> tuple[str, ...]:
    """Return the channels that all recordings have, or none unless all of them are tables."""
    with suppress(InputError), held_warnings():  # opening the tables reports them later
        if all(map(is_table, recordings)):
            first, *rest = (samples_of(each, reading).channels for each in recordings)
            return tuple(name for name in first if name and all(name in other for other in rest))
    return ()


def without_label_columns(
    recordings: Sequence[Recording], reading: Reading, *, may_hold_y: bool
) -> tuple[str, ...] | None:
    """Return the channels without any that hold the labels, or None if no channel does.

    A model would only copy such a column. It has a label's name or, if y was given in Python, any
    name.
    """
    if reading.channels or not recordings or not all(map(is_table, recordings)):
        return None
    codes: dict[str, dict[str, float]] = {}
    named: list[str] = []
    with suppress(InputError), held_warnings():
        named = _named_as_labels(recordings, reading)
        if may_hold_y:
            codes = _label_codes(part for each in recordings for part in _parts(each, reading))
    if not codes and not named:
        return None
    kept = tuple(n for n in common_channels(recordings, reading) if n not in [*codes, *named])
    for name, code_of in codes.items():
        if kept and any(label not in ("", label_name(code)) for label, code in code_of.items()):
            warn(f"the column {name} only repeats y, so it is left out; to use it, give channels")
    return kept or None


def left_out(media: Media) -> str:
    """Return a sentence that names the numeric columns not used as channels, or ""."""
    if not isinstance(media, Samples):
        return ""
    columns = media.source.columns
    rating = {point.likelihood(columns) for point in points_among(media.channels, columns)}
    unused = [name for name in columns if name not in media.channels and name not in rating]
    names = tuple(name for name in unused if not (media.source.rate and says(FRAME, name)))
    return f" Left out: {listed(names)}." if names else ""


def _named_as_labels(recordings: Sequence[Recording], reading: Reading) -> list[str]:
    """Return the channels that have a label's name and hold only 0 and 1."""
    labels = {label for each in recordings for label in each.labels}
    labels |= {event.label for each in recordings for event in each.events}
    samples = samples_of(recordings[0], reading)
    if not (named := sorted(set(map(normalize, labels)) & set(samples.channels) - {""})):
        return []
    is_signal = np.zeros(len(named), bool)
    for _, values in samples.chunks(named):
        is_signal |= ~np.isin(np.nan_to_num(values), (0, 1)).all(axis=0)
    return [name for name, stays in zip(named, is_signal, strict=True) if not stays]


def _label_codes(parts: Iterator[_LabelledRows]) -> dict[str, dict[str, float]]:
    """Return the channels whose value only encodes the label, with their value for each label."""
    codes: dict[str, dict[str, float]] = {}
    for n, (label, channels, values) in enumerate(parts):
        columns = dict(zip(channels, np.where(np.isnan(values), np.inf, values).T, strict=True))
        if n == 0:
            codes = {name: {} for name in channels if name}
        for name in list(codes):
            column = columns.get(name)
            if column is None or (column != codes[name].setdefault(label, column[0])).any():
                del codes[name]
        if not codes:  # most data gets here after a few rows
            break
    return {name: code_of for name, code_of in codes.items() if len(set(code_of.values())) > 1}


def _parts(recording: Recording, reading: Reading) -> Iterator[_LabelledRows]:
    """Yield a table's rows by label. Its events must be in order, and must not overlap."""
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
                yield _LabelledRows(label, samples.channels, values[sure])
