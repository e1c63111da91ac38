"""The power in bands of frequency within short windows, as the samples arrive."""

from collections.abc import Iterable, Iterator
from typing import Any, TypeAlias

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from ...fast.jit import kernel, kernel_input
from ...fast.threads import pieces
from ...reference.types import Floats, Ints
from .fourier import Fourier

Frames: TypeAlias = NDArray[Any]  # mostly time × bands

USABLE = 0.45  # of the sample rate: above it, recorders and resamplers fade out
SILENT = np.float32(1e-30)
LEAST_BATCH = 32  # steps that are described at a time
_SAMPLES_AT_A_TIME = 2**20  # in all the windows that are transformed together


class Bands:
    """Triangular filters for windows of `length` samples. Band i spans edges i to i + 2."""

    def __init__(self, edges: Floats, length: int, rate: float, least_size: int = 0) -> None:
        self._fourier = Fourier(length, least_size)
        hertz = np.fft.rfftfreq(self._fourier.size, 1 / rate)
        hertz = hertz[hertz <= edges[-1]]
        bank = np.array([np.interp(hertz, its, [0, 1, 0]) for its in sliding_window_view(edges, 3)])
        self._shape, self._pairs = bank.shape, np.argwhere(bank)
        self._weights = (bank / bank.sum(axis=1, keepdims=True))[bank > 0].astype(np.float32)

    def power(self, samples: Frames, starts: Ints) -> Frames:
        """Return the power (windows, channels, bands) of the windows that begin at `starts`."""
        bands, bins = self._shape
        power = np.zeros((len(samples), bands, len(starts)), samples.dtype)
        for batch in pieces(len(starts), _SAMPLES_AT_A_TIME // self._fourier.size):
            for channel, out in zip(samples, power, strict=True):
                spectra = kernel_input(self._fourier.power(channel, starts[batch], bins), out.dtype)
                _add_to_bands(spectra, self._pairs, self._weights, batch.start, out)
        return np.ascontiguousarray(power.transpose(2, 0, 1))


@kernel
def _add_to_bands(spectra: Frames, pairs: Ints, weights: Floats, first: int, out: Frames) -> None:
    """Add spectra to their bands. Unlike a matrix product, it rounds alike for any batch size."""
    for n in range(len(pairs)):
        band, spectrum, weight = out[pairs[n, 0], first:], spectra[pairs[n, 1]], weights[n]
        for window in range(len(spectrum)):
            band[window] += weight * spectrum[window]


def sliding_windows(
    chunks: Iterable[Frames], length: int, hop: float, done: int = 0
) -> Iterator[tuple[Frames, Ints]]:
    """Yield samples (channels, samples), and the starts of the new complete windows in them.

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
        starts = np.rint(np.arange(done, (end - length) / hop + 2) * hop).astype(np.int64)
        starts = starts[starts + length <= end] - first
        yield samples, starts
        done += len(starts)
        held, first = [samples[:, starts[-1] :]], first + int(starts[-1])


def in_context(
    blocks: Iterable[Frames], reach: int, done: int = 0
) -> Iterator[tuple[int, Frames, Ints]]:
    """Yield runs of frames as (number of the first frame, frames, rows that are now ready).

    A row is ready once it has `reach` frames on each side, or all that the recording has. The rows
    before `done` are only context.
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


def stacked(x: Frames, rows: Ints, offsets: Ints) -> Frames:
    """Return x[row + offset] for all `offsets` side by side, with one line for each of `rows`."""
    picked = x.take(rows[:, None] + offsets, axis=0, mode="clip")
    return picked.reshape(len(rows), len(offsets) * x.shape[1])
