"""Turns a stream of descriptors into tables of integral sums, one stretch of the file at a time.

We add two features to the Fisher vector. Both are sums over cells, as its gradients are.

- Each component's 2d gradients are followed by its mass. Gradients sum to zero over the
  descriptors that a component was fitted to, so they cannot show that a window uses a component
  which only one kind of event has.
- One more component stands for the cells of a video that have no descriptors. Without it,
  stillness would cost a window nothing, and the best window would span the pause between events.

A network's tokens lie at other places than a video's tracks, so they have a vocabulary of their
own, whose components follow those of the first.

For templates, a table also holds the extractor's picture, averaged within each cell.
"""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..datasets.descriptors import Descriptors
from ..fast.fisher import visit_cells
from ..fast.window_search.label_scores import LabelScores
from ..fast.window_search.sums import boxes_in, extent, integrate, sum_boxes
from ..fast.window_search.vector_table import PictureSums, VectorTable, write_cells
from ..features import Extractor
from ..learning.vocabulary import Projection
from ..reference.types import Floats, Ints, Mixture
from ..runtime.errors import InputError
from .grid import CellSize, Grid, Numbers
from .rows import RowReader, in_row_order, plain


class CellTable(NamedTuple):
    """The integral sums of one stretch of a file, from which any window's vector is read.

    It serves the windows that start in the rows `core`, and also holds the rows around those.
    A vector has K + 1 components of 2d + 1 entries: see `Encoder`.
    """

    vectors: VectorTable
    core: range
    shape: tuple[int, ...]  # of the whole grid
    picture: PictureSums | None = None

    def holds(self, windows: Ints) -> NDArray[np.bool_]:
        """Return whether each window starts in the core."""
        return (self.core.start <= windows[:, 0]) & (windows[:, 0] < self.core.stop)

    def rows_under(self, largest: Ints) -> range:
        """Return the rows that the core's windows can cover, given the largest sizes (C, D)."""
        return range(self.core.start, min(self.core.stop + largest[:, 0].max(), self.shape[0]))

    def clip(self, windows: Numbers) -> Numbers:
        """Cut windows off at the edges of the grid."""
        return windows.clip(0, 2 * self.shape)

    def exact_vectors(self, windows: Ints, *, power: bool = True, l2: bool = True) -> Floats:
        """Return each window's normalized Fisher vector (W, F) in float32, or zeros if empty."""
        return self.vectors.normalized(windows, power=power, l2=l2)

    def approximate_scores(self, rows: range, w: Floats) -> LabelScores:
        """Return a scorer of the windows within these rows. A wholly still one scores −∞."""
        return LabelScores(self.vectors, rows, w, len(self.vectors.scale) - 1)

    def is_described(self, windows: Ints) -> NDArray[np.bool_]:
        """Return whether each window holds any descriptor."""
        sums, first, scale = self.vectors
        masses = np.ascontiguousarray(sums[..., scale.shape[1] - 1 : -1 : scale.shape[1]])
        return np.asarray(sum_boxes(masses, boxes_in(masses, windows, first)).any(axis=1))

    def cell_columns(self, rows: range, w: Floats) -> Floats:
        """Return each cell's mass, squared norm and scores under w, after one row of zeros."""
        return self.vectors.cell_sums(rows, w)


ENTRIES_PER_TABLE, _ENTRIES_PER_RUN = 2**25, 2**20
# A cell's entries are cut off at this many times the usual number of descriptors in it.
_LARGEST_ENTRY = 1024


class Reach(NamedTuple):
    """The rows that a table needs `before` and `after` its core, for windows up to `largest`."""

    before: int
    after: int
    largest: Ints  # (D,)

    @classmethod
    def without_context(cls, largest: Ints) -> "Reach":
        return cls(0, int(largest[0]), largest)

    @property
    def rows(self) -> int:
        """The fewest rows that a table needs. Its core is then as long as the part after it."""
        return self.before + 2 * self.after


class PictureUnits(NamedTuple):
    """The standardization (x − origin) / unit of a picture's numbers, so that none dominates."""

    origin: Floats  # (B,)
    unit: Floats


