"""Generated logs of an accelerometer on a wrist, which drinks and shakes, and also walks."""

from pathlib import Path

import numpy as np

from ..annotations import Event
from .layout import script, write_manifests, write_parts, write_rows

GESTURES = ("drink", "shake")
_RATE = 50


def write_examples(folder: Path) -> None:
    write_manifests(folder, write_parts(folder, "wrist{}.csv", _write_log, train=4, test=2, new=2))


def _write_log(path: Path, rng: np.random.Generator) -> list[Event]:
    events, seconds = script(GESTURES * 3 + ("walk",) * 3, (2, 4), (1.5, 5), rng)
    times = np.arange(round(seconds * _RATE)) / _RATE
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
    write_rows(path, [("time", "acc_x", "acc_y", "acc_z"), *rows])
    return [event for event in events if event.label in GESTURES]
