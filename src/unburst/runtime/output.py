"""Writing a file whole or not at all, and keeping what it replaces in a backup."""

import filecmp
import functools
import io
import itertools
import os
import re
import shutil
import stat
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from .disk import clear_abandoned, full_disk_cause, temporary_path
from .errors import PathLike, warn

STANDARD_OUTPUT = "/dev/stdout"
_SUFFIX = re.compile(r"(?<=.)(\.\w{1,12})?(\.gz)?\Z", re.ASCII | re.IGNORECASE | re.DOTALL)


def deliver(texts: Mapping[Path | None, str], count: int, noun: str) -> None:
    """Write each text to its file, or to standard output if the key is None, and report it."""
    files = [path for path in texts if path]
    for path in files:
        with naming_errors(path):
            path.parent.mkdir(parents=True, exist_ok=True)
        with open_atomically(path, tell=warn if None in texts else print) as file:
            file.write(texts[path].encode(errors="surrogateescape"))
    if None in texts:
        with naming_errors(STANDARD_OUTPUT):
            print(texts[None], end="")
    else:
        print(f"Saved {_in_short(files)}, with {count} {noun}{'s' * (count != 1)}")


def write_atomically(path: PathLike, content: bytes, *, backup: bool = True) -> None:
    with open_atomically(path, backup=backup) as file:
        file.write(content)


@contextmanager
def open_atomically(
    path: PathLike, *, backup: bool = True, tell: Callable[[str], None] = warn
) -> Iterator[IO[bytes]]:
    """Open a draft file, which is renamed to `path` if the block succeeds.

    An existing file with other content is first moved to a numbered backup, which is reported
    through `tell`. `backup=False` is for a caller that can make the earlier content again.
    """
    if is_device(Path(path)):
        yield (content := io.BytesIO())  # a zip file must be able to seek
        with naming_errors(path), open(path, "ab") as device:
            device.write(content.getvalue())
        return
    target = Path(os.path.realpath(path))  # a symbolic link stays, and leads to the new content
    _clear_once(target.parent)
    with naming_errors(path), temporary_path(target.parent) as draft:
        with draft.open("xb") as file:
            with suppress(FileNotFoundError):
                shutil.copymode(target, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        kept = None
        if backup and _would_lose_content(target, draft):
            kept = target.replace(_unused_backup_name(target))
        draft.replace(target)
    if kept:
        shown = kept if os.path.islink(path) else Path(path).with_name(kept.name)
        tell(f"Moved the earlier {path} to the backup {shown}")


@contextmanager
def naming_errors(path: PathLike) -> Iterator[None]:
    """Make an OSError in the block name this path, and not a draft or no file at all."""
    try:
        yield
    except OSError as error:
        cause = error.strerror or str(error)
        if full_disk := full_disk_cause(error):
            folder = os.path.dirname(os.path.realpath(path))
            cause = f"{full_disk} in {folder}; free some space, or write elsewhere"
        raise OSError(error.errno, cause, os.fspath(path)) from None


def _in_short(files: list[Path]) -> str:
    if len(files) < 2:
        return str(files[0]) if files else "no files"
    return f"{len(files)} files in {os.path.commonpath(files) or os.curdir}"


def is_device(path: Path) -> bool:
    """Return whether it is a device or a pipe, which must be written to and not replaced."""
    is_stream = str(path).startswith(("/dev/std", "/dev/fd/"))  # a shell may redirect it to a file
    try:
        is_regular = stat.S_ISREG(path.stat().st_mode)  # stat only once, as another run may move it
    except OSError:
        return False
    return is_stream or not is_regular


@functools.cache
def _clear_once(folder: Path) -> None:
    """Clear a killed run's drafts from this folder, only once however many files are written."""
    clear_abandoned(folder)


def _would_lose_content(target: Path, draft: Path) -> bool:
    try:
        return target.stat().st_size > 0 and not filecmp.cmp(draft, target, shallow=False)
    except OSError:  # there is no such file, or it cannot be read
        return target.exists()


def _unused_backup_name(target: Path) -> Path:
    """Return a name such as found.backup-1.csv. `datasets.folders` passes over such names."""
    stem = _SUFFIX.split(target.name)[0]
    suffix = target.name.removeprefix(stem)
    names = (target.with_name(f"{stem}.backup-{n}{suffix}") for n in itertools.count(1))
    return next(name for name in names if not os.path.lexists(name))
