"""A spectrogram as a picture in which the background is flat, and small patches of it."""

import math

import numpy as np

from ...fast.jit import kernel_input, summing_kernel
from ...reference.types import Floats, Ints
from .powers import SILENT, Frames, loudest, stacked

# What a picture is measured against. The first is robust, and the second sees fainter sounds.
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
    """(rows, PATCH × bands): the picture of the steps around each of these rows.

    `power` is steps × channels × bands, and begins with the recording's step `first`.
    """
    parts = [np.empty((0, PATCH * power.shape[2]), np.float32)]
    blocks = (first + rows) // _BLOCK
    for block in np.unique(blocks):
        start = block * _BLOCK - first
        around = power[max(start - _SURROUNDINGS, 0) : start + REACH]
        near = max(start - 2 * _PEAK_STEPS, 0)
        picture = _picture(power[near : start + _BLOCK + 2 * _PEAK_STEPS], around, contrast)
        parts.append(stacked(picture, rows[blocks == block] - near, np.arange(PATCH) - PATCH // 2))
    joined: Frames = np.concatenate(parts, dtype=np.float32)
    return joined


def background(power: Frames) -> Frames:
    """Steps × channels × bands -> channels × bands."""
    some = power[::2]
    rank = int(_QUIET * (len(some) - 1))
    floor = _RANGE * power.max(axis=(0, 2))[:, None] + SILENT
    return np.asarray(np.maximum(np.partition(some, rank, axis=0)[rank], floor))


def _picture(power: Frames, around: Frames, contrast: str) -> Frames:
    """Steps × bands, near 0 wherever there is only background."""
    noise = background(around)
    if contrast == "peaks":
        channels = range(power.shape[1])
        return np.asarray(
            sum(_below_peaks(power[:, c], noise[c]) for c in channels) / len(channels)
        )
    # Each channel counts by its own background, so its unit does not matter.
    level = noise.mean(axis=1, keepdims=True)
    power, noise = (power / level).mean(axis=1), (noise / level).mean(axis=0)
    return np.asarray(np.log((power + noise) / (2 * noise)))


def _below_peaks(power: Frames, noise: Frames) -> Frames:
    """A sound's faint parts are cut off, since they would show in a quiet recording only."""
    floor = noise + _PEAK_SHARE * loudest(power - noise, _PEAK_STEPS)
    return np.asarray(np.log1p((power - 2 * noise).clip(0) / floor))


def cut_patches(values: Floats) -> tuple[Floats, Floats]:
    """The patches of each strip, one at every second band, and the strip's middle step.

    A patch is its values with their mean and most of their contrast taken out, then that mean, and
    then its band.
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
