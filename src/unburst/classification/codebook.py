"""One channel's vocabulary, and the sums that it makes of a file's descriptors."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from .. import fast
from ..datasets.descriptors import Descriptors
from ..features import Extractor
from ..learning.vocabulary import Projection, fit_centers, fit_mixture, fit_projection
from ..reference.types import CellGradients, Floats, Mixture
from ..runtime.progress import Progress
from .recipe import ClassRecipe, Extras
from .sampling import DescriptorSample, relative_positions

Levels = tuple[tuple[int, ...], ...]

# These are the pyramid levels for each set of axes: the whole file, then Oneata et al.'s regions.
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


@dataclass(frozen=True, eq=False)
class Codebook:
    """One channel's vocabulary: a mixture for "fisher", or centers for "vlad" and "words"."""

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
        """The number of entries that each component has in a vector."""
        d = int(self._centers.shape[1])
        gradients = 2 * (d + self.extras.spatial * len(self.levels[0])) + self.extras.weights
        return {"words": 1, "vlad": d, "fisher": gradients}[self.encoding]

    @property
    def shape(self) -> tuple[int, int]:
        """The number of a file's regions, and of the entries in each region's vector."""
        return sum(map(math.prod, self.levels)), self.size * self.block

    @property
    def _centers(self) -> Floats:
        return self.vocabulary.means if isinstance(self.vocabulary, Mixture) else self.vocabulary

    def sums(self, found: Descriptors) -> CellGradients:
        """Return each region's mass and vector. Both add up over the batches of a file."""
        where = relative_positions(found)
        x = _projected(found.channels[self.channel], where, self.projection, self.extras)
        if isinstance(self.vocabulary, Mixture):
            mixture = self.vocabulary
            sums = fast.pyramid_gradients(
                x, where, self.levels, *mixture, spatial=self.extras.spatial
            )
            return _add_weight_gradients(sums, mixture.weights) if self.extras.weights else sums
        regions, count = fast.pyramid_regions(where, self.levels), self.shape[0]
        bins = regions * self.size + fast.nearest_center(x, self.vocabulary)[:, None]
        counts = np.bincount(bins.ravel(), minlength=count * self.size)
        mass = counts.reshape(count, -1).astype(float)
        if self.encoding == "words":
            return CellGradients(mass, mass)
        inside = (x[np.any(regions == region, axis=1)] for region in range(count))
        return CellGradients(mass, np.array([fast.vlad(part, self.vocabulary) for part in inside]))


def encode(
    batches: Iterable[Descriptors], codebooks: Sequence[Codebook], extractor: Extractor
) -> list[Floats]:
    """Return one file's vectors (regions, entries) under each codebook."""
    totals = [np.zeros(codebook.shape) for codebook in codebooks]
    for batch in batches:
        sides = [batch]
        if any(book.mirror and book.channel in batch.channels for book in codebooks):
            sides.append(extractor.mirrored(batch))
        known: dict[tuple[int, int], Floats] = {}  # codebooks may differ only in `mirror`
        for total, codebook in zip(totals, codebooks, strict=True):
            if codebook.channel not in batch.channels:
                continue
            for side in (0, 1) if codebook.mirror else (0,):
                if (key := (id(codebook.vocabulary), side)) not in known:
                    known[key] = codebook.sums(sides[side]).vectors
                total += known[key]
    return [
        total.clip(-_LARGEST, _LARGEST, out=np.empty(total.shape, np.float32)) for total in totals
    ]


def fit_codebooks(
    sample: DescriptorSample, encoding: str, recipe: ClassRecipe, progress: Progress
) -> list[Codebook]:
    """Fit a codebook for each channel. The encoding "mean" is VLAD with a single word."""
    levels = _levels(sample, recipe)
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
        size = _size(sample, encoding, recipe)
        x = _projected(x, sample.where, projection, extras)
        vocabulary = (
            fit_mixture(x, size, recipe.seed, progress, _VARIANCE_FLOOR)
            if is_fisher
            else fit_centers(x, size, recipe.seed, progress)
        )
        codebooks.append(Codebook(encoding, channel, projection, vocabulary, levels, extras))
    return codebooks


def count_entries(sample: DescriptorSample, encoding: str, recipe: ClassRecipe) -> int:
    """Estimate how many entries a file's vectors will have, before any vocabulary is fitted."""
    levels = _levels(sample, recipe)
    d = [min(recipe.dimensions or _dimensions(w), w) for w in sample.layout.widths.values()]
    block = {"fisher": 2 * sum(d), "words": len(d)}.get(encoding, sum(d))
    size = 1 if encoding == "mean" else _size(sample, encoding, recipe)
    return sum(map(math.prod, levels)) * size * block


def _add_weight_gradients(sums: CellGradients, weights: Floats) -> CellGradients:
    """Append the gradient of the mixture weights, (Q − Nπ) / √π, to each component's entries.

    The other gradients sum to zero over the descriptors that a component was fitted to, so they say
    nothing of a class that has a component to itself.
    """
    mass, vectors = sums
    surplus = (mass - mass.sum(axis=1, keepdims=True) * weights) / np.sqrt(weights)
    blocks = np.concatenate([vectors.reshape(*mass.shape, -1), surplus[..., None]], axis=2)
    return CellGradients(mass, blocks.reshape(len(mass), -1))


def _levels(sample: DescriptorSample, recipe: ClassRecipe) -> Levels:
    levels = _PYRAMIDS[sample.layout.axes]
    return levels[:1] if recipe.pyramid == "never" else levels


def _dimensions(width: int) -> int:
    return min(max(5 * width // 8, 16), 96)


def _size(sample: DescriptorSample, encoding: str, recipe: ClassRecipe) -> int:
    """Return the number of components or words: few enough for the sample, and for each file."""
    count = len(sample.where)
    if encoding == "words":
        return recipe.words or int(max(min(_MOST_WORDS, count // 25, 8 * sample.in_a_file), 2))
    return recipe.components or int(
        max(min(_MOST_COMPONENTS, count // 200, sample.in_a_file // 8), 1)
    )


def _projected(x: Floats, where: Floats, projection: Projection | None, extras: Extras) -> Floats:
    """Project the descriptors, and append their positions with unit variance if wanted."""
    if not extras.positions:
        return projection.apply(x) if projection else x
    mean, axes = projection or (np.zeros(x.shape[1]), np.eye(x.shape[1]))
    room = np.zeros((len(axes), where.shape[1]))  # the positions are written here, saving a copy
    placed = Projection(mean, np.hstack([axes, room])).apply(x)
    placed[:, axes.shape[1] :] = (where - 0.5) * 12**0.5
    return placed
