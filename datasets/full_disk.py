"""A write that finds the disk full names the folder, which the system's error does not."""

import errno
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from .errors import InputError

TEMPORARY_REMEDY = "free some space there, or set TMPDIR to a folder on a larger disk"
_BYTES_IN_MEMORY = 1 << 25
_CAUSES: dict[int | None, str] = {
    errno.ENOSPC: "the disk is full",
    errno.EDQUOT: "your disk quota is full",
    errno.EFBIG: "a file is larger than the disk allows",
}
_NUMPY_WORDS = re.compile(r"\d+ requested and \d+ written|Not enough free space")  # with no errno


def is_full_disk(error: OSError) -> bool:
    return error.errno in _CAUSES or bool(_NUMPY_WORDS.match(str(error)))


def describe_full_disk(error: OSError) -> str:
    return _CAUSES.get(error.errno, _CAUSES[errno.ENOSPC])


@contextmanager
def writing_temporary_files() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if not is_full_disk(error):
            raise
        folder = tempfile.gettempdir()
        raise InputError(f"{folder}: {describe_full_disk(error)}; {TEMPORARY_REMEDY}") from None


class ScratchFile(tempfile.SpooledTemporaryFile[bytes]):
    """In memory while it is small, and then in the temporary folder."""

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
