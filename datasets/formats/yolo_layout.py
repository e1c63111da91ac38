"""Where a YOLO data set keeps its class names, its pictures and its label files."""

import os
import re
from pathlib import Path, PureWindowsPath
from typing import Any, NamedTuple

from ..errors import InputError, brief
from ..finder import parent_of
from ..folders import readable_entries, walk
from ..kinds import kind_of
from ..splits import role_of
from ..table import open_text
from .signatures import first_lines

_NAME_LIST = re.compile(r"classes\.txt|.+\.names|_darknet\.labels", re.IGNORECASE)
_PLAIN_FOLDER = re.compile(r"images|obj|data", re.IGNORECASE)
_LINE = re.compile(r"\s*\d+(\.0*)?(\s+[-\d.,e]+){4,}\s*")
_NAMES_KEY = re.compile(rb"^(\xef\xbb\xbf)?names\s*:", re.MULTILINE)


class Layout(NamedTuple):
    names: dict[str, str] | None  # labels by class number
    roles: dict[Path, str]  # each picture, and which of train, val and test it is in
    has_yaml: bool
    has_keypoints: bool


def is_yolo(path: Path) -> bool:
    if not path.is_dir():
        return path.is_file() and (_is_yaml(path) or _is_name_list(path))
    if any(map(_is_config, readable_entries(path))):
        return True
    pictures = _pictures(_picture_folder(path))
    # Class folders may have boxes too, but no list of names.
    if not any(map(_is_name_list, walk(path))):
        pictures = [file for file in pictures if _is_in_no_class(file, _picture_folder(path))]
    labels = filter(None, map(label_file, pictures))
    return any(_LINE.fullmatch(line) for file in labels for line in first_lines(file)[:1])


def read_layout(path: Path) -> Layout:
    root = path if path.is_dir() else path.parent
    above = [parent_of(root), parent_of(parent_of(root))]
    near = dict.fromkeys([root, *(root / file.parent for file in walk(root))])
    files = [path] if path.is_file() else [e for f in (*near, *above) for e in readable_entries(f)]
    source = next((f for f in files if _is_config(f) or _is_name_list(f)), path)
    own = [file for file in files if file.parent == root and (file == path or _is_config(file))]
    if configs := [file for file in own if _is_yaml(file)]:
        source = next((file for file in configs if file.stem == "data"), configs[0])
    config = _load_yaml(source) if _is_yaml(source) else {}
    names = config.get("names") or (None if source.is_dir() else _lines(source))
    if isinstance(names, list):
        names = {str(number): name for number, name in enumerate(names)}
    roles = _listed(source, config) if configs else {}
    return Layout(names, roles or _found(root), bool(config), "kpt_shape" in config)


def label_file(picture: Path) -> Path | None:
    """Beside the picture, or in the same place with labels for images."""
    parts, places = picture.parts, [picture]
    for number, part in enumerate(parts):
        if part.lower() in ("images", "jpegimages"):
            folders = ("labels", "Labels")
            places += [Path(*parts[:number], name, *parts[number + 1 :]) for name in folders]
    files = (place.with_suffix(suffix) for place in reversed(places) for suffix in (".txt", ".TXT"))
    return next(filter(os.path.isfile, files), None)


def _picture_folder(folder: Path) -> Path:
    """images/train for labels/train."""
    for inner, labels in ((Path(), folder), (Path(folder.name), parent_of(folder))):
        if labels.resolve().name.lower() == "labels" and (parent_of(labels) / "images").is_dir():
            return parent_of(labels) / "images" / inner
    return folder


def _is_in_no_class(picture: Path, root: Path) -> bool:
    name = picture.parent.name
    return picture.parent == root or bool(_PLAIN_FOLDER.fullmatch(name) or role_of(name))


def _is_name_list(path: Path) -> bool:
    return bool(_NAME_LIST.fullmatch(path.name))


def _is_yaml(path: Path) -> bool:
    return path.suffix.lower() in (".yaml", ".yml")


def _is_config(path: Path) -> bool:
    if not (_is_yaml(path) and os.access(path, os.R_OK) and path.is_file()):
        return False
    with path.open("rb") as file:
        return bool(_NAMES_KEY.search(file.read(100_000)))


def _load_yaml(path: Path) -> dict[str, Any]:
    try:
        import yaml
    except ModuleNotFoundError:
        raise InputError(f"{path}: needs PyYAML; run pip install 'unburst[vision]'") from None
    with open_text(path, "a YAML file") as lines:
        text = "".join(lines)
    try:
        config = yaml.load(text, yaml.BaseLoader)  # builds only text, so a class "no" stays one
    except (yaml.YAMLError, RecursionError) as error:
        raise InputError(f"{path}: not YAML ({brief(error)}); correct it") from None
    names = config.get("names") if isinstance(config, dict) else None
    labels = list(names.values()) if isinstance(names, dict) else names
    if not (labels and isinstance(labels, list) and all(isinstance(n, str) for n in labels)):
        raise InputError(f"{path}: no list of class names; write names: [cat, dog]")
    return dict(config)


def _lines(path: Path) -> list[str]:
    with open_text(path, "a list") as lines:
        return [line.strip() for line in lines]


def _pictures(folder: Path) -> list[Path]:
    files = walk(folder) if folder.is_dir() else ()
    return [folder / file for file in files if kind_of(file) == "image"]


def _listed(path: Path, config: dict[str, Any]) -> dict[Path, str]:
    """A picture that is listed to train on is in no other part."""
    stated = config.get("path")
    bases = [path.parent / stated] if isinstance(stated, str) else []
    roles: dict[Path, str] = {}
    for key in ("train", "val", "valid", "test"):
        value = config.get(key) or []
        for entry in value if isinstance(value, list) else [value]:
            if place := isinstance(entry, str) and _follow([*bases, path.parent], entry):
                roles = dict.fromkeys(_pictures_in(place), role_of(key)) | roles
            elif key == "train":  # exports name the other parts even when they have none
                raise InputError(f"{path}: no folder or list {entry!r}; give one relative to it")
    return dict(sorted(roles.items()))


def _found(root: Path) -> dict[Path, str]:
    """Without a YAML file, folders or Darknet's lists name the parts."""
    folder = _picture_folder(root)
    roles = {file: role_of(*file.relative_to(folder).parent.parts) for file in _pictures(folder)}
    for name in ("test", "val", "valid", "train"):
        if (listed := root / f"{name}.txt").is_file() and kind_of("".join(_lines(listed)[:1])):
            roles |= dict.fromkeys(_pictures_in(listed), role_of(name))
    return roles


def _pictures_in(place: Path) -> list[Path]:
    if place.is_dir():
        return _pictures(place / "images" if (place / "images").is_dir() else place)
    found = {name: _follow([place.parent], name) for name in filter(None, _lines(place))}
    if lost := [name for name, file in found.items() if not file]:
        raise InputError(f"{place}: no file {lost[0]!r}; give paths relative to this list")
    return list(filter(None, found.values()))


def _follow(bases: list[Path], stated: str) -> Path | None:
    """Paths are often another computer's, so their first folders are dropped until one exists."""
    parts = PureWindowsPath(stated).parts
    tails = [stated, *("/".join(parts[n:]) for n in range(len(parts)))]
    places = (Path(os.path.normpath(base / tail)) for tail in tails for base in bases)
    return next(filter(os.path.exists, places), None)
