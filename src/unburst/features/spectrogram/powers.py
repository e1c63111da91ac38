"""The power in bands of frequency within short windows, as the samples arrive."""

from collections.abc import Iterable, Iterator
from typing import Any, TypeAlias

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy import fft, ndimage, sparse

from ...fast.threads import pieces
from ...reference.types import Floats, Ints

Frames: TypeAlias = NDArray[Any]  # mostly time × bands

USABLE = 0.45  # of the sample rate: above it, recorders and resamplers fade out
SILENT = np.float32(1e-30)
LEAST_BATCH = 32  # steps that are described at a time
_FFT_VALUES = 2**17


class Bands:
    """For windows of `length` samples. Band i rises from edge i to i + 1, and falls to i + 2."""

    def __init__(self, edges: Floats, length: int, rate: float, least_size: int = 0) -> None:
        self._size = fft.next_fast_len(max(length, least_size), real=True)
        hann = np.sin(np.pi * (np.arange(length) + 0.5) / length) ** 2 / length
        self._taper = hann.astype(np.float32)
        hertz = fft.rfftfreq(self._size, 1 / rate)
        hertz = hertz[hertz <= edges[-1]]
        weights = (np.interp(hertz, three, [0, 1, 0]) for three in sliding_window_view(edges, 3))
        # Unlike a dense product, a sparse one rounds alike however many windows come at once.
        self._bank = sparse.vstack([sparse.csr_array([np.float32(w / w.sum())]) for w in weights])

    def power(self, windows: Frames) -> Frames:
        """Channels × windows × samples -> windows × bands. The windows are overwritten.

        Channels add their power, since mixing them might cancel it.
        """
        windows -= windows.mean(axis=2, keepdims=True)
        windows *= self._taper
        spectra = fft.rfft(windows, self._size)[..., : self._bank.shape[1]]
        return np.transpose(self._bank @ (spectra.real**2 + spectra.imag**2).sum(axis=0).T)

    def power_by_channel(self, windows: Frames) -> Frames:
        """As `power`, but windows × channels × bands."""
        return np.stack([self.power(channel[None]) for channel in windows], axis=1)


def sliding_windows(
    chunks: Iterable[Frames], length: int, hop: float, done: int = 0
) -> Iterator[Iterator[Frames]]:
    """For each chunk, the windows that it completes, in batches of channels × windows × samples.

    Window k begins at the sample nearest to k × `hop`. The chunks begin with window `done`.
    """
    held: list[Frames] = []
    first = end = round(done * hop)
    for chunk in filter(len, chunks):
        held.append(chunk.T)
        end += len(chunk)
        if end < round(done * hop) + length:
            continue
        samples = np.hstack(held)
        starts = np.rint(np.arange(done, (end - length) / hop + 2) * hop).astype(int)
        starts = starts[starts + length <= end] - first
        views = sliding_window_view(samples, length, axis=1)
        batches = pieces(len(starts), _FFT_VALUES // (length * len(samples)))
        yield (np.ascontiguousarray(views[:, starts[batch]]) for batch in batches)
        done += len(starts)
        held, first = [samples[:, starts[-1] :]], first + int(starts[-1])


def in_context(
    blocks: Iterable[Frames], reach: int, done: int = 0
) -> Iterator[tuple[int, Frames, Ints]]:
    """The number of a first frame, frames, and the rows that are new and have their context.

    That is `reach` frames on each side, or as many as the recording has. Rows begin at `done`.
    """
    held, first = None, 0
    for block in blocks:
        held = block if held is None else np.concatenate([held, block])
        if (ready := len(held) - reach) >= done + LEAST_BATCH:
            yield first, held, np.arange(done, ready)
            dropped = max(ready - reach, 0)
            held, first, done = held[dropped:], first + dropped, ready - dropped
    if held is not None:
        yield first, held, np.arange(done, len(held))


def loudest(power: Frames, steps: int) -> Frames:
    """(T, 1): the highest power of any band within so many steps."""
    return ndimage.maximum_filter1d(power.max(axis=1, initial=SILENT), 2 * steps + 1)[:, None]


def stacked(x: Frames, rows: Ints, offsets: Ints) -> Frames:
    """For each of these rows, the rows at these offsets from it, side by side."""
    picked = x.take(rows[:, None] + offsets, axis=0, mode="clip")
    return picked.reshape(len(rows), len(offsets) * x.shape[1])
