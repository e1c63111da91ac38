"""A data set's vectors, the ways to normalize them, and the kernels between its files.

Each region of each channel is normalized by itself. Channels weigh the same, and so do the levels
of a pyramid. Fisher vectors and VLAD get a linear kernel. Words get exp(−Σ weight · χ² / A),
where A is that region's mean distance between training files.
"""

import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import mkdtemp
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np

from .. import fast
from ..fast.threads import parallel_map, pieces
from ..reference.types import Floats, Ints

if TYPE_CHECKING:  # the encoders import this module, and need no codebook
    from .codebook import Codebook

# If the kernels of all plans have more entries than this, they are made a few at a time.
_MOST_KERNEL_ENTRIES = 2**29
_ENTRIES_PER_TASK = 2**19
_EXCERPT_ENTRIES = 8192  # of each channel


class Method(NamedTuple):
    """A normalization. `epsilon` is in units of 1/n, and `amount` sets "la" or "blend"."""

    name: str
    variance: float = 0.0
    epsilon: float = 0.0
    amount: float = 0.0

    def __str__(self) -> str:
        if not self.variance:
            return self.name
        return f"{self.name} (σ₀² = {self.variance:g}, ε = {self.epsilon:g}/n)"


Plan: TypeAlias = tuple[Method, ...]  # one for each cluster of files


def normalize(x: Floats, method: Method, block: int, ranking: fast.Ranking | None = None) -> Floats:
    """Normalize along the last axis, on which each component has `block` entries."""
    match method.name:
        case "none":
            return x
        case "root":
            return fast.power_normalize(x)
        case "l2":
            return fast.l2_normalize(x)
        case "power":
            return fast.l2_normalize(fast.power_normalize(x))
        case "intra":
            return fast.intra_normalize(x, block)
        case "la":
            return fast.la_normalize(x, method.amount)
    epsilon = method.epsilon / x.shape[-1]
    z = (ranking or fast.Ranking(x)).gaussian_normalize(method.variance, epsilon=epsilon)
    if method.name == "blend":
        return fast.l2_normalize((1 - method.amount) * fast.l2_normalize(x) + method.amount * z)
    return fast.intra_normalize(z, block) if method.name == "gaussian+intra" else z


