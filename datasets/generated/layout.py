"""How generated files are named, and their labels written."""

import csv
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np

from ..annotations import Box, Event

Labelled = Mapping[str, Sequence[Event] | Sequence[Box]]  # by the file's path in the folder
Writer = Callable[[Path, np.random.Generator], Sequence[Event] | Sequence[Box]]


def write_parts(folder: Path, name: str, write: Writer, **counts: int) -> dict[str, Labelled]:
    """A subfolder for each part, with so many files. Their numbers, which fill `name`, run on."""
    parts, number = dict[str, Labelled](), 1
    for part, count in counts.items():
        (folder / part).mkdir(parents=True)
        paths = {n: f"{part}/{name.format(n)}" for n in range(number, number + count)}
        parts[part] = {p: write(folder / p, np.random.default_rng(n)) for n, p in paths.items()}
        number += count
    return parts


def write_manifests(folder: Path, parts: Mapping[str, Labelled]) -> None:
    """The part "new" stays unlabelled."""
    for part in ("train", "test"):
        write_manifest(folder / f"{part}.csv", parts[part])


def write_manifest(path: Path, files: Labelled) -> None:
    rows = [(name, each.label, *each.window) for name, its in files.items() for each in its]
    sides = ("start", "end") if len(rows[0]) == 4 else ("xmin", "ymin", "xmax", "ymax")
    write_rows(path, [("path", "label", *sides), *rows])


def write_rows(path: Path, rows: Iterable[Iterable[object]], delimiter: str = ",") -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, delimiter=delimiter, lineterminator="\n").writerows(rows)


def script(
    labels: Sequence[str],
    lengths: tuple[float, float],
    pauses: tuple[float, float],
    rng: np.random.Generator,
) -> tuple[list[Event], float]:
    """An event for each of the labels, shuffled, and the seconds that they take with pauses."""
    events, now = [], rng.uniform(*pauses)
    for label in rng.permutation(labels):
        end = now + rng.uniform(*lengths)
        events.append(Event(str(label), round(now, 2), round(end, 2)))
        now = end + rng.uniform(*pauses)
    return events, now