def projected(
    found: Descriptors,
    extractor: Extractor,
    projection: Projection,
    picture: PictureUnits | None,
    name: str,
) -> Descriptors:
    """Project the descriptors. Each row gets its own side by side, and then any picture."""
    if not (rows := len(found.positions)):
        return found._replace(channels={"": np.empty((0, projection.axes.shape[1]), np.float32)})
    x, pixels = extractor.split(found.values)
    if x.shape[1] != len(projection.mean):
        raise InputError(
            f"{name}: its descriptors have {x.shape[1]} numbers, and the model's "
            f"{len(projection.mean)}; make them all the same way"
        )
    values = projection.apply(x).astype(np.float32, copy=False).reshape(rows, -1)
    if picture:
        pixels = ((pixels - picture.origin) / picture.unit).clip(-_LARGEST_ENTRY, _LARGEST_ENTRY)
        values = np.hstack([values, pixels], dtype=np.float32)
    return found._replace(channels={"": values})


class Second(NamedTuple):
    """The vocabulary of a network's tokens, each of which counts for `weight` descriptors."""

    projection: Projection
    mixture: Mixture
    weight: float


def marked(found: Descriptors, vocabulary: int, width: int) -> Descriptors:
    """Pad projected descriptors to `width`, and append the number of their vocabulary."""
    values = np.zeros((len(found.positions), width + 1), np.float32)
    values[:, : found.values.shape[1]], values[:, -1] = found.values, vocabulary
    return plain(values, found.positions, found.axes, found.reached)


