"""Small generated data sets, on which to try each task. Nothing in them was recorded."""

import filecmp
import importlib
import shutil
from pathlib import Path

from ...runtime.disk import workspace
from ...runtime.errors import InputError, PathLike

KINDS = ("sound", "sensors", "pose", "video", "photos")
NOTICE_FILE = "GENERATED.txt"
_NOTICE = "The files in this folder were made by `unburst generate`. They are not real data.\n"


def generate(kind: str, folder: PathLike) -> None:
    """Write labelled and unlabelled files of one of `KINDS`, the same ones every time.

    "video" and "photos" need the `vision` extra. The folder is new, or was generated before. A
    file in it that has been changed is never replaced.
    """
    if kind not in KINDS:
        raise InputError(f"cannot generate {kind!r}; choose among {', '.join(KINDS)}")
    if any(Path(folder).glob("[!.]*")) and not Path(folder, NOTICE_FILE).exists():
        raise InputError(f"{folder}: holds other files; name a new or empty folder")
    with workspace(0) as scratch:
        importlib.import_module(f".{kind}", __name__).write_examples(scratch)
        Path(scratch, NOTICE_FILE).write_text(_NOTICE, encoding="utf-8")
        made = sorted(file for file in Path(scratch).rglob("*") if file.is_file())
        targets = {file: Path(folder) / file.relative_to(scratch) for file in made}
        for file, target in targets.items():
            if target.exists() and not filecmp.cmp(file, target, shallow=False):
                raise InputError(f"{target}: this would be overwritten; name another folder")
        for file, target in targets.items():
            if not target.exists():
                target.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(file, target)
