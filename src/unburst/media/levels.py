"""Where each channel's values lie, and how much they vary, in short blocks of rows."""

import numpy as np

from ..reference.types import Floats
from .blocks import Blocks

BLOCK_ROWS = 32
_SAMPLE_VALUES, _SAMPLE_BLOCKS = 2**14, 32  # a file's sample has this many, whichever is more


def levels_of(blocks: Floats) -> Floats:
    """Return (blocks, 3, C): each block's 10th and 90th percentile, and its standard deviation."""
    ordered, tail = np.sort(blocks.transpose(0, 2, 1).copy()), blocks.shape[1] // 10
    spread = (ordered - ordered[..., :1]).std(axis=-1)  # exactly 0 if it is constant
    return np.stack([ordered[..., tail], ordered[..., -1 - tail], spread], axis=1)


class LevelTally:
    """A recording's extremes, and the levels of a bounded, evenly spaced `sample` of blocks."""

    def __init__(self, channels: int) -> None:
        self.low, self.high = np.full(channels, np.inf), np.full(channels, -np.inf)
        self.sample: Floats = np.empty((0, 3, channels))
        self._blocks, self._count, self._stride = Blocks(BLOCK_ROWS), 0, 1

    def add(self, values: Floats) -> None:
        if len(blocks := self._blocks.push(values)):
            self._note(levels_of(blocks))

    def finish(self) -> None:
        if self._blocks.waiting and not self._count:
            self._note(levels_of(self._blocks.rest()))
        self._blocks = Blocks(BLOCK_ROWS)

    def _note(self, levels: Floats) -> None:
        self.low = np.minimum(self.low, levels[:, 0].min(axis=0))
        self.high = np.maximum(self.high, levels[:, 1].max(axis=0))
        sample = np.concatenate([self.sample, levels[-self._count % self._stride :: self._stride]])
        self._count += len(levels)
        while len(sample) > max(_SAMPLE_VALUES // len(self.low), _SAMPLE_BLOCKS):
            sample, self._stride = sample[::2].copy(), 2 * self._stride
        self.sample = sample
