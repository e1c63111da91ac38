"""Descriptors that need no extracting, in a file or in memory."""

import json
import math
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np

from ..datasets.descriptor_files import (
    check_axes,
    fit_shape,
    infer_axes,
    place,
    read_descriptors,
    settle_axes,
)
from ..datasets.descriptors import Descriptors, descriptor_source
from ..datasets.reading import Reading
from ..reference import checks
from ..runtime.errors import InputError
from .base import Media


@dataclass(eq=False, kw_only=True)
class Ready(Media):
    """Descriptors from another program or from `extract`. Its chunks keep their stored units."""

    kind = "descriptors"

    axes: str | None = None  # of a plain array
    stride: float | None = None
    arrays: Iterable[Any] = ()

    @classmethod
    def from_file(cls, path: Path, reading: Reading) -> Self:
        axes, rate = settle_axes([path], reading.axes), _noted_rate(path) or reading.rate or 0.0
        return cls(name=str(path), path=path, rate=rate, axes=axes, stride=reading.stride)

    @classmethod
    def from_chunks(cls, name: str, chunks: Iterable[Any], reading: Reading) -> Self:
        axes, rate = reading.axes and check_axes(reading.axes), reading.rate or 0.0
        ready = cls(name=name, rate=rate, axes=axes, stride=reading.stride)
        arrays = map(ready._checked, chunks)
        if isinstance(chunks, list):
            ready.arrays = list(arrays)
        elif axes != "tc":
            raise InputError(f"{name}: a stream's descriptors must have the axes tc, not {axes}")
        else:
            ready.arrays, ready.end = arrays, math.inf
        return ready

    def chunks(self) -> Iterator[Descriptors]:
        if self.path:
            yield from read_descriptors(self.path, self.axes)
            return
        frames = 0
        for x in self.arrays:
            axes = self.axes or infer_axes({Path(self.name): x.shape})
            if not x.size:
                x = np.empty((0,) * len(axes))
            x = x.reshape(fit_shape(Path(self.name), x.shape, axes))
            yield place(x, axes, x.shape, 0, frames)
            frames += len(x)
        if self.end == math.inf:
            self.end = frames / self.rate

    def place_on(self, axes: str) -> None:
        """Set `end` and `size`, so that the descriptors can be searched along these axes."""
        if "t" in axes and not self.rate:
            raise InputError(f"{self.name}: states no frames a second; give them with --rate")
        if self.end == math.inf:
            return
        first = next(self.chunks())
        if not set(axes) <= set(first.axes):
            raise InputError(
                f"{self.name}: its descriptors have positions in {first.axes or 'no axis'}, and "
                f"{axes} are needed; name an array's axes with --axes, such as tc, chw or tchw"
            )
        extent = dict(zip(first.axes, first.extent * self._units(first.axes), strict=True))
        self.end = float(extent.get("t", 0)) if "t" in axes else 0.0
        self.size = round(extent.get("x", 0)), round(extent.get("y", 0))

    def placed(self) -> Iterator[Descriptors]:
        """Yield the descriptors with their positions in seconds and pixels."""
        for channels, positions, axes, *_ in self.chunks():
            yield Descriptors(channels, positions * self._units(axes), axes)

    def _units(self, axes: str) -> Any:
        return np.array([1 / (self.rate or 1) if a == "t" else self.stride or 1 for a in axes])

    def _checked(self, content: Any) -> Any:
        try:
            x = checks.finite(self.name, np.empty(0) if content is None else content)
        except ValueError as error:
            raise InputError(str(error)) from None
        if x.shape != (0,) and x.ndim != 2 and not self.axes:
            raise InputError(
                f"{self.name}: has shape {x.shape}; give files, or arrays (N, d) of descriptors"
            )
        return x if x.ndim > 1 else x.reshape(min(len(x), 1), len(x))


def _noted_rate(path: Path) -> float:
    """Return the rate that `unburst extract` recorded, or 0 if that is missing or was capped."""
    with suppress(LookupError, TypeError, ValueError, AttributeError, RecursionError):
        note = json.loads(descriptor_source(path) or "null")
        rate = note.get("rate") or next(rate for rate in (*note["frame_rates"], 0) if rate < 30)
        return checks.number("rate", rate, 0, 1e30)
    return 0.0
