"""What the rivals see of a recording: frames at the pace, and in the band, of a label's events."""

import functools
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple, TypeAlias

import numpy as np
from scipy import fft, ndimage, signal

from unburst.datasets import Recording, kind_of
from unburst.datasets.annotations import Band, band_of
from unburst.datasets.reading import Reading
from unburst.datasets.tables import open_samples
from unburst.datasets.tables.channels import points_among
from unburst.media.opening import open_file
from unburst.reference.types import Floats

from .pose import pose_features

STEPS, WAVEFORM_STEPS = 12, 48  # in an event of the median length
BANDS, BROAD_BANDS = 16, 4
_SHORTEST_WINDOW, _LONGEST_WINDOW, _MOST_BINS = 16, 1024, 128  # of a spectrogram
_PULSE = 200  # samples: so short a sound may repeat its very waveform
_FEW_CHANNELS = 3


class Frames(NamedTuple):
    values: Floats  # (T, features)
    step: float  # seconds
    start: float = 0.0

    @property
    def times(self) -> Floats:
        """Of the frames' middles."""
        return self.start + (np.arange(len(self.values)) + 0.5) * self.step

    def pooled(self, step: float) -> "Frames":
        """Means of whole frames, about this many seconds long."""
        size = int(np.clip(round(step / self.step), 1, len(self.values)))
        whole = self.values[: len(self.values) // size * size]
        means = whole.reshape(-1, size, whole.shape[1]).mean(axis=1)
        return Frames(means, size * self.step, self.start)


View: TypeAlias = Callable[[Path], Frames]


class Views(NamedTuple):
    for_templates: list[View]  # to choose among
    for_boosting: View
    seconds: float  # the median length of an event


def views_of(train: Sequence[Recording], rate: float | None) -> Views:
    """For recordings whose events all have one label."""
    seconds = float(np.median([np.ptp(event.window) for each in train for event in each.events]))
    if kind_of(train[0].path) == "sound":
        return _sound_views(train, seconds)
    channels = open_samples(train[0].path, Reading(rate)).channels
    if len(points_among(channels)) > 1:
        return _pose_views(train, seconds, rate)
    return _signal_views(channels, seconds, rate)


def forget() -> None:
    """Empty the caches, so that each method pays for its own reading."""
    for cached in (_sound, _power, _signals, _pose):
        cached.cache_clear()


def _sound_views(train: Sequence[Recording], seconds: float) -> Views:
    band = _stated_band(train) or _loud_band(train, seconds)

    def in_band(path: Path) -> Frames:
        return _spectrogram(path, seconds, band, BANDS)

    def with_other_bands(path: Path) -> Frames:
        frames = in_band(path)
        broad = _spectrogram(path, seconds, (0, 0.5 / _sound(path).step), BROAD_BANDS)
        return frames._replace(values=np.hstack([frames.values, broad.values]))

    def waveform(path: Path) -> Frames:
        return _without_baseline(_sound(path), seconds)

    is_pulse = seconds / _sound(train[0].path).step < _PULSE
    return Views([in_band, waveform] if is_pulse else [in_band], with_other_bands, seconds)


def _signal_views(channels: tuple[str, ...], seconds: float, rate: float | None) -> Views:
    def waveform(path: Path, columns: slice = slice(None)) -> Frames:
        frames = _signals(path, channels, rate).pooled(seconds / WAVEFORM_STEPS)
        return _without_baseline(frames._replace(values=frames.values[:, columns]), seconds)

    def envelope(path: Path) -> Frames:
        """Of the signal, and of its steps, which show its high frequencies."""
        frames = _without_baseline(_signals(path, channels, rate), seconds)
        power = np.hstack([frames.values, np.gradient(frames.values, axis=0)]) ** 2
        return _above_background(frames._replace(values=power).pooled(seconds / STEPS))

    def spectrogram(path: Path) -> Frames:
        """Of all channels together."""
        frames = _without_baseline(_signals(path, channels, rate), seconds)
        window = _window(seconds / frames.step)
        powers = [_short_time_power(its, frames.step, window) for its in frames.values.T]
        total = np.sum([each.values for each in powers], axis=0)
        return _above_background(
            Frames(total, powers[0].step, frames.start).pooled(seconds / STEPS)
        )

    def both(path: Path) -> Frames:
        frames = _without_baseline(_signals(path, channels, rate), seconds)
        slow = frames.pooled(seconds / STEPS)
        scaled = slow.values / (frames.values.std(axis=0) + 1e-12)
        return slow._replace(values=np.hstack([scaled, envelope(path).values]))

    alone = range(len(channels)) if 1 < len(channels) <= _FEW_CHANNELS else ()
    single = [functools.partial(waveform, columns=slice(n, n + 1)) for n in alone]
    return Views([envelope, spectrogram, waveform, *single], both, seconds)


def _pose_views(train: Sequence[Recording], seconds: float, rate: float | None) -> Views:
    def features(path: Path) -> Frames:
        return _pose(path, rate).pooled(seconds / STEPS)

    values = np.vstack([features(each.path).values for each in train])
    mean, deviation = values.mean(axis=0), values.std(axis=0) + 1e-6

    def standardized(path: Path) -> Frames:
        frames = features(path)
        return frames._replace(values=(frames.values - mean) / deviation)

    return Views([standardized], features, seconds)


def _stated_band(train: Sequence[Recording]) -> Band | None:
    bands = [band for each in train for event in each.events if (band := band_of(event))]
    if not bands:
        return None
    lows, highs = np.transpose(bands)
    return float(np.quantile(lows, 0.25)), float(np.quantile(highs, 0.75))


def _loud_band(train: Sequence[Recording], seconds: float) -> Band:
    """The frequencies at which the events stand out from their surroundings, and a little more."""
    top = min(0.5 / _sound(each.path).step for each in train if each.events)
    gains = []
    for recording in (each for each in train if each.events):
        frames = _spectrogram(recording.path, seconds, (0, top), _MOST_BINS)
        for start, end in (event.window for event in recording.events):
            distance = np.abs(frames.times - (start + end) / 2)
            inside = frames.values[distance <= max((end - start) / 2, distance.min())]
            around = frames.values[distance <= 3.5 * max(end - start, seconds)]
            gains.append(inside.mean(axis=0) - np.median(around, axis=0))
    gain = np.mean(gains, axis=0)
    loud = np.flatnonzero(gain >= min(0.45 * gain.max(), gain.max()))
    low, high = loud[0] * top / _MOST_BINS, (loud[-1] + 1) * top / _MOST_BINS
    margin = (high - low) / 8
    return max(low - margin, 0), high + margin


def _spectrogram(path: Path, seconds: float, band: Band, bands: int) -> Frames:
    rate = 1 / _sound(path).step
    power = _power(path, _window(rate * seconds))
    bins = power.values.shape[1]
    # Each band takes its share of each bin, since a band may be narrower than a bin.
    edges = np.linspace(*band, bands + 1) * bins / (rate / 2)
    shares = np.diff((edges - np.arange(bins)[:, None]).clip(0, 1), axis=1).astype(np.float32)
    return _above_background(power._replace(values=power.values @ shares).pooled(seconds / STEPS))


def _window(samples: float) -> int:
    """The power of two for a spectrogram of events that last so many samples."""
    window = 2 ** int(np.log2(2 * samples / STEPS))
    return int(np.clip(window, _SHORTEST_WINDOW, _LONGEST_WINDOW))


def _short_time_power(samples: Floats, step: float, window: int) -> Frames:
    """In even bins up to half the rate, from windows that overlap by half."""
    hop = window // 2
    padded = np.pad(samples, (hop // 2, window))
    pieces = np.lib.stride_tricks.sliding_window_view(padded, window)[::hop]
    spectra = fft.rfft(pieces * signal.get_window("hann", window).astype(np.float32))[:, 1:]
    power = np.abs(spectra).reshape(len(pieces), min(hop, _MOST_BINS), -1) ** 2
    return Frames(np.einsum("tbn->tb", power), hop * step)


def _above_background(power: Frames) -> Frames:
    background = np.quantile(power.values, 0.3, axis=0) + 1e-6 * power.values.mean() + 1e-30
    return power._replace(values=np.log1p(power.values / background).astype(np.float32))


def _without_baseline(frames: Frames, seconds: float) -> Frames:
    width = max(round(2 * seconds / frames.step), 3)
    baseline = ndimage.uniform_filter1d(frames.values, width, axis=0)
    return frames._replace(values=frames.values - baseline)


@functools.cache
def _sound(path: Path) -> Frames:
    sound = open_file(path, "sound", Reading())
    samples = np.concatenate(list(sound.chunks())).mean(axis=1, keepdims=True)
    return Frames(samples.astype(np.float32), 1 / sound.rate)


@functools.cache
def _power(path: Path, window: int) -> Frames:
    sound = _sound(path)
    return _short_time_power(sound.values[:, 0], sound.step, window)


@functools.cache
def _signals(path: Path, channels: tuple[str, ...], rate: float | None) -> Frames:
    frames = _table(path, channels, rate)
    return frames._replace(values=np.nan_to_num(frames.values).astype(np.float32))


@functools.cache
def _pose(path: Path, rate: float | None) -> Frames:
    columns = open_samples(path, Reading(rate)).columns
    frames = _table(path, columns, rate)
    return frames._replace(values=pose_features(frames.values, columns).astype(np.float32))


def _table(path: Path, channels: tuple[str, ...], rate: float | None) -> Frames:
    """Its rows must be evenly spaced."""
    chunks = open_samples(path, Reading(rate)).chunks(channels)
    times, values = map(np.concatenate, zip(*chunks, strict=True))
    return Frames(values, float(np.ptp(times)) / (len(times) - 1), float(times[0]))
