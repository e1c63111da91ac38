"""One channel's vocabulary, and the sums that it makes of a file's descriptors."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .. import fast
from ..datasets.descriptors import Descriptors
from ..features import Extractor
from ..features.network.tokens import PATCH_TOKENS
from ..learning.vocabulary import Projection, fit_centers, fit_mixture, fit_projection
from ..reference.types import CellGradients, Floats, Mixture
from ..runtime.errors import InputError
from ..runtime.progress import Progress
from .recipe import Extras, Recipe

Levels = tuple[tuple[int, ...], ...]

# The whole, then halves in time and three stripes, as in Oneata et al.
_PYRAMIDS: dict[str, Levels] = {
    "xyt": ((1, 1, 1), (1, 1, 2), (1, 3, 1)),
    "xy": ((1, 1), (1, 3)),
    "t": ((1,), (2,)),
    "": ((1,),),
}
_MOST_COMPONENTS, _MOST_WORDS = 256, 4000
# Flat patches all have the same descriptor, and no component may shrink onto it.
_VARIANCE_FLOOR = 1e-2
_LARGEST = float(np.finfo(np.float32).max)


class Layout(NamedTuple):
    """What all files of a model have in common."""

    widths: dict[str, int]
    axes: str

    @classmethod
    def of(cls, found: Descriptors) -> "Layout":
        return cls({name: x.shape[1] for name, x in found.channels.items()}, found.axes)

    def __str__(self) -> str:
        channels = ", ".join(f"{width} in {name!r}" for name, width in self.widths.items())
        return f"{channels} numbers, at positions in {self.axes or 'no axis'}"

    def check(self, name: str, found: Descriptors) -> Descriptors:
        may_differ = len(found.positions) and PATCH_TOKENS not in found.channels
        if may_differ and (theirs := Layout.of(found)) != self:
            raise InputError(
                f"{name}: its descriptors have {theirs}, but the others have {self}; make them "
                "all the same way"
            )
        return found


class Sample(NamedTuple):
    """Descriptors of the training files, by channel."""

    channels: dict[str, Floats]
    where: Floats  # their `shares`
    layout: Layout
    in_a_file: float  # the median count

    def half_mirrored(self, extractor: Extractor) -> "Sample":
        """For a vocabulary that fits a video and its mirror image alike."""
        half = {name: x[::2] for name, x in self.channels.items()}
        where, axes = self.where[::2].astype(np.float32), self.layout.axes
        other = extractor.mirrored(Descriptors(half, where, axes, (1,) * len(axes)))
        channels = {
            n: np.concatenate([x[1::2], other.channels[n]]) for n, x in self.channels.items()
        }
        return self._replace(
            channels=channels, where=np.vstack([self.where[1::2], other.positions])
        )


@dataclass(frozen=True, eq=False)
class Codebook:
    """`vocabulary` is a mixture for "fisher", and centers for "vlad" and "words"."""

    encoding: str
    channel: str
    projection: Projection | None
    vocabulary: Mixture | Floats
    levels: Levels
    extras: Extras
    mirror: bool = False  # whether `encode` adds the descriptors of the mirrored video

    @property
    def size(self) -> int:
        return len(self._centers)

    @property
    def block(self) -> int:
        """Entries for each component."""
        d = int(self._centers.shape[1])
        gradients = 2 * (d + self.extras.spatial * len(self.levels[0])) + self.extras.weights
        return {"words": 1, "vlad": d, "fisher": gradients}[self.encoding]

    @property
    def shape(self) -> tuple[int, int]:
        """Of a file's vectors: regions, and entries in each."""
        return sum(map(math.prod, self.levels)), self.size * self.block

    @property
    def _centers(self) -> Floats:
        return self.vocabulary.means if isinstance(self.vocabulary, Mixture) else self.vocabulary

    def sums(self, found: Descriptors) -> CellGradients:
        """Each region's mass and vector. Both add up over the parts of a file."""
        where = shares(found)
        x = _projected(found.channels[self.channel], where, self.projection, self.extras)
        if isinstance(self.vocabulary, Mixture):
            mixture = self.vocabulary
            sums = fast.pyramid_gradients(
                x, where, self.levels, *mixture, spatial=self.extras.spatial
            )
            return _add_weight_gradients(sums, mixture.weights) if self.extras.weights else sums
        regions, count = fast.pyramid_regions(where, self.levels), self.shape[0]
        bins = regions * self.size + fast.nearest_center(x, self.vocabulary)[:, None]
        mass = (
            np.bincount(bins.ravel(), minlength=count * self.size).reshape(count, -1).astype(float)
        )
        if self.encoding == "words":
            return CellGradients(mass, mass)
        inside = (x[np.any(regions == region, axis=1)] for region in range(count))
        return CellGradients(mass, np.array([fast.vlad(part, self.vocabulary) for part in inside]))


