"""Descriptors from sound: patches of a spectrogram, relative to the sound around them."""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self, TypeAlias

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy import fft, ndimage, sparse

from ..datasets.descriptors import Descriptors
from ..datasets.errors import InputError, whole_number
from ..fast.threads import parallel_map, pieces
from ..media.audio import Sound
from ..reference import checks
from ..reference.types import Floats
from .base import BATCH, Extractor, Scale, saved_scale, working_rate

Frames: TypeAlias = NDArray[np.float32]  # time × bands

_MOST_BANDS, _LEAST_BANDS = 48, 8
_WINDOWS_PER_EVENT, _STEPS_PER_WINDOW = 6, 4
_CYCLES_PER_WINDOW = 256  # of the band's top, for whole files
_LEAST_WINDOW, _MOST_WINDOW = 32, 2**21  # samples
_USABLE = 0.45  # of the sample rate: above it, recorders and resamplers fade out
_SILENT = np.float32(1e-30)
_FFT_VALUES = 2**18
_PATCH = np.arange(-7, 8, 2)  # steps from a descriptor's position to its frames
_BACKGROUND = 769


@dataclass(frozen=True)
class Spectrogram(Extractor):
    """The power in bands from `low` to `high` Hz, within `window` seconds, every `step` seconds.

    Each file is analysed at its own sample rate. Only ratios of powers enter a descriptor.
    """

    name: ClassVar[str] = "spectrogram"
    kind: ClassVar[str] = "sound"

    window: float = 0.025
    step: float = 0.01
    low: float = 40.0
    high: float = 7200.0
    bands: int = _MOST_BANDS
    whole_files: bool = False  # describe the background too, since it may be the class

    def adapted(self, media: Sequence[Sound], scale: Scale | None) -> Self:
        rate = working_rate([sound.rate for sound in media])
        usual = float(np.median([sound.duration for sound in media]))
        longest = (scale.seconds if scale else usual / 2) / _WINDOWS_PER_EVENT
        longest = min(max(longest, _LEAST_WINDOW / rate), _MOST_WINDOW / rate)
        window = longest if scale else min(longest, 4096 / rate)
        low, high = _active_band(media, self._with(window, 0, _USABLE * rate, 96), rate)
        if scale is None:
            window = min(longest, _CYCLES_PER_WINDOW / high)
        step = window / (_STEPS_PER_WINDOW if scale else 2)
        return replace(self._with(window, low, high), step=step, whole_files=scale is None)

    def _with(self, window: float, low: float, high: float, most: int = _MOST_BANDS) -> Self:
        low = max(min(low, high - (_LEAST_BANDS + 1) / window), 0.5 / window)
        bands = min(max(int((high - low) * window) - 1, 1), most)
        return replace(self, window=window, step=window, low=low, high=high, bands=bands)

    def check(self, media: Sound) -> None:
        if media.rate < 2 * self.high:
            raise InputError(f"{media.name}: too slow")

    def extract(self, media: Sound) -> Iterator[Descriptors]:
        for first, power, rows in _in_context(self.powers(media), self._reach):
            peak = ndimage.maximum_filter1d(power.max(axis=1), 31)[:, None]
            level = np.log(power / np.maximum(peak, _SILENT) + np.float32(1e-4))
            at = np.arange(rows.start, rows.stop)[::2]
            x = level[(at[:, None] + _PATCH).clip(0, len(level) - 1)].reshape(len(at), -1)
            yield Descriptors(
                {"patch": x}, ((first + at) * self.step + self.window / 2)[:, None], "t"
            )

    _reach = 32

    @property
    def widths(self) -> dict[str, int]:
        return {"patch": len(_PATCH) * self.bands}

    @property
    def period(self) -> float:
        return 2 * self.step

    @property
    def edges(self) -> Floats:
        """Band i rises from edge i to edge i + 1, and falls to edge i + 2.

        They are spaced by equal ratios, but no closer than the window can tell apart.
        """
        closest = self.low + np.arange(self.bands + 2) / self.window
        return np.maximum(np.geomspace(self.low, self.high, self.bands + 2), closest)

    def powers(self, sound: Sound) -> Iterator[Frames]:
        """The spectrogram. Channels add their power, since mixing them may cancel a sound."""
        length = round(self.window * sound.rate)
        size = fft.next_fast_len(length, real=True)
        taper = (np.sin(np.pi * (np.arange(length) + 0.5) / length) ** 2 / length).astype("f4")
        hertz = (
            np.arange(min(size // 2, int(self.edges[-1] * size / sound.rate)) + 1)
            * sound.rate
            / size
        )
        triangles = (
            np.interp(hertz, three, [0, 1, 0]) for three in sliding_window_view(self.edges, 3)
        )
        bank = sparse.vstack([sparse.csr_array((w / w.sum())[None], dtype="f4") for w in triangles])
        for x in _windows(sound.chunks(), length, self.step * sound.rate):
            x -= x.mean(axis=2, keepdims=True)
            x *= taper
            spectra = fft.rfft(x, size)[..., : len(hertz)]
            yield (bank @ (spectra.real**2 + spectra.imag**2).sum(axis=0).T).T


def _windows(chunks: Iterable[Frames], length: int, hop: float) -> Iterator[Frames]:
    """Channels × windows × samples. Window k begins at the sample nearest to k × `hop`."""
    held: list[Frames] = []
    first = end = done = 0
    for chunk in chunks:
        held.append(chunk.T)
        end += len(chunk)
        if end < round(done * hop) + length:
            continue
        samples = np.concatenate([part for part in held if part.size], axis=1)
        starts = np.rint(np.arange(done, (end - length) / hop + 2) * hop).astype(int)
        starts = starts[starts + length <= end] - first
        views = sliding_window_view(samples, length, axis=1)
        for part in pieces(len(starts), _FFT_VALUES // (length * len(samples))):
            yield np.ascontiguousarray(views[:, starts[part]])
        done += len(starts)
        held, first = [samples[:, starts[-1] :]], first + starts[-1]


def _in_context(blocks: Iterable[Frames], reach: int) -> Iterator[tuple[int, Frames, slice]]:
    """The number of a first frame, frames, and those of them that are new and have their context.

    That is `reach` frames on each side, or as many as the recording has.
    """
    held, first, done = None, 0, 0
    for block in blocks:
        held = block if held is None else np.concatenate([held, block])
        if (ready := len(held) - reach) > done:
            yield first, held, slice(done, ready)
            dropped = max(ready - reach, 0)
            held, first, done = held[dropped:], first + dropped, ready - dropped
    if held is not None:
        yield first, held, slice(done, len(held))


def _active_band(media, survey, rate):
    return survey.low, survey.high
