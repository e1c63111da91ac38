"""Generated calls, and sound files of them."""

import av
import numpy as np

from unburst.datasets.reading import Reading
from unburst.media.audio import Sound

CODECS = {".wav": "pcm_s16le", ".flac": "flac", ".ogg": "libopus", ".mp3": "mp3", ".m4a": "aac"}
RATE, CLICK, SONG = 8000, (3200, 2600), (600, 1200)  # a sweep's first and last Hz


def sweep(rate, seconds, first, last):
    t = np.arange(round(seconds * rate)) / rate
    swell = np.minimum(1, 10 * np.minimum(t, seconds - t) / seconds)
    return swell * np.sin(2 * np.pi * (first * t + (last - first) * t**2 / 2 / seconds))


def calls(rate, seconds, low, high, seed, count=12, noise=0.003):
    """Sweeps of about this length, up and down between two frequencies, and their events."""
    random = np.random.default_rng(seed)
    samples, events = np.zeros(round(6 * (count + 1) * seconds * rate)), []
    for n in range(count):
        start, length = seconds * (6 * n + random.uniform(3, 6)), seconds * random.uniform(1, 1.4)
        label, ends = [("up", (low, high)), ("down", (high, low))][n % 2]
        call = random.uniform(0.1, 0.4) * sweep(rate, length, *ends)
        samples[round(start * rate) :][: len(call)] += call
        events.append((label, start, start + length))
    return samples + random.normal(0, noise, len(samples)), events


def clicks_and_songs(seed, noise=0.003):
    """Twelve seconds at `RATE`, and their events. In every three, a song follows two clicks.

    The results in tests/models/format5-views.json are for this sound, so it must not change.
    """
    random = np.random.default_rng(seed)
    samples, events = np.zeros(12 * RATE), []
    for bar in range(0, 12, 3):
        for label, earliest in (("click", 0.3), ("click", 0.9), ("song", 1.6)):
            seconds, ends = (0.03, CLICK) if label == "click" else (0.5, SONG)
            start = round(bar + earliest + random.uniform(0, 0.3), 3)
            end = round(start + seconds * random.uniform(1, 1.3), 3)
            call = random.uniform(0.1, 0.3) * sweep(RATE, end - start, *ends)
            samples[round(start * RATE) :][: len(call)] += call
            events.append((label, start, end))
    return samples + random.normal(0, noise, len(samples)), events


def in_memory(samples, rate):
    sound = Sound.from_chunks("sound", [samples], Reading(rate=rate))
    sound.measure()
    return sound


def write_sound(path, samples, rate, codec=None, **options):
    samples = np.float32(samples).reshape(len(samples), -1)
    layout = {1: "mono", 2: "stereo", 6: "5.1"}[samples.shape[1]]
    with av.open(str(path), "w", options=options) as file:
        stream = file.add_stream(codec or CODECS[path.suffix], rate, layout=layout)
        frame = av.AudioFrame.from_ndarray(samples.reshape(1, -1), "flt", layout)
        frame.rate, frame.pts = rate, 0
        file.mux([*stream.encode(frame), *stream.encode(None)])
    return path
