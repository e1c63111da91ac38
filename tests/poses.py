"""Tracks of a made-up animal, which wanders about and now and then stretches its neck."""

import numpy as np
import pandas as pd

RATE = 25
BODY = {"nose": (30, 0), "ear": (18, 7), "neck": (10, 0), "hip": (-15, 0), "tail": (-40, 0)}


def wandering(seed, frames=1500, stretches=10):
    """Points (frames, parts) as complex numbers, and the events."""
    rng, events = np.random.default_rng(seed), []
    body = np.tile([complex(*at) for at in BODY.values()], (frames, 1))
    for n in range(stretches):
        start = n * frames // stretches + rng.integers(20, 60)
        stop = start + rng.integers(6, 16)
        body[start:stop, 0] += 10
        events.append(("stretch", start / RATE, stop / RATE))
    facing = np.exp(1j * np.cumsum(rng.normal(0, 0.1, frames)))[:, None]
    jitter = rng.normal(size=body.shape) + 1j * rng.normal(size=body.shape)
    return np.cumsum(3 * facing, axis=0) + body * facing + jitter, events


def tracks(points, name="{part}_{axis}", parts=BODY, likelihood=None):
    columns = {}
    for n, (part, at) in enumerate(zip(parts, points.T, strict=True)):
        columns |= {
            name.format(part=part, axis="x"): at.real,
            name.format(part=part, axis="y"): at.imag,
        }
        if likelihood is not None:
            columns[name.format(part=part, axis="likelihood")] = likelihood[:, n]
    return pd.DataFrame(columns)


def in_pairs(first, second, names=("rat1", "rat2"), name="{animal}_{part}"):
    parts = [name.format(animal=animal, part=part) for animal in names for part in BODY]
    return tracks(np.hstack([first, second]), parts=parts)


def elsewhere(points):
    return points * np.exp(2j) + 5000 - 300j
