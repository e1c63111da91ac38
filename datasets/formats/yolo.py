"""YOLO: a text file of boxes for each picture, and a YAML file or a list of the classes."""

import os
import re
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from ...runtime.errors import InputError, collecting, warn
from ..annotations import Box, Dataset, Part, Recording
from ..checking import checked_corners, clean_label, first_of, reported_at
from ..finder import path_endings
from ..folders import parent_of, readable_entries, walk, warn_of_skipped
from ..kinds import kind_of
from ..pictures import Size, enclosing, picture_header, scaled
from ..splits import read_sides, role_of, sides_of
from ..text import first_lines, load_yaml, parse_decimal, stripped_lines

_NAME_LIST = re.compile(r"classes\.txt|.+\.names|_darknet\.labels", re.IGNORECASE)
_PLAIN_FOLDER = re.compile(r"images|obj|data", re.IGNORECASE)
_LINE = re.compile(r"\s*\d+(\.0*)?(\s+[-\d.,e]+){4,}\s*")
_NAMES_KEY = re.compile(r"names\s*:")


class Layout(NamedTuple):
    """What a YOLO data set's folders and its YAML file say."""

    names: dict[str, str] | None  # labels by class number
    roles: dict[Path, str]  # each picture, and which of train, val and test it is in
    lost: list[str]  # the paths of val and test that the YAML file states, but that do not exist
    has_yaml: bool
    has_keypoints: bool


def is_yolo(path: Path) -> bool:
    if not path.is_dir():
        return path.is_file() and (_is_yaml(path) or _is_name_list(path))
    if any(map(_is_config, readable_entries(path))):
        return True
    pictures = _pictures(_picture_folder(path))
    # Class folders may have boxes too, but no list of names.
    if pictures and not any(map(_is_name_list, walk(path))):
        pictures = [file for file in pictures if _is_in_no_class(file, _picture_folder(path))]
    return any(map(_holds_boxes, filter(None, map(_label_file, pictures))))


def is_yolo_file(path: Path) -> bool:
    return _is_config(path) or _is_name_list(path) or _holds_boxes(path)


def read_yolo(path: Path, part: Part | None, *_: object) -> Dataset:
    layout = _read_layout(path)
    labels = {picture: _label_file(picture) for picture in layout.roles}
    # Test pictures are often published without their labels.
    known = {layout.roles[picture] for picture, file in labels.items() if file}
    pictures = [picture for picture, role in layout.roles.items() if role in known]
    if not pictures:
        raise InputError(
            f"{path}: no picture has a label file; put NAME.txt beside each, or in labels next to "
            "images"
        )
    sides = sides_of(pictures, layout.roles.__getitem__)
    if part == "test" and known <= {"train"}:
        if layout.lost:
            raise InputError(f"{path}: no folder or list {layout.lost[0]!r}; correct the path")
        if bare := [picture for picture, role in layout.roles.items() if role in ("val", "test")]:
            raise InputError(f"{bare[0].parent}: no label files to test on; add them")
    if part == "test" and layout.lost:
        warn(f"{path}: no folder or list {layout.lost[0]!r}, so the other part is tested on")
    _warn_of_lost_pictures(path if path.is_dir() else path.parent, labels)
    dataset = read_sides(path, "xy", part, pictures, sides, partial(_read, layout, labels))
    wanted = sides[part] if sides and part else pictures
    if not (bare := [picture for picture in wanted if not labels[picture]]):
        return dataset
    if not layout.has_yaml:  # in a plain folder, they may be waiting to be labelled
        return dataset._replace(unlabelled=bare)
    warn(f"{first_of(bare)}: no label file, which in YOLO means that it shows no object")
    return dataset


def _read(
    layout: Layout, labels: dict[Path, Path | None], pictures: list[Path], problems: list[str]
) -> list[Recording]:
    recordings = []
    for picture in pictures:
        with collecting(problems):
            if file := labels[picture]:
                recordings.append(_recording(picture, file, layout, problems))
            elif layout.has_yaml:
                recordings.append(Recording(str(picture), picture))
    return recordings


def _warn_of_lost_pictures(root: Path, labels: dict[Path, Path | None]) -> None:
    """Warn of label files that belong to no picture, whether the YAML file lists it or not."""
    files = {file for file in labels.values() if file}
    folders = {root, *(file.parent for file in files)}
    present = {folder / file for folder in folders for file in walk(folder)}
    unlisted = {file for file in present if kind_of(file) == "image"}
    unlisted |= {file for folder in {p.parent for p in labels} for file in _pictures(folder)}
    files |= set(filter(None, map(_label_file, unlisted - set(labels))))
    used = set(map(os.path.abspath, files))
    lost = [file for file in present if os.path.abspath(file) not in used and _holds_boxes(file)]
    warn_of_skipped(sorted(lost), "no picture for these labels; put it beside them, or in images")


def _recording(picture: Path, file: Path, layout: Layout, problems: list[str]) -> Recording:
    try:
        size = picture_header(picture).size
    except ModuleNotFoundError:
        raise InputError("pictures need Pillow; run pip install 'unburst[vision]'") from None
    recording = Recording(str(picture), picture, source=str(file))
    for number, line in enumerate(stripped_lines(file, "YOLO labels"), start=1):
        with reported_at(f"{file}, line {number}", problems):
            if cells := line.split():
                recording.events.append(_box(cells, size, layout, number))
    return recording


def _box(cells: list[str], size: Size, layout: Layout, line: int) -> Box:
    number, *values = map(parse_decimal, cells)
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


