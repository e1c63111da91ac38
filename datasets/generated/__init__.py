"""Small generated data sets, on which to try each task. Nothing in them was recorded."""

import csv
import filecmp
import pkgutil
import shutil
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np

from ...runtime.disk import workspace
from ...runtime.errors import InputError, PathLike
from ..annotations import Box, Event

# The module and the function that write each kind. They are imported only when needed.
KINDS = {
    "sound": "signals:write_sound",
    "sensors": "signals:write_sensors",
    "pose": "signals:write_pose",
    "video": "vision:write_videos",
    "photos": "vision:write_photos",
}
NOTICE_FILE = "GENERATED.txt"
_NOTICE = "The files in this folder were made by `unburst generate`. They are not real data.\n"
Labelled = Mapping[str, Sequence[Event] | Sequence[Box]]  # by the file's path in the folder
Writer = Callable[[Path, np.random.Generator], Sequence[Event] | Sequence[Box]]


def generate(kind: str, folder: PathLike) -> None:
    """Write labelled and unlabelled files of one of `KINDS`, the same ones every time.

    "video" and "photos" need the `vision` extra. The folder is new, or was generated before. A
    file in it that has been changed is never replaced.
    """
    if kind not in KINDS:
        raise InputError(f"cannot generate {kind!r}; choose among {', '.join(KINDS)}")
    if any(Path(folder).glob("[!.]*")) and not Path(folder, NOTICE_FILE).exists():
        raise InputError(f"{folder}: holds other files; name a new or empty folder")
    with workspace(0) as scratch:
        pkgutil.resolve_name(f"{__name__}.{KINDS[kind]}")(scratch)
        Path(scratch, NOTICE_FILE).write_text(_NOTICE, encoding="utf-8")
        made = sorted(file for file in Path(scratch).rglob("*") if file.is_file())
        targets = {file: Path(folder) / file.relative_to(scratch) for file in made}
        for file, target in targets.items():
            if target.exists() and not filecmp.cmp(file, target, shallow=False):
                raise InputError(f"{target}: this would be overwritten; name another folder")
        for file, target in targets.items():
            if not target.exists():
                target.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(file, target)


def write_parts(folder: Path, name: str, write: Writer, **counts: int) -> dict[str, Labelled]:
    """Write a subfolder of `counts` files for each part. `name` is formatted with a number."""
    parts, number = dict[str, Labelled](), 1
    for part, count in counts.items():
        (folder / part).mkdir(parents=True)
        paths = {n: f"{part}/{name.format(n)}" for n in range(number, number + count)}
        parts[part] = {p: write(folder / p, np.random.default_rng(n)) for n, p in paths.items()}
        number += count
    return parts


def write_manifests(folder: Path, parts: Mapping[str, Labelled]) -> None:
    """Write train.csv and test.csv. The part "new" stays unlabelled."""
    for part in ("train", "test"):
        write_labels(folder / f"{part}.csv", parts[part])


def write_labels(path: Path, files: Labelled) -> None:
    rows = [(name, each.label, *each.window) for name, its in files.items() for each in its]
    sides = ("start", "end") if len(rows[0]) == 4 else ("xmin", "ymin", "xmax", "ymax")
    write_table(path, [("path", "label", *sides), *rows])


def write_table(path: Path, rows: Iterable[Iterable[object]], delimiter: str = ",") -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, delimiter=delimiter, lineterminator="\n").writerows(rows)


def script(
    labels: Sequence[str],
    lengths: tuple[float, float],
    pauses: tuple[float, float],
    rng: np.random.Generator,
) -> tuple[list[Event], float]:
    """Return an event for each label, in random order, and the total seconds with pauses."""
    events, now = [], rng.uniform(*pauses)
    for label in rng.permutation(labels):
        end = now + rng.uniform(*lengths)
        events.append(Event(str(label), round(now, 2), round(end, 2)))
        now = end + rng.uniform(*pauses)
    return events, now
