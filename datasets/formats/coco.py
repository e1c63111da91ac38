"""COCO's JSON: lists of images, categories and annotations, which refer to each other by id."""

import math
import mmap
import re
from pathlib import Path
from typing import Any, NamedTuple

from ..annotations import Box, Dataset, Part, Recording
from ..checking import checked_corners, clean_label
from ..errors import InputError, collecting
from ..finder import Finder
from ..folders import readable_entries
from ..placement import Placement, Size, around_rotated, enclosing, place_boxes
from ..splits import read_sides, role_of, sides_of
from ..table import parse_number
from ..verdicts import join_files
from .json_files import MOST_BYTES, load_json

_IMAGES, _DATABASE = re.compile(rb'"images"\s*:\s*\['), re.compile(rb'"database"\s*:\s*\{')
_MOST_FILES = 12  # more JSON files in a folder are one for each picture


class CocoImage(NamedTuple):
    id: Any
    recording: Recording
    placement: Placement


class Coco(NamedTuple):
    images: list[CocoImage]
    categories: dict[str, Any]  # ids by label


def coco_files(path: Path) -> list[Path]:
    """The file itself, or a folder's: in it, in annotations/, or in train/, valid/ and test/."""
    if not path.is_dir():
        return [path] if _holds(path, b"") else []
    inner = [
        e for e in readable_entries(path) if e.name.lower() == "annotations" or role_of(e.name)
    ]
    files = []
    for folder in (path, *filter(Path.is_dir, inner)):
        found = [entry for entry in readable_entries(folder) if entry.suffix.lower() == ".json"]
        # COCO's own download also has captions and keypoints for the same pictures.
        found = [file for file in found if file.name.startswith("instances")] or found
        files += [file for file in found if len(found) <= _MOST_FILES and _holds(file, b'"bbox"')]
    return files


def is_coco(path: Path) -> bool:
    return bool(coco_files(path))


def read_coco(path: Path, part: Part | None, *_: object) -> Dataset:
    def read(files: list[Path], problems: list[str]) -> list[Recording]:
        images = [image for file in files for image in load_coco(file, problems).images]
        return join_files(image.recording for image in images)

    files = coco_files(path)
    return read_sides(path, "xy", part, files, sides_of(files, role_of_file), read)


def role_of_file(file: Path) -> str:
    return role_of(file.stem, file.parent.name)


def load_coco(path: Path, problems: list[str]) -> Coco:
    content = load_json(path)
    try:
        names = {str(c["id"]): _label(c["name"]) for c in content.get("categories", [])}
        ids = {names[str(each["id"])]: each["id"] for each in content.get("categories", [])}
        stated = {str(i["id"]): (i["id"], str(i["file_name"]), _size(i)) for i in content["images"]}
        annotations = list(content.get("annotations", []))
    except InputError as problem:
        raise InputError(f"{path}: {problem}") from None
    except (AttributeError, KeyError, TypeError):
        raise InputError(
            f"{path}: not COCO's layout; each image needs id and file_name, and each category id "
            "and name"
        ) from None
    if not stated or len(stated) < len(content["images"]):
        raise InputError(f"{path}: no images, or two with one id; export it again")
    recordings = _find_images(path, {key: image[1] for key, image in stated.items()}, problems)
    for number, annotation in enumerate(annotations, start=1):
        try:
            if not isinstance(annotation, dict) or str(annotation.get("image_id")) not in stated:
                raise InputError("its image_id is not among the images; correct it")
            key = str(annotation["image_id"])
            box = _box(annotation, names, stated[key][2], number)
            if key in recordings:
                recordings[key].events.append(box)
        except InputError as problem:
            problems.append(f"{path}, annotation {number}: {problem}")
    placed = place_boxes([(each, stated[key][2]) for key, each in recordings.items()], problems)
    pairs = zip(recordings.items(), placed, strict=True)
    return Coco([CocoImage(stated[key][0], each, how) for (key, each), how in pairs], ids)


def _holds(path: Path, needed: bytes) -> bool:
    if path.suffix.lower() != ".json":
        return False
    try:
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as text:
            is_coco = _IMAGES.search(text, 0, MOST_BYTES) and not _DATABASE.search(
                text, 0, MOST_BYTES
            )
            return bool(is_coco) and (len(text) > MOST_BYTES or text.find(needed) >= 0)
    except (OSError, ValueError):  # an empty file cannot be mapped
        return False


def _label(name: object) -> str:
    if not (isinstance(name, str | int) and (label := clean_label(str(name)))):
        raise InputError("a category has no name; give it one")
    return label


def _size(image: dict[str, Any]) -> Size:
    return parse_number(str(image.get("width"))), parse_number(str(image.get("height")))


def _find_images(path: Path, names: dict[str, str], problems: list[str]) -> dict[str, Recording]:
    finder, recordings, lost = Finder(path.parent, ("image",)), {}, []
    for key, name in names.items():
        with collecting(problems):
            if file := finder.find(name, path):
                recordings[key] = Recording(str(file), file, source=str(path), counts="annotation")
            else:
                lost.append(name)
    if lost:
        problems.append(
            f"{path}: {len(lost)} of {len(names)} images are missing, such as {lost[0]!r}; put "
            "them beside it, in a folder below, or in a folder next to its own"
        )
    return recordings


def _box(annotation: dict[str, Any], names: dict[str, str], size: Size, number: int) -> Box:
    if not (label := names.get(str(annotation.get("category_id")))):
        raise InputError("its category_id is not among the categories; correct it")
    match annotation:
        case {"bbox": [_, _, _, _] as values}:
            x, y, width, height = _numbers(values)
            corners = x, y, x + width, y + height
        case {"segmentation": [[_, _, *_], *_] as polygons}:
            points = _numbers([n for each in polygons if isinstance(each, list) for n in each])
            corners = enclosing(points[::2], points[1::2])
        case _:
            raise InputError('no box; write "bbox": [x, y, width, height]')
    corners = checked_corners(corners)
    match annotation:
        case {"attributes": {"rotation": degrees}}:  # CVAT's
            corners = around_rotated(corners, math.radians(*_numbers([degrees])), size)
    return Box(label, *corners, number, difficult=annotation.get("iscrowd") in (1, "1"))


def _numbers(values: list[Any]) -> list[float]:
    return [parse_number(str(value)) for value in values]
