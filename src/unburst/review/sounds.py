"""Stretches of sound as spectrograms, and as files to play. Needs the `audio` extra."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy.fft import rfft

from ..media.audio import Sound
from ..media.excerpts import excerpts
from .contexts import Clip, Scale, Stretch
from .encoding import MP3_RATES, jpeg, mp3

_COLUMNS, _MOST_ROWS = 700, 256  # of one view
_SPECTRA_IN_AN_EVENT, _SHORTEST_SPECTRUM, _LONGEST_SPECTRUM = 24, 256, 4096
_DECIBELS, _CLEAR_DECIBELS = 65, 14  # that are shown, and by which a sound stands out of noise
_ULTRASOUND_RATE, _SLOWED_RATE = 100_000, 32_000
_MOST_GAIN = 100  # so that near silence is not played as a roar
# Bits a second, with the highest sample rate that each can carry.
_QUALITIES = ((80_000, 48_000), (48_000, 32_000), (32_000, 22_050), (16_000, 16_000))
_COLORS = ((8, 8, 22), (62, 18, 104), (156, 44, 120), (238, 104, 84), (253, 246, 190))
_PALETTE = np.column_stack(
    [np.interp(np.arange(256), np.linspace(0, 255, 5), part) for part in np.transpose(_COLORS)]
).astype(np.uint8)


def sound_clips(sound: Sound, parts: Sequence[Stretch], scale: Scale) -> Iterator[tuple[int, Clip]]:
    for number, (times, channels) in excerpts(sound, [part.span for part in parts]):
        if len(times):
            span = {"start": times[0], "end": times[-1] + 1 / sound.rate}
            yield number, span | _clip(channels, sound.rate, parts[number].shortest_view, scale)


def _clip(channels: NDArray[Any], rate: float, view: float, scale: Scale) -> Clip:
    """Of the loudest of samples × channels. `view` is the seconds that are on view at once."""
    samples = channels[:, channels.var(axis=0).argmax()]
    samples = np.asarray(samples - samples.mean(), np.float32)
    samples *= 0.7 / max(np.abs(samples).max(), 1 / _MOST_GAIN)
    levels = _decibels(samples, scale.usual_length * rate, math.ceil(view * rate / _COLUMNS))
    share = _sounding_share(levels)
    slowing = round(rate / _SLOWED_RATE) if rate > _ULTRASOUND_RATE else 1
    affordable = (each for each in _QUALITIES if each[0] * slowing <= scale.bits_a_second)
    bits, most = next(affordable, _QUALITIES[-1])
    played = round(rate / slowing)
    new_rate = next(each for each in MP3_RATES if each >= min(max(played, 16_000), most))
    return {
        "spectrogram": jpeg(_picture(levels[:, : round(share * levels.shape[1])])),
        "hertz": share * rate / 2,
        "sound": mp3(samples, played, new_rate, bits),
        "pace": played / rate,
    }


def _decibels(samples: NDArray[np.float32], usual_length: float, step: int) -> NDArray[Any]:
    """(times, pitches). Each spectrum is centred on its column."""
    wanted = np.clip(usual_length / _SPECTRA_IN_AN_EVENT, _SHORTEST_SPECTRUM, _LONGEST_SPECTRUM)
    size, columns = 2 ** round(math.log2(wanted)), max(round(len(samples) / step), 1)
    parts = math.ceil(len(samples) / columns / size)  # so that no click falls between two columns
    centres = (np.arange(columns * parts) + 0.5) * len(samples) / (columns * parts)
    pieces = sliding_window_view(np.pad(samples, size // 2), size)[centres.astype(int)]
    spectra = np.abs(rfft(pieces * np.hanning(size).astype(np.float32))[:, 1:])
    return np.asarray(20 * np.log10(spectra.reshape(columns, parts, -1).max(axis=1) + 1e-6))


def _sounding_share(levels: NDArray[Any]) -> float:
    """Of the pitches, from the lowest: all of them, or the half, quarter or so that has sound."""
    peaks = levels.max(axis=0)
    usual = np.median(levels[:: 1 + len(levels) // 100], axis=0)
    noise = np.minimum(usual, np.median(usual))  # a steady tone is no noise
    is_clear = peaks > np.maximum(noise + _CLEAR_DECIBELS, peaks.max() - _DECIBELS)
    highest = np.flatnonzero(is_clear)[-1] if is_clear.any() else len(peaks) - 1
    return float(2.0 ** math.ceil(math.log2(max(highest + 1, 32) / len(peaks))))


def _picture(levels: NDArray[Any]) -> NDArray[np.uint8]:
    pitches = np.ascontiguousarray(levels.T[::-1])
    rows = pitches.reshape(min(len(pitches), _MOST_ROWS), -1, len(levels)).max(axis=1)
    darkest = max(rows.max() - _DECIBELS, np.percentile(rows[:, ::8], 20))
    shares = (rows - darkest) / max(rows.max() - darkest, _DECIBELS / 2)
    return np.asarray(_PALETTE[(255 * shares.clip(0, 1)).astype(np.uint8)])
