"""A spectrogram as a picture in which the background is flat, and small patches of it."""

import math

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ...fast.jit import kernel, kernel_input, subkernel, summing_kernel
from ...reference.types import Floats, Ints
from .powers import SILENT, Frames

# A picture is measured against one of these. The first is robust; the second sees fainter sounds.
CONTRASTS = ("peaks", "background")
PATCH = 5  # steps, and bands
# The background is measured anew for each block of steps, from so many steps on each side of it.
_BLOCK, _SURROUNDINGS = 128, 256
REACH = _BLOCK + _SURROUNDINGS
_QUIET = 0.3  # the quantile of a band's power that is taken for its background
_RANGE = 1e-9  # of the highest power: digital silence counts as a background this low
_PEAK_STEPS, _PEAK_SHARE = 12, 0.01
_LEAST_VARIANCE = 0.3  # of a patch, so that a flat one is not blown up


def strips(power: Frames, first: int, rows: Ints, contrast: str) -> Frames:
    """Return (rows, PATCH × bands): the log contrast in the PATCH steps around each row.

    `power` is steps × channels × bands, and begins with the recording's step `first`. The rows
    follow each other without a gap.
    """
    if not len(rows):
        return np.empty((0, PATCH * power.shape[2]), np.float32)
    starts = np.arange(rows[0] - (first + rows[0]) % _BLOCK, rows[-1] + 1, _BLOCK)
    noise = np.array([background(power[max(n - _SURROUNDINGS, 0) : n + REACH]) for n in starts])
    is_peaks = contrast == "peaks"
    shape = len(starts), _BLOCK + PATCH - 1, power.shape[1] if is_peaks else 1, power.shape[2]
    ratios, ratios_to = np.zeros(shape, power.dtype), _to_peaks if is_peaks else _to_background
    ratios_to(kernel_input(power, power.dtype), starts - PATCH // 2, noise, ratios)
    pictures = np.log(ratios).mean(axis=2).astype(np.float32, copy=False)
    by_row = sliding_window_view(pictures, PATCH, axis=1).swapaxes(2, 3)
    return by_row.reshape(len(starts) * _BLOCK, -1)[rows[0] - starts[0] :][: len(rows)]


def background(power: Frames) -> Frames:
    """Return the background (channels, bands): a low quantile of the power over its steps."""
    some = power[::2].transpose(1, 2, 0).copy()
    rank = int(_QUIET * (some.shape[2] - 1))
    some.partition(rank)
    floor = _RANGE * power.max(axis=0).max(axis=1)[:, None] + SILENT
    return np.asarray(np.maximum(some[..., rank], floor))


@kernel
def _to_background(power: Frames, starts: Ints, noise: Frames, out: Frames) -> None:
    """Write for each block's steps (1 + power / background) / 2, pooled over the channels.

    Each channel counts by its own background, so its unit does not matter.
    """
    channels, bands = power.shape[1:]
    for block, start in enumerate(starts):
        shares, whole = np.empty(channels, power.dtype), np.zeros(bands, power.dtype)
        for channel in range(channels):
            level = 0.0
            for band in range(bands):
                level += noise[block, channel, band]
            shares[channel] = 1 / level
            for band in range(bands):
                whole[band] += noise[block, channel, band] * shares[channel]
        for n in range(out.shape[1]):
            step, ratios = power[min(max(start + n, 0), len(power) - 1)], out[block, n, 0]
            for channel in range(channels):
                for band in range(bands):
                    ratios[band] += step[channel, band] * shares[channel]
            for band in range(bands):
                ratios[band] = (ratios[band] + whole[band]) / (whole[band] + whole[band])


@kernel
def _to_peaks(power: Frames, starts: Ints, noise: Frames, out: Frames) -> None:
    """Write each band's rise above its background, damping what is faint beside a nearby peak."""
    peaks = np.empty(out.shape[1] + 2 * _PEAK_STEPS, power.dtype)
    zero, one, last = power.dtype.type(0), power.dtype.type(1), len(power) - 1
    for block, start in enumerate(starts):
        for channel in range(power.shape[1]):
            quiet = noise[block, channel]
            for n in range(len(peaks)):
                peaks[n] = _excess(
                    power[min(max(start + n - _PEAK_STEPS, 0), last), channel], quiet
                )
            for n in range(out.shape[1]):
                row, peak = min(max(start + n, 0), last), peaks[n + _PEAK_STEPS]
                for near in range(row - start, row - start + 2 * _PEAK_STEPS + 1):
                    peak = max(peak, peaks[near])
                step, floor = power[row, channel], power.dtype.type(_PEAK_SHARE * peak)
                for band in range(len(step)):
                    rise = max(step[band] - quiet[band] - quiet[band], zero)
                    out[block, n, channel, band] = one + rise / (quiet[band] + floor)


@subkernel
def _excess(step: Floats, noise: Floats) -> float:
    """Return the most by which any band exceeds its background."""
    most = step.dtype.type(SILENT)
    for band in range(len(step)):
        most = max(most, step[band] - noise[band])
    return float(most)


def cut_patches(values: Floats) -> tuple[Floats, Floats]:
    """Return each strip's patches, one at every second band, and the strip's middle step.

    A patch holds its values with their mean and most of their contrast removed, then that mean, and
    then its place among the bands.
    """
    by_step = values.reshape(len(values), PATCH, values.shape[1] // PATCH)
    count = (by_step.shape[2] + 2 - PATCH) // 2 + 1
    patches = np.empty((len(values), count, PATCH**2 + 2), np.float32)
    _fill_patches(kernel_input(by_step, np.float32), patches)
    return patches.reshape(-1, patches.shape[2]), by_step[:, PATCH // 2]


@summing_kernel
def _fill_patches(strips: Floats, out: Floats) -> None:
    bands, size = strips.shape[2], PATCH * PATCH
    for row in range(len(strips)):
        for place in range(out.shape[1]):
            patch, total, squares = out[row, place], np.float32(0), np.float32(0)
            for band in range(PATCH):
                source = min(max(2 * place + band - 1, 0), bands - 1)
                for step in range(PATCH):
                    value = strips[row, step, source]
                    patch[band * PATCH + step] = value
                    total += value
                    squares += value * value
            mean = total / np.float32(size)
            factor = np.float32(1 / math.sqrt(squares / size - mean * mean + _LEAST_VARIANCE))
            for n in range(size):
                patch[n] = (patch[n] - mean) * factor
            patch[size], patch[size + 1] = mean, place
