"""`audit`: a random sample of stretches for a person to label completely, and its CSV file."""

import hashlib
import itertools
import math
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..datasets.annotations import WINDOW_COLUMNS, Axes, Recording, Search, Searched, window_columns
from ..datasets.columns import axes_of, check_columns, open_manifest, save_rows
from ..datasets.csv_rows import Table
from ..datasets.outputs import check_output, choose_format
from ..datasets.overlap import ROUNDING, volumes
from ..datasets.verdicts import parse_verdict
from ..reference.types import Floats, Ints
from ..runtime.errors import InputError, PathLike, raise_problems, whole_number
from .record import Detections, SearchRecord, located, open_for_counting, windows_on
from .verdicts import has_verdicts

_STRATA = 10
# This share of the draws is kept for stretches with detections. If the model is useless, the rest
# of the recordings then gets 0.9 of an even draw, which raises the error by 5% at most.
_FOR_DETECTIONS = 0.1
_SHORTEST_REST = 0.25  # of a stretch; a shorter rest of a file joins the stretch before it
_MOST_STRETCHES = 20_000_000
# These decide the default length of a stretch: see `usual_length`.
_DETECTIONS_IN_ONE, _FEWEST_STRETCHES, _LONGEST_SECONDS, _EVENT_LENGTHS = 10, 200, 60, 4
# A sample's code holds its size, the stretches' length, and digests of the files and detections.
_CODE = re.compile(r"n(\d{1,9})_s(\d+\.?\d*(?:e[-+]\d+)?)_([0-9a-f]{8})_([0-9a-f]{8})")
_OWN_COLUMNS = ("stratum", "among", "audit")
_COVERED = 0.99  # of a stretch, since a spreadsheet may round its ends


class DrawnStretch(NamedTuple):
    """A drawn span of a recording or tile of a photo.

    Its `stratum` has `among` stretches in all.
    """

    path: str
    window: tuple[float, ...]  # start and end, or xmin, ymin, xmax and ymax
    stratum: int
    among: int


class AuditSample(NamedTuple):
    """The stretches of an audit, in order of file and time."""

    stretches: list[DrawnStretch]
    event_axes: Axes  # of the events that are to be marked
    length: float  # of a whole stretch in seconds, or of a tile's side in pixels
    files_digest: str
    detections_digest: str
    name: str = "the audit"  # for messages

    @property
    def axes(self) -> Axes:
        """The axes of the stretches' windows: "xy" for tiles, and otherwise "t"."""
        return "xy" if self.event_axes == "xy" else "t"

    @property
    def noun(self) -> str:
        return "tiles" if self.axes == "xy" else "stretches"

    def answered(self, recordings: Sequence[Recording], label: str = "") -> list[bool]:
        """Return whether `complete` rows cover each stretch, for this label or else for all."""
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
        save_rows(output, ("path", *ends, "label", "verdict", *_OWN_COLUMNS), rows)


def audit(
    found: Detections,
    *,
    size: int = 40,
    seconds: float | None = None,
    seed: int = 0,
    **reading: Any,
) -> AuditSample:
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
        stretches.append(
            DrawnStretch(*partition.window(number), stratum, int(strata.sizes[stratum]))
        )
    return AuditSample(stretches, record.axes, partition.length, partition.digest(), strata.digest)


def read_sample(path: PathLike) -> AuditSample:
    """Read what `AuditSample.save` wrote. Its rows may have been sorted, answered and added to."""
    path, problems = Path(path), list[str]()
    stretches, codes = dict[DrawnStretch, None](), set[str]()
    with open_manifest(path) as table:
        if not ({*_OWN_COLUMNS} <= {*table.columns} and (axes := axes_of(table))):
            raise InputError(f"{path}: not a sample; give what `unburst audit` wrote, in full")
        check_columns(table, axes, ("path",))
        for line, row in table.rows(problems):
            try:
                if row.get("label") and not row.get("verdict"):
                    raise InputError("a label but no verdict; write yes, or remove the row")
                # A row with another verdict is an event, though it may be a copy of a stretch's
                # row.
                if row["audit"] and parse_verdict(row.get("verdict") or "complete") == "complete":
                    stretches[_read_stretch(table, row, axes)] = None
                    codes.add(row["audit"])
            except InputError as problem:
                problems.append(f"{path}, line {line}: {problem}")
    raise_problems(problems)
    code = _CODE.fullmatch(codes.pop()) if len(codes) == 1 else None
    if not (code and int(code[1]) == len(stretches) and float(code[2])):
        raise InputError(
            f"{path}: stretches were removed, changed or added; keep the sample's own rows, give "
            "them no verdict but complete, and give each event a new row with the verdict yes"
        )
    return AuditSample(sorted(stretches), axes, float(code[2]), code[3], code[4], str(path))


def is_answered(window: Sequence[float], recording: Recording | None, label: str) -> bool:
    """Return whether the file's `complete` rows for this label cover the stretch or tile."""
    if recording is None or not recording.partial:
        return recording is not None
    half = len(window) // 2
    rows = [row for row in recording.complete if row.label in ("", label)]
    if half == 1:  # in a video, a row that covers only part of the frame does not count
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


def usual_length(record: SearchRecord) -> float:
    """Return the default length of a stretch in seconds, or of a tile's side in pixels.

    A stretch holds about ten detections, but no more than a minute or a 200th of everything. It is
    never shorter than four events, so that few of them cross its ends.
    """
    axes, whole = record.cut_axes, float(volumes(record.extents()).sum())
    share = min(_DETECTIONS_IN_ONE / max(len(record.detections), 1), 1 / _FEWEST_STRETCHES)
    length = math.sqrt(share * whole) if axes == "xy" else min(share * whole, _LONGEST_SECONDS)
    if events := record.detections or record.near_misses:
        sides = volumes(windows_on(axes, events)) ** (1 / len(axes))
        length = max(length, _EVENT_LENGTHS * float(np.median(sides)))
    return float(f"{length:.0e}")


