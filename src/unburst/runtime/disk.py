"""The temporary folder of a training run, and whether its work will fit there."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ..datasets.errors import InputError
from ..datasets.full_disk import TEMPORARY_REMEDY, writing_temporary_files


@contextmanager
def workspace(needed_bytes: float) -> Iterator[Path]:
    """A private folder that is removed at the end. A full disk in the block is an InputError."""
    check_space(Path(tempfile.gettempdir()), needed_bytes)
    with writing_temporary_files():
        folder = Path(tempfile.mkdtemp(prefix="unburst-"))
        try:
            yield folder
        finally:
            try:
                shutil.rmtree(folder, ignore_errors=True)
            finally:  # a second Ctrl-C, or a thread that was still writing, leaves files
                shutil.rmtree(folder, ignore_errors=True)


def check_space(folder: Path, needed_bytes: float) -> None:
    """Refuse to go on if this much more cannot be written to the temporary folder."""
    if needed_bytes > (free := shutil.disk_usage(folder).free):
        raise InputError(
            f"{folder}: training needs about {_size(needed_bytes)} of temporary disk space, and "
            f"{_size(free)} is free; {TEMPORARY_REMEDY}"
        )


def _size(size: float) -> str:
    return f"{size / 1e9:,.1f} GB" if size >= 1e9 else f"{size / 1e6:.1f} MB"
