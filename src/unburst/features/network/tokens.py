"""A network's patch tokens as descriptors of a picture, or of a few frames of a video."""

import itertools
import math
import statistics
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ...datasets.capacity import check_memory
from ...datasets.descriptors import Descriptors
from ...media.base import Frame, Media
from ...media.image import Image
from ...media.video import Video
from ...reference import checks
from ...runtime.cache import Arrays, cached
from ...runtime.errors import InputError
from ..base import Extractor, Scale, check_elongation, part_at, saved_scale, working_rate
from ..caching import stands_alone
from .pretrained import Network

PATCH_TOKENS, CLASS_TOKEN = "patch tokens", "class token"  # the channels

# The network sees a picture at the area of a square with this many pixels on its side.
_SIDE_FOR_CLASSES, _SIDE_FOR_BOXES, _LARGEST_SIDE = 224, 336, 4000
_LEAST_SMALL_BOX, _AMPLE_SMALL_BOX, _MOST_ZOOM = 42, 140, 4
_SIDE_FOR_VIDEO, _MOST_VIDEO_ZOOM = 196, 2
_FRAMES_PER_CLIP, _MOST_FRAMES_PER_CLIP, _AMPLE_STEP = 3, 16, 2.0
_FRAMES_PER_SHORT_EVENT, _FRAMES_PER_PART = 1.5, 16
_GOLDEN = (5**0.5 - 1) / 2