class RegionVectors:
    """One region's vectors (files, entries). They are ranked once, for all σ₀² and ε."""

    def __init__(self, x: Floats, block: int, clusters: Ints) -> None:
        self._x, self._block = x, block
        members = [np.flatnonzero(clusters == each) for each in range(clusters.max(initial=0) + 1)]
        self._tasks = [
            (cluster, rows[piece])
            for cluster, rows in enumerate(members)
            for piece in pieces(len(rows), _ENTRIES_PER_TASK // x.shape[1])
        ]
        self._rankings: list[fast.Ranking | None] = [None] * len(self._tasks)

    def normalized(self, plan: Plan) -> Floats:
        """Return the vectors in float32. A plan with one method applies it to every cluster."""
        out = np.empty(self._x.shape, np.float32)

        def fill(task: int) -> None:
            cluster, rows = self._tasks[task]
            x, method = self._x[rows], plan[cluster % len(plan)]
            if method.variance and self._rankings[task] is None:
                self._rankings[task] = fast.Ranking(x)
            out[rows] = normalize(x, method, self._block, self._rankings[task])

        list(parallel_map(fill, range(len(self._tasks))))
        return out


def peakedness(vectors: Sequence[Floats]) -> Floats:
    """Return the log of each file's mean squared share: Trichet's burstiness, up to a constant.

    Each channel has `vectors` (files, regions, entries), of which only the first region counts.
    """
    found = np.zeros(len(vectors[0]))
    for x in vectors:
        for rows in pieces(len(x), _ENTRIES_PER_TASK // x.shape[2]):
            squares = np.mean(fast.la_normalize(x[rows, 0], 1) ** 2, axis=1) * x.shape[2] ** 2
            found[rows] += np.log(np.maximum(squares, 1)) / len(vectors)
    return found


def assign_clusters(vectors: Sequence[Floats], centers: Floats) -> Ints:
    """Return for each file the index of the center (k,) that is nearest to its peakedness."""
    if len(centers) == 1:
        return np.zeros(len(vectors[0]), np.int64)
    return fast.nearest_center(peakedness(vectors)[:, None], centers[:, None])


def store_vectors(by_file: Iterable[tuple[int, Sequence[Floats]]], folder: Path) -> list[Floats]:
    """Write each file's arrays to disk, and return memory maps (files, …), one for each array.

    They are written as streams, since writing to a memory map would not report a full disk.
    """
    folder, streams = Path(mkdtemp(dir=folder)), list[Any]()
    with ExitStack() as stack:
        for _, arrays in by_file:
            if not streams:
                shapes = {folder / str(n): array.shape for n, array in enumerate(arrays)}
                streams = [stack.enter_context(path.open("wb")) for path in shapes]
            for stream, array in zip(streams, arrays, strict=True):
                stream.write(np.ascontiguousarray(array, np.float32).data)
    return [np.memmap(path, np.float32, "r").reshape(-1, *shape) for path, shape in shapes.items()]


class Region(NamedTuple):
    channel: int
    number: int  # among all the regions that were encoded
    weight: float
    rows: RegionVectors


@dataclass(frozen=True, eq=False)
class Vectors:
    """All files' vectors in one encoding: an array (files, regions, entries) for each codebook."""

    codebooks: Sequence["Codebook"]
    arrays: Sequence[Floats]
    levels: tuple[int, ...]  # those in use
    clusters: Ints  # of each file
    training: Ints  # the files over which the mean χ² distance is taken
    mean_distances: dict[tuple[Plan, int, int], float] = field(default_factory=dict)

    @classmethod
    def of(cls, codebooks: Sequence["Codebook"], arrays: Sequence[Floats]) -> "Vectors":
        files, levels = np.arange(len(arrays[0])), tuple(range(len(codebooks[0].levels)))
        return cls(codebooks, arrays, levels, np.zeros_like(files), files)

    @property
    def is_linear(self) -> bool:
        return self.codebooks[0].encoding != "words"

    @property
    def empty_files(self) -> Ints:
        """The files without descriptors. Training skips them, since one can fix an SVM's bias."""
        filled = [any(x[file, 0].any() for x in self.arrays) for file in range(len(self.clusters))]
        return np.flatnonzero(np.logical_not(filled))

    def excerpt(self) -> "Vectors":
        """Keep only the first components of the first region, to compare settings quickly."""
        ends = [math.ceil(_EXCERPT_ENTRIES / each.block) * each.block for each in self.codebooks]
        arrays = [x[:, :1, :end] for x, end in zip(self.arrays, ends, strict=True)]
        return replace(self, arrays=arrays, levels=(0,), mean_distances={})

    def regions(self) -> Iterator[Region]:
        sizes = [math.prod(level) for level in self.codebooks[0].levels]
        firsts = [0, *itertools.accumulate(sizes)]
        for channel, (codebook, x) in enumerate(zip(self.codebooks, self.arrays, strict=True)):
            for level in self.levels:
                weight = 1 / (len(self.codebooks) * len(self.levels) * sizes[level])
                for index in range(firsts[level], firsts[level + 1]):
                    rows = RegionVectors(x[:, index], codebook.block, self.clusters)
                    yield Region(channel, index, weight, rows)

    def kernels(self, plans: Sequence[Plan]) -> Iterator[Floats]:
        """Yield the kernel (files, files) for each plan."""
        for batch in pieces(len(plans), _MOST_KERNEL_ENTRIES // len(self.clusters) ** 2):
            yield from map(self.to_kernel, self._sums(plans[batch]))

    def level_sums(self, plan: Plan) -> list[Floats]:
        """Return each level's sum over its regions. A mean of these can go to `to_kernel`."""
        return [replace(self, levels=(level,))._sums([plan])[0] for level in self.levels]

    def to_kernel(self, total: Floats) -> Floats:
        return total if self.is_linear else np.exp(-total)

    def _sums(self, plans: Sequence[Plan]) -> list[Floats]:
        totals: list[Floats] = [np.zeros((len(self.clusters),) * 2, np.float32) for _ in plans]
        for channel, index, weight, rows in self.regions():
            for plan, total in zip(plans, totals, strict=True):
                x = rows.normalized(plan)
                if self.is_linear:
                    total += weight * (x @ x.T)
                else:
                    distances = fast.chi2_distances(x)
                    mean = float(distances[np.ix_(self.training, self.training)].mean()) or 1.0
                    self.mean_distances[plan, channel, index] = mean
                    total += weight / mean * distances
        return totals
