"""Putting a finished file in another's place, without losing what that held."""

import filecmp
import itertools
import os
import re
import zipfile
from contextlib import suppress
from pathlib import Path

from .picture_seal import PICTURE_SUFFIXES, is_sealed

_SUFFIX = re.compile(r"(\.\w{1,12})?(\.gz)?\Z", re.ASCII | re.IGNORECASE)
_MOST_NAME_BYTES = 255


def put_in_place(draft: Path, target: Path) -> list[Path]:
    """Give the draft's content this name, and return the backups that it took.

    There is more than one only if other runs write the same name at the same time.
    """
    with suppress(OSError):  # there is no such file, or it cannot be read
        if filecmp.cmp(draft, target, shallow=False):
            os.utime(target)
            return []
        if _is_own_picture(target) or (_is_model(draft) and _is_model(target)):
            draft.replace(target)
            return []
    backups: list[Path] = []
    try:
        while not _take_free_name(draft, target):
            backups.append(_reserve_backup(target))
            with suppress(FileNotFoundError):  # another run moved it first
                target.replace(backups[-1])
    finally:
        for empty in [backup for backup in backups if not backup.lstat().st_size]:
            backups.remove(empty)
            empty.unlink()
        if backups and not target.exists() and _take_free_name(backups[-1], target):
            backups.pop().unlink(missing_ok=True)  # it failed half way, and is undone
    return backups


def _take_free_name(file: Path, name: Path) -> bool:
    """A link, unlike a rename, fails if another run has just taken the name."""
    try:
        os.link(file, name)
    except FileExistsError:
        return False
    except OSError:  # this file system has no links
        if name.exists():
            return False
        file.rename(name)
    return True


def _reserve_backup(target: Path) -> Path:
    """A new empty file such as found.backup-1.csv. `datasets.folders` passes over such names."""
    stem, suffix = target.name, ""
    if match := _SUFFIX.search(stem, 1):
        stem, suffix = stem[: match.start()], match[0]
    numbers = itertools.count(1)
    while True:
        ending = f".backup-{next(numbers)}{suffix}"
        while len(os.fsencode(stem + ending)) > _MOST_NAME_BYTES:
            stem = stem[:-1]
        with suppress(FileExistsError):
            (backup := target.with_name(stem + ending)).touch(exist_ok=False)
            return backup


def _is_own_picture(path: Path) -> bool:
    return path.suffix.lower() in PICTURE_SUFFIXES and is_sealed(path.read_bytes())


def _is_model(path: Path) -> bool:
    try:
        with zipfile.ZipFile(path) as archive, archive.open("model.json") as header:
            return b'"format": "unburst"' in header.read(100)
    except Exception:  # any other file, damaged in any way
        return False
