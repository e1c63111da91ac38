"""Generated pose tracks, as DeepLabCut saves them: a mouse that wanders, grooms and turns."""

from pathlib import Path

import numpy as np

from ..annotations import Event
from .layout import script, write_manifests, write_parts, write_rows

BEHAVIOURS = ("groom", "turn")
_RATE = 25
# Places are complex numbers, in pixels. These are from the body's middle, when it faces right.
_PARTS = {"nose": 35, "left_ear": 20 - 9j, "right_ear": 20 + 9j, "tail_base": -30}
_ARENA_MIDDLE = 320 + 240j


def write_examples(folder: Path) -> None:
    parts = write_parts(folder, "mouse{}.csv", _write_track, train=4, test=2, new=2)
    write_manifests(folder, parts)


def _write_track(path: Path, rng: np.random.Generator) -> list[Event]:
    events, seconds = script(BEHAVIOURS * 4, (1.5, 3), (2, 5), rng)
    times = np.arange(round(seconds * _RATE)) / _RATE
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
    write_rows(path, [*header, *frames])
    return events
