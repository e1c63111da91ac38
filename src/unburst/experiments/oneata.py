"""Table 1 and Fig. 1 of Oneata et al.: what the approximate normalizations cost in accuracy."""

import itertools
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from .. import fast
from ..classification.codebook import Codebook
from ..classification.sampling import DescriptorLayout, read_all, relative_positions
from ..classification.vectors import Method, Vectors
from ..datasets.descriptors import Descriptors, join
from ..features import Extractor
from ..learning.inputs import Input
from ..reference.types import Floats, Ints
from ..runtime.progress import Progress
from .protocol import SplitProtocol
from .results import Plot, PlotLine, ScoreRow, ScoreTable

_FRAMES = 5
# The floor keeps an entry that hardly varied in the sample from dominating in other files.
_LEAST_DEVIATION_SHARE = 0.1


class CellSizes(NamedTuple):
    """The sizes of cell to try. `groups` tells how many of the smallest cells each one joins."""

    groups: tuple[int, ...]
    sizes: tuple[float, ...]
    unit: str

    @classmethod
    def on(cls, axes: str) -> "CellSizes":
        if "t" in axes:
            groups = (1, 2, 4, 8, 16, 32)
            return cls(groups, tuple(_FRAMES * n for n in groups), "frames")
        return cls((1, 4, 16), (1, 4, 16), "64ths of a file")


def fit_deviations(
    inputs: Sequence[Input],
    extractor: Extractor,
    layout: DescriptorLayout,
    codebooks: Sequence[Codebook],
    progress: Progress,
) -> list[Floats]:
    """Return each entry's standard deviation after approximate power normalization, by codebook."""

    def powers(batches: Iterable[Descriptors]) -> list[Floats]:
        if not (listed := list(batches)):
            return [np.zeros(codebook.shape) for codebook in codebooks]
        return [fast.approximate_power(*codebook.sums(join(listed))) for codebook in codebooks]

    moments = [np.zeros((2, *codebook.shape)) for codebook in codebooks]
    for _, vectors in read_all(powers, inputs, extractor, layout, "Standardizing", progress):
        for total, x in zip(moments, vectors, strict=True):
            total += np.stack([x, x**2])
    count = len(inputs)
    found = [np.sqrt((second / count - (first / count) ** 2).clip(0)) for first, second in moments]
    return [np.maximum(each, _LEAST_DEVIATION_SHARE * each.mean()) for each in found]


def encode_by_cell(
    found: Descriptors | None, codebook: Codebook, deviation: Floats, cells: CellSizes
) -> list[Floats]:
    """Return a file's sums, their approximate power normalization, and the norm ratios.

    The ratios (regions, cell sizes) are the approximate norm over the true one, both standardized.
    """
    regions = codebook.shape[0]
    mass, total = np.zeros((regions, codebook.size)), np.zeros(codebook.shape)
    sqnorm = np.zeros((len(cells.groups), *mass.shape))
    running = np.zeros((len(cells.groups), *codebook.shape))

    def standardized(x: Floats) -> Floats:
        return fast.standardize(x.ravel(), deviation.ravel()).reshape(x.shape)

    if found is not None:
        cell_of = _cell_of(found)
        occupied = np.unique(cell_of).tolist()
        for cell, following in itertools.zip_longest(occupied, occupied[1:], fillvalue=-1):
            sums = codebook.sums(found.take(cell_of == cell))
            mass, total = mass + sums.mass, total + sums.vectors
            running += standardized(sums.vectors)
            for size, group in enumerate(cells.groups):
                if following // group != cell // group:
                    sqnorm[size] += np.sum(running[size].reshape(*mass.shape, -1) ** 2, axis=-1)
                    running[size] = 0
    normalized = [fast.approximate_normalize(mass, standardized(total), each) for each in sqnorm]
    lengths = np.linalg.norm(normalized, axis=-1).T
    return [total, fast.approximate_power(mass, total), 1 / np.where(lengths > 0, lengths, np.nan)]