def encode(
    sets: Iterable[Descriptors], codebooks: Sequence[Codebook], extractor: Extractor
) -> list[Floats]:
    """One file's vectors (regions, entries) under each codebook."""
    totals = [np.zeros(codebook.shape) for codebook in codebooks]
    for found in sets:
        its = [
            (t, b) for t, b in zip(totals, codebooks, strict=True) if b.channel in found.channels
        ]
        views = [found, *([extractor.mirrored(found)] if any(b.mirror for _, b in its) else [])]
        known: dict[tuple[int, int], Floats] = {}  # codebooks may differ only in `mirror`
        for total, codebook in its:
            for view in range(1 + codebook.mirror):
                if (key := (id(codebook.vocabulary), view)) not in known:
                    known[key] = codebook.sums(views[view]).vectors
                total += known[key]
    return [
        total.clip(-_LARGEST, _LARGEST, out=np.empty(total.shape, np.float32)) for total in totals
    ]


def shares(found: Descriptors) -> Floats:
    """Positions from 0 to 1. Descriptors without any all lie at 0, on one axis."""
    if not found.axes:
        return np.zeros((len(found.positions), 1))
    where: Floats = (found.positions / np.maximum(found.extent, 1e-9)).clip(0, 1)
    return where


def fit_codebooks(
    sample: Sample, encoding: str, recipe: Recipe, progress: Progress
) -> list[Codebook]:
    """One for each channel. The encoding "mean" is VLAD with a single word."""
    levels = _PYRAMIDS[sample.layout.axes][: 1 if recipe.pyramid == "never" else None]
    if encoding == "mean":
        means = {name: x.mean(axis=0, dtype=float)[None] for name, x in sample.channels.items()}
        return [
            Codebook("vlad", name, None, mean, levels, Extras()) for name, mean in means.items()
        ]
    is_fisher = encoding == "fisher"
    extras = recipe.extras if is_fisher else Extras()
    if not sample.layout.axes:
        extras = extras._replace(positions=False, spatial=False)
    codebooks = []
    for channel, x in sample.channels.items():
        projection = None
        if encoding != "words" or recipe.project_words or recipe.dimensions:
            # Whitening would let noise decide which center is nearest.
            dimensions = recipe.dimensions or _dimensions(x.shape[1])
            projection = fit_projection(x[:: 1 + len(x) // 100_000], dimensions, whiten=is_fisher)
        size = _size(sample, len(x), encoding, recipe)
        x = _projected(x, sample.where, projection, extras)
        vocabulary = (
            fit_mixture(x, size, recipe.seed, progress, _VARIANCE_FLOOR)
            if is_fisher
            else fit_centers(x, size, recipe.seed, progress)
        )
        codebooks.append(Codebook(encoding, channel, projection, vocabulary, levels, extras))
    return codebooks


def count_entries(sample: Sample, encoding: str, recipe: Recipe) -> int:
    """About how many a file's vectors will have, before any vocabulary is fitted."""
    levels = _PYRAMIDS[sample.layout.axes][: 1 if recipe.pyramid == "never" else None]
    d = [min(recipe.dimensions or _dimensions(w), w) for w in sample.layout.widths.values()]
    block = {"fisher": 2 * sum(d), "words": len(d)}.get(encoding, sum(d))
    size = 1 if encoding == "mean" else _size(sample, len(sample.where), encoding, recipe)
    return sum(map(math.prod, levels)) * size * block


def _add_weight_gradients(sums: CellGradients, weights: Floats) -> CellGradients:
    """(Q − Nπ) / √π, after each component's other entries.

    Those sum to zero over the descriptors that a component was fitted to. So they say nothing of a
    class that has a component to itself.
    """
    mass, vectors = sums
    surplus = (mass - mass.sum(axis=1, keepdims=True) * weights) / np.sqrt(weights)
    blocks = np.concatenate([vectors.reshape(*mass.shape, -1), surplus[..., None]], axis=2)
    return CellGradients(mass, blocks.reshape(len(mass), -1))


def _dimensions(width: int) -> int:
    return min(max(5 * width // 8, 16), 96)


def _size(sample: Sample, count: int, encoding: str, recipe: Recipe) -> int:
    """A component needs descriptors to be fitted to, and some in each file to say anything."""
    if encoding == "words":
        return recipe.words or int(max(min(_MOST_WORDS, count // 25, 8 * sample.in_a_file), 2))
    return recipe.components or int(
        max(min(_MOST_COMPONENTS, count // 200, sample.in_a_file // 8), 1)
    )


def _projected(x: Floats, where: Floats, projection: Projection | None, extras: Extras) -> Floats:
    """Positions that are appended to whitened descriptors get unit variance too."""
    if not extras.positions:
        return projection.apply(x) if projection else x
    mean, axes = projection or (np.zeros(x.shape[1]), np.eye(x.shape[1]))
    room = np.zeros((len(axes), where.shape[1]))  # it spares a copy of the result
    placed = Projection(mean, np.hstack([axes, room])).apply(x)
    placed[:, axes.shape[1] :] = (where - 0.5) * 12**0.5
    return placed
