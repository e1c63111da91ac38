"""PASCAL VOC: an XML file for each picture, and the lists in ImageSets/Main that split them."""

import math
import re
import unicodedata
from collections.abc import Collection, Container
from functools import partial
from pathlib import Path, PureWindowsPath
from xml.etree.ElementTree import Element

from ...runtime.errors import InputError, collecting
from ..annotations import WINDOW_COLUMNS, Box, Corners, Dataset, Part, Recording
from ..checking import (
    check_window,
    checked_corners,
    clean_label,
    first_of,
    parse_difficult,
    reported_at,
)
from ..finder import MEDIA_FOLDER, Finder, name_key, path_endings, stated_file
from ..folders import name_of, parent_of, readable_entries, walk
from ..kinds import bare_name, kind_of
from ..pictures import Size, around_rotated, enclosing, place_boxes
from ..splits import Sides, read_sides, role_of, sides_of
from ..text import first_lines, load_xml, parse_number, stripped_lines

_ROOT_TAG = re.compile(r"<annotation[\s>]")
_FLAG = re.compile(r"\s+(-1|0|1)$")  # in a class's list, whether the picture shows it
_REMEDY = "put the images beside the XML files, or in JPEGImages or images next to their folder"


def is_voc(folder: Path) -> bool:
    return folder.is_dir() and _xml_folder(folder) is not None


def read_voc(path: Path, part: Part | None, *_: object) -> Dataset:
    folder = _xml_folder(path) or path
    files = {_key(str(f.with_suffix(""))): folder / f for f in walk(folder) if _is_xml(f)}
    if not _is_for_annotations(folder):  # its subfolders may hold other tools' XML
        files = {key: f for key, f in files.items() if f.parent == folder or _starts_like_voc(f)}
    sides = _listed_sides(folder, files, part) or sides_of(files, _role)
    dataset = read_sides(path, "xy", part, list(files), sides, partial(_read, folder, files))
    if sides:
        return dataset
    used = {recording.path for recording in dataset.recordings}
    places = sorted({image.parent for image in used})
    present = (file for place in places for file in readable_entries(place))
    return dataset._replace(
        unlabelled=[f for f in present if kind_of(f) == "image" and f not in used]
    )


def _xml_folder(folder: Path) -> Path | None:
    """Return the folder that holds the XML files: this one, or its Annotations.

    Return None if VOC's lists of classes are present, since that is read as a classification task.
    """
    present = list(walk(folder))
    files = list(filter(_is_xml, present))
    if files and _is_for_annotations(folder):
        return folder
    # Only the first file of each folder is examined.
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
        is_classes = len(tops) > 1 and not any(map(MEDIA_FOLDER.fullmatch, tops))
        return None if is_classes else named.pop()
    is_classes = 2 * len(files) < len(pictures) or (
        bool(pictures) and 2 * sum(map(_names_folder, below)) > len(below)
    )
    return None if is_classes else folder


def _names_folder(file: Path) -> bool:
    """Return whether the file's folder is named after one of its objects, like a class folder."""
    try:
        names = [_text(each, "name").casefold() for each in load_xml(file).iterfind("object")]
    except InputError:
        return False
    return any(name in file.parent.name.casefold() for name in names if len(name) > 1)


def _is_for_annotations(folder: Path) -> bool:
    return name_of(folder).lower() == "annotations"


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
    finder, lost = Finder(folder, ("image",)), []
    labelled: dict[Path, tuple[Recording, Size]] = {}
    for file in filter(None, map(files.get, keys)):
        with collecting(problems):
            if (root := load_xml(file)).tag != "annotation":
                raise InputError(
                    f"{file}: holds <{root.tag}>, not VOC's <annotation>; move or convert it"
                )
            if (image := _picture(file, root, finder)) is None:
                lost.append(file)
            elif twin := labelled.get(image):
                problems.append(f"{twin[0].source} and {file} both describe {image}; keep one")
            else:
                labelled[image] = _recording(image, file, root, problems), _stated_size(root)
    if lost:
        problems.append(f"{first_of(lost)}: no image found; {_REMEDY}")
    place_boxes(list(labelled.values()), problems)
    return [recording for recording, _ in labelled.values()]


def _picture(file: Path, root: Element, finder: Finder) -> Path | None:
    """Find the picture, first by the XML file's own name, since <filename> may be outdated."""
    stated = PureWindowsPath(_text(root, "filename")).name
    is_stale = name_key(stated) != name_key(file.stem)
    for name in (file.stem, stated) if is_stale else (stated, file.stem):
        if name and (found := finder.by_name(name, file)):
            return found
    paths = f"../{_text(root, 'folder')}/{stated}", _text(root, "path")
    files = (stated_file(file.parent, path) for path in paths if kind_of(path) == "image")
    return next(filter(None, files), None)


def _recording(image: Path, file: Path, root: Element, problems: list[str]) -> Recording:
    recording = Recording(str(image), image, source=str(file), counts="object")
    for number, element in enumerate(root.findall("object"), start=1):
        with reported_at(f"{file}, object {number}", problems):
            recording.events.append(_box(element, number, _stated_size(root)))
    return recording


def _starts_like_voc(path: Path) -> bool:
    return bool(_ROOT_TAG.search("\n".join(first_lines(path))[:1024]))