def run_oneata(
    exact: Vectors,
    powers: Sequence[Floats],
    ratios: Sequence[Floats],
    deviation: Sequence[Floats],
    cells: CellSizes,
    protocol: SplitProtocol,
    progress: Progress,
) -> tuple[ScoreTable, Plot]:
    """Test each normalization. `powers` and `ratios` are those of `encode_by_cell`."""
    approximate = replace(exact, arrays=powers)
    # Sizes beyond the first that holds every file in one cell would all give the same result.
    sizes = []
    for n, size in enumerate(cells.sizes):
        sizes.append(size)
        if not any(np.any(abs(r[..., n] - 1) > 1e-4) for r in ratios):
            break
    variants = {
        ("no", "no"): _Variant(exact, "none"),
        ("exact", "no"): _Variant(exact, "root"),
        ("no", "exact"): _Variant(exact, "l2"),
        ("exact", "exact"): _Variant(exact, "power"),
        ("approximate", "exact, not standardized"): _Variant(approximate, "l2"),
        ("approximate", "exact"): _Variant(approximate, "l2", deviation),
    }
    for n, size in enumerate(sizes):
        variant = _Variant(approximate, "l2", deviation, [r[..., n] for r in ratios])
        variants["approximate", f"approximate, {size:g} {cells.unit}"] = variant
    rows = [
        ScoreRow(setting, protocol.score(protocol.assess(variant.kernel()).tested))
        for setting, variant in progress.over(variants.items(), "Approximations", len(variants))
    ]
    seen = np.concatenate([r[:, 0, : len(sizes)] for r in ratios]).astype(float)
    seen = seen[np.isfinite(seen).all(axis=1)]
    curve = PlotLine("mean and deviation", sizes, seen.mean(0).tolist(), seen.std(0).tolist())
    title = f"Oneata, Table 1. Fisher vectors of {exact.codebooks[0].size} components"
    axes = f"cell size, in {cells.unit}", "approximate norm / true norm"
    plot = Plot(
        "oneata-1", "Oneata, Fig. 1: the error of the approximate norm", *axes, "log", [curve]
    )
    return ScoreTable(title, ("power", "l2"), rows), plot


class _Variant(NamedTuple):
    vectors: Vectors
    method: str
    deviation: Sequence[Floats] | None = None
    ratios: Sequence[Floats] | None = None

    def kernel(self) -> Floats:
        """Return the linear kernel, with each region at a mean squared length of 1 to suit C."""
        total = np.zeros((len(self.vectors.clusters),) * 2, np.float32)
        for channel, index, weight, rows in self.vectors.regions():
            x = rows.normalized((Method(self.method),))
            if self.deviation is not None:
                x /= self.deviation[channel][index].astype(np.float32).clip(1e-30)
                x /= np.linalg.norm(x, axis=1, keepdims=True).clip(1e-30)
            if self.ratios is not None:
                x /= np.nan_to_num(self.ratios[channel][:, index, None], nan=1.0)
            products = x @ x.T
            total += weight / (products.diagonal()[self.vectors.training].mean() or 1) * products
        return total


def _cell_of(found: Descriptors) -> Ints:
    """Return each descriptor's smallest cell. Consecutive numbers make up a larger cell."""
    if "t" in found.axes:
        times = found.positions[:, -1]
        # Sound counts samples, so there a frame is the step from one descriptor to the next.
        steps = np.diff(np.unique(times)) if found.axes == "t" else np.ones(1)
        cells: Ints = (times // (_FRAMES * max(min(steps, default=1), 1))).astype(np.int64)
    elif found.axes:  # 8 × 8, with the bits of column and row interleaved
        x, y = (relative_positions(found) * 8).astype(np.int64).clip(max=7).T
        cells = np.sum([((x >> b & 1) + 2 * (y >> b & 1)) << 2 * b for b in range(3)], axis=0)
    else:
        cells = np.arange(len(found.positions)) * 64 // len(found.positions)
    return cells
