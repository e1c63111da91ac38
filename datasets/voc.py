"""A folder of PASCAL VOC XML files: which belong to a part, and where their images are."""

import functools
import os
import re
import unicodedata
from pathlib import Path, PureWindowsPath
from xml.etree.ElementTree import Element

from .annotations import Dataset, Part, Recording
from .errors import InputError
from .folders import entries, warn_of_skipped
from .kinds import bare_name, kind_of
from .table import open_text
from .voc_xml import parse_xml, read_box, text_of

# Not just any neighbour: VOC's segmentation masks bear their photos' names.
_IMAGE_FOLDER = re.compile(r"(jpe?g|png)?_?(images?|imgs?)|photos|pictures", re.IGNORECASE)
_ROOT_TAG = re.compile(rb"<annotation[\s>]")
_REMEDY = "put the images beside the XML files, or in JPEGImages or images next to their folder"


def is_voc(folder: Path) -> bool:
    """Whether VOC files lie in the folder itself."""
    files = _xml_files(folder) if folder.is_dir() else []
    return any(folder.name.lower() == "annotations" or _starts_like_voc(file) for file in files)


def read_voc(folder: Path, part: Part | None, *_: object) -> Dataset:
    problems: list[str] = []
    files = _choose(folder, part, problems)
    finder = _ImageFinder(folder)
    recordings: dict[Path, Recording] = {}
    lost = []
    for file in files:
        try:
            root = parse_xml(file)
            image = finder.find(file, root)
        except InputError as problem:
            problems.append(str(problem))
            continue
        if image is None:
            lost.append(file)
        elif twin := recordings.get(image):
            problems.append(f"{twin.source} and {file} both describe {image}; keep one")
        else:
            recordings[image] = _recording(image, file, root, problems)
    if lost:
        others = f", nor for {len(lost) - 1} more" if len(lost) > 1 else ""
        problems.append(f"{lost[0]}: no image found for it{others}; {_REMEDY}")
    if len(files) == len(_xml_files(folder)) and not problems:
        bare = [f for f in entries(folder) if kind_of(f) == "image" and f not in recordings]
        warn_of_skipped(bare, "no XML file; save one without objects to use it as background")
    return Dataset(str(folder), list(recordings.values()), problems, "xy")


def _recording(image: Path, file: Path, root: Element, problems: list[str]) -> Recording:
    recording = Recording(str(image), image, source=str(file), counts="object")
    for number, element in enumerate(root.findall("object"), start=1):
        try:
            recording.events.append(read_box(element, number))
        except InputError as problem:
            problems.append(f"{file}, object {number}: {problem}")
    return recording


def _xml_files(folder: Path) -> list[Path]:
    return [entry for entry in entries(folder) if entry.suffix.lower() == ".xml"]


def _starts_like_voc(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            return bool(_ROOT_TAG.search(file.read(1024)))
    except OSError:
        return False


def _choose(folder: Path, part: Part | None, problems: list[str]) -> list[Path]:
    """The XML files that ImageSets/Main lists for the part, or without lists all of them."""
    files = {_key(file.stem): file for file in _xml_files(folder)}
    lists = _above(folder) / "ImageSets" / "Main"
    trainval, train, test, val = (
        _read_list(lists / f"{name}.txt") for name in ("trainval", "train", "test", "val")
    )
    if not part or not (trainval or train or test or val):
        return list(files.values())
    held_out = test or val
    # Where val is tested on, trainval must do without it.
    names = held_out if part == "test" else (trainval or train or set(files)) - held_out
    if not names:
        wanted = "test.txt or val.txt" if part == "test" else "trainval.txt or train.txt"
        raise InputError(f"{lists}: no images to {part} on; list some of their own in {wanted}")
    if missing := sorted(names - set(files)):
        problems.append(
            f"{folder}: {len(missing)} of {len(names)} files that {lists} lists to {part} on are "
            f"missing, such as {missing[0]}.xml; add them, or take them off the list"
        )
    return [file for name, file in files.items() if name in names]


def _read_list(path: Path) -> set[str]:
    if not path.is_file():
        return set()
    with open_text(path, "a list of images") as lines:
        return {_key(line.strip()) for line in lines if line.strip()}


def _key(name: str) -> str:
    """What the ways to name one image have in common."""
    return unicodedata.normalize("NFC", bare_name(PureWindowsPath(name).name))


def _above(folder: Path) -> Path:
    return Path(os.path.normpath(folder / os.pardir))


class _ImageFinder:
    def __init__(self, folder: Path) -> None:
        above = _above(folder)
        self._beside = {entry.name: entry for entry in _subfolders(above)}
        near = [*_subfolders(folder), *self._beside.values()]
        # annotations/train goes with images/train.
        cousins = [each / folder.name for each in _image_folders(_subfolders(_above(above)))]
        self._places = [folder, *_image_folders(near), *filter(Path.is_dir, cousins), above]
        self._images_in = functools.cache(_images_by_key)

    def find(self, file: Path, root: Element) -> Path | None:
        """The file's own name counts first, since what it says goes stale when it is renamed."""
        stated = PureWindowsPath(text_of(root, "filename")).name
        named = self._beside.get(text_of(root, "folder"))
        for key in (_key(file.stem), _key(stated)):
            for place in [*self._places, named] if named else self._places:
                found = self._images_in(place).get(key, [])
                found = [image for image in found if image.name == stated] or found
                if len(found) > 1:
                    raise InputError(f"{file}: {found[0]} and {found[1]} both match; keep one")
                if found:
                    return found[0]
        original = Path(text_of(root, "path"))
        usable = original.is_absolute() and kind_of(original) == "image"
        return original if usable and os.path.isfile(original) else None


def _visible(folder: Path) -> list[Path]:
    """A neighbour that cannot be read is no mistake of the user's."""
    return entries(folder) if os.access(folder, os.R_OK) else []


def _subfolders(folder: Path) -> list[Path]:
    return list(filter(os.path.isdir, _visible(folder)))


def _image_folders(folders: list[Path]) -> list[Path]:
    return [folder for folder in folders if _IMAGE_FOLDER.fullmatch(folder.name)]


def _images_by_key(folder: Path) -> dict[str, list[Path]]:
    images: dict[str, list[Path]] = {}
    for entry in _visible(folder):
        if kind_of(entry) == "image":
            images.setdefault(_key(entry.name), []).append(entry)
    return images
