"""Generated sound: a bird's whistles and trills, among another bird's calls, knocks and hiss."""

import wave
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ..annotations import Event
from .layout import Labelled, script, write_manifest, write_parts, write_rows

CALLS = ("trill", "whistle")
_OTHER_SOUNDS = ("rise", "warble", "knock")  # heard, but not labelled
_RATE = 16_000


def write_examples(folder: Path) -> None:
    """With Audacity's label files, and the calls of the new files: a few, and all."""
    parts = write_parts(folder, "day{}.wav", _write_recording, train=4, test=2, new=3)
    for name, events in {**parts["train"], **parts["test"]}.items():
        rows = [(*event.window, event.label) for event in events]
        write_rows((folder / name).with_suffix(".txt"), rows, "\t")
    _write_five(folder / "five.csv", parts["new"])
    write_manifest(folder / "answers.csv", parts["new"])


def _write_five(path: Path, files: Labelled) -> None:
    rows = [(name, each.label, *each.window, "yes") for name, its in files.items() for each in its]
    five = [row for label in CALLS for row in [row for row in rows if row[1] == label][::3]]
    write_rows(path, [("path", "label", "start", "end", "verdict"), *sorted(five, key=rows.index)])


def _write_recording(path: Path, rng: np.random.Generator) -> list[Event]:
    events, seconds = script(CALLS * 5 + _OTHER_SOUNDS * 2, (0.35, 0.6), (0.3, 1.2), rng)
    samples = np.convolve(rng.normal(0, 0.01, round(seconds * _RATE)), [0.5, 0.4, 0.1], "same")
    for event in events:
        sound = _sound(event.label, event.end - event.start, rng) * 10 ** rng.uniform(-1.5, -0.5)
        samples[round(event.start * _RATE) :][: len(sound)] += sound
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, _RATE, 0, "NONE", ""))
        file.writeframes((32767 * samples.clip(-1, 1)).astype(np.int16).tobytes())
    return [event for event in events if event.label in CALLS]


def _sound(label: str, seconds: float, rng: np.random.Generator) -> NDArray[np.float64]:
    time = np.arange(round(seconds * _RATE)) / _RATE
    share = time / seconds
    if label == "knock":
        return rng.normal(size=len(time)) * np.exp(-60 * (time % 0.2))
    note = share * round(seconds * rng.uniform(11, 15)) % 1
    pitch, swell = {
        "trill": (1.2 - 0.4 * note, np.sin(np.pi * note) ** 2),
        "warble": (1 + 0.12 * np.sin(2 * np.pi * note), np.sin(np.pi * share) ** 0.3),
        "whistle": (1.25 - 0.5 * share**2, np.sin(np.pi * share) ** 0.3),
        "rise": (0.75 + 0.5 * np.sqrt(share), np.sin(np.pi * share) ** 0.3),
    }[label]
    angle = 2 * np.pi * np.cumsum(rng.uniform(2200, 2900) * pitch) / _RATE
    return np.asarray(swell * (np.sin(angle) + 0.15 * np.sin(2 * angle)))