@dataclass(frozen=True)
class Encoder:
    """Sums projected descriptors into cells. With a `second` vocabulary they must be `marked`."""

    mixture: Mixture
    cells: CellSize
    density: float  # the mean number of descriptors in a cell that has any
    mass_weight: float  # the mass feature is mass_weight · Q_k / √π_k
    still_mass: float  # what a cell without descriptors counts for
    margin: float  # seconds at a recording's ends that lack descriptors without being still
    second: Second | None = None
    picture: PictureUnits | None = None  # never beside a second vocabulary

    @property
    def shape(self) -> tuple[int, int]:
        """The shape (K + 1, 2d + 1) of a window's vector, and of a classifier's weights."""
        components, d = zip(*(each.means.shape for each in self._mixtures), strict=True)
        return sum(components) + 1, 2 * max(d) + 1

    @property
    def _mixtures(self) -> list[Mixture]:
        return [self.mixture, self.second.mixture] if self.second else [self.mixture]

    @property
    def blind(self) -> int:
        """The number of rows at each end of a recording that lie in its `margin`."""
        return math.ceil(self.margin / self.cells.seconds - 1e-6) if self.still_mass else 0

    @property
    def picture_width(self) -> int:
        return len(self.picture.unit) if self.picture else 0

    def ordered(
        self,
        batches: Iterable[Descriptors],
        extractor: Extractor,
        projection: Projection,
        name: str,
    ) -> Iterator[Descriptors]:
        """Project an extractor's batches and sort them by row. `projection` is the first one's."""
        axes = self.cells.axes
        if not (second := self.second):
            ordered = in_row_order(batches, axes, name)
            return (projected(each, extractor, projection, self.picture, name) for each in ordered)

        def project(found: Descriptors) -> Descriptors:
            is_token = extractor.member_of(found) == 1
            its = second.projection if is_token else projection
            found = projected(found, extractor.members[is_token], its, None, name)
            return marked(found, is_token, self.shape[1] // 2)

        return in_row_order(map(project, batches), axes, name)

    def tables(
        self, rows: RowReader, reach: Reach, stretch: int | None = None
    ) -> Iterator[CellTable]:
        """Yield the file's tables in order. A core has at most `stretch` rows.

        Each table overwrites the one before it. Long runs of rows without descriptors get no table.
        """
        length, *across = rows.grid.shape
        section = (*extent(rows.grid.shape)[1:], math.prod(self.shape))
        rows_at_a_time = max(_ENTRIES_PER_RUN // math.prod(section), 1)
        context = reach.before + reach.after
        step = max(ENTRIES_PER_TABLE // math.prod(section) - context, reach.after)
        step = min(step, stretch or length)
        if length <= step + context + rows_at_a_time:
            step = length
        unit, scale = self._units(reach.largest)
        sums = np.zeros((min(step + context, length) + 1, *section), np.int32)
        picture = np.zeros((len(sums) - 1, *across, self.picture_width), np.float32)
        # The table holds the rows from `first` to `done`, and its core begins at `start`. No row
        # from `empty_from` to `done` has a descriptor.
        start = first = done = empty_from = 0
        while start < rows.grid.shape[0]:
            empty_cores = (rows.next_occupied() - reach.after - start) // step - 1
            skip_to = start + empty_cores * step
            if empty_from <= start and skip_to - reach.before > done:
                start, sums[0] = skip_to, 0
                first = done = start - reach.before
            if dropped := max(start - reach.before, 0) - first:
                sums[: done - first - dropped + 1] = sums[dropped : done - first + 1]
                picture[: done - first - dropped] = picture[dropped : done - first]
                first += dropped
            needed = start + step + reach.after
            while done < min(needed, rows.grid.shape[0]):
                stop, found = rows.take(done, min(done + rows_at_a_time, needed))
                new = sums[done - first + 1 : stop - first + 1]
                new_picture = picture[done - first : stop - first]
                self._fill(new, new_picture, range(done, stop), found, rows.grid, unit)
                integrate(sums[: stop - first + 1], done - first + 1)
                done = stop
                if found:
                    empty_from = stop
            # What is found must not depend on how soon the end became known.
            shape = (done if rows.is_endless else length, *across)
            core = range(start, min(start + step, done))
            vectors = VectorTable(sums[: done - first + 1], first, scale)
            picture_sums = PictureSums(picture[: done - first], first) if self.picture else None
            yield CellTable(vectors, core, shape, picture_sums)
            start += step

    def _units(self, largest: Ints) -> tuple[float, Floats]:
        """Return the value of one integer step, and the factors that turn sums into a vector.

        The step is large enough that no window up to the size `largest` (D,) can overflow.
        """
        unit = _LARGEST_ENTRY * self.density * int(largest.prod()) / (2**31 - 1)
        weights = np.hstack([*(m.weights for m in self._mixtures), self.mixture.weights.mean()])
        scale = np.full(self.shape, unit, np.float32)
        scale[:, -1] = unit * (self.mass_weight / np.sqrt(weights))
        return unit, scale

    def _fill(
        self,
        out: Ints,
        picture: Floats,
        rows: range,
        found: Descriptors | None,
        grid: Grid,
        unit: float,
    ) -> None:
        """Write these rows' cell vectors to `out`, in multiples of `unit`, and fill `picture`."""
        out[:], picture[:] = 0, 0
        if self.still_mass:
            seen = np.array([self.blind <= row < grid.shape[0] - self.blind for row in rows], bool)
            out[seen, ..., -1] = round(self.still_mass / unit)
        if found:
            cells = grid.cells_of(found.positions)
            cells[:, 0] -= rows.start
            flat = np.ravel_multi_index(tuple(cells.T), (len(rows), *grid.shape[1:]), mode="clip")
            by_cell = out.reshape(-1, out.shape[-1])
            if self.second:
                self._write_both(by_cell.reshape(-1, *self.shape), flat, found.values, unit)
            else:
                x, pixels = np.hsplit(found.values, [found.values.shape[1] - self.picture_width])
                x = x.reshape(-1, self.mixture.means.shape[1])
                self._write(by_cell, flat.repeat(len(x) // len(flat)), x, self.mixture, 1.0, unit)
                by_cell[flat, -1] = 0
                if self.picture:
                    picture[:] = _cell_means(pixels, flat, len(by_cell)).reshape(picture.shape)

    def _write_both(self, out: Ints, cells: Ints, values: Floats, unit: float) -> None:
        """Write the cells' vectors under both vocabularies, padding shorter blocks in front."""
        assert self.second
        first = 0
        for number, weight in enumerate((1.0, self.second.weight)):
            mixture, mine = self._mixtures[number], values[:, -1] == number
            components, d = mixture.means.shape
            its = np.zeros((len(out), components, 2 * d + 1), out.dtype)
            self._write(
                its.reshape(len(out), -1), cells[mine], values[mine, :d], mixture, weight, unit
            )
            out[:, first : first + components, -its.shape[2] :] = its
            first += components
        out[cells[values[:, -1] == 0], -1, -1] = 0

    def _write(
        self, out: Ints, cells: Ints, x: Floats, mixture: Mixture, weight: float, unit: float
    ) -> None:
        most = _LARGEST_ENTRY * self.density / unit - 1

        def write(occupied: Ints, mass: Floats, gradients: Floats) -> None:
            write_cells(
                out, occupied, mass, gradients.reshape(*mass.shape, -1), weight / unit, most
            )

        if len(x):
            visit_cells(np.ascontiguousarray(x), cells, mixture, write)


def _cell_means(values: Floats, cells: Ints, count: int) -> Floats:
    """Return (count, B): the mean of each cell's rows, or 0 if it has none."""
    width = values.shape[1]
    entries = (cells[:, None] * width + np.arange(width)).ravel()
    totals = np.bincount(entries, values.ravel(), count * width).reshape(count, width)
    return np.asarray(totals / np.bincount(cells, minlength=count)[:, None].clip(1))
