"""Where the picture of a VOC XML file lies."""

import functools
import os
import re
from pathlib import Path, PureWindowsPath
from xml.etree.ElementTree import Element

from ..errors import InputError
from ..finder import by_name, name_key, parent_of
from ..folders import readable_entries
from ..kinds import kind_of
from .voc_xml import text_of

# Not just any neighbour: VOC's segmentation masks bear their photos' names.
IMAGE_FOLDER = re.compile(r"(jpe?g|png)?_?(images?|imgs?)|photos|pictures", re.IGNORECASE)


class ImageFinder:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._beside = {entry.name: entry for entry in _subfolders(parent_of(folder))}
        self._places, self._images_in = functools.cache(self._look_in), functools.cache(_images_in)

    def find(self, file: Path, root: Element) -> Path | None:
        """The file's own name counts first, since what it says goes stale when it is renamed."""
        stated = PureWindowsPath(text_of(root, "filename")).name
        places, named = self._places(file.parent), self._beside.get(text_of(root, "folder"))
        for key in (name_key(file.stem), name_key(stated)):
            for place in [*places, named] if named else places:
                found = self._images_in(place).get(key, [])
                found = [image for image in found if image.name == stated] or found
                if len(found) > 1:
                    raise InputError(f"{file}: {found[0]} and {found[1]} both match; keep one")
                if found:
                    return found[0]
        original = Path(text_of(root, "path"))
        usable = original.is_absolute() and kind_of(original) == "image"
        return original if usable and os.path.isfile(original) else None

    def _look_in(self, folder: Path) -> list[Path]:
        """Annotations/site1 goes with JPEGImages/site1, and only then with what is near it."""
        inner = folder.relative_to(self._folder)
        return [*(place / inner for place in _near(self._folder)), *_near(folder)]


def _near(folder: Path) -> list[Path]:
    above = parent_of(folder)
    # annotations/train goes with images/train.
    cousins = [each / folder.name for each in _image_folders(parent_of(above))]
    return [folder, *_image_folders(folder), *_image_folders(above), *cousins, above]


def _subfolders(folder: Path) -> list[Path]:
    return list(filter(os.path.isdir, readable_entries(folder)))


def _image_folders(folder: Path) -> list[Path]:
    return [entry for entry in readable_entries(folder) if IMAGE_FOLDER.fullmatch(entry.name)]


def _images_in(folder: Path) -> dict[str, list[Path]]:
    return by_name(entry for entry in readable_entries(folder) if kind_of(entry) == "image")
