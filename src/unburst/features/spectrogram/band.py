"""The frequencies in which some events stand out from what surrounds them."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from ...datasets.annotations import Band, band_of
from ...fast.threads import parallel_map
from ...media.excerpts import Excerpt, excerpts
from ...reference.types import Floats
from ..base import Example
from .powers import SILENT, Bands, sliding_windows

_MOST_EXAMPLES, _MOST_SAMPLES = 40, 2**18  # of each, so that a long event is judged by its start
_SURROUNDINGS = 3  # lengths of an event, on each side
_MOST_BANDS, _LEAST_WINDOW = 64, 16
_STANDS_OUT = 0.45  # of the highest log ratio of signal to noise
_FAINT = 0.03  # of the highest power


def band_of_examples(examples: Sequence[Example], top: float) -> Band:
    """Return the band that the examples state, or else stand out in, up to `top` Hz."""
    if stated := [band for _, event in examples if (band := band_of(event))]:
        lows, highs = np.transpose(stated).clip(max=top)
        if (low := float(np.quantile(lows, 0.1))) < (high := float(np.quantile(highs, 0.9))):
            return low, high
    if not examples:
        return 0.0, top
    some = examples[:: -(-len(examples) // _MOST_EXAMPLES)]
    rate = min(media.rate for media, _ in some)
    top = min(top, rate / 2)
    usual = min(float(np.median([np.ptp(event.window) for _, event in some])), _MOST_SAMPLES / rate)
    window = max(usual / 4, _LEAST_WINDOW / rate)
    # The edges are spaced by equal ratios, but no closer than the window can resolve.
    closest = np.arange(_MOST_BANDS + 2) / window
    edges = np.maximum(np.geomspace(1 / window, top, len(closest)), closest + 1 / window)
    edges = np.append(0, edges[edges <= top])

    def survey(own: list[Example]) -> list[Floats]:
        return _log_powers(own[0].media, [event.window for _, event in own], edges, window)

    by_file = [list(its) for _, its in itertools.groupby(some, lambda each: each.media)]
    levels = list(itertools.chain(*parallel_map(survey, by_file))) if len(edges) > 3 else []
    signal, noise = np.mean(levels, axis=0) if levels else np.zeros((2, 1))
    if (ratios := signal - noise).max() <= 0:
        return 0.0, top
    # Faint overtones are left out, since they stand out only in a clean recording.
    is_clear = ratios >= _STANDS_OUT * ratios.max()
    standing_out = np.flatnonzero(is_clear & (signal >= signal[is_clear].max() + np.log(_FAINT)))
    return float(edges[standing_out[0]]), float(edges[standing_out[-1] + 2])


def _log_powers(
    media: Any, events: list[tuple[float, ...]], edges: Floats, window: float
) -> list[Floats]:
    """Return for each event its log power and that of its surroundings, as (2, bands)."""
    spans = []
    for start, end in events:
        seconds = max(min(end - start, _MOST_SAMPLES / media.rate), window)
        spans.append((start - _SURROUNDINGS * seconds, start + (_SURROUNDINGS + 1) * seconds))
    length, levels = round(window * media.rate), []
    bands = Bands(edges, length, media.rate, round(2 * media.rate / np.diff(edges).min()))
    for n, excerpt in excerpts(media, spans):
        if len(excerpt.times) < 2 * length:
            continue
        times, power = _spectrogram(excerpt, bands, length)
        is_inside = (events[n][0] - window / 4 <= times) & (times <= events[n][1] + window / 4)
        if is_inside.any() and not is_inside.all():
            floor = 1e-9 * power.max(axis=(0, 2))[:, None] + SILENT
            signal, noise = power[is_inside].mean(axis=0), np.median(power[~is_inside], axis=0)
            levels.append(np.log([signal + floor, noise + floor]).mean(axis=1))
    return levels


def _spectrogram(excerpt: Excerpt, bands: Bands, length: int) -> tuple[Floats, Floats]:
    """Return the times of half-overlapping windows, and their power (windows, channels, bands)."""
    samples = excerpt.values / (np.abs(excerpt.values).max(axis=0) + SILENT)
    [(channels, starts)] = sliding_windows([samples], length, length // 2)
    power = bands.power(channels, starts)
    return excerpt.times[length // 2 :: length // 2][: len(power)], power
