"""A network's patch tokens as descriptors of a picture."""

import math
import statistics
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ...datasets.capacity import check_memory
from ...datasets.descriptors import Descriptors
from ...datasets.errors import InputError
from ...media.base import Media
from ...media.image import Image
from ...reference import checks
from ...runtime.cache import Arrays, cached
from ..base import Extractor, Scale
from ..caching import stands_alone
from .precision import HAS_BFLOAT16
from .pretrained import Network

PATCH_TOKENS, CLASS_TOKEN = "patch tokens", "class token"  # the channels

# Pixels on the side of a square as large as what the network is shown.
_SIDE_FOR_CLASSES, _SIDE_FOR_BOXES, LARGEST_SIDE = 224, 336, 4000
LEAST_SMALL_BOX, _AMPLE_SMALL_BOX, _MOST_ZOOM = 42, 140, 4
_PANORAMA = 2.5  # as for SIFT


@dataclass(frozen=True)
class Tokens(Extractor):
    """A picture is scaled by `zoom` or, if sizes are `relative`, to zoom × zoom pixels in all.

    With `summary`, each token also carries its picture's class token. Each is interpolated to
    `finer` × `finer` descriptors, so that a cell which is about as large holds several.
    """

    components, dimensions = 16, 64

    network: Network
    zoom: float = _SIDE_FOR_CLASSES
    relative: bool = True
    summary: bool = True
    finer: int = 1

    def prepare(self) -> None:
        self.network.load()

    def check(self, media: Media) -> None:
        tokens = math.prod(self._grid(media))
        if not self.relative and self.zoom * media.side > LARGEST_SIDE:
            raise InputError(
                f"{media.name}: more than {(LARGEST_SIDE / self.zoom) ** 2 / 1e6:.3g} megapixels, "
                "which is too large for boxes this small; cut the image into tiles"
            )
        needed = 8 * tokens * self.finer**2 * sum(self.widths.values())
        check_memory(media.name, f"{tokens:,} tokens", needed, "shrink it, or cut it into tiles")

    @property
    def widths(self) -> dict[str, int]:
        summary = {CLASS_TOKEN: self.network.summary_width} if self.summary else {}
        return {PATCH_TOKENS: self.network.width} | summary

    def least_cell(self, media: Media) -> float:
        return self.network.stride / self.finer / self._scale(media)

    def settings(self) -> dict[str, Any]:
        return super().settings() | {"network": self.network.settings()}

    @classmethod
    def from_settings(cls, saved: dict[str, Any]) -> Self:
        fields: dict[str, Any] = saved | {"network": Network.from_settings(saved["network"])}
        made = cls(**fields)
        checks.number("zoom", made.zoom, 1e-6, LARGEST_SIDE)
        if type(made.finer) is not int or not 1 <= made.finer <= 4:
            raise ValueError(f"finer is {made.finer!r}")
        return made

    def _scale(self, media: Media) -> float:
        return self.zoom / media.side if self.relative else self.zoom

    def _grid(self, media: Media) -> tuple[int, int]:
        """Rows and columns of tokens."""
        columns, rows = (side * self._scale(media) / self.network.stride for side in media.size)
        return max(round(rows), 2), max(round(columns), 2)

    def _kept(
        self, media: Media, key: object, run: Callable[[int], Iterator[Arrays | int]], part: int = 0
    ) -> Iterator[Arrays]:
        """The cache holds what the network gave, which is less than the descriptors."""
        if not media.path or not stands_alone(media):
            return (record for record in run(part) if not isinstance(record, int))
        facts = self.name, self.version, self.network.sha256, self.network.colors, self._grid(media)
        return cached(media.path, repr((*facts, HAS_BFLOAT16, key)), run, part)

    def _placed(self, tokens: NDArray[Any], summary: NDArray[Any], media: Media) -> Descriptors:
        values = _enlarged(tokens.astype(np.float32), self.finer)
        rows, columns, width = values.shape
        x, y = np.meshgrid((np.arange(columns) + 0.5) / columns, (np.arange(rows) + 0.5) / rows)
        channels = {PATCH_TOKENS: values.reshape(-1, width)}
        if self.summary:
            channels[CLASS_TOKEN] = np.tile(summary.astype(np.float32), (rows * columns, 1))
        return Descriptors(channels, np.column_stack([x.ravel(), y.ravel()]) * media.size, "xy")


@dataclass(frozen=True)
class ImageTokens(Tokens):
    """`elongation` is the largest ratio of sides in training, if boxes are relative."""

    name, kind = "image tokens", "image"

    elongation: float | None = None

    def adapted(self, media: Sequence[Media], scale: Scale | None) -> Self:
        if scale is None:
            return self
        usual, least = statistics.median(each.side for each in media), LEAST_SMALL_BOX / scale.side
        if scale.relative:
            zoom = min(rounded(min(least, _MOST_ZOOM * usual), 4), LARGEST_SIDE)
            zoom = max(zoom, _SIDE_FOR_BOXES)
            elongation = max(max(each.size) / min(each.size) for each in media)
            return replace(self, zoom=zoom, summary=False, finer=2, elongation=elongation)
        zoom = min(max(_SIDE_FOR_BOXES / usual, least), _AMPLE_SMALL_BOX / scale.side, _MOST_ZOOM)
        return replace(self, zoom=rounded(zoom, 4), relative=False, summary=False, finer=2)

    def check(self, media: Media) -> None:
        if self.elongation and max(media.size) / min(media.size) > _PANORAMA * self.elongation:
            raise InputError(
                f"{media.name}: far longer than any training picture, and the model measures boxes "
                "by their picture's size; cut the image into tiles, or train on some like it"
            )
        super().check(media)

    def extract(self, media: Image) -> Iterator[Descriptors]:
        scale = min(self._scale(media), 1)

        def run(_: int) -> Iterator[Arrays]:
            yield from self.network.run([media.color(scale)], self._grid(media))

        for tokens, summary in self._kept(media, f"{scale:.3g}", run):
            yield self._placed(tokens, summary, media)

    def count(self, media: Media) -> float:
        return math.prod(self._grid(media)) * self.finer**2

    @classmethod
    def from_settings(cls, saved: dict[str, Any]) -> Self:
        checks.number("elongation", saved["elongation"] or 1, 1)
        return super().from_settings(saved)

    def __str__(self) -> str:
        size = f"about {self.zoom:.0f} × {self.zoom:.0f} pixels"
        size = size if self.relative else f"{self.zoom:.3g} times their size"
        return f"images with {self.network.name} at {size}"


def rounded(value: float, steps: int) -> float:
    """To so many steps in each doubling, so that the cache still serves after a few more labels."""
    return float(f"{2 ** (round(steps * math.log2(value)) / steps):.3g}")


def _enlarged(grid: NDArray[np.float32], times: int) -> NDArray[np.float32]:
    """Bilinear, on the first two axes."""
    for axis in (0, 1) if times > 1 else ():
        length = grid.shape[axis]
        at = ((np.arange(length * times) + 0.5) / times - 0.5).clip(0, length - 1)
        before = np.minimum(at.astype(int), length - 2)
        share = np.expand_dims((at - before).astype(np.float32), (1 - axis, 2))
        grid = grid.take(before, axis) + share * np.diff(grid, axis=axis).take(before, axis)
    return grid
