"""From a label for each row of a recording to its events."""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from ..datasets import Recording
from ..datasets.reading import Reading
from ..learning.inputs import is_missing, is_table, label_name
from ..learning.table_channels import samples_of
from ..media.opening import kind_of_file, open_file
from ..reference.types import Floats
from ..runtime.errors import InputError

_BACKGROUND = ("", "0", "0.0", "False", "None", "nan", "<NA>")  # also as `astype(str)` spells them
_LEAST_PAUSE = 10  # rows


def runs_of_labels(
    labels: Sequence[Any], recording: Recording, source: str, reading: Reading
) -> Iterator[tuple[str, float, float]]:
    """A run ends at a pause in the recording that is longer than its rows together."""
    edges = _row_edges(recording, len(labels), source, reading)
    steps, first = np.diff(edges), 0
    usual = np.median(steps)
    ends = np.where(steps > _LEAST_PAUSE * usual, edges[:-1] + usual, edges[1:])
    for label, run in itertools.groupby(map(_label_of_row, labels)):
        stop = first + sum(1 for _ in run)
        is_pause = steps[first : stop - 1] > max(_LEAST_PAUSE, stop - first) * usual
        cuts = [first, *(first + 1 + np.flatnonzero(is_pause)), stop] if label else []
        yield from ((label, edges[a], ends[b - 1]) for a, b in itertools.pairwise(cuts))
        first = stop


def _label_of_row(value: Any) -> str:
    label = "" if is_missing(value) else label_name(value).strip()
    return "" if label in _BACKGROUND else label


def _row_edges(recording: Recording, count: int, source: str, reading: Reading) -> Floats:
    """When each row starts, and when the last one ends."""
    times = _row_times(recording, reading)
    if len(times) != count:
        raise InputError(f"{source}: {count} labels for {len(times)} rows; give one for each row")
    stamps, firsts = np.unique(times, return_index=True)  # rows may share a stamp
    period = np.median(np.diff(stamps) / np.diff(firsts)) if len(stamps) > 1 else 0.0
    last = stamps[-1] + (count - firsts[-1]) * period
    return np.interp(np.arange(count + 1), np.append(firsts, count), np.append(stamps, last))


def _row_times(recording: Recording, reading: Reading) -> Floats:
    """Of a table's rows, an array's frames, or the samples or frames of another file."""
    content = recording.content
    wanted = None if reading.axes else "sequence"
    if content is None and (kind := kind_of_file(recording.path, wanted)) != "sequence":
        media = open_file(recording.path, kind, reading)
        media.place_on("t")
        media.measure()
        return media.start + np.arange(round(media.duration * media.rate)) / (media.rate or 1)
    if content is None or is_table(recording) or hasattr(content, "iloc") or not reading.rate:
        return np.concatenate([rows.times for rows in samples_of(recording, reading).chunks()])
    along_time = (reading.axes or "t")[: np.ndim(content)].find("t")
    return np.arange(np.shape(content)[along_time]) / reading.rate
