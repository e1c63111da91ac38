"""A trained classifier: from a file's descriptors to a score for each label."""

import functools
import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .. import fast
from ..datasets.annotations import Metric
from ..datasets.descriptors import Descriptors
from ..features import Extractor
from ..features.base import in_frames
from ..media.base import Media
from ..reference.types import Floats, Ints
from .codebook import Codebook, encode
from .sampling import DescriptorLayout
from .vectors import Plan, RegionVectors, assign_clusters


class Support(NamedTuple):
    """What a χ² kernel needs besides the support vectors' counts."""

    dual: Floats  # (labels, support vectors)
    rates: Floats  # (plans, channels, regions): the factor of each distance in the exponent


@dataclass(frozen=True, eq=False)
class Part:
    """One encoding's share of the scores.

    `tables` has an array (rows, regions, entries) for each codebook. Its rows are the labels'
    weights or, with `support`, the support vectors.
    """

    codebooks: Sequence[Codebook]
    plans: Sequence[Plan]
    plan_of: Ints  # (labels,)
    cluster_centers: Floats
    tables: Sequence[Floats]
    support: Support | None

    def scores(self, vectors: Sequence[Floats]) -> Floats:
        """Return each label's score, given one file's vectors (regions, entries) by codebook."""
        (cluster,) = assign_clusters([x[None] for x in vectors], self.cluster_centers)
        scores = np.zeros(len(self.plan_of))
        for number, plan in enumerate(self.plans):
            normalized = [
                RegionVectors(x, codebook.block, np.full(len(x), cluster)).normalized(plan)
                for x, codebook in zip(vectors, self.codebooks, strict=True)
            ]
            mine = self.plan_of == number
            scores[mine] = self._scores(number, normalized)[mine]
        return scores

    def _scores(self, plan: int, normalized: list[Floats]) -> Floats:
        if self.support is None:
            terms = [np.tensordot(w, x) for w, x in zip(self.tables, normalized, strict=True)]
            scores: Floats = np.sum(terms, axis=0, dtype=np.float64)
            return scores
        exponent = np.zeros(self.support.dual.shape[1])
        for (channel, region), rate in np.ndenumerate(self.support.rates[plan]):
            theirs = self._normalized_support[plan][channel][region]
            exponent += rate * fast.chi2_distances(normalized[channel][region, None], theirs)[0]
        return self.support.dual @ np.exp(-exponent)

    @functools.cached_property
    def _normalized_support(self) -> list[list[list[Floats]]]:
        clusters = assign_clusters(self.tables, self.cluster_centers)
        rows = [
            [RegionVectors(x, 1, clusters) for x in table.swapaxes(0, 1)] for table in self.tables
        ]
        return [[[x.normalized(plan) for x in regions] for regions in rows] for plan in self.plans]


@dataclass(frozen=True, eq=False)
class ClassModel:
    extractor: Extractor
    layout: DescriptorLayout
    labels: tuple[str, ...]
    metric: Metric
    parts: Sequence[Part]
    bias: Floats
    threshold: float  # for data in which a file may have several labels, or none
    validation: dict[str, float]  # the score of what was tried, by name
    choice: str  # what won, in words
    seconds: float  # the median length of a training recording, or 0

    def scores(self, batches: Iterator[Descriptors]) -> Floats:
        """Return each label's score for one file."""
        codebooks = [codebook for part in self.parts for codebook in part.codebooks]
        vectors = iter(encode(batches, codebooks, self.extractor))
        shares = [part.scores([next(vectors) for _ in part.codebooks]) for part in self.parts]
        scores: Floats = self.bias + np.sum(shares, axis=0)
        return scores

    def score_pieces(
        self, media: Media, batches: Iterator[Descriptors], seconds: float
    ) -> Iterator[tuple[float, float, Floats]]:
        """Cut a stream into pieces, and yield start, end and scores of each that is not empty."""
        numbered = _by_piece(batches, media, seconds)
        for number, pairs in itertools.groupby(numbered, lambda pair: pair[0]):
            if held := list(self.layout.checked(media.name, (b for _, b in pairs), self.extractor)):
                start = media.start + number * seconds
                end = min(start + seconds, media.end)
                piece = Media(
                    name=media.name, start=start, end=end, rate=media.rate, size=media.size
                )
                yield round(start, 6), round(end, 6), self.scores(in_frames(held, piece))


def _by_piece(
    batches: Iterator[Descriptors], media: Media, seconds: float
) -> Iterator[tuple[int, Descriptors]]:
    """Split the batches by piece. An empty batch tells which piece the stream has reached."""
    for batch in batches:
        numbers = (batch.on("t")[:, 0] - media.start) // seconds
        for number in np.unique(numbers):
            yield int(number), batch.take(numbers == number)
        if batch.reached > -math.inf:
            yield int((batch.reached - media.start) // seconds), batch.take(slice(0))