class Partition:
    """Each searched file, cut into stretches of about `length` seconds or pixels.

    The stretches are numbered through all files, in the order of their paths.
    """

    def __init__(self, record: SearchRecord, length: float) -> None:
        record = record._replace(files=sorted(record.files, key=lambda file: file.path))
        self.axes, self.length, self.files = record.cut_axes, length, record.files
        self._numbers = {str(file.path): n for n, file in enumerate(self.files)}
        self._starts, self._ends = np.hsplit(record.extents(), 2)
        shapes = np.ceil((self._ends - self._starts) / length - _SHORTEST_REST).clip(1)
        if shapes.prod(axis=1).sum() > _MOST_STRETCHES:
            raise InputError(
                f"{record.name}: stretches of {length:g} are too many; take longer ones"
            )
        self._shapes = shapes.astype(np.intp)
        self._firsts = np.append(0, self._shapes.prod(axis=1).cumsum())
        self.size = int(self._firsts[-1])

    def locate(self, paths: Sequence[str], windows: Floats) -> Ints:
        """Return the number of the stretch that holds the middle of each window."""
        files = np.array([self._numbers[path] for path in paths], np.intp)
        middles = np.mean(np.hsplit(windows, 2), axis=0) - self._starts[files]
        shapes = self._shapes[files]
        places = np.floor(middles / self.length + ROUNDING).clip(0, shapes - 1).astype(np.intp)
        within = places[:, 0] + (places[:, 1] * shapes[:, 0] if self.axes == "xy" else 0)
        return np.asarray(self._firsts[files] + within)

    def stretch_of(self, events: Sequence[Any]) -> Ints:
        return self.locate([each.path for each in events], windows_on(self.axes, events))

    def window(self, number: int) -> tuple[str, tuple[float, ...]]:
        """Return the path of a stretch's file, and its starts and ends."""
        file = int(np.searchsorted(self._firsts, number, side="right")) - 1
        shape = self._shapes[file]
        place = np.array(np.unravel_index(number - self._firsts[file], shape, order="F"))
        starts = self._starts[file] + place * self.length
        ends = np.where(place == shape - 1, self._ends[file], starts + self.length)
        return str(self.files[file].path), tuple(np.append(starts, ends).round(6).tolist())

    def digest(self) -> str:
        """Return a digest of the files' names and lengths. Moving their folder keeps it."""
        return _digest([file.path.name for file in self.files], self._shapes)


class Strata:
    """The stretches, sorted by their number of detections and cut into strata with equal draws.

    Among stretches with equal counts, those with the same label and from neighbouring files and
    times stay together, so that a sample is spread over these too.
    """

    def __init__(self, partition: Partition, detections: Sequence[Any], size: int) -> None:
        self.homes = partition.stretch_of(detections)
        names, labels = np.unique([each.label for each in detections], return_inverse=True)
        counts = np.bincount(self.homes, minlength=partition.size)
        last_label = np.zeros(partition.size, np.intp)
        np.maximum.at(last_label, self.homes, labels)
        order = np.lexsort((last_label, counts))
        is_detected = counts[order] > 0
        shares = (1 - _FOR_DETECTIONS) / partition.size + (
            _FOR_DETECTIONS * is_detected / max(is_detected.sum(), 1)
        )
        places = (shares.cumsum() - shares / 2) / shares.sum()
        # A variance needs two draws from each stratum.
        count = min(_STRATA, max(min(size, partition.size) // 2, 1))
        self.stratum = np.empty(partition.size, np.intp)
        self.stratum[order] = np.unique((places * count).astype(np.intp), return_inverse=True)[1]
        self.sizes = np.bincount(self.stratum)
        self.digest = _digest(names.tolist(), np.sort(self.homes * len(names) + labels))

    def draw(self, size: int, seed: int) -> Ints:
        """Return the numbers of `size` stretches. The strata take turns, each in a random order.

        The detections are part of the seed. Otherwise a model that was trained on one audit would
        be measured on the same stretches again.
        """
        rng = np.random.default_rng([seed, int(self.digest, 16)])
        order = np.lexsort((rng.random(len(self.stratum)), self.stratum))
        turns = np.arange(len(order)) - np.repeat(self.sizes.cumsum() - self.sizes, self.sizes)
        return np.sort(order[np.argsort(turns, kind="stable")[:size]])


def _digest(names: Sequence[str], numbers: Ints) -> str:
    text = "\n".join(names).encode(errors="surrogateescape")
    return hashlib.sha256(text + numbers.astype("<i8").tobytes()).hexdigest()[:8]


def _read_stretch(table: Table, row: dict[str, str], axes: Axes) -> DrawnStretch:
    cells = [row[name] for name in (*WINDOW_COLUMNS["xy" if axes == "xy" else "t"], "stratum")]
    numbers = table.seconds([*cells, row["among"]])
    if not np.isfinite(numbers).all():
        raise InputError("a number of this stretch is missing; keep the sample's rows as they are")
    *window, stratum, among = numbers
    return DrawnStretch(
        located(table.path.parent, row["path"]), tuple(window), int(stratum), int(among)
    )


def _is_blank_sample(path: Path) -> bool:
    try:
        return path.is_file() and bool(read_sample(path)) and not has_verdicts(path)
    except InputError:
        return False
