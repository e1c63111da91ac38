"""Generated videos: a figure that acts now and then, before a cluttered background.

The figure strolls and sways between actions, and a ball flies about, so motion alone does not
give an action away. Needs the `vision` extra.
"""

import math
from pathlib import Path
from typing import NamedTuple

import av
import cv2
import numpy as np
from numpy.typing import NDArray

from ..annotations import Event
from .layout import write_manifest, write_manifests, write_parts

ACTIONS = ("jump", "squat", "wave")
WIDTH, HEIGHT, RATE = 160, 120, 25
Image = NDArray[np.uint8]


class _Pose(NamedTuple):
    lift: float = 0.0  # of the whole body, in leg lengths
    crouch: float = 0.0  # 0 to 1
    arms: float = 0.25  # angle from hanging, in radians
    stride: float = 0.0  # angle of the legs


def write_examples(folder: Path) -> None:
    def write(path: Path, rng: np.random.Generator) -> list[Event]:
        return write_video(path, 2, rng)

    write_manifests(folder, write_parts(folder, "gym{}.mp4", write, train=3, test=1, new=1))


def write_dataset(manifest: Path, *, videos: int, repeats: int, seed: int) -> None:
    """Render videos that show each action `repeats` times, and their manifest beside them."""
    files = {}
    for number in range(1, videos + 1):
        name, rng = f"{manifest.stem}{number}.mp4", np.random.default_rng([seed, number])
        files[name] = write_video(manifest.parent / name, repeats, rng)
    write_manifest(manifest, files)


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
    """A whole number of cycles, so that the figure starts and ends at rest."""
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
