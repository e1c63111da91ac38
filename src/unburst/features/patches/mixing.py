"""Mixing hundreds of channels into a few, so that a patch has room for its steps in time."""

from collections.abc import Callable, Iterable
from typing import TypeAlias

import numpy as np

from ...media.blocks import Blocks
from ...media.sequence import Sequence
from ...reference.types import Floats
from .saved_numbers import numbers_in

Read: TypeAlias = Callable[[Sequence], Iterable[Floats]]  # chunks (T, C)

MIXED_CHANNELS = 40
_MOST_FILES, _SAMPLE_ROWS, _SAMPLE_VALUES = 256, 20_000, 2**24
_RUN = 4  # frames, over which noise averages out and events do not


def learn_mixing(media: list[Sequence], read: Read, channels: int) -> Floats:
    """(MIXED_CHANNELS or fewer, C): the main components of the standardized channels.

    They are turned so that each result holds some of all. Left apart, the faint ones would count
    as much as the strong ones once descriptors are standardized.
    """
    from scipy.fft import dct  # these are slow to import, and prediction needs neither
    from sklearn.utils.extmath import randomized_svd

    runs = sample_runs(media, read, channels)
    runs -= runs.mean(axis=(0, 1))
    deviation = runs.std(axis=(0, 1))
    varies = deviation > 1e-12 * deviation.max()
    per_unit = np.divide(1, deviation, out=np.zeros_like(deviation), where=varies)
    rows = np.vstack([runs[:, 0], runs.sum(axis=1)]) * per_unit
    axes = randomized_svd(rows, min(MIXED_CHANNELS, *rows.shape), random_state=0)[2]
    mixing: Floats = dct(axes * per_unit, type=4, norm="ortho", axis=0)
    return mixing


def sample_runs(media: list[Sequence], read: Read, channels: int) -> Floats:
    """Evenly spaced runs of frames: (runs, _RUN, C)."""
    media = media[:: -(-len(media) // _MOST_FILES)]
    wanted = min(_SAMPLE_ROWS, _SAMPLE_VALUES // channels)
    stride = 1 + int(sum(each.duration * each.rate for each in media) / wanted)
    found, blocks, count = list[Floats](), Blocks(_RUN), 0
    for each in media:
        for values in read(each):
            runs = blocks.push(values)
            found.append(runs[-count % stride :: stride].copy())
            count += len(runs)
    return np.concatenate(found) if count else np.zeros((1, _RUN, channels))


def from_text(text: str, channels: int) -> Floats:
    if len(mixing := numbers_in(text, channels)) > MIXED_CHANNELS:
        raise ValueError("its mixing of channels is damaged")
    return mixing
