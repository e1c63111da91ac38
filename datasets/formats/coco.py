"""COCO's JSON: lists of images, categories and annotations, which refer to each other by id."""

import json
import math
import mmap
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple, TextIO

from ...runtime.errors import InputError, held_warnings
from ..annotations import Box, BoxDetection, Dataset, Part, Recording, Search
from ..checking import checked_corners, clean_label, reported_at
from ..finder import Finder
from ..folders import COCO_RESULT_INFO, is_result, readable_entries
from ..pictures import Placement, Size, around_rotated, enclosing, place_boxes
from ..splits import read_sides, role_of, sides_of
from ..text import MOST_JSON_BYTES, load_json, parse_number
from ..verdicts import join_files

_IMAGES, _DATABASE = re.compile(rb'"images"\s*:\s*\['), re.compile(rb'"database"\s*:\s*\{')
_MOST_FILES = 12  # a folder with more JSON files is taken to have one for each picture


class CocoImage(NamedTuple):
    id: Any
    recording: Recording
    placement: Placement


class Coco(NamedTuple):
    images: list[CocoImage]
    categories: dict[str, Any]  # ids by label


def _coco_files(path: Path) -> list[Path]:
    """Return this COCO file, or those in a folder and its annotations, train, val and test."""
    if not path.is_dir():
        return [path] if _holds(path, b"") else []
    inner = [
        e for e in readable_entries(path) if e.name.lower() == "annotations" or role_of(e.name)
    ]
    files = []
    for folder in (path, *filter(Path.is_dir, inner)):
        found = [entry for entry in readable_entries(folder) if entry.suffix.lower() == ".json"]
        found = [file for file in found if not is_result(file)]
        # COCO's own download also has captions and keypoints for the same pictures.
        found = [file for file in found if file.name.startswith("instances")] or found
        files += [file for file in found if len(found) <= _MOST_FILES and _holds(file, b'"bbox"')]
    return files


def is_coco(path: Path) -> bool:
    return bool(_coco_files(path))


def read_coco(path: Path, part: Part | None, *_: object) -> Dataset:
    def read(files: list[Path], problems: list[str]) -> list[Recording]:
        images = [image for file in files for image in _load_coco(file, problems).images]
        return join_files(image.recording for image in images)

    files = _coco_files(path)
    return read_sides(path, "xy", part, files, sides_of(files, _role_of_file), read)


def _role_of_file(file: Path) -> str:
    return role_of(file.stem, file.parent.name)


def _load_coco(path: Path, problems: list[str]) -> Coco:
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
    files = _find_pictures(path, [name for _, name, _ in stated.values()], problems)
    recordings = {
        key: Recording(str(files[name]), files[name], source=str(path), counts="annotation")
        for key, (_, name, _) in stated.items()
        if name in files
    }
    for number, annotation in enumerate(annotations, start=1):
        with reported_at(f"{path}, annotation {number}", problems):
            if not isinstance(annotation, dict) or str(annotation.get("image_id")) not in stated:
                raise InputError("its image_id is not among the images; correct it")
            key = str(annotation["image_id"])
            box = _box(annotation, names, stated[key][2], number)
            if key in recordings:
                recordings[key].events.append(box)
    placed = place_boxes([(each, stated[key][2]) for key, each in recordings.items()], problems)
    pairs = zip(recordings.items(), placed, strict=True)
    return Coco([CocoImage(stated[key][0], each, how) for (key, each), how in pairs], ids)


def _find_pictures(path: Path, names: list[str], problems: list[str]) -> dict[str, Path]:
    """Find the pictures in the folder of this file's part, or else in the val or train folder.

    val.json may list pictures in the folder train, unless train.json lists the same names.
    """
    finder, subset = Finder(path.parent, ("image",)), path.stem.removeprefix("instances_")
    if role_of(subset) in ("val", "test") and not finder.find(names[0], path, subset):
        for role in ("val", "train"):
            others = [file for file in _coco_files(path.parent) if _role_of_file(file) == role]
            is_taken = any(_holds(file, json.dumps(names[0]).encode()) for file in others)
            if not is_taken and finder.find(names[0], path, role):
                return finder.find_all(names, path, problems, role)
    return finder.find_all(names, path, problems, subset)


