"""Mixing hundreds of channels into a few, so that a patch has room for its steps in time."""

import base64

import numpy as np
from scipy.fft import dct
from sklearn.utils.extmath import randomized_svd

from ...media.blocks import Blocks
from ...media.sequence import Sequence
from ...reference.types import Floats

MIXED_CHANNELS = 40
_MOST_FILES, _SAMPLE_ROWS, _SAMPLE_VALUES = 256, 20_000, 2**24
_RUN = 4  # frames, over which noise averages out and events do not


def learn_mixing(media: list[Sequence], channels: tuple[str, ...]) -> Floats:
    """(MIXED_CHANNELS or fewer, C): the main components of the standardized channels.

    They are turned so that each result holds some of all. Left apart, the faint ones would count
    as much as the strong ones once descriptors are standardized.
    """
    runs = _sample(media[:: -(-len(media) // _MOST_FILES)], channels)
    runs -= runs.mean(axis=(0, 1))
    deviation = runs.std(axis=(0, 1))
    varies = deviation > 1e-12 * deviation.max()
    per_unit = np.divide(1, deviation, out=np.zeros_like(deviation), where=varies)
    rows = np.vstack([runs[:, 0], runs.sum(axis=1)]) * per_unit
    axes = randomized_svd(rows, min(MIXED_CHANNELS, *rows.shape), random_state=0)[2]
    mixing: Floats = dct(axes * per_unit, type=4, norm="ortho", axis=0)
    return mixing


def _sample(media: list[Sequence], channels: tuple[str, ...]) -> Floats:
    """Evenly spaced runs of frames: (runs, _RUN, C)."""
    wanted = min(_SAMPLE_ROWS, _SAMPLE_VALUES // len(channels))
    stride = 1 + int(sum(each.duration * each.rate for each in media) / wanted)
    found, blocks, count = list[Floats](), Blocks(_RUN), 0
    for each in media:
        for (_, values), _ in each.read(channels):
            runs = blocks.push(values)
            found.append(runs[-count % stride :: stride].copy())
            count += len(runs)
    return np.concatenate(found) if count else np.zeros((1, _RUN, len(channels)))


def as_text(mixing: Floats) -> str:
    """A model's settings are JSON, in which a list of numbers would take four times the room."""
    return base64.b64encode(mixing.astype("<f4").tobytes()).decode()


def from_text(text: str, channels: int) -> Floats:
    mixing = np.frombuffer(base64.b64decode(text), "<f4").reshape(-1, channels)
    if not 0 < len(mixing) <= MIXED_CHANNELS or not np.isfinite(mixing).all():
        raise ValueError("its mixing of channels is damaged")
    return mixing.astype(np.float64)
