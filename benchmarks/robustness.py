"""A model of finch song, on sound unlike its own: python -m benchmarks.robustness DATA

DATA holds the folders finch and esc10. One model learns all labels of finch/train.csv.
"""

import argparse
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy.io import wavfile

from unburst import Localizer
from unburst.datasets import Recording
from unburst.datasets.reading import Reading
from unburst.media.opening import open_file
from unburst.reference.types import Floats

from .examples import read_truth
from .scoring import Figures, score

IOU, STRICT_IOU = 0.5, 0.9
NOISE_DECIBELS = 10  # below the mean power of a song's syllables
SILENCE_MARGIN = 0.02  # seconds


def in_events(recording: Recording, times: Floats, margin: float = 0.0) -> NDArray[np.bool_]:
    inside = np.zeros(len(times), bool)
    for start, end in (event.window for event in recording.events):
        inside |= (start - margin <= times) & (times < end + margin)
    return inside


def with_noise(recording: Recording, times: Floats, samples: Floats) -> Floats:
    power = np.mean(samples[in_events(recording, times)] ** 2) / 10 ** (NOISE_DECIBELS / 10)
    rng = np.random.default_rng(len(samples))  # each song gets its own noise, and always the same
    return samples + rng.normal(0, np.sqrt(power), len(samples))


def with_silence(recording: Recording, times: Floats, samples: Floats) -> Floats:
    return samples * in_events(recording, times, SILENCE_MARGIN)


def changed(
    truth: Sequence[Recording], change: Callable[[Recording, Floats, Floats], Floats], folder: Path
) -> list[Recording]:
    """Copies of the recordings, with their events."""
    copies = []
    for number, recording in enumerate(truth):
        samples, rate = read_sound(recording.path)
        path = folder / f"{number}.wav"
        samples = change(recording, np.arange(len(samples)) / rate, samples)
        wavfile.write(path, round(rate), samples.astype(np.float32))
        copies.append(replace(recording, name=str(path), path=path))
    return copies


def read_sound(path: Path) -> tuple[Floats, float]:
    """Its samples, as one channel, and its rate."""
    sound = open_file(path, "sound", Reading())
    return np.concatenate(list(sound.chunks())).mean(axis=1), sound.rate


def tested(localizer: Localizer, truth: Sequence[Recording], iou: float) -> Figures:
    candidates = localizer.predict([each.name for each in truth], all_candidates=True)
    return score(candidates, truth, localizer.threshold, iou)


def false_alarms_per_hour(localizer: Localizer, folder: Path) -> float:
    """In the clips of both parts, none of which holds a finch."""
    clips = [*read_truth(folder / "train.csv"), *read_truth(folder / "test.csv")]
    sounds = (read_sound(each.path) for each in clips)
    hours = sum(len(samples) / rate for samples, rate in sounds) / 3600
    return len(localizer.predict([each.name for each in clips])) / hours


def main(data: Path) -> None:
    localizer = Localizer().fit(data / "finch" / "train.csv")
    truth = read_truth(data / "finch" / "test.csv")
    print("| A model of all `finch` labels | |\n|---|---|")
    print(f"| F1 | {100 * tested(localizer, truth, IOU).f1:.1f} |")
    changes = {
        f"white noise {NOISE_DECIBELS} dB below the syllables": with_noise,
        f"silence from {1000 * SILENCE_MARGIN:.0f} ms beyond each syllable": with_silence,
    }
    for name, change in changes.items():
        with tempfile.TemporaryDirectory() as folder:
            figures = tested(localizer, changed(truth, change, Path(folder)), IOU)
        print(f"| F1 with {name} | {100 * figures.f1:.1f} |")
    strict = tested(localizer, truth, STRICT_IOU)
    print(f"| Mean AP at IoU {STRICT_IOU} | {100 * strict.ap:.1f} |", flush=True)
    rate = false_alarms_per_hour(localizer, data / "esc10")
    print(f"| False alarms in an hour of `esc10` | {rate:.0f} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    main(parser.parse_args().data)
