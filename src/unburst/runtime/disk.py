"""Temporary files: where they lie, whether they fit, and how those of a killed run are cleared."""

import errno
import os
import platform
import re
import secrets
import shutil
import sys
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from .errors import InputError

_REMEDY = "free some space there, or set TMPDIR to a folder on a larger disk"
_BYTES_IN_MEMORY = 1 << 25
_FULL_DISK: dict[int | None, str] = {
    errno.ENOSPC: "the disk is full",
    errno.EDQUOT: "your disk quota is full",
    errno.EFBIG: "a file is larger than the disk allows",
}
_NUMPY_WORDS = re.compile(r"\d+ requested and \d+ written|Not enough free space")  # with no errno
# On a shared disk, one machine may not see another's locks. So each clears only its own files.
_PREFIX = f".unburst-{zlib.crc32(os.fsencode(platform.node())):08x}-"
_LOCK_NAME = re.compile(re.escape(_PREFIX) + r"[0-9a-f]{16}\.lock")


@contextmanager
def workspace(needed_bytes: float) -> Iterator[Path]:
    """Make a private temporary folder for the block. A full disk in the block is an InputError."""
    clear_abandoned(parent := Path(tempfile.gettempdir()))
    check_space(parent, needed_bytes)
    with writing_temporary_files(), temporary_path(parent) as folder:
        folder.mkdir(0o700)
        yield folder


@contextmanager
def temporary_path(folder: Path) -> Iterator[Path]:
    """Give an unused name in the folder. A file or folder of that name is removed after the block.

    Meanwhile this process holds a lock on a file beside it. The system drops the lock however the
    process ends, which is how `clear_abandoned` tells a killed run from a live one.
    """
    while True:
        lock = folder / f"{_PREFIX}{secrets.token_hex(8)}.lock"
        try:
            with lock.open("xb") as file:
                _take_lock(file, wait=True)
                if lock.exists():  # another run may have cleared it before it was locked
                    yield lock.with_suffix("")
                    return
        finally:
            _remove(lock)


def clear_abandoned(folder: Path) -> None:
    """Remove what killed runs have left of their `temporary_path` in this folder."""
    with suppress(OSError):
        for name in filter(_LOCK_NAME.fullmatch, os.listdir(folder)):
            with suppress(OSError), (folder / name).open("r+b") as file:
                if _take_lock(file, wait=False):
                    _remove(folder / name)


def _take_lock(file: IO[bytes], *, wait: bool) -> bool:
    """Try to lock the file, and return whether that worked. On Windows it never does."""
    if sys.platform != "win32":
        import fcntl

        with suppress(OSError):
            fcntl.flock(file, fcntl.LOCK_EX if wait else fcntl.LOCK_EX | fcntl.LOCK_NB)
            return True
    return False


def _remove(lock: Path) -> None:
    """Remove a temporary path, and then its lock file. If the path stays, so does the lock file."""
    path = lock.with_suffix("")
    try:
        shutil.rmtree(path, ignore_errors=True)
    finally:  # a second Ctrl-C, or a thread that was still writing, leaves files
        shutil.rmtree(path, ignore_errors=True)
        with suppress(OSError):
            path.unlink(missing_ok=True)
            lock.unlink()


def check_space(folder: Path, needed_bytes: float) -> None:
    """Refuse to go on if this much more cannot be written to the temporary folder."""
    if needed_bytes > (free := shutil.disk_usage(folder).free):
        raise InputError(
            f"{folder}: training needs about {_size(needed_bytes)} of temporary disk space, and "
            f"{_size(free)} is free; {_REMEDY}"
        )


def full_disk_cause(error: OSError) -> str | None:
    """Say in words that the disk is full, or return None if the error means something else."""
    is_from_numpy = _NUMPY_WORDS.match(str(error))
    return _FULL_DISK.get(errno.ENOSPC if is_from_numpy else error.errno)


@contextmanager
def writing_temporary_files() -> Iterator[None]:
    """Turn a full disk into an InputError that names the folder, which the OSError omits."""
    try:
        yield
    except OSError as error:
        if cause := full_disk_cause(error):
            raise InputError(f"{tempfile.gettempdir()}: {cause}; {_REMEDY}") from None
        raise


class ScratchFile(tempfile.SpooledTemporaryFile[bytes]):
    """A file that stays in memory while it is small, and then moves to the temporary folder."""

    def __init__(self) -> None:
        super().__init__(_BYTES_IN_MEMORY)

    def write(self, content: Any) -> int:
        with writing_temporary_files():
            written = super().write(content)
            self.flush()
            return written

    def __exit__(self, *_: object) -> None:
        with suppress(OSError):  # closing tries a failed write once more
            self.close()


def _size(size: float) -> str:
    return f"{size / 1e9:,.1f} GB" if size >= 1e9 else f"{size / 1e6:.1f} MB"
