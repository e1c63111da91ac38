"""The table of annotation formats. The first row that recognizes a path reads it."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, TextIO, TypeAlias

from ..annotations import Axes, Dataset, Part, Search
from ..benchmarks import read_classes
from ..csv_rows import write_csv
from ..errors import InputError
from ..kinds import kind_of
from ..manifest import read_manifest
from ..reading import Reading
from . import activitynet_results, webvtt
from .activitynet import is_activitynet, read_activitynet
from .audacity import write_audacity
from .coco import is_coco, read_coco
from .coco_results import write_coco
from .label_files import is_label_file, is_label_folder, read_label_files, refuse_unsupported
from .raven import write_raven
from .signatures import UNSUPPORTED, Tool
from .voc import is_voc, read_voc
from .yolo import read_yolo
from .yolo_layout import is_yolo

Writer: TypeAlias = Callable[[Sequence[Any], TextIO, Search], None]


class Format(NamedTuple):
    """`read` gives at least the files of the part that it is asked for, and their split."""

    name: str
    recognize: Callable[[Path], bool] | None = None
    read: Callable[[Path, Part | None, Reading], Dataset] | None = None
    write: Writer | None = None
    suffix: str = ""  # of what is written
    axes: tuple[Axes | None, ...] = ("t", "txy")  # of the results that it can hold
    one_recording: bool = False  # each has a file of its own


def _may_be_manifest(path: Path) -> bool:
    return kind_of(path) in ("table", None) and path.suffix.lower() != ".xml"


def _is_unsupported(path: Path) -> bool:
    return path.suffix.lower() in UNSUPPORTED


def _tool(name: Tool, write: Writer | None = None, suffix: str = "") -> Format:
    recognize = partial(is_label_file, name)
    return Format(name, recognize, read_label_files, write, suffix, one_recording=True)


FORMATS = (
    Format("voc", is_voc, read_voc),
    Format("coco", is_coco, read_coco, write_coco, ".json", ("xy",)),
    Format("yolo", is_yolo, read_yolo),
    Format(
        "activitynet", is_activitynet, read_activitynet, activitynet_results.write_results, ".json"
    ),
    _tool("audacity", write_audacity, ".txt"),
    _tool("raven", write_raven, ".Table.1.selections.txt"),
    _tool("boris"),
    Format("label files", is_label_folder, read_label_files),
    Format("classes", Path.is_dir, read_classes),
    Format("unsupported", _is_unsupported, refuse_unsupported),
    Format("csv", _may_be_manifest, read_manifest, write_csv, ".csv", (None, "t", "xy", "txy")),
    Format("vtt", write=webvtt.write_results, suffix=".vtt", one_recording=True),
)
WRITTEN = {format.name: format for format in FORMATS if format.write}


def format_of(path: Path) -> Format:
    if not path.exists():
        raise InputError(f"{path}: no such file or folder; give a labelled folder, or a manifest")
    for format in FORMATS:
        if format.recognize and format.recognize(path):
            return format
    if path.suffix.lower() == ".xml":
        raise InputError(f"{path}: describes one image at most; give the folder of VOC XML files")
    raise InputError(f"{path}: a single file has no labels; give a labelled folder, or a manifest")
