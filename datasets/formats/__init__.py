"""The formats of labels and results. The first in the table that recognizes a path reads it."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple, TextIO, TypeAlias

from ...runtime.errors import InputError
from ..annotations import Axes, Dataset, Part, Search
from ..columns import write_csv
from ..folders import UNSUPPORTED
from ..kinds import kind_of
from ..manifest import read_manifest
from ..reading import Reading
from ..tables import ONLY_SAMPLES
from . import activitynet, audacity, coco, label_files, raven, voc, webvtt, wfdb, yolo
from .benchmarks import read_classes

Writer: TypeAlias = Callable[[Sequence[Any], TextIO, Search], None]


class Format(NamedTuple):
    """One format. `read` returns at least the files of the wanted part, and their split."""

    name: str
    recognize: Callable[[Path], bool] | None = None
    read: Callable[[Path, Part | None, Reading], Dataset] | None = None
    write: Writer | None = None
    suffix: str = ""  # of what is written
    axes: tuple[Axes | None, ...] = ("t", "txy")  # of the results that it can hold
    one_recording: bool = False  # whether each recording's results need a file of their own


def _may_be_manifest(path: Path) -> bool:
    return kind_of(path) in ("table", None) and path.suffix.lower() not in (".xml", *ONLY_SAMPLES)


def _is_unsupported(path: Path) -> bool:
    return path.suffix.lower() in UNSUPPORTED


def _refuse_unsupported(path: Path, *_: object) -> Dataset:
    raise InputError(f"{path}: {UNSUPPORTED[path.suffix.lower()]}")


FORMATS = (
    Format("voc", voc.is_voc, voc.read_voc),
    Format("coco", coco.is_coco, coco.read_coco, coco.write_coco, ".json", ("xy",)),
    Format("yolo", yolo.is_yolo, yolo.read_yolo),
    Format("activitynet", activitynet.is_json, activitynet.read, activitynet.write, ".json"),
    Format("label files", label_files.has_label_files, label_files.read_label_files),
    Format("audacity", write=audacity.write_audacity, suffix=".txt", one_recording=True),
    Format("raven", write=raven.write_raven, suffix=".Table.1.selections.txt", one_recording=True),
    Format("wfdb", wfdb.is_wfdb, wfdb.read_wfdb),
    Format("classes", Path.is_dir, read_classes),
    Format("unsupported", _is_unsupported, _refuse_unsupported),
    Format("csv", _may_be_manifest, read_manifest, write_csv, ".csv", (None, "t", "xy", "txy")),
    Format("vtt", write=webvtt.write_subtitles, suffix=".vtt", one_recording=True),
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
