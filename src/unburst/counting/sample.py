"""`audit`: a random sample of stretches for a person to label completely, and its CSV file."""

import io
import itertools
import math
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..datasets.annotations import WINDOW_COLUMNS, Axes, Recording, Search, Searched, window_columns
from ..datasets.columns import axes_of, check_columns, open_manifest
from ..datasets.csv_rows import named_rows, write_rows
from ..datasets.outputs import check_output
from ..datasets.results import choose_format
from ..datasets.table import Table
from ..datasets.verdicts import parse_verdict
from ..runtime.errors import InputError, PathLike, raise_problems, whole_number
from ..runtime.output import write_atomically
from .record import Detections, absolute, has_verdicts, open_for_counting
from .stretches import Partition, Strata, usual_length, windows_on

# The sample's size, the stretches' length, and digests of the files and of the detections.
_CODE = re.compile(r"n(\d{1,9})_s(\d+\.?\d*(?:e[-+]\d+)?)_([0-9a-f]{8})_([0-9a-f]{8})")
_OWN_COLUMNS = ("stratum", "among", "audit")
_COVERED = 0.99  # of a stretch, since a spreadsheet may round its ends


class Stretch(NamedTuple):
    """A span of a recording or a tile of a photo, drawn from a `stratum` of `among` stretches."""

    path: str
    window: tuple[float, ...]  # start and end, or xmin, ymin, xmax and ymax
    stratum: int
    among: int


class Sample(NamedTuple):
    """The stretches of an audit, in order of file and time."""

    stretches: list[Stretch]
    event_axes: Axes  # of the events that are to be marked
    length: float  # of a whole stretch in seconds, or of a tile's side in pixels
    files_digest: str
    detections_digest: str
    name: str = "the audit"  # for messages

    @property
    def axes(self) -> Axes:
        """Those of the stretches' windows: "xy" for tiles, and otherwise "t"."""
        return "xy" if self.event_axes == "xy" else "t"

    @property
    def noun(self) -> str:
        return "tiles" if self.axes == "xy" else "stretches"

    def answered(self, recordings: Sequence[Recording], label: str = "") -> list[bool]:
        """Whether `complete` rows cover each stretch, for this label or else for all labels."""
        files = {os.path.realpath(each.path): each for each in recordings}
        said = (files.get(os.path.realpath(stretch.path)) for stretch in self.stretches)
        return [
            is_answered(stretch.window, recording, label)
            for stretch, recording in zip(self.stretches, said, strict=True)
        ]

    def save(self, path: PathLike) -> None:
        """Write a manifest with empty verdicts. It replaces no file that holds answers."""
        output = Path(path)
        choose_format(output, "csv", self.event_axes)
        if not _is_blank_sample(output):
            check_output(path, [])
        search, ends = Search([], self.event_axes, [], [], output), window_columns(self.event_axes)
        digests = self.files_digest, self.detections_digest
        code = "_".join((f"n{len(self.stretches)}", f"s{self.length!r}", *digests))
        rows = []
        for stretch in self.stretches:
            # A relative name makes the link relative too, so that the folder can move.
            link = search.link(Searched(Path(stretch.path).name, Path(stretch.path)))
            window = dict(zip(WINDOW_COLUMNS[self.axes], stretch.window, strict=True))
            cells = [window.get(name, "") for name in ends]
            rows.append([link, *cells, "", "", stretch.stratum, stretch.among, code])
        columns = "path", *ends, "label", "verdict", *_OWN_COLUMNS
        write_rows(columns, rows, text := io.StringIO(), search.delimiter)
        write_atomically(output, text.getvalue().encode(errors="surrogateescape"))