def _listed_sides(folder: Path, files: dict[str, Path], part: Part | None) -> Sides[str]:
    """Return the keys that ImageSets lists to train and to test on, or nothing without lists."""
    lists = parent_of(folder) / "ImageSets" / "Main"
    listed = _read_lists(lists, files)
    if not any(listed.values()):
        return {}
    test = listed["test"] or listed["val"]
    # If val is the test part, it is taken out of trainval.
    train = (listed["trainval"] or listed["train"] or set(files)) - test
    if part and not (train if part == "train" else test):
        wanted = "test.txt or val.txt" if part == "test" else "trainval.txt or train.txt"
        raise InputError(f"{lists}: no images to {part} on; list some of their own in {wanted}")
    return {"train": sorted(train), "test": sorted(test)}


def _read_lists(folder: Path, keys: Collection[str]) -> dict[str, set[str]]:
    """Return the keys that are listed as trainval, train, val and test."""
    files = [f for f in readable_entries(folder) if f.suffix.lower() == ".txt" and role_of(f.stem)]
    plain = [file for file in files if file.stem.isalnum()]
    by_class: dict[str, dict[str, set[str]]] = {}
    for file in plain or files:
        names = [n if plain else _FLAG.sub("", n) for n in stripped_lines(file, "a list of images")]
        lists = by_class.setdefault(_class_of(file.stem), {})
        lists.setdefault(role_of(file.stem), set()).update(map(_key, filter(None, names)))
    # VoTT may shuffle the pictures anew for each class. One class that lists them all is enough.
    covered = {name: set().union(*lists.values()) for name, lists in by_class.items()}
    everything = set().union(*covered.values())
    chosen = [name for name in covered if covered[name] == everything][:1] or list(covered)
    by_name: dict[str, list[str]] = {}
    for key in keys:
        by_name.setdefault(key.rpartition("/")[2], []).append(key)
    return {
        role: {
            _match(key, keys, by_name) for name in chosen for key in by_class[name].get(role, ())
        }
        for role in ("trainval", "train", "val", "test")
    }


def _key(name: str) -> str:
    """Return a picture's path below its data set's folder, without its suffix."""
    return unicodedata.normalize("NFC", bare_name(PureWindowsPath(name).as_posix()))


def _class_of(stem: str) -> str:
    """Return the class that a list is for: cat for cat_train, and "" for train or train_list."""
    label, _, last = stem.rpartition("_")
    return label if role_of(last) else ""


def _match(listed: str, keys: Container[str], by_name: dict[str, list[str]]) -> str:
    """Return the key of a listed name, which may have extra folders or lack its subfolder."""
    same = by_name.get(listed, [])
    return (
        same[0] if len(same) == 1 else next((t for t in path_endings(listed) if t in keys), listed)
    )


def _box(element: Element, number: int, size: Size) -> Box:
    """Read an <object>'s own box, not those of its parts. A rotated one gives the box around it."""
    if not (label := clean_label(_text(element, "name"))):
        raise InputError("no <name>; give the object its label")
    rotated, count = element.find("robndbox"), len(element.findall("bndbox"))
    if rotated is not None and count == 0:
        corners = _around_robndbox(rotated, size)
    elif count == 1:
        corners = around_rotated(_bndbox(element), math.radians(_rotation(element)), size)
    else:
        raise InputError(f"{count} <bndbox> elements; give each object one box")
    return Box(label, *corners, number, parse_difficult(_text(element, "difficult")))


def _bndbox(element: Element) -> Corners:
    typed = {name: _text(element, f"bndbox/{name}") for name in WINDOW_COLUMNS["xy"]}
    values = {name: parse_number(text) for name, text in typed.items()}
    check_window(values, typed)
    xmin, ymin, xmax, ymax = values.values()
    return _near_edge(xmin), _near_edge(ymin), xmax, ymax


def _rotation(element: Element) -> float:
    """Return the rotation in degrees, which CVAT saves among the attributes."""
    for attribute in element.iterfind("attributes/attribute"):
        if _text(attribute, "name") == "rotation":
            return parse_number(_text(attribute, "value") or "0")
    return 0.0


def _around_robndbox(box: Element, size: Size) -> Corners:
    """Return the upright box around one that has four corners, or a centre, size and angle."""
    values = {child.tag: parse_number(child.text or "") for child in box}
    xs, ys = ([value for tag, value in values.items() if tag[0] == axis] for axis in "xy")
    if len(xs) == len(ys) == 4:
        return checked_corners(enclosing(xs, ys))
    if not {"cx", "cy", "w", "h", "angle"} <= set(values):
        raise InputError("a <robndbox> needs cx, cy, w, h and angle; add them")
    x, y, across, down = values["cx"], values["cy"], values["w"] / 2, values["h"] / 2
    upright = checked_corners((x - across, y - down, x + across, y + down))
    return around_rotated(upright, values["angle"], size)


def _near_edge(pixel: float) -> float:
    """Convert xmin or ymin. VOC's pixel 1 reaches from 0 to 1, and some tools write 0 for it."""
    return pixel if pixel < 0 else max(pixel - 1, 0.0)


def _text(element: Element, tag: str) -> str:
    return element.findtext(tag, "").strip()


def _stated_size(root: Element) -> Size:
    """Return the picture's size as the file states it, or NaN or 0 where it does not."""
    return parse_number(_text(root, "size/width")), parse_number(_text(root, "size/height"))
