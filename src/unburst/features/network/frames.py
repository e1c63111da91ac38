"""A network's tokens of a few frames of a video, as descriptors in space and time."""

import itertools
import math
import statistics
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from ...datasets.descriptors import Descriptors
from ...media.base import Frame, Media
from ...media.video import Video
from ...runtime.cache import Arrays
from ..base import Scale, saved_scale, working_rate
from ..parts import part_at
from .tokens import LARGEST_SIDE, LEAST_SMALL_BOX, Tokens, rounded

_SIDE, _MOST_ZOOM = 196, 2
_FRAMES_PER_CLIP, _MOST_FRAMES_PER_CLIP, _AMPLE_STEP = 3, 16, 2.0
_FRAMES_PER_SHORT_EVENT, _FRAMES_PER_PART = 1.5, 16
_GOLDEN = (5**0.5 - 1) / 2


@dataclass(frozen=True)
class VideoTokens(Tokens):
    """Of one frame in each `step` seconds. Its tokens are spread evenly over that time."""

    name, kind = "video tokens", "video"

    zoom: float = _SIDE
    step: float = 1.0

    def adapted(self, media: Sequence[Media], scale: Scale | None) -> Self:
        shortest = 1 / working_rate([each.rate for each in media])
        if scale is None:
            usual = statistics.median(each.duration for each in media)
            step = min(usual / _FRAMES_PER_CLIP, max(_AMPLE_STEP, usual / _MOST_FRAMES_PER_CLIP))
            return replace(self, step=rounded(max(step, shortest), 2))
        most = min(_MOST_ZOOM * statistics.median(each.side for each in media), LARGEST_SIDE)
        zoom = max(_SIDE, min(rounded(LEAST_SMALL_BOX / (scale.side or 1), 4), most))
        step = rounded(max(scale.seconds / _FRAMES_PER_SHORT_EVENT, shortest), 2)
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

        # Multiples of the golden ratio give any stretch of time tokens from all over the picture.
        shares = (np.arange(math.prod(grid) * self.finer**2) + 0.5) * _GOLDEN % 1
        order, key = np.argsort(shares), (self.step, side, media.decoding)
        for number, tokens, summary in self._kept(media, key, run, part):
            start = int(number) * self.step
            end = min(start + self.step, max(media.end, start))
            found = self._placed(tokens, summary, media).take(order)
            positions = np.column_stack([found.positions, start + (end - start) * shares[order]])
            yield Descriptors(found.channels, positions, "xyt", reached=end)

    def _frames(self, media: Video, side: int, first: int) -> Iterator[tuple[int, Frame]]:
        """From the `first` step on, each one's number and the frame nearest to its middle."""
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
