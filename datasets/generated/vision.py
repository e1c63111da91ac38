"""Generated videos and photos. They need the `vision` extra."""

import math
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import av
import cv2
import numpy as np
from numpy.typing import NDArray

from ..annotations import Box, Event
from . import write_labels, write_manifests, write_parts

ACTIONS = ("jump", "squat", "wave")
WIDTH, HEIGHT, RATE = 160, 120, 25
Image = NDArray[np.uint8]
PARTS = ("gear", "nut", "washer")
_PLACE = 96  # pixels on each side of the square in which one part lies


class _Pose(NamedTuple):
    lift: float = 0.0  # of the whole body, in leg lengths
    crouch: float = 0.0  # 0 to 1
    arms: float = 0.25  # angle from hanging, in radians
    stride: float = 0.0  # angle of the legs


def write_videos(folder: Path) -> None:
    """Write videos of a figure that acts now and then, before a cluttered background.

    It strolls between actions, and a ball flies about, so motion alone gives no action away.
    """

    def write(path: Path, rng: np.random.Generator) -> list[Event]:
        return write_video(path, 2, rng)

    write_manifests(folder, write_parts(folder, "gym{}.mp4", write, train=3, test=1, new=1))


def write_dataset(manifest: Path, *, videos: int, repeats: int, seed: int) -> None:
    """Render videos that show each action `repeats` times, and their manifest beside them."""
    files = {}
    for number in range(1, videos + 1):
        name, rng = f"{manifest.stem}{number}.mp4", np.random.default_rng([seed, number])
        files[name] = write_video(manifest.parent / name, repeats, rng)
    write_labels(manifest, files)


def write_video(path: Path, repeats: int, rng: np.random.Generator) -> list[Event]:
    """Render one video with its own scene, figure and script. Returns the script."""
    events, frame = [], int(rng.integers(20, 40))
    for label in rng.permutation(ACTIONS * repeats):
        length = int(rng.integers(40, 65))
        events.append(Event(str(label), frame / RATE, (frame + length) / RATE))
        frame += length + int(rng.integers(25, 60))
    background, size = _clutter(rng), rng.uniform(22, 28)
    colour = rng.permutation([250, 20, int(rng.integers(256))]).tolist()
    place, ball, tempo = rng.uniform(0, 7), rng.uniform(0, 7), rng.uniform(1.2, 1.6)
    with av.open(str(path), "w") as container:
        stream = container.add_stream("mpeg4", rate=RATE)
        codec = stream.codec_context
        codec.width, codec.height, codec.bit_rate = WIDTH, HEIGHT, 800_000
        codec.thread_count = 1  # the same bytes on any number of cores
        for time in np.arange(frame) / RATE:
            event = next((e for e in events if e.start <= time < e.end), None)
            if event is None:
                place += 0.02
                swing = math.sin(7 * time)
                pose = _Pose(arms=0.3 + 0.15 * swing, stride=0.35 * swing)
            else:
                pose = _act(event, time, tempo)
            image = background.copy()
            _draw_figure(image, WIDTH * (0.5 + 0.3 * math.sin(place)), size, pose, colour)
            centre = (80 + 70 * math.sin(0.6 * time + ball), 40 + 30 * math.sin(1.1 * time + ball))
            _stroke(image, centre, centre, colour[::-1], 9)
            noisy = (image + rng.normal(0, 2, image.shape)).clip(0, 255).astype(np.uint8)
            container.mux(stream.encode(av.VideoFrame.from_ndarray(noisy, format="rgb24")))
        container.mux(stream.encode())
    return events


def _act(event: Event, time: float, tempo: float) -> _Pose:
    """Return the pose at this time. An action has whole cycles, so it begins and ends at rest."""
    length = event.end - event.start
    swing = math.sin(math.pi * round(length * tempo) * (time - event.start) / length)
    if event.label == "jump":
        return _Pose(lift=0.7 * abs(swing))
    if event.label == "squat":
        return _Pose(crouch=swing**2)
    return _Pose(arms=0.25 + 2.3 * swing**2)


def _clutter(rng: np.random.Generator) -> Image:
    image = np.full((HEIGHT, WIDTH, 3), 128, np.uint8)
    for _ in range(150):
        start = rng.uniform((0, 0), (WIDTH, HEIGHT))
        end, colour = start + rng.normal(0, 12, 2), rng.integers(70, 190, 3).tolist()
        _stroke(image, tuple(start), tuple(end), colour, int(rng.integers(1, 9)))
    return image


