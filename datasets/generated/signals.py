"""Generated sound, sensor logs and pose tracks."""

import wave
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ..annotations import Event
from . import Labelled, script, write_labels, write_manifests, write_parts, write_table

CALLS = ("trill", "whistle")
_OTHER_SOUNDS = ("rise", "warble", "knock")  # heard, but not labelled
_SOUND_RATE = 16_000
GESTURES = ("drink", "shake")
_SENSORS_RATE = 50
BEHAVIOURS = ("groom", "turn")
_POSE_RATE = 25
# Places are complex numbers, in pixels. These are from the body's middle, when it faces right.
_PARTS = {"nose": 35, "left_ear": 20 - 9j, "right_ear": 20 + 9j, "tail_base": -30}
_ARENA_MIDDLE = 320 + 240j


def write_sound(folder: Path) -> None:
    """Write a bird's whistles and trills, among another bird's calls, knocks and hiss.

    The labels are Audacity's. For the new files, five.csv has a few calls and answers.csv all.
    """
    parts = write_parts(folder, "day{}.wav", _write_recording, train=4, test=2, new=3)
    for name, events in {**parts["train"], **parts["test"]}.items():
        rows = [(*event.window, event.label) for event in events]
        write_table((folder / name).with_suffix(".txt"), rows, "\t")
    _write_five(folder / "five.csv", parts["new"])
    write_labels(folder / "answers.csv", parts["new"])


def _write_five(path: Path, files: Labelled) -> None:
    rows = [(name, each.label, *each.window, "yes") for name, its in files.items() for each in its]
    five = [row for label in CALLS for row in [row for row in rows if row[1] == label][::3]]
    write_table(path, [("path", "label", "start", "end", "verdict"), *sorted(five, key=rows.index)])


def _write_recording(path: Path, rng: np.random.Generator) -> list[Event]:
    events, seconds = script(CALLS * 5 + _OTHER_SOUNDS * 2, (0.35, 0.6), (0.3, 1.2), rng)
    samples = np.convolve(
        rng.normal(0, 0.01, round(seconds * _SOUND_RATE)), [0.5, 0.4, 0.1], "same"
    )
    for event in events:
        sound = _sound(event.label, event.end - event.start, rng) * 10 ** rng.uniform(-1.5, -0.5)
        samples[round(event.start * _SOUND_RATE) :][: len(sound)] += sound
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, _SOUND_RATE, 0, "NONE", ""))
        file.writeframes((32767 * samples.clip(-1, 1)).astype(np.int16).tobytes())
    return [event for event in events if event.label in CALLS]


def _sound(label: str, seconds: float, rng: np.random.Generator) -> NDArray[np.float64]:
    time = np.arange(round(seconds * _SOUND_RATE)) / _SOUND_RATE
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
    angle = 2 * np.pi * np.cumsum(rng.uniform(2200, 2900) * pitch) / _SOUND_RATE
    return np.asarray(swell * (np.sin(angle) + 0.15 * np.sin(2 * angle)))


def write_sensors(folder: Path) -> None:
    """Write the logs of an accelerometer on the wrist of someone who drinks, shakes and walks."""
    write_manifests(folder, write_parts(folder, "wrist{}.csv", _write_log, train=4, test=2, new=2))


def _write_log(path: Path, rng: np.random.Generator) -> list[Event]:
    events, seconds = script(GESTURES * 3 + ("walk",) * 3, (2, 4), (1.5, 5), rng)
    times = np.arange(round(seconds * _SENSORS_RATE)) / _SENSORS_RATE
    tilt = 0.2 * np.sin(rng.uniform(0.1, 0.3) * times + rng.uniform(0, 7))  # in radians
    jolts = rng.normal(0, 0.03, (len(times), 3))
    for label, start, end, *_ in events:
        inside = (start <= times) & (times < end)
        time, strength = times[inside] - start, rng.uniform(0.7, 1.3)
        swell = strength * np.sin(np.pi * time / (end - start))
        if label == "drink":
            tilt[inside] += swell
        else:
            hertz, along = (4, (0.2, 0.8, 0.3)) if label == "shake" else (2, (0.3, 0.2, 0.4))
            swing = np.sin(2 * np.pi * hertz * rng.uniform(0.85, 1.15) * time)
            jolts[inside] += np.outer(np.sqrt(swell) * swing, along)
    gravity = np.column_stack([np.sin(tilt), 0.3 * np.sin(tilt), np.cos(tilt)])
    rows = np.column_stack([times, gravity + jolts]).round(3).tolist()
    write_table(path, [("time", "acc_x", "acc_y", "acc_z"), *rows])
    return [event for event in events if event.label in GESTURES]


def write_pose(folder: Path) -> None:
    """Write DeepLabCut's tracks of a mouse that wanders, grooms and turns."""
    parts = write_parts(folder, "mouse{}.csv", _write_track, train=4, test=2, new=2)
    write_manifests(folder, parts)


def _write_track(path: Path, rng: np.random.Generator) -> list[Event]:
    events, seconds = script(BEHAVIOURS * 4, (1.5, 3), (2, 5), rng)
    times = np.arange(round(seconds * _POSE_RATE)) / _POSE_RATE
    speed = 2.5 * np.sin(rng.uniform(0.6, 0.9) * times).clip(0)  # it rests half of the time
    spin, nod = np.zeros((2, len(times)))
    for label, start, end, *_ in events:
        inside = (start <= times) & (times < end)
        speed[inside] = 0
        if label == "turn":
            spin[inside] = rng.choice([-1, 1]) * rng.uniform(5, 7) / inside.sum()
        else:
            nod[inside] = 1 + 0.5 * np.sin(2 * np.pi * rng.uniform(3, 4) * times[inside])
    place, facing, frames = 100 * complex(*rng.normal(size=2)), np.exp(7j * rng.random()), []
    for n in range(len(times)):
        homeward = (-place / facing).imag / 6000
        facing *= np.exp(1j * (spin[n] + speed[n] * (homeward + rng.normal(0, 0.02))))
        place += speed[n] * facing
        body = np.array([*_PARTS.values()]) - nod[n] * np.array([10, 4, 4, 0])
        points = _ARENA_MIDDLE + place + facing * body + rng.normal(0, 0.7, (4, 2)) @ [1, 1j]
        cells = np.column_stack([points.real, points.imag, rng.uniform(0.95, 1, 4)])
        frames.append([n, *cells.round(2).ravel().tolist()])
    header = [
        ["scorer", *["generated"] * 3 * len(_PARTS)],
        ["bodyparts", *(part for part in _PARTS for _ in range(3))],
        ["coords", *["x", "y", "likelihood"] * len(_PARTS)],
    ]
    write_table(path, [*header, *frames])
    return events
