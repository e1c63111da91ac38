"""Labelled files, from whatever the user has: class folders, a benchmark or a manifest."""

import os
from pathlib import Path
from typing import Literal

from .activitynet import is_activitynet
from .benchmarks import read_benchmark, with_known_groups
from .class_folders import read_class_folders
from .columns import axes_of
from .errors import InputError, PathLike
from .formats import refuse_single_xml
from .items import Collection
from .kinds import kind_of
from .manifest import read_labels
from .table import open_table
from .voc import is_voc


def task_of(path: PathLike) -> Literal["classes", "events"]:
    """Whether this data labels whole files, or places in them: intervals, boxes, or both."""
    if is_voc(Path(path)) or is_activitynet(Path(path)):
        return "events"
    if _is_folder(path):
        return "classes"
    refuse_single_xml(Path(path))
    with open_table(Path(path), "path") as table:
        return "events" if axes_of(table) else "classes"


def read_collection(path: PathLike) -> Collection:
    """Read a folder of class folders, a benchmark's folder, or a `path,label[,group]` manifest."""
    if _is_folder(path):
        folder = os.fspath(path)
        return with_known_groups(read_benchmark(folder) or read_class_folders(folder))
    items = read_labels(Path(path))
    one_each = all(len(item.labels) == 1 for item in items)
    return Collection(Path(path).name, items, [], "accuracy" if one_each else "ap")


def _is_folder(path: PathLike) -> bool:
    """False for what may be a manifest. Anything else is refused."""
    if not os.path.exists(path):
        cause = "no such file or folder"
    elif os.path.isfile(path) and kind_of(path) not in ("table", None):
        cause = "a single file has no labels"
    else:
        return os.path.isdir(path)
    raise InputError(f"{path}: {cause}; give a folder of class folders, or a manifest")
