"""A data set's vectors under one encoding, and the kernels between its files.

Each region of each channel is normalized by itself. Channels weigh the same, and so do the levels
of a pyramid. Fisher vectors and VLAD get a linear kernel. Words get exp(−Σ weight · χ² / A),
where A is that region's mean distance between training files.
"""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from .. import fast
from ..fast.threads import pieces
from ..reference.types import Floats, Ints
from .codebook import Codebook
from .methods import Plan, Rows

# Kernel entries that are held at once. Past this, ranks are computed again for the next plans.
_MOST_KERNEL_ENTRIES = 2**29
_EXCERPT_ENTRIES = 8192  # of each channel


class Region(NamedTuple):
    channel: int
    number: int  # among all the regions that were encoded
    weight: float
    rows: Rows


@dataclass(frozen=True, eq=False)
class Vectors:
    """`arrays` are (files, regions, entries), one for each codebook."""

    codebooks: Sequence[Codebook]
    arrays: Sequence[Floats]
    levels: tuple[int, ...]  # those in use
    clusters: Ints  # of each file
    training: Ints  # the files that A is taken from
    mean_distances: dict[tuple[Plan, int, int], float] = field(default_factory=dict)

    @classmethod
    def whole(cls, codebooks: Sequence[Codebook], arrays: Sequence[Floats]) -> "Vectors":
        files, levels = np.arange(len(arrays[0])), tuple(range(len(codebooks[0].levels)))
        return cls(codebooks, arrays, levels, 0 * files, files)

    @property
    def is_linear(self) -> bool:
        return self.codebooks[0].encoding != "words"

    @property
    def empty(self) -> Ints:
        """The files without descriptors. One zero vector can pin every SVM's bias to its label."""
        filled = [any(x[file, 0].any() for x in self.arrays) for file in range(len(self.clusters))]
        return np.flatnonzero(np.logical_not(filled))

    def excerpt(self) -> "Vectors":
        """The first components of the whole file's region, for a quick comparison of settings."""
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
                    rows = Rows(x[:, index], codebook.block, self.clusters)
                    yield Region(channel, index, weight, rows)

    def kernels(self, plans: Sequence[Plan]) -> Iterator[Floats]:
        """The kernel (files, files) for each plan."""
        for batch in pieces(len(plans), _MOST_KERNEL_ENTRIES // len(self.clusters) ** 2):
            yield from map(self.finish, self._sums(plans[batch]))

    def level_sums(self, plan: Plan) -> list[Floats]:
        """For each level alone, what `finish` turns into a kernel. Levels mix by their mean."""
        return [replace(self, levels=(level,))._sums([plan])[0] for level in self.levels]

    def finish(self, total: Floats) -> Floats:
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