@dataclass(frozen=True)
class Tokens(Extractor):
    """A network's patch tokens, as descriptors.

    A picture is scaled by `zoom` or, if sizes are `relative`, to zoom × zoom pixels in all. With
    `summary`, each token also carries its picture's class token. Each token is interpolated to
    `finer` × `finer` descriptors, so that a cell of about its size holds several.
    """

    components, dimensions = 16, 64
    is_network, mean_only = True, (CLASS_TOKEN,)  # a picture has only one class token

    network: Network
    zoom: float = _SIDE_FOR_CLASSES
    relative: bool = True
    summary: bool = True
    finer: int = 1

    def prepare(self) -> None:
        self.network.load()

    def check(self, media: Media) -> None:
        tokens = math.prod(self._grid(media))
        if not self.relative and self.zoom * media.side > _LARGEST_SIDE:
            raise InputError(
                f"{media.name}: more than {(_LARGEST_SIDE / self.zoom) ** 2 / 1e6:.3g} megapixels, "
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
        checks.number("zoom", made.zoom, 1e-6, _LARGEST_SIDE)
        if type(made.finer) is not int or not 1 <= made.finer <= 4:
            raise ValueError(f"finer is {made.finer!r}")
        return made

    def _scale(self, media: Media) -> float:
        return self.zoom / media.side if self.relative else self.zoom

    def _grid(self, media: Media) -> tuple[int, int]:
        """Return the number of rows and columns of tokens."""
        columns, rows = (side * self._scale(media) / self.network.stride for side in media.size)
        return max(round(rows), 2), max(round(columns), 2)

    def _cached(
        self, media: Media, key: object, run: Callable[[int], Iterator[Arrays | int]], part: int = 0
    ) -> Iterator[Arrays]:
        """Yield the network's output through the cache. It is smaller than the descriptors."""
        if not media.path or not stands_alone(media):
            return (record for record in run(part) if not isinstance(record, int))
        facts = self.name, self.version, self.network.cache_key(), self._grid(media), key
        return cached(media.path, repr(facts), run, part)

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
    """The tokens of a photo. `elongation` is the largest ratio of sides seen in training."""

    name, kind = "image tokens", "image"

    elongation: float | None = None

    def adapted(self, media: Sequence[Media], scale: Scale | None) -> Self:
        if scale is None:
            return self
        usual, least = statistics.median(each.side for each in media), _LEAST_SMALL_BOX / scale.side
        if scale.relative:
            zoom = min(_rounded(min(least, _MOST_ZOOM * usual), 4), _LARGEST_SIDE)
            zoom = max(zoom, _SIDE_FOR_BOXES)
            elongation = max(max(each.size) / min(each.size) for each in media)
            return replace(self, zoom=zoom, summary=False, finer=2, elongation=elongation)
        zoom = min(max(_SIDE_FOR_BOXES / usual, least), _AMPLE_SMALL_BOX / scale.side, _MOST_ZOOM)
        return replace(self, zoom=_rounded(zoom, 4), relative=False, summary=False, finer=2)

    def check(self, media: Media) -> None:
        if self.elongation:
            check_elongation(media, self.elongation)
        super().check(media)

    def extract(self, media: Image) -> Iterator[Descriptors]:
        scale = min(self._scale(media), 1)

        def run(_: int) -> Iterator[Arrays]:
            yield from self.network.run([media.color(scale)], self._grid(media))

        for tokens, summary in self._cached(media, f"{scale:.3g}", run):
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


@dataclass(frozen=True)
class VideoTokens(Tokens):
    """The tokens of one frame in each `step` seconds, spread evenly over that time."""

    name, kind = "video tokens", "video"

    zoom: float = _SIDE_FOR_VIDEO
    step: float = 1.0

    def adapted(self, media: Sequence[Media], scale: Scale | None) -> Self:
        shortest = 1 / working_rate([each.rate for each in media])
        if scale is None:
            usual = statistics.median(each.duration for each in media)
            step = min(usual / _FRAMES_PER_CLIP, max(_AMPLE_STEP, usual / _MOST_FRAMES_PER_CLIP))
            return replace(self, step=_rounded(max(step, shortest), 2))
        most = min(_MOST_VIDEO_ZOOM * statistics.median(each.side for each in media), _LARGEST_SIDE)
        zoom = max(_SIDE_FOR_VIDEO, min(_rounded(_LEAST_SMALL_BOX / (scale.side or 1), 4), most))
        step = _rounded(max(scale.seconds / _FRAMES_PER_SHORT_EVENT, shortest), 2)
        return replace(self, zoom=zoom, summary=False, step=step)

    def extract(self, media: Video) -> Iterator[Descriptors]:
        return self.resume(media, 0)

    def resume(self, media: Video, part: int) -> Iterator[Descriptors]:
        grid = self._grid(media)
        side = min(math.ceil(self._scale(media) * min(media.size)), *media.size)

        def run(part: int) -> Iterator[Arrays | int]:
            frames = self._frames(media, side, part * _FRAMES_PER_PART)
            for its, group in itertools.groupby(frames, lambda pair: pair[0] // _FRAMES_PER_PART):
                if its > part:
                    yield its
                # A stream must not wait for a batch to fill.
                while some := list(itertools.islice(group, None if media.path else 1)):
                    numbers, pictures = zip(*some, strict=True)
                    for n, output in zip(numbers, self.network.run(pictures, grid), strict=True):
                        yield np.array(n), *output

        # The golden ratio assigns times so that any short span has tokens from all over the
        # picture.
        shares = (np.arange(math.prod(grid) * self.finer**2) + 0.5) * _GOLDEN % 1
        order, key = np.argsort(shares), (self.step, side, media.decoding)
        for number, tokens, summary in self._cached(media, key, run, part):
            start = int(number) * self.step
            end = min(start + self.step, max(media.end, start))
            found = self._placed(tokens, summary, media).take(order)
            positions = np.column_stack([found.positions, start + (end - start) * shares[order]])
            yield Descriptors(found.channels, positions, "xyt", reached=end)

    def _frames(self, media: Video, side: int, first: int) -> Iterator[tuple[int, Frame]]:
        """Yield each step's number, from `first` on, and the frame nearest to its middle."""
        frames = media.rgb_frames(side, (first - 0.5) * self.step if first else None)
        for number, its in itertools.groupby(frames, lambda pair: part_at(pair[0], self.step)):
            if number >= first:
                middle = (number + 0.5) * self.step
                yield number, min(its, key=lambda pair: abs(pair[0] - middle))[1]

    def count(self, media: Media) -> float:
        return math.prod(self._grid(media)) * self.finer**2 * media.duration / self.step

    @property
    def delay(self) -> float:
        return 2 * self.step

    @property
    def part(self) -> float:
        return _FRAMES_PER_PART * self.step

    @classmethod
    def from_settings(cls, saved: dict[str, Any]) -> Self:
        saved_scale("step", saved["step"])
        return super().from_settings(saved)

    def __str__(self) -> str:
        return (
            f"a frame every {self.step:g} s with {self.network.name}, at about {self.zoom:.0f} × "
            f"{self.zoom:.0f} pixels"
        )


def _rounded(value: float, steps: int) -> float:
    """Round to `steps` values in each octave, so that small changes keep the cache valid."""
    return float(f"{2 ** (round(steps * math.log2(value)) / steps):.3g}")


def _enlarged(grid: NDArray[np.float32], times: int) -> NDArray[np.float32]:
    """Interpolate bilinearly along the first two axes."""
    if times == 1:
        return grid
    for axis in (0, 1):
        length = grid.shape[axis]
        at = ((np.arange(length * times) + 0.5) / times - 0.5).clip(0, length - 1)
        before = np.minimum(at.astype(int), length - 2)
        share = np.expand_dims((at - before).astype(np.float32), (1 - axis, 2))
        grid = grid.take(before, axis) + share * np.diff(grid, axis=axis).take(before, axis)
    return grid
