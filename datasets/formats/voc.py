"""A folder of PASCAL VOC XML files, and which of them belong to a part."""

import os
import re
from functools import partial
from pathlib import Path
from xml.etree.ElementTree import Element

from ..annotations import Dataset, Part, Recording
from ..errors import InputError, collecting
from ..finder import parent_of
from ..folders import readable_entries, walk, warn_of_skipped
from ..kinds import kind_of
from ..placement import Size, place_boxes
from ..splits import Sides, read_sides, role_of, sides_of
from .voc_images import IMAGE_FOLDER, ImageFinder
from .voc_lists import read_lists, voc_key
from .voc_xml import parse_xml, read_box, stated_size, text_of

_ROOT_TAG = re.compile(rb"<annotation[\s>]")
_REMEDY = "put the images beside the XML files, or in JPEGImages or images next to their folder"


def is_voc(folder: Path) -> bool:
    return folder.is_dir() and _xml_folder(folder) is not None


def read_voc(path: Path, part: Part | None, *_: object) -> Dataset:
    folder = _xml_folder(path) or path
    files = {voc_key(str(f.with_suffix(""))): folder / f for f in walk(folder) if _is_xml(f)}
    if not _is_for_annotations(folder):  # its subfolders may hold other tools' XML
        files = {key: f for key, f in files.items() if f.parent == folder or _starts_like_voc(f)}
    sides = _listed_sides(folder, files, part) or sides_of(files, _role)
    dataset = read_sides(path, "xy", part, list(files), sides, partial(_read, folder, files))
    if not (sides or dataset.problems):
        used = {recording.path for recording in dataset.recordings}
        places = {file.parent for file in files.values()}
        places |= {image.parent for image in used if _is_for_annotations(folder)}
        present = (file for place in sorted(places) for file in readable_entries(place))
        bare = [file for file in present if kind_of(file) == "image" and file not in used]
        warn_of_skipped(bare, "no XML file; save one without objects to use it as background")
    return dataset


def _xml_folder(folder: Path) -> Path | None:
    """The folder that holds the XML files: this one, or its Annotations.

    With VOC's lists of classes, the folder above Annotations is a benchmark of classes.
    """
    present = list(walk(folder))
    files = list(filter(_is_xml, present))
    if files and _is_for_annotations(folder):
        return folder
    # One file speaks for its folder.
    firsts = {file.parent: folder / file for file in reversed(files) if file.parent != Path()}
    below = [file for file in firsts.values() if _starts_like_voc(file)]
    if any(file.parent == Path() and _starts_like_voc(folder / file) for file in files):
        return folder
    if not below or any(file.match("ImageSets/Main/*_trainval.txt") for file in present):
        return None
    pictures = [file for file in present if kind_of(file) == "image"]
    named = {
        folder / above
        for file in below
        for above in file.relative_to(folder).parents[:-1]
        if _is_for_annotations(above)
    }
    # Class folders may have boxes too, beside their pictures or in a folder of their own.
    if len(named) == 1:
        tops = {file.parts[0] for file in pictures if len(file.parts) > 1}
        is_classes = len(tops) > 1 and not any(map(IMAGE_FOLDER.fullmatch, tops))
        return None if is_classes else named.pop()
    is_classes = 2 * len(files) < len(pictures) or (
        bool(pictures) and 2 * sum(map(_names_folder, below)) > len(below)
    )
    return None if is_classes else folder


def _names_folder(file: Path) -> bool:
    try:
        names = [text_of(each, "name").casefold() for each in parse_xml(file).iterfind("object")]
    except InputError:
        return False
    return any(name in file.parent.name.casefold() for name in names if len(name) > 1)


def _is_for_annotations(folder: Path) -> bool:
    return os.path.basename(os.path.abspath(folder)).lower() == "annotations"


def _is_xml(path: Path) -> bool:
    return path.suffix.lower() == ".xml"


def _role(key: str) -> str:
    return role_of(*key.split("/")[:-1])


def _read(
    folder: Path, files: dict[str, Path], keys: list[str], problems: list[str]
) -> list[Recording]:
    if missing := [key for key in keys if key not in files]:
        problems.append(
            f"{folder}: {len(missing)} of {len(keys)} files that ImageSets lists are "
            f"missing, such as {missing[0]}.xml; add them, or take them off the list"
        )
    finder, lost = ImageFinder(folder), []
    labelled: dict[Path, tuple[Recording, Size]] = {}
    for file in filter(None, map(files.get, keys)):
        with collecting(problems):
            root = parse_xml(file)
            if (image := finder.find(file, root)) is None:
                lost.append(file)
            elif twin := labelled.get(image):
                problems.append(f"{twin[0].source} and {file} both describe {image}; keep one")
            else:
                labelled[image] = _recording(image, file, root, problems), stated_size(root)
    if lost:
        others = f", nor for {len(lost) - 1} more" if len(lost) > 1 else ""
        problems.append(f"{lost[0]}: no image found for it{others}; {_REMEDY}")
    place_boxes(list(labelled.values()), problems)
    return [recording for recording, _ in labelled.values()]


def _recording(image: Path, file: Path, root: Element, problems: list[str]) -> Recording:
    recording = Recording(str(image), image, source=str(file), counts="object")
    for number, element in enumerate(root.findall("object"), start=1):
        try:
            recording.events.append(read_box(element, number, stated_size(root)))
        except InputError as problem:
            problems.append(f"{file}, object {number}: {problem}")
    return recording


def _starts_like_voc(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            return bool(_ROOT_TAG.search(file.read(1024)))
    except OSError:
        return False


def _listed_sides(folder: Path, files: dict[str, Path], part: Part | None) -> Sides[str]:
    lists = parent_of(folder) / "ImageSets" / "Main"
    listed = read_lists(lists, files)
    if not any(listed.values()):
        return {}
    test = listed["test"] or listed["val"]
    # Where val is tested on, trainval must do without it.
    train = (listed["trainval"] or listed["train"] or set(files)) - test
    if part and not (train if part == "train" else test):
        wanted = "test.txt or val.txt" if part == "test" else "trainval.txt or train.txt"
        raise InputError(f"{lists}: no images to {part} on; list some of their own in {wanted}")
    return {"train": sorted(train), "test": sorted(test)}
