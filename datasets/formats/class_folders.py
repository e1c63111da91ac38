"""A folder of class folders, or of train and test folders that each hold class folders."""

import os
import re
from pathlib import Path

from ...runtime.errors import InputError, warn
from ..annotations import Dataset, Recording, Split
from ..checking import clean_label
from ..folders import (
    UNSUPPORTED,
    data_files,
    entries,
    is_manifest,
    is_result,
    tool_of,
    walk,
    warn_of_skipped,
)
from .voc import is_voc

_OTHER_LABELS = (".textgrid", ".eaf", ".boris")
_PART = re.compile(
    r"(?:[a-z]+[_-])?(train|test|val)(?:ing|id|idation)?(?:[_ -]?(?:set|data|images))?",
    re.IGNORECASE,
)


def read_class_folders(folder: str) -> Dataset:
    root, files = Path(folder), data_files(Path(folder))
    roles = {file: _role(file) for file in files}
    if _is_split(roles):
        used = [file for file in files if roles[file] and len(file.parts) > 2]
        items = [_item(folder, file, depth=1) for file in used]
        splits = _splits(folder, items, [roles[file] for file in used])
        cause = "not in a class folder inside a train, val or test folder"
    else:
        used = [file for file in files if len(file.parts) > 1]
        items, splits = [_item(folder, file, depth=0) for file in used], []
        cause = "not in a class folder"
    labels = {item.labels[0] for item in items}
    if len(labels) < 2 or _is_bare_split(roles, labels):
        raise InputError(f"{folder}: {_why_no_classes(root, labels)}")
    warn_of_skipped([root / file for file in sorted(set(files) - set(used))], cause)
    label_files = [root / file for file in walk(root) if tool_of(root / file)]
    warn_of_skipped(
        [file for file in label_files if not is_result(file)],
        "the folders are taken as classes; to find events, name the label files",
    )
    _warn_of_empty_classes(root, used, depth=int(_is_split(roles)))
    return Dataset(root.resolve().name, items, [], None, splits, "accuracy")


def _role(file: Path) -> str:
    """Return "train", "val" or "test" if the file's top folder is named so, or else ""."""
    match = _PART.fullmatch(file.parts[0]) if len(file.parts) > 1 else None
    return match[1].lower() if match else ""


def _is_split(roles: dict[Path, str]) -> bool:
    # "train" is also a class of vehicles, so its name alone is not enough.
    nested = any(role == "train" and len(file.parts) > 2 for file, role in roles.items())
    return nested and not {"test", "val"}.isdisjoint(roles.values())


def _is_bare_split(roles: dict[Path, str], labels: set[str]) -> bool:
    """Return whether these are train and test folders with no class folders in them."""
    return len(set(roles.values()) - {""}) > 1 and all(map(_PART.fullmatch, labels))


def _item(folder: str, file: Path, depth: int) -> Recording:
    name = os.path.join(folder, file)
    try:
        return Recording(name, Path(name), labels=(clean_label(file.parts[depth]),))
    except InputError as problem:
        raise InputError(f"{Path(folder, *file.parts[: depth + 1])}: {problem}") from None


def _splits(folder: str, items: list[Recording], roles: list[str]) -> list[Split]:
    held_out = "test" if "test" in roles else "val"
    train = [item for item, role in zip(items, roles, strict=True) if role != held_out]
    test = [item for item, role in zip(items, roles, strict=True) if role == held_out]
    if unseen := sorted({item.labels[0] for item in test} - {item.labels[0] for item in train}):
        warn(f"{folder}: no training files for {', '.join(map(repr, unseen))}")
    return [Split(held_out, train, test)] if test else []


def _warn_of_empty_classes(root: Path, used: list[Path], depth: int) -> None:
    filled = {root.joinpath(*file.parts[: depth + 1]) for file in used}
    beside = [entry for parent in sorted({f.parent for f in filled}) for entry in entries(parent)]
    empty = [entry for entry in beside if entry.is_dir() and entry not in filled]
    warn_of_skipped(empty, "a folder with no data in it")


def _why_no_classes(root: Path, labels: set[str]) -> str:
    """Return the cause and the remedy for a folder in which no labels were found."""
    found = f"only {' and '.join(map(repr, sorted(labels)))}" if labels else "no data in subfolders"
    if label_file := next((f for f in entries(root) if f.suffix.lower() in _OTHER_LABELS), None):
        return f"{label_file.name}: {UNSUPPORTED[label_file.suffix.lower()]}"
    if result := next((file for file in walk(root) if is_result(root / file)), None):
        return (
            f"found no labels, only results of predict such as {result}; to use these as labels, "
            "name the files"
        )
    if boxes := next(filter(is_voc, entries(root)), None):
        return f"found {found}, not a folder for each class; to find boxes, give {boxes}"
    manifests = [f for f in entries(root) if f.suffix.lower() == ".csv" and is_manifest(f)]
    example = f" such as {manifests[-1]}" if manifests else " (a CSV file that lists the labels)"
    if not labels and not manifests:
        return (
            "found no labels: no label files, and not a folder for each class; save a label file "
            f"beside each recording, or give two or more class folders, or a manifest{example}"
        )
    return (
        f"found {found}, not a folder for each class; give the folder that holds two or more "
        f"class folders, or a manifest{example}"
    )
