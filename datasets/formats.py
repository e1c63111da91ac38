"""Events and boxes, from whatever the user has: a manifest, VOC's XML or ActivityNet's JSON."""

from pathlib import Path

from .activitynet import is_activitynet, read_activitynet
from .annotations import Manifest, Part
from .checking import finish
from .errors import InputError, PathLike
from .manifest import read_manifest
from .voc import is_voc, read_voc


def read_annotations(path: PathLike, part: Part, *, strict: bool = True) -> Manifest:
    """The `part` of data that states a split, and otherwise all of it.

    Bad annotations raise one InputError that lists them all, or with `strict=False` are returned.
    """
    if part not in ("train", "test"):
        raise ValueError(f'part must be "train" or "test", got {part!r}')
    path = Path(path)
    if is_voc(path):
        return finish(read_voc(path, part), strict=strict)
    if is_activitynet(path):
        return finish(read_activitynet(path, part), strict=strict)
    if path.is_dir():
        raise InputError(
            f"{path}: no VOC XML files in this folder; give the folder that holds them, such as "
            "Annotations, or a manifest"
        )
    refuse_single_xml(path)
    return read_manifest(path, strict=strict)


def refuse_single_xml(path: Path) -> None:
    if path.suffix.lower() == ".xml":
        raise InputError(f"{path}: describes one image at most; give the folder of VOC XML files")
