"""A whole recording at a glance: its spectrogram, its signals, or a strip of its frames.

Each is reduced as it is read, so that memory does not grow with its length.
"""

import math
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy.fft import rfft

from ..media.audio import Sound
from ..media.base import Media
from ..media.excerpts import excerpts
from ..media.sequence import Sequence
from ..media.video import Video
from .figures import INK, RULE, TEXT_POINTS, shorten

_COLUMNS, _MOST_CHANNELS = 1300, 8
_SPECTRUM_SECONDS, _DECIBELS = 0.012, 55
_FRAME_INCHES, _FRAME_PIXELS = 0.8, 120


def backdrop_inches(media: Media) -> float:
    """Return the backdrop's height, or 0 for media that cannot be shown."""
    if isinstance(media, Sequence):
        return max(0.32 * min(len(media.channels), _MOST_CHANNELS), 1)
    return {Sound: 1.9, Video: _FRAME_INCHES}.get(type(media), 0)


def draw_backdrop(axes: Axes, media: Media, origin: float, inches: float) -> None:
    """Draw measured media on axes that are `inches` wide, and count seconds from `origin`."""
    axes.tick_params(axis="y", length=0, labelsize=TEXT_POINTS)
    if isinstance(media, Sound):
        _spectrogram(axes, media)
    elif isinstance(media, Sequence):
        _signals(axes, media, origin)
    elif isinstance(media, Video):
        _strip(axes, media, inches)


def _spectrogram(axes: Axes, sound: Sound) -> None:
    size = 2 ** int(np.clip(round(math.log2(_SPECTRUM_SECONDS * sound.rate)), 7, 10))
    step = int(np.clip(sound.duration * sound.rate // (2 * _COLUMNS), 1, size // 2))
    peaks, taper = np.zeros((_COLUMNS, size // 2), np.float32), np.hanning(size).astype(np.float32)
    held, done = np.zeros((size // 2, 1), np.float32), 0
    for chunk in sound.chunks():
        held = np.vstack([np.broadcast_to(held, (len(held), chunk.shape[1])), chunk])
        if len(held) >= size:
            pieces = sliding_window_view(held, size, axis=0)[::step]
            spectra = np.abs(rfft(pieces * taper)[..., 1:]).max(axis=1)
            times = (done + step * np.arange(len(pieces))) / sound.rate
            _keep(np.maximum, peaks, _columns(times, sound), spectra)
            held, done = held[step * len(pieces) :], done + step * len(pieces)
    levels = 20 * np.log10(peaks.T + 1e-9)
    loud, quiet = np.percentile(levels, [99.9, 30])
    quiet = min(max(loud - _DECIBELS, quiet), loud - _DECIBELS / 3)
    # Only the frequencies with sound are shown, since recorders sample far higher than needed.
    heard = np.flatnonzero(np.percentile(levels, 99, axis=1) > quiet + (loud - quiet) / 4)
    share = min(1.15 * (heard[-1] + 1) / len(levels), 1) if len(heard) else 1
    extent = sound.start, sound.end, 0, sound.rate / 2000
    axes.imshow(
        levels, "magma", aspect="auto", vmin=quiet, vmax=loud, origin="lower", extent=extent
    )
    axes.set_ylim(0, share * extent[3])
    axes.set_ylabel("kHz", size=TEXT_POINTS)


def _signals(axes: Axes, sequence: Sequence, origin: float) -> None:
    """Draw a lane for each channel, with its lowest and highest value in each column of pixels."""
    names = [name or f"channel {n}" for n, name in enumerate(sequence.channels)]
    shown = min(len(names), _MOST_CHANNELS)
    lows, highs = np.full((2, _COLUMNS, shown), np.nan)
    for times, values in sequence.chunks():
        _keep(np.fmin, lows, _columns(times, sequence), values[:, :shown])
        _keep(np.fmax, highs, _columns(times, sequence), values[:, :shown])
    filled = np.flatnonzero(~np.isnan(lows[:, 0]))
    times = sequence.start - origin + (filled + 0.5) * sequence.duration / _COLUMNS
    for lane in range(shown if len(filled) else 0):
        values = np.column_stack([lows[filled, lane], highs[filled, lane]]).ravel()
        low, high = np.percentile(values, [0.2, 99.8])  # one spike must not flatten the rest
        shares = ((values - (low + high) / 2) / (high - low or 1)).clip(-0.58, 0.58)
        axes.plot(times.repeat(2), lane - 0.85 * shares, color=INK, linewidth=0.5)
        axes.axhline(lane - 0.5, color=RULE, linewidth=0.6)
    axes.set_yticks(range(shown), [shorten(name, 20) for name in names[:shown]], parse_math=False)
    axes.set_ylim(shown - 0.5, -0.5)
    if shown < len(names):
        axes.set_ylabel(f"{shown} of {len(names)} channels", size=TEXT_POINTS)


def _strip(axes: Axes, video: Video, inches: float) -> None:
    """Draw frames side by side. Each shows the moment at its own middle."""
    count = max(round(inches / (_FRAME_INCHES * video.size[0] / video.size[1])), 1)
    edges = np.linspace(video.start, video.end, count + 1)
    middles = [(time, time) for time in (edges[1:] + edges[:-1]) / 2]
    for n, frames in excerpts(video, middles, min(*video.size, _FRAME_PIXELS)):
        for frame in frames.values[:1]:
            axes.imshow(frame, aspect="auto", extent=(edges[n], edges[n + 1], 0, 1))
    axes.vlines(edges[1:-1], 0, 1, color="white", linewidth=1.5)
    axes.set(ylim=(0, 1), yticks=[])


def _columns(times: NDArray[Any], media: Media) -> NDArray[np.intp]:
    places = (times - media.start) * _COLUMNS / media.duration
    return np.asarray(places.clip(0, _COLUMNS - 1), np.intp)


def _keep(pick: np.ufunc, kept: NDArray[Any], columns: NDArray[Any], rows: NDArray[Any]) -> None:
    """Fold the rows into their columns of `kept`, by a maximum or a minimum."""
    met, firsts = np.unique(columns, return_index=True)
    kept[met] = pick(kept[met], pick.reduceat(rows, firsts))
