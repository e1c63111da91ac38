"""A stretch of sound as a spectrogram, and as a file to play. Needs the `audio` extra."""

import io
import math
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from ..datasets.annotations import Band
from .pictures import data_url, jpeg

_SHAPE = 0.4  # of a spectrogram on the screen: its height over its width
_SHORTEST_WINDOW, _LONGEST_WINDOW, _SHORTEST_FFT = 64, 8192, 512
_MOST_ROWS = 384
_DECIBELS = 70  # the most that lie between black and white
_BELOW_NOISE = 5  # decibels, so that what is as faint as the noise can be seen
_ULTRASOUND_RATE, _SLOWED_RATE = 100_000, 32_000
_MOST_GAIN = 100  # so that near silence is not played as a roar
_MP3_RATES = (16_000, 22_050, 24_000, 32_000, 44_100, 48_000)
# Bits a second, with the highest sample rate that each can carry.
_QUALITIES = ((80_000, 48_000), (48_000, 32_000), (32_000, 22_050), (16_000, 16_000))


def spectrogram(
    channels: NDArray[Any], rate: float, view: float, columns: int, band: Band | None
) -> dict[str, Any]:
    """Draw samples × channels as gray `levels`, from `low` to `high` Hz. The page colours them.

    There are this many `columns` in `view` seconds. Only the `band` is drawn, if one is given.
    """
    samples, (low, high) = _loudest(channels), band or (0, rate / 2)
    # With this window, a click is as thin on the screen as a tone is.
    balanced = rate * math.sqrt(_SHAPE * view / (high - low))
    window = 2 ** round(math.log2(np.clip(balanced, _SHORTEST_WINDOW, _LONGEST_WINDOW)))
    size = max(2 * window, _SHORTEST_FFT) if band else max(window, _SHORTEST_FFT)
    count = max(min(round(columns * len(samples) / (view * rate)), len(samples)), 1)
    first = min(math.floor(low * size / rate), size // 2 - 1)
    last = max(min(math.ceil(high * size / rate), size // 2), first + 1)
    spectra = _spectra(samples, window, size, count)[:, first : last + 1]
    joined = math.ceil(spectra.shape[1] / _MOST_ROWS)
    rows = np.maximum.reduceat(spectra, np.arange(0, spectra.shape[1], joined), axis=1)
    return {
        "levels": jpeg(_gray(rows.T[::-1])),
        "low": (first - 0.5) * rate / size,
        "high": (first - 0.5 + joined * rows.shape[1]) * rate / size,
    }


def playable(channels: NDArray[Any], rate: float, bits_a_second: float) -> dict[str, Any]:
    """Encode samples × channels as a `sound`. Ultrasound is slowed down, to a `pace` below 1."""
    slowing = round(rate / _SLOWED_RATE) if rate > _ULTRASOUND_RATE else 1
    affordable = (each for each in _QUALITIES if each[0] * slowing <= bits_a_second)
    bits, most = next(affordable, _QUALITIES[-1])
    played = round(rate / slowing)
    new_rate = next(each for each in _MP3_RATES if each >= min(played, most))
    return {"sound": _mp3(_loudest(channels), played, new_rate, bits), "pace": played / rate}


def _loudest(channels: NDArray[Any]) -> NDArray[np.float32]:
    """Return the loudest channel, at a volume that can be heard."""
    samples = channels[:, channels.var(axis=0).argmax()]
    samples = np.asarray(samples - samples.mean(), np.float32)
    samples *= 0.7 / max(np.abs(samples).max(), 1 / _MOST_GAIN)
    return samples


def _spectra(samples: NDArray[np.float32], window: int, size: int, count: int) -> NDArray[Any]:
    """Return magnitudes (count, frequencies). Each spectrum is centred on its column."""
    parts = math.ceil(len(samples) / count / window)  # so that no click falls between two columns
    centres = (np.arange(count * parts) + 0.5) * len(samples) / (count * parts)
    pieces = sliding_window_view(np.pad(samples, window // 2), window)[centres.astype(int)]
    spectra = np.abs(np.fft.rfft(pieces * np.hanning(window).astype(np.float32), size))
    return np.asarray(spectra.reshape(count, parts, -1).max(axis=1))


def _gray(magnitudes: NDArray[Any]) -> NDArray[np.uint8]:
    """Black lies a little below the usual noise, and white at the loudest sounds."""
    levels = 20 * np.log10(magnitudes + 1e-6)
    noise, white = np.percentile(levels[:, ::2], (50, 99.99))
    black = max(white - _DECIBELS, noise - _BELOW_NOISE)
    shares = (levels - black) / max(white - black, _DECIBELS / 2)
    return np.asarray(255 * shares.clip(0, 1), np.uint8)


def _mp3(samples: NDArray[np.float32], rate: int, new_rate: int, bits_a_second: int) -> str:
    """Encode one channel. `new_rate` must be among _MP3_RATES."""
    import av

    frame = av.AudioFrame.from_ndarray(samples[None], "fltp", "mono")
    frame.rate, frame.pts = rate, 0
    with av.open(content := io.BytesIO(), "w", "mp3") as file:
        stream: Any = file.add_stream("mp3", new_rate, {"compression_level": "7"}, layout="mono")
        stream.bit_rate = bits_a_second
        file.mux([*stream.encode(frame), *stream.encode(None)])
    return data_url("audio/mpeg", content.getvalue())
