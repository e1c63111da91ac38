"""Annotated descriptors on grids of one, two and three axes, for the search benchmarks."""

import csv
import gzip
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from unburst.datasets.reading import Reading
from unburst.features.patches import Patches
from unburst.features.sift import DenseSift
from unburst.features.trajectory_settings import Trajectories
from unburst.media.sequence import Sequence
from unburst.reference.types import Floats, Ints

HOUR, CELL_SECONDS = 18_000, 0.2  # the paper's cells of five frames
PHOTO_SIDE, PHOTO_CELL = 500, 8
VIDEO_GRID, VIDEO_CELL = (20, 15, 60), (16, 16, 5)

_POSTURES = ("lie_to_stand", "sit_to_lie", "stand_to_sit")
_ACTIONS = ("golf", "pullup", "wave")


class Recording(NamedTuple):
    descriptors: Floats
    cells: Ints  # (N, D)
    grid: tuple[int, ...]
    events: list[tuple[str, Floats]]  # each label with its start and stop (2, D), in cells


class Split(NamedTuple):
    labels: tuple[str, ...]
    train: list[Recording]
    test: list[Recording]


def sensors(folder: Path) -> Split:
    """HAPT's recordings, joined into an hour for each part."""

    def hour(part: str) -> Recording:
        found: list[Recording] = []
        for path, rows in _manifest(folder / f"{part}.csv").items():
            if sum(each.grid[0] for each in found) >= HOUR:
                break
            sequence = Sequence.from_file(folder / path, Reading())
            sets = list(Patches(50, sequence.channels, 2, 32).extract(sequence))
            x = np.vstack([np.hstack(list(each.channels.values())) for each in sets])
            middles = np.vstack([each.positions for each in sets])
            cells = (middles / CELL_SECONDS).astype(np.int64)
            events = [
                (row["label"], _numbers(row, "start end").reshape(2, 1) / CELL_SECONDS)
                for row in rows
                if row["label"]
            ]
            found.append(Recording(x.astype(np.float32), cells, (cells.max() + 1,), events))
        return _joined(found, (HOUR,))

    return Split(_POSTURES, [hour("train")], [hour("test")])


def photos(folder: Path) -> Split:
    """Raccoons, scaled to PHOTO_SIDE pixels on the longer side."""

    def photo(path: str, rows: list[dict[str, str]]) -> Recording:
        with Image.open(folder / path) as image:
            scale = PHOTO_SIDE / max(image.size)
            size = (round(image.width * scale), round(image.height * scale))
            gray = np.asarray(image.convert("L").resize(size)) / 255
        x, positions = DenseSift().describe_gray(gray)
        boxes = [_numbers(row, "xmin ymin xmax ymax").reshape(2, 2) for row in rows]
        events = [("raccoon", box * scale / PHOTO_CELL) for box in boxes]
        grid = tuple(-(-side // PHOTO_CELL) for side in size)
        return Recording(x, (positions // PHOTO_CELL).astype(np.int64), grid, events)

    def first(part: str, count: int) -> list[Recording]:
        return [photo(*item) for item in list(_manifest(folder / f"{part}.csv").items())[:count]]

    return Split(("raccoon",), first("train", 40), first("test", 8))


def videos(folder: Path) -> Split:
    """J-HMDB's clips, joined into films that each show every one of _ACTIONS once."""
    boxes, random = _manifest(folder / "boxes.csv.gz"), np.random.default_rng(0)
    settings = Trajectories(skips=(1,), channels=("hog", "mbh"))

    def clip(path: str, label: str) -> Recording:
        sets = list(settings.describe(folder / path))
        x = np.vstack([np.hstack(list(each.channels.values())) for each in sets])
        cells = (np.vstack([each.positions for each in sets]) // VIDEO_CELL).astype(np.int64)
        box = np.mean([_numbers(row, "xmin ymin xmax ymax") for row in boxes[path]], axis=0)
        ends = np.column_stack([box.reshape(2, 2), [0, sets[0].extent[2]]]) / VIDEO_CELL
        return Recording(x, cells, (*VIDEO_GRID[:2], int(np.ceil(ends[1, 2]))), [(label, ends)])

    def films(part: str, count: int) -> list[Recording]:
        labels = {p: rows[0]["label"] for p, rows in _manifest(folder / f"{part}.csv").items()}
        shown = [[path for path in labels if labels[path] == label] for label in _ACTIONS]
        others = [path for path in labels if labels[path] not in _ACTIONS]
        found = []
        for actions in zip(*(random.choice(paths, count, False) for paths in shown), strict=True):
            paths = [*random.permutation([*actions, *random.choice(others, 4, False)])]
            clips = [clip(path, labels[path]) for path in paths]
            while sum(each.grid[2] for each in clips) < VIDEO_GRID[2]:
                path = random.choice(others)
                clips.append(clip(path, labels[path]))
            found.append(_joined(clips, VIDEO_GRID))
        return found

    # Twelve examples teach too little to find an unseen action, so a seen film is searched too.
    train = films("train", 12)
    return Split(_ACTIONS, train, [*films("test", 1), train[0]])


def generated(grid: tuple[int, ...], event_size: int) -> Split:
    """Stands in for missing data: noise, in which events shift the descriptors."""
    random = np.random.default_rng(0)

    def recording() -> Recording:
        cells = random.integers(grid, size=(40_000, len(grid)))
        x, events = random.normal(size=(len(cells), 64)), []
        for start in random.integers(np.subtract(grid, event_size), size=(3, len(grid))):
            x[np.all((start <= cells) & (cells < start + event_size), axis=1), :8] += 1
            events.append(("event", np.array([start, start + event_size], float)))
        return Recording(x, cells, grid, events)

    return Split(("event",), [recording() for _ in range(4)], [recording()])


def _joined(parts: list[Recording], grid: tuple[int, ...]) -> Recording:
    """One after the other on the last axis, and cut to the grid."""
    offset, cells, events = np.zeros(len(grid), np.int64), [], []
    for part in parts:
        cells.append(part.cells + offset)
        events += [(label, ends + offset) for label, ends in part.events]
        offset[-1] += part.grid[-1]
    inside = np.all(np.vstack(cells) < grid, axis=1)
    x = np.vstack([part.descriptors for part in parts])
    whole = [event for event in events if event[1][1, -1] <= grid[-1]]
    return Recording(x[inside], np.vstack(cells)[inside], grid, whole)


def _manifest(path: Path) -> dict[str, list[dict[str, str]]]:
    by_file = defaultdict(list)
    with gzip.open(path, "rt") if path.suffix == ".gz" else path.open() as lines:
        for row in csv.DictReader(lines):
            by_file[row["path"]].append(row)
    return by_file


def _numbers(row: dict[str, str], columns: str) -> Floats:
    return np.array([float(row[column]) for column in columns.split()])
