"""Generated photos of nuts, washers and gears on a bench. Needs the `vision` extra."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from ..annotations import Box
from .layout import write_manifests, write_parts

PARTS = ("gear", "nut", "washer")
_PLACE = 96  # pixels on each side of the square in which one part lies


def write_examples(folder: Path) -> None:
    """`classes` has photos of one part in class folders, and `boxes` has photos of several."""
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
    """The parts take their places in random order. An empty label leaves its place empty."""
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
    """Gives the points of its outline."""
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
