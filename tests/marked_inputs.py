"""A file of each kind of input, with events in given windows.

The results in tests/models/format4-*.json are for these files, so what is written must not change.
"""

import csv
import functools
from collections.abc import Callable
from typing import NamedTuple

import av
import numpy as np
import pandas as pd
from PIL import Image
from scipy import ndimage
from scipy.io import wavfile

RATE, SOUND_RATE = 25, 8000
LABELS = ("a", "b", "c")
COLUMNS = {
    "t": ("start", "end"),
    "xy": ("xmin", "ymin", "xmax", "ymax"),
    "txy": ("start", "xmin", "ymin", "end", "xmax", "ymax"),
}
_BODY = {"nose": 30, "ear": 18 + 7j, "neck": 10, "hip": -15, "tail": -40}


class Mark(NamedTuple):
    label: int  # its place in LABELS
    window: tuple[int, ...]  # starts, then ends, in frames and pixels


def _sound(path, rng, extent, marks):
    """Tones that rise, fall or stay, each in a band of its own."""
    samples = rng.normal(0, 0.003, extent)
    for label, (first, stop) in marks:
        hertz = np.linspace(*[(700, 1300), (3200, 2400), (1800, 1800)][label], stop - first)
        samples[first:stop] += 0.2 * np.sin(2 * np.pi * np.cumsum(hertz) / SOUND_RATE)
    wavfile.write(path, SOUND_RATE, np.rint(samples.clip(-1, 1) * 32767).astype(np.int16))


def _sensors(path, rng, extent, marks, channels=3):
    values = rng.normal(0, 0.1, (*extent, channels))
    for label, (first, stop) in marks:
        values[first:stop, label] += 0.5 + np.sin(np.arange(stop - first) / (1 + label))
    table = pd.DataFrame(values).add_prefix("signal")
    table.insert(0, "time", np.arange(len(table)) / RATE)
    table.to_csv(path, index=False, float_format="%.3f")


def _pose(path, rng, extent, marks, animals=1):
    """Animals wander about, and the first one moves a part of its body in each event."""
    [frames], columns = extent, {}
    for animal in range(animals):
        body = np.tile(np.array([*_BODY.values()], complex), (frames, 1))
        for label, (first, stop) in marks if animal == 0 else ():
            body[first:stop, 2 * label] += 4
        facing = np.exp(1j * np.cumsum(rng.normal(0, 0.1, frames)))[:, None]
        jitter = rng.normal(size=body.shape) + 1j * rng.normal(size=body.shape)
        points = np.cumsum(3 * facing, axis=0) + body * facing + jitter
        likelihoods = np.where(rng.random(body.shape) < 0.02, 0.1, 0.99)
        for part, at, likelihood in zip(_BODY, points.T, likelihoods.T, strict=True):
            for name, values in (("x", at.real), ("y", at.imag), ("likelihood", likelihood)):
                columns["tracker", f"animal{animal}", part, name] = values
    table = pd.DataFrame(columns)
    table.columns.names = "scorer", "individuals", "bodyparts", "coords"
    table = table if animals > 1 else table.droplevel("individuals", axis=1)
    table.to_csv(path, float_format="%.2f")


def _descriptors(path, rng, extent, marks):
    values = rng.normal(size=(*extent, 12))
    for label, (first, stop) in marks:
        values[first:stop, 4 * label : 4 * label + 4] += 2
    np.savez(path, descriptors=values.astype(np.float32))


def _texture(rng, height, width):
    noise = ndimage.gaussian_filter(rng.normal(size=(height, width)), 1.5, mode="wrap")
    return (128 + 300 * noise).clip(0, 255).astype(np.uint8)


def _photo(path, rng, extent, marks):
    """Rings, checks or stripes, among clutter."""
    picture = _texture(rng, *extent[::-1])
    for label, (left, top, right, bottom) in marks:
        y, x = np.indices((bottom - top, right - left))
        rings = np.hypot(x - x.mean(), y - y.mean()) // 4
        picture[top:bottom, left:right] = 255 * ([rings, x // 6 + y // 6, x // 3][label] % 2)
    Image.fromarray(picture).save(path)


def _film(path, rng, extent, marks):
    """In each box, a texture slides down, across or up."""
    count, width, height = extent
    frames = np.tile(_texture(rng, height, width), (count, 1, 1))
    for label, (first, left, top, stop, right, bottom) in marks:
        patch = _texture(rng, bottom - top, right - left)
        for step in range(stop - first):
            shift = [(step, 0), (0, step), (-step, 0)][label]
            frames[first + step :, top:bottom, left:right] = np.roll(patch, shift, axis=(0, 1))
    with av.open(str(path), "w") as container:
        stream = container.add_stream("ffv1", RATE, width=width, height=height, pix_fmt="gray")
        for number, gray in enumerate(frames):
            frame = av.VideoFrame.from_ndarray(gray, "gray")
            frame.pts = number
            container.mux(stream.encode(frame))
        container.mux(stream.encode())


def _video(path, rng, extent, marks):
    boxed = [Mark(label, (first, 8, 8, stop, 40, 40)) for label, (first, stop) in marks]
    _film(path, rng, (*extent, 48, 48), boxed)


class Kind(NamedTuple):
    draw: Callable
    suffix: str
    axes: str = "t"
    rate: int = RATE
    is_timed: bool = True  # whether its files state their rate

    @property
    def reading(self):
        return {} if self.is_timed else {"rate": self.rate}

    def write(self, stem, seed, extent, marks):
        """`extent` is the file's size on each axis."""
        path = stem.with_suffix(self.suffix)
        self.draw(path, np.random.default_rng(seed), extent, marks)
        return path

    def row(self, path, mark):
        """For a manifest beside the file."""
        ends = zip(2 * self.axes, mark.window, strict=True)
        window = [end / self.rate if axis == "t" else end for axis, end in ends]
        row = {"path": path.name, "label": LABELS[mark.label]}
        return row | dict(zip(COLUMNS[self.axes], window, strict=True))

    def write_manifest(self, path, rows):
        has_verdicts = any("verdict" in row for row in rows)
        columns = ["path", "label", *COLUMNS[self.axes], *["verdict"] * has_verdicts]
        with path.open("w", newline="") as file:
            writer = csv.DictWriter(file, columns)
            writer.writeheader()
            writer.writerows(rows)
        return path


KINDS = {
    "sound": Kind(_sound, ".wav", rate=SOUND_RATE),
    "sensors": Kind(_sensors, ".csv"),
    "wide table": Kind(functools.partial(_sensors, channels=24), ".csv"),
    "pose": Kind(_pose, ".csv", is_timed=False),
    "two animals": Kind(functools.partial(_pose, animals=2), ".csv", is_timed=False),
    "descriptors": Kind(_descriptors, ".npz", is_timed=False),
    "video": Kind(_video, ".mkv"),
    "photos": Kind(_photo, ".png", "xy"),
    "boxes in time": Kind(_film, ".mkv", "txy"),
}
