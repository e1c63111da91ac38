"""All that was searched, cut into numbered stretches or tiles, and sorted into strata."""

import hashlib
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..datasets.annotations import WINDOW_COLUMNS, Axes
from ..datasets.overlap import ROUNDING, volumes
from ..reference.types import Floats, Ints
from ..runtime.errors import InputError
from .record import SearchRecord

_STRATA = 10
# This share of the draws is kept for stretches with detections. If the model is useless, the rest
# of the recordings then gets 0.9 of an even draw, which raises the error by 5% at most.
_FOR_DETECTIONS = 0.1
_SHORTEST_REST = 0.25  # of a stretch; a shorter rest of a file joins the stretch before it
_MOST_STRETCHES = 20_000_000
# The default stretch: see `usual_length`.
_DETECTIONS_IN_ONE, _FEWEST_STRETCHES, _LONGEST_SECONDS, _EVENT_LENGTHS = 10, 200, 60, 4


def cut_along(record: SearchRecord) -> Axes:
    """Photos are cut into tiles. A video is cut only in time, also if it holds boxes."""
    return "xy" if record.axes == "xy" else "t"


def windows_on(axes: Axes, rows: Sequence[Any]) -> Floats:
    """The windows (n, 2D) of annotations or detections, on these axes alone."""
    columns = WINDOW_COLUMNS[axes]
    ends = [[getattr(row, name) for name in columns] for row in rows]
    return np.reshape(np.array(ends, np.float64), (-1, len(columns)))


def usual_length(record: SearchRecord) -> float:
    """The seconds of a stretch, or a tile's side in pixels, to one digit.

    A stretch holds about ten detections, but no more than a minute or a 200th of everything. Before
    all else it is four times as long as an event, so that few events cross its ends.
    """
    axes = cut_along(record)
    whole = float(volumes(_extents(record, axes)).sum())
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
        self.axes, self.length, self.files = cut_along(record), length, record.files
        self._numbers = {str(file.path): n for n, file in enumerate(self.files)}
        self._starts, self._ends = np.hsplit(_extents(record, self.axes), 2)
        shapes = np.ceil((self._ends - self._starts) / length - _SHORTEST_REST).clip(1)
        if shapes.prod(axis=1).sum() > _MOST_STRETCHES:
            raise InputError(
                f"{record.name}: stretches of {length:g} are too many; take longer ones"
            )
        self._shapes = shapes.astype(np.intp)
        self._firsts = np.append(0, self._shapes.prod(axis=1).cumsum())
        self.size = int(self._firsts[-1])

    def locate(self, paths: Sequence[str], windows: Floats) -> Ints:
        """The number of the stretch that holds the middle of each window."""
        files = np.array([self._numbers[path] for path in paths], np.intp)
        middles = np.mean(np.hsplit(windows, 2), axis=0) - self._starts[files]
        shapes = self._shapes[files]
        places = np.floor(middles / self.length + ROUNDING).clip(0, shapes - 1).astype(np.intp)
        within = places[:, 0] + (places[:, 1] * shapes[:, 0] if self.axes == "xy" else 0)
        return np.asarray(self._firsts[files] + within)

    def stretch_of(self, events: Sequence[Any]) -> Ints:
        return self.locate([each.path for each in events], windows_on(self.axes, events))

    def window(self, number: int) -> tuple[str, tuple[float, ...]]:
        """The path of a stretch's file, and its starts and ends."""
        file = int(np.searchsorted(self._firsts, number, side="right")) - 1
        shape = self._shapes[file]
        place = np.array(np.unravel_index(number - self._firsts[file], shape, order="F"))
        starts = self._starts[file] + place * self.length
        ends = np.where(place == shape - 1, self._ends[file], starts + self.length)
        return str(self.files[file].path), tuple(np.append(starts, ends).round(6).tolist())

    def digest(self) -> str:
        """It changes with the files' names and lengths, but not when their folder moves."""
        return _digest([file.path.name for file in self.files], self._shapes)


class Strata:
    """The stretches in order of their detections, divided into strata that get equal draws.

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
        """The strata take turns, each giving its stretches in a random order.

        The detections are part of the seed. Otherwise a model that was trained on one audit would
        be measured on the same stretches again.
        """
        rng = np.random.default_rng([seed, int(self.digest, 16)])
        order = np.lexsort((rng.random(len(self.stratum)), self.stratum))
        turns = np.arange(len(order)) - np.repeat(self.sizes.cumsum() - self.sizes, self.sizes)
        return np.sort(order[np.argsort(turns, kind="stable")[:size]])


def _extents(record: SearchRecord, axes: Axes) -> Floats:
    if axes == "xy":
        return np.array([(0, 0, *file.size) for file in record.files], np.float64)
    return windows_on(axes, record.files)


def _digest(names: Sequence[str], numbers: Ints) -> str:
    text = "\n".join(names).encode(errors="surrogateescape")
    return hashlib.sha256(text + numbers.astype("<i8").tobytes()).hexdigest()[:8]