def _holds(path: Path, needed: bytes) -> bool:
    """Return whether the file looks like COCO's and holds this text, without parsing it."""
    if path.suffix.lower() != ".json":
        return False
    try:
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as text:
            if _DATABASE.search(text, 0, MOST_JSON_BYTES):
                return False
            has_images = bool(_IMAGES.search(text, 0, MOST_JSON_BYTES))
            return has_images and (len(text) > MOST_JSON_BYTES or text.find(needed) >= 0)
    except (OSError, ValueError):  # an empty file cannot be mapped
        return False


def _label(name: object) -> str:
    if not (isinstance(name, str | int) and (label := clean_label(str(name)))):
        raise InputError("a category has no name; give it one")
    return label


def _size(image: dict[str, Any]) -> Size:
    return parse_number(str(image.get("width"))), parse_number(str(image.get("height")))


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
    is_crowd = annotation.get("iscrowd") in (1, "1")
    return Box(label, *corners, number, difficult=is_crowd, crowd=is_crowd)


def _numbers(values: list[Any]) -> list[float]:
    return [parse_number(str(value)) for value in values]


def write_coco(found: Sequence[BoxDetection], file: TextIO, search: Search) -> None:
    """Write results with the ids of the annotations that were given, or else a whole data set."""
    labels = list(dict.fromkeys([*search.labels, *(each.label for each in found)]))
    given = [files for path in search.inputs if (files := _coco_files(path))]
    tested = [path for files in given for path in sides_of(files, _role_of_file).get("test", files)]
    if len(tested) == 1:
        with held_warnings():  # they were shown when the inputs were listed
            truth = _load_coco(tested[0], [])
        content: object = _results(found, search, labels, truth)
    else:
        content = _data_set(found, search, labels)
    file.write(json.dumps(content, allow_nan=False) + "\n")


def _results(
    found: Sequence[BoxDetection], search: Search, labels: list[str], truth: Coco
) -> list[dict[str, Any]]:
    known = {image.recording.path.resolve(): image for image in truth.images}
    if strays := [each.name for each in search.files if each.path.resolve() not in known]:
        raise InputError(
            f"{strays[0]}: the COCO annotations give it no id; give their JSON file as the only "
            "input, or leave it out"
        )
    images = {each.name: known[each.path.resolve()] for each in search.files}
    last = max((n for n in truth.categories.values() if isinstance(n, int)), default=0)
    ids = {label: number for number, label in enumerate(labels, start=last + 1)} | truth.categories
    return [
        _entry(each, images[each.path].id, ids[each.label], images[each.path].placement)
        for each in found
    ]


def _data_set(found: Sequence[BoxDetection], search: Search, labels: list[str]) -> dict[str, Any]:
    ids = {each.name: number for number, each in enumerate(search.files, start=1)}
    entries = [_entry(each, ids[each.path], labels.index(each.label) + 1) for each in found]
    return {
        "info": COCO_RESULT_INFO,
        "images": [
            {"id": ids[each.name], "file_name": search.link(each)}
            | dict(zip(("width", "height"), map(int, each.size), strict=False))
            for each in search.files
        ],
        "categories": [{"id": number, "name": name} for number, name in enumerate(labels, start=1)],
        "annotations": [
            {"id": number, **entry, "area": entry["bbox"][2] * entry["bbox"][3], "iscrowd": 0}
            for number, entry in enumerate(entries, start=1)
        ],
    }


def _entry(
    found: BoxDetection, image: object, category: object, placement: Placement | None = None
) -> dict[str, Any]:
    left, top, right, bottom = placement.as_labelled(found[2:6]) if placement else found[2:6]
    box = [round(float(value), 6) for value in (left, top, right - left, bottom - top)]
    return {"image_id": image, "category_id": category, "bbox": box, "score": float(found.score)}