def audit(
    found: Detections,
    *,
    size: int = 40,
    seconds: float | None = None,
    seed: int = 0,
    **reading: Any,
) -> Sample:
    """Draw `size` stretches of the searched recordings, or tiles of the photos.

    `found` is a CSV file that `unburst predict` wrote, or what `Localizer.predict` returned.
    `seconds` is a stretch's length, which otherwise follows from the detections. From a `size` of
    20 on, a larger one with the same `seed` keeps the stretches of the smaller one.
    """
    size, seed = whole_number("size", size, 2, 5000), whole_number("seed", seed, 0, 2**63)
    record = open_for_counting(found, **reading)
    if seconds is not None and record.axes == "xy":
        raise InputError(f"{record.name}: photos are cut into tiles; leave --seconds out")
    if seconds is not None and not 0 < seconds < math.inf:
        raise InputError(f"seconds must be a positive number, got {seconds!r}")
    partition = Partition(record, float(seconds or usual_length(record)))
    strata = Strata(partition, record.detections, size)
    stretches = []
    for number in strata.draw(size, seed):
        stratum = int(strata.stratum[number])
        stretches.append(Stretch(*partition.window(number), stratum, int(strata.sizes[stratum])))
    return Sample(stretches, record.axes, partition.length, partition.digest(), strata.digest)


def read_sample(path: PathLike) -> Sample:
    """Read what `Sample.save` wrote. Its rows may have been sorted, answered and added to."""
    path, problems = Path(path), list[str]()
    stretches, codes = dict[Stretch, None](), set[str]()
    with open_manifest(path) as table:
        if not ({*_OWN_COLUMNS} <= {*table.columns} and (axes := axes_of(table))):
            raise InputError(f"{path}: not a sample; give what `unburst audit` wrote, in full")
        check_columns(table, axes, ("path",))
        for line, row in named_rows(table, problems):
            try:
                if row.get("label") and not row.get("verdict"):
                    raise InputError("a label but no verdict; write yes, or remove the row")
                # An event's row may be a changed copy of its stretch's.
                if row["audit"] and parse_verdict(row.get("verdict") or "complete") == "complete":
                    stretches[_read_stretch(table, row, axes)] = None
                    codes.add(row["audit"])
            except InputError as problem:
                problems.append(f"{path}, line {line}: {problem}")
    raise_problems(problems)
    code = _CODE.fullmatch(codes.pop()) if len(codes) == 1 else None
    if not (code and int(code[1]) == len(stretches) and float(code[2])):
        raise InputError(
            f"{path}: stretches were removed, changed or added; draw the sample again under "
            "another name, keep its rows as they are, and give each event a new row"
        )
    return Sample(sorted(stretches), axes, float(code[2]), code[3], code[4], str(path))


def is_answered(window: Sequence[float], recording: Recording | None, label: str) -> bool:
    """Whether the file's `complete` rows for this label together cover the stretch or tile."""
    if recording is None or not recording.partial:
        return recording is not None
    half = len(window) // 2
    rows = [row for row in recording.complete if row.label in ("", label)]
    if half == 1:  # in a video, a part of the view answers nothing
        rows = [row for row in rows if getattr(row, "xmax", math.inf) == math.inf]
    regions = windows_on("xy" if half == 2 else "t", rows)
    regions = regions.clip(np.tile(window[:half], 2), np.tile(window[half:], 2))
    regions = regions[(regions[:, :half] < regions[:, half:]).all(axis=1)]
    # The regions' edges cut the window into cells, each of which is covered wholly or not at all.
    edges = [np.unique(regions[:, axis::half]) for axis in range(half)]
    covered = 0.0
    for cell in itertools.product(*map(itertools.pairwise, edges)):
        starts, ends = np.transpose(cell)
        if ((regions[:, :half] <= starts) & (ends <= regions[:, half:])).all(axis=1).any():
            covered += np.prod(ends - starts)
    return bool(covered >= _COVERED * np.prod(np.subtract(window[half:], window[:half])))


def _read_stretch(table: Table, row: dict[str, str], axes: Axes) -> Stretch:
    cells = [row[name] for name in (*WINDOW_COLUMNS["xy" if axes == "xy" else "t"], "stratum")]
    numbers = table.seconds([*cells, row["among"]])
    if not np.isfinite(numbers).all():
        raise InputError("a number of this stretch is missing; keep the sample's rows as they are")
    *window, stratum, among = numbers.tolist()
    file = table.path.parent / row["path"].replace("\\", "/")
    return Stretch(absolute(file), tuple(window), int(stratum), int(among))


def _is_blank_sample(path: Path) -> bool:
    try:
        return path.is_file() and bool(read_sample(path)) and not has_verdicts(path)
    except InputError:
        return False
