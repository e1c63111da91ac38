"""The training files on their grids of cells, their validation folds, and passes over them."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from ...datasets.annotations import Found, Recording
from ...datasets.descriptors import Descriptors
from ...features import Extractor
from ...learning.validation import EVENT_FOLDS, event_folds
from ...learning.vocabulary import Projection
from ...reference.types import Ints
from ...runtime.workers import spread
from ..candidates import Candidates
from ..detect.suppress import Pending, Searcher, TableResult, detections
from ..encoder import CellTable, Encoder, Reach, projected
from ..grid import Grid, Numbers, sizes
from ..limits import Limits
from ..rows import RowReader
from .files import EXCERPT_CELLS, TrainingFile, windows_read
from .marks import LabelledWindows, Marks, never_overlap
from .plan import CUT_OUT_SHARE

Result = TypeVar("Result")

_LEAST_PAUSE = 4  # cells between two events that count as background
_LEAST_STRETCH = 8  # of a fold, in lengths of the longest event
ENOUGH_EVENTS = 1000  # for one search of the training files


class Vocabulary(NamedTuple):
    """The extractor, projection and encoder that together turn media into the vectors of cells."""

    extractor: Extractor
    projection: Projection
    encoder: Encoder

    def project(self, batches: Iterable[Descriptors], name: str) -> Iterator[Descriptors]:
        for batch in batches:
            yield projected(batch, self.extractor, self.projection, self.encoder.picture, name)


class FoldMap:
    """The validation fold of every place in the files. A window is in the fold where it starts.

    Files stay whole, with two exceptions. If one file holds all events, it is cut between them. A
    long file that is labelled only in part is cut evenly, so that each fold sees its share of the
    unlabelled time. A detector would otherwise take all that is new to it for events.
    """

    def __init__(
        self, recordings: list[Recording], grids: list[Grid], events: list[LabelledWindows]
    ) -> None:
        in_one_file = sum(len(labels) > 0 for _, labels in events) < 2
        longest = max(sizes(windows)[:, 0].max(initial=0) for windows, _ in events)
        even_share = sum(grid.shape[0] for grid in grids) / (2 * EVENT_FOLDS)
        length = max(even_share, _LEAST_STRETCH * longest)
        self._cuts: list[Ints] = []  # for each file, the rows at which a new stretch begins
        labels_by_stretch, groups = [], []
        for recording, grid, (windows, labels) in zip(recordings, grids, events, strict=True):
            starts, rows = windows[:, 0], grid.shape[0]
            cuts = _cuts_between(starts) if in_one_file else []
            for cut in np.linspace(0, rows, round(rows / length) + 1)[1:-1]:
                is_free = (abs(starts - cut) > longest).all()
                if recording.partial and is_free and all(abs(cut - c) > length / 2 for c in cuts):
                    cuts.append(round(cut))
            self._cuts.append(np.unique(np.array(cuts, np.int64)))
            stretch_of = np.searchsorted(self._cuts[-1], starts, "right")
            for stretch in range(len(self._cuts[-1]) + 1):
                labels_by_stretch.append(labels[stretch_of == stretch].tolist())
                groups.append(recording.group)
        folds = event_folds(labels_by_stretch, groups)
        self._folds = np.split(folds, np.cumsum([len(cuts) + 1 for cuts in self._cuts])[:-1])
        self.count = int(folds.max()) + 1

    def at(self, file: int, windows: Numbers) -> Ints:
        return self._folds[file][np.searchsorted(self._cuts[file], windows[:, 0], "right")]

    def within(self, file: int, rows: range) -> Iterator[tuple[int, range]]:
        """Cut these rows of a file where the fold changes, and yield each fold with its rows."""
        edges = [rows.start, *self._cuts[file].clip(rows.start, rows.stop).tolist(), rows.stop]
        for fold, (start, stop) in zip(self._folds[file], itertools.pairwise(edges), strict=True):
            if start < stop:
                yield int(fold), range(start, stop)


def _cuts_between(starts: Numbers) -> list[int]:
    """Return cuts that leave about as many events in each fold, each in the widest gap nearby."""
    starts, cuts = np.sort(starts), []
    gaps = np.diff(starts)
    nearest_cut = np.rint(np.arange(1, len(starts)) * EVENT_FOLDS / len(starts))
    for cut in range(1, EVENT_FOLDS):
        if len(near := np.flatnonzero(nearest_cut == cut)):
            widest = near[gaps[near].argmax()]
            cuts.append(round(starts[widest] + gaps[widest] / 2))
    return cuts


class Corpus:
    """The training files with their descriptors, labels and folds, for one view.

    Files and labels are given by their index. Windows and sizes are in cells. Temporary files go
    into `folder`.
    """

    def __init__(
        self, files: list[TrainingFile], vocabulary: Vocabulary, labels: Sequence[str], folder: Path
    ) -> None:
        self.files, self.labels, self.folder = files, tuple(labels), folder
        self.vocabulary, self.encoder = vocabulary, vocabulary.encoder
        self.axes = len(self.encoder.cells.axes)
        self.recordings = [file.recording for file in files]
        self.grids = [self.encoder.cells.grid(file.media) for file in files]
        placed = list(zip(self.recordings, self.grids, strict=True))
        # Each file has a list of all its events (even difficult ones), its marks, and the windows
        # that are read.
        self.events = [LabelledWindows.of(each.events, grid, labels) for each, grid in placed]
        self.marks = [Marks.of(recording, grid, labels) for recording, grid in placed]
        self.read = [windows_read(recording, grid) for recording, grid in placed]
        self.partial_files = np.flatnonzero([recording.partial for recording in self.recordings])
        self.is_exclusive = never_overlap(self.events, len(labels))

        windows, numbers = map(np.concatenate, zip(*self.events, strict=True))
        self.event_sizes = [sizes(windows[numbers == label]) for label in range(len(labels))]
        self._fills_its_file = [
            np.prod(sizes(events.windows) / sizes(grid.to_cells(grid.whole)), 1) >= CUT_OUT_SHARE
            for events, grid in zip(self.events, self.grids, strict=True)
        ]
        # A label is cut out if at least a quarter of its events are whole clips or crops.
        filling = np.bincount(numbers, np.concatenate(self._fills_its_file))
        self.is_cut_out = filling >= np.bincount(numbers) / 4

        self.folds = FoldMap(self.recordings, self.grids, self.events)
        by_fold = np.zeros((self.folds.count, len(labels)), np.int64)
        for file, events in enumerate(self.events):
            np.add.at(by_fold, (self.folds.at(file, events.windows), events.labels), 1)
        self._is_in_other_folds = by_fold < by_fold.sum(axis=0)

    def can_hold_out(self, file: int, windows: Numbers, labels: Ints) -> NDArray[np.bool_]:
        """Return for each window whether the other folds have events to learn its label from."""
        return np.asarray(self._is_in_other_folds[self.folds.at(file, windows), labels])

    @property
    def has_background(self) -> bool:
        if self.axes > 1:
            return not all(fills.any() for fills in self._fills_its_file)
        for (windows, _), grid in zip(self.events, self.grids, strict=True):
            start, stop = windows[np.argsort(windows[:, 0])].T
            pauses = np.append(start, grid.shape) - np.maximum.accumulate(np.append(0, stop))
            if pauses.max() > _LEAST_PAUSE:
                return True
        return False

    def largest_example(self, limits: Limits) -> Ints:
        """Return a size (D,) that holds any jittered event, up to 8 times the limits."""
        allowed, largest = limits.largest.max(axis=0), np.vstack(self.event_sizes).max(axis=0)
        return np.asarray(np.ceil(1.3 * largest + 1).clip(allowed, 8 * allowed), np.int64)

    def tables(self, file: int, reach: Reach) -> Iterator[CellTable]:
        """Yield the tables of integral sums that cover a file. Each overwrites the one before."""
        stretch = None
        if self.axes == 1:  # short tables stay in the processor's cache, and pass over more gaps
            stretch = max(EXCERPT_CELLS * (1 if self.recordings[file].excerpts else 4), reach.after)
        rows = RowReader(self.files[file].descriptors, self.grids[file])
        return self.encoder.tables(rows, reach, stretch)

    def each_file(self, work: Callable[[int], Result]) -> Iterator[Result]:
        """Yield work(file) for each file's number, in order. The workers share the files."""
        names = [recording.name for recording in self.recordings]
        return (result for _, result in spread(work, range(len(names)), names))

    def files_to_search(self, rng: np.random.Generator) -> Ints:
        """Return all files or, if they hold very many events, enough of them to show every label.

        Files that are labelled only in part are always searched.
        """
        counts = np.array([np.bincount(e.labels, minlength=len(self.labels)) for e in self.events])
        if counts.sum() <= ENOUGH_EVENTS:
            return np.arange(len(self.files))
        order = rng.permutation(len(counts))
        so_far = counts[order].cumsum(axis=0)
        shows_all = (so_far >= np.minimum(counts.sum(axis=0), ENOUGH_EVENTS / 20)).all(axis=1)
        needed = np.argmax(shows_all & (so_far.sum(axis=1) >= ENOUGH_EVENTS)) + 1
        return np.union1d(order[:needed], self.partial_files)

    def search(
        self, by_fold: Sequence[Searcher], reach: Reach, files: Ints | None = None
    ) -> list[Candidates]:
        """Search each fold with its own detector, and return each file's candidates.

        If `files` are given, the others are not searched and get no candidates.
        """
        none = Candidates.join([], self.axes)

        def search(file: int) -> Candidates:
            if files is not None and file not in files:
                return none
            pending, final = Pending(by_fold[0]), []
            for table in self.tables(file, reach):
                for fold, rows in self.folds.within(file, table.core):
                    found = by_fold[fold].search(table._replace(core=rows))
                    # Some windows have moved into another fold, which this detector has seen.
                    found = found.take(self.folds.at(file, found.windows) == fold)
                    final.append(pending.merge(TableResult(found, none, rows.stop)))
            return Candidates.join([*final, pending.rest()], self.axes)

        return list(self.each_file(search))

    def detections(self, found_by_file: list[Candidates]) -> list[Found]:
        """Convert the candidates to detections, in seconds and pixels."""
        rows: list[Found] = []
        for found, grid, recording in zip(found_by_file, self.grids, self.recordings, strict=True):
            rows += detections(found, grid, self.encoder.cells.axes, recording.name, self.labels)
        return rows
