"""Mixing hundreds of channels into a few, so that a patch has room for its steps in time."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Self, TypeAlias

import numpy as np

from ...media.blocks import Blocks
from ...media.sequence import Sequence
from ...reference.types import Floats
from ..base import saved_singles
from .stacking import Frames

Read: TypeAlias = Callable[[Sequence], Iterable[Floats]]  # chunks (T, C)

_MIXED_CHANNELS = 40
_MOST_FILES, _SAMPLE_ROWS, _SAMPLE_VALUES = 256, 20_000, 2**24
_RUN = 4  # frames, over which noise averages out and events do not


@dataclass(frozen=True, eq=False)
class Mixing:
    matrix: Floats  # (mixed channels, channels), in float32

    @classmethod
    def from_settings(cls, saved: dict[str, Any], channels: int) -> Self:
        matrix = saved_singles("mixing", saved["matrix"])
        if matrix.shape[1:] != (channels,) or not 0 < len(matrix) <= _MIXED_CHANNELS:
            raise ValueError("its mixing of channels is damaged")
        return cls(matrix)

    def apply(self, frames: Iterable[Frames]) -> Iterator[Frames]:
        matrix = self.matrix.astype(np.float64).T
        return (each._replace(values=each.values @ matrix) for each in frames)


def learn_mixing(media: list[Sequence], read: Read, channels: int) -> Mixing:
    """Find the principal components of the standardized channels, and rotate them.

    After the rotation, each mixed channel holds some of every component. Without it, the faint
    components would count as much as the strong ones once descriptors are standardized.
    """
    from scipy.fft import dct  # these are slow to import, and prediction needs neither
    from sklearn.utils.extmath import randomized_svd

    runs = sample_runs(media, read, channels)
    runs -= runs.mean(axis=(0, 1))
    deviation = runs.std(axis=(0, 1))
    varies = deviation > 1e-12 * deviation.max()
    per_unit = np.divide(1, deviation, out=np.zeros_like(deviation), where=varies)
    rows = np.vstack([runs[:, 0], runs.sum(axis=1)]) * per_unit
    axes = randomized_svd(rows, min(_MIXED_CHANNELS, *rows.shape), random_state=0)[2]
    return Mixing(dct(axes * per_unit, type=4, norm="ortho", axis=0).astype(np.float32))


def sample_runs(media: list[Sequence], read: Read, channels: int) -> Floats:
    """Return evenly spaced runs of frames, as (runs, _RUN, C)."""
    media = media[:: math.ceil(len(media) / _MOST_FILES)]
    wanted = min(_SAMPLE_ROWS, _SAMPLE_VALUES // channels)
    stride = 1 + int(sum(each.duration * each.rate for each in media) / wanted)
    found, blocks, count = list[Floats](), Blocks(_RUN), 0
    for each in media:
        for values in read(each):
            runs = blocks.push(values)
            found.append(runs[-count % stride :: stride].copy())
            count += len(runs)
    return np.concatenate(found) if count else np.zeros((1, _RUN, channels))
