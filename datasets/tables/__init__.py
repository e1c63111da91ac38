"""Tables and arrays of samples, read in pieces.

`open_samples` and `samples_in_memory` give a SampleSource. `holds_samples` tells a table of samples
from a manifest or a note. `SampleSource.seconds` puts a manifest's timestamp on a table's clock.
Only a table's samples load pandas.
"""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from ..column_names import may_be_clock
from ..errors import InputError
from ..kinds import is_wfdb_header, is_wfdb_part
from ..reading import Reading
from .header import read_header
from .lines import is_value
from .source import ArraySamples, Chunks
from .source import Rows as Rows
from .source import SampleSource as SampleSource
from .wfdb_records import WfdbSamples

_STARTS = re.compile(r"(?:start|begin|onset)(?:_?time)?(?:_\W*m?s\W*)?|xmin")
_ENDS = re.compile(r"(?:end|stop|offset)(?:_?time)?(?:_\W*m?s\W*)?|xmax")
_OF_MANIFESTS = ("path", "label", "group", "score", "verdict", "")


def _is_array(path: Path) -> bool:
    return path.suffix.lower() == ".npy"


def _is_parquet(path: Path) -> bool:
    return path.suffix.lower() in (".parquet", ".pq")


def open_samples(path: Path, reading: Reading) -> SampleSource:
    """A table in text or Parquet, a WFDB record, or an .npy file of frames × channels."""
    name = str(path)
    if _is_array(path):
        return ArraySamples(name, path, reading)
    if is_wfdb_header(path):
        return WfdbSamples(path, reading)
    if is_wfdb_part(path):
        raise InputError(f"{path}: part of a WFDB record; give its header, {path.stem}.hea")
    from .frame_cells import FrameCells, ParquetFrames
    from .tables import TableSamples
    from .text_cells import TextCells

    if _is_parquet(path):
        return TableSamples(FrameCells(name, Chunks(name, ParquetFrames(path))), reading)
    return TableSamples(TextCells(path), reading)


def samples_in_memory(name: str, chunks: Iterable[Any], reading: Reading) -> SampleSource:
    """DataFrames or arrays: a list, which can be read again, or a stream's iterator."""
    pieces = Chunks(name, chunks)
    if isinstance(pieces.first(1)[0], np.ndarray):
        return ArraySamples(name, pieces, reading)
    from .frame_cells import FrameCells
    from .tables import TableSamples

    return TableSamples(FrameCells(name, pieces), reading)


def holds_samples(path: Path) -> bool:
    """Whether the header shows a table of samples, and not a manifest or a note."""
    if _is_parquet(path) or is_wfdb_header(path):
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
    clocks = set(filter(may_be_clock, numeric))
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