def _draw_figure(image: Image, x: float, leg: float, pose: _Pose, colour: list[int]) -> None:
    ground = HEIGHT - 10 - pose.lift * leg
    hip = (x, ground - leg * (1 - 0.55 * pose.crouch))
    neck = (x, hip[1] - 0.9 * leg)
    limbs = [(hip, neck, 7), ((x, neck[1] - 0.3 * leg),) * 2 + (11,)]
    for side in (-1, 1):
        foot = (x + side * leg * (0.2 + math.sin(pose.stride)), ground)
        knee = ((x + foot[0]) / 2 + side * 0.4 * leg * pose.crouch, (hip[1] + ground) / 2)
        hand = (x + side * leg * math.sin(pose.arms), neck[1] + leg * math.cos(pose.arms))
        limbs += [(hip, knee, 4), (knee, foot, 4), (neck, hand, 4)]
    for extra, shade in ((2, [0, 0, 0]), (0, colour)):  # an outline, then the fill
        for start, end, width in limbs:
            _stroke(image, start, end, shade, width + extra)


def _stroke(
    image: Image, start: tuple[float, ...], end: tuple[float, ...], colour: list[int], width: int
) -> None:
    a, b = ([round(16 * value) for value in point] for point in (start, end))  # 1/16 of a pixel
    cv2.line(image, a, b, colour, width, cv2.LINE_AA, shift=4)


def write_photos(folder: Path) -> None:
    """Write photos of nuts, washers and gears: one each in `classes`, and several in `boxes`."""
    for n, label in enumerate(PARTS):
        for part, numbers in (("train", range(1, 11)), ("test", range(11, 16)), ("new", [n + 1])):
            its = folder / "classes" / part / ("" if part == "new" else label)
            its.mkdir(parents=True, exist_ok=True)
            for number in numbers:
                rng = np.random.default_rng([n, number, part == "new"])
                _write_photo([label], 1, its / f"{number}.jpg", rng)
    write = partial(_write_photo, [*PARTS, "", "", ""], 3)
    parts = write_parts(folder / "boxes", "bench{}.jpg", write, train=10, test=3, new=1)
    write_manifests(folder / "boxes", parts)


def _write_photo(
    labels: Sequence[str], columns: int, path: Path, rng: np.random.Generator
) -> list[Box]:
    """Draw the parts on a grid, in random order. An empty label leaves its place empty."""
    width, height = columns * _PLACE, len(labels) // columns * _PLACE
    grain = cv2.resize(rng.normal(0, 12, (height // 3, 5)), (width, height))
    picture = (grain[..., None] + rng.uniform(0.8, 1.1) * np.array([95, 135, 175])).astype(np.uint8)
    boxes = []
    for place, label in enumerate(map(str, rng.permutation(labels))):
        if label:
            radius = rng.uniform(26, 36)
            corner = _PLACE * np.array([place % columns, place // columns])
            middle = corner + rng.uniform(radius + 3, _PLACE - radius - 3, 2)
            outline = _draw_part(picture, label, middle, radius, rng)
            corners = np.rint([*outline.min(axis=0), *outline.max(axis=0)])
            boxes.append(Box(label, *corners.astype(int).tolist()))
    noisy = (picture + rng.normal(0, 3, picture.shape)).clip(0, 255).astype(np.uint8)
    path.write_bytes(cv2.imencode(".jpg", noisy)[1].tobytes())
    return boxes


def _draw_part(
    picture: NDArray[np.uint8],
    label: str,
    middle: NDArray[np.float64],
    radius: float,
    rng: np.random.Generator,
) -> NDArray[np.float64]:
    """Draw one part, and return the points of its outline."""
    angles = np.linspace(0, 2 * np.pi, 240, endpoint=False)
    rim, hole = {
        "gear": (0.88 + 0.12 * (3 * np.sin(10 * angles)).clip(-1, 1), 0.25),
        "nut": (np.cos(np.pi / 6) / np.cos(angles % (np.pi / 3) - np.pi / 6), 0.45),
        "washer": (np.ones_like(angles), 0.45),
    }[label]
    turned = angles + rng.uniform(0, 2 * np.pi)
    circle = radius * np.column_stack([np.cos(turned), np.sin(turned)])
    outline: NDArray[np.float64] = middle + rim[:, None] * circle
    edges = [np.rint(16 * edge).astype(np.int32) for edge in (outline, middle + hole * circle)]
    cv2.fillPoly(picture, edges, [rng.uniform(170, 225)] * 3, cv2.LINE_AA, shift=4)
    cv2.polylines(picture, edges, True, [60] * 3, 1, cv2.LINE_AA, shift=4)
    return outline
