"""The power spectra of many short windows. Each lane of a vector holds one window.

That is several times faster than a library's transform, which vectorizes a few windows at most.
"""

import bisect

import numpy as np

from ...fast.jit import kernel, kernel_input, subkernel
from ...fast.jit.simd import aligned_zeros, load, spread, store, total
from ...fast.jit.wide import WIDE_BYTES, load_clipped, padded, transpose, width
from ...reference.types import Floats, Ints

_RADICES = 4, 2, 3, 5
_MOST_IN_LANES = 2**12  # samples: a vector of longer windows would not fit in the processor's cache
_SIZES = sorted(2**a * 3**b * 5**c for a in range(32) for b in range(20) for c in range(14))


class Fourier:
    """Transforms windows of `length` samples, after removing their mean and a Hann taper.

    They are padded with zeros to `size`, the next product of 2, 3 and 5 from `least_size` on.
    """

    def __init__(self, length: int, least_size: int = 0) -> None:
        self.size = _SIZES[bisect.bisect_left(_SIZES, max(length, least_size, 2))]
        hann = np.sin(np.pi * (np.arange(length) + 0.5) / length) ** 2 / length
        self._length, self._taper = length, padded(hann, np.float32)
        angles = -2 * np.pi * np.arange(min(self.size, _MOST_IN_LANES)) / self.size
        self._twiddles = np.column_stack([np.cos(angles), np.sin(angles)])
        radices, rest = [], self.size
        for radix in _RADICES:
            while rest % radix == 0:
                radices.append(radix)
                rest //= radix
        self._radices = np.array(radices)

    def power(self, samples: Floats, starts: Ints, bins: int) -> Floats:
        """Return the power (bins, windows) of one channel's windows that begin at `starts`."""
        dtype = samples.dtype
        if self.size > _MOST_IN_LANES:
            windows = np.stack([samples[start : start + self._length] for start in starts])
            windows -= windows.mean(axis=1, keepdims=True)
            windows *= self._taper[: self._length]
            spectra = np.fft.rfft(windows, self.size)[:, :bins].T
            return np.ascontiguousarray(spectra.real**2 + spectra.imag**2)
        lanes = WIDE_BYTES // dtype.itemsize
        out = np.empty((bins, len(starts) + -len(starts) % lanes), dtype)
        rows = aligned_zeros((lanes, len(self._taper)), dtype)
        # Two stages take turns, each with its real and imaginary parts.
        stages = aligned_zeros((2, 2, self.size + len(self._taper), lanes), dtype)
        plan = self._radices, self._twiddles.astype(dtype), self._taper.astype(dtype), self._length
        _power(kernel_input(samples, dtype), starts, *plan, rows, stages, out)
        return out[:, : len(starts)]


@kernel
def _power(
    samples: Floats,
    starts: Ints,
    radices: Ints,
    twiddles: Floats,
    taper: Floats,
    length: int,
    rows: Floats,
    stages: Floats,
    out: Floats,
) -> None:
    lanes, size = width(samples), len(twiddles)
    for first in range(0, len(starts), lanes):
        for lane in range(min(lanes, len(starts) - first)):
            start = starts[first + lane]
            _taper(samples[start : start + length], taper, rows[lane])
        for column in range(0, len(taper), lanes // 2):
            for lane in range(0, lanes, lanes // 2):
                transpose(rows, lane, column, stages[0, 0], lane)
        for column in range(length, size):
            store(stages, (0, 0, column, 0), spread(samples.dtype.type(0), lanes))
        done, turn = 1, 0
        for radix in radices:
            _combine(stages[turn], done, radix, twiddles, len(out), stages[1 - turn])
            done, turn = done * radix, 1 - turn
        for k in range(len(out)):
            real, imaginary = (
                load(stages, (turn, 0, k, 0), lanes),
                load(stages, (turn, 1, k, 0), lanes),
            )
            store(out, (k, first), real * real + imaginary * imaginary)


@subkernel
def _taper(window: Floats, taper: Floats, out: Floats) -> None:
    lanes = width(window)
    sums = spread(window.dtype.type(0), lanes)
    for n in range(0, len(window), lanes):
        sums = sums + load_clipped(window, (n,), lanes)
    mean = window.dtype.type(total(sums) / len(window))
    for n in range(0, len(window), lanes):
        store(out, (n,), (load_clipped(window, (n,), lanes) - mean) * load(taper, (n,), lanes))


@subkernel
def _combine(
    short: Floats, length: int, radix: int, twiddles: Floats, wanted: int, long: Floats
) -> None:
    """Combine every `radix` transforms of this length into one, as a stage of the FFT.

    The samples are real, so the upper half of a transform mirrors the lower, and is left out.
    """
    lanes, size = width(short), len(twiddles)
    count, zero = size // (length * radix), spread(short.dtype.type(0), lanes)
    bins, new_bins = length // 2 + 1, length * radix // 2 + 1
    for transform in range(count):
        wrapped = 0  # k modulo the length
        for k in range(min(new_bins, wanted)):
            is_mirrored = wrapped >= bins
            sign = short.dtype.type(-1 if is_mirrored else 1)
            row = transform * bins + (length - wrapped if is_mirrored else wrapped)
            real = load(short, (0, row, 0), lanes)
            imaginary = load(short, (1, row, 0), lanes) * sign if length > 1 else zero
            angle = 0
            for _ in range(1, radix):
                row, angle = row + count * bins, angle + k * count
                angle = angle - size if angle >= size else angle
                cosine, sine = twiddles[np.uint64(angle), 0], twiddles[np.uint64(angle), 1]
                part = load(short, (0, row, 0), lanes)
                real, imaginary = real + part * cosine, imaginary + part * sine
                if length > 1:
                    part = load(short, (1, row, 0), lanes)
                    real, imaginary = (
                        real - part * (sign * sine),
                        imaginary + part * (sign * cosine),
                    )
            store(long, (0, transform * new_bins + k, 0), real)
            store(long, (1, transform * new_bins + k, 0), imaginary)
            wrapped = wrapped + 1 if wrapped + 1 < length else 0
