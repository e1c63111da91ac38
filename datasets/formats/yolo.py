"""YOLO's labels: a text file for each picture, with boxes in fractions of its size."""

from functools import partial
from pathlib import Path

from ..annotations import Box, Dataset, Part, Recording
from ..checking import checked_corners, clean_label
from ..errors import InputError, collecting, warn
from ..folders import warn_of_skipped
from ..pictures import picture_header
from ..placement import Size, enclosing, scaled
from ..splits import read_sides, sides_of
from ..table import open_text, parse_number
from .yolo_layout import Layout, label_file, read_layout


def read_yolo(path: Path, part: Part | None, *_: object) -> Dataset:
    layout = read_layout(path)
    labels = {picture: label_file(picture) for picture in layout.roles}
    # Test pictures are often published without their labels.
    known = {layout.roles[picture] for picture, file in labels.items() if file}
    pictures = [picture for picture, role in layout.roles.items() if role in known]
    if not pictures:
        raise InputError(
            f"{path}: no picture has a label file; put NAME.txt beside each, or in labels next to "
            "images"
        )
    sides = sides_of(pictures, layout.roles.__getitem__)
    return read_sides(path, "xy", part, pictures, sides, partial(_read, layout, labels))


def _read(
    layout: Layout, labels: dict[Path, Path | None], pictures: list[Path], problems: list[str]
) -> list[Recording]:
    recordings = []
    for picture in pictures:
        with collecting(problems):
            if file := labels[picture]:
                recordings.append(_recording(picture, file, layout, problems))
    bare = [picture for picture in pictures if not labels[picture]]
    if not (bare and layout.has_yaml):  # in a plain folder, they may be waiting to be labelled
        warn_of_skipped(bare, "no label file; save an empty NAME.txt to use it as background")
        return recordings
    others = f" and {len(bare) - 1} more" if len(bare) > 1 else ""
    warn(f"{bare[0]}{others}: no label file, which in YOLO means that it shows no object")
    return recordings + [Recording(str(picture), picture) for picture in bare]


def _recording(picture: Path, file: Path, layout: Layout, problems: list[str]) -> Recording:
    try:
        size = picture_header(picture).size
    except ModuleNotFoundError:
        raise InputError("pictures need Pillow; run pip install 'unburst[vision]'") from None
    recording = Recording(str(picture), picture, source=str(file))
    with open_text(file, "YOLO labels") as lines:
        for number, line in enumerate(lines, start=1):
            try:
                if cells := line.split():
                    recording.events.append(_box(cells, size, layout, number))
            except InputError as problem:
                problems.append(f"{file}, line {number}: {problem}")
    return recording


def _box(cells: list[str], size: Size, layout: Layout, line: int) -> Box:
    number, *values = (parse_number(cell.replace(",", ".")) for cell in cells)
    if len(values) in (4, 5) or (layout.has_keypoints and len(values) > 5):
        x, y, width, height = values = values[:4]  # a score, a track or keypoints may follow
        corners = x - width / 2, y - height / 2, x + width / 2, y + height / 2
    elif len(values) > 5 and len(values) % 2 == 0:  # an outline, or a rotated box
        corners = enclosing(values[::2], values[1::2])
    else:
        raise InputError(f"{len(cells)} values; write the class, then x, y, width and height")
    if not all(-0.5 < value < 1.5 for value in values):
        raise InputError("the values are not all between 0 and 1; give fractions of the picture")
    key = f"{number:g}"
    if not key.isdigit() or not (name := key if layout.names is None else layout.names.get(key)):
        raise InputError(f"class {cells[0]!r} is not a number that the class names list; add it")
    pixels = scaled(checked_corners(corners), *size)
    left, top, right, bottom = (
        min(max(round(value, 6), 0.0), side) for value, side in zip(pixels, size * 2, strict=True)
    )
    return Box(clean_label(name), left, top, right, bottom, line)
