"""Descriptors that another program made, which need no extracting."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

from ..datasets.descriptor_files import check_axes
from ..datasets.reading import Reading
from ..media.ready import Ready
from .base import Extractor, Scale, check_rate, saved_scale, working_rate


@dataclass(frozen=True)
class AsGiven(Extractor):
    """Remembers how the training files were read, so that new ones are read the same way.

    `axes` and `stride` place the rows of plain arrays. `rate` is set only for events in time.
    """

    name, kind, dimensions = "ready", "descriptors", 64

    axes: str | None = None
    stride: float | None = None
    rate: float = 0.0

    def adapted(self, media: Sequence[Ready], scale: Scale | None) -> Self:
        axes = next((each.axes for each in media if each.axes), None)
        rate = working_rate([each.rate for each in media]) if scale and scale.seconds else 0.0
        return replace(self, axes=axes, stride=media[0].stride, rate=rate)

    def reading(self, given: Reading) -> Reading:
        return replace(given, axes=given.axes or self.axes, stride=given.stride or self.stride)

    def check(self, media: Ready) -> None:
        if media.rate:
            check_rate(media.name, media.rate, self.rate)

    def check_saved(self, name: str, theirs: Extractor) -> None:
        """Accept descriptors from any extractor."""

    @property
    def period(self) -> float:
        return 1 / self.rate if self.rate else 0.0

    def count(self, media: Ready) -> float:
        return 0.0

    def least_cell(self, media: Ready) -> float:
        return self.stride or 1.0

    @classmethod
    def from_settings(cls, saved: dict[str, Any]) -> Self:
        axes, stride, rate = saved["axes"], saved.get("stride"), saved.get("rate")
        return cls(
            None if axes is None else check_axes(axes),
            saved_scale("stride", stride) if stride else None,
            saved_scale("rate", rate) if rate else 0.0,
        )

    def __str__(self) -> str:
        if not self.rate:
            return "ready descriptors"
        return f"ready descriptors at {self.rate:g} frames a second"