def _read_layout(path: Path) -> Layout:
    """Find the class names, in the folder or up to two above it, and the pictures."""
    root = path if path.is_dir() else path.parent
    above = [parent_of(root), parent_of(parent_of(root))]
    near = dict.fromkeys([root, *(root / file.parent for file in walk(root))])
    files = [path] if path.is_file() else [e for f in (*near, *above) for e in readable_entries(f)]
    source = next((f for f in files if _is_config(f) or _is_name_list(f)), path)
    own = [file for file in files if file.parent == root and (file == path or _is_config(file))]
    if configs := [file for file in own if _is_yaml(file)]:
        source = next((file for file in configs if file.stem == "data"), configs[0])
    config = _load_config(source) if _is_yaml(source) else {}
    names = config.get("names") or (None if source.is_dir() else stripped_lines(source, "a list"))
    if isinstance(names, list):
        names = {str(number): name for number, name in enumerate(names)}
    roles, lost = _listed(source, config) if configs else ({}, [])
    return Layout(names, roles or _found(root), lost, bool(config), "kpt_shape" in config)


def _label_file(picture: Path) -> Path | None:
    """Find a picture's label file: in `labels` if it lies in `images`, or else beside it."""
    parts, places = picture.parts, [picture]
    for number, part in enumerate(parts):
        if part.lower() in ("images", "jpegimages"):
            folders = ("labels", "Labels")
            places += [Path(*parts[:number], name, *parts[number + 1 :]) for name in folders]
    files = (place.with_suffix(suffix) for place in reversed(places) for suffix in (".txt", ".TXT"))
    return next(filter(os.path.isfile, files), None)


def _picture_folder(folder: Path) -> Path:
    """Return the folder of pictures for this one, such as images/train for labels/train."""
    for inner, labels in ((Path(), folder), (Path(folder.name), parent_of(folder))):
        if labels.resolve().name.lower() == "labels" and (parent_of(labels) / "images").is_dir():
            return parent_of(labels) / "images" / inner
    return folder


def _is_in_no_class(picture: Path, root: Path) -> bool:
    """Return whether the picture lies in one of YOLO's usual folders, and not in a class folder."""
    name = picture.parent.name
    return picture.parent == root or bool(_PLAIN_FOLDER.fullmatch(name) or role_of(name))


def _is_name_list(path: Path) -> bool:
    return bool(_NAME_LIST.fullmatch(path.name))


def _is_yaml(path: Path) -> bool:
    return path.suffix.lower() in (".yaml", ".yml")


def _is_config(path: Path) -> bool:
    return _is_yaml(path) and any(map(_NAMES_KEY.match, first_lines(path)))


def _holds_boxes(path: Path) -> bool:
    return path.suffix.lower() == ".txt" and any(map(_LINE.fullmatch, first_lines(path)[:1]))


def _load_config(path: Path) -> dict[str, Any]:
    config = load_yaml(path)
    names = config.get("names") if isinstance(config, dict) else None
    labels = list(names.values()) if isinstance(names, dict) else names
    if not (labels and isinstance(labels, list) and all(isinstance(n, str) for n in labels)):
        raise InputError(f"{path}: no list of class names; write names: [cat, dog]")
    return dict(config)


def _pictures(folder: Path) -> list[Path]:
    files = walk(folder) if folder.is_dir() else ()
    return [folder / file for file in files if kind_of(file) == "image"]


def _listed(path: Path, config: dict[str, Any]) -> tuple[dict[Path, str], list[str]]:
    """Return each picture's part, and the YAML file's missing paths. Train wins over val."""
    stated = config.get("path")
    bases = [path.parent / stated] if isinstance(stated, str) else []
    roles, lost = dict[Path, str](), []
    for key in ("train", "val", "valid", "test"):
        value = config.get(key) or []
        for entry in value if isinstance(value, list) else [value]:
            if place := isinstance(entry, str) and _follow([*bases, path.parent], entry):
                roles = dict.fromkeys(_pictures_in(place), role_of(key)) | roles
            elif key != "train":  # exports name the other parts even when they have none
                lost.append(entry)
            else:
                raise InputError(f"{path}: no folder or list {entry!r}; give one relative to it")
    return dict(sorted(roles.items())), lost


def _found(root: Path) -> dict[Path, str]:
    """Return each picture's part without a YAML file: from its folder, or Darknet's lists."""
    folder = _picture_folder(root)
    roles = {file: role_of(*file.relative_to(folder).parent.parts) for file in _pictures(folder)}
    for name in ("test", "val", "valid", "train"):
        if (listed := root / f"{name}.txt").is_file() and kind_of(
            "".join(stripped_lines(listed, "a list")[:1])
        ):
            roles |= dict.fromkeys(_pictures_in(listed), role_of(name))
    return roles


def _pictures_in(place: Path) -> list[Path]:
    if place.is_dir():
        return _pictures(place / "images" if (place / "images").is_dir() else place)
    found = {
        name: _follow([place.parent], name)
        for name in filter(None, stripped_lines(place, "a list"))
    }
    if lost := [name for name, file in found.items() if not file]:
        raise InputError(f"{place}: no file {lost[0]!r}; give paths relative to this list")
    return list(filter(None, found.values()))


def _follow(bases: list[Path], stated: str) -> Path | None:
    """Find a path that may be another computer's, by dropping its first folders.

    The folder that names the part is never dropped, so ../valid/images does not become images.
    """

    def part_of(path: str) -> str:
        return role_of(*reversed(path.replace("\\", "/").split("/")[-2:]))

    paths = [stated, *(tail for tail in path_endings(stated) if part_of(tail) == part_of(stated))]
    places = (Path(os.path.normpath(base / path)) for path in paths for base in bases)
    return next(filter(os.path.exists, places), None)
