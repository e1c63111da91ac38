"""Peak memory of `unburst train` and `unburst predict`, at one and ten times the size.

    python -m benchmarks.memory [--commands predict] [--tasks events] [--minutes 12]

All data is generated, and cheap to describe: prediction gets video with small frames, and training
gets images and sequences, which give gigabytes of descriptors in seconds. Each command runs in a
process of its own, on one thread and without the descriptor cache. Linux and macOS only.
"""

import argparse
import itertools
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import av
import cv2
import numpy as np

from .usage import run_alone

_RATE = 25
_MOVES = {"right": (0, 1), "down": (1, 0)}
_EVENT, _PAUSE = 2 * _RATE, 3 * _RATE  # frames
_HEADERS = {"events": "path,label,start,end", "classes": "path,label"}
_IMAGES, _SEQUENCES, _SEQUENCE_FRAMES = 100, 6, 10 * 60 * _RATE


def texture(path: Path, size: tuple[int, int]) -> np.ndarray:
    noise = np.random.default_rng(list(path.name.encode())).normal(128, 250, size[::-1])
    return cv2.GaussianBlur(noise, (0, 0), 1.5).clip(0, 255).astype(np.uint8)


def write_video(path: Path, seconds: float, size: tuple[int, int], labels: list[str]) -> list[str]:
    """A texture that slides now and then, by these labels in turn. Returns a manifest's rows."""
    picture, rows = texture(path, size), []
    with av.open(str(path), "w") as container:
        stream = container.add_stream("mpeg4", rate=_RATE)
        stream.codec_context.width, stream.codec_context.height = size
        for frame in range(round(seconds * _RATE)):
            cycle, phase = divmod(frame, _PAUSE + _EVENT)
            label = labels[cycle % len(labels)]
            if phase == _PAUSE:
                rows.append(f"{path.name},{label},{frame / _RATE},{(frame + _EVENT) / _RATE}")
            if phase >= _PAUSE:
                picture = np.roll(picture, _MOVES[label], (0, 1))
            container.mux(stream.encode(av.VideoFrame.from_ndarray(picture, format="gray")))
        container.mux(stream.encode())
    return rows


def write_image(path: Path, label: str) -> list[str]:
    picture = texture(path, (256, 256))
    cv2.imwrite(str(path), picture // 2 + np.roll(picture, _MOVES[label], (0, 1)) // 2)
    return [f"{path.name},{label}"]


def write_sequence(path: Path, label: str) -> list[str]:
    """Twelve channels of noise, with an event in every half minute."""
    values = np.random.default_rng(list(path.name.encode())).normal(size=(_SEQUENCE_FRAMES, 12))
    starts = range(_PAUSE, _SEQUENCE_FRAMES, 30 * _RATE)
    for start in starts:
        values[start : start + _EVENT] += np.tile(_MOVES[label], 6)
    np.save(path, values)
    return [f"{path.name},{label},{start / _RATE},{(start + _EVENT) / _RATE}" for start in starts]


def train(folder: Path, task: str, rows: list[str], *options: object) -> float:
    (manifest := folder / "train.csv").write_text("\n".join([_HEADERS[task], *rows]))
    return peak_megabytes("train", manifest, "-o", folder / "model", *options)


def training(folder: Path, task: str, _: argparse.Namespace) -> Iterator[tuple[str, float]]:
    write, suffix, count, what = (
        (write_image, "png", _IMAGES, "images of 256 × 256")
        if task == "classes"
        else (write_sequence, "npy", _SEQUENCES, "sequences of 10 minutes")
    )
    files = [write(folder / f"{n}.{suffix}", [*_MOVES][n % 2]) for n in range(10 * count)]
    # The first run may compile the kernels, which takes more memory than the work.
    for used in (4, count, 10 * count):
        rows = [row for its in files[:used] for row in its]
        peak = train(folder, task, rows, "--rate", _RATE, "--components", 16)
        if used >= count:
            yield f"{used} {what}", peak


def predicting(folder: Path, task: str, options: argparse.Namespace) -> Iterator[tuple[str, float]]:
    size, rows = tuple(options.size), []
    for n, label in enumerate(2 * [*_MOVES]):
        events = write_video(folder / f"{n}.mp4", 15, size, [label])
        rows += events if task == "events" else [f"{n}.mp4,{label}"]
    train(folder, task, rows)
    for minutes in (options.minutes, 10 * options.minutes):
        write_video(long := folder / "long.mp4", 60 * minutes, size, [*_MOVES])
        peak = peak_megabytes("predict", folder / "model", long)
        yield f"{minutes:g} minutes of {size[0]} × {size[1]} video", peak


def peak_megabytes(*arguments: object) -> float:
    return run_alone([sys.executable, "-m", "unburst", *arguments]).peak_megabytes


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.memory")
    add = parser.add_argument
    add("--minutes", type=float, default=12, help="of the shorter recording to predict on")
    add("--size", type=int, nargs=2, default=(48, 36), metavar=("WIDTH", "HEIGHT"))
    commands = {"train": training, "predict": predicting}
    add("--commands", nargs="+", choices=[*commands], default=[*commands])
    add("--tasks", nargs="+", choices=[*_HEADERS], default=[*_HEADERS])
    options = parser.parse_args()
    print("| Command | Task | Data | Peak, MB |\n|---|---|---|--:|", flush=True)
    for command, task in itertools.product(options.commands, options.tasks):
        with tempfile.TemporaryDirectory() as folder:
            for data, peak in commands[command](Path(folder), task, options):
                print(f"| `{command}` | {task} | {data} | {peak:.0f} |", flush=True)


if __name__ == "__main__":
    main()
