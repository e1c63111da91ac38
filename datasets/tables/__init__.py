"""Tables, signal files, pose tracks and arrays, read in pieces as samples at times.

`header` finds the names in a text file, `cells` gives its rows, `time` makes its clock,
`channels` knows what the names mean, and `reading` joins these. pandas and pyarrow are imported
only when a table needs them.
"""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from ...runtime.errors import InputError
from ..kinds import is_wfdb_part
from ..reading import Reading
from ..samples import ArraySamples, Chunks
from ..samples import Rows as Rows
from ..samples import SampleSource as SampleSource
from ..signals import EdfSamples, WfdbSamples
from ..tracks import TrackFrames
from .cells import FrameTable, ParquetFrames, TextTable
from .channels import CLOCK, says
from .header import is_value, read_header
from .reading import read_table

_SIGNALS = {".npy": ArraySamples, ".hea": WfdbSamples, ".edf": EdfSamples, ".bdf": EdfSamples}
_PARQUET = (".parquet", ".pq")
_TRACKS = (".h5", ".hdf5", ".slp")
ONLY_SAMPLES = (*_SIGNALS, *_PARQUET, *_TRACKS)  # the suffixes that no manifest has
_STARTS = re.compile(r"(?:start|begin|onset)(?:_?time)?(?:_\W*m?s\W*)?|xmin")
_ENDS = re.compile(r"(?:end|stop|offset)(?:_?time)?(?:_\W*m?s\W*)?|xmax")
_OF_MANIFESTS = ("path", "label", "group", "score", "verdict", "")


def open_samples(path: Path, reading: Reading) -> SampleSource:
    """Opens a file of samples, in the format that its suffix names or else as text."""
    name, suffix = str(path), path.suffix.lower()
    if suffix in _SIGNALS:
        return _SIGNALS[suffix](name, path, reading)
    if is_wfdb_part(path):
        raise InputError(f"{path}: part of a WFDB record; give its header, {path.stem}.hea")
    if suffix in _PARQUET + _TRACKS:
        frames = ParquetFrames(path) if suffix in _PARQUET else TrackFrames(path)
        return read_table(FrameTable(name, Chunks(name, frames)), reading)
    return read_table(TextTable(path), reading)


def samples_in_memory(name: str, chunks: Iterable[Any], reading: Reading) -> SampleSource:
    """Opens DataFrames or arrays: a list, which can be read again, or a stream's iterator."""
    pieces = Chunks(name, chunks)
    if isinstance(pieces.first(1)[0], np.ndarray):
        return ArraySamples(name, pieces, reading)
    return read_table(FrameTable(name, pieces), reading)


def holds_samples(path: Path) -> bool:
    """Whether this is a table of samples, and not a manifest or a note."""
    if path.suffix.lower() in ONLY_SAMPLES:
        return True
    try:
        header = read_header(path)
    except InputError:
        return False
    names, rows = header.names, header.rows
    if any(map(_STARTS.fullmatch, names)) and any(map(_ENDS.fullmatch, names)):
        return False
    cells = [[row[n] for row in rows if n < len(row)] for n in range(len(names))]
    numeric = {
        name for name, column in zip(names, cells, strict=True) if any(map(is_value, column))
    }
    clocks = {name for name in numeric if says(CLOCK, name)}
    if "path" not in names and clocks:
        return True
    # A list of files or of people names another on every row.
    lists = {
        name
        for name, column in zip(names, cells, strict=True)
        if name not in numeric and 2 * len(set(column)) > len(rows)
    }
    if "path" not in names:
        return bool(numeric) and not lists
    is_list = "path" in lists and ("label" in names or not clocks)
    return bool(numeric - clocks - set(_OF_MANIFESTS)) and not is_list
